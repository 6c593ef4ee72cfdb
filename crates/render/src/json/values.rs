//! Values, and the masks that say which parts are unknown or secret.

use groundplan_core::{Data, Type, Value};
use groundplan_model::OutputValue;
use serde_json::{Map, Value as Json, json};

/// The known parts of a value. Unknown attributes are left out. Unknown items and secrets are null.
pub fn known(value: &Value) -> Json {
    if value.is_sensitive() {
        Json::Null
    } else if let Some(fields) = value.as_fields() {
        let fields = fields.iter().filter(|(_, value)| !value.is_unknown());
        Json::Object(
            fields
                .map(|(key, value)| (key.to_string(), known(value)))
                .collect(),
        )
    } else if let Some(items) = value.as_items() {
        items.iter().map(known).collect()
    } else {
        value.reveal_json()
    }
}

/// The shape of a value, with `true` at each part that is unknown.
pub fn unknown_mask(value: &Value) -> Json {
    // The keys and length of a secret collection are secret too.
    if value.is_unknown() || value.is_sensitive() {
        value.is_unknown().into()
    } else {
        masks(value, unknown_mask)
    }
}

/// The shape of a value, with `true` at each part that is secret.
pub fn sensitive_mask(value: &Value) -> Json {
    if value.is_sensitive() {
        return true.into();
    }
    match value.data() {
        Data::Unknown(Type::List(_) | Type::Set(_) | Type::Tuple(_), _) => json!([]),
        Data::Unknown(Type::Map(_) | Type::Object(_), _) => json!({}),
        _ => masks(value, sensitive_mask),
    }
}

/// Objects leave out their false entries, and lists keep theirs.
fn masks(value: &Value, mask: fn(&Value) -> Json) -> Json {
    if let Some(fields) = value.as_fields() {
        let entries = fields
            .iter()
            .map(|(key, value)| (key, mask(value)))
            .filter(|(_, mask)| *mask != false);
        return Json::Object(entries.map(|(key, mask)| (key.to_string(), mask)).collect());
    }
    value
        .as_items()
        .map_or(false.into(), |items| items.iter().map(mask).collect())
}

/// An output as state has it.
pub fn output(output: &OutputValue) -> Json {
    let mut json = json!({ "sensitive": output.sensitive });
    if output.sensitive {
        json["value"] = Json::Null;
    } else if output.value.is_wholly_known() {
        json["value"] = known(&output.value);
        json["type"] = output.value.ty().to_json();
    }
    json
}

/// An object without its null members. Unlike `json!`, this does not copy them.
pub fn without_nulls<const N: usize>(members: [(&str, Json); N]) -> Map<String, Json> {
    members
        .into_iter()
        .filter(|(_, json)| !json.is_null())
        .map(|(key, json)| (key.to_owned(), json))
        .collect()
}

/// Null in place of an empty array or object.
pub fn unless_empty(json: Json) -> Json {
    let is_empty =
        json.as_array().is_some_and(Vec::is_empty) || json.as_object().is_some_and(Map::is_empty);
    if is_empty { Json::Null } else { json }
}

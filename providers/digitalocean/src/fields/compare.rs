//! Compares a spec with an object's attributes, by meaning and not by spelling.

use groundplan_core::{Data, Path, Value};

use super::field::{Field, Form, Role, Volatility};
use crate::values::attribute;

/// The names of the fields in which the object is not as `spec` wants it.
pub fn changed_fields(fields: &[Field], spec: &Value, object: &Value) -> Vec<&'static str> {
    fields
        .iter()
        .filter(|field| match_field(field, spec, object).is_none())
        .map(|field| field.name)
        .collect()
}

/// The paths of the changes that take a new object.
pub fn replacing_paths(fields: &[Field], spec: &Value, object: &Value) -> Vec<Path> {
    let mut paths = Vec::new();
    for field in fields {
        if match_field(field, spec, object).is_some() {
            continue;
        }
        let path = Path::keys([field.name]);
        if field.replaces {
            paths.push(path);
        } else if let Form::Block(inner) = &field.form
            && let Some(wanted) = single_block(attribute(spec, field.name))
            && let Some(actual) = single_block(attribute(object, field.name))
        {
            for inner_path in replacing_paths(inner, wanted, actual) {
                let mut whole = path.join(0);
                whole.0.extend(inner_path.0);
                paths.push(whole);
            }
        }
    }
    paths
}

/// The object's attributes, spelled as in `spec` wherever the two mean the same.
pub fn spelled_as_in(fields: &[Field], spec: &Value, object: &Value) -> Value {
    let entries = fields.iter().map(|field| {
        let value = match_field(field, spec, object)
            .unwrap_or_else(|| differing_field_spelled_as_in(field, spec, object));
        (field.name, value)
    });
    Value::object(entries)
}

/// Though the field as a whole differs, some of its blocks or their fields may still match.
fn differing_field_spelled_as_in(field: &Field, spec: &Value, object: &Value) -> Value {
    let wanted = attribute(spec, field.name);
    let actual = attribute(object, field.name);
    // The two do not line up, so any part of the actual value may be the secret.
    if wanted.has_secret() {
        return actual.clone().sensitive();
    }
    match (&field.form, wanted.as_items()) {
        (Form::Block(inner), Some([wanted_block])) => {
            actual.map_children(|_, block| spelled_as_in(inner, wanted_block, block))
        }
        (Form::Blocks(inner), Some(wanted_blocks)) => actual.map_children(|_, block| {
            wanted_blocks
                .iter()
                .find_map(|wanted_block| match_block(inner, wanted_block, block))
                .unwrap_or_else(|| block.clone())
        }),
        _ => actual.clone(),
    }
}

/// The attributes once `spec` is applied to `object`, or to a new object.
///
/// `changed` names the fields that are written, which makes those that change with them unknown.
pub fn planned_attributes(
    fields: &[Field],
    spec: &Value,
    object: Option<&Value>,
    changed: &[&str],
) -> Value {
    let entries = fields.iter().map(|field| {
        let wanted = attribute(spec, field.name);
        let actual = object.map(|object| attribute(object, field.name));
        (field.name, planned_value(field, wanted, actual, changed))
    });
    Value::object(entries)
}

fn planned_value(field: &Field, wanted: &Value, actual: Option<&Value>, changed: &[&str]) -> Value {
    if field.is_left_open(wanted) {
        let stays = match field.volatility {
            Volatility::Stable | Volatility::Reissued => true,
            Volatility::ChangesWith(causes) => !causes.iter().any(|cause| changed.contains(cause)),
            Volatility::Volatile => false,
        };
        return match actual {
            Some(actual) if stays => actual.clone(),
            _ => Value::unknown(field.ty()),
        };
    }
    match &field.form {
        Form::Value(_) => wanted.clone(),
        Form::Block(inner) => {
            let existing = actual.and_then(single_block);
            wanted.map_children(|_, block| planned_attributes(inner, block, existing, &[]))
        }
        Form::Blocks(inner) => {
            // A block that stays keeps the values that DigitalOcean filled in for it.
            let has_filled_field = inner.iter().any(|field| field.role == Role::Filled);
            let actual_blocks = actual.and_then(Value::as_items).unwrap_or_default();
            wanted.map_children(|_, block| {
                let existing = actual_blocks
                    .iter()
                    .find(|actual| has_filled_field && match_block(inner, block, actual).is_some());
                planned_attributes(inner, block, existing, &[])
            })
        }
    }
}

/// Whether the API treats this value as one that is not set.
pub(super) fn is_blank(value: &Value) -> bool {
    match value.data() {
        Data::Null(_) | Data::Bool(false) => true,
        Data::Bool(true) | Data::Unknown(..) | Data::Withheld(_) => false,
        Data::String(text) => text.is_empty(),
        Data::Number(number) => number.as_i64() == Some(0),
        _ => value.children().next().is_none(),
    }
}

/// If the object's field is as `spec` wants it, gives its value in the spelling of `spec`.
fn match_field(field: &Field, spec: &Value, object: &Value) -> Option<Value> {
    let wanted = attribute(spec, field.name);
    let actual = attribute(object, field.name);
    if field.is_left_open(wanted) {
        return Some(actual.clone());
    }
    match &field.form {
        Form::Value(_) => means_the_same(field, wanted, actual, spec).then(|| wanted.clone()),
        Form::Block(inner) | Form::Blocks(inner) => match_blocks(inner, wanted, actual),
    }
}

/// Like [`match_field`], for all the fields of one block.
fn match_block(fields: &[Field], spec: &Value, object: &Value) -> Option<Value> {
    let mut entries = Vec::new();
    for field in fields {
        entries.push((field.name, match_field(field, spec, object)?));
    }
    Some(Value::object(entries))
}

/// Pairs the wanted blocks with the actual ones in any order. None of either may be left over.
fn match_blocks(fields: &[Field], wanted: &Value, actual: &Value) -> Option<Value> {
    let mut unmatched = actual.as_items().unwrap_or_default().to_vec();
    let mut matched: Vec<Value> = Vec::new();
    for block in wanted.as_items()? {
        let match_with = |candidate: &Value| match_block(fields, block, candidate);
        let found = unmatched
            .iter()
            .enumerate()
            .find_map(|(position, candidate)| Some((position, match_with(candidate)?)));
        let value = match found {
            Some((position, value)) => {
                unmatched.swap_remove(position);
                value
            }
            // The API keeps one copy of a block that is written twice.
            None => matched.iter().find_map(match_with)?,
        };
        matched.push(value);
    }
    if !unmatched.is_empty() {
        return None;
    }
    Some(Value::tuple(matched).sensitive_if(wanted.is_sensitive()))
}

/// `block` is the part of the spec that holds `wanted`.
fn means_the_same(field: &Field, wanted: &Value, actual: &Value, block: &Value) -> bool {
    if !wanted.is_wholly_known() {
        return false;
    }
    if wanted == actual || (is_blank(wanted) && is_blank(actual)) {
        return true;
    }
    if let Some((wanted, actual)) = wanted.as_str().zip(actual.as_str())
        && wanted == groundplan_sdk::composed(actual)
    {
        return true;
    }
    let Some(equivalence) = field.equivalence else {
        return false;
    };
    if wanted.is_withheld() || actual.is_withheld() {
        return false;
    }

    let block = block.reveal_json();
    let is_same = |wanted: &Value, actual: &Value| {
        let wanted = wanted.as_str().unwrap_or_default();
        let actual = actual.as_str().unwrap_or_default();
        equivalence(wanted, actual, &block)
    };
    if wanted.as_items().is_none() && actual.as_items().is_none() {
        return is_same(wanted, actual);
    }
    let all_wanted = wanted.as_items().unwrap_or_default();
    let all_actual = actual.as_items().unwrap_or_default();
    let is_present = |wanted| all_actual.iter().any(|actual| is_same(wanted, actual));
    let is_wanted = |actual| all_wanted.iter().any(|wanted| is_same(wanted, actual));
    all_wanted.iter().all(is_present) && all_actual.iter().all(is_wanted)
}

/// The block in the value of a [`Form::Block`], if there is one. It is unknown if the value is.
fn single_block(blocks: &Value) -> Option<&Value> {
    if blocks.is_unknown() {
        Some(blocks)
    } else {
        blocks.as_items()?.first()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::fields::field::{block, blocks, number, string, strings};

    fn fields() -> Vec<Field> {
        vec![
            string("size", "").any_case(),
            string("description", ""),
            strings("tags", "").any_case(),
            string("vpc", "").filled(),
            number("disk", "").computed().changes_with(&["size"]),
            blocks("rule", "", vec![number("port", "")]),
            block("pool", "", vec![string("image", "").replaces()]),
        ]
    }

    fn object() -> Value {
        Value::from_json(&json!({
            "size": "small",
            "description": "",
            "tags": ["a", "b"],
            "vpc": "chosen",
            "disk": 25,
            "rule": [{"port": 22}, {"port": 80}],
            "pool": [{"image": "old"}],
        }))
    }

    /// A spec that means the same as `object()` in other words, with `changes` on top.
    fn spec(changes: Json) -> Value {
        let same = json!({
            "size": "SMALL",
            "tags": ["B", "a"],
            "rule": [{"port": 80}, {"port": 22}, {"port": 80}],
            "pool": [{"image": "old"}],
        });
        Value::from_json(&crate::json::merged(same, changes))
    }

    #[test]
    fn case_order_repeats_and_blanks_are_no_change_and_the_spec_gives_the_spelling() {
        let spec = spec(json!({}));
        assert!(changed_fields(&fields(), &spec, &object()).is_empty());

        let attributes = spelled_as_in(&fields(), &spec, &object());
        for name in ["size", "tags", "rule"] {
            assert_eq!(attribute(&attributes, name), attribute(&spec, name));
        }
        assert_eq!(attribute(&attributes, "vpc").as_str(), Some("chosen"));
    }

    #[test]
    fn what_only_the_object_has_is_a_change() {
        let spec = spec(json!({"tags": ["a"], "rule": [{"port": 22}]}));
        assert_eq!(
            changed_fields(&fields(), &spec, &object()),
            ["tags", "rule"]
        );
    }

    #[test]
    fn a_replacement_is_traced_into_its_block() {
        let spec = spec(json!({"size": "large", "pool": [{"image": "new"}]}));
        let expected = Path::keys(["pool"]).join(0).join("image");
        assert_eq!(replacing_paths(&fields(), &spec, &object()), [expected]);
    }

    #[test]
    fn a_computed_value_is_promised_unless_what_it_changes_with_is_written() {
        let disk = |changed: &[&str]| {
            let planned = planned_attributes(&fields(), &spec(json!({})), Some(&object()), changed);
            attribute(&planned, "disk").clone()
        };
        assert_eq!(disk(&["tags"]), 25.into());
        assert!(disk(&["size"]).is_unknown());
    }
}

//! The watched values, whose change is drift.
//!
//! They are what a live object holds at every path that its manifest sets or that a person has set.

use groundplan_core::{Digest, FieldChange, Step, Value};

use super::accents::field_for;
use super::owners::{Managers, Owners, Ownership};
use crate::manifest::spec::Spec;
use crate::object::fields::{Cursor, FieldPath};
use crate::object::pairing::ItemIndex;
use crate::tree::{Tree, is_empty_collection};

/// Raise this when a change makes [`watched`] give other values for the same object, as one to the
/// lists of bookkeeping fields or of people's field managers does. No earlier stamp then fits.
pub const RULES_VERSION: u32 = 1;

/// Fields that keep their live value when the manifest does not set them, even if it once did.
///
/// Removing `replicas` hands it to an autoscaler, and must not scale the workload down to one.
pub fn left_to_controllers(spec: &Spec) -> Vec<FieldPath> {
    let kind = spec
        .reference
        .as_ref()
        .map_or("", |reference| reference.kind.built_in());
    let fields: &[&str] = match kind {
        "PersistentVolumeClaim" => &["storageClassName", "volumeName"],
        _ => &["replicas"],
    };
    let mut absent = Vec::new();
    for field in fields {
        let value = spec.manifest.get("spec").and_then(|spec| spec.get(field));
        if value.is_none_or(Value::is_null) {
            absent.push(FieldPath::keys(&["spec", field]));
        }
    }
    absent
}

/// Who owns which fields. `spec` is what the object was last written from, and `manager` is the
/// field manager of the next write.
pub fn ownership(managed_fields: &[Value], spec: &Spec, manager: &str) -> Ownership {
    Ownership::read(managed_fields, manager, &unwatched_edits(spec))
}

/// Fields that people and tools may set beside the manifest without causing drift.
pub fn unwatched_edits(spec: &Spec) -> Vec<FieldPath> {
    let mut unwatched_edits = left_to_controllers(spec);
    unwatched_edits.extend([
        FieldPath::keys(&["metadata", "finalizers"]),
        FieldPath::keys(&["metadata", "ownerReferences"]),
        FieldPath::keys(&[
            "spec",
            "template",
            "metadata",
            "annotations",
            "kubectl.kubernetes.io/restartedAt",
        ]),
    ]);
    // A Secret without data is one whose values are kept out of the repository on purpose.
    if spec.manifest.text("kind") == Some("Secret") && spec.manifest.get("data").is_none() {
        unwatched_edits.push(FieldPath::keys(&["data"]));
    }
    unwatched_edits
}

/// The watched part of `body`, which has none of the server's own fields.
pub fn watched(body: &Value, spec: &Spec, ownership: &Ownership) -> Value {
    let skip = Cursor::new(spec.ignored.iter().chain(&spec.computed));
    let part = project(
        body,
        Some(&spec.manifest),
        ownership.root(),
        ownership.by_hand,
        &skip,
    );
    let mut part = part.unwrap_or_else(|| Value::object::<&str>([]));
    part.take("", "apiVersion");
    part
}

/// The part of `live` that `wanted` sets or that one of `managers` owns, without the fields in
/// `skip`.
pub fn project(
    live: &Value,
    wanted: Option<&Value>,
    owners: Owners,
    managers: Managers,
    skip: &Cursor,
) -> Option<Value> {
    // A null may only stand for an absent field, so it asks for nothing but a null.
    let wanted = wanted.filter(|wanted| !wanted.is_null() || live.is_null());
    if skip.is_here() || (wanted.is_none() && owners.within() & managers == 0) {
        return None;
    }
    if let Some(fields) = live.as_fields().filter(|_| !owners.is_atomic()) {
        let part = Value::object(fields.iter().filter_map(|(key, field)| {
            let skip = skip.descend(&Step::Key(key.clone()), field);
            let wanted = wanted.and_then(|wanted| field_for(wanted, key));
            Some((
                key.clone(),
                project(field, wanted, owners.field(key), managers, &skip)?,
            ))
        }));
        // An empty map of labels is the same as none, while an empty `emptyDir` is not.
        let keeps_empty =
            wanted.is_some_and(has_no_value) && !matches!(owners.name, "annotations" | "labels");
        return (keeps_empty || !is_empty_collection(&part)).then_some(part);
    }
    let Some(keys) = owners.keys(live) else {
        return Some(skip.remove_from(live));
    };
    let index = ItemIndex::new(wanted, &keys);
    let part = Value::tuple(live.children().filter_map(|(step, item)| {
        let skip = skip.descend(&step, item);
        let mut part = project(
            item,
            index.find(item),
            owners.item(item, &keys),
            managers,
            &skip,
        )?;
        // An item keeps its key fields, whoever owns them, so that it can be found again.
        for key in keys.iter() {
            if let Some(value) = item.get(key) {
                part.put(&[key], value.clone());
            }
        }
        Some(part)
    }));
    (!is_empty_collection(&part)).then_some(part)
}

/// Whether this is an empty collection, or an object with only null fields.
fn has_no_value(value: &Value) -> bool {
    match value.as_fields() {
        Some(fields) => fields.values().all(Value::is_null),
        None => is_empty_collection(value),
    }
}

/// Refuses a change that says nothing about what a manifest should hold.
pub fn check_writable(change: &FieldChange) -> Result<(), String> {
    let name = change.field.to_string();
    if name == "metadata.uid" {
        Err("the server gives it".to_owned())
    } else if name.ends_with("schema.openAPIV3Schema") {
        Err("only a digest of a schema is watched".to_owned())
    } else {
        Ok(())
    }
}

/// Replaces each schema in a CRD's watched values with its digest.
///
/// Schemas are most of a CRD's size, and state holds them already in the manifest.
pub fn with_schemas_as_digests(mut watched: Value) -> Value {
    let versions = watched.dig_mut("spec.versions").and_then(Value::items_mut);
    for version in versions.into_iter().flatten() {
        let Some(schema) = version.dig_mut("schema.openAPIV3Schema") else {
            continue;
        };
        if schema.as_fields().is_some() && !schema.has_secret() {
            let mut hasher = blake3::Hasher::new();
            schema.hash_into(&mut hasher);
            *schema = format!("(digest {})", Digest::finish(&hasher)).into();
        }
    }
    watched
}

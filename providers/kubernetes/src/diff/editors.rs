//! Who last wrote a field, by the object's `managedFields`.

use groundplan_core::{Field, Step, Value};
use groundplan_sdk::Editor;

use super::owners::PATCH_MANAGER;
use crate::manifest::spec::FIELD_MANAGER;
use crate::tree::Tree;

/// The latest of the other managers that own the field or a part of it.
///
/// A field that was removed has none. The time is that of the manager's last write to any field.
pub fn last_editor(object: &Value, managed_fields: &[Value], field: &Field) -> Option<Editor> {
    let others = managed_fields
        .iter()
        .filter(|entry| !matches!(entry.text("manager"), Some(FIELD_MANAGER | PATCH_MANAGER)));
    let owners = others.filter(|entry| {
        entry
            .get("fieldsV1")
            .is_some_and(|it| owns(it, object, field))
    });
    let entry = owners.max_by_key(|entry| entry.text("time"))?;
    Some(Editor {
        name: entry.text("manager")?.to_owned(),
        at: entry.text("time").and_then(|it| it.parse().ok()),
    })
}

fn owns(fields: &Value, object: &Value, field: &Field) -> bool {
    let found = field
        .0
        .iter()
        .try_fold((fields, object), |(owned, value), step| {
            let step = step.within(value)?;
            let part = value.child(&step)?;
            // What is listed with nothing below it is owned as a whole.
            if owned.children().next().is_none() {
                return Some((owned, part));
            }
            let below = match &step {
                Step::Key(name) => owned.get(&format!("f:{name}")),
                Step::Index(_) => owned
                    .as_fields()?
                    .iter()
                    .find(|(label, _)| names(label, part))
                    .map(|(_, it)| it),
            };
            Some((below?, part))
        });
    found.is_some() && fields.children().next().is_some()
}

/// Whether a label such as `k:{"name":"web"}` stands for this item.
fn names(label: &str, item: &Value) -> bool {
    let key = label
        .strip_prefix("k:")
        .and_then(|json| Value::parse_json(json).ok());
    key.is_some_and(|key| {
        key.children()
            .all(|(name, value)| item.child(&name) == Some(value))
    })
}

//! The fields of an object as people name them, and how two versions of it differ in those.
//!
//! Unlike a [`Path`](crate::Path), a field names a list's item by its key where it has one. So it
//! means the same in every version, whatever has been added before it.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use crate::{Path, Step, Value};

/// The keys by which the items of lists are commonly told apart, the most telling first.
const ITEM_KEYS: [&str; 6] = ["name", "mountPath", "containerPort", "port", "ip", "key"];

#[derive(Clone, Debug, PartialEq)]
pub enum FieldStep {
    Key(Arc<str>),
    /// The item that has this value at this key.
    Item(&'static str, Value),
    Index(usize),
}

/// Written as `spec.containers[name="web"].image`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Field(pub Vec<FieldStep>);

/// A side is `None` where the field is absent.
#[derive(Clone, Debug)]
pub struct FieldChange {
    pub field: Field,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl FieldStep {
    /// The step that leads to the same part in `value`, if that has it.
    pub fn within(&self, value: &Value) -> Option<Step> {
        let step = match self {
            Self::Key(key) => Step::Key(key.clone()),
            Self::Index(index) => Step::Index(*index),
            Self::Item(key, wanted) => {
                let mut items = value.as_items()?.iter();
                Step::Index(items.position(|item| item.get(key) == Some(wanted))?)
            }
        };
        value.child(&step).map(|_| step)
    }
}

impl Field {
    /// This field, inside the part that `outer` leads to.
    #[must_use]
    pub fn inside(&self, outer: &Path) -> Self {
        let outer = outer.0.iter().map(|step| match step {
            Step::Key(key) => FieldStep::Key(key.clone()),
            Step::Index(index) => FieldStep::Index(*index),
        });
        Self(outer.chain(self.0.iter().cloned()).collect())
    }

    /// The name of the outermost attribute.
    pub fn attribute(&self) -> Option<&str> {
        match self.0.first()? {
            FieldStep::Key(name) => Some(name),
            FieldStep::Item(..) | FieldStep::Index(_) => None,
        }
    }

    pub fn get<'v>(&self, value: &'v Value) -> Option<&'v Value> {
        let found = self
            .0
            .iter()
            .try_fold(value, |part, step| part.child(&step.within(part)?));
        found.filter(|it| !it.is_null())
    }

    fn join(&self, step: FieldStep) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    /// Each part of `value` that has no fields of its own. A list of plain values is one part.
    pub fn leaves(value: &Value) -> Vec<(Field, Value)> {
        let mut leaves = Vec::new();
        let mut pending = vec![(Field::default(), value)];
        while let Some((field, value)) = pending.pop() {
            let parts = parts_of(value, item_key(&[value]));
            if parts.is_empty() && !value.is_null() {
                leaves.push((field.clone(), value.clone()));
            }
            pending.extend(
                parts
                    .into_iter()
                    .rev()
                    .map(|(step, it)| (field.join(step), it)),
            );
        }
        leaves
    }
}

impl FieldChange {
    /// The innermost fields in which `before` and `after` differ.
    pub fn between(before: &Value, after: &Value) -> Vec<Self> {
        let mut changes = Vec::new();
        compare(&Field::default(), Some(before), Some(after), &mut changes);
        changes
    }

    /// Makes the same change in `value`, with the objects around the field if it lacks them.
    ///
    /// It returns false if `value` has no place for the field.
    pub fn make_in(&self, value: &mut Value) -> bool {
        set(value, &self.field.0, self.after.as_ref())
    }
}

fn set(value: &mut Value, steps: &[FieldStep], wanted: Option<&Value>) -> bool {
    let Some((first, rest)) = steps.split_first() else {
        *value = wanted.cloned().unwrap_or_default();
        return true;
    };
    let found = first.within(value);
    if wanted.is_none() && (rest.is_empty() || found.is_none()) {
        match found {
            Some(Step::Key(key)) => drop(value.fields_mut().map(|it| it.remove(&key))),
            Some(Step::Index(index)) => drop(value.items_mut().map(|it| it.remove(index))),
            None => {}
        }
        return true;
    }
    if let Some(part) = found.and_then(|step| value.at_mut(&Path(vec![step]))) {
        return set(part, rest, wanted);
    }
    let mut part = match first {
        FieldStep::Item(key, name) => Value::object([(*key, name.clone())]),
        FieldStep::Key(_) => Value::NULL,
        FieldStep::Index(_) => return false,
    };
    if !set(&mut part, rest, wanted) {
        return false;
    }
    match first {
        FieldStep::Key(key) if value.is_null() => *value = Value::object([(key.clone(), part)]),
        FieldStep::Key(key) => {
            return value
                .fields_mut()
                .map(|it| it.insert(key.clone(), part))
                .is_some();
        }
        _ if value.is_null() => *value = Value::tuple([part]),
        _ => return value.items_mut().map(|it| it.push(part)).is_some(),
    }
    true
}

fn compare(
    field: &Field,
    before: Option<&Value>,
    after: Option<&Value>,
    out: &mut Vec<FieldChange>,
) {
    let before = before.filter(|it| !it.is_null());
    let after = after.filter(|it| !it.is_null());
    if before == after {
        return;
    }
    let known = out.len();
    let sides: Vec<&Value> = before.into_iter().chain(after).collect();
    let key = item_key(&sides);
    let is_comparable = match (before, after) {
        (Some(old), Some(new)) => match old.as_items().zip(new.as_items()) {
            Some((old, new)) => key.is_some() || old.len() == new.len(),
            None => old.as_fields().is_some() && new.as_fields().is_some(),
        },
        // What is new is named part by part, unless it is a list's item.
        (None, Some(new)) => {
            matches!(field.0.last(), None | Some(FieldStep::Key(_)))
                && (new.as_fields().is_some() || key.is_some())
        }
        _ => false,
    };
    if is_comparable {
        let part =
            |side: Option<&'_ Value>, step: &FieldStep| side?.child(&step.within(side?)?).cloned();
        let old = before.map(|it| parts_of(it, key)).unwrap_or_default();
        for (step, old) in &old {
            compare(
                &field.join(step.clone()),
                Some(old),
                part(after, step).as_ref(),
                out,
            );
        }
        for (step, new) in after.map(|it| parts_of(it, key)).unwrap_or_default() {
            if part(before, &step).is_none() && !old.iter().any(|(known, _)| *known == step) {
                compare(&field.join(step), None, Some(new), out);
            }
        }
    }
    // Two objects that differ only in their nulls are the same. Two lists may differ in order.
    let are_objects = sides.len() == 2 && sides.iter().all(|it| it.as_fields().is_some());
    if out.len() == known && !are_objects {
        out.push(FieldChange {
            field: field.clone(),
            before: before.cloned(),
            after: after.cloned(),
        });
    }
}

/// The fields of an object, or the items of a list of objects. A secret has no parts.
fn parts_of<'v>(value: &'v Value, key: Option<&'static str>) -> Vec<(FieldStep, &'v Value)> {
    let is_plain_list = value
        .as_items()
        .is_some_and(|items| items.iter().any(|it| it.as_fields().is_none()));
    if value.is_sensitive() || is_plain_list {
        return Vec::new();
    }
    let named = |(step, part): (Step, &'v Value)| match (step, key) {
        (Step::Key(name), _) => (FieldStep::Key(name), part),
        (Step::Index(_), Some(key)) => (
            FieldStep::Item(key, part.get(key).cloned().unwrap_or_default()),
            part,
        ),
        (Step::Index(index), None) => (FieldStep::Index(index), part),
    };
    value.children().map(named).collect()
}

/// The key at which every item of each of `lists` has a plain value of its own.
fn item_key(lists: &[&Value]) -> Option<&'static str> {
    let tells_apart = |key: &str, list: &Value| {
        let mut seen = HashSet::new();
        list.as_items().is_some_and(|items| {
            items.iter().all(|item| {
                let name = item
                    .get(key)
                    .filter(|_| !item.is_sensitive())
                    .and_then(plain_text);
                name.is_some_and(|name| seen.insert(name))
            })
        })
    };
    ITEM_KEYS
        .into_iter()
        .find(|key| lists.iter().all(|list| tells_apart(key, list)))
}

fn plain_text(value: &Value) -> Option<String> {
    let number = || value.as_i64().map(|it| it.to_string());
    let text = value.as_str().map(str::to_owned).or_else(number);
    text.filter(|_| !value.is_sensitive())
}

/// For each item of the list `new`, the position of the one in `old` that it continues, if any.
///
/// The positions rise, so an item that has moved counts as new.
pub fn pair_items(old: &Value, new: &Value) -> Vec<Option<usize>> {
    let key = item_key(&[old, new]);
    let old = old.as_items().unwrap_or_default();
    let new = new.as_items().unwrap_or_default();
    if key.is_none() && old.len() == new.len() {
        return (0..new.len()).map(Some).collect();
    }
    let is_same = |left: &Value, right: &Value| match key {
        Some(key) => left.get(key) == right.get(key),
        None => left == right,
    };
    let mut next = 0;
    let pair = |item: &Value| {
        let found = next + old[next..].iter().position(|it| is_same(it, item))?;
        next = found + 1;
        Some(found)
    };
    new.iter().map(pair).collect()
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                FieldStep::Index(index) => write!(f, "[{index}]")?,
                FieldStep::Item(key, name) => write!(f, "[{key}={}]", name.reveal_json())?,
                FieldStep::Key(key) => {
                    let text = Path::keys([&**key]).to_string();
                    let dot = if position == 0 || text.starts_with('[') {
                        ""
                    } else {
                        "."
                    };
                    write!(f, "{dot}{text}")?;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn changes(before: &serde_json::Value, after: &serde_json::Value) -> Vec<String> {
        let before = Value::from_json(before);
        let after = Value::from_json(after);
        let changes = FieldChange::between(&before, &after);
        let mut changed = before.clone();
        assert!(changes.iter().all(|change| change.make_in(&mut changed)));
        assert_eq!(changed, after);
        changes.iter().map(|it| it.field.to_string()).collect()
    }

    #[test]
    fn an_item_is_named_by_its_key_wherever_it_stands() {
        let before =
            json!({ "env": [{ "name": "A", "value": "1" }, { "name": "B", "value": "2" }] });
        let after =
            json!({ "env": [{ "name": "B", "value": "3" }, { "name": "C", "value": "4" }] });
        assert_eq!(
            changes(&before, &after),
            [
                r#"env[name="A"]"#,
                r#"env[name="B"].value"#,
                r#"env[name="C"]"#
            ]
        );
    }

    #[test]
    fn new_objects_are_named_part_by_part_and_plain_lists_whole() {
        let before = json!({ "args": ["a"], "gone": { "x": 1 } });
        let after = json!({ "args": ["a", "b"], "labels": { "a.b/c": "d", "e": "f" } });
        assert_eq!(
            changes(&before, &after),
            ["args", "gone", "labels[\"a.b/c\"]", "labels.e"]
        );
    }

    #[test]
    fn a_new_order_is_a_change_of_the_list() {
        let before = json!({ "steps": [{ "name": "a" }, { "name": "b" }] });
        let after = json!({ "steps": [{ "name": "b" }, { "name": "a" }] });
        assert_eq!(changes(&before, &after), ["steps"]);
    }
}

//! The part of an object whose change is drift, and makes a saved plan stale.

use groundplan_core::schema::BlockSchema;
use groundplan_core::{Data, Value};

use super::shape::{NULL, Shape};

/// What a configuration could set. Read-only attributes, such as a status, change by themselves.
///
/// An argument keeps its `recorded` value if the live one only spells "not set" in another way,
/// as plugins do on their first read after a create.
pub fn watched(block: &BlockSchema, live: &Value, recorded: Option<&Value>) -> Value {
    let shape = Shape::from(block);
    let arguments = shape.rewrite(live, &|member, _| {
        member.is_read_only().then(|| member.null())
    });
    let Some(fields) = arguments.as_fields() else {
        return arguments;
    };
    let mut kept = Vec::new();
    for (name, value) in fields.iter() {
        let earlier = recorded.map(|recorded| recorded.get(name).unwrap_or(NULL));
        let value = match earlier {
            Some(earlier) => spelt_like(value, earlier),
            None => value.clone(),
        };
        if !value.is_null() {
            kept.push((name.clone(), value));
        }
    }
    Value::object(kept)
}

fn spelt_like(live: &Value, recorded: &Value) -> Value {
    if is_equivalent(recorded, live) {
        return recorded.marked_like(live);
    }
    if matches!(live.data(), Data::Set(..)) {
        return live.clone();
    }
    live.map_children(|step, part| match recorded.child(&step) {
        Some(earlier) => spelt_like(part, earlier),
        None => part.clone(),
    })
}

fn is_equivalent(left: &Value, right: &Value) -> bool {
    if left == right {
        return true;
    }
    if left.is_null() || right.is_null() {
        return is_unset(left) && is_unset(right);
    }
    match (left.data(), right.data()) {
        // A later version of the plugin may have more attributes.
        (Data::Object(ours), Data::Object(theirs)) => {
            ours.keys().chain(theirs.keys()).all(|name| {
                let ours = ours.get(name).unwrap_or(NULL);
                is_equivalent(ours, theirs.get(name).unwrap_or(NULL))
            })
        }
        (Data::Map(_, ours), Data::Map(_, theirs)) => {
            let mut pairs = ours.values().zip(theirs.values());
            ours.keys().eq(theirs.keys()) && pairs.all(|(ours, theirs)| is_equivalent(ours, theirs))
        }
        (Data::Set(_, ours), Data::Set(_, theirs)) => {
            let are_all_in = |some: &[Value], others: &[Value]| {
                (some.iter()).all(|one| others.iter().any(|other| is_equivalent(one, other)))
            };
            are_all_in(ours, theirs) && are_all_in(theirs, ours)
        }
        (Data::List(_, ours), Data::List(_, theirs)) | (Data::Tuple(ours), Data::Tuple(theirs)) => {
            let mut pairs = ours.iter().zip(theirs.iter());
            ours.len() == theirs.len() && pairs.all(|(ours, theirs)| is_equivalent(ours, theirs))
        }
        _ => false,
    }
}

/// Whether it is null, or what the legacy SDK cannot tell from null.
pub(super) fn is_unset(value: &Value) -> bool {
    match value.data() {
        Data::Null(_) => true,
        Data::Bool(flag) => !flag,
        Data::Number(number) => number.as_i64() == Some(0),
        Data::String(text) => text.is_empty(),
        Data::List(..) | Data::Set(..) | Data::Map(..) => value.children().next().is_none(),
        Data::Tuple(_) | Data::Object(_) | Data::Unknown(..) | Data::Withheld(_) => false,
    }
}

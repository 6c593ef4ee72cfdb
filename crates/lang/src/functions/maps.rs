//! Functions on maps and objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use groundplan_core::{Data, Fields, Type, Value};

use super::error::{failed, invalid};
use super::lists::{converted, like};
use super::{Arguments, CallError, Definition, Outcome, define};

pub const FUNCTIONS: &[Definition] = &[
    define(
        "deepmerge(maps... any?) any",
        "Like `merge`, but merges the maps and objects under a shared key too. Any other value, a \
         list or null included, replaces the earlier one. Not in Terraform.",
        deep_merge,
    )
    .structural(),
    define("keys(map any) any", "The keys, in order.", keys)
        .with_unknowns()
        .structural(),
    define(
        "lookup(map any, key string, default? T?) any",
        "The value under the key, or else the default.",
        lookup,
    )
    .with_unknowns()
    .structural(),
    define(
        "merge(maps... any?) any",
        "All the entries of the maps. Of those with one key, the last wins.",
        merge,
    )
    .structural(),
    define(
        "transpose(map map(list(string))) map(list(string))",
        "Maps each string in the lists to the keys that it is listed under.",
        transpose,
    ),
    define(
        "values(map any) any",
        "The values, in the order of their keys.",
        |call| Ok(like(&call[0], call.fields(0)?.values().cloned())),
    )
    .structural(),
    define(
        "zipmap(keys list(string), values any) any",
        "Pairs each key with the value at its position.",
        zip,
    )
    .structural(),
];

fn keys(call: &mut Arguments) -> Outcome {
    let names = |fields: &Fields| fields.keys().cloned().map(Value::from).collect::<Vec<_>>();
    match call[0].data() {
        Data::Object(fields) => Ok(Value::tuple(names(fields))),
        Data::Map(_, fields) => Ok(Value::list(Type::String, names(fields))),
        Data::Unknown(Type::Object(types), _) => {
            Ok(Value::tuple(types.keys().cloned().map(Value::from)))
        }
        Data::Unknown(Type::Map(_), _) => Ok(Value::unknown(Type::list(Type::String))),
        Data::Unknown(Type::Any, _) => Ok(Value::UNKNOWN),
        _ => Err(call.wrong_type(0, "a map or object")),
    }
}

fn lookup(call: &mut Arguments) -> Outcome {
    let element = match call[0].data() {
        Data::Map(element, _) => element,
        Data::Unknown(Type::Map(element), _) => element,
        Data::Object(_) | Data::Unknown(Type::Object(_) | Type::Any, _) => &Type::Any,
        _ => return Err(call.wrong_type(0, "a map or object")),
    };
    let default = call
        .values
        .get(2)
        .map(|default| converted(2, default, element))
        .transpose()?;
    if call[0].is_unknown() || call[1].is_unknown() {
        return Ok(Value::unknown(element.clone()));
    }
    let found = call[0].get(call.text(1)).cloned().or(default);
    found.ok_or_else(|| {
        failed(format!(
            "there is no key {}, and no default",
            call.quote(call.text(1))
        ))
    })
}

/// The entries of the arguments that are not null.
fn present<'a>(call: &Arguments<'a>) -> Outcome<Vec<&'a Fields>> {
    let is_absent = |value: &Value| {
        matches!(
            value.data(),
            Data::Null(Type::Any | Type::Map(_) | Type::Object(_))
        )
    };
    (0..call.values.len())
        .filter(|index| !is_absent(&call[*index]))
        .map(|index| call.fields(index))
        .collect()
}

fn merge(call: &mut Arguments) -> Outcome {
    let entries = present(call)?
        .into_iter()
        .flat_map(Fields::iter)
        .map(|(key, value)| (key.clone(), value.clone()));
    let mut elements = call.values.iter().map(|each| match each.data() {
        Data::Map(element, _) => Some(element),
        Data::Null(Type::Map(element)) => Some(&**element),
        _ => None,
    });
    Ok(match elements.next().flatten() {
        Some(first) if elements.all(|element| element == Some(first)) => {
            Value::map(first.clone(), entries)
        }
        _ => Value::object(entries),
    })
}

fn deep_merge(call: &mut Arguments) -> Outcome {
    merge_layers(&present(call)?)
}

fn merge_layers(layers: &[&Fields]) -> Outcome {
    let mut stacks: BTreeMap<&Arc<str>, Vec<&Value>> = BTreeMap::new();
    for (key, value) in layers.iter().flat_map(|fields| fields.iter()) {
        stacks.entry(key).or_default().push(value);
    }
    let entries = stacks
        .into_iter()
        .map(|(key, stack)| Ok((key.clone(), merge_stack(&stack)?)));
    entries.collect::<Outcome<Fields>>().map(Value::from)
}

/// Merges the values under one key. One that is no map replaces all that come before it.
fn merge_stack(stack: &[&Value]) -> Outcome {
    let may_be_map = |value: &Value| {
        matches!(
            value.data(),
            Data::Object(_)
                | Data::Map(..)
                | Data::Withheld(_)
                | Data::Unknown(Type::Any | Type::Map(_) | Type::Object(_), _)
        )
    };
    let last_other = stack.iter().rposition(|value| !may_be_map(value));
    let merged = &stack[last_other.map_or(0, |at| at + 1)..];
    if merged.len() < 2 {
        return Ok(stack[stack.len() - 1].clone());
    }
    let marks = merged.iter().map(|value| value.marks()).collect();
    let layers: Option<Vec<&Fields>> = merged.iter().map(|value| value.as_fields()).collect();
    match layers {
        Some(layers) => Ok(merge_layers(&layers)?.marked(marks)),
        None if merged.iter().any(|value| value.is_withheld()) => Err(CallError::Withheld(0)),
        None => Ok(Value::UNKNOWN.marked(marks)),
    }
}

fn transpose(call: &mut Arguments) -> Outcome {
    let mut transposed: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
    let has_null = || invalid(0, "it must hold no null");
    for (key, list) in call.fields(0)?.iter() {
        for item in list.as_items().ok_or_else(has_null)? {
            let item = item.as_str().ok_or_else(has_null)?;
            transposed.entry(item).or_default().push(key.clone().into());
        }
    }
    let entries = transposed
        .into_iter()
        .map(|(key, keys)| (key, Value::list(Type::String, keys)));
    Ok(Value::map(Type::list(Type::String), entries))
}

fn zip(call: &mut Arguments) -> Outcome {
    let marks = call[0].all_marks();
    let values = call.sequence(1)?;
    if call[0].has_withheld() {
        return Err(CallError::Withheld(0));
    }
    if !call[0].is_wholly_known() {
        return Ok(Value::UNKNOWN.marked(marks));
    }
    let keys = call.texts(0)?;
    if keys.len() != values.len() {
        return Err(failed("there must be as many keys as values"));
    }
    if marks.is_secret()
        && let Some(workspace) = call.world().workspace
    {
        let marked = call.items(0)?.iter().filter(|key| key.is_sensitive());
        for key in marked.filter_map(Value::as_str) {
            workspace.redactor.remember_key(key);
        }
    }
    let entries = keys.into_iter().zip(values.iter().cloned());
    let zipped = match call[1].data() {
        Data::List(element, _) => Value::map(element.clone(), entries),
        _ => Value::object(entries),
    };
    Ok(zipped.marked(marks))
}

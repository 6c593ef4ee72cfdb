//! Functions on lists and tuples.

use std::collections::HashSet;

use groundplan_core::{Bounds, Data, Digest, Marks, Refinement, Type, Value, convert, unify};
use unicode_segmentation::UnicodeSegmentation;

use super::arguments::check_count;
use super::error::{failed, invalid};
use super::{Arguments, CallError, Definition, Outcome, define};
use crate::equality::equals;

pub const FUNCTIONS: &[Definition] = &[
    define(
        "alltrue(list list(bool)) bool",
        "Whether every element is true.",
        all_true,
    )
    .with_unknown_parts(),
    define(
        "anytrue(list list(bool)) bool",
        "Whether at least one element is true.",
        any_true,
    )
    .with_unknown_parts(),
    define(
        "chunklist(list list(any), size number) list(list(any))",
        "Splits a list into lists of that size.",
        chunk,
    )
    .structural(),
    define(
        "coalesce(first any?, others... any?) any",
        "The first value that is neither null nor an empty string.",
        coalesce,
    )
    .with_unknowns(),
    define(
        "coalescelist(first any?, others... any?) any",
        "The first list that is not empty.",
        coalesce_list,
    )
    .with_unknowns(),
    define(
        "compact(list list(string)) list(string)",
        "Without nulls and empty strings.",
        compact,
    ),
    define(
        "concat(first any, others... any) any",
        "The elements of all the lists, in order.",
        concat,
    )
    .structural(),
    define(
        "contains(list any, value any?) bool",
        "Whether a list or set has the value as an element.",
        contains,
    )
    .with_unknown_parts(),
    define(
        "distinct(list list(any)) list(any)",
        "Without the elements that repeat an earlier one.",
        distinct,
    ),
    define(
        "element(list any, index number) any",
        "The element at an index, which wraps around at either end.",
        element,
    )
    .with_unknowns()
    .structural(),
    define(
        "flatten(list any) any",
        "Replaces the lists inside a list with their elements, at any depth.",
        flatten,
    )
    .structural(),
    define(
        "index(list any, value any) number",
        "The position of the first element that equals the value.",
        index,
    )
    .with_unknown_parts(),
    define(
        "length(value any) number",
        "The number of elements, attributes or characters.",
        length,
    )
    .with_unknowns()
    .structural(),
    define(
        "matchkeys(values list(any), keys list(any), wanted list(any)) list(any)",
        "The values whose key, at the same position, is among the wanted ones.",
        match_keys,
    ),
    define(
        "one(list any) any",
        "The only element of a list or set, or null if it is empty.",
        one,
    )
    .with_unknown_parts(),
    define(
        "reverse(list any) any",
        "The elements in reverse order.",
        |call| Ok(like(&call[0], call.items(0)?.iter().rev().cloned())),
    )
    .structural(),
    define(
        "slice(list any, start number, end number) any",
        "The elements from `start` to before `end`.",
        slice,
    )
    .structural(),
    define(
        "sort(list list(string)) list(string)",
        "Strings in the order of their bytes.",
        sort,
    )
    .with_unknowns(),
];

/// A list of the same element type as `model`, or a tuple if that has none.
pub fn like(model: &Value, items: impl IntoIterator<Item = Value>) -> Value {
    match model.data() {
        Data::List(ty, _) | Data::Set(ty, _) | Data::Map(ty, _) => Value::list(ty.clone(), items),
        _ => Value::tuple(items),
    }
}

/// A hashable key for a value. Two values of one type are equal exactly if their fingerprints are.
pub fn fingerprint(value: &Value) -> Digest {
    Digest::of(crate::json::encode(value).as_bytes())
}

/// Whether `value` may be a sequence whose length is not known. That includes a set with unknown
/// members, which may turn out equal to others.
pub fn has_unknown_length(value: &Value) -> bool {
    match value.data() {
        Data::Set(_, members) => members.len() > 1 && !value.is_wholly_known(),
        Data::Unknown(ty, _) => matches!(
            ty,
            Type::Any | Type::List(_) | Type::Set(_) | Type::Tuple(_)
        ),
        _ => false,
    }
}

/// The one type that all of `values` convert to.
pub fn common_type<'a>(values: impl IntoIterator<Item = &'a Value>) -> Option<Type> {
    unify(&values.into_iter().map(Value::ty).collect::<Vec<_>>())
}

/// `value` as the type `ty`. An error blames the argument at `index`.
pub fn converted(index: usize, value: &Value, ty: &Type) -> Outcome {
    convert(value, ty).map_err(|error| invalid(index, error.to_string()))
}

fn all_true(call: &mut Arguments) -> Outcome {
    let first_other = call
        .items(0)?
        .iter()
        .find(|each| each.as_bool() != Some(true));
    Ok(match first_other {
        None => true.into(),
        Some(other) if other.is_unknown() => other.clone(),
        Some(_) => false.into(),
    })
}

fn any_true(call: &mut Arguments) -> Outcome {
    let answer = |each: &Value| (!each.is_unknown()).then(|| each.as_bool() == Some(true));
    Ok(any(call.items(0)?.iter().map(answer)))
}

/// Whether any of the answers is yes, where `None` is not known yet.
fn any(answers: impl Iterator<Item = Option<bool>>) -> Value {
    let mut result = Value::from(false);
    for answer in answers {
        match answer {
            Some(true) => return true.into(),
            Some(false) => {}
            None => result = Value::unknown(Type::Bool),
        }
    }
    result
}

fn chunk(call: &mut Arguments) -> Outcome {
    let size = match call.count(1)? {
        0 => usize::MAX,
        size => size,
    };
    let chunks = call.items(0)?.chunks(size);
    let lists = chunks.map(|chunk| like(&call[0], chunk.iter().cloned()));
    Ok(Value::list(call[0].ty(), lists))
}

fn compact(call: &mut Arguments) -> Outcome {
    let kept = call
        .items(0)?
        .iter()
        .filter(|each| each.as_str().is_some_and(|text| !text.is_empty()));
    Ok(Value::list(Type::String, kept.cloned()))
}

fn distinct(call: &mut Arguments) -> Outcome {
    let mut seen = HashSet::new();
    let mut kept = Vec::new();
    for item in call.items(0)? {
        if seen.insert(fingerprint(item)) {
            kept.push(item.clone());
        }
    }
    Ok(like(&call[0], kept))
}

fn sort(call: &mut Arguments) -> Outcome {
    if !call[0].is_wholly_known() {
        let length = Refinement::within(call[0].bounds().unwrap_or(Bounds::LENGTH));
        return Ok(Value::refined(Type::list(Type::String), length));
    }
    let mut texts = call.texts(0)?;
    texts.sort_unstable();
    Ok(Value::list(
        Type::String,
        texts.into_iter().map(Value::from),
    ))
}

fn coalesce(call: &mut Arguments) -> Outcome {
    let ty =
        common_type(call.values).ok_or_else(|| failed("all arguments must have the same type"))?;
    let is_present =
        |value: &Value| !value.is_null() && (value.as_str() != Some("") || ty != Type::String);
    let first = call
        .values
        .iter()
        .position(is_present)
        .ok_or_else(|| failed("every argument is null or an empty string"))?;
    converted(first, &call[first], &ty)
}

fn coalesce_list(call: &mut Arguments) -> Outcome {
    let is_list = |value: &Value| {
        matches!(
            value.data(),
            Data::Tuple(_) | Data::List(..) | Data::Null(Type::List(_) | Type::Tuple(_))
        )
    };
    for (index, value) in call.values.iter().enumerate() {
        if value.is_unknown() {
            break;
        }
        if !is_list(value) {
            return Err(call.wrong_type(index, "a list or tuple"));
        }
    }
    for value in call.values {
        if value.is_unknown() {
            return Ok(Value::UNKNOWN);
        }
        if value.as_items().is_some_and(|items| !items.is_empty()) {
            return Ok(value.clone());
        }
    }
    Err(failed("every argument is null or empty"))
}

fn concat(call: &mut Arguments) -> Outcome {
    let sequences = (0..call.values.len())
        .map(|index| call.sequence(index))
        .collect::<Outcome<Vec<_>>>()?;
    check_count(sequences.iter().map(|each| each.len()).sum())?;
    let all_lists = call
        .values
        .iter()
        .all(|each| matches!(each.data(), Data::List(..)));
    let Some(Type::List(element)) = all_lists.then(|| common_type(call.values)).flatten() else {
        return Ok(Value::tuple(sequences.concat()));
    };
    let mut items = Vec::new();
    for (index, sequence) in sequences.into_iter().enumerate() {
        for item in sequence {
            items.push(converted(index, item, &element)?);
        }
    }
    Ok(Value::list((*element).clone(), items))
}

fn contains(call: &mut Arguments) -> Outcome {
    let answers = call.items(0)?.iter().map(|each| equals(each, &call[1]));
    Ok(any(answers))
}

fn element(call: &mut Arguments) -> Outcome {
    match call[0].data() {
        Data::Unknown(Type::List(element), _) => return Ok(Value::unknown((**element).clone())),
        Data::List(element, _) if call[1].is_unknown() => {
            return Ok(Value::unknown(element.clone()));
        }
        _ if call[0].is_unknown() || call[1].is_unknown() => return Ok(Value::UNKNOWN),
        _ => {}
    }
    let items = call.sequence(0)?;
    let index = call
        .integer(1)?
        .checked_rem_euclid(items.len() as i64)
        .ok_or_else(|| invalid(0, "the list is empty"))?;
    Ok(items[index as usize].clone())
}

/// What `flatten` has found so far.
#[derive(Default)]
struct Flattened {
    items: Vec<Value>,
    has_unknown_length: bool,
    /// Those of the lists on the way. The marks of any other element stay on that element.
    marks: Marks,
}

impl Flattened {
    fn add(&mut self, value: &Value) {
        if has_unknown_length(value) {
            self.has_unknown_length = true;
            self.marks |= value.marks();
        }
        let Some(items) = value.as_items() else {
            return self.items.push(value.clone());
        };
        self.marks |= value.marks();
        for item in items {
            self.add(item);
        }
    }
}

fn flatten(call: &mut Arguments) -> Outcome {
    call.items(0)?;
    let mut flat = Flattened::default();
    flat.add(&call[0]);
    // A withheld secret may be a list, whose elements would belong in the result.
    if flat.items.iter().any(Value::is_withheld) {
        return Err(CallError::Withheld(0));
    }
    let result = if flat.has_unknown_length {
        Value::UNKNOWN
    } else {
        Value::tuple(flat.items)
    };
    Ok(result.marked(flat.marks))
}

fn index(call: &mut Arguments) -> Outcome {
    for (position, item) in call.sequence(0)?.iter().enumerate() {
        match equals(item, &call[1]) {
            Some(true) => return Ok((position as i64).into()),
            Some(false) => {}
            None => return Ok(Value::unknown(Type::Number)),
        }
    }
    Err(failed("the value is not in the list"))
}

fn length(call: &mut Arguments) -> Outcome {
    let length = match call[0].data() {
        Data::Bool(_) | Data::Number(_) | Data::Unknown(Type::Bool | Type::Number, _) => {
            return Err(call.wrong_type(0, "a string or a collection"));
        }
        Data::String(text) => text.graphemes(true).count(),
        Data::Object(fields) | Data::Map(_, fields) => fields.len(),
        Data::Unknown(Type::Tuple(types), _) => types.len(),
        Data::Unknown(Type::Object(types), _) => types.len(),
        Data::Tuple(items) | Data::List(_, items) => items.len(),
        // Unknown members sort last, so a set of primitives need not be walked.
        Data::Set(Type::String | Type::Number, members)
            if members
                .last()
                .is_some_and(|last| !last.is_unknown() && !last.is_null()) =>
        {
            members.len()
        }
        Data::Set(_, members) if !has_unknown_length(&call[0]) => members.len(),
        _ => return Ok(unknown_length(&call[0])),
    };
    Ok((length as i64).into())
}

fn unknown_length(value: &Value) -> Value {
    let mut bounds = value.bounds().unwrap_or(Bounds::LENGTH);
    if let Some(refinement) = value.refinement() {
        let characters = refinement.prefix.graphemes(true).count();
        bounds.least = bounds.least.max(characters as i64);
    }
    Value::refined(Type::Number, Refinement::within(bounds))
}

fn match_keys(call: &mut Arguments) -> Outcome {
    let ty = common_type(&call.values[1..])
        .ok_or_else(|| failed("the keys and the wanted ones must have the same type"))?;
    let keys = converted(1, &call[1], &ty)?;
    let wanted = converted(2, &call[2], &ty)?;
    if call.items(0)?.len() != call.items(1)?.len() {
        return Err(failed("there must be as many keys as values"));
    }
    let wanted: HashSet<Digest> = wanted.children().map(|(_, key)| fingerprint(key)).collect();
    let mut matched = Vec::new();
    for (value, (_, key)) in call.items(0)?.iter().zip(keys.children()) {
        if wanted.contains(&fingerprint(key)) {
            matched.push(value.clone());
        }
    }
    Ok(like(&call[0], matched))
}

fn one(call: &mut Arguments) -> Outcome {
    match (call.items(0)?, call[0].data()) {
        _ if has_unknown_length(&call[0]) => Ok(Value::UNKNOWN),
        ([], Data::List(ty, _) | Data::Set(ty, _)) => Ok(Value::new(Data::Null(ty.clone()))),
        ([], _) => Ok(Value::NULL),
        ([only], _) => Ok(only.clone()),
        _ => Err(invalid(0, "it must have at most one element")),
    }
}

fn slice(call: &mut Arguments) -> Outcome {
    let items = call.sequence(0)?;
    let start = call.count(1)?;
    let end = call.count(2)?;
    if end > items.len() {
        return Err(invalid(
            2,
            "it must not be greater than the length of the list",
        ));
    }
    let part = items
        .get(start..end)
        .ok_or_else(|| invalid(1, "it must not be greater than the end"))?;
    Ok(like(&call[0], part.iter().cloned()))
}

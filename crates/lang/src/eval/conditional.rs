//! The conditional, whose result has the type that both of its results convert to.

use std::ops::Range;
use std::sync::Arc;

use groundplan_core::{Code, Data, Refinement, Type, Value, convert, unify};

use super::Evaluator;
use super::operators::{LARGE_COLLECTION, Operand};
use crate::equality::length;
use crate::syntax::ast::{Conditional, Conversion};

impl Evaluator<'_> {
    pub(super) fn conditional(&mut self, conditional: &Conditional, range: &Range<usize>) -> Value {
        let condition = self.primitive(&conditional.condition, &Type::Bool, "Invalid condition");
        let if_true = self.operand(&conditional.if_true);
        let if_false = self.operand(&conditional.if_false);
        let marks = condition.marks() | if_true.value.marks() | if_false.value.marks();
        let result = match condition.as_bool() {
            Some(true) => self.choose(conditional, &if_true, &if_false),
            Some(false) => self.choose(conditional, &if_false, &if_true),
            None => undecided_result(&if_true.value, &if_false.value),
        };
        result
            .unwrap_or_else(|| self.inconsistent(&if_true, &if_false, range))
            .marked(marks)
    }

    /// The chosen result, whose errors count. `None` if the two results have no type in common.
    fn choose(
        &mut self,
        conditional: &Conditional,
        chosen: &Operand,
        other: &Operand,
    ) -> Option<Value> {
        self.errors.extend_from_slice(&chosen.errors);
        converted_result(conditional, &chosen.value, &other.value)
    }

    fn inconsistent(
        &mut self,
        if_true: &Operand,
        if_false: &Operand,
        range: &Range<usize>,
    ) -> Value {
        let is_secret =
            self.handled.is_secret() || if_true.value.has_secret() || if_false.value.has_secret();
        let first = if_true.value.ty();
        let second = if_false.value.ty();
        let difference = if is_secret {
            difference_by_name(&first, &second)
        } else {
            difference(&first, &second)
        };
        let detail = format!("Both results must convert to one type, but {difference}.");
        self.fail_with(
            Code::WrongType,
            range,
            "Inconsistent conditional result types",
            detail,
        )
    }
}

fn difference_by_name(first: &Type, second: &Type) -> String {
    match (first.name(), second.name()) {
        (first, second) if first == second => format!("the parts of the two {first}s differ"),
        (first, second) => format!("the true one has {first} and the false one has {second}"),
    }
}

fn difference(first: &Type, second: &Type) -> String {
    let (Type::Object(left), Type::Object(right)) = (first, second) else {
        return difference_by_name(first, second);
    };
    for name in left.keys().chain(right.keys()) {
        match (left.get(name), right.get(name)) {
            (Some(left), Some(right)) => {
                if unify(&[left.ty.clone(), right.ty.clone()]).is_none() {
                    let inner = difference(&left.ty, &right.ty);
                    return format!("in the attribute {name:?} {inner}");
                }
            }
            (Some(_), None) => return format!("only the true one has the attribute {name:?}"),
            (None, _) => return format!("only the false one has the attribute {name:?}"),
        }
    }
    difference_by_name(first, second)
}

/// The result while the condition is unknown.
fn undecided_result(if_true: &Value, if_false: &Value) -> Option<Value> {
    let ty = common_type(if_true, if_false)?;
    if if_true.is_null() && if_false.is_null() {
        return Some(Value::new(Data::Null(ty)));
    }
    let measures_alike = |value: &&Value| match &ty {
        Type::Number | Type::List(_) | Type::Map(_) | Type::Set(_) => value.ty() == ty,
        _ => false,
    };
    let bounds = |value| Some(value).filter(measures_alike)?.bounds();
    let both = bounds(if_true).zip(bounds(if_false));
    let refinement = Refinement {
        not_null: !if_true.may_be_null() && !if_false.may_be_null(),
        bounds: both.map(|(first, second)| first.union(second)),
        ..Refinement::default()
    };
    Some(Value::refined(ty, refinement))
}

fn has_no_type(value: &Value) -> bool {
    matches!(
        value.data(),
        Data::Null(Type::Any) | Data::Unknown(Type::Any, _) | Data::Withheld(_)
    )
}

fn common_type(first: &Value, second: &Value) -> Option<Type> {
    match (first.data(), second.data()) {
        (Data::Null(Type::Any), _) => Some(second.ty()),
        (_, Data::Null(Type::Any)) => Some(first.ty()),
        _ if has_no_type(first) || has_no_type(second) => Some(Type::Any),
        _ => unify(&[first.ty(), second.ty()]),
    }
}

/// `chosen`, converted to the type that both results share.
///
/// The last conversion of a large collection is cached, since each instance of a block repeats it.
fn converted_result(conditional: &Conditional, chosen: &Value, other: &Value) -> Option<Value> {
    if has_no_type(other) || is_same_collection(chosen, other) {
        return Some(chosen.clone());
    }
    let converted = || convert(chosen, &common_type(chosen, other)?).ok();
    if length(chosen) < LARGE_COLLECTION && length(other) < LARGE_COLLECTION {
        return converted();
    }
    let mut cache = conditional.last_conversion.lock();
    if let Some(last) = &*cache
        && is_unchanged(chosen, &last.chosen)
        && is_unchanged(other, &last.other)
    {
        return Some(last.result.clone());
    }
    let result = converted()?;
    *cache = Some(Box::new(Conversion {
        chosen: chosen.clone(),
        other: other.clone(),
        result: result.clone(),
    }));
    Some(result)
}

/// Whether `value` is surely the same as `cached`, judged without walking a large collection.
fn is_unchanged(value: &Value, cached: &Value) -> bool {
    if is_same_collection(value, cached) {
        return true;
    }
    length(value) < LARGE_COLLECTION
        && !value.has_secret()
        && !cached.has_secret()
        && value == cached
        && value.ty() == cached.ty()
}

/// Whether both are one allocation, with the same marks.
fn is_same_collection(left: &Value, right: &Value) -> bool {
    left.marks() == right.marks()
        && match (left.data(), right.data()) {
            (Data::Tuple(left), Data::Tuple(right))
            | (Data::List(_, left), Data::List(_, right))
            | (Data::Set(_, left), Data::Set(_, right)) => Arc::ptr_eq(left, right),
            (Data::Object(left), Data::Object(right))
            | (Data::Map(_, left), Data::Map(_, right)) => Arc::ptr_eq(left, right),
            _ => false,
        }
}

//! Evaluates the logical, comparison and arithmetic operators.

use std::cmp::Ordering;
use std::ops::Range;

use groundplan_core::{Diagnostic, Marks, Type, Value};

use super::Evaluator;
use crate::arithmetic;
use crate::equality::{equals, length};
use crate::limits::check_new_value;
use crate::syntax::ast::{Node, Operator, Tree};

const INVALID_OPERAND: &str = "Invalid operand";

/// A collection of this many elements is not walked where that can be avoided.
pub(super) const LARGE_COLLECTION: usize = 64;

fn bool_or_unknown(flag: Option<bool>) -> Value {
    flag.map_or_else(|| Value::unknown_not_null(Type::Bool), Value::from)
}

/// The result of comparing two numbers, if it is the same wherever they are within their bounds.
fn compare_bounds(first: &Value, second: &Value, test: fn(Ordering) -> bool) -> Option<bool> {
    let first = first.bounds()?;
    let second = second.bounds()?;
    let at_one_end = test(first.least.cmp(&second.most));
    let at_the_other = test(first.most.cmp(&second.least));
    (at_one_end == at_the_other).then_some(at_one_end)
}

/// One side of an operation. Its errors are held back, since the other side may make them
/// irrelevant.
pub(super) struct Operand {
    pub value: Value,
    range: Range<usize>,
    pub errors: Vec<Diagnostic>,
}

impl Evaluator<'_> {
    pub(super) fn not(&mut self, operand: &Node) -> Value {
        let operand = self.primitive(operand, &Type::Bool, INVALID_OPERAND);
        bool_or_unknown(operand.as_bool().map(|flag| !flag)).marked(operand.marks())
    }

    pub(super) fn negate(&mut self, operand: &Node) -> Value {
        let operand = self.primitive(operand, &Type::Number, INVALID_OPERAND);
        let negated = operand
            .as_number()
            .map(|number| Value::from(arithmetic::negate(number)));
        negated
            .unwrap_or_else(|| Value::unknown_not_null(Type::Number))
            .marked(operand.marks())
    }

    pub(super) fn operand(&mut self, node: &Node) -> Operand {
        let (value, errors) = self.attempt(|evaluator| evaluator.value(node));
        Operand {
            value,
            range: node.range.clone(),
            errors,
        }
    }

    pub(super) fn operations(&mut self, first: &Node, rest: &[(Operator, Tree)]) -> Value {
        let mut left = self.operand(first);
        for (operator, right) in rest {
            let right = self.operand(right);
            left = self.operation(left, *operator, right);
        }
        self.errors.extend(left.errors);
        left.value
    }

    fn operation(&mut self, left: Operand, operator: Operator, right: Operand) -> Operand {
        let range = left.range.start..right.range.end;
        let marks = left.value.marks() | right.value.marks();
        let (value, errors) = self.attempt(|evaluator| {
            if matches!(operator, Operator::And | Operator::Or) {
                return evaluator.logic(left, operator == Operator::Or, right);
            }
            evaluator
                .errors
                .extend(left.errors.iter().chain(&right.errors).cloned());
            match operator {
                Operator::Equal | Operator::NotEqual => evaluator.equality(&left, operator, &right),
                _ => evaluator.numeric(&left, operator, &right),
            }
        });
        Operand {
            value: value.marked(marks),
            range,
            errors,
        }
    }

    /// `||` if `decisive` is true, and `&&` if it is false.
    ///
    /// A side whose value is `decisive` gives the result alone, and the other side's errors are
    /// dropped.
    fn logic(&mut self, mut left: Operand, decisive: bool, mut right: Operand) -> Value {
        let flags = [
            self.truth(&mut left, decisive),
            self.truth(&mut right, decisive),
        ];
        let (result, errors) = match flags {
            [Some(flag), _] if flag == decisive => (Some(decisive), left.errors),
            [_, Some(flag)] if flag == decisive => (Some(decisive), right.errors),
            [None, None] if left.errors.is_empty() => (None, Vec::new()),
            [first, second] => (first.and(second), [left.errors, right.errors].concat()),
        };
        self.errors.extend(errors);
        bool_or_unknown(result)
    }

    /// One side of `&&` or `||` as a bool, if it is known.
    fn truth(&mut self, side: &mut Operand, decisive: bool) -> Option<bool> {
        // OpenTofu takes null for false in `&&`, so configurations come to rely on it.
        if !decisive && side.value.is_null() && side.errors.is_empty() {
            side.value = false.into();
        }
        let (value, errors) = self.attempt(|evaluator| {
            evaluator.require(&side.value, &Type::Bool, &side.range, INVALID_OPERAND)
        });
        // The other side can excuse a null, but not a value of the wrong type.
        if side.value.is_null() {
            side.errors.extend(errors);
        } else {
            self.errors.extend(errors);
        }
        value.as_bool()
    }

    fn equality(&mut self, left: &Operand, operator: Operator, right: &Operand) -> Value {
        let sides = [left, right];
        let with_null = sides.iter().any(|side| side.value.is_null());
        let mut marks = Marks::NONE;
        for side in sides {
            // A huge collection is often compared with null, which must not walk through it.
            if with_null && length(&side.value) >= LARGE_COLLECTION {
                continue;
            }
            if !self.within_limit(check_new_value(&side.value), &side.range) {
                return Value::UNKNOWN;
            }
            if !with_null && side.value.has_withheld() {
                return self.withheld(&side.range);
            }
            marks |= side.value.all_marks();
        }
        let result =
            equals(&left.value, &right.value).map(|equal| equal == (operator == Operator::Equal));
        bool_or_unknown(result).marked(marks)
    }

    fn numeric(&mut self, left: &Operand, operator: Operator, right: &Operand) -> Value {
        let first = self.require(&left.value, &Type::Number, &left.range, INVALID_OPERAND);
        let second = self.require(&right.value, &Type::Number, &right.range, INVALID_OPERAND);
        let numbers = first.as_number().zip(second.as_number());
        let compare = |test: fn(Ordering) -> bool| {
            let known = numbers.map(|(first, second)| test(first.cmp(second)));
            bool_or_unknown(known.or_else(|| compare_bounds(&first, &second, test)))
        };
        match operator {
            Operator::Less => return compare(Ordering::is_lt),
            Operator::LessOrEqual => return compare(Ordering::is_le),
            Operator::Greater => return compare(Ordering::is_gt),
            Operator::GreaterOrEqual => return compare(Ordering::is_ge),
            _ => {}
        }
        let Some((first, second)) = numbers else {
            return Value::unknown_not_null(Type::Number);
        };
        match arithmetic::calculate(first, operator, second) {
            Ok(result) => result.into(),
            Err(reason) => {
                let range = left.range.start..right.range.end;
                let detail = format!("Error during operation: {reason}.");
                self.fail(&range, "Operation failed", detail);
                Value::unknown(Type::Number)
            }
        }
    }
}

//! Compares values that may be partly unknown.

use groundplan_core::{Data, Type, Value};

/// Terraform's `==`, under which values of different types differ. `None` when that is not known
/// yet.
pub fn equals(left: &Value, right: &Value) -> Option<bool> {
    let could_match =
        |ty: &Type, other: &Value| other.is_null() || ty.has_any() || could_be(other, ty);
    match (left.data(), right.data()) {
        (Data::Unknown(..), Data::Unknown(..)) => None,
        _ if rules_out(left, right) || rules_out(right, left) => Some(false),
        (Data::Unknown(ty, _), _) => (!could_match(ty, right)).then_some(false),
        (_, Data::Unknown(ty, _)) => (!could_match(ty, left)).then_some(false),
        (Data::Null(_), _) | (_, Data::Null(_)) => Some(left.is_null() && right.is_null()),
        _ if length(left) != length(right) && !matches!(left.data(), Data::Set(..)) => Some(false),
        _ if left.is_wholly_known() && right.is_wholly_known() => {
            Some(left == right && left.ty() == right.ty())
        }
        _ if !left.ty().has_any() && !could_be(right, &left.ty()) => Some(false),
        (Data::Set(..), Data::Set(..)) => None,
        _ if std::mem::discriminant(left.data()) != std::mem::discriminant(right.data()) => {
            Some(false)
        }
        _ => {
            let differs = |((left_step, left), (right_step, right))| {
                left_step != right_step || equals(left, right) == Some(false)
            };
            left.children()
                .zip(right.children())
                .any(differs)
                .then_some(false)
        }
    }
}

/// Whether the refinement of `unknown` shows that it will not equal `known`.
fn rules_out(unknown: &Value, known: &Value) -> bool {
    let Some(refinement) = unknown.refinement() else {
        return false;
    };
    match known.data() {
        Data::Null(_) => refinement.not_null,
        Data::String(text) => !text.starts_with(&refinement.prefix),
        _ => {
            let both = refinement.bounds.zip(known.bounds());
            both.is_some_and(|(own, other)| !own.overlaps(other))
        }
    }
}

fn could_be(value: &Value, ty: &Type) -> bool {
    let own = value.ty();
    own == *ty || own.has_any()
}

/// How many elements a collection has. Anything else has none.
pub fn length(value: &Value) -> usize {
    value
        .as_items()
        .map(<[Value]>::len)
        .or_else(|| value.as_fields().map(|fields| fields.len()))
        .unwrap_or(0)
}

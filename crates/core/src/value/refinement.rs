//! What is already known about a value that is unknown, beside its type.
//!
//! Refinements live only while expressions are evaluated. Nothing stores them, so an evaluation
//! that starts from a saved plan finds the same ones as the plan did.

use std::sync::Arc;

use super::{Data, Type, Value};

/// What holds for an unknown value, whatever it turns out to be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Refinement {
    pub not_null: bool,
    /// What a string starts with.
    pub prefix: String,
    /// The range of a number, or of the length of a collection.
    pub bounds: Option<Bounds>,
}

/// A range of whole numbers, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub least: i64,
    pub most: i64,
}

impl Bounds {
    /// All that is sure of any length.
    pub const LENGTH: Self = Self {
        least: 0,
        most: i64::MAX,
    };

    pub fn exactly(number: i64) -> Self {
        Self {
            least: number,
            most: number,
        }
    }

    /// The smallest range that holds both.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            most: self.most.max(other.most),
        }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.least <= other.most && other.least <= self.most
    }
}

impl Refinement {
    pub const NOT_NULL: Self = Self {
        not_null: true,
        prefix: String::new(),
        bounds: None,
    };

    /// A number or a collection that is not null.
    pub fn within(bounds: Bounds) -> Self {
        Self {
            bounds: Some(bounds),
            ..Self::NOT_NULL
        }
    }
}

impl Value {
    /// An unknown value that will not be null.
    pub fn unknown_not_null(ty: Type) -> Self {
        Self::refined(ty, Refinement::NOT_NULL)
    }

    /// An unknown value, or a known one if the refinement leaves only one number or one length.
    pub fn refined(ty: Type, refinement: Refinement) -> Self {
        let exact = refinement.bounds.filter(|it| it.least == it.most);
        match (&ty, exact.filter(|_| refinement.not_null)) {
            // As in Terraform, nothing is known about a value without a type.
            (Type::Any, _) => Self::UNKNOWN,
            (Type::Number, Some(bounds)) => bounds.least.into(),
            (Type::List(element), Some(bounds)) => {
                let element = Type::clone(element);
                let items = (0..bounds.least).map(|_| Self::unknown(element.clone()));
                Self::list(element.clone(), items)
            }
            _ => Self::new(Data::Unknown(ty, Some(Arc::new(refinement)))),
        }
    }

    pub fn refinement(&self) -> Option<&Refinement> {
        match &self.data {
            Data::Unknown(_, refinement) => refinement.as_deref(),
            _ => None,
        }
    }

    /// Whether it is null, or is unknown and could turn out so.
    pub fn may_be_null(&self) -> bool {
        match &self.data {
            Data::Null(_) => true,
            Data::Unknown(..) => !self.refinement().is_some_and(|it| it.not_null),
            _ => false,
        }
    }

    /// The range of a whole number or of a collection's length, if anything is known about it.
    pub fn bounds(&self) -> Option<Bounds> {
        let exactly = |length: usize| Some(Bounds::exactly(length as i64));
        match &self.data {
            Data::Number(number) => number.as_i64().map(Bounds::exactly),
            Data::Unknown(..) => self.refinement()?.bounds,
            // Unknown members may turn out equal to others.
            Data::Set(_, members) if !self.is_wholly_known() => Some(Bounds {
                least: 1,
                most: members.len() as i64,
            }),
            Data::Tuple(items) | Data::List(_, items) | Data::Set(_, items) => exactly(items.len()),
            Data::Object(fields) | Data::Map(_, fields) => exactly(fields.len()),
            Data::Null(_) | Data::Withheld(_) | Data::Bool(_) | Data::String(_) => None,
        }
    }

    /// The same value as it would be after being stored.
    #[must_use]
    pub fn without_refinements(&self) -> Self {
        self.rewrite(&mut |part| {
            part.refinement()?;
            Some(Self::unknown(part.ty()).marked(part.marks))
        })
    }
}

//! Values, with the unknown, sensitive and ephemeral marks that travel with them.

mod contents;
mod encoding;
mod fields;
mod json;
mod marks;
mod reader;
mod recent;
mod refinement;
mod types;
mod write_only;

use std::fmt;
use std::iter::zip;
use std::sync::Arc;

pub use fields::Fields;
pub use marks::Marks;
pub use recent::{shared_key, shared_text};
pub use refinement::{Bounds, Refinement};
pub use types::{AttributeType, Type};
pub use write_only::WriteOnly;

use crate::{Digest, Number, Path, Step};

/// How deeply a value may nest. Whatever builds values from input refuses more, so that walks can
/// recurse.
pub const MAX_VALUE_DEPTH: usize = 256;

/// What is shown in place of a secret.
pub const MASK: &str = "(sensitive value)";

/// A value, cheap to clone. Equality ignores marks, and the types of nulls and elements.
#[derive(Clone)]
pub struct Value {
    data: Data,
    marks: Marks,
}

/// A value without its marks.
#[derive(Clone, Debug)]
pub enum Data {
    Null(Type),
    /// Known only after apply.
    Unknown(Type, Option<Arc<Refinement>>),
    /// A secret of which only the keyed digest is at hand. It equals only the same digest.
    Withheld(Digest),
    Bool(bool),
    Number(Number),
    String(Arc<str>),
    Tuple(Arc<Vec<Value>>),
    /// The element type, and the elements.
    List(Type, Arc<Vec<Value>>),
    /// The element type, and the elements in Terraform's order, without duplicates.
    Set(Type, Arc<Vec<Value>>),
    Object(Arc<Fields>),
    /// The element type, and the entries.
    Map(Type, Arc<Fields>),
}

impl Value {
    pub const NULL: Value = Value {
        data: Data::Null(Type::Any),
        marks: Marks::NONE,
    };
    pub const UNKNOWN: Value = Value {
        data: Data::Unknown(Type::Any, None),
        marks: Marks::NONE,
    };

    pub fn new(data: Data) -> Self {
        Self {
            marks: Marks {
                sensitive: matches!(data, Data::Withheld(_)),
                ephemeral: false,
            },
            data,
        }
    }

    pub fn unknown(ty: Type) -> Self {
        Self::new(Data::Unknown(ty, None))
    }

    pub fn tuple(items: impl IntoIterator<Item = Value>) -> Self {
        Self::new(Data::Tuple(Arc::new(items.into_iter().collect())))
    }

    pub fn list(element: Type, items: impl IntoIterator<Item = Value>) -> Self {
        Self::new(Data::List(element, Arc::new(items.into_iter().collect())))
    }

    pub fn object<K: Into<Arc<str>>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        entries.into_iter().collect::<Fields>().into()
    }

    pub fn map<K: Into<Arc<str>>>(
        element: Type,
        entries: impl IntoIterator<Item = (K, Value)>,
    ) -> Self {
        Self::new(Data::Map(element, Arc::new(entries.into_iter().collect())))
    }

    pub fn data(&self) -> &Data {
        &self.data
    }

    /// Whether both are clones of one object. Unlike equality, this also holds their marks and
    /// types equal.
    pub(crate) fn is_same_object(&self, other: &Value) -> bool {
        let (Data::Object(left), Data::Object(right)) = (&self.data, &other.data) else {
            return false;
        };
        Arc::ptr_eq(left, right) && self.marks == other.marks
    }

    /// Whether either can stand in for the other: they are equal, also in their types, and neither
    /// has a mark or an unknown part.
    pub fn is_interchangeable(&self, other: &Value) -> bool {
        let items = |left: &[Value], right: &[Value]| {
            left.len() == right.len() && zip(left, right).all(|(a, b)| a.is_interchangeable(b))
        };
        let fields = |left: &Fields, right: &Fields| {
            left.keys().eq(right.keys())
                && zip(left.values(), right.values()).all(|(a, b)| a.is_interchangeable(b))
        };
        if self.is_sensitive() || other.is_sensitive() {
            return false;
        }
        match (&self.data, &other.data) {
            (Data::Unknown(..), _) => false,
            (Data::Null(left), Data::Null(right)) => left == right,
            (Data::Tuple(left), Data::Tuple(right)) => items(left, right),
            (Data::List(left_type, left), Data::List(right_type, right))
            | (Data::Set(left_type, left), Data::Set(right_type, right)) => {
                left_type == right_type && items(left, right)
            }
            (Data::Object(left), Data::Object(right)) => fields(left, right),
            (Data::Map(left_type, left), Data::Map(right_type, right)) => {
                left_type == right_type && fields(left, right)
            }
            _ => self == other,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null(_))
    }

    /// Whether this value itself is unknown; see [`Value::is_wholly_known`] for its parts.
    pub fn is_unknown(&self) -> bool {
        matches!(self.data, Data::Unknown(..))
    }

    pub fn is_withheld(&self) -> bool {
        matches!(self.data, Data::Withheld(_))
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Data::Bool(flag) = self.data {
            Some(flag)
        } else {
            None
        }
    }

    pub fn as_number(&self) -> Option<&Number> {
        if let Data::Number(number) = &self.data {
            Some(number)
        } else {
            None
        }
    }

    pub fn as_i64(&self) -> Option<i64> {
        self.as_number()?.as_i64()
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Data::String(text) = &self.data {
            Some(text)
        } else {
            None
        }
    }

    /// The elements of a tuple, list or set. They do not inherit this value's marks.
    pub fn as_items(&self) -> Option<&[Value]> {
        match &self.data {
            Data::Tuple(items) | Data::List(_, items) | Data::Set(_, items) => Some(items),
            _ => None,
        }
    }

    /// The entries of an object or map. They do not inherit this value's marks.
    pub fn as_fields(&self) -> Option<&Fields> {
        match &self.data {
            Data::Object(fields) | Data::Map(_, fields) => Some(fields),
            _ => None,
        }
    }

    /// The elements of a tuple or list, copied first if they are shared.
    pub fn items_mut(&mut self) -> Option<&mut Vec<Value>> {
        match &mut self.data {
            Data::Tuple(items) | Data::List(_, items) => Some(Arc::make_mut(items)),
            _ => None,
        }
    }

    /// The entries of an object or map, copied first if they are shared.
    pub fn fields_mut(&mut self) -> Option<&mut Fields> {
        match &mut self.data {
            Data::Object(fields) | Data::Map(_, fields) => Some(Arc::make_mut(fields)),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_fields()?.get(key)
    }

    pub fn child(&self, step: &Step) -> Option<&Value> {
        match step {
            Step::Key(key) => self.get(key),
            Step::Index(index) => self.as_items()?.get(*index),
        }
    }

    pub fn at(&self, path: &Path) -> Option<&Value> {
        path.0.iter().try_fold(self, Value::child)
    }

    pub fn at_mut(&mut self, path: &Path) -> Option<&mut Value> {
        path.0.iter().try_fold(self, |value, step| match step {
            Step::Key(key) => value.fields_mut()?.get_mut(key),
            Step::Index(index) => value.items_mut()?.get_mut(*index),
        })
    }

    /// The elements or entries, each with the step that leads to it.
    pub fn children(&self) -> impl Iterator<Item = (Step, &Value)> {
        let items = self.as_items().into_iter().flatten().enumerate();
        let fields = self.as_fields().into_iter().flat_map(Fields::iter);
        items
            .map(|(index, item)| (Step::Index(index), item))
            .chain(fields.map(|(key, value)| (Step::Key(key.clone()), value)))
    }

    /// The same kind of collection with the same mark, each child replaced. Other values stay as
    /// they are.
    pub fn map_children(&self, mut replace: impl FnMut(Step, &Value) -> Value) -> Value {
        let mut items = |items: &[Value]| {
            Arc::new(
                items
                    .iter()
                    .enumerate()
                    .map(|(at, item)| replace(Step::Index(at), item))
                    .collect(),
            )
        };
        let data = match &self.data {
            Data::Tuple(old) => Data::Tuple(items(old)),
            Data::List(ty, old) => Data::List(ty.clone(), items(old)),
            Data::Set(ty, old) => Data::Set(ty.clone(), items(old)),
            Data::Object(old) | Data::Map(_, old) => {
                let new = old
                    .iter()
                    .map(|(key, value)| (key.clone(), replace(Step::Key(key.clone()), value)));
                match &self.data {
                    Data::Map(ty, _) => Data::Map(ty.clone(), Arc::new(new.collect())),
                    _ => Data::Object(Arc::new(new.collect())),
                }
            }
            other => other.clone(),
        };
        Value {
            data,
            marks: self.marks,
        }
    }

    /// Whether `test` holds for this value or any part of it.
    pub fn any(&self, test: &impl Fn(&Value) -> bool) -> bool {
        test(self)
            || match &self.data {
                Data::Tuple(items) | Data::List(_, items) | Data::Set(_, items) => {
                    items.iter().any(|item| item.any(test))
                }
                Data::Object(fields) | Data::Map(_, fields) => {
                    fields.values().any(|value| value.any(test))
                }
                _ => false,
            }
    }

    /// Replaces the outermost parts for which `replace` gives a value, sharing all that is
    /// untouched.
    pub fn rewrite(&self, replace: &mut impl FnMut(&Value) -> Option<Value>) -> Value {
        self.rewritten(replace).unwrap_or_else(|| self.clone())
    }

    fn rewritten(&self, replace: &mut impl FnMut(&Value) -> Option<Value>) -> Option<Value> {
        if let Some(replacement) = replace(self) {
            return Some(replacement);
        }
        let items = self.as_items().into_iter().flatten();
        let fields = self.as_fields().into_iter().flat_map(Fields::values);
        let mut changed = Vec::new();
        for (position, child) in items.chain(fields).enumerate() {
            if let Some(new) = child.rewritten(replace) {
                changed.push((position, new));
            }
        }
        if changed.is_empty() {
            return None;
        }
        let mut changed = changed.into_iter().peekable();
        let mut position = 0..;
        Some(self.map_children(|_, child| {
            let here = position.next();
            changed
                .next_if(|(at, _)| Some(*at) == here)
                .map_or_else(|| child.clone(), |(_, new)| new)
        }))
    }

    pub fn ty(&self) -> Type {
        match &self.data {
            Data::Null(ty) | Data::Unknown(ty, _) => ty.clone(),
            Data::Withheld(_) => Type::Any,
            Data::Bool(_) => Type::Bool,
            Data::Number(_) => Type::Number,
            Data::String(_) => Type::String,
            Data::Tuple(items) => Type::Tuple(Arc::new(items.iter().map(Value::ty).collect())),
            Data::List(element, _) => Type::list(element.clone()),
            Data::Set(element, _) => Type::set(element.clone()),
            Data::Map(element, _) => Type::map(element.clone()),
            Data::Object(fields) => Type::object(
                fields
                    .iter()
                    .map(|(key, value)| (key.clone(), AttributeType::required(value.ty()))),
            ),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (&self.data, &other.data) {
            (Data::Null(_), Data::Null(_)) | (Data::Unknown(..), Data::Unknown(..)) => true,
            (Data::Withheld(left), Data::Withheld(right)) => left == right,
            (Data::Bool(left), Data::Bool(right)) => left == right,
            (Data::Number(left), Data::Number(right)) => left == right,
            (Data::String(left), Data::String(right)) => left == right,
            (Data::Tuple(left), Data::Tuple(right))
            | (Data::List(_, left), Data::List(_, right))
            | (Data::Set(_, left), Data::Set(_, right)) => {
                Arc::ptr_eq(left, right) || left == right
            }
            (Data::Object(left), Data::Object(right))
            | (Data::Map(_, left), Data::Map(_, right)) => {
                Arc::ptr_eq(left, right) || left == right
            }
            _ => false,
        }
    }
}

/// Hides secrets, so that no log line can leak one.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_sensitive() {
            f.write_str(MASK)
        } else {
            self.data.fmt(f)
        }
    }
}

impl Default for Value {
    fn default() -> Self {
        Self::NULL
    }
}

impl From<Fields> for Value {
    fn from(fields: Fields) -> Self {
        Self::new(Data::Object(Arc::new(fields)))
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::new(Data::Bool(flag))
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self::new(Data::Number(number))
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Number::from(number).into()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::new(Data::String(text.into()))
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Arc<str>> for Value {
    fn from(text: Arc<str>) -> Self {
        Self::new(Data::String(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_are_interchangeable_only_without_marks_and_with_the_same_types() {
        let inside = |part: Value| Value::object([("items", Value::tuple([part]))]);
        let text = || Value::from("text");
        assert!(inside(text()).is_interchangeable(&inside(text())));
        assert!(!inside(text()).is_interchangeable(&inside("other".into())));
        for (left, right) in [
            (text(), text().sensitive()),
            (text().ephemeral_if(true), text()),
            (Value::UNKNOWN, Value::UNKNOWN),
            (Value::NULL, Value::new(Data::Null(Type::String))),
            (Value::list(Type::Any, []), Value::list(Type::Bool, [])),
        ] {
            assert_eq!(left, right);
            assert!(!inside(left).is_interchangeable(&inside(right)));
        }
    }
}

//! Attributes, indexes and splats. Nothing here looks deeper into a collection than the part it
//! takes.

use std::ops::Range;
use std::sync::Arc;

use groundplan_core::{Code, Data, Refinement, Type, Value};

use super::Evaluator;
use crate::syntax::ast::{Access, Accessor};

/// A larger map gets no "did you mean", since a `try` in a loop would pay for each search and drop
/// it.
const MAX_SUGGESTION_CANDIDATES: usize = 200;

const INVALID_INDEX: &str = "Invalid index";
const UNSUPPORTED_ATTRIBUTE: &str = "Unsupported attribute";

impl Evaluator<'_> {
    pub(super) fn access(&mut self, mut value: Value, accessors: &[Accessor]) -> Value {
        for Accessor { range, kind } in accessors {
            let part = match kind {
                _ if value.is_withheld() => self.withheld(range),
                Access::Attribute(name) => self.attribute(&value, name, range),
                Access::Index(key) => {
                    let key = self.value(key);
                    self.index(&value, &key, range)
                }
                Access::Splat(each) => self.splat(&value, each, range),
            };
            value = part.marked(value.marks());
        }
        value
    }

    fn attribute(&mut self, value: &Value, name: &Arc<str>, range: &Range<usize>) -> Value {
        match value.data() {
            Data::Null(_) => self.fail(
                range,
                "Attempt to get attribute from null value",
                "This value is null, so it has no attributes.",
            ),
            Data::Map(..) => self.entry(value, &name.clone().into(), range, "Missing map element"),
            Data::Object(_) | Data::Unknown(Type::Any | Type::Map(_) | Type::Object(_), _) => {
                self.entry(value, &name.clone().into(), range, UNSUPPORTED_ATTRIBUTE)
            }
            _ => {
                let mut detail = format!("A {} has no attributes.", value.type_name());
                if value.as_items().is_some() {
                    detail += &format!(
                        " Write [0].{name} for one element's, or [*].{name} for all of them."
                    );
                }
                self.fail(range, UNSUPPORTED_ATTRIBUTE, detail)
            }
        }
    }

    fn index(&mut self, value: &Value, key: &Value, range: &Range<usize>) -> Value {
        let part = match value.data() {
            Data::Null(_) => self.fail(
                range,
                "Attempt to index null value",
                "This value is null, so it has no elements.",
            ),
            Data::Unknown(Type::Any, _) if !key.is_null() => Value::UNKNOWN,
            Data::Object(_)
            | Data::Map(..)
            | Data::Unknown(Type::Any | Type::Object(_) | Type::Map(_), _) => {
                let key = self.require(key, &Type::String, range, INVALID_INDEX);
                self.entry(value, &key, range, INVALID_INDEX)
            }
            Data::Tuple(_) | Data::List(..) | Data::Unknown(Type::Tuple(_) | Type::List(_), _) => {
                let key = self.require(key, &Type::Number, range, INVALID_INDEX);
                self.element(value, &key, range)
            }
            Data::Set(..) | Data::Unknown(Type::Set(_), _) => self.fail(
                range,
                INVALID_INDEX,
                "A set's elements have no index. Use a for expression, or tolist().",
            ),
            _ => self.fail(
                range,
                INVALID_INDEX,
                format!("A {} has no elements.", value.type_name()),
            ),
        };
        // As in Terraform, an object's attribute does not take the mark of the key that chose it.
        match value.data() {
            Data::Object(_) => part,
            _ => part.marked(key.marks()),
        }
    }

    fn entry(&mut self, value: &Value, key: &Value, range: &Range<usize>, summary: &str) -> Value {
        let found = match (value.data(), key.as_str()) {
            (Data::Object(fields) | Data::Map(_, fields), Some(key)) => fields.get(key).cloned(),
            (Data::Unknown(Type::Object(types), _), Some(key)) => types
                .get(key)
                .map(|attribute| Value::unknown(attribute.ty.clone())),
            (Data::Unknown(Type::Map(element), _), _) => Some(Value::unknown((**element).clone())),
            (Data::Map(element, _), None) => Some(Value::unknown(element.clone())),
            _ => Some(Value::UNKNOWN),
        };
        found.unwrap_or_else(|| self.missing_entry(value, key, range, summary))
    }

    fn missing_entry(
        &mut self,
        value: &Value,
        key: &Value,
        range: &Range<usize>,
        summary: &str,
    ) -> Value {
        let subject = match value.data() {
            Data::Map(..) => "This map has no element",
            _ => "This object has no attribute",
        };
        let may_quote_key = !key.is_sensitive() && !self.handled.is_secret();
        let Some(name) = key.as_str().filter(|_| may_quote_key) else {
            return self.fail(range, summary, format!("{subject} with the given name."));
        };
        let detail = format!("{subject} named {name:?}.");
        let mut error = self.error(Code::InvalidExpression, range, summary, detail);
        if let Some(fields) = value.as_fields()
            && fields.len() <= MAX_SUGGESTION_CANDIDATES
            && !value.is_sensitive()
        {
            error = error.suggesting(name, fields.keys().map(|name| &**name));
        }
        self.report(error)
    }

    fn element(&mut self, value: &Value, key: &Value, range: &Range<usize>) -> Value {
        let index = key.as_i64().and_then(|index| usize::try_from(index).ok());
        let found = match value.data() {
            Data::Unknown(Type::List(element), _) => Some(Value::unknown((**element).clone())),
            Data::List(element, _) if key.is_unknown() => Some(Value::unknown(element.clone())),
            _ if key.is_unknown() => Some(Value::UNKNOWN),
            Data::Unknown(Type::Tuple(types), _) => index
                .and_then(|index| types.get(index))
                .cloned()
                .map(Value::unknown),
            _ => index
                .and_then(|index| value.as_items()?.get(index))
                .cloned(),
        };
        found.unwrap_or_else(|| {
            let is_secret = value.is_sensitive() || key.is_sensitive() || self.handled.is_secret();
            let detail = match (index, value.as_items().filter(|_| !is_secret)) {
                (None, _) => "An index must be a whole number that is not negative.".to_owned(),
                (_, Some([])) => "The collection has no elements.".to_owned(),
                (Some(index), Some(items)) => {
                    format!("The index is {index}, but the last is {}.", items.len() - 1)
                }
                (_, None) => "The index is past the end of the collection.".to_owned(),
            };
            self.fail(range, INVALID_INDEX, detail)
        })
    }

    fn splat(&mut self, value: &Value, each: &[Accessor], range: &Range<usize>) -> Value {
        match value.data() {
            Data::Null(Type::Tuple(_) | Type::List(_) | Type::Set(_)) => self.fail(
                range,
                "Splat of null value",
                "A splat cannot be applied to a null list, set or tuple.",
            ),
            Data::Null(_) => Value::tuple([]),
            Data::Unknown(Type::List(element) | Type::Set(element), _) => {
                let ty = Type::list(self.accessed_type(element, each));
                let refinement = Refinement {
                    bounds: value.bounds(),
                    ..Refinement::NOT_NULL
                };
                Value::refined(ty, refinement)
            }
            Data::Unknown(Type::Tuple(types), _) => {
                let accessed = types.iter().map(|ty| self.accessed_type(ty, each));
                Value::unknown(Type::Tuple(Arc::new(accessed.collect())))
            }
            // The value may turn out null, which gives no element, so even the result's type is
            // unknown. The accessors are still checked.
            Data::Unknown(ty, _) => {
                self.accessed_type(ty, each);
                Value::UNKNOWN
            }
            Data::Tuple(items) => Value::tuple(self.access_each(value, items, each)),
            Data::List(element, items) | Data::Set(element, items) => {
                let results = self.access_each(value, items, each);
                let mut types = results.iter().map(Value::ty).filter(|ty| *ty != Type::Any);
                let first = types
                    .next()
                    .unwrap_or_else(|| self.accessed_type(element, each));
                if types.all(|ty| ty == first) {
                    Value::list(first, results)
                } else {
                    Value::tuple(results)
                }
            }
            _ => Value::tuple([self.access(value.clone(), each)]),
        }
    }

    fn accessed_type(&mut self, ty: &Type, accessors: &[Accessor]) -> Type {
        self.access(Value::unknown(ty.clone()), accessors).ty()
    }

    /// Stops at the first element that fails, since the others would say the same.
    fn access_each(
        &mut self,
        collection: &Value,
        items: &[Value],
        each: &[Accessor],
    ) -> Vec<Value> {
        let errors = self.errors.len();
        let outer = self.handled;
        self.handled |= collection.marks();
        let mut results = Vec::with_capacity(items.len());
        for item in items {
            if self.errors.len() > errors {
                break;
            }
            results.push(self.access(item.clone(), each));
        }
        results.resize(items.len(), Value::UNKNOWN);
        self.handled = outer;
        results
    }
}

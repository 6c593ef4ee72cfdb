//! How a value and a type fit together, whatever the encoding.

use std::sync::Arc;

use groundplan_core::{Data, Fields, MAX_VALUE_DEPTH, Number, Type, Value};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::CodecError;

static NULL: Value = Value::NULL;

/// One level of a value to write, with the type of each part.
pub(super) enum Shape<'a> {
    Null,
    Unknown,
    Bool(bool),
    Number(&'a Number),
    String(&'a str),
    Sequence(Vec<(&'a Value, &'a Type)>),
    Entries(Vec<(&'a str, &'a Value, &'a Type)>),
    /// The value must be written along with this, its own type.
    Typed(Type),
}

pub(super) fn shape<'a>(value: &'a Value, ty: &'a Type) -> Result<Shape<'a>, CodecError> {
    let items = || value.as_items().ok_or_else(|| CodecError::expected(ty));
    let fields = || value.as_fields().ok_or_else(|| CodecError::expected(ty));
    Ok(match (value.data(), ty) {
        (Data::Withheld(_), _) => return Err(CodecError::new("a secret is not at hand")),
        (Data::Null(Type::Any), _) => Shape::Null,
        (Data::Unknown(Type::Any, _), _) => Shape::Unknown,
        (_, Type::Any) => Shape::Typed(value.ty()),
        (Data::Null(_), _) => Shape::Null,
        (Data::Unknown(..), _) => Shape::Unknown,
        (Data::Bool(flag), Type::Bool) => Shape::Bool(*flag),
        (Data::Number(number), Type::Number) => Shape::Number(number),
        (Data::String(text), Type::String) => Shape::String(text),
        (_, Type::List(element) | Type::Set(element)) => {
            Shape::Sequence(items()?.iter().map(|item| (item, &**element)).collect())
        }
        (_, Type::Tuple(elements)) if items()?.len() == elements.len() => {
            Shape::Sequence(items()?.iter().zip(elements.iter()).collect())
        }
        (_, Type::Map(element)) => {
            let entries = fields()?.iter().map(|(key, it)| (&**key, it, &**element));
            Shape::Entries(entries.collect())
        }
        (_, Type::Object(attributes)) => {
            let fields = fields()?;
            if let Some(name) = fields.keys().find(|name| !attributes.contains_key(*name)) {
                return Err(no_such_attribute(name));
            }
            let entries = attributes.iter().map(|(name, attribute)| {
                (&**name, fields.get(name).unwrap_or(&NULL), &attribute.ty)
            });
            Shape::Entries(entries.collect())
        }
        _ => return Err(CodecError::expected(ty)),
    })
}

/// The type of the item at `index` in a sequence of the type `ty`.
pub(super) fn item_type(ty: &Type, index: usize) -> Result<&Type, CodecError> {
    match ty {
        Type::List(element) | Type::Set(element) => Ok(element),
        Type::Tuple(elements) if index < elements.len() => Ok(&elements[index]),
        _ => Err(CodecError::expected(ty)),
    }
}

/// The key as a value holds it, and the type of its entry, in a map or object of the type `ty`.
pub(super) fn entry_type<'a>(ty: &'a Type, key: &str) -> Result<(Arc<str>, &'a Type), CodecError> {
    match ty {
        Type::Map(element) => Ok((composed(key), element)),
        Type::Object(attributes) => match attributes.get_key_value(key) {
            Some((name, attribute)) => Ok((name.clone(), &attribute.ty)),
            None => Err(no_such_attribute(key)),
        },
        _ => Err(CodecError::expected(ty)),
    }
}

pub(super) fn sequence(ty: &Type, items: Vec<Value>) -> Result<Value, CodecError> {
    match ty {
        Type::List(element) => Ok(Value::list(settled(element, items.iter()), items)),
        Type::Set(element) => Ok(Value::set(settled(element, items.iter()), items)),
        Type::Tuple(elements) if elements.len() == items.len() => Ok(Value::tuple(items)),
        _ => Err(CodecError::expected(ty)),
    }
}

pub(super) fn entries(ty: &Type, entries: Vec<(Arc<str>, Value)>) -> Result<Value, CodecError> {
    match ty {
        Type::Map(element) => {
            let element = settled(element, entries.iter().map(|(_, value)| value));
            Ok(Value::map(element, entries))
        }
        Type::Object(attributes) => {
            let mut fields = Fields::from_iter(entries);
            if fields.len() < attributes.len() {
                for (name, attribute) in attributes.iter() {
                    if !fields.contains_key(name) {
                        fields.insert(name.clone(), null(&attribute.ty));
                    }
                }
            }
            Ok(fields.into())
        }
        _ => Err(CodecError::expected(ty)),
    }
}

pub(super) fn null(ty: &Type) -> Value {
    Value::new(Data::Null(ty.clone()))
}

pub(super) fn number(digits: &str) -> Result<Value, CodecError> {
    let number: Number = digits.parse().map_err(CodecError::new)?;
    Ok(number.into())
}

/// Every string of the language is in Unicode's composed form.
pub(super) fn composed(text: &str) -> Arc<str> {
    if text.is_ascii() || is_nfc(text) {
        text.into()
    } else {
        text.nfc().collect::<String>().into()
    }
}

pub(super) fn check_depth(depth: usize) -> Result<(), CodecError> {
    if depth > MAX_VALUE_DEPTH {
        let problem = format!("a value nests more than {MAX_VALUE_DEPTH} levels deep");
        return Err(CodecError::new(problem));
    }
    Ok(())
}

/// Elements of any type came with their own, which is then the collection's.
fn settled<'a>(declared: &Type, elements: impl Iterator<Item = &'a Value>) -> Type {
    if !declared.has_any() {
        return declared.clone();
    }
    let mut found = elements.map(Value::ty).filter(|ty| *ty != Type::Any);
    let first = found.next().unwrap_or_else(|| declared.clone());
    if found.all(|ty| ty == first) {
        first
    } else {
        declared.clone()
    }
}

fn no_such_attribute(name: &str) -> CodecError {
    CodecError::new(format!("there is no attribute {name:?}"))
}

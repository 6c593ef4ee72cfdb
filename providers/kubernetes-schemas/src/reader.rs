//! A deserializer that notes each fault and goes on, with a blank in place of the wrong value.
//!
//! A type tells its deserializer which shape and which fields it expects, so it serves as a schema.

use std::any::type_name;
use std::cell::RefCell;

use groundplan_core::{Diagnostics, Path, Step, Value};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};

use crate::{Shape, fits_anywhere, unknown_field};

/// What keeps `value`, which is at `path`, from being a `T`.
pub(crate) fn read<T: DeserializeOwned>(value: &Value, path: Path) -> Diagnostics {
    let errors = RefCell::default();
    if !fits_anywhere(value) {
        // What is left to fail is the syntax of a time or of base64, which the server judges.
        T::deserialize(Reader {
            value,
            path,
            errors: &errors,
        })
        .ok();
    }
    errors.into_inner()
}

struct Reader<'a> {
    value: &'a Value,
    path: Path,
    errors: &'a RefCell<Diagnostics>,
}

impl<'a> Reader<'a> {
    fn expect(&self, shape: Shape) -> bool {
        let error = shape.check(self.value, &self.path);
        let fits = error.is_none();
        self.errors.borrow_mut().extend(error);
        fits
    }

    /// The parts of a value that should have this shape, or none if it has not.
    fn parts(&self, shape: Shape) -> Vec<(Step, Self)> {
        let fits = self.expect(shape);
        let parts = self
            .value
            .children()
            .filter(|(_, value)| fits && !fits_anywhere(value));
        let reader = |step: &Step, value| Self {
            value,
            path: self.path.join(step.clone()),
            errors: self.errors,
        };
        parts
            .map(|(step, value)| (step.clone(), reader(&step, value)))
            .collect()
    }

    /// `known` names the only keys that it may have.
    fn entries(
        &self,
        known: Option<&[&str]>,
    ) -> MapDeserializer<'static, std::vec::IntoIter<(String, Self)>, Error> {
        let mut entries = Vec::new();
        for (step, part) in self.parts(Shape::Map) {
            let Step::Key(name) = step else {
                continue;
            };
            match known.filter(|known| !known.contains(&&*name)) {
                Some(known) => self.errors.borrow_mut().push(unknown_field(
                    &self.path,
                    &name,
                    known.iter().copied(),
                )),
                None => entries.push((name.to_string(), part)),
            }
        }
        MapDeserializer::new(entries.into_iter())
    }
}

impl IntoDeserializer<'static, Error> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl Deserializer<'static> for Reader<'_> {
    type Error = Error;

    /// Only a type with several forms asks for this.
    fn deserialize_any<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        if type_name::<V::Value>() == type_name::<IntOrString>() {
            self.expect(Shape::NumberOrText);
            return visitor.visit_i32(0);
        }
        match Shape::of(self.value) {
            Shape::Map => self.deserialize_map(visitor),
            Shape::List => self.deserialize_seq(visitor),
            Shape::Flag => visitor.visit_bool(false),
            Shape::Text => self.deserialize_str(visitor),
            Shape::Integer | Shape::Number | Shape::NumberOrText => visitor.visit_i32(0),
        }
    }

    fn deserialize_bool<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.expect(Shape::Flag);
        visitor.visit_bool(false)
    }

    fn deserialize_i32<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_i64(visitor)
    }

    fn deserialize_i64<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.expect(Shape::Integer);
        visitor.visit_i64(0)
    }

    fn deserialize_f64<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.expect(Shape::Number);
        visitor.visit_f64(0.0)
    }

    fn deserialize_str<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.expect(Shape::Text);
        visitor.visit_str(self.value.as_str().unwrap_or_default())
    }

    fn deserialize_string<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'static>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if name != "Quantity" {
            return visitor.visit_newtype_struct(self);
        }
        self.expect(Shape::NumberOrText);
        visitor.visit_i32(0)
    }

    fn deserialize_seq<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = self.parts(Shape::List).into_iter().map(|(_, item)| item);
        visitor.visit_seq(SeqDeserializer::new(items))
    }

    fn deserialize_map<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self.entries(None))
    }

    fn deserialize_struct<V: Visitor<'static>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_map(self.entries(Some(fields)))
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'static>>
        i8 i16 u8 u16 u32 u64 f32 char bytes byte_buf unit unit_struct tuple tuple_struct enum
        identifier ignored_any
    }
}

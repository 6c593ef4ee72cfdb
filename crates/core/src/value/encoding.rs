//! How state and saved plans store a value.
//!
//! Whatever JSON can say exactly is plain JSON. The rest is an object with one `$tag` key, and a
//! real key that starts with `$` gets a second one. A secret cannot be stored: it must be withheld
//! first. An ephemeral value cannot be stored in any form.

use serde::ser::{Error as _, SerializeMap};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::reader::{self, Dialect};
use super::{Data, Fields, Value};
use crate::Number;

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.data {
            _ if self.is_ephemeral() => Err(S::Error::custom(
                "an ephemeral value was about to be stored",
            )),
            Data::Withheld(digest) => tagged(serializer, "$secret", digest),
            Data::Unknown(ty, _) if self.is_sensitive() => {
                tagged(serializer, "$unknown_secret", ty)
            }
            Data::Unknown(ty, _) => tagged(serializer, "$unknown", ty),
            Data::Null(_) => serializer.serialize_unit(),
            _ if self.is_sensitive() => {
                Err(S::Error::custom("a secret was about to be stored in clear"))
            }
            Data::Bool(flag) => serializer.serialize_bool(*flag),
            Data::Number(number) => match number.as_i64() {
                Some(integer) => serializer.serialize_i64(integer),
                None if Number::from_f64(number.to_f64()).as_ref() == Some(number) => {
                    serializer.serialize_f64(number.to_f64())
                }
                None => tagged(serializer, "$number", &number.to_string()),
            },
            Data::String(text) => serializer.serialize_str(text),
            Data::Tuple(items) => items.serialize(serializer),
            Data::List(ty, items) => tagged(serializer, "$list", &(ty, items)),
            Data::Set(ty, items) => tagged(serializer, "$set", &(ty, items)),
            Data::Object(fields) => fields.serialize(serializer),
            Data::Map(ty, fields) => tagged(serializer, "$map", &(ty, fields)),
        }
    }
}

fn tagged<S: Serializer>(
    serializer: S,
    tag: &str,
    content: &impl Serialize,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map([(tag, content)])
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.len()))?;
        for (key, value) in self.iter() {
            if key.starts_with('$') {
                map.serialize_entry(&format!("${key}"), value)?;
            } else {
                map.serialize_entry(key, value)?;
            }
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        reader::read(deserializer, Dialect::Tagged)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Digest, Type};

    #[test]
    fn every_kind_of_value_survives_storage() {
        let number = |text: &str| Value::from(text.parse::<Number>().unwrap());
        let value = Value::object([
            ("$ref", Value::from("$secret")),
            (
                "big",
                Value::tuple(
                    ["9007199254740993", "18446744073709551615", "0.1", "1e40"].map(number),
                ),
            ),
            ("fine", number("0.12345678901234567890123")),
            ("list", Value::list(Type::String, ["a".into()])),
            ("map", Value::map(Type::Bool, [("$list", true.into())])),
            ("secret", Value::new(Data::Withheld(Digest::of(b"x")))),
            ("unknown", Value::UNKNOWN.sensitive()),
        ]);
        let read: Value = serde_json::from_str(&serde_json::to_string(&value).unwrap()).unwrap();
        assert_eq!(read, value);
        assert!(read.get("unknown").unwrap().is_sensitive());
    }

    #[test]
    fn a_secret_cannot_be_stored_or_logged() {
        let value = Value::object([("password", Value::from("canary").sensitive())]);
        assert!(serde_json::to_string(&value).is_err());
        assert!(!format!("{value:?}").contains("canary"));
    }

    #[test]
    fn an_ephemeral_value_cannot_be_stored_or_logged() {
        let value = Value::object([("token", Value::from("canary").ephemeral_if(true))]);
        assert!(serde_json::to_string(&value).is_err());
        assert!(!format!("{value:?}").contains("canary"));
    }
}

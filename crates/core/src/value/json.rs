//! Values as plain JSON, the form that APIs speak. Marks do not survive it.

use serde_json::Value as Json;

use super::reader::{self, Dialect};
use super::{Data, Value};
use crate::Number;

impl Value {
    pub fn parse_json(text: &str) -> serde_json::Result<Value> {
        let mut json = serde_json::Deserializer::from_str(text);
        reader::read(&mut json, Dialect::Plain).and_then(|value| json.end().map(|()| value))
    }

    pub fn from_json(json: &Json) -> Value {
        match json {
            Json::Null => Value::NULL,
            Json::Bool(flag) => (*flag).into(),
            Json::Number(number) => {
                let integer = number
                    .as_i64()
                    .map(Number::from)
                    .or_else(|| number.as_u64().map(Number::from));
                integer
                    .or_else(|| Number::from_f64(number.as_f64()?))
                    .map_or(Value::NULL, Value::from)
            }
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Value::tuple(items.iter().map(Value::from_json)),
            Json::Object(fields) => Value::object(
                fields
                    .iter()
                    .map(|(key, value)| (key.as_str(), Value::from_json(value))),
            ),
        }
    }

    /// Plain JSON **with secrets in clear**. Unknown and withheld parts become null, and a number
    /// that is no 64-bit integer becomes the nearest float.
    pub fn reveal_json(&self) -> Json {
        match &self.data {
            Data::Null(_) | Data::Unknown(..) | Data::Withheld(_) => Json::Null,
            Data::Bool(flag) => (*flag).into(),
            Data::Number(number) => {
                let integer = number
                    .as_i64()
                    .map(Json::from)
                    .or_else(|| number.as_u64().map(Json::from));
                integer.unwrap_or_else(|| number.to_f64().into())
            }
            Data::String(text) => (**text).into(),
            Data::Tuple(items) | Data::List(_, items) | Data::Set(_, items) => {
                items.iter().map(Value::reveal_json).collect()
            }
            Data::Object(fields) | Data::Map(_, fields) => Json::Object(
                fields
                    .iter()
                    .map(|(key, value)| (key.to_string(), value.reveal_json()))
                    .collect(),
            ),
        }
    }
}

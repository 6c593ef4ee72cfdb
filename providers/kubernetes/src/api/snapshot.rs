//! A live object at one moment.

use std::fmt;
use std::sync::Arc;

use groundplan_sdk::{Number, Value};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{Failure, Resource};
use crate::manifest::normalize::{LINEAGE, strip_bookkeeping};
use crate::manifest::secrets;
use crate::tree::Tree;

/// An object as the server sent it. Text takes a fraction of the memory of a tree, and most is read once.
#[derive(Clone)]
pub struct Raw {
    text: Arc<str>,
    /// The items of a list have neither of these.
    api_version: Arc<str>,
    kind: Arc<str>,
}

#[derive(Clone)]
pub struct Snapshot {
    /// Everything, status included. No secret in it is marked.
    pub whole: Value,
    /// Without status and the server's metadata, and with a Secret's values marked.
    pub body: Value,
    pub uid: String,
    pub resource_version: String,
    /// Of the state that manages the object.
    pub lineage: Option<String>,
    pub terminating: bool,
}

impl Raw {
    pub fn new(text: Arc<str>, resource: &Resource) -> Self {
        let api_version = resource.kind.api_version(&resource.version).into();
        Self { text, api_version, kind: resource.kind.name.as_str().into() }
    }

    pub fn parse(&self) -> Result<Snapshot, Failure> {
        let parsed = serde_json::from_str::<Plain>(&self.text).ok().map(|plain| plain.0);
        let mut whole = parsed
            .filter(|object| object.text("metadata.name").is_some())
            .ok_or_else(|| Failure::other("the answer is not a Kubernetes object"))?;
        whole.put(&["apiVersion"], self.api_version.clone().into());
        whole.put(&["kind"], self.kind.clone().into());
        let mut body = whole.clone();
        strip_bookkeeping(&mut body);
        secrets::mark_values(&mut body);
        let text = |field| whole.text(field).unwrap_or_default().to_owned();
        Ok(Snapshot {
            uid: text("metadata.uid"),
            resource_version: text("metadata.resourceVersion"),
            lineage: whole.annotation(LINEAGE).map(str::to_owned),
            terminating: whole.text("metadata.deletionTimestamp").is_some(),
            body,
            whole,
        })
    }
}

impl Snapshot {
    pub fn managed_fields(&self) -> &[Value] {
        self.whole.items("metadata.managedFields")
    }

    pub fn version(&self) -> &str {
        self.whole.text("apiVersion").and_then(|text| text.rsplit('/').next()).unwrap_or_default()
    }

    /// Marks what `manifests` keep secret.
    #[must_use]
    pub fn marked_like(mut self, manifests: &[&Value]) -> Self {
        self.body = secrets::mark_like(&self.body, manifests);
        self
    }
}

/// Plain JSON, read straight into a value. `Value`'s own format gives `$` keys a meaning.
struct Plain(Value);

impl<'de> Deserialize<'de> for Plain {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Value::NULL)).map(Self)
    }
}

impl<'de> Visitor<'de> for Plain {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry::<Arc<str>, Plain>().transpose());
        let entries = entries.map(|entry| entry.map(|(key, value)| (key, value.0)));
        entries.collect::<Result<groundplan_sdk::Fields, _>>().map(Value::from)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| seq.next_element::<Plain>().transpose());
        items.map(|item| item.map(|plain| plain.0)).collect::<Result<Vec<_>, _>>().map(Value::tuple)
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Number::from_f64(number).map_or(Value::NULL, Value::from))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Number::from(number).into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(self.0)
    }
}

//! The metadata of objects, in the protobuf form that costs a server least to list.
//!
//! The tags are those of `k8s.io/apimachinery`. Fields that nothing here needs are left out.

use std::collections::BTreeMap;

use groundplan_core::Value;
use jiff::Timestamp;
use prost::Message;
use prost::bytes::Bytes;

use crate::tree::Tree;

pub const ACCEPT: &str =
    "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const MAGIC: &[u8] = b"k8s\0";
const LIST_KIND: &str = "PartialObjectMetadataList";

#[derive(Message, PartialEq)]
pub struct Metadata {
    #[prost(string, tag = "1")]
    pub name: String,
    /// Empty for a kind that has none.
    #[prost(string, tag = "3")]
    pub namespace: String,
    #[prost(string, tag = "5")]
    pub uid: String,
    #[prost(string, tag = "6")]
    pub resource_version: String,
    #[prost(int64, tag = "7")]
    pub generation: i64,
    #[prost(message, optional, tag = "9")]
    pub deletion: Option<()>,
    #[prost(btree_map = "string, string", tag = "11")]
    pub labels: BTreeMap<String, String>,
    #[prost(btree_map = "string, string", tag = "12")]
    pub annotations: BTreeMap<String, String>,
    #[prost(message, repeated, tag = "13")]
    pub owners: Vec<Owner>,
    #[prost(string, repeated, tag = "14")]
    pub finalizers: Vec<String>,
    #[prost(message, repeated, tag = "17")]
    pub managers: Vec<Manager>,
}

/// An entry of `ownerReferences`.
#[derive(Message, PartialEq)]
pub struct Owner {
    #[prost(string, tag = "4")]
    pub uid: String,
}

/// An entry of `managedFields`.
#[derive(Message, PartialEq)]
pub struct Manager {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub operation: String,
    #[prost(message, required, tag = "4")]
    pub time: Time,
    #[prost(message, optional, tag = "7")]
    fields: Option<ManagedFields>,
    #[prost(string, tag = "8")]
    pub subresource: String,
}

#[derive(Message, PartialEq)]
pub struct Time {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
}

#[derive(Message, PartialEq)]
struct ManagedFields {
    #[prost(bytes = "bytes", tag = "1")]
    json: Bytes,
}

/// One page of a list.
#[derive(Message)]
pub struct MetadataPage {
    #[prost(message, required, tag = "1")]
    pub progress: PageProgress,
    /// Each is an [`Item`]. They take less room like this, and are needed only one at a time.
    #[prost(bytes = "bytes", repeated, tag = "2")]
    items: Vec<Bytes>,
}

#[derive(Message)]
pub struct PageProgress {
    /// Empty on the last page.
    #[prost(string, tag = "3")]
    pub next: String,
    #[prost(uint64, optional, tag = "4")]
    pub remaining: Option<u64>,
}

#[derive(Message)]
struct Item {
    #[prost(message, required, tag = "1")]
    metadata: Metadata,
}

/// What the server wraps each message in.
#[derive(Message)]
struct Envelope {
    #[prost(message, required, tag = "1")]
    content_type: ContentType,
    #[prost(bytes = "bytes", tag = "2")]
    content: Bytes,
}

#[derive(Message)]
struct ContentType {
    #[prost(string, tag = "2")]
    kind: String,
}

impl MetadataPage {
    /// `None` for any other answer, such as that of a proxy which speaks only JSON.
    pub fn decode_answer(answer: Vec<u8>) -> Option<Self> {
        let answer = Bytes::from(answer);
        let envelope = Envelope::decode(answer.slice_ref(answer.strip_prefix(MAGIC)?)).ok()?;
        if envelope.content_type.kind != LIST_KIND {
            return None;
        }
        Self::decode(envelope.content).ok()
    }

    /// An item that cannot be decoded is left out.
    pub fn items(&self) -> impl Iterator<Item = Metadata> {
        let items = self.items.iter().cloned().flat_map(Item::decode);
        items.map(|item| item.metadata)
    }
}

impl Metadata {
    /// That of a whole object.
    pub fn of(object: &Value) -> Self {
        let metadata = object.get("metadata").unwrap_or(&Value::NULL);
        let texts = |field| {
            let entries = metadata.entries(field);
            let entries = entries.map(|(key, value)| (key.to_string(), text_at(value, "")));
            entries.collect()
        };
        let owner = |entry| Owner {
            uid: text_at(entry, "uid"),
        };
        let generation = metadata.get("generation").and_then(Value::as_i64);
        Self {
            name: text_at(metadata, "name"),
            namespace: text_at(metadata, "namespace"),
            uid: text_at(metadata, "uid"),
            resource_version: text_at(metadata, "resourceVersion"),
            generation: generation.unwrap_or_default(),
            deletion: metadata.given("deletionTimestamp").map(|_| ()),
            labels: texts("labels"),
            annotations: texts("annotations"),
            owners: Vec::from_iter(metadata.items("ownerReferences").iter().map(owner)),
            finalizers: metadata.strings("finalizers").map(str::to_owned).collect(),
            managers: Vec::from_iter(metadata.items("managedFields").iter().map(Manager::of)),
        }
    }
}

impl Manager {
    fn of(entry: &Value) -> Self {
        let as_text = |fields: &Value| ManagedFields {
            json: fields.reveal_json().to_string().into(),
        };
        let time: Timestamp = text_at(entry, "time").parse().unwrap_or_default();
        Self {
            time: Time {
                seconds: time.as_second(),
            },
            name: text_at(entry, "manager"),
            operation: text_at(entry, "operation"),
            fields: entry.given("fieldsV1").map(as_text),
            subresource: text_at(entry, "subresource"),
        }
    }

    /// The fields that it owns. They are parsed, since their text depends on who wrote it.
    pub fn fields(&self) -> Option<Value> {
        Value::parse_json(str::from_utf8(&self.fields.as_ref()?.json).ok()?).ok()
    }
}

fn text_at(value: &Value, path: &str) -> String {
    value.text(path).unwrap_or_default().to_owned()
}

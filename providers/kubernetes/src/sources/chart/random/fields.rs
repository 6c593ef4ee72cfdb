//! The fields in which two renderings of a chart differ.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_core::{Path, Step, Value};

use super::draws::is_pem;
use crate::lifecycle::has_delete_policy;
use crate::object::secrets::is_secret;
use crate::sources::chart::hooks::has_event;
use crate::sources::chart::probing::differences;
use crate::tree::path;

/// One random field.
pub struct Field {
    /// The position of its document.
    pub document: usize,
    pub path: Path,
    /// Its text in each rendering, which is the JSON of anything but a string.
    pub first: String,
    pub second: String,
    pub is_secret: bool,
    encoding: Encoding,
}

#[derive(Clone, Copy)]
enum Encoding {
    Plain,
    Base64,
    Json,
}

impl Encoding {
    fn decode(self, value: &Value) -> Option<String> {
        match self {
            Self::Plain => value.as_str().map(str::to_owned),
            Self::Base64 => String::from_utf8(STANDARD.decode(value.as_str()?).ok()?).ok(),
            Self::Json => Some(value.reveal_json().to_string()),
        }
    }
}

/// The random fields, with those of Secrets first, since other objects take from those. Among them,
/// a hook that comes first has the newest value if an apply has stopped halfway.
pub fn find(documents: &[Value], twins: &[Value]) -> Vec<Field> {
    let mut fields = Vec::new();
    for (index, (document, twin)) in documents.iter().zip(twins).enumerate() {
        let paths = differences(document, twin).into_iter();
        fields.extend(paths.filter_map(|path| Field::new(index, path, document, twin)));
    }
    fields.sort_by_key(|field| {
        let document = &documents[field.document];
        let comes_first =
            has_event(document, "pre-upgrade") || has_delete_policy(document, "hook-succeeded");
        (!is_secret(document), !comes_first)
    });
    fields
}

impl Field {
    fn new(index: usize, path: Path, document: &Value, twin: &Value) -> Option<Self> {
        let first = document.at(&path)?;
        let second = twin.at(&path)?;
        let is_encoded = (is_secret(document) && path.0.first() == Some(&"data".into()))
            || Encoding::Base64
                .decode(first)
                .is_some_and(|text| is_pem(&text));
        let encodings = [Encoding::Base64, Encoding::Plain, Encoding::Json];
        encodings
            .into_iter()
            .skip(usize::from(!is_encoded))
            .find_map(|encoding| {
                Some(Self {
                    document: index,
                    first: encoding.decode(first)?,
                    second: encoding.decode(second)?,
                    is_secret: first.has_secret(),
                    path: path.clone(),
                    encoding,
                })
            })
    }

    /// Whether it is an annotation of a pod, by which charts restart it.
    pub fn is_restart_mark(&self) -> bool {
        self.path
            .starts_with(&path("spec.template.metadata.annotations"))
    }

    /// Its text in a live object. An item of a list is found by its name, if it has one.
    pub fn text_in(&self, document: &Value, live: &Value) -> Option<String> {
        let mut own = document;
        let mut live = live;
        for step in &self.path.0 {
            own = own.child(step)?;
            live = match (step, own.get("name").and_then(Value::as_str)) {
                (Step::Index(_), Some(name)) => {
                    let mut items = live.as_items()?.iter();
                    items.find(|item| item.get("name").and_then(Value::as_str) == Some(name))?
                }
                _ => live.child(step)?,
            };
        }
        self.encoding.decode(live)
    }

    /// The field's value for a text.
    pub fn value(&self, text: &str) -> Value {
        let value = match self.encoding {
            Encoding::Plain => text.into(),
            Encoding::Base64 => STANDARD.encode(text).into(),
            Encoding::Json => Value::parse_json(text).unwrap_or(Value::UNKNOWN),
        };
        value.sensitive_if(self.is_secret).with_marks_on_leaves()
    }
}

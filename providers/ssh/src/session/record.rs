//! What state holds of an object.

use groundplan_remote::Pins;
use groundplan_sdk::Value;
use groundplan_sdk::provider::{Object, Private};
use serde::{Deserialize, Serialize};

use super::host_name;
use crate::arguments::{field, filtered, text, texts, with};
use crate::facts::Facts;
use crate::kinds::Kind;

/// The private data of a record, of a planned change and of a checkpoint.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// It was somebody else's before the first write.
    pub found: bool,
    /// A probe saw something before the first write.
    pub existed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unfinished: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    #[serde(skip_serializing_if = "Pins::is_empty")]
    pub pins: Pins,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub facts: Option<Facts>,
}

impl Notes {
    pub fn of(private: &Private) -> Self {
        Self::deserialize(private).unwrap_or_default()
    }

    pub fn to_private(&self) -> Private {
        serde_json::to_value(self).unwrap_or_default()
    }
}

pub fn is_ignored(spec: &Value, name: &str) -> bool {
    texts(spec, "ignored").any(|ignored| ignored == name)
}

/// The live values whose change is drift, as they should be.
pub fn watched(kind: &dyn Kind, spec: &Value) -> Value {
    filtered(&kind.wanted(spec), |name, _| !is_ignored(spec, name))
}

/// The fields of `observed` that `wanted` has an opinion on.
pub fn seen_as(wanted: &Value, observed: &Value) -> Value {
    let names = wanted.as_fields().into_iter().flat_map(|fields| fields.keys());
    Value::object(names.map(|name| (name.clone(), field(observed, name).marked_like(field(wanted, name)))))
}

/// Without content, which the spec and the watched values hold already.
pub fn attributes(spec: &Value, revision: Value) -> Value {
    let is_shown =
        |name: &str| !["host_name", "content", "sha256", "files", "ticket", "ignored"].contains(&name);
    with(
        &filtered(spec, |name, _| is_shown(name)),
        [("host", host_name(spec).into()), ("revision", revision)],
    )
}

pub fn object(kind: &dyn Kind, spec: &Value, revision: Value, notes: &Notes) -> Object {
    Object {
        identity: None,
        spec: spec.clone(),
        attributes: attributes(spec, revision),
        watched: Some(watched(kind, spec)),
        private: Notes { step: None, ..notes.clone() }.to_private(),
        found: notes.found && text(spec, "on_destroy") != Some("delete"),
    }
}

//! Finds unknown fields and wrong types in a Kubernetes manifest, without asking a server to try it.
//!
//! A value that is null, unknown or withheld fits anywhere. No error quotes a value, since it may
//! be secret, and each has the path of its field as its `argument`.

mod built_in;
mod openapi;
mod reader;

use groundplan_core::{Code, Data, Diagnostic, Path, Value};

pub use built_in::check_built_in;
pub use openapi::check_against;

const SUMMARY: &str = "Invalid Kubernetes manifest";

fn fits_anywhere(value: &Value) -> bool {
    value.is_null() || value.is_unknown() || value.is_withheld()
}

fn unknown_field<'a>(
    parent: &Path,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Diagnostic {
    let detail = match parent.is_empty() {
        true => format!("This kind has no field {name:?}."),
        false => format!("{parent} has no field {name:?}."),
    };
    Diagnostic::error(Code::InvalidManifest, SUMMARY, detail)
        .suggesting(name, known)
        .in_argument(parent.join(name))
}

/// What a field has to be.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Text,
    Integer,
    Number,
    NumberOrText,
    Flag,
    List,
    Map,
}

impl Shape {
    fn name(self) -> &'static str {
        match self {
            Self::Text => "a string",
            Self::Integer => "a whole number",
            Self::Number => "a number",
            Self::NumberOrText => "a number or a string",
            Self::Flag => "true or false",
            Self::List => "a list",
            Self::Map => "a map",
        }
    }

    fn of(value: &Value) -> Self {
        match value.data() {
            Data::Bool(_) => Self::Flag,
            Data::Number(number) if number.as_i64().is_some() => Self::Integer,
            Data::Number(_) => Self::Number,
            Data::Tuple(_) | Data::List(..) | Data::Set(..) => Self::List,
            Data::Object(_) | Data::Map(..) => Self::Map,
            _ => Self::Text,
        }
    }

    /// The error for a `value` that has another shape.
    fn check(self, value: &Value, path: &Path) -> Option<Diagnostic> {
        let found = Self::of(value);
        let advice = match (self, found) {
            _ if self == found => return None,
            (Self::Number, Self::Integer)
            | (Self::NumberOrText, Self::Integer | Self::Number | Self::Text) => return None,
            (Self::Text, Self::Integer | Self::Number | Self::Flag) => " Put the value in quotes.",
            (Self::Integer | Self::Number | Self::Flag, Self::Text) => " Write it without quotes.",
            (Self::List, _) => " Start each item with a dash.",
            _ => "",
        };
        let detail = format!(
            "{path} has to be {}, but it is {}.{advice}",
            self.name(),
            found.name()
        );
        Some(Diagnostic::error(Code::InvalidManifest, SUMMARY, detail).in_argument(path.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(text: &str) -> Value {
        Value::parse_json(text).unwrap()
    }

    fn details(errors: groundplan_core::Diagnostics) -> Vec<String> {
        errors.into_iter().map(|it| it.detail).collect()
    }

    #[test]
    fn every_fault_of_a_built_in_kind_is_found() {
        let manifest = json(
            r#"{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"creationTimestamp": null, "labels": {"v": 1}},
                "spec": {"minReadySeconds": "2", "replica": 2, "strategy": {"rollingUpdate": {"maxSurge": "1%", "maxUnavailable": {"a": 1}}},
                "template": {"spec": {"containers": [{"args": "x", "resources": {"limits": {"cpu": 0.5, "memory": []}}}]}}}}"#,
        );
        assert_eq!(
            details(check_built_in(&manifest)),
            [
                "metadata.labels.v has to be a string, but it is a whole number. Put the value in quotes.",
                "spec has no field \"replica\". Did you mean \"replicas\"?",
                "spec.minReadySeconds has to be a whole number, but it is a string. Write it without quotes.",
                "spec.strategy.rollingUpdate.maxUnavailable has to be a number or a string, but it is a map.",
                "spec.template.spec.containers[0].args has to be a list, but it is a string. Start each item with a dash.",
                "spec.template.spec.containers[0].resources.limits.memory has to be a number or a string, but it is a list.",
            ]
        );
    }

    #[test]
    fn a_custom_kind_goes_by_its_schema() {
        let schema = json(
            r#"{"type": "object", "properties": {"spec": {"type": "object", "properties": {
                "size": {"type": "integer"}, "port": {"x-kubernetes-int-or-string": true},
                "open": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"a": {"type": "string"}}},
                "tags": {"type": "object", "additionalProperties": {"type": "boolean"}}}}}}"#,
        );
        let manifest = json(
            r#"{"apiVersion": "a.example/v1", "kind": "A", "metadata": {"lables": {}},
                "spec": {"open": {"b": 1}, "port": "http", "sise": 1, "tags": {"a": true, "b": 1}}}"#,
        );
        assert_eq!(
            details(check_against(&manifest, &schema, &Value::NULL)),
            [
                "metadata has no field \"lables\". Did you mean \"labels\"?",
                "spec has no field \"sise\". Did you mean \"size\"?",
                "spec.tags.b has to be true or false, but it is a whole number.",
            ]
        );
    }
}

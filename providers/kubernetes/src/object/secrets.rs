//! Finds and marks the secret parts of manifests and of live objects.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_core::{Redactor, Step, Value};

use crate::tree::Tree;

/// The fields of a Secret that hold its values.
pub const VALUE_FIELDS: [&str; 2] = ["data", "stringData"];

/// Shorter secrets occur inside other text by chance.
const SHORTEST_INSIDE_TEXT: usize = 8;

/// A digest that may be stored or shown although `value` may hold a secret, since each guess at
/// that takes a password hash. Its form never changes.
pub fn slow_digest(value: &Value, salt: &str) -> String {
    let content = blake3::hash(value.reveal_json().to_string().as_bytes());
    let mut digest = [0; 16];
    argon2::Argon2::default()
        .hash_password_into(
            content.as_bytes(),
            blake3::hash(salt.as_bytes()).as_bytes(),
            &mut digest,
        )
        .expect("the lengths are within Argon2's limits");
    hex::encode(digest)
}

/// Whether the object is of the kind Secret.
pub fn is_secret(object: &Value) -> bool {
    object.text("kind") == Some("Secret") && object.text("apiVersion") == Some("v1")
}

/// Whether the object is a Secret, or may turn out to be one once its type is known.
pub fn may_be_secret(object: &Value) -> bool {
    let may_be = |field, text| {
        let value = object.get(field);
        value.is_some_and(|value| value.is_unknown() || value.as_str() == Some(text))
    };
    may_be("kind", "Secret") && may_be("apiVersion", "v1")
}

/// The manifest with each sensitive mark moved down to the leaves, and taken off its version, kind,
/// namespace and name, which state has to show.
pub fn with_public_name(manifest: &Value) -> Value {
    let mut manifest = manifest.with_marks_on_leaves();
    for field in ["apiVersion", "kind", "metadata.name", "metadata.namespace"] {
        if manifest.dig(field).is_some_and(Value::is_sensitive)
            && let Some(value) = manifest.dig_mut(field)
        {
            *value = value.clone().unmarked();
        }
    }
    manifest
}

/// Marks the values of a Secret, and annotations in which a tool keeps a copy of them.
pub fn mark_values(object: &mut Value) {
    if !may_be_secret(object) {
        return;
    }
    for field in VALUE_FIELDS {
        if let Some(values) = object.dig_mut(field) {
            *values = values.clone().sensitive().with_marks_on_leaves();
        }
    }
    let values = if object.dig("metadata.annotations").is_some() {
        long_values(object)
    } else {
        Vec::new()
    };
    let is_copy = |text: &str| {
        ["\"data\"", "\"stringData\""]
            .iter()
            .any(|field| text.contains(field))
            || values.iter().any(|value| text.contains(value))
    };
    if let Some(annotations) = object.dig_mut("metadata.annotations") {
        *annotations = annotations.map_children(|_, note| {
            note.clone()
                .sensitive_if(note.as_str().is_some_and(is_copy))
        });
    }
}

/// The decoded values of a Secret that are long enough to be searched for in other text.
fn long_values(secret: &Value) -> Vec<String> {
    let mut values = Vec::new();
    for (key, value) in secret.entries("data") {
        // A service account's token comes with the name of its namespace, which is no secret.
        if &**key != "namespace"
            && let Some(encoded) = value.as_str()
            && let Ok(bytes) = STANDARD.decode(encoded)
            && let Ok(text) = String::from_utf8(bytes)
            && text.trim().len() >= SHORTEST_INSIDE_TEXT
        {
            values.push(text.trim().to_owned());
        }
    }
    values
}

/// Whether a Secret holds values that none of `manifests` gave it, as an imported one does.
pub fn has_unwritten_values(live: Option<&Value>, manifests: &[&Value]) -> bool {
    if !manifests.iter().all(|manifest| is_secret(manifest)) {
        return false;
    }
    let written: Vec<&Value> = manifests
        .iter()
        .filter_map(|manifest| manifest.get("data"))
        .collect();
    let Some(live) = live else {
        return written.is_empty();
    };
    // Data that is unknown or withheld as a whole may hold any key.
    let is_written = |key: &str| {
        written
            .iter()
            .any(|data| data.as_fields().is_none() || data.get(key).is_some())
    };
    live.entries("data").any(|(key, _)| !is_written(key))
}

/// Keeps the object's secrets, and the decoded form of a Secret's, out of all messages.
pub fn remember(object: &Value, redactor: &Redactor) {
    redactor.remember_secrets_in(object);
    if !is_secret(object) {
        return;
    }
    for (_, value) in object.entries("data") {
        if let Some(decoded) = value.as_str().and_then(|text| STANDARD.decode(text).ok()) {
            redactor.remember(&String::from_utf8_lossy(&decoded));
        }
    }
}

/// Marks a live object, or a part of one, wherever `manifests` put a secret. List items are
/// followed when they move, and so is a secret that was copied to another field.
pub fn mark_like(live: &Value, manifests: &[&Value]) -> Value {
    if !manifests.iter().any(|manifest| manifest.has_secret()) {
        return live.clone();
    }
    let mut known = Vec::new();
    for manifest in manifests {
        collect_long_secrets(manifest, &mut known);
    }
    let mut marked = mark_positions(live, manifests);
    // What a manifest shows in clear is public, whatever it happens to contain.
    mark_copies(&mut marked, manifests, &known);
    marked
}

fn collect_long_secrets<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    if let Some(text) = value.as_str()
        && value.is_sensitive()
        && text.len() >= SHORTEST_INSIDE_TEXT
    {
        found.push(text);
    }
    for (_, child) in value.children() {
        collect_long_secrets(child, found);
    }
}

/// Marks the parts of `live` that stand where one of `patterns` has a secret.
fn mark_positions(live: &Value, patterns: &[&Value]) -> Value {
    if patterns.iter().any(|pattern| pattern.is_sensitive()) {
        return live.clone().sensitive().with_marks_on_leaves();
    }
    if !patterns.iter().any(|pattern| pattern.has_secret()) {
        return live.clone();
    }
    let items: Vec<&Value> = patterns
        .iter()
        .filter_map(|pattern| pattern.as_items())
        .flatten()
        .collect();
    live.map_children(|step, child| {
        let counterparts: Vec<&Value> = match (&step, child.get("name")) {
            (Step::Key(key), _) => patterns
                .iter()
                .filter_map(|pattern| pattern.get(key))
                .collect(),
            (Step::Index(_), Some(name)) => {
                let may_be_it = |other: &Value| other == name || other.is_withheld();
                items
                    .iter()
                    .copied()
                    .filter(|item| item.get("name").is_some_and(may_be_it))
                    .collect()
            }
            (Step::Index(_), None) if items.contains(&child) => items
                .iter()
                .copied()
                .filter(|item| *item == child)
                .collect(),
            (Step::Index(_), None) => items.clone(),
        };
        mark_positions(child, &counterparts)
    })
}

/// Marks any text in `live` that contains one of the `known` secrets.
fn mark_copies(live: &mut Value, patterns: &[&Value], known: &[&str]) {
    if live.is_sensitive() || patterns.contains(&&*live) {
        return;
    }
    *live = match live.as_str() {
        Some(text) => live
            .clone()
            .sensitive_if(known.iter().any(|secret| text.contains(secret))),
        None => live.map_children(|step, child| {
            let mut child = child.clone();
            let counterparts: Vec<&Value> = patterns
                .iter()
                .filter_map(|pattern| pattern.child(&step))
                .collect();
            mark_copies(&mut child, &counterparts, known);
            child
        }),
    };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::yaml;

    fn marked_paths(value: &Value) -> Vec<String> {
        value
            .paths_where(&Value::is_sensitive)
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    #[test]
    fn a_secret_stays_marked_when_it_moves_or_is_edited() {
        let manifest = yaml("{args: [-v, hunter2-long], env: [{name: KEY, value: hunter2-long}]}")
            .rewrite(&mut |part| {
                (part.as_str() == Some("hunter2-long")).then(|| part.clone().sensitive())
            });
        let live = yaml(
            "{args: [edited, -v], env: [{name: A, value: a}, {name: KEY, value: edited}], note: \
             'is hunter2-long'}",
        );
        assert_eq!(
            marked_paths(&mark_like(&live, &[&manifest])),
            ["args[0]", "env[1].value", "note"]
        );
    }
}

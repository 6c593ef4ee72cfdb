//! One object's spec, as a bundle or a `kubernetes_manifest` stores it.

use std::time::Duration;

use groundplan_core::{Result, Value};

use super::normalize::{normalize, with_text_in_text_maps};
use super::{Findings, invalid_manifest};
use crate::arguments::parse_duration;
use crate::object::fields::FieldPath;
use crate::object::reference::Reference;
use crate::tree::Tree;

/// The field manager of server-side apply, unless a block names another.
pub const FIELD_MANAGER: &str = "groundplan";
/// Where the spec of a PersistentVolumeClaim has its size, which can only grow.
pub const CLAIMED_STORAGE: &str = "manifest.spec.resources.requests.storage";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// The two forms in which a spec holds its manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpecForm {
    /// A bundle's object: the manifest is normalized, and has its namespace.
    Normalized,
    /// A `kubernetes_manifest`: the manifest is as the block has it, and `namespace` is beside it.
    AsWritten,
}

impl SpecForm {
    /// The form of a record's spec, which the type in the record's address does not tell.
    ///
    /// When an object moves between a bundle and a `kubernetes_manifest`, its record gets the new
    /// address before the object is written, and keeps the old spec if that write fails. The stored
    /// format has no tag for the form, but only [`SpecForm::AsWritten`] has a `namespace` beside
    /// the manifest, even if that is null.
    fn of_record(stored: &Value) -> Self {
        match stored.get("namespace") {
            Some(_) => Self::AsWritten,
            None => Self::Normalized,
        }
    }
}

/// A stored spec, parsed.
#[derive(Clone)]
pub struct Spec<'a> {
    /// The stored form. Beside `manifest` it holds the block's settings for this object.
    pub stored: &'a Value,
    /// Normalized, with a namespace exactly if its kind has one.
    pub manifest: Value,
    /// Absent while a part of the name is unknown.
    pub reference: Option<Reference>,
    /// Fields that are set when the object is created, and left alone afterwards.
    pub ignored: Vec<FieldPath>,
    /// Fields that are written, and never count as drift.
    pub computed: Vec<FieldPath>,
}

impl<'a> Spec<'a> {
    /// Parses a spec whose form is known, such as a desired one.
    pub fn read(form: SpecForm, stored: &'a Value) -> Self {
        let mut manifest = stored.cloned_at("manifest");
        if form == SpecForm::AsWritten {
            // Its faults were reported when the block was expanded.
            manifest = normalize(&with_text_in_text_maps(&manifest), &mut Findings::default());
            set_namespace(&mut manifest, stored.given("namespace").cloned());
        }
        let paths = |name| {
            stored
                .strings(name)
                .filter_map(|text| text.parse().ok())
                .collect()
        };
        Self {
            stored,
            reference: Reference::of(&manifest),
            manifest,
            ignored: paths("ignore"),
            computed: paths("computed_fields"),
        }
    }

    /// Reads a record's spec, which a block of either type may have written.
    pub fn recorded(stored: &'a Value) -> Self {
        Self::read(SpecForm::of_record(stored), stored)
    }

    /// Whether the manifest is written in the configuration language, and not in YAML.
    pub fn is_from_block(&self) -> bool {
        SpecForm::of_record(self.stored) == SpecForm::AsWritten
    }

    /// The object's name, which is an error if a part of it is unknown.
    pub fn known_reference(&self) -> Result<&Reference> {
        let detail = "The manifest has no known apiVersion, kind and name.";
        self.reference
            .as_ref()
            .ok_or_else(|| invalid_manifest(detail).into())
    }

    /// Whether a setting of the block, such as `adopt`, is true.
    pub fn allows(&self, setting: &str) -> bool {
        self.stored.is_true(setting)
    }

    /// The manager under which the manifest is applied.
    pub fn field_manager(&self) -> &str {
        self.stored
            .text("field_manager.name")
            .filter(|name| !name.is_empty())
            .unwrap_or(FIELD_MANAGER)
    }

    /// The time limit for `create`, `update` or `delete`.
    pub fn timeout(&self, operation: &str) -> Duration {
        let text = self
            .stored
            .get("timeouts")
            .and_then(|timeouts| timeouts.text(operation));
        text.and_then(parse_duration).unwrap_or(DEFAULT_TIMEOUT)
    }
}

/// Sets or removes a manifest's namespace. It copies nothing if that is already so.
pub fn set_namespace(manifest: &mut Value, namespace: Option<Value>) {
    match namespace {
        Some(namespace) if manifest.dig("metadata.namespace") == Some(&namespace) => {}
        Some(namespace) => manifest.put(&["metadata", "namespace"], namespace),
        None => {
            manifest.take("metadata", "namespace");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::yaml;

    #[test]
    fn records_of_both_types_name_the_same_object() {
        let of_bundle = yaml(
            "{manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}}",
        );
        let of_block = yaml(
            "{manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}, namespace: shop}",
        );
        for stored in [of_bundle, of_block] {
            let reference = Spec::recorded(&stored).reference.unwrap();
            assert_eq!(reference.key(), "ConfigMap/shop/a");
        }
    }
}

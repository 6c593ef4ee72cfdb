//! Checks a `kubernetes_manifest` block, and turns it into its object.

use groundplan_core::{Diagnostic, Diagnostics, Redactor, Result, Value};
use groundplan_sdk::{Desired, ExpandRequest, Expansion};

use crate::arguments::check_timeouts;
use crate::health::readiness::has_rule;
use crate::manifest::Findings;
use crate::manifest::normalize::{normalize, with_text_in_text_maps};
use crate::manifest::origin::locate_in_block;
use crate::manifest::placing::{CONTEXT_NAMESPACE, Placer};
use crate::object::fields::ignored_by_lifecycle;
use crate::object::reference::{GroupKind, Reference};
use crate::object::secrets;
use crate::resources::settings::{check_field_paths, check_wait, invalid_wait};
use crate::tree::{Tree, nested, path};

/// A block that has been checked, and has yet to be placed on its cluster.
pub struct ManifestDraft {
    /// The manifest with its secrets marked, and otherwise as in the configuration.
    written: Value,
    /// The manifest, normalized.
    pub manifest: Value,
    /// Only validation reports these, since that runs before every plan.
    pub warnings: Diagnostics,
}

impl ManifestDraft {
    /// Checks the block, and makes its secrets known to the redactor.
    pub fn read(config: &Value, redactor: &Redactor) -> Result<Self> {
        let given = config.cloned_at("manifest");
        let mut findings = Findings::default();
        let is_marked = |field| given.dig(field).is_some_and(Value::is_sensitive);
        for field in ["metadata.name", "metadata.namespace"] {
            // If the kind is marked too, the manifest is sensitive as a whole and not for its name.
            if is_marked(field) && !is_marked("kind") {
                let detail =
                    format!("{field} is sensitive, but state must show it. Use nonsensitive().");
                findings.error(path(field), detail);
            }
        }
        let mut written = secrets::with_public_name(&given);
        secrets::mark_values(&mut written);
        let manifest = normalize(&with_text_in_text_maps(&written), &mut findings);
        secrets::remember(&manifest, redactor);

        let mut report = findings.0.map(locate_in_block);
        report.extend(check_timeouts(config));
        report.extend(check_field_paths(
            config.items("computed_fields"),
            &path("computed_fields"),
        ));
        if let Some(wait) = config.get("wait") {
            report.extend(check_wait(wait, &path("wait")));
        }
        report.absorb(check_rollout(config, &manifest));
        if report.has_errors() {
            return Err(report);
        }
        Ok(Self {
            written,
            manifest,
            warnings: report,
        })
    }

    /// Gives the manifest its namespace, identity and tokens.
    pub fn place(mut self, request: &ExpandRequest, placer: &Placer) -> Expansion {
        let mut secret_arguments = Vec::new();
        if secrets::may_be_secret(&self.written) {
            for field in self.written.paths_where(&Value::is_sensitive) {
                secret_arguments.push(nested(&path("manifest"), &field));
            }
        }
        let mut spec = request.config.as_fields().cloned().unwrap_or_default();
        placer.set_namespace(&mut self.manifest, None, &mut spec);
        spec.insert("manifest", self.written);
        spec.insert("namespace", self.manifest.cloned_at("metadata.namespace"));
        if is_namespace_open(&self.manifest) {
            spec.insert("namespace", Value::UNKNOWN);
            spec.insert(CONTEXT_NAMESPACE, Value::UNKNOWN);
        }
        spec.insert(
            "ignore",
            Value::tuple(ignored_by_lifecycle(request.ignore_changes)),
        );
        let mut desired = match Reference::of(&self.manifest) {
            Some(reference) => placer.desired(&reference, &self.manifest),
            None => Desired::default(),
        };
        desired.spec = spec.into();
        Expansion {
            secret_arguments,
            ..Expansion::of(desired)
        }
    }
}

/// Whether only the apply can tell if the object has a namespace, and where that comes from.
fn is_namespace_open(manifest: &Value) -> bool {
    manifest.dig("metadata.namespace").is_none()
        && (GroupKind::of(manifest).is_none() || manifest.cloned_at("metadata").is_unknown())
}

fn check_rollout(config: &Value, manifest: &Value) -> Result<(), Diagnostic> {
    let has_no_rollout =
        GroupKind::of(manifest).is_some() && manifest.is_wholly_known() && !has_rule(manifest);
    if config.is_true("wait.rollout") && has_no_rollout {
        let error = invalid_wait("This object has no rollout: it is ready once applied.");
        return Err(error.in_argument(path("wait.rollout")));
    }
    Ok(())
}

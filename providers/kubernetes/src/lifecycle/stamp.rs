//! Tells from its metadata alone that an object is still as its record has it.
//!
//! A write leaves a stamp in the record: one digest of the object's edition, and of the manifest and
//! the watched values that were recorded. If the same digest comes out later, then reading the whole
//! object would give the recorded values again. A stamp that does not fit only costs that reading.

use blake3::Hasher;
use groundplan_core::{Digest, Value};

use crate::api::Metadata;
use crate::diff::drift::RULES_VERSION;
use crate::manifest::spec::FIELD_MANAGER;
use crate::object::bookkeeping::{LINEAGE, is_bookkeeping};
use crate::object::reference::GroupKind;
use crate::tree::Tree;

/// The parts of a spec that decide which values are watched.
const WATCHING: [&str; 4] = ["manifest", "ignore", "computed_fields", "field_manager"];

/// What moves on when an object of some kind is edited.
#[derive(Clone, Copy)]
pub enum Edition {
    /// Its resource version, which any write moves.
    Version,
    /// Its generation or the rest of its metadata. Controllers write its status all the time, and
    /// the server moves its generation whenever its spec changes.
    Generation,
}

impl Edition {
    /// `None` for a kind that is always read whole.
    ///
    /// A Secret's values must be seen, so that they are masked. What the server gives out of a custom
    /// resource also depends on its CRD and its conversion webhook. Add a kind only if its status is
    /// quiet, or the server's strategy for it moves the generation with every change of its spec.
    pub fn of(kind: &GroupKind) -> Option<Self> {
        match kind.built_in() {
            "ClusterRole" | "ClusterRoleBinding" | "ConfigMap" | "LimitRange" | "Namespace"
            | "NetworkPolicy" | "Role" | "RoleBinding" | "Service" | "ServiceAccount" => {
                Some(Self::Version)
            }
            "CronJob"
            | "CustomResourceDefinition"
            | "DaemonSet"
            | "Deployment"
            | "Ingress"
            | "PodDisruptionBudget"
            | "StatefulSet" => Some(Self::Generation),
            _ => None,
        }
    }

    /// The stamp of an object whose record has this `spec` and these `watched` values.
    ///
    /// An object that is being deleted has none. Neither has a record with a secret, since the digest
    /// has no key, and would let the secret be guessed.
    pub fn stamp(self, metadata: &Metadata, spec: &Value, watched: &Value) -> Option<Digest> {
        if metadata.deletion.is_some() || spec.has_secret() || watched.has_secret() {
            return None;
        }
        let recorded = (RULES_VERSION, WATCHING.map(|name| spec.get(name)), watched);
        let mut hasher = Hasher::new();
        hasher.update(&serde_json::to_vec(&recorded).ok()?);
        add_list(&mut hasher, [&metadata.uid]);
        match self {
            Self::Version if metadata.resource_version.is_empty() => return None,
            Self::Version => add_list(&mut hasher, [&metadata.resource_version]),
            Self::Generation if metadata.generation == 0 => return None,
            Self::Generation => add_all_but_status(&mut hasher, metadata, watched)?,
        }
        Some(Digest::finish(&hasher))
    }
}

fn add_all_but_status(hasher: &mut Hasher, metadata: &Metadata, watched: &Value) -> Option<()> {
    hasher.update(&metadata.generation.to_le_bytes());
    // Of the values that are not watched, some may be another tool's secrets.
    let annotations = metadata.annotations.iter();
    let own = annotations.filter(|(key, _)| *key == LINEAGE || watched.annotation(key).is_some());
    add_list(hasher, own.flat_map(<[_; 2]>::from));
    let keys = metadata.annotations.keys();
    add_list(hasher, keys.filter(|key| !is_bookkeeping(key)));
    let labels = metadata.labels.iter();
    let own = labels.filter(|(key, _)| watched.label(key).is_some());
    add_list(hasher, own.flat_map(<[_; 2]>::from));
    add_list(hasher, metadata.labels.keys());
    add_list(hasher, metadata.owners.iter().map(|owner| &owner.uid));
    add_list(hasher, &metadata.finalizers);

    let managers = metadata.managers.iter();
    for manager in managers.filter(|manager| manager.subresource != "status") {
        add_list(
            hasher,
            [&manager.name, &manager.operation, &manager.subresource],
        );
        // After etcd is restored, an object goes through the same generations with other content.
        hasher.update(&manager.time.seconds.to_le_bytes());
        // A field is watched once a person owns it, even if its value stays the same. Our own fields
        // are most of the text, and change only along with a value or another's entry.
        if manager.name != FIELD_MANAGER {
            manager.fields()?.hash_into(hasher);
        }
    }
    Some(())
}

/// Adds texts in such a way that no two lists give the same bytes.
fn add_list<'a>(hasher: &mut Hasher, texts: impl IntoIterator<Item = &'a String>) {
    for text in texts {
        hasher.update(&(text.len() as u64).to_le_bytes());
        hasher.update(text.as_bytes());
    }
    hasher.update(&u64::MAX.to_le_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::yaml;

    const LIVE: &str = "{metadata: {uid: a, resourceVersion: '7', generation: 2}}";

    #[test]
    fn a_stamp_fits_only_the_record_that_it_was_made_for() {
        let metadata = Metadata::of(&yaml(LIVE));
        let stamp = |spec, watched| Edition::Version.stamp(&metadata, &yaml(spec), &yaml(watched));
        let first = stamp("{manifest: {a: 1}}", "{a: 1}");
        assert!(first.is_some());
        assert_eq!(stamp("{manifest: {a: 1}, wait: false}", "{a: 1}"), first);
        assert_ne!(stamp("{manifest: {a: 1}}", "{a: 2}"), first);
        assert_ne!(stamp("{manifest: {a: 2}}", "{a: 1}"), first);
        assert_ne!(stamp("{manifest: {a: 1}, ignore: [b]}", "{a: 1}"), first);
    }

    #[test]
    fn a_generation_counts_with_the_time_of_its_write_and_with_watched_values_only() {
        let watched = yaml("{metadata: {annotations: {own: a}}}");
        let stamp = |time: &str, annotations: &str| {
            let live = yaml(&format!(
                "{{metadata: {{uid: a, generation: 2, annotations: {annotations}, managedFields: \
                 [{{manager: groundplan, time: '2026-01-01T{time}Z'}}]}}}}"
            ));
            Edition::Generation.stamp(&Metadata::of(&live), &Value::NULL, &watched)
        };
        let first = stamp("10:00:00", "{own: a, token: canary}");
        assert!(first.is_some());
        assert_eq!(stamp("10:00:00", "{own: a, token: other}"), first);
        assert_ne!(stamp("10:00:00", "{own: b, token: canary}"), first);
        assert_ne!(stamp("10:00:01", "{own: a, token: canary}"), first);
    }

    #[test]
    fn a_record_with_a_secret_has_no_stamp() {
        let metadata = Metadata::of(&yaml(LIVE));
        let public = yaml("{manifest: {a: 1}}");
        let mut secret = public.clone();
        secret.put(&["manifest", "a"], Value::from("canary").sensitive());
        for edition in [Edition::Version, Edition::Generation] {
            assert!(edition.stamp(&metadata, &public, &public).is_some());
            assert_eq!(edition.stamp(&metadata, &secret, &public), None);
            assert_eq!(edition.stamp(&metadata, &public, &secret), None);
        }
    }
}

//! Tells from its metadata alone that an object is still as its record has it.
//!
//! A write leaves a stamp in the record: one digest of the object's edition, and of the manifest and
//! the watched values that were recorded. If the same digest comes out later, then reading the whole
//! object would give the recorded values again. A stamp that does not fit only costs that reading.

use blake3::Hasher;
use groundplan_core::{Digest, Value};

use crate::api::Metadata;
use crate::manifest::spec::FIELD_MANAGER;
use crate::object::bookkeeping::{LINEAGE, is_bookkeeping};
use crate::object::reference::GroupKind;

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
    /// resource also depends on its CRD and its conversion webhook. The other kinds that are left
    /// out are few in any cluster, or have a busy status and no generation.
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
        let recorded = (WATCHING.map(|name| spec.get(name)), watched);
        let mut hasher = Hasher::new();
        hasher.update(&serde_json::to_vec(&recorded).ok()?);
        add_list(&mut hasher, [&metadata.uid]);
        match self {
            Self::Version if metadata.resource_version.is_empty() => return None,
            Self::Version => add_list(&mut hasher, [&metadata.resource_version]),
            Self::Generation if metadata.generation == 0 => return None,
            Self::Generation => add_all_but_status(&mut hasher, metadata)?,
        }
        Some(Digest::finish(&hasher))
    }
}

fn add_all_but_status(hasher: &mut Hasher, metadata: &Metadata) -> Option<()> {
    hasher.update(&metadata.generation.to_le_bytes());
    let annotations = metadata.annotations.iter();
    let annotations = annotations.filter(|(key, _)| *key == LINEAGE || !is_bookkeeping(key));
    add_list(hasher, annotations.flat_map(<[_; 2]>::from));
    add_list(hasher, metadata.labels.iter().flat_map(<[_; 2]>::from));
    add_list(hasher, metadata.owners.iter().map(|owner| &owner.uid));
    add_list(hasher, &metadata.finalizers);

    // A field is watched once a person owns it, even if its value stays the same.
    let mut managers = Vec::from_iter(&metadata.managers);
    managers.retain(|manager| manager.subresource != "status");
    for manager in managers {
        add_list(
            hasher,
            [&manager.name, &manager.operation, &manager.subresource],
        );
        // Ours are most of the text, and change only along with a value or another's entry.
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
    use crate::tree::{Tree, yaml};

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

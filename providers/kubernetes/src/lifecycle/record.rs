//! What state holds about an object beside its spec.

use groundplan_core::{Digest, Identity, Lineage, Value};
use groundplan_sdk::{Object, Private};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::stamp::Edition;
use super::{ChartMemo, attributes};
use crate::api::{ClusterPin, Metadata, Snapshot};
use crate::diff::drift::{self, left_to_controllers, with_schemas_as_digests};
use crate::diff::owners::Ownership;
use crate::manifest::spec::{Spec, SpecForm};
use crate::object::reference::Reference;
use crate::tree::Tree;

/// The private data of a record, and of a planned change.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PrivateData {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterPin>,
    /// Only in a plan: the identity that the record is to have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lineage: Option<Lineage>,
    /// Only for a Job: when it was created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<Timestamp>,
    /// The last write changed an object that existed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub updated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<ChartMemo>,
    /// See [`super::stamp`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamp: Option<Digest>,
}

impl PrivateData {
    /// Parses private data. Anything that does not parse counts as empty.
    pub fn read(private: &Private) -> Self {
        Self::deserialize(private).unwrap_or_default()
    }

    /// The stored form.
    pub fn to_private(&self) -> Private {
        let mut private = serde_json::to_value(self).unwrap_or_default();
        if self.chart.is_some() {
            // A release that knows no memos would take a hook's record for an ordinary object's.
            private["format"] = 2.into();
        }
        private
    }
}

/// The UID that the object had when it was recorded.
pub fn recorded_uid(object: &Object) -> Option<&str> {
    object.watched().text("metadata.uid")
}

/// The spec that decides which values of a live object are watched.
///
/// It is the recorded spec, with the fields that the desired one ignores or calls computed added to
/// its own. Without a record, it is the desired spec.
pub fn basis<'a>(recorded: Option<&Spec<'a>>, desired: Option<&Spec<'a>>) -> Option<Spec<'a>> {
    let mut basis = recorded.or(desired)?.clone();
    if recorded.is_some()
        && let Some(desired) = desired
        && desired.manifest.is_wholly_known()
    {
        basis.ignored.extend(desired.ignored.iter().cloned());
        basis.ignored.extend(left_to_controllers(desired));
        basis.computed.extend(desired.computed.iter().cloned());
    }
    Some(basis)
}

/// Who owns which fields of an object that was last written from `basis`.
pub fn ownership(live: &Snapshot, basis: &Spec) -> Ownership {
    drift::ownership(live.managed_fields(), basis, basis.field_manager())
}

/// Watched values as state holds them. They include the UID, so that an object which was deleted
/// and created again counts as drift.
pub fn to_stored(mut watched: Value, uid: &str) -> Value {
    if watched.text("kind") == Some("CustomResourceDefinition") {
        watched = with_schemas_as_digests(watched);
    }
    watched.put(&["metadata", "uid"], uid.into());
    watched
}

/// The watched values of a live object, as state would hold them.
pub fn stored_watched(live: &Snapshot, basis: &Spec) -> Value {
    to_stored(
        drift::watched(&live.body, basis, &ownership(live, basis)),
        &live.uid,
    )
}

/// The record of an object that has just been written, or was found after a crash.
pub struct Written<'a> {
    pub form: SpecForm,
    pub spec: &'a Spec<'a>,
    pub reference: &'a Reference,
    pub live: &'a Snapshot,
    /// The `object` attribute as the plan promised it.
    pub planned_object: Option<&'a Value>,
}

impl Written<'_> {
    /// `private` is what the plan knew, and `pin` is the cluster as it is now.
    pub fn into_object(self, mut private: PrivateData, pin: ClusterPin) -> Object {
        let identity = private
            .identity
            .take()
            .unwrap_or_else(|| self.reference.identity(pin.name()));
        // Credentials that cannot read the cluster's id do not replace an earlier pin.
        if pin.id.is_some() || private.cluster.is_none() {
            private.cluster = Some(pin);
        }
        let is_job = self.reference.kind.built_in() == "Job";
        let created = self.live.whole.text("metadata.creationTimestamp");
        private.created = created
            .filter(|_| is_job)
            .and_then(|text| text.parse().ok());
        let watched = stored_watched(self.live, self.spec);
        private.stamp = self.stamp(&watched, private.lineage.as_ref());
        let object = || attributes::object(self.live, self.planned_object);
        Object {
            identity: Some(identity),
            spec: self.spec.stored.clone(),
            attributes: attributes::of(self.form, self.spec.stored, object),
            watched: Some(watched),
            private: private.to_private(),
            found: self.reference.is_part_of_cluster(&self.live.body),
            ..Object::default()
        }
    }

    /// `lineage` is what the record will say that the object is marked with.
    fn stamp(&self, watched: &Value, lineage: Option<&Lineage>) -> Option<Digest> {
        // The `object` attribute of a `kubernetes_manifest` has more than is watched.
        if self.form == SpecForm::AsWritten || self.live.lineage.as_ref() != lineage {
            return None;
        }
        let edition = Edition::of(&self.reference.kind)?;
        edition.stamp(&Metadata::of(&self.live.whole), self.spec.stored, watched)
    }
}

/// The manifests of those of `specs` that are present.
pub fn manifests_of<'a>(specs: [Option<&'a Spec>; 2]) -> Vec<&'a Value> {
    specs
        .into_iter()
        .flatten()
        .map(|spec| &spec.manifest)
        .collect()
}

//! Answers the engine's questions about what others have done to the objects of manifests.

use groundplan_core::Value;
use groundplan_sdk::{Live, Object, OutsideChanges};

use super::ManagedCluster;
use super::live::detail_of;
use super::record::{self, recorded_uid};
use crate::diff::accepted::accepted;
use crate::manifest::spec::Spec;

impl OutsideChanges for ManagedCluster {
    fn accept(&self, prior: &Object, live: &Live) -> Value {
        let spec = Spec::recorded(&prior.spec);
        let snapshot = detail_of(live).and_then(|detail| detail.parse().ok());
        let ownership = snapshot.map(|snapshot| record::ownership(&snapshot, &spec));
        let watched = accepted(
            Some(&spec.manifest),
            Some(prior.watched()),
            Some(live.watched()),
            ownership.unwrap_or_default().root(),
        );
        watched.unwrap_or_default()
    }

    fn new_owner(&self, prior: &Object) -> Option<String> {
        let facts = self.facts.lock();
        facts.new_owners.get(recorded_uid(prior)?).cloned()
    }
}

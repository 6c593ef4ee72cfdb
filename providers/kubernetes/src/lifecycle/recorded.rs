//! What a plan takes from the records of one cluster, in order to read their objects ahead.

use groundplan_core::{Digest, Lineage, Value};
use groundplan_io::parallel;
use groundplan_sdk::{Object, ReadRequest};

use super::record::PrivateData;
use super::stamp::Edition;
use crate::api::{ClusterPin, Metadata};
use crate::manifest::spec::Spec;
use crate::object::reference::Reference;

/// The objects that state has on one cluster.
pub struct RecordedObjects {
    pub(super) pin: ClusterPin,
    pub(super) objects: Vec<RecordedObject>,
}

pub(super) struct RecordedObject {
    pub(super) reference: Reference,
    pub(super) stamped: Option<Stamped>,
}

/// A record with a stamp.
pub(super) struct Stamped {
    stamp: Digest,
    spec: Value,
    watched: Value,
    pub(super) lineage: Option<Lineage>,
}

impl RecordedObjects {
    /// `None` if the records do not say which cluster they are on. Hooks are left out, since no plan
    /// reads them. Stamps count only if `may_skim`.
    pub fn new(mut records: Vec<&Object>, may_skim: bool) -> Option<Self> {
        let pin = records
            .iter()
            .find_map(|record| PrivateData::read(&record.private).cluster)?;
        records.retain(|record| record.spec.get("hook").is_none());
        let objects = parallel::map(records, |record| {
            Some(RecordedObject {
                reference: Spec::recorded(&record.spec).reference?,
                stamped: may_skim.then(|| Stamped::of(record, &pin)).flatten(),
            })
        });
        let objects = objects.into_iter().flatten().collect();
        Some(Self { pin, objects })
    }

    pub fn count(&self) -> usize {
        self.objects.len()
    }
}

impl Stamped {
    /// `pin` is the one that the cluster will be checked against.
    fn of(record: &Object, pin: &ClusterPin) -> Option<Self> {
        let private = PrivateData::read(&record.private);
        let stamp = private.stamp?;
        if private.cluster?.name() != pin.name() {
            return None;
        }
        Some(Self {
            stamp,
            spec: record.spec.clone(),
            watched: record.watched().clone(),
            lineage: private.lineage,
        })
    }

    pub(super) fn fits(&self, edition: Edition, metadata: &Metadata) -> bool {
        edition.stamp(metadata, &self.spec, &self.watched) == Some(self.stamp)
    }

    /// Whether the request is about this record, and wants nothing else of the object.
    pub(super) fn answers(&self, request: &ReadRequest) -> bool {
        let (Some(prior), Some(desired)) = (request.prior, request.spec) else {
            return false;
        };
        prior.spec == self.spec
            && *prior.watched() == self.watched
            && !desired.has_secret()
            && *desired == self.spec
    }
}

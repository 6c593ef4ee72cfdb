//! The session's contract: what has to be done for several types at once.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use groundplan_core::Result;
use groundplan_sdk::{
    Briefing, ExpandRequest, Expansion, Purpose, Reach, ReachRequest, ReadRequest, Reading,
    ResourceTypes, Session, in_batches,
};

use super::Fleet;
use super::lease::ClusterLease;
use super::routing::newest_spec;
use super::target::ClusterTarget;
use crate::lifecycle::{FEWEST_TO_SURVEY, RecordedObjects};
use crate::manifest::spec::SpecForm;

/// With fewer objects than this, the configuration is read so fast that starting before it gains
/// nothing.
const FEWEST_TO_READ_EARLY: usize = 50;

#[async_trait]
impl Session for Fleet {
    fn brief(&self, briefing: &Briefing<'_>) {
        for object in &briefing.upstream {
            if let Some(manifest) = object.spec.get("manifest")
                && manifest.get("kind").and_then(|it| it.as_str())
                    == Some("CustomResourceDefinition")
            {
                self.cluster_of(&object.spec).learn(&[], &[manifest]);
            }
        }
        let Purpose::Plan {
            refreshes: true,
            may_skim,
            ..
        } = briefing.purpose
        else {
            return;
        };
        let mut by_cluster = HashMap::new();
        for record in briefing.records.iter().filter(|record| record.is_selected) {
            if self.manifest_type(record.type_name).is_none() {
                continue;
            }
            let target = ClusterTarget::of(&record.object.spec);
            let (_, records) = by_cluster
                .entry(target.connection_digest())
                .or_insert((target, Vec::new()));
            records.push(record.object);
        }
        for (connection, (target, records)) in by_cluster {
            let Some(recorded) = RecordedObjects::new(records, may_skim) else {
                continue;
            };
            // A cluster that a provider makes may turn out to be replaced, and is then not
            // contacted.
            if recorded.count() >= FEWEST_TO_READ_EARLY && target.container().is_none() {
                self.cluster(&target).read_ahead(recorded);
            } else {
                self.unread.lock().insert(connection, recorded);
            }
        }
    }

    /// Drafts all manifests before any other block is expanded, because their records say what
    /// identities call the cluster.
    async fn expand(
        &self,
        types: &ResourceTypes,
        requests: &[ExpandRequest<'_>],
    ) -> Vec<Result<Expansion>> {
        let has_manifests =
            |request: &ExpandRequest| self.manifest_type(request.type_name).is_some();
        let others: Vec<_> = requests
            .iter()
            .filter(|request| !has_manifests(request))
            .cloned()
            .collect();
        let drafts = self.draft_manifests(requests).await;
        let (placed, expanded) =
            tokio::join!(self.place_all(requests, drafts), types.expand(&others));
        let mut placed = placed.into_iter();
        let mut expanded = expanded.into_iter();
        let mut answers = Vec::with_capacity(requests.len());
        for request in requests {
            let answer = if has_manifests(request) {
                placed.next()
            } else {
                expanded.next()
            };
            let Some(answer) = answer else { break };
            answers.push(answer);
        }
        answers
    }

    /// Reads all manifests of one cluster as one batch, whatever their type.
    async fn read(
        &self,
        types: &ResourceTypes,
        requests: &[ReadRequest<'_>],
    ) -> Vec<Result<Reading>> {
        let has_manifest = |request: &ReadRequest| self.manifest_type(request.type_name).is_some();
        in_batches(
            requests.to_vec(),
            has_manifest,
            |has_manifest, batch| async move {
                if has_manifest {
                    self.read_manifests(&batch).await
                } else {
                    types.read(&batch).await
                }
            },
        )
        .await
    }

    async fn reach(&self, request: ReachRequest<'_>) -> Vec<Reach> {
        self.reach_on_clusters(request).await
    }

    async fn close(&self) {
        let leases: Vec<Arc<ClusterLease>> = self.leases.lock().values().cloned().collect();
        let releases: Vec<_> = leases.iter().map(|lease| lease.release()).collect();
        join_all(releases).await;
    }
}

impl Fleet {
    /// Reads objects that are manifests, in one batch for each cluster.
    pub async fn read_manifests(&self, requests: &[ReadRequest<'_>]) -> Vec<Result<Reading>> {
        let with_forms: Vec<_> = requests
            .iter()
            .filter_map(|request| Some((self.manifest_type(request.type_name)?.form(), *request)))
            .collect();
        let by_cluster = |(_, request): &(SpecForm, ReadRequest)| {
            ClusterTarget::of(newest_spec(request)).connection_digest()
        };
        in_batches(with_forms, by_cluster, |connection, batch| async move {
            let (_, first) = &batch[0];
            let cluster = self.cluster_of(newest_spec(first));
            let asked = batch.iter().filter(|(_, it)| it.prior.is_some()).count();
            let recorded = self.unread.lock().remove(&connection);
            let is_worth_it =
                |all: &RecordedObjects| all.count() > asked || all.count() >= FEWEST_TO_SURVEY;
            if let Some(recorded) = recorded.filter(is_worth_it) {
                cluster.read_ahead(recorded);
            }
            cluster.read_manifests(&batch).await
        })
        .await
    }
}

//! Expands the blocks that hold manifests, in two steps.
//!
//! A manifest's namespace depends on whether its kind has one, and the CRD that says so may be in
//! another block of the wave. So every block is drafted first, which tells its clusters what it
//! defines. Only then is any of them placed.

use std::sync::Arc;

use futures::future::join_all;
use groundplan_core::{Result, Value};
use groundplan_sdk::{Desired, ExpandRequest, Expansion, Object};

use super::clusters::{Fleet, ManifestType, Placing};
use super::target::ClusterTarget;
use crate::lifecycle::ManagedCluster;
use crate::manifest::placing::Placer;

/// One block, and one of the clusters that it puts objects on.
pub struct BlockOnCluster<'a> {
    pub request: &'a ExpandRequest<'a>,
    pub target: ClusterTarget,
    pub managed: Arc<ManagedCluster>,
    /// The block's records on that cluster.
    pub priors: Vec<&'a Object>,
}

impl Fleet {
    /// The type of that name, if its objects are manifests.
    pub(super) fn manifest_type(&self, type_name: &str) -> Option<&dyn ManifestType> {
        let mut types = self.manifest_types.iter().map(Arc::as_ref);
        types.find(|each| each.name() == type_name)
    }

    /// Takes both steps for those of `requests` that are for manifests.
    pub async fn expand_manifests(&self, requests: &[ExpandRequest<'_>]) -> Vec<Result<Expansion>> {
        self.place_all(requests, self.draft_manifests(requests).await)
            .await
    }

    /// Takes the first step for those of `requests` that are for manifests.
    pub(super) async fn draft_manifests<'a>(
        &'a self,
        requests: &'a [ExpandRequest<'a>],
    ) -> Vec<Result<Placing<'a>>> {
        let mut drafts = Vec::new();
        for request in requests {
            if let Some(manifest_type) = self.manifest_type(request.type_name) {
                drafts.push(manifest_type.draft(self, request));
            }
        }
        join_all(drafts).await
    }

    /// Takes the second step for all blocks at once.
    pub(super) async fn place_all(
        &self,
        requests: &[ExpandRequest<'_>],
        drafts: Vec<Result<Placing<'_>>>,
    ) -> Vec<Result<Expansion>> {
        let mut placings = Vec::new();
        for draft in drafts {
            placings.push(async { draft?.await });
        }
        let mut expansions = join_all(placings).await;
        let requests = requests
            .iter()
            .filter(|it| self.manifest_type(it.type_name).is_some());
        let requests: Vec<_> = requests.collect();
        self.stamp_restarts(&requests, &mut expansions).await;
        expansions
    }
}

impl<'a> BlockOnCluster<'a> {
    /// Finds the cluster that `target` names, and the block's records on it.
    pub fn new(fleet: &Fleet, request: &'a ExpandRequest<'a>, target: ClusterTarget) -> Self {
        let priors = request.prior.iter().map(|(_, object)| *object);
        let priors = priors
            .filter(|object| ClusterTarget::of(&object.spec).continues_as(&target))
            .collect();
        Self {
            request,
            managed: fleet.cluster(&target),
            target,
            priors,
        }
    }

    /// Shows the cluster the block's records and manifests.
    pub fn learn(&self, manifests: &[&Value]) {
        self.managed.learn(&self.priors, manifests);
    }

    /// What gives the manifests their namespaces, identities and tokens on this cluster.
    pub async fn placer(&self, manifests: &[&Value]) -> Result<Placer> {
        if !self.request.refresh {
            self.managed.refuse_other_cluster(&self.priors).await?;
        }
        self.managed.placer(&self.priors, manifests).await
    }

    /// Tells the cluster of the objects that `placer` has placed, and gives them their container.
    pub fn settle(&self, placer: Placer, objects: &mut [Desired]) {
        self.managed.note_desired(placer);
        let container = self.target.container();
        for object in objects {
            object.container.clone_from(&container);
        }
    }
}

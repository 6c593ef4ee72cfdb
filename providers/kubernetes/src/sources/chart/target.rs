//! The cluster and namespace that a chart is rendered for.

use groundplan_core::{Result, Value};
use groundplan_sdk::{Object, Secrets};

use crate::api::Snapshot;
use crate::lifecycle::ManagedCluster;
use crate::object::reference::Reference;
use crate::tree::Tree;

/// One placement of a bundle that has a chart.
pub struct ChartTarget<'a> {
    pub cluster_name: &'a str,
    pub namespace: String,
    pub managed: &'a ManagedCluster,
    /// The bundle's records on that cluster.
    pub priors: &'a [&'a Object],
    pub secrets: &'a dyn Secrets,
    /// What the bundle's overrides make of a manifest here, if they leave it in.
    pub overridden: &'a (dyn Fn(Value) -> Option<Value> + Sync),
}

impl ChartTarget<'_> {
    /// Whether the namespace is gone, and so whatever was installed in it.
    pub(super) async fn lacks_namespace(&self) -> Result<bool> {
        let Some(cluster) = self.managed.known_cluster().await? else {
            return Ok(false);
        };
        let is_in_it = |prior: &&Object| {
            let namespace = prior.spec.text("manifest.metadata.namespace");
            namespace == Some(&self.namespace)
        };
        // A chart may put nothing there, and then does not need it.
        if !self.priors.iter().any(is_in_it) {
            return Ok(false);
        }
        let is_gone = cluster.lacks_namespace(&self.namespace).await;
        Ok(is_gone.map_err(|failure| cluster.failed(&failure))?)
    }

    /// Puts back each withheld secret of a manifest that its object still has, and returns that.
    pub(super) async fn restore(&self, manifest: &mut Value) -> Result<Option<Value>> {
        let Some(live) = self.live(manifest).await? else {
            return Ok(None);
        };
        let live = live.marked_like(&[manifest]).body;
        *manifest = self.secrets.restore(manifest, &live);
        Ok(Some(live))
    }

    /// The object that a rendered document describes, if the cluster is known and has it.
    pub(super) async fn live(&self, document: &Value) -> Result<Option<Snapshot>> {
        let cluster = self.managed.known_cluster().await?;
        let (Some(cluster), Some(mut reference)) = (cluster, Reference::of(document)) else {
            return Ok(None);
        };
        if reference.namespace.is_none() {
            reference.namespace = Some(self.namespace.clone());
        }
        let failed = |failure| cluster.failed(&failure);
        let resource = cluster
            .discovery
            .resolve_any(&reference.kind, &reference.version)
            .await;
        let Some(resource) = resource.map_err(failed)? else {
            return Ok(None);
        };
        Ok(cluster.fetch(&resource, &reference).await.map_err(failed)?)
    }
}

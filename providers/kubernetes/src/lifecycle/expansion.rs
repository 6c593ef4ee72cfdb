//! Learns what it takes to place manifests on a cluster.
//!
//! The cluster is asked only for what state and the manifests themselves do not say.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use groundplan_core::{Diagnostic, Location, Result, Value};
use groundplan_io::parallel;
use groundplan_sdk::{Desired, Object};
use parking_lot::Mutex;

use super::ManagedCluster;
use super::record::PrivateData;
use crate::manifest::order::OrderTokens;
use crate::manifest::origin::{Origin, locate_in_block};
use crate::manifest::placing::{CONTEXT_NAMESPACE, Placer};
use crate::manifest::spec::Spec;
use crate::object::reference::GroupKind;
use crate::tree::Tree;

/// What a block's records call the cluster.
///
/// A block keeps that name for good. Otherwise credentials that can read the cluster's id and
/// credentials that cannot would give the same object two identities.
fn recorded_name(priors: &[&Object]) -> Option<Arc<str>> {
    priors.iter().find_map(|object| {
        let reference = Spec::recorded(&object.spec).reference?;
        reference
            .cluster_in(object.identity.as_ref()?)
            .map(Arc::from)
    })
}

impl ManagedCluster {
    /// Takes note of what one block's records and manifests say about the cluster.
    pub fn learn(&self, priors: &[&Object], manifests: &[&Value]) {
        let references = parallel::map(priors.to_vec(), |it| Spec::recorded(&it.spec).reference);
        let definitions = parallel::map(manifests.to_vec(), |manifest| {
            let (kind, _) = GroupKind::of(manifest)?;
            (kind.built_in() == "CustomResourceDefinition").then_some(manifest)
        });
        let mut facts = self.facts.lock();
        if facts.cluster_name.is_none() {
            facts.cluster_name = recorded_name(priors);
        }
        for reference in references.into_iter().flatten() {
            let is_namespaced = reference.namespace.is_some();
            facts.scopes.entry(reference.kind).or_insert(is_namespaced);
        }
        for manifest in definitions.into_iter().flatten() {
            if let Some(defined) = GroupKind::defined_by(manifest)
                && let Some(scope) = manifest.text("spec.scope")
            {
                facts
                    .definitions
                    .insert(defined.clone(), Value::clone(manifest));
                facts.scopes.insert(defined, scope == "Namespaced");
            }
        }
    }

    /// Gathers what it takes to place one block's manifests. `priors` are its records on this
    /// cluster.
    pub async fn placer(&self, priors: &[&Object], manifests: &[&Value]) -> Result<Placer> {
        let mut kinds = BTreeMap::new();
        kinds.extend(
            parallel::map(manifests.to_vec(), GroupKind::of)
                .into_iter()
                .flatten(),
        );
        self.discover_scopes(kinds.clone()).await;
        let cluster_name = self.cluster_name().await?;
        let context_namespace = self.context_namespace(priors).await?;
        let known_scopes = &self.facts.lock().scopes;
        let scopes = kinds.into_keys().filter_map(|kind| {
            let is_namespaced = *known_scopes.get(&kind)?;
            Some((kind, is_namespaced))
        });
        Ok(Placer {
            tokens: OrderTokens::new(cluster_name.as_deref().unwrap_or_default()),
            cluster: recorded_name(priors).or(cluster_name),
            scopes: scopes.collect(),
            context_namespace,
            placed: Mutex::default(),
        })
    }

    /// The namespace of objects for which neither the manifest nor the block names one.
    async fn context_namespace(&self, priors: &[&Object]) -> Result<String> {
        let cluster = if self.access.container().is_some() {
            None
        } else {
            self.known_cluster().await?
        };
        let recorded = priors
            .iter()
            .find_map(|object| object.spec.text(CONTEXT_NAMESPACE));
        let current = cluster.map(|cluster| cluster.connection().namespace.as_str());
        Ok(recorded.or(current).unwrap_or("default").to_owned())
    }

    /// Refuses a cluster that is not the one in `priors`. One that does not answer is no error.
    ///
    /// A plan without a refresh needs this, since it reads no object and so would not notice.
    pub async fn refuse_other_cluster(&self, priors: &[&Object]) -> Result<(), Diagnostic> {
        let pinned = priors
            .iter()
            .find_map(|prior| PrivateData::read(&prior.private).cluster);
        if let Some(pinned) = pinned
            && self.access.container().is_none()
            && let Ok(Some(cluster)) = self.known_cluster().await
            && let Ok(now) = cluster.pin().await
        {
            pinned.verify(cluster, &now, false)?;
        }
        Ok(())
    }

    /// Asks the cluster about those of `kinds` whose scope is not known yet.
    async fn discover_scopes(&self, mut kinds: BTreeMap<GroupKind, &str>) {
        kinds.retain(|kind, _| !self.facts.lock().scopes.contains_key(kind));
        if kinds.is_empty() {
            return;
        }
        // A failure here is reported when the objects are read.
        let Ok(Some(cluster)) = self.known_cluster().await else {
            return;
        };
        let lookups: Vec<_> = kinds
            .iter()
            .map(|(kind, version)| cluster.discovery.resolve_any(kind, version))
            .collect();
        // The pin is needed next, and asking for it here saves a round trip.
        let (_, answers) = tokio::join!(cluster.pin(), join_all(lookups));
        let mut facts = self.facts.lock();
        for resource in answers.into_iter().flatten().flatten() {
            facts
                .scopes
                .insert(resource.kind.clone(), resource.namespaced);
        }
    }

    /// What identities and tokens call the cluster, or `None` while the cluster is unknown.
    pub async fn cluster_name(&self) -> Result<Option<Arc<str>>> {
        if let Some(name) = self.facts.lock().cluster_name.clone() {
            return Ok(Some(name));
        }
        let Some(cluster) = self.known_cluster().await? else {
            return Ok(None);
        };
        let pin = cluster.pin().await?;
        let mut facts = self.facts.lock();
        let name = facts.cluster_name.get_or_insert_with(|| pin.name().into());
        Ok(Some(name.clone()))
    }

    /// Remembers where objects are written, so that errors about them can point there.
    pub fn note_origins(&self, origins: Vec<(Location, Origin)>) {
        self.facts.lock().origins.extend(origins);
    }

    /// Remembers the objects that `placer` has placed, so that none of them is deleted by mistake.
    pub fn note_desired(&self, placer: Placer) {
        self.facts.lock().desired.extend(placer.placed.into_inner());
    }

    /// Where a desired object is written, if that is a plain file.
    pub fn origin_of(&self, desired: &Desired) -> Option<Origin> {
        self.facts
            .lock()
            .origins
            .get(desired.source.as_ref()?)
            .cloned()
    }

    /// Points a diagnostic whose `argument` is a field of the manifest at where that is written.
    pub(super) fn locate(&self, desired: &Desired, diagnostic: Diagnostic) -> Diagnostic {
        match self.origin_of(desired) {
            Some(origin) => origin.locate(diagnostic),
            None => locate_in_block(diagnostic),
        }
    }
}

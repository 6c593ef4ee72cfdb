//! Lets `restart_on_change` follow the ConfigMaps and Secrets of other blocks.
//!
//! The engine plans such a bundle as late as it can, so those have been expanded by then.

use std::collections::HashMap;

use groundplan_core::{Digest, Result, Value};
use groundplan_sdk::{Desired, ExpandRequest, Expansion, Phase};

use super::Fleet;
use super::target::ClusterTarget;
use crate::health::restarts::{self, BLOCK, Source};
use crate::manifest::spec::Spec;
use crate::object::secrets::slow_digest;
use crate::tree::Tree;

/// What a stamp starts with that was made while the content was unknown.
const PENDING: &str = "after-";

/// The manifests of ConfigMaps and Secrets, by their cluster's connection and their own key.
type Sources = HashMap<(Digest, String), Value>;

impl Fleet {
    /// Takes note of a wave's ConfigMaps and Secrets, and stamps the workloads that are marked.
    pub(super) async fn stamp_restarts(
        &self,
        requests: &[&ExpandRequest<'_>],
        expansions: &mut [Result<Expansion>],
    ) {
        let objects = || expansions.iter().flatten().flat_map(|it| &it.objects);
        let is_source =
            |it: &&Desired| matches!(it.spec.text("manifest.kind"), Some("ConfigMap" | "Secret"));
        self.restart_sources
            .lock()
            .extend(objects().filter(is_source).map(|it| it.spec.clone()));
        if !objects().any(|it| it.spec.get(BLOCK).is_some()) {
            return;
        }
        let sources = self.sources_by_key();
        for (request, expansion) in requests.iter().zip(expansions) {
            for workload in expansion.iter_mut().flat_map(|it| &mut it.objects) {
                if let Some(wanted) = workload.spec.take("", BLOCK) {
                    self.stamp(request, workload, &wanted, &sources).await;
                }
            }
        }
    }

    fn sources_by_key(&self) -> Sources {
        let specs = self.restart_sources.lock();
        let keyed = specs.iter().filter_map(|stored| {
            let spec = Spec::recorded(stored);
            let cluster = ClusterTarget::of(stored).connection_digest();
            Some(((cluster, spec.reference?.key()), spec.manifest))
        });
        keyed.collect()
    }

    /// An apply may expand this block without the others, so it takes the plan's stamps.
    async fn stamp(
        &self,
        request: &ExpandRequest<'_>,
        workload: &mut Desired,
        wanted: &Value,
        sources: &Sources,
    ) {
        let name = format!(
            "{} stamps {}",
            request.address,
            workload.key.as_deref().unwrap_or_default()
        );
        let stamps = match request.phase {
            Phase::Apply { .. } => request.artifacts.load(&name).unwrap_or_default(),
            Phase::Plan | Phase::Import => self.stamps(request, workload, wanted, sources).await,
        };
        request.artifacts.store(&name, stamps.clone());
        if let Some(manifest) = workload.spec.dig_mut("manifest") {
            for (annotation, stamp) in stamps.entries("") {
                restarts::put_stamp(manifest, annotation, stamp.clone());
                workload.derived.push(restarts::path_of(annotation));
            }
        }
    }

    async fn stamps(
        &self,
        request: &ExpandRequest<'_>,
        workload: &Desired,
        wanted: &Value,
        sources: &Sources,
    ) -> Value {
        let cluster = ClusterTarget::of(&workload.spec).connection_digest();
        let prior = request
            .prior
            .iter()
            .find(|(key, _)| *key == workload.key.as_deref());
        let recorded =
            prior.and_then(|(_, it)| it.spec.dig("manifest.spec.template.metadata.annotations"));
        let mut stamps = Vec::new();
        for used in restarts::sources_of(&workload.spec.cloned_at("manifest")) {
            if !wanted.strings("").any(|key| key == used.key()) {
                continue;
            }
            let recorded = recorded.and_then(|it| it.get(&used.annotation())?.as_str());
            let source = sources
                .get(&(cluster, used.key()))
                .filter(|it| !it.has_withheld());
            let stamp = match source {
                Some(source) => Some(self.stamp_for(source, &used, workload, recorded).await),
                // It is left out of this plan, or no longer managed, and neither is a change.
                None => recorded.map(str::to_owned),
            };
            stamps.extend(stamp.map(|stamp| (used.annotation(), Value::from(stamp))));
        }
        Value::object(stamps)
    }

    async fn stamp_for(
        &self,
        source: &Value,
        used: &Source,
        workload: &Desired,
        recorded: Option<&str>,
    ) -> String {
        let content = restarts::content(source);
        if !content.is_wholly_known() {
            let digest = Digest::of(recorded.unwrap_or_default().as_bytes()).to_string();
            return format!("{PENDING}{}", &digest[..16]);
        }
        // The content that was unknown then is the cluster's, so the pods have it already.
        if let Some(recorded) = recorded.filter(|it| it.starts_with(PENDING))
            && self
                .live_content(used, workload)
                .await
                .is_some_and(|live| live.reveal_json() == content.reveal_json())
        {
            return recorded.to_owned();
        }
        if content.has_secret() {
            slow_digest(&content, BLOCK)
        } else {
            restarts::digest(&content).to_string()
        }
    }

    async fn live_content(&self, used: &Source, workload: &Desired) -> Option<Value> {
        let managed = self.cluster_of(&workload.spec);
        let cluster = managed.known_cluster().await.ok()??;
        let resource = cluster.discovery.resolve(&used.0.kind, "v1").await.ok()??;
        let live = cluster.fetch(&resource, &used.0).await.ok()??;
        Some(restarts::content(&live.body))
    }
}

//! Turns blocks into objects, asking the cluster only what state and the files do not say.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::future::join_all;
use groundplan_sdk::provider::{ExpandRequest, Expansion, Object};
use groundplan_sdk::{Diagnostic, Result, Value};

use super::{KubernetesSession, request_failed};
use crate::api::lock;
use crate::manifest::order::Tokens;
use crate::manifest::placing::{CONTEXT_NAMESPACE, Placer};
use crate::manifest::reference::{Kind, Reference};
use crate::manifest::spec::Spec;
use crate::schema::BUNDLE;
use crate::tree::Tree;
use crate::{bundle, single};

enum Draft {
    Bundle(bundle::Draft),
    Single(single::Draft),
}

impl Draft {
    fn read(request: &ExpandRequest, library: &bundle::Library) -> Result<Self> {
        match request.type_name {
            BUNDLE => bundle::draft(request.config, request.files, library).map(Self::Bundle),
            _ => single::draft(request.config).map(Self::Single),
        }
    }

    fn manifests(&self) -> Vec<&Value> {
        match self {
            Self::Bundle(draft) => draft.manifests().collect(),
            Self::Single(draft) => vec![&draft.manifest],
        }
    }
}

impl KubernetesSession {
    pub(super) async fn expand_all(&self, requests: &[ExpandRequest<'_>]) -> Vec<Result<Expansion>> {
        let drafts: Vec<Result<Draft>> =
            requests.iter().map(|request| Draft::read(request, &self.library)).collect();
        let recorded_names: Vec<_> = requests.iter().map(|request| self.learn_from_state(request)).collect();
        let manifests: Vec<&Value> = drafts.iter().flatten().flat_map(Draft::manifests).collect();
        self.learn_scopes(&manifests).await;
        let mut expansions = Vec::new();
        for ((request, draft), recorded_name) in requests.iter().zip(drafts).zip(recorded_names) {
            expansions.push(async { self.finish(request, draft?, recorded_name).await }.await);
        }
        expansions
    }

    /// Returns what the block's records call the cluster. They keep that name for good, so that other
    /// credentials, which may or may not see the cluster's id, never make them look like other objects.
    fn learn_from_state(&self, request: &ExpandRequest) -> Option<Arc<str>> {
        let (mut learnt, mut name) = (lock(&self.learnt), None);
        for (_, object) in &request.prior {
            let Some(reference) = Spec::read(request.type_name, &object.spec).reference else { continue };
            name = name.or_else(|| reference.cluster_in(object.identity.as_deref()?).map(Arc::from));
            learnt.scopes.entry(reference.kind).or_insert(reference.namespace.is_some());
        }
        learnt.cluster_name = learnt.cluster_name.take().or(name.clone());
        name
    }

    async fn learn_scopes(&self, manifests: &[&Value]) {
        let mut open = BTreeMap::new();
        for manifest in manifests {
            let Some((kind, version)) = Kind::of(manifest) else { continue };
            if kind.built_in() == "CustomResourceDefinition"
                && let Some((defined, scope)) = Kind::defined_by(manifest).zip(manifest.text("spec.scope"))
            {
                lock(&self.learnt).scopes.insert(defined, scope == "Namespaced");
            }
            open.insert(kind, version);
        }
        open.retain(|kind, _| !lock(&self.learnt).scopes.contains_key(kind));
        // A failure here is reported when the objects are read.
        let Ok(Some(cluster)) = self.known_cluster().await else { return };
        let answers: Vec<_> = open.iter().map(|(kind, version)| cluster.resolve_any(kind, version)).collect();
        let (_, answers) = tokio::join!(cluster.pin(), join_all(answers));
        let found = answers.into_iter().flatten().flatten();
        lock(&self.learnt).scopes.extend(found.map(|resource| (resource.kind.clone(), resource.namespaced)));
    }

    pub(super) async fn cluster_name(&self) -> Result<Option<Arc<str>>> {
        if let Some(name) = lock(&self.learnt).cluster_name.clone() {
            return Ok(Some(name));
        }
        let Some(cluster) = self.known_cluster().await? else { return Ok(None) };
        let pin = cluster.pin().await.map_err(|failure| request_failed(cluster, &failure))?;
        Ok(Some(lock(&self.learnt).cluster_name.get_or_insert_with(|| pin.name().into()).clone()))
    }

    async fn finish(
        &self,
        request: &ExpandRequest<'_>,
        draft: Draft,
        recorded_name: Option<Arc<str>>,
    ) -> Result<Expansion> {
        let session_name = self.cluster_name().await?;
        let recorded_namespace =
            request.prior.iter().find_map(|(_, object)| object.spec.text(CONTEXT_NAMESPACE));
        let context_namespace =
            self.known_cluster().await?.map(|cluster| cluster.connection().namespace.as_str());
        let placer = Placer {
            tokens: Tokens::new(session_name.as_deref().unwrap_or_default()),
            cluster: recorded_name.or(session_name),
            scopes: self.scopes_of(&draft),
            context_namespace: recorded_namespace.or(context_namespace).unwrap_or("default").to_owned(),
        };
        let (expansion, origins) = match draft {
            Draft::Bundle(draft) => draft.finish(request, &placer)?,
            Draft::Single(draft) => (draft.finish(request, &placer), Vec::new()),
        };
        let mut learnt = lock(&self.learnt);
        learnt.origins.extend(origins);
        for identity in expansion.objects.iter().filter_map(|object| object.identity.as_ref()) {
            let cluster = placer.cluster.as_deref().unwrap_or_default();
            let key = identity.split_once(&format!(":{cluster}/")).map_or(identity.as_str(), |(_, key)| key);
            learnt.desired.insert(key.to_owned(), identity.clone());
        }
        Ok(expansion)
    }

    fn scopes_of(&self, draft: &Draft) -> HashMap<Kind, bool> {
        let learnt = lock(&self.learnt);
        let kinds = draft.manifests().into_iter().filter_map(Kind::of);
        kinds.filter_map(|(kind, _)| learnt.scopes.get(&kind).map(|namespaced| (kind, *namespaced))).collect()
    }

    /// An object that moves between blocks is known by its identity. If the two blocks call the cluster by
    /// different names, it would be imported by one and deleted by the other.
    pub(super) fn refuse_to_delete_desired(&self, spec: &Spec, prior: &Object) -> Result<(), Diagnostic> {
        let key = spec.reference.as_ref().map(Reference::key).unwrap_or_default();
        match lock(&self.learnt).desired.get(&key) {
            Some(identity) if prior.identity.as_ref() != Some(identity) => {
                let detail = format!(
                    "{key} is still in the configuration, under another address. The move cannot be seen, because only \
                     some credentials may read the cluster's id. Add a `moved` block, or use `groundplan state mv`."
                );
                Err(Diagnostic::error("Object would be deleted by mistake", detail))
            }
            _ => Ok(()),
        }
    }
}

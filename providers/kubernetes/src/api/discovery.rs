//! Finds out which kinds a server serves.
//!
//! Only the API groups in use are asked, so a broken group elsewhere does no harm.

use std::sync::Arc;

use futures::future::try_join_all;
use groundplan_core::Value;

use serde::Deserialize;

use super::client::{Call, Client};
use super::error::ApiError;
use super::memo::Memo;
use super::resource::{Resource, group_path};
use super::snapshot::RawObject;
use crate::object::reference::{GroupKind, Reference};
use crate::tree::Tree;

/// The kinds in one version of a group.
type Served = Result<Arc<[Arc<Resource>]>, ApiError>;

/// One server's discovery API. Each answer is cached.
pub struct Discovery {
    client: Arc<Client>,
    /// By the path of the group's version.
    resources: Memo<String, Served>,
    groups: Memo<(), Result<Arc<GroupList>, ApiError>>,
    definitions: Memo<GroupKind, Option<Value>>,
    /// The schemas in each OpenAPI document, by the path of its group's version.
    published: Memo<String, Result<Value, ApiError>>,
}

#[derive(Deserialize)]
struct GroupList {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    name: String,
    /// The preferred one first.
    versions: Vec<Version>,
}

#[derive(Deserialize)]
struct Version {
    version: String,
}

#[derive(Deserialize)]
struct ResourceList {
    #[serde(rename = "groupVersion")]
    _group_version: String,
    resources: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    kind: String,
    namespaced: bool,
    verbs: Option<Vec<String>>,
}

impl GroupList {
    /// The versions of one group, with the preferred one first.
    fn versions_of(&self, group: &str) -> Vec<&str> {
        let listed = self.groups.iter().filter(|each| each.name == group);
        let versions = listed.flat_map(|each| &each.versions);
        versions.map(|each| each.version.as_str()).collect()
    }
}

impl Discovery {
    /// Starts with an empty cache, and sends no request.
    pub fn new(client: Arc<Client>) -> Self {
        Self {
            client,
            resources: Memo::default(),
            groups: Memo::default(),
            definitions: Memo::default(),
            published: Memo::default(),
        }
    }
    async fn groups(&self) -> Result<Arc<GroupList>, ApiError> {
        self.groups
            .get((), async {
                self.client
                    .json(Call::get("/apis".into()))
                    .await
                    .map(Arc::new)
            })
            .await
    }

    /// The kinds in one version of a group. It is empty if the server does not have that version.
    pub async fn resources(&self, group: &str, version: &str) -> Served {
        let path = group_path(group, version);
        self.resources
            .get(path, self.discover(group, version, true))
            .await
    }

    async fn discover(&self, group: &str, version: &str, retries_outages: bool) -> Served {
        let call = Call {
            retries_outages,
            ..Call::get(group_path(group, version))
        };
        let entries = match self.client.json::<ResourceList>(call).await {
            Ok(list) => list.resources.unwrap_or_default(),
            // The server answers 404 in plain text for an unknown group, and so does a proxy that
            // has lost its server. The list of groups tells the two apart.
            Err(failure) if failure.code == 404 && (group, version) != ("", "v1") => {
                let groups = self.groups().await?;
                let is_built_in = GroupKind::new(group, "").is_built_in();
                if is_built_in && groups.versions_of(group).contains(&version) {
                    return Err(failure);
                }
                Vec::new()
            }
            Err(failure) => return Err(failure),
        };
        // A name with a slash is a subresource, such as `pods/log`.
        let resources = entries
            .into_iter()
            .filter(|entry| !entry.name.contains('/'))
            .map(|entry| Resource {
                kind: GroupKind::new(group, &entry.kind),
                version: version.to_owned(),
                namespaced: entry.namespaced,
                plural: entry.name,
                verbs: entry.verbs.unwrap_or_default(),
            });
        Ok(resources.map(Arc::new).collect())
    }

    /// Finds exactly that version of the kind.
    pub async fn resolve(
        &self,
        kind: &GroupKind,
        version: &str,
    ) -> Result<Option<Arc<Resource>>, ApiError> {
        let served = self.resources(&kind.group, version).await?;
        Ok(served.iter().find(|each| each.kind == *kind).cloned())
    }

    /// Finds that version of the kind, or else any other. An object still exists after the version
    /// that it was written in has been removed.
    pub async fn resolve_any(
        &self,
        kind: &GroupKind,
        version: &str,
    ) -> Result<Option<Arc<Resource>>, ApiError> {
        if let Some(resource) = self.resolve(kind, version).await? {
            return Ok(Some(resource));
        }
        let groups = self.groups().await?;
        for version in groups.versions_of(&kind.group) {
            if let Some(resource) = self.resolve(kind, version).await? {
                return Ok(Some(resource));
            }
        }
        Ok(None)
    }

    /// Forgets what was discovered about a group, for when a CRD may have changed.
    pub fn rediscover(&self, kind: &GroupKind, version: &str) {
        self.resources.forget(&group_path(&kind.group, version));
        self.groups.forget(&());
    }

    /// The CRD of a custom kind, if the credentials may read it.
    pub async fn fetch_definition(&self, resource: &Resource) -> Option<Value> {
        let kind = GroupKind::new("apiextensions.k8s.io", "CustomResourceDefinition");
        let definitions = self.resolve(&kind, "v1").await.ok()??;
        let reference = Reference {
            name: resource.plural_name(),
            ..Reference::default()
        };
        let raw = RawObject::get(&self.client, &definitions, &reference)
            .await
            .ok()??;
        Some(raw.parse().ok()?.body)
    }

    /// Like [`Discovery::fetch_definition`], but asks only once for each kind.
    pub async fn cached_definition(&self, resource: &Resource) -> Option<Value> {
        let fetch = self.fetch_definition(resource);
        self.definitions.get(resource.kind.clone(), fetch).await
    }

    /// The schema of a custom kind, or null if the server has none.
    ///
    /// It comes from the CRD, which is never out of date. Credentials that may not read that get
    /// the same from the OpenAPI document, which is open to every user.
    pub async fn schema(&self, resource: &Resource) -> Result<Value, ApiError> {
        Ok(self.schemas(resource).await?.0)
    }

    /// The schema of any kind, and the schemas that it refers to by name.
    pub async fn schemas(&self, resource: &Resource) -> Result<(Value, Value), ApiError> {
        let definition = match resource.kind.is_built_in() {
            true => Value::NULL,
            false => self.cached_definition(resource).await.unwrap_or_default(),
        };
        for version in definition.items("spec.versions") {
            if version.text("name") == Some(&resource.version) {
                return Ok((version.cloned_at("schema.openAPIV3Schema"), Value::NULL));
            }
        }
        let path = group_path(&resource.kind.group, &resource.version);
        let fetch = self.fetch_published(format!("/openapi/v3{path}"));
        let schemas = self.published.get(path, fetch).await?;
        let names_it = |name: &Value| {
            name.text("group") == Some(&resource.kind.group)
                && name.text("kind") == Some(&resource.kind.name)
        };
        let found = schemas.entries("").find(|(_, schema)| {
            let names = schema.items("x-kubernetes-group-version-kind");
            names.iter().any(names_it)
        });
        let schema = found.map(|(_, schema)| schema.clone()).unwrap_or_default();
        Ok((schema, schemas))
    }

    async fn fetch_published(&self, path: String) -> Result<Value, ApiError> {
        let reply = match self.client.send(&Call::get(path)).await {
            Err(failure) if failure.code == 404 => return Ok(Value::NULL),
            reply => reply?,
        };
        let document = Value::parse_json(&reply.body)
            .map_err(|_| ApiError::other("the answer is not an OpenAPI document"))?;
        Ok(document.cloned_at("components.schemas"))
    }

    /// Every kind that a namespace can hold. An operator's API group that is down is left out.
    pub async fn namespaced_resources(&self) -> Result<Vec<Arc<Resource>>, ApiError> {
        let groups = self.groups().await?;
        let mut versions = vec![("", "v1")];
        for group in &groups.groups {
            // A custom group may serve some of its kinds in only one of its versions.
            let count = if GroupKind::new(&group.name, "").is_built_in() {
                1
            } else {
                usize::MAX
            };
            for each in group.versions.iter().take(count) {
                versions.push((group.name.as_str(), each.version.as_str()));
            }
        }

        let mut lookups = Vec::new();
        for (group, version) in versions {
            lookups.push(async move {
                if GroupKind::new(group, "").is_built_in() {
                    return self.resources(group, version).await;
                }
                // This request is not retried, so its failure is cached under a key of its own.
                let key = format!("quick {group}/{version}");
                let served = self
                    .resources
                    .get(key, self.discover(group, version, false));
                Ok(served.await.unwrap_or_default())
            });
        }
        let answers = try_join_all(lookups).await?;

        let found = answers.iter().flat_map(|found| found.iter());
        let mut resources: Vec<_> = found
            .filter(|each| each.namespaced && each.can("delete"))
            .cloned()
            .collect();
        resources.sort_by(|left, right| left.kind.cmp(&right.kind));
        resources.dedup_by(|later, kept| later.kind == kept.kind);
        Ok(resources)
    }
}

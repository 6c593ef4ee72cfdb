//! Which kinds a server stores, and their objects page by page.

use std::sync::Arc;

use futures::future::join_all;
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::api::{ApiError, Call, Cluster, RawObject, Resource, Selector, Snapshot};

const PAGE: usize = 500;

/// The kinds that a server stores and that can be managed.
#[derive(Default)]
pub struct Catalog {
    /// Each kind once, in the version that the server prefers.
    pub resources: Vec<Arc<Resource>>,
    /// The APIs that did not answer.
    pub down: Vec<(String, ApiError)>,
}

#[derive(Deserialize)]
struct ObjectPage<'a> {
    metadata: Json,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

impl Catalog {
    /// Asks the server for all its groups. One that does not answer is listed in `down`.
    pub async fn read(cluster: &Cluster) -> Result<Self, ApiError> {
        let groups = cluster.json(Call::get("/apis".into())).await?;
        let mut versions = vec![("", "v1")];
        for group in groups["groups"].as_array().into_iter().flatten() {
            let served = group["versions"].as_array().into_iter().flatten();
            versions.extend(
                served.filter_map(|each| group["name"].as_str().zip(each["version"].as_str())),
            );
        }
        let answers: Vec<_> = versions
            .iter()
            .map(|(group, version)| cluster.discovery.resources(group, version))
            .collect();
        let mut catalog = Self::default();
        for (answer, (group, version)) in join_all(answers).await.into_iter().zip(&versions) {
            match answer {
                Ok(resources) => catalog.resources.extend(resources.iter().cloned()),
                Err(failure) => catalog.down.push((format!("{group}/{version}"), failure)),
            }
        }
        catalog.resources.retain(|each| {
            ["list", "get", "create", "patch"]
                .iter()
                .all(|verb| each.can(verb))
        });
        catalog
            .resources
            .sort_by(|left, right| left.kind.cmp(&right.kind));
        catalog
            .resources
            .dedup_by(|later, kept| later.kind == kept.kind);
        Ok(catalog)
    }

    /// The built-in kind of that name, in any case.
    pub fn built_in(&self, kind: &str) -> Option<&Arc<Resource>> {
        self.resources
            .iter()
            .find(|each| each.kind.built_in().eq_ignore_ascii_case(kind))
    }
}

/// Lists a kind, and gives `take` each object. Only one page is held in memory at a time.
pub async fn each_page(
    cluster: &Cluster,
    resource: &Resource,
    selector: Selector<'_>,
    mut take: impl FnMut(Snapshot),
) -> Result<(), ApiError> {
    let mut next = String::new();
    loop {
        let path = selector.page_path(resource, PAGE, &next);
        let reply = cluster.client.send(&Call::get(path)).await?;
        let page: ObjectPage = serde_json::from_str(&reply.body)
            .map_err(|_| ApiError::other("the answer is not a Kubernetes list"))?;
        // An object that cannot be parsed ends the list, but only after the rest of its page.
        let mut outcome = Ok(());
        for item in page.items.into_iter().flatten() {
            match RawObject::new(item.get().into(), resource).parse() {
                Ok(live) => take(live),
                Err(failure) => outcome = Err(failure),
            }
        }
        outcome?;
        match page.metadata["continue"].as_str() {
            None | Some("") => return Ok(()),
            Some(token) => token.clone_into(&mut next),
        }
    }
}

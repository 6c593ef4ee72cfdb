//! What a chart may ask about its cluster: the `version`, and the `apis` that it serves.

use std::collections::BTreeSet;

use groundplan_core::{Result, Value};
use serde_json::Value as Json;

use crate::api::{ApiError, Call, Cluster};
use crate::lifecycle::Capabilities;
use crate::object::reference::GroupKind;
use crate::tree::Tree;

/// Asks for every group's kinds in one answer. A server before 1.30 names only the groups'
/// versions.
const AGGREGATED: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

/// What the cluster says, if it is known, together with what the `chart` block states.
pub async fn of(cluster: Option<&Cluster>, block: &Value) -> Result<Capabilities> {
    let mut apis: BTreeSet<String> = block.strings("api_versions").map(str::to_owned).collect();
    let mut version = block.text("kube_version").map(str::to_owned);
    if let Some(cluster) = cluster {
        let (served_version, served) = discover(cluster)
            .await
            .map_err(|failure| cluster.failed(&failure))?;
        apis.extend(served);
        version = version.or(served_version);
    }
    Ok(Capabilities {
        version,
        apis,
        is_live: cluster.is_some(),
    })
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

async fn discover(cluster: &Cluster) -> Result<(Option<String>, Vec<String>), ApiError> {
    let get = |path: &str| {
        cluster.json(Call {
            accept: AGGREGATED,
            ..Call::get(path.into())
        })
    };
    let (version, core, named) = tokio::try_join!(
        cluster.json(Call::get("/version".into())),
        get("/api"),
        get("/apis")
    )?;
    let mut apis = Vec::new();
    for group in items(&core["items"]).chain(items(&named["items"])) {
        let prefix = GroupKind::new(group["metadata"]["name"].as_str().unwrap_or_default(), "");
        for served in items(&group["versions"]) {
            let api = prefix.api_version(served["version"].as_str().unwrap_or_default());
            let kinds = items(&served["resources"])
                .filter_map(|each| each["responseKind"]["kind"].as_str());
            apis.extend(kinds.map(|kind| format!("{api}/{kind}")));
            apis.push(api);
        }
    }
    if core["items"].is_null() {
        let kinds = cluster.discovery.resources("", "v1").await?;
        apis.extend(kinds.iter().map(|each| format!("v1/{}", each.kind.name)));
        apis.push("v1".to_owned());
    }
    for group in items(&named["groups"]) {
        for served in items(&group["versions"]) {
            let group = group["name"].as_str().unwrap_or_default();
            let version = served["version"].as_str().unwrap_or_default();
            let kinds = cluster
                .discovery
                .resources(group, version)
                .await
                .unwrap_or_default();
            apis.extend(
                kinds
                    .iter()
                    .map(|each| format!("{group}/{version}/{}", each.kind.name)),
            );
            apis.push(format!("{group}/{version}"));
        }
    }
    Ok((version["gitVersion"].as_str().map(str::to_owned), apis))
}

/// Adds the APIs of some CRDs, which Helm would install before it renders the templates.
pub fn with_definitions<'a>(
    capabilities: &Capabilities,
    definitions: impl Iterator<Item = &'a Value>,
) -> Capabilities {
    let mut apis = capabilities.apis.clone();
    for (kind, definition) in
        definitions.filter_map(|each| Some((GroupKind::defined_by(each)?, each)))
    {
        for version in definition
            .items("spec.versions")
            .iter()
            .filter(|version| version.is_true("served"))
        {
            let api = kind.api_version(version.text("name").unwrap_or_default());
            apis.extend([format!("{api}/{}", kind.name), api]);
        }
    }
    Capabilities {
        apis,
        ..capabilities.clone()
    }
}

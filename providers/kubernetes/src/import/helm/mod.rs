//! Imports Helm's releases: each becomes a chart bundle with its version and values, and the step
//! that retires the release.

mod edits;
mod origin;
mod release;
mod stored_chart;
pub mod values;

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use groundplan_core::schema::{FlagKind, ImporterFlag, ImporterSchema};
use groundplan_core::{Code, Diagnostic, Result, Value};
use groundplan_sdk::{DiscoverRequest, Discovery, Importer, ImporterDefinition, Skipped};

use self::release::ReleaseWriter;
use super::scope::check_namespace;
use super::source::{SourceCluster, context_flag};
use crate::api::{Cluster, Selector};
use crate::fleet::Fleet;
use crate::sources::chart::helm_records;
use crate::tree::Tree;

/// A release's namespace and name.
pub type ReleaseName = (String, String);

/// The importer's flags and behaviour.
pub fn definition() -> ImporterDefinition<Fleet> {
    let chart = ImporterFlag::new(
        "chart",
        FlagKind::Optional,
        "CHART",
        "Where the chart comes from, if Helm's copy is not to be used: a directory, an archive \
         or an oci:// address",
    );
    let flags = vec![
        ImporterFlag::new(
            "release",
            FlagKind::Positional,
            "RELEASE",
            "The release's name, as `helm list` shows it",
        ),
        context_flag(),
        ImporterFlag::new(
            "namespace",
            FlagKind::Optional,
            "NAME",
            "The release's namespace, if not the context's",
        ),
        ImporterFlag {
            conflicts_with: Some("repository".into()),
            ..chart
        },
        ImporterFlag::new(
            "repository",
            FlagKind::Optional,
            "URL",
            "The repository that the chart comes from",
        ),
    ];
    let schema = ImporterSchema {
        name: "helm".into(),
        summary: "Turn a Helm release into a chart bundle with its version and values".into(),
        example: "groundplan import helm ingress -namespace edge -chart ./charts/ingress".into(),
        flags,
    };
    ImporterDefinition::new(schema, HelmImporter)
}

struct HelmImporter(Arc<Fleet>);

#[async_trait]
impl Importer for HelmImporter {
    async fn discover(&self, request: DiscoverRequest<'_>) -> Result<Discovery> {
        discover(&SourceCluster::of(&self.0, request.options)?, &request).await
    }
}

async fn discover(source: &SourceCluster<'_>, request: &DiscoverRequest<'_>) -> Result<Discovery> {
    let cluster = source.managed.cluster().await?;
    let options = request.options;
    let name = options.text("release").unwrap_or_default();
    let namespace = options
        .text("namespace")
        .unwrap_or(&cluster.connection().namespace);
    let writer = ReleaseWriter {
        source,
        cluster,
        request,
    };
    let mut found = Discovery::default();
    match writer.bundle_of(namespace, name) {
        Some(address) => found.skipped.push(skipped(
            namespace,
            name,
            format!("It is {address} already."),
        )),
        None => {
            writer
                .add(&deployed(cluster, namespace, name).await?, &mut found)
                .await?
        }
    }
    found.provider_settings = source.pinned_context(cluster, request);
    Ok(found)
}

fn skipped(namespace: &str, name: &str, reason: String) -> Skipped {
    Skipped {
        name: format!("The release {namespace}/{name}"),
        reason,
    }
}

/// Adds every release in the namespaces of the request. Returns those that a bundle then has.
pub async fn add_all(
    source: &SourceCluster<'_>,
    cluster: &Cluster,
    request: &DiscoverRequest<'_>,
    found: &mut Discovery,
) -> BTreeSet<ReleaseName> {
    let writer = ReleaseWriter {
        source,
        cluster,
        request,
    };
    let mut taken = BTreeSet::new();
    for (namespace, name) in names(cluster, request.options).await {
        let add = async {
            writer
                .add(&deployed(cluster, &namespace, &name).await?, found)
                .await
        };
        if writer.bundle_of(&namespace, &name).is_none()
            && let Err(error) = add.await
        {
            found.skipped.push(skipped(&namespace, &name, error.detail));
        } else {
            taken.insert((namespace.clone(), name.clone()));
        }
    }
    taken
}

/// If Secrets cannot be listed, the scan of the cluster says so.
async fn names(cluster: &Cluster, options: &Value) -> BTreeSet<ReleaseName> {
    let mut namespaces: Vec<_> = options.strings("namespaces").map(Some).collect();
    if namespaces.is_empty() {
        namespaces.push(None);
    }
    let mut names = BTreeSet::new();
    let Ok(secrets) = helm_records::secrets(cluster).await else {
        return names;
    };
    for namespace in namespaces {
        let selector = Selector::by_labels(
            namespace,
            "owner=helm,status notin (superseded,uninstalled)",
        );
        for record in cluster
            .select(&secrets, selector, usize::MAX)
            .await
            .unwrap_or_default()
        {
            let name = record
                .whole
                .text("metadata.namespace")
                .zip(record.whole.label("name"));
            names.extend(name.map(|(namespace, name)| (namespace.to_owned(), name.to_owned())));
        }
    }
    names
}

fn unreadable(name: &str) -> Diagnostic {
    Diagnostic::error(
        Code::ImportFailed,
        "Cannot import",
        format!("Helm's record of {name} is not in the format of Helm 3 or 4."),
    )
}

/// The newest revision of a release, which must be deployed.
async fn deployed(cluster: &Cluster, namespace: &str, name: &str) -> Result<Value, Diagnostic> {
    helm_records::check_name(name)?;
    check_namespace(cluster, namespace).await?;
    let revisions = helm_records::revisions(cluster, namespace, name).await;
    let mut revisions = revisions.map_err(|failure| cluster.failed(&failure))?;
    let Some(newest) = revisions.pop() else {
        let detail = format!(
            "The namespace {namespace} has no release {name}. `helm list -A` shows where each is."
        );
        return Err(Diagnostic::error(
            Code::ObjectNotFound,
            "Unknown release",
            detail,
        ));
    };
    let release = helm_records::unpack(&newest).ok_or_else(|| unreadable(name))?;
    match release.text("info.status").unwrap_or_default() {
        "deployed" => Ok(release),
        status => {
            let detail = format!(
                "The last revision of {name} is {status}. Upgrade it or roll it back with Helm \
                 first."
            );
            Err(Diagnostic::error(
                Code::ImportFailed,
                "The release is not deployed",
                detail,
            ))
        }
    }
}

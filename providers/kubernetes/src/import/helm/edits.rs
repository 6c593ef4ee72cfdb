//! Finds what people have changed in a release's objects since Helm applied them.

use futures::future::join_all;
use groundplan_core::{Code, Diagnostic, SourceFile, Value};

use crate::api::Cluster;
use crate::object::reference::Reference;
use crate::pruning::managers::{is_controller, manager};
use crate::tree::Tree;

const MAX_FIELDS: usize = 5;

/// A warning that names each edited object, who edited it, and where. It shows no value.
pub async fn warning(cluster: &Cluster, release: &Value) -> Option<Diagnostic> {
    let namespace = release.text("namespace")?;
    let file = SourceFile::new("the release", release.text("manifest")?, true);
    let documents = groundplan_yaml::parse(&file).ok()?.documents;
    let references = documents.iter().filter_map(|it| Reference::of(&it.value));
    let edits: Vec<_> = references
        .map(|it| edits_of(cluster, it, namespace))
        .collect();
    let lines: String = join_all(edits).await.into_iter().flatten().collect();
    let detail = format!(
        "Someone other than Helm has changed these objects of {}:{lines}\nThe next plan undoes an \
         edit to a field that the chart sets. To keep one, put it into the values or an override.",
        release.text("name")?
    );
    (!lines.is_empty()).then(|| {
        Diagnostic::warning(
            Code::ObjectChanged,
            "The release was edited by hand",
            detail,
        )
    })
}

async fn edits_of(cluster: &Cluster, mut reference: Reference, namespace: &str) -> Option<String> {
    let resource = cluster
        .discovery
        .resolve_any(&reference.kind, &reference.version)
        .await
        .ok()??;
    let written = reference.namespace.take().filter(|it| !it.is_empty());
    reference.namespace = resource
        .namespaced
        .then(|| written.unwrap_or(namespace.to_owned()));
    let Some(live) = cluster.fetch(&resource, &reference).await.ok()? else {
        return Some(format!("\n  {reference} was deleted"));
    };
    let is_edit = |entry: &&Value| {
        manager(entry) != "helm"
            && !is_controller(entry)
            && entry.text("subresource") != Some("status")
    };
    let lines = live.managed_fields().iter().filter(is_edit).map(|entry| {
        let mut fields = Vec::new();
        collect_fields(&entry.cloned_at("fieldsV1"), "", &mut fields);
        if fields.len() > MAX_FIELDS {
            fields.splice(MAX_FIELDS.., ["and more".to_owned()]);
        }
        format!(
            "\n  {reference}, by {}: {}",
            manager(entry),
            fields.join(", ")
        )
    });
    Some(lines.collect())
}

/// Adds the dotted path of each field in a set. The key of a list's item may be a value, and so is
/// left out.
fn collect_fields(set: &Value, path: &str, found: &mut Vec<String>) {
    let mut children = set.entries("").filter(|(key, _)| &***key != ".").peekable();
    if children.peek().is_none() && found.last().is_none_or(|last| last != path) {
        found.push(path.to_owned());
    }
    for (key, child) in children {
        let inner = match key.strip_prefix("f:") {
            Some(name) if path.is_empty() => name.to_owned(),
            Some(name) => format!("{path}.{name}"),
            None => format!("{path}[]"),
        };
        collect_fields(child, &inner, found);
    }
}

//! Has Kustomize build a folder, and say which file each object comes from.

use std::path::{Component, Path};

use groundplan_core::{Result, SourceFile, Value};

use super::documents::parse_rendered;
use super::program::{self, Runner};
use super::rendered::{is_same_object, with_documents};
use crate::tree::Tree;

const ORIGIN: &str = "config.kubernetes.io/origin";
/// The link to the user's folder.
const LINK: &str = "groundplan-kustomization";

/// The `documents`, and for each its file in `files`, or null.
pub async fn build(folder: &str, runner: Runner<'_>) -> Result<Value> {
    let (documents, annotated) = tokio::join!(run(folder, runner), with_origins(folder, runner));
    let documents = documents?;
    let annotated = annotated.unwrap_or_default();
    let file = |document: &Value| {
        let origin = annotated
            .iter()
            .find(|it| is_same_object(it, document))?
            .annotation(ORIGIN)?;
        Some(file_of(origin, folder)?.into())
    };
    let files = Value::tuple(documents.iter().map(|it| file(it).unwrap_or_default()));
    let mut built = with_documents(documents);
    built.put(&["files"], files);
    Ok(built)
}

async fn run(folder: &str, runner: Runner<'_>) -> Result<Vec<Value>> {
    let arguments = ["build".into(), program::local(folder)];
    let output = runner.run("kustomize", &arguments, Vec::new()).await?;
    parse_rendered(
        &format!("what Kustomize makes of {folder}"),
        &output,
        runner.workspace,
    )
}

/// Only a kustomization can ask for origins, so one of ours is put around the user's. What is
/// applied never comes from it, since the two builds need not be alike.
async fn with_origins(folder: &str, runner: Runner<'_>) -> Option<Vec<Value>> {
    let wrapper = tempfile::tempdir().ok()?;
    std::os::unix::fs::symlink(runner.workspace.path(folder), wrapper.path().join(LINK)).ok()?;
    let kustomization = format!("resources: [{LINK}]\nbuildMetadata: [originAnnotations]\n");
    std::fs::write(wrapper.path().join("kustomization.yaml"), kustomization).ok()?;
    run(wrapper.path().to_str()?, runner).await.ok()
}

/// The path of the file that an origin names, from the root module. A remote one has none.
fn file_of(origin: &str, folder: &str) -> Option<String> {
    let origin = groundplan_yaml::parse(&SourceFile::new(ORIGIN, origin, false))
        .ok()?
        .documents
        .pop()?
        .value;
    let inner = origin
        .text("path")
        .or(origin.text("configuredIn"))
        .filter(|_| origin.get("repo").is_none())?;
    // Kustomize has shortened `LINK/../x` to `x`.
    let inner = inner
        .strip_prefix(LINK)
        .map_or(format!("../{inner}"), |it| format!(".{it}"));
    let mut parts: Vec<Component> = Vec::new();
    let whole = Path::new(folder).join(inner);
    for part in whole.components().filter(|it| *it != Component::CurDir) {
        if part == Component::ParentDir && matches!(parts.last(), Some(Component::Normal(_))) {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    Some(
        parts
            .iter()
            .collect::<std::path::PathBuf>()
            .to_str()?
            .to_owned(),
    )
}

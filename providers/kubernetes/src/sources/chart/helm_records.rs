//! Helm's record of a release: one Secret for each revision.

use std::io::Read;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_core::{Code, Diagnostic, Value};

use crate::api::{ApiError, Cluster, Resource, Selector, Snapshot};
use crate::object::reference::GroupKind;
use crate::tree::Tree;

/// Bounds a decompression bomb. A Secret holds at most 1 MiB, and real text does not compress a
/// hundredfold.
const MAX_UNPACKED_BYTES: u64 = 100 << 20;

/// Applies Helm's rule for names, which also keeps a name from meaning anything in a selector.
pub fn check_name(name: &str) -> Result<(), Diagnostic> {
    let is_allowed =
        |each: char| each.is_ascii_lowercase() || each.is_ascii_digit() || "-.".contains(each);
    if (1..=53).contains(&name.len()) && name.chars().all(is_allowed) {
        return Ok(());
    }
    let detail = format!(
        "{name:?} is not the name of a release, which has up to 53 small letters, digits and \
         dashes."
    );
    Err(Diagnostic::error(
        Code::InvalidArgument,
        "Invalid release",
        detail,
    ))
}

/// The resource of Secrets, in which Helm keeps its records.
pub async fn secrets(cluster: &Cluster) -> Result<Arc<Resource>, ApiError> {
    let resource = cluster
        .discovery
        .resolve(&GroupKind::new("", "Secret"), "v1")
        .await?;
    resource.ok_or_else(|| ApiError::other("the server has no Secrets"))
}

/// The revisions that Helm can see, the newest last.
pub async fn revisions(
    cluster: &Cluster,
    namespace: &str,
    name: &str,
) -> Result<Vec<Snapshot>, ApiError> {
    let resource = secrets(cluster).await?;
    let labels = format!("owner=helm,name={name}");
    let mut found = cluster
        .select(
            &resource,
            Selector::by_labels(Some(namespace), &labels),
            usize::MAX,
        )
        .await?;
    found.sort_by_key(|secret| {
        secret
            .whole
            .text("metadata.labels.version")
            .and_then(|number| number.parse::<u64>().ok())
    });
    Ok(found)
}

/// The release in one revision. Helm compresses and encodes its JSON, and the Secret encodes that
/// again.
pub fn unpack(revision: &Snapshot) -> Option<Value> {
    let packed = STANDARD
        .decode(STANDARD.decode(revision.whole.text("data.release")?).ok()?)
        .ok()?;
    let mut json = Vec::new();
    flate2::read::GzDecoder::new(&packed[..])
        .take(MAX_UNPACKED_BYTES)
        .read_to_end(&mut json)
        .ok()?;
    Some(Value::from_json(&serde_json::from_slice(&json).ok()?))
}

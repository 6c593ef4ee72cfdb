//! Finds out whether another state, a tool or a controller manages an object.

use groundplan_core::{Code, Diagnostic, Lineage, Value};

use groundplan_sdk::Object;

use super::record::{PrivateData, recorded_uid};
use crate::api::{Cluster, Snapshot};
use crate::object::reference::{GroupKind, Reference};
use crate::tree::{Tree, path};

/// Whether `live` is the recorded object, and no other state has marked it since.
///
/// A record that has moved here from another state still has that one's mark.
pub fn is_as_recorded(prior: Option<&Object>, live: &Snapshot) -> bool {
    prior.is_some_and(|prior| {
        recorded_uid(prior) == Some(&live.uid)
            && (live.lineage.is_none() || live.lineage == PrivateData::read(&prior.private).lineage)
    })
}

/// Names the state, tool or controller that manages the object, if that is not the state `lineage`.
pub fn other_owner(live: &Snapshot, lineage: Option<&Lineage>) -> Option<String> {
    if let Some(marked) = live.lineage.as_ref() {
        return (Some(marked) != lineage)
            .then(|| format!("another Groundplan state (lineage {marked})"));
    }
    let object = &live.whole;

    let application = object
        .annotation("argocd.argoproj.io/tracking-id")
        .and_then(|id| id.split(':').next());
    let claims = [
        (
            "the Helm release",
            object
                .annotation("meta.helm.sh/release-name")
                .map(str::to_owned),
        ),
        ("the Argo CD application", application.map(str::to_owned)),
        (
            "the Flux Kustomization",
            object
                .label("kustomize.toolkit.fluxcd.io/name")
                .map(str::to_owned),
        ),
        ("its controller,", controller_of(object)),
    ];
    claims
        .into_iter()
        .find_map(|(owner, name)| Some(format!("{owner} {}", name?)))
}

fn controller_of(object: &Value) -> Option<String> {
    let owner = object
        .items("metadata.ownerReferences")
        .iter()
        .find(|owner| owner.is_true("controller"))?;
    Some(format!("{} {}", owner.text("kind")?, owner.text("name")?))
}

/// Refuses `ownerReferences` to objects that the cluster lacks.
///
/// A manifest that was exported from another cluster has those. The server takes it, and the
/// garbage collector deletes it a moment later.
pub async fn check_owner_references(
    cluster: &Cluster,
    reference: &Reference,
    manifest: &Value,
) -> Result<(), Diagnostic> {
    for (index, owner) in manifest
        .items("metadata.ownerReferences")
        .iter()
        .enumerate()
    {
        if owner.has_secret() || exists(cluster, reference, owner).await != Some(false) {
            continue;
        }
        let kind = owner.text("kind").unwrap_or_default();
        let name = owner.text("name").unwrap_or_default();
        let detail = format!(
            "The cluster has no {kind} {name} with this uid, so its garbage collector would \
             delete {reference} or drop the reference. Remove it from metadata.ownerReferences."
        );
        let field = path("metadata.ownerReferences").join(index);
        return Err(
            Diagnostic::error(Code::ObjectNotFound, "Missing owner", detail).in_argument(field),
        );
    }
    Ok(())
}

/// Whether the owner exists with that UID, or `None` if that cannot be found out.
async fn exists(cluster: &Cluster, dependent: &Reference, owner: &Value) -> Option<bool> {
    let (kind, version) = GroupKind::of(owner)?;
    let uid = owner.text("uid")?;
    let resource = cluster.discovery.resolve_any(&kind, version).await.ok()??;
    let reference = Reference {
        name: owner.text("name")?.to_owned(),
        ..dependent.clone()
    };
    let live = cluster.fetch(&resource, &reference).await.ok()?;
    Some(live.is_some_and(|live| live.uid == uid))
}

//! Deletes an object, and only the one that was reviewed.

use groundplan_core::Value;
use groundplan_sdk::{ApplyContext, ApplyFailure, DeleteRequest, Object};
use http::Method;
use serde_json::{Value as Json, json};

use super::live::detail_of;
use super::obstacles::time_to_clear;
use super::precondition::{Precondition, Recheck, changed_since_plan, fetch_any, write_failed};
use super::reach::refuse_new_contents;
use super::record::{PrivateData, recorded_uid};
use super::wait::until_gone;
use super::waiter::Waiter;
use super::{has_keep_policy, resizing, stateful_set};
use crate::api::{ApiError, Call, Cluster, Snapshot};
use crate::manifest::spec::Spec;
use crate::object::reference::Reference;

/// Deletes the object and returns when it is gone. `consent` is the provider block's.
pub async fn delete(
    cluster: &Cluster,
    request: &DeleteRequest<'_>,
    consent: &[Value],
) -> Result<(), ApplyFailure> {
    let spec = Spec::recorded(&request.prior.spec);
    let reference = spec.known_reference()?;
    let Some(live) = reviewed_object(cluster, request, reference).await? else {
        return Ok(());
    };
    if request.successor.is_none() && is_marked_to_keep(request.prior, &live) {
        return Err(changed_since_plan(reference, "was marked to be kept").into());
    }
    if !live.terminating {
        refuse_new_contents(cluster, reference, &spec.manifest, consent).await?;
    }
    // The default for a Job is to leave its pods behind, so the policy is always given.
    let mut propagation = "Background";
    if let Some(successor) = request.successor {
        resizing::grow(cluster, successor, request.context).await?;
        if stateful_set::hands_over(&spec, &Spec::recorded(&successor.spec)) {
            propagation = "Orphan";
        }
    }
    delete_live(cluster, &spec, live, propagation, request.context).await
}

/// Whether someone has given a chart's object Helm's policy that keeps it.
pub fn is_marked_to_keep(prior: &Object, live: &Snapshot) -> bool {
    let is_of_chart = prior.private.get("chart").is_some() || prior.spec.get("release").is_some();
    is_of_chart && has_keep_policy(&live.whole)
}

/// Deletes the object that `live` shows, and returns when it is gone.
pub async fn delete_live(
    cluster: &Cluster,
    spec: &Spec<'_>,
    live: Snapshot,
    propagation: &str,
    context: &dyn ApplyContext,
) -> Result<(), ApplyFailure> {
    let reference = spec.known_reference()?;
    let mut waiter = Waiter::new(context, spec.timeout("delete"));
    let mut precondition = Precondition::new(cluster, reference, spec, live);
    while !precondition.live.terminating {
        let failure = match send(cluster, reference, &precondition.live, propagation).await {
            Ok(Deletion::Gone) => return Ok(()),
            Ok(Deletion::Terminating) => break,
            Err(failure) => failure,
        };
        if failure.is_conflict() || failure.code == 404 {
            if matches!(precondition.recheck().await?, Recheck::Gone) {
                return Ok(());
            }
            continue;
        }
        let grace = time_to_clear(&failure, context, &waiter);
        if !waiter.pause_before_retry(cluster, &failure, grace).await {
            return Err(write_failed(cluster, reference, &failure));
        }
    }
    until_gone(cluster, reference, &precondition.live, &mut waiter).await
}

/// The object that the plan was checked against. Without a reading, it is fetched, and must have
/// the recorded UID.
async fn reviewed_object(
    cluster: &Cluster,
    request: &DeleteRequest<'_>,
    reference: &Reference,
) -> Result<Option<Snapshot>, ApplyFailure> {
    let failed = |failure| cluster.failed(&failure);
    if let Some(detail) = request.live.and_then(detail_of) {
        return Ok(Some(detail.parse().map_err(failed)?));
    }
    let live = fetch_any(cluster, reference, &reference.version).await?;
    let is_same_object = live
        .as_ref()
        .is_some_and(|live| recorded_uid(request.prior) == Some(&live.uid));
    let pinned = PrivateData::read(&request.prior.private).cluster;
    cluster
        .pin_verified(pinned.as_ref(), is_same_object)
        .await?;
    match live {
        Some(live) if !is_same_object && !live.terminating => {
            Err(changed_since_plan(reference, "was created anew").into())
        }
        live => Ok(live),
    }
}

enum Deletion {
    Gone,
    Terminating,
}

async fn send(
    cluster: &Cluster,
    reference: &Reference,
    live: &Snapshot,
    propagation: &str,
) -> Result<Deletion, ApiError> {
    let Some(resource) = cluster
        .discovery
        .resolve_any(&reference.kind, live.version())
        .await?
    else {
        return Ok(Deletion::Gone);
    };
    let options = json!({
        "propagationPolicy": propagation,
        "preconditions": { "uid": live.uid, "resourceVersion": live.resource_version },
    });
    let call = Call::with_body(Method::DELETE, resource.object_path(reference), &options);
    let reply = cluster.client.send(&call).await?;
    // The server answers with the object itself if that is not gone yet.
    let answer: Json = serde_json::from_str(&reply.body).unwrap_or_default();
    if answer["kind"] == "Status" && answer["status"] == "Success" {
        Ok(Deletion::Gone)
    } else {
        Ok(Deletion::Terminating)
    }
}

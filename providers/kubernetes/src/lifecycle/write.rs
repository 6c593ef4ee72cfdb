//! Creates, updates and adopts objects.

use std::sync::Arc;

use groundplan_core::{Code, Diagnostic};
use groundplan_sdk::{ApplyFailure, ApplyRequest, Effect, Object, Write};

use super::check;
use super::live::detail_of;
use super::managers::restore_managers;
use super::nulls;
use super::obstacles::{PROPAGATION_DELAY, time_to_clear};
use super::ownership::{is_as_recorded, other_owner};
use super::precondition::{Precondition, Recheck, changed_since_plan, fetch_any, write_failed};
use super::record::{self, PrivateData, Written};
use super::refusal::{check_manageable, unknown_kind};
use super::requests::{Sender, adopted_field_managers};
use super::wait::until_gone;
use super::waiter::Waiter;
use crate::api::{ApiError, Cause, Cluster, Hindrance, Resource, Snapshot};
use crate::diff::drift;
use crate::diff::inherited::inherited;
use crate::diff::merge::{LastApplied, merge};
use crate::manifest::spec::{Spec, SpecForm};
use crate::object::reference::Reference;
use crate::tree::Tree;

/// The requests that the next step of an update may use.
#[derive(Clone, Copy, PartialEq)]
enum Allowed {
    PatchOrApply,
    ApplyOnly,
}

/// The request that one step of an update sent, and the object that it left.
enum Sent {
    /// A merge patch, which a server-side apply has to follow.
    Patch(Snapshot),
    Apply(Snapshot),
}

/// Sends the requests of one object's change, and repeats those whose failure may pass.
struct Writer<'a> {
    cluster: &'a Cluster,
    request: &'a ApplyRequest<'a>,
    spec: &'a Spec<'a>,
    reference: &'a Reference,
    resource: Arc<Resource>,
    waiter: Waiter<'a>,
}

/// Makes one planned change, and returns the object's record.
pub async fn apply(
    cluster: &Cluster,
    form: SpecForm,
    request: &ApplyRequest<'_>,
) -> Result<Object, ApplyFailure> {
    let mut spec = Spec::read(form, request.spec);
    let mut recorded = request.prior.map(|prior| Spec::recorded(&prior.spec));
    let reference = &spec.known_reference()?.clone();
    let planned = PrivateData::read(request.planned_private);
    let is_create = request.write == Write::Create;
    // An update names its object by UID, which proves the cluster even if its address has changed.
    let pin = cluster
        .pin_verified(planned.cluster.as_ref(), !is_create)
        .await?;
    if !is_create
        && let Some(recorded) = &recorded
        && let Some(old) = &recorded.reference
        && old.key() != reference.key()
    {
        let detail = format!(
            "The manifest now describes {reference}, but the plan was to update {old}. Plan again."
        );
        return Err(
            Diagnostic::error(Code::ObjectChanged, "Object has another name", detail).into(),
        );
    }
    let operation = if is_create { "create" } else { "update" };
    let mut waiter = Waiter::new(request.context, spec.timeout(operation));
    let resource = served(cluster, reference, &mut waiter).await?;
    nulls::settle(cluster, &mut spec).await?;
    if let Some(recorded) = &mut recorded {
        nulls::settle(cluster, recorded).await?;
    }
    let mut writer = Writer {
        cluster,
        request,
        spec: &spec,
        reference,
        resource,
        waiter,
    };
    let live = if is_create {
        writer.create().await?
    } else {
        writer.update(recorded.as_ref()).await?
    };
    let live = live.marked_like(&record::manifests_of([recorded.as_ref(), Some(&spec)]));
    let private = PrivateData {
        lineage: Some(request.context.lineage().clone()),
        updated: !is_create,
        ..planned
    };
    let written = Written {
        form,
        spec: &spec,
        reference,
        live: &live,
        planned_object: request.planned_attributes.get("object"),
    };
    Ok(written.into_object(private, pin))
}

/// Waits for the server to serve the object's kind, which it does a moment after the CRD is
/// established.
async fn served(
    cluster: &Cluster,
    reference: &Reference,
    waiter: &mut Waiter<'_>,
) -> Result<Arc<Resource>, Diagnostic> {
    loop {
        let (error, grace) = match cluster
            .discovery
            .resolve(&reference.kind, &reference.version)
            .await
        {
            Ok(Some(resource)) if !resource.is_terminating() => {
                return check_manageable(&resource, reference).map(|()| resource);
            }
            Ok(_) => (
                unknown_kind(cluster, reference).await,
                PROPAGATION_DELAY * 3,
            ),
            Err(failure) if failure.code == 503 && !reference.kind.is_built_in() => {
                (cluster.failed(&failure), waiter.limit)
            }
            Err(failure) => return Err(cluster.failed(&failure)),
        };
        let reason = format!("waiting for the server to serve {}", reference.kind);
        let hindrance = Hindrance::Unserved(reference.kind.clone());
        if !waiter.pause_for(cluster, hindrance, grace, &reason).await {
            return Err(error);
        }
        cluster
            .discovery
            .rediscover(&reference.kind, &reference.version);
    }
}

impl Writer<'_> {
    fn sender(&self, live: Option<&Snapshot>) -> Sender<'_> {
        let is_shared = self
            .reference
            .is_part_of_cluster(live.map_or(&self.spec.manifest, |live| &live.body));
        Sender {
            cluster: self.cluster,
            resource: &self.resource,
            reference: self.reference,
            manager: self.spec.field_manager(),
            lineage: (live.is_none() || !is_shared).then(|| self.request.context.lineage()),
            dry_run: false,
        }
    }

    /// Waits before another attempt if the failure may pass by itself, and otherwise gives up.
    async fn pause_before_retry(&mut self, failure: &ApiError) -> Result<(), ApplyFailure> {
        let is_new_schema = !self.reference.kind.is_built_in()
            && (failure.is_invalid_object() || failure.code == 405);
        let is_lagging = is_new_schema
            || failure.code == 404
            || (failure.code == 403 && !failure.has_cause(Cause::Denied));
        let grace = time_to_clear(failure, self.request.context, &self.waiter)
            .or(is_lagging.then_some(PROPAGATION_DELAY));
        if !failure.uncertain
            && self
                .waiter
                .pause_before_retry(self.cluster, failure, grace)
                .await
        {
            return Ok(());
        }
        Err(write_failed(self.cluster, self.reference, failure))
    }

    async fn create(&mut self) -> Result<Snapshot, ApplyFailure> {
        loop {
            let failure = match self.sender(None).create(&self.spec.manifest).await {
                Ok(answer) => return Ok(answer.object),
                Err(failure) if !failure.is_conflict() => {
                    self.pause_before_retry(&failure).await?;
                    continue;
                }
                Err(failure) if failure.uncertain => {
                    return self.made_by_lost_request(&failure).await;
                }
                Err(failure) => failure,
            };
            match fetch_any(self.cluster, self.reference, &self.reference.version).await? {
                Some(old) if old.terminating => {
                    until_gone(self.cluster, self.reference, &old, &mut self.waiter).await?
                }
                Some(made) if self.reference.appears_by_itself() && made.lineage.is_none() => {
                    return self.change(made, None).await;
                }
                Some(_) => {
                    return Err(
                        changed_since_plan(self.reference, "was created by someone else").into(),
                    );
                }
                None if self.waiter.pause(&format!("retrying: {failure}")).await => {}
                None => return Err(write_failed(self.cluster, self.reference, &failure)),
            }
        }
    }

    /// Finds the object that an earlier attempt created, when that attempt's answer was lost and
    /// the next one found the name taken.
    async fn made_by_lost_request(&self, failure: &ApiError) -> Result<Snapshot, ApplyFailure> {
        let found = self
            .cluster
            .fetch(&self.resource, self.reference)
            .await
            .ok()
            .flatten();
        let lineage = Some(self.request.context.lineage());
        let ours = found.filter(|live| !live.terminating && live.lineage.as_ref() == lineage);
        ours.ok_or_else(|| write_failed(self.cluster, self.reference, failure))
    }

    async fn update(&mut self, recorded: Option<&Spec<'_>>) -> Result<Snapshot, ApplyFailure> {
        let checked = self
            .request
            .live
            .and_then(detail_of)
            .map(|detail| detail.parse())
            .transpose();
        let live = match checked.map_err(|failure| self.cluster.failed(&failure))? {
            Some(live) => Some(live),
            None => self.read().await?,
        };
        let live = live.ok_or_else(|| changed_since_plan(self.reference, "was deleted"))?;
        let is_ours = is_as_recorded(self.request.prior, &live);
        match other_owner(&live, Some(self.request.context.lineage())) {
            Some(owner) if !is_ours && !self.spec.allows("adopt") => {
                Err(changed_since_plan(self.reference, &format!("was taken by {owner}")).into())
            }
            _ => self.change(live, recorded).await,
        }
    }

    /// Reads an object that the plan did not. Its conversion webhook may have just been repaired.
    async fn read(&mut self) -> Result<Option<Snapshot>, Diagnostic> {
        loop {
            let failure = match self.cluster.fetch(&self.resource, self.reference).await {
                Ok(live) => return Ok(live),
                Err(failure) => failure,
            };
            if failure.code == 404 {
                return fetch_any(self.cluster, self.reference, &self.reference.version).await;
            }
            let reason = format!("retrying: {failure}");
            if !failure.is_webhook_down() || !self.waiter.pause(&reason).await {
                return Err(self.cluster.failed(&failure));
            }
        }
    }

    /// Updates an object that exists, with a merge patch first if server-side apply cannot do it
    /// alone.
    async fn change(
        &mut self,
        live: Snapshot,
        recorded: Option<&Spec<'_>>,
    ) -> Result<Snapshot, ApplyFailure> {
        let basis = record::basis(recorded, Some(self.spec)).unwrap_or_else(|| self.spec.clone());
        let (watched, inherited) = match self.request.prior {
            Some(prior) => (prior.watched().clone(), None),
            None => {
                let ownership = record::ownership(&live, &basis);
                (
                    drift::watched(&live.body, &basis, &ownership),
                    inherited(&live, &basis, &ownership),
                )
            }
        };
        let manifest = recorded.map(|spec| &spec.manifest);
        let earlier = LastApplied {
            manifest,
            inherited: inherited.as_ref(),
            watched: &watched,
        };
        let precondition = Precondition::new(self.cluster, self.reference, &basis, live);
        let first = self.send_checked(precondition, &earlier, Allowed::PatchOrApply);
        let patched = match first.await? {
            Sent::Apply(object) => return Ok(object),
            Sent::Patch(object) => object,
        };

        // The patch has made the change. Applying the manifest makes its manager own the fields.
        let precondition = Precondition::new(self.cluster, self.reference, self.spec, patched);
        let second = self.send_checked(precondition, &earlier, Allowed::ApplyOnly);
        match second.await {
            Ok(Sent::Apply(object) | Sent::Patch(object)) => Ok(object),
            Err(failure) => Err(ApplyFailure {
                effect: Effect::Unknown,
                ..failure
            }),
        }
    }

    /// Sends the next request of an update, and repeats it after a conflict that changed no watched
    /// value.
    async fn send_checked(
        &mut self,
        mut precondition: Precondition<'_>,
        earlier: &LastApplied<'_>,
        allowed: Allowed,
    ) -> Result<Sent, ApplyFailure> {
        loop {
            match self.attempt(&precondition, earlier, allowed).await {
                Ok(outcome) => return Ok(outcome),
                Err(failure) if !failure.is_conflict() || failure.uncertain => {
                    self.pause_before_retry(&failure).await?
                }
                Err(_) => {
                    if matches!(precondition.recheck().await?, Recheck::Gone)
                        || precondition.live.terminating
                    {
                        return Err(changed_since_plan(self.reference, "was deleted").into());
                    }
                }
            }
        }
    }

    /// Merges the manifest into the expected object, and sends the first request that this takes.
    async fn attempt(
        &self,
        precondition: &Precondition<'_>,
        earlier: &LastApplied<'_>,
        allowed: Allowed,
    ) -> Result<Sent, ApiError> {
        let conflict = || ApiError {
            code: 409,
            from_api: true,
            ..ApiError::default()
        };
        let mut live = precondition.live.clone();
        if live.version() != self.reference.version {
            let converted = self.cluster.fetch(&self.resource, self.reference).await?;
            live = converted
                .filter(|now| now.resource_version == live.resource_version)
                .ok_or_else(conflict)?;
        }
        let ownership = drift::ownership(
            live.managed_fields(),
            precondition.basis,
            self.spec.field_manager(),
        );
        let merged = merge(&live.body, self.spec, earlier, &ownership);
        let sender = self.sender(Some(&live));
        let adopting = earlier.manifest.is_none() && adopted_field_managers(&live).is_some();
        let may_patch = allowed == Allowed::PatchOrApply;
        if !may_patch || !(merged.needs_patch || adopting) {
            // With the UID, a server-side apply cannot bring back an object that has just been
            // deleted.
            let mut sent = merged.sent.clone();
            sent.put(&["metadata", "uid"], live.uid.as_str().into());
            match sender.apply(&sent, Some(&live.resource_version)).await {
                Err(failure)
                    if may_patch
                        && check::may_pass_as_patch(&self.reference.kind, &merged, &failure) => {}
                outcome => return outcome.map(|answer| Sent::Apply(answer.object)),
            }
        }
        let answer = sender.patch(&live, &merged.object, adopting).await?;
        let patched = restore_managers(sender, &live, answer.object).await;
        Ok(Sent::Patch(patched))
    }
}

//! The resource type's contract, for objects that a manifest describes.

use std::sync::Arc;

use async_trait::async_trait;
use groundplan_core::Result;
use groundplan_sdk::{
    ApplyContext, ApplyFailure, ApplyRequest, DeleteRequest, Live, Object, Occupant, PlanRequest,
    Planned, PlannedDelete, ReadRequest, Readiness, Reading, RecoverRequest, ResourceType,
};

use super::live::detail_of;
use super::{
    Hook, ManagedCluster, PrivateData, delete, hooks, losses, obstacles, outside, plan, read,
    resizing, stateful_set, wait, write,
};
use crate::health::conditions::WaitConditions;
use crate::manifest::spec::{Spec, SpecForm};

/// The objects of bundles, or of `kubernetes_manifest` blocks, on one cluster.
pub struct ManifestObjects {
    pub managed: Arc<ManagedCluster>,
    pub form: SpecForm,
}

impl ManifestObjects {
    async fn plan_in_full(&self, request: &PlanRequest<'_>) -> Result<Planned> {
        if let Some(hook) = Hook::of(&request.desired.spec) {
            return hooks::plan(&self.managed, &hook, request).await;
        }
        let mut planned = plan::plan(&self.managed, self.form, request).await?;
        if let Some(prior) = request.prior.filter(|_| request.replace) {
            let old = Spec::recorded(&prior.spec);
            let new = Spec::read(self.form, &request.desired.spec);
            if stateful_set::is_stateful_set(&old.manifest) {
                let detail = request.reading.live().and_then(detail_of);
                let live = detail.and_then(|detail| detail.parse().ok());
                let body = live.as_ref().map(|live| &live.body);
                let note = stateful_set::replacement_note(&old, &new, body);
                planned.notes.push(note);
                let cluster = self.managed.known_cluster().await?;
                let cluster = cluster.filter(|_| request.reading.live().is_some());
                resizing::plan(cluster, &old, &new, &mut planned).await;
            }
        }
        Ok(planned)
    }
}

#[async_trait]
impl ResourceType for ManifestObjects {
    async fn read(&self, requests: &[ReadRequest<'_>]) -> Vec<Result<Reading>> {
        let requests: Vec<_> = requests
            .iter()
            .map(|request| (self.form, *request))
            .collect();
        self.managed.read_manifests(&requests).await
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Result<Planned> {
        let planned = match plan::unchanged(self.form, &request) {
            Some(planned) => planned,
            // This future takes many kilobytes, which most objects need not pay for.
            None => Box::pin(self.plan_in_full(&request)).await?,
        };
        let planned = with_chart_memo(planned, &request);
        Ok(without_stamp_if_secret(planned, &request))
    }

    async fn plan_delete(&self, prior: &Object, live: Option<&Live>) -> Result<PlannedDelete> {
        if let Some(hook) = Hook::of(&prior.spec) {
            return Ok(hooks::plan_delete(&hook, prior));
        }
        let spec = Spec::recorded(&prior.spec);
        self.managed.refuse_to_delete_desired(&spec, prior)?;
        // The plan says which cluster this is, and only the connection can tell.
        self.managed.known_cluster().await?;
        let notes = Vec::from_iter(losses::of_deleting(&spec, live));
        let snapshot = live.and_then(detail_of).and_then(|it| it.parse().ok());
        Ok(PlannedDelete {
            obstacles: obstacles::of_deletion(&self.managed, &spec, prior, live),
            keep: snapshot.is_some_and(|it| delete::is_marked_to_keep(prior, &it)),
            preview: Some(spec.manifest),
            notes,
            ..PlannedDelete::default()
        })
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Result<Object, ApplyFailure> {
        let cluster = self.managed.cluster().await?;
        match Hook::of(request.spec) {
            Some(hook) => hooks::apply(cluster, &hook, &request).await,
            None => write::apply(cluster, self.form, &request).await,
        }
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> Result<(), ApplyFailure> {
        let cluster = self.managed.cluster().await?;
        match Hook::of(&request.prior.spec) {
            Some(hook) => hooks::delete(cluster, &hook, &request).await,
            None => delete::delete(cluster, &request, &self.managed.consent).await,
        }
    }

    async fn recover(&self, request: RecoverRequest<'_>) -> Result<Option<Object>> {
        // The next apply finds a hook's object by itself, and waits for it to end.
        if request.spec.get("hook").is_some() {
            return Ok(None);
        }
        read::recover(self.managed.cluster().await?, self.form, &request).await
    }

    fn readiness(&self) -> Option<&dyn Readiness> {
        Some(self)
    }

    fn occupant(&self) -> Option<&dyn Occupant> {
        Some(self)
    }
}

/// Has the record take the desired object's memo, also if the object stays as it is.
fn with_chart_memo(mut planned: Planned, request: &PlanRequest<'_>) -> Planned {
    let recorded = request.prior.map(|prior| &prior.private);
    let wanted = &request.desired.private;
    if wanted.is_null() && recorded.is_none_or(|it| it.get("chart").is_none()) {
        return planned;
    }
    let base = recorded.filter(|_| planned.private.is_null());
    let mut private = PrivateData::read(base.unwrap_or(&planned.private));
    private.chart = serde_json::from_value(wanted.clone()).ok();
    planned.private = private.to_private();
    planned
}

/// A value can become a secret without a write, and its old stamp would let it be guessed.
fn without_stamp_if_secret(mut planned: Planned, request: &PlanRequest<'_>) -> Planned {
    if request.desired.spec.has_secret()
        && let Some(prior) = request.prior
        && prior.private.get("stamp").is_some()
    {
        if planned.private.is_null() {
            planned.private = prior.private.clone();
        }
        if let Some(private) = planned.private.as_object_mut() {
            private.remove("stamp");
        }
    }
    planned
}

#[async_trait]
impl Readiness for ManifestObjects {
    fn must_wait(&self, object: &Object) -> bool {
        object.spec.get("hook").is_none() && !WaitConditions::of(&object.spec).is_empty()
    }

    async fn wait(&self, object: &Object, context: &dyn ApplyContext) -> Result<(), ApplyFailure> {
        let spec = Spec::recorded(&object.spec);
        wait::until_ready(self.managed.cluster().await?, &spec, object, context).await
    }
}

impl Occupant for ManifestObjects {
    fn reaches_outside(&self, object: &Object) -> bool {
        outside::holds_cloud_resources(&Spec::recorded(&object.spec).manifest)
    }
}

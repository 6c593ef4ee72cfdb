//! Runs hooks, and deletes their objects.

use groundplan_core::{Code, Diagnostic, Digest, Value, WriteOnly};
use groundplan_sdk::{
    ApplyContext, ApplyFailure, ApplyRequest, DeleteRequest, Effect, Object, Private, Write,
};

use super::{Hook, can_run, has_delete_policy};
use crate::api::Cluster;
use crate::health::readiness::{self, Expectation, ReadyState};
use crate::lifecycle::delete::delete_live;
use crate::lifecycle::ownership::other_owner;
use crate::lifecycle::precondition::fetch_any;
use crate::lifecycle::{PrivateData, Written, wait, write};
use crate::manifest::spec::{Spec, SpecForm};
use crate::tree::Tree;

/// Says which run an object is from, so that an apply that was cut short does not start it again.
const RUN: &str = "groundplan.dev/run";

/// Runs a hook of an install or an upgrade. A failure leaves the record as it was.
pub async fn apply(
    cluster: &Cluster,
    hook: &Hook,
    request: &ApplyRequest<'_>,
) -> Result<Object, ApplyFailure> {
    let runner = Runner {
        cluster,
        context: request.context,
    };
    let mut object = Object {
        private: request.planned_private.clone(),
        ..Object::default()
    };
    if !hook.is_for_deletion() {
        object = runner.run(request.spec, request.planned_private).await?;
        runner
            .remove_all(request.spec, request.spec.items("hook.cleanup"))
            .await?;
    }
    Ok(Object {
        identity: object.identity.filter(|_| !hook.is_repeat),
        spec: request.spec.clone(),
        attributes: request.spec.clone(),
        ..object
    })
}

/// Runs the hooks of a delete event, or removes what another hook has left.
pub async fn delete(
    cluster: &Cluster,
    hook: &Hook,
    request: &DeleteRequest<'_>,
) -> Result<(), ApplyFailure> {
    let spec = &request.prior.spec;
    let pinned = PrivateData::read(&request.prior.private).cluster;
    cluster.pin_verified(pinned.as_ref(), false).await?;
    let runner = Runner {
        cluster,
        context: request.context,
    };
    if !hook.is_for_deletion() {
        return runner.remove_all(spec, &[spec.cloned_at("manifest")]).await;
    }
    let hooks = spec.items("manifest.items");
    if !can_run(hooks) {
        return Ok(());
    }
    for manifest in hooks {
        if let Some(namespace) = manifest.text("metadata.namespace")
            && cluster.lacks_namespace(namespace).await.unwrap_or(false)
        {
            return Ok(());
        }
        runner
            .run(&with_manifest(spec, manifest), &Private::Null)
            .await?;
    }
    // No record is left that could delete them later.
    runner.remove_all(spec, hooks).await
}

fn with_manifest(spec: &Value, manifest: &Value) -> Value {
    let mut spec = spec.clone();
    spec.put(&["manifest"], manifest.clone());
    spec
}

struct Runner<'a> {
    cluster: &'a Cluster,
    context: &'a dyn ApplyContext,
}

impl Runner<'_> {
    /// Creates the hook's object in place of any earlier one, and waits for a Job or a Pod to end.
    async fn run(&self, stored: &Value, private: &Private) -> Result<Object, ApplyFailure> {
        let public = stored.rewrite(&mut |part| part.is_sensitive().then_some(Value::NULL));
        let inputs = PrivateData::read(private).chart.unwrap_or_default().inputs;
        let run = Digest::of(format!("{inputs} {}", public.reveal_json()).as_bytes()).to_string();
        let mut stored = stored.clone();
        stored.put(
            &["manifest", "metadata", "annotations", RUN],
            run[..16].into(),
        );
        let spec = Spec::read(SpecForm::Normalized, &stored);
        let started = self.start(&spec, private).await;
        // Whatever was made, the next apply finds it by its name.
        let object = started.map_err(|failure| ApplyFailure {
            effect: Effect::Nothing,
            ..failure
        })?;
        if matches!(spec.known_reference()?.kind.built_in(), "Job" | "Pod")
            && let Err(failure) =
                wait::until_ready(self.cluster, &spec, &object, self.context).await
        {
            if has_delete_policy(&spec.manifest, "hook-failed") {
                self.remove_all(&stored, std::slice::from_ref(&spec.manifest))
                    .await
                    .ok();
            }
            return Err(failure);
        }
        Ok(object)
    }

    async fn start(&self, spec: &Spec<'_>, private: &Private) -> Result<Object, ApplyFailure> {
        let reference = spec.known_reference()?;
        let planned = PrivateData::read(private);
        let pin = self
            .cluster
            .pin_verified(planned.cluster.as_ref(), false)
            .await?;
        if let Some(live) = fetch_any(self.cluster, reference, &reference.version).await? {
            if let Some(owner) =
                other_owner(&live, Some(self.context.lineage())).filter(|_| !spec.allows("adopt"))
            {
                let detail = format!(
                    "The hook {reference} exists, and belongs to {owner}. To replace it, set `adopt = true`."
                );
                return Err(Diagnostic::error(
                    Code::DuplicateObject,
                    "Object has another owner",
                    detail,
                )
                .into());
            }
            let has_failed = matches!(
                readiness::of(&live.whole, Expectation::Nothing),
                ReadyState::Failed(_)
            );
            let is_this_run = live.whole.annotation(RUN) == spec.manifest.annotation(RUN);
            let is_work = matches!(reference.kind.built_in(), "Job" | "Pod");
            if is_this_run && is_work && !has_failed && !live.terminating {
                let written = Written {
                    form: SpecForm::Normalized,
                    spec,
                    reference,
                    live: &live.marked_like(&[&spec.manifest]),
                    planned_object: None,
                };
                return Ok(written.into_object(planned, pin));
            }
            delete_live(self.cluster, spec, live, "Background", self.context).await?;
        }
        let request = ApplyRequest {
            write: Write::Create,
            spec: spec.stored,
            write_only: WriteOnly::NONE,
            ignored: &[],
            prior: None,
            live: None,
            planned_attributes: spec.stored,
            planned_private: private,
            planned_hidden: &Value::NULL,
            context: self.context,
        };
        write::apply(self.cluster, SpecForm::Normalized, &request).await
    }

    /// Deletes those of the objects that this state made, the last first. `stored` has the settings.
    async fn remove_all(&self, stored: &Value, manifests: &[Value]) -> Result<(), ApplyFailure> {
        for manifest in manifests.iter().rev() {
            let stored = with_manifest(stored, manifest);
            let spec = Spec::read(SpecForm::Normalized, &stored);
            let reference = spec.known_reference()?;
            let live = fetch_any(self.cluster, reference, &reference.version).await?;
            if let Some(live) =
                live.filter(|it| it.lineage.as_ref() == Some(self.context.lineage()))
            {
                delete_live(self.cluster, &spec, live, "Background", self.context).await?;
            }
        }
        Ok(())
    }
}

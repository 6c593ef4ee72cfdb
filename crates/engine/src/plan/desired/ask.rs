//! Asks a provider how one desired object must change, and puts its answer to the rules.

use std::borrow::Cow;
use std::sync::Arc;

use groundplan_core::{Address, Path, Result, Value};
use groundplan_sdk::{
    Desired, Object, PlanRequest, Planned, PlannedAction, PlannedDelete, Reading, ResourceType,
};
use groundplan_state::{Record, Status};

use super::triggers::is_triggered;
use crate::ignore_changes::{ignored_paths, use_current_values};
use crate::plan::builder::PlanBuilder;
use crate::plan::context::PlanContext;
use crate::plan::decide::desired::{Decision, Facts, Marks, Recorded, decide, replace_paths};
use crate::plan::ledger::Slot;
use crate::plan::observed::Observed;
use crate::plan::wave::DesiredObject;
use crate::vault::Vault;

/// What the provider and the rules made of one desired object.
pub(super) struct Answer {
    pub decision: Decision,
    pub planned: Planned,
    /// The desired spec after `ignore_changes`.
    pub spec: Value,
    /// Where `ignore_changes` put earlier values into the spec.
    pub ignored: Vec<Path>,
    /// The record, with the secrets of its object put back, unless that is gone.
    pub prior: Option<Arc<Record>>,
    /// Set when the decision is to replace the object.
    pub replacement: Option<Box<Replacement>>,
}

/// What the provider says about the old half of a replacement.
pub(super) struct Replacement {
    /// The paths that cannot change in place.
    pub paths: Vec<Path>,
    pub deletion: PlannedDelete,
}

/// Plans one object. It changes nothing, so all the objects of a wave can be asked about at once.
pub(super) async fn ask(
    context: &PlanContext<'_>,
    observed: &Observed<'_>,
    builder: &PlanBuilder<'_>,
    object: &DesiredObject<'_>,
) -> Result<Answer> {
    let block = object.block;
    let session = context.sessions.get(&object.instance.provider)?;
    let resource_type = session.resource(&block.schema.name)?;
    let is_gone = object.in_new_container || matches!(object.reading, Reading::Absent);
    let slot = object
        .slot
        .filter(|_| !is_gone)
        .map(|id| &observed.ledger()[id]);
    let mut prior = slot.map(|slot| unsealed(&slot.record, &context.vault));
    let mut may_differ = slot.is_some_and(|slot| slot.record.status == Status::Interrupted);
    // The record stands in for an object that was not read, so it must show what a refresh found.
    if matches!(object.reading, Reading::Unread)
        && let Some(prior) = &mut prior
        && let Some(refreshed) = slot.and_then(|slot| slot.record.refreshed.as_ref())
    {
        Arc::make_mut(prior).object.watched = Some(context.vault.unseal(refreshed));
        may_differ = true;
    }

    let mut spec = object.desired.spec.clone();
    let mut ignored = Vec::new();
    let prior_object = prior.as_ref().map(|record| &record.object);
    if let Some(prior) = prior_object {
        ignored = ignored_paths(block.schema, &block.resource.ignore_changes);
        let live = object.reading.live().map(|live| &live.attributes);
        // A plugin's recorded attributes have all its arguments, as they were last seen.
        let recorded = block.schema.plugin.as_ref().map(|_| &prior.attributes);
        use_current_values(&mut spec, &ignored, prior, live.or(recorded));
    }
    let adjusted = (!ignored.is_empty()).then(|| Desired {
        spec: spec.clone(),
        ..object.desired.clone()
    });
    let state = observed.state();
    let request = PlanRequest {
        desired: adjusted.as_ref().unwrap_or(&object.desired),
        ignored: &ignored,
        prior: prior_object,
        reading: &object.reading,
        interrupted: may_differ,
        // A plugin is not asked to update what is half made.
        replace: slot.is_some_and(|slot| {
            slot.record.plugin.is_some() && slot.record.status == Status::Tainted
        }),
        lineage: state.created.map(|_| &state.lineage),
    };
    let planned = resource_type.plan(request).await?;

    let mut recorded = None;
    if let Some(slot) = slot
        && let Some(prior) = prior_object
    {
        recorded = Some(record_facts(context, resource_type, object, slot, prior));
    }
    let facts = Facts {
        answer: planned.action.clone(),
        recorded,
        exists: object.reading.live().is_some(),
        in_new_container: object.in_new_container,
        marks: Marks {
            prevent_destroy: object.instance.prevent_destroy,
            guard: object.desired.guard,
            keep: object.desired.keep,
        },
        may_be_left_behind: block.resource.is_kept,
        is_requested: is_requested(&context.options.replace, object),
        is_triggered: is_triggered(object.instance, observed.ledger(), builder),
        missing_secret: missing_secret(context, object, &planned.action),
    };
    let decision = decide(&facts).map_err(|refusal| refusal.explain(&object.address))?;
    if decision.leaves_behind {
        let request = PlanRequest {
            desired: &object.desired,
            ignored: &[],
            prior: None,
            reading: &Reading::Absent,
            interrupted: false,
            replace: false,
            ..request
        };
        return Ok(Answer {
            decision,
            planned: resource_type.plan(request).await?,
            spec: object.desired.spec.clone(),
            ignored: Vec::new(),
            prior: None,
            replacement: None,
        });
    }
    let Some(old) = prior_object.filter(|_| decision.action.is_replace()) else {
        return Ok(Answer {
            decision,
            planned,
            spec,
            ignored,
            prior,
            replacement: None,
        });
    };

    // The new object has no earlier values for `ignore_changes` to keep.
    let request = PlanRequest {
        desired: &object.desired,
        ignored: &[],
        replace: true,
        ..request
    };
    let anew = resource_type.plan(request).await?;
    let replacement = Replacement {
        paths: replace_paths(&planned.action),
        deletion: resource_type
            .plan_delete(old, object.reading.live())
            .await?,
    };
    Ok(Answer {
        decision,
        planned: Planned {
            preview: anew.preview.or(planned.preview),
            place: anew.place.or(planned.place),
            ..anew
        },
        spec: object.desired.spec.clone(),
        ignored: Vec::new(),
        prior,
        replacement: Some(Box::new(replacement)),
    })
}

/// Most records have no secrets, and are not copied.
fn unsealed(record: &Arc<Record>, vault: &Vault) -> Arc<Record> {
    match vault.unsealed_object(&record.object) {
        Cow::Borrowed(_) => record.clone(),
        Cow::Owned(object) => Arc::new(Record {
            object,
            ..Record::clone(record)
        }),
    }
}

fn record_facts(
    context: &PlanContext,
    resource_type: &dyn ResourceType,
    object: &DesiredObject,
    slot: &Slot,
    prior: &Object,
) -> Recorded {
    let status = slot.record.status;
    let readiness = resource_type.readiness();
    Recorded {
        status,
        marks: Marks::of(&slot.record),
        is_imported: slot.imported.is_some(),
        // The provider is not asked about the many objects that are known to be ready.
        must_wait: !status.is_ready() && readiness.is_some_and(|it| it.must_wait(prior)),
        overlap: slot.overlap_with(
            object.desired.identity.as_ref(),
            object.block.create_before_destroy,
            context.project.providers(),
        ),
    }
}

fn is_requested(replace: &[Address], object: &DesiredObject) -> bool {
    replace.contains(&object.address) || replace.contains(&object.instance.address)
}

/// The first secret that the object's spec lacks, if it would be written.
///
/// Without a refresh nothing has shown the secrets of the live system, so apply may still find it.
fn missing_secret(
    context: &PlanContext,
    object: &DesiredObject,
    answer: &PlannedAction,
) -> Option<Path> {
    if *answer == PlannedAction::NoOp || context.options.skip_refresh {
        return None;
    }
    let spec = context.vault.unseal(&object.desired.spec);
    spec.paths_where(&Value::is_withheld).into_iter().next()
}

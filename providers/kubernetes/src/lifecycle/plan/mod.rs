//! Decides what must happen to one object: nothing, or a create, an update or a replacement.

mod comparison;
mod consent;
mod context;
mod display;

use groundplan_core::{Path, Result, Value};
use groundplan_sdk::{Note, PlanRequest, Planned, PlannedAction, Preview, Reading};

use self::comparison::{Comparison, compare};
use self::context::PlanContext;
use self::display::UpdateDisplay;
use super::ManagedCluster;
use super::check::{Checked, DryRun};
use super::live::detail_of;
use crate::api::Snapshot;
use crate::diff::immutable::paths_forcing_replacement;
use crate::diff::merge::Merged;
use crate::diff::preview::list_fields;
use crate::manifest::spec::{Spec, SpecForm};
use crate::tree::{Tree, path};

/// The plan for a bundle's object that is just as its record has it, and is still wanted so.
///
/// [`plan`] would give the same, after parsing both specs.
pub fn unchanged(form: SpecForm, request: &PlanRequest<'_>) -> Option<Planned> {
    let prior = request.prior?;
    let live = request.reading.live()?;
    let marked = detail_of(live)?.lineage.as_ref();
    let is_unchanged = form == SpecForm::Normalized
        && !request.replace
        && !request.interrupted
        && request.desired.spec == prior.spec
        && live.watched() == prior.watched()
        && (marked.is_none() || marked == request.lineage);
    is_unchanged.then(|| Planned {
        attributes: request.desired.spec.clone(),
        ..Planned::default()
    })
}

/// Plans one desired object.
pub async fn plan(
    managed: &ManagedCluster,
    form: SpecForm,
    request: &PlanRequest<'_>,
) -> Result<Planned> {
    let mut context = PlanContext {
        managed,
        cluster: managed.known_cluster().await?,
        request,
        form,
        spec: Spec::read(form, &request.desired.spec),
        recorded: request.prior.map(|prior| Spec::recorded(&prior.spec)),
    };
    let mut planned = decide(&mut context).await?;
    context.report_if_unreadable(&mut planned).await?;
    Ok(planned)
}

async fn decide(context: &mut PlanContext<'_>) -> Result<Planned> {
    let request = context.request;
    let exists = match request.reading {
        Reading::Present(_) => true,
        Reading::Absent => false,
        Reading::Unread => request.prior.is_some(),
    };
    if exists && !request.replace && is_untouched(context) {
        return Ok(context.no_change());
    }
    context.read_whole().await?;
    context.settle_nulls().await?;
    if request.replace {
        plan_replacement(context).await
    } else if !exists {
        plan_create(context, DryRun::Create).await
    } else if context.spec.reference.is_none() {
        plan_unknown_name(context).await
    } else {
        plan_existing(context).await
    }
}

/// Whether neither the manifest nor the object has changed. This common case needs no diff.
fn is_untouched(context: &PlanContext) -> bool {
    let PlanContext { request, spec, .. } = context;
    let (Some(prior), Some(recorded)) = (request.prior, &context.recorded) else {
        return false;
    };
    let live = request.reading.live();
    let is_finished_job = live.is_some_and(|live| detail_of(live).is_none());
    if is_finished_job {
        return true;
    }
    !request.interrupted
        && recorded.manifest == spec.manifest
        && recorded.ignored == spec.ignored
        && recorded.computed == spec.computed
        && live.is_none_or(|live| live.watched() == prior.watched())
        && !context.is_marked_by_another_state()
}

/// `planned`, showing a change from `before` to the desired manifest.
fn shown_from(before: Value, context: &PlanContext, planned: Planned) -> Planned {
    let after = context.spec.manifest.clone();
    Planned {
        preview: Some(Preview { before, after }),
        ..planned
    }
}

async fn plan_create(context: &PlanContext<'_>, dry_run: DryRun<'_>) -> Result<Planned> {
    let checked = context.check(dry_run).await?;
    let obstacles = context.obstacles(None, &checked).await?;
    let mut planned = context.writing(PlannedAction::Create, checked).await?;
    planned.obstacles = obstacles;
    Ok(shown_from(Value::NULL, context, planned))
}

/// Plans the new object of a replacement that the engine has decided on.
async fn plan_replacement(context: &PlanContext<'_>) -> Result<Planned> {
    let mut planned = plan_create(context, DryRun::Replace).await?;
    planned.notes = display::replacement_notes(&context.kind());
    Ok(shown_from(compare(context).await?.before, context, planned))
}

/// Asks the engine for a replacement, which `fields` force. There is at least one.
async fn require_replacement(context: &PlanContext<'_>, fields: Vec<Path>) -> Result<Planned> {
    consent::check_replacement(context, &fields[0])?;
    let action = PlannedAction::Replace(fields);
    context.writing(action, Checked::default()).await
}

/// Plans a recorded object whose name is unknown.
///
/// If only the name is unknown, the object is replaced. If the whole manifest is, it most likely
/// keeps its name, so it is updated.
async fn plan_unknown_name(context: &PlanContext<'_>) -> Result<Planned> {
    if context.spec.manifest.dig("metadata.name").is_some() {
        return require_replacement(context, vec![path("metadata.name")]).await;
    }
    let checked = Checked::skipped("it is known only after apply");
    let planned = context.writing(PlannedAction::Update, checked).await?;
    let before = context.recorded.as_ref().map(|old| old.manifest.clone());
    Ok(shown_from(before.unwrap_or_default(), context, planned))
}

/// Plans an object that exists and may differ from its manifest.
async fn plan_existing(context: &PlanContext<'_>) -> Result<Planned> {
    let comparison = compare(context).await?;
    let Comparison { live, merged, .. } = &comparison;
    let mut notes = Vec::new();
    if let Some(live) = live {
        notes.extend(consent::check_takeover(context, live)?);
    }

    let body = comparison.object();
    let immutable = paths_forcing_replacement(&context.kind(), &merged.changes, body, &merged.sent);
    if !immutable.is_empty() {
        return require_replacement(context, immutable).await;
    }
    if !merged.leftovers.is_empty() {
        let fields = list_fields(&merged.leftovers, body);
        let text = format!("Not in the manifest, and left as it is: {fields}.");
        notes.push(display::information(text));
    }

    if merged.changes.is_empty() {
        if let Some(live) = live
            && context.request.prior.is_none()
        {
            let planned = plan_unchanged_import(context, live, merged).await?;
            return Ok(Planned { notes, ..planned });
        }
        if !must_write_anyway(context, &comparison) {
            return Ok(context.no_change());
        }
    }
    notes.extend(consent::check_conflicts(context, merged)?);
    plan_update(context, comparison, notes).await
}

/// Whether an object needs a write although none of its values is known to change.
fn must_write_anyway(context: &PlanContext, comparison: &Comparison) -> bool {
    let manifest = &context.spec.manifest;
    let is_new_version = context
        .recorded
        .as_ref()
        .is_some_and(|old| old.manifest.get("apiVersion") != manifest.get("apiVersion"));
    context.request.interrupted
        || comparison.watches_more
        || is_new_version
        || context.is_marked_by_another_state()
        || !manifest.is_wholly_known()
}

/// Plans an import that changes no value. The server must still accept the write that marks the
/// object as this state's.
async fn plan_unchanged_import(
    context: &PlanContext<'_>,
    live: &Snapshot,
    merged: &Merged,
) -> Result<Planned> {
    let mut checked = context.check(DryRun::Update(live, merged)).await?;
    checked.unchecked = None;
    let mut planned = context.writing(PlannedAction::NoOp, checked).await?;
    planned.attributes = context.no_change().attributes;
    Ok(shown_from(context.spec.manifest.clone(), context, planned))
}

async fn plan_update(
    context: &PlanContext<'_>,
    comparison: Comparison,
    mut notes: Vec<Note>,
) -> Result<Planned> {
    let dry_run = match &comparison.live {
        Some(live) => DryRun::Update(live, &comparison.merged),
        None => DryRun::Create,
    };
    let mut checked = context.check(dry_run).await?;
    let update = (comparison.object(), &comparison.merged);
    let obstacles = context.obstacles(Some(update), &checked).await?;
    let display = UpdateDisplay::new(context, comparison, checked.result.take());
    notes.extend(display.note(context, checked.unchecked.is_none()));
    let planned = context.writing(PlannedAction::Update, checked).await?;
    Ok(Planned {
        preview: Some(display.preview),
        obstacles,
        notes,
        ..planned
    })
}

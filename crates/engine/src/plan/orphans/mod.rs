//! Plans the records that no desired object claimed: each is deleted or forgotten.
//!
//! `facts` gathers what the rules need to know, and `add` writes their decisions into the plan.
//! `reach` says what goes with the deleted and the replaced objects, and `guards` whether it may.
//! `outgoing` marks the objects that give way to others.

mod add;
mod facts;
mod guards;
mod identifying;
mod outgoing;
mod reach;

use std::collections::{HashMap, HashSet};

use groundplan_core::{Address, Code, Diagnostic, Identity, Result};
use groundplan_model::Reason;
use groundplan_sdk::{PlannedDelete, Reading};

use self::guards::Guards;
use self::reach::{Loss, Reach};
use super::builder::{DriftOutcome, PlanBuilder};
use super::context::PlanContext;
use super::decide::orphan::{Fate, decide_deletion, fate};
use super::ledger::SlotId;
use super::observed::Observed;
use super::walk::Walked;
use crate::sessions::concurrently;
use crate::work::{PutId, PutKind, Work};

/// `renewed` has the identities of the objects that the plan creates or replaces.
pub(super) async fn plan(
    context: &PlanContext<'_>,
    walked: &Walked<'_>,
    renewed: &HashSet<Identity>,
    observed: &mut Observed<'_>,
    builder: &mut PlanBuilder<'_>,
) {
    let orphans = observed.unclaimed();
    if orphans.is_empty() && renewed.is_empty() && builder.work().removals.is_empty() {
        return;
    }
    let reach = find_reach(context, renewed, observed, builder, &orphans).await;
    if builder.has_errors() {
        return;
    }
    let mut to_delete = Vec::new();
    let mut before_container = Vec::new();
    for slot in orphans
        .into_iter()
        .filter(|slot| !observed.is_skipped(*slot))
    {
        let ledger = observed.ledger();
        let loss = reach.of_record(ledger, slot);
        let retention = facts::retention(context, observed, slot);
        let container = facts::container(context, &ledger[slot], loss.is_some());
        match (fate(retention, container), loss) {
            (Fate::Forget(reason), _) => add::forget(context, observed, builder, slot, reason),
            (Fate::Delete, _) => to_delete.push(slot),
            (Fate::DeleteBeforeContainer, Some(Loss::Deleted(cause))) if !ledger[cause].claimed => {
                before_container.push(slot);
            }
            // Its container is gone, or gives way to another before it could be reached.
            (Fate::DeleteBeforeContainer, _) => {
                add::forget(context, observed, builder, slot, Reason::Container);
            }
        }
    }
    builder.report(observed.read_records(&to_delete).await);
    to_delete.extend(read_or_forget(context, observed, builder, before_container).await);
    to_delete.retain(|slot| !observed.is_skipped(*slot));
    if builder.has_errors() {
        return;
    }
    forget_left_out(context, observed, builder, &reach);
    delete_all(context, walked, observed, builder, to_delete).await;
    let guards = Guards {
        context,
        walked,
        observed,
        work: builder.work(),
        reach: &reach,
        renewed,
    };
    builder.report(guards.check());
    outgoing::taint(context, observed, builder);
}

/// Works out what goes with the replaced objects, and with the orphans that are not kept.
///
/// Only the outermost of those orphans are read, since what lives in them may be out of order.
async fn find_reach(
    context: &PlanContext<'_>,
    renewed: &HashSet<Identity>,
    observed: &mut Observed<'_>,
    builder: &mut PlanBuilder<'_>,
    orphans: &[SlotId],
) -> Reach {
    let ledger = observed.ledger();
    let mut doomed = orphans.to_vec();
    doomed.retain(|slot| {
        facts::retention(context, observed, *slot)
            .reason_to_forget()
            .is_none()
    });
    let replaced = builder
        .work()
        .deleted()
        .filter_map(|at| ledger.stored_at(at));
    let deleted: Vec<SlotId> = replaced.chain(doomed.iter().copied()).collect();
    let mut reach = Reach::new(ledger, &deleted, renewed);

    doomed.retain(|slot| reach.of_record(ledger, *slot).is_none());
    builder.report(observed.read_records(&doomed).await);
    reach.revise(observed);
    reach
}

/// What lives in a deleted object goes with it, even if the plan was to leave it out.
fn forget_left_out(
    context: &PlanContext,
    observed: &Observed,
    builder: &mut PlanBuilder,
    reach: &Reach,
) {
    let ledger = observed.ledger();
    for (id, slot) in ledger.slots() {
        let is_left_out = !slot.claimed && !observed.selection().has(&slot.address);
        if is_left_out && reach.of_record(ledger, id).is_some() {
            add::forget(context, observed, builder, id, Reason::Container);
        }
    }
}

/// Reads objects whose containers are about to go, and returns those that can be deleted first.
///
/// The others are forgotten. A failure to read is only a warning, since a cluster that is broken
/// must still be able to go.
async fn read_or_forget(
    context: &PlanContext<'_>,
    observed: &mut Observed<'_>,
    builder: &mut PlanBuilder<'_>,
    mut to_read: Vec<SlotId>,
) -> Vec<SlotId> {
    let failures = observed.read_records(&to_read).await;
    to_read.retain(|slot| !observed.is_skipped(*slot));
    let is_reachable =
        |slot: &SlotId| context.options.skip_refresh || observed.kept_reading(*slot).is_some();
    let (reachable, failed): (Vec<_>, Vec<_>) = to_read.into_iter().partition(is_reachable);
    if let Some(failure) = failures.0.first() {
        builder.report([leftovers_warning(observed, &failed, failure)]);
    }
    for slot in failed {
        add::forget(context, observed, builder, slot, Reason::Container);
    }
    reachable
}

fn leftovers_warning(observed: &Observed, slots: &[SlotId], failure: &Diagnostic) -> Diagnostic {
    let addresses = slots.iter().map(|slot| &observed.ledger()[*slot].address);
    let lines: String = addresses.map(|address| format!("\n  {address}")).collect();
    let detail = format!(
        "These cannot be deleted before what they live in, so what they made outside it, such as a \
         load balancer or a volume, may stay:{lines}\n{}: {}",
        failure.summary, failure.detail
    );
    Diagnostic::warning(Code::LeftBehind, "Something may be left behind", detail)
}

async fn delete_all(
    context: &PlanContext<'_>,
    walked: &Walked<'_>,
    observed: &Observed<'_>,
    builder: &mut PlanBuilder<'_>,
    slots: Vec<SlotId>,
) {
    let ledger = observed.ledger();
    let is_gone = |slot: &SlotId| matches!(observed.reading(*slot), Reading::Absent);
    let (gone, present): (Vec<_>, Vec<_>) = slots.into_iter().partition(is_gone);
    for id in gone {
        let slot = &ledger[id];
        builder.note_drift(
            slot,
            &slot.address,
            &Reading::Absent,
            DriftOutcome::Recorded,
        );
        builder.refresh(slot, None);
    }

    let calls = present
        .iter()
        .map(|slot| ask(context, walked, observed, *slot));
    let answers = concurrently(calls).await;
    let mut creates = creates_without_record(builder.work());
    for (slot, answer) in present.into_iter().zip(answers) {
        let address = &ledger[slot].address;
        match (answer, creates.remove(address)) {
            (Ok((_, deletion)), Some(put)) => {
                add::replace(context, observed, builder, slot, put, deletion);
            }
            (Ok((_, deletion)), None) if deletion.keep => {
                add::forget(context, observed, builder, slot, Reason::Kept);
            }
            (Ok((reason, deletion)), None) => {
                add::delete(context, observed, builder, slot, reason, deletion);
            }
            (Err(errors), _) => {
                let project = context.project;
                builder.report(project.locate(errors, project.block_of(address), address, None));
            }
        }
    }
}

/// Puts a deletion to the rules, and then to its provider. Returns its reason and its description.
async fn ask(
    context: &PlanContext<'_>,
    walked: &Walked<'_>,
    observed: &Observed<'_>,
    id: SlotId,
) -> Result<(Option<Reason>, PlannedDelete)> {
    let slot = &observed.ledger()[id];
    let facts = facts::deletion(context, walked, observed, id);
    let reason = decide_deletion(&facts).map_err(|refusal| refusal.explain(&slot.address))?;
    let prior = context.vault.unseal_object(&slot.record.object);
    let session = context.sessions.get(&slot.record.provider)?;
    let resource_type = session.resource(&slot.stored_at.type_name)?;
    let deletion = resource_type
        .plan_delete(&prior, observed.reading(id).live())
        .await?;
    Ok((reason, deletion))
}

/// The creates of objects that claimed no record. An orphan at the same address is replaced by one.
fn creates_without_record(work: &Work) -> HashMap<Address, PutId> {
    work.puts
        .with_ids()
        .filter(|(_, put)| put.kind == PutKind::Create && work.stored_at(put.expectation).is_none())
        .map(|(id, put)| (put.address.clone(), id))
        .collect()
}

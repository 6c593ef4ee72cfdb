//! Gathers what the rules need to know about an orphan.

use groundplan_config::Removal;
use groundplan_core::Address;
use groundplan_model::PlanMode;

use crate::plan::context::PlanContext;
use crate::plan::decide::orphan::{BlockFacts, Container, DeletionFacts, Removed, Retention};
use crate::plan::ledger::{Slot, SlotId};
use crate::plan::observed::Observed;
use crate::plan::walk::Walked;
use crate::project::Project;

/// The `removed` block that covers an address, if there is one.
pub(super) fn removed_block<'a>(project: &'a Project, address: &Address) -> Option<&'a Removal> {
    let mut removals = project.config.removals.iter();
    removals.find(|removal| removal.from.contains(address))
}

fn removed(project: &Project, address: &Address) -> Option<Removed> {
    if removed_block(project, address)?.destroy {
        Some(Removed::Destroy)
    } else {
        Some(Removed::Forget)
    }
}

pub(super) fn retention(context: &PlanContext, observed: &Observed, id: SlotId) -> Retention {
    let slot = &observed.ledger()[id];
    let item = context.project.block_of(&slot.address);
    let resource = item.and_then(|item| context.project.resource(item));
    Retention {
        removed: removed(context.project, &slot.address),
        keep: observed.protection(id).keep || resource.is_some_and(|it| it.is_kept),
        found: slot.record.object.found,
    }
}

/// `goes` says whether the orphan is in the reach of the plan's deletions.
pub(super) fn container(context: &PlanContext, slot: &Slot, goes: bool) -> Container {
    if !goes {
        return Container::Stays;
    }
    Container::Goes {
        reaches_outside: reaches_outside(context, slot),
    }
}

/// An object whose provider block is gone cannot be asked, and counts as having no such effects.
fn reaches_outside(context: &PlanContext, slot: &Slot) -> bool {
    let Ok(session) = context.sessions.get(&slot.record.provider) else {
        return false;
    };
    let resource_type = session.resource(&slot.stored_at.type_name).ok();
    let occupant = resource_type.and_then(|resource_type| resource_type.occupant());
    occupant.is_some_and(|occupant| occupant.reaches_outside(&slot.record.object))
}

pub(super) fn deletion(
    context: &PlanContext,
    walked: &Walked,
    observed: &Observed,
    id: SlotId,
) -> DeletionFacts {
    let project = context.project;
    let slot = &observed.ledger()[id];
    let address = &slot.address;
    let item = project.block_of(address);
    let resource = item.and_then(|item| project.resource(item));
    let prevent_destroy = item.and_then(|item| walked.evaluation.prevents_destroy(item, address));
    DeletionFacts {
        is_destroy: context.options.mode == PlanMode::Destroy,
        is_deposed: address.deposed.is_some(),
        removed: removed(project, address),
        guard: observed.protection(id).guard,
        recorded_prevent_destroy: slot.record.prevent_destroy,
        key: address.key.clone(),
        block: resource.map(|resource| BlockFacts {
            prevent_destroy: prevent_destroy.unwrap_or(slot.record.prevent_destroy),
            repetition: resource.repetition,
            has_module: walked
                .evaluation
                .evaluator()
                .has_module_instance(&address.module),
            has_instance: walked.instances.contains_key(&address.instance()),
        }),
    }
}

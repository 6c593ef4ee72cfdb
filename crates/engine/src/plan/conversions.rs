//! Objects that a `moved` block gives another type.
//!
//! The new type's provider makes a record from the old one. Apply stores that and drops the old
//! one in a single write, and from there on the object is planned like any other.

use groundplan_config::Instance;
use groundplan_core::{Address, Code, Diagnostic, Diagnostics, Result};
use groundplan_sdk::{ConvertRequest, Reading};
use groundplan_state::Record;

use super::builder::{Basis, PlanBuilder};
use super::context::PlanContext;
use super::ledger::Slot;
use super::observed::Observed;
use super::walk::{Block, Walk};
use super::wave::selected_instances;
use crate::project::Project;
use crate::sessions::concurrently;

/// Converts the records that move to a wave's instances from other types.
pub(super) async fn convert_records(
    context: &PlanContext<'_>,
    walk: &mut Walk<'_>,
    observed: &mut Observed<'_>,
    builder: &mut PlanBuilder<'_>,
    blocks: &[Block<'_>],
) {
    let project = context.project;
    if project.config.moves.is_empty() {
        return;
    }
    let ledger = observed.ledger();
    let mut moving = Vec::new();
    for (block, instance) in selected_instances(observed, blocks) {
        if let Some(id) = ledger.at(&instance.address)
            && ledger[id].stored_at.type_name != instance.address.type_name
        {
            moving.push((block, instance, id));
        }
    }
    let calls = moving
        .iter()
        .map(|(block, instance, id)| ask(context, block, instance, &ledger[*id]));
    let answers = concurrently(calls).await;
    for ((block, instance, id), answer) in moving.into_iter().zip(answers) {
        let record = match answer {
            Ok(record) => record,
            Err(errors) => {
                let errors = project.locate(errors, Some(block.item), &instance.address, None);
                walk.fail(block.item, errors);
                continue;
            }
        };
        let old = &observed.ledger()[id];
        builder.expect(Basis::of_record(&old.stored_at, old, &Reading::Unread));
        builder.refresh(old, None);
        observed.convert(id, record);
        builder.add_import(block.item, &observed.ledger()[id]);
    }
}

async fn ask(
    context: &PlanContext<'_>,
    block: &Block<'_>,
    instance: &Instance,
    slot: &Slot,
) -> Result<Record> {
    let from = &slot.stored_at;
    let session = context.sessions.get(&instance.provider)?;
    let resource_type = session.resource(&block.schema.name)?;
    let providers = context.project.providers();
    let built_in = providers.source(providers.name_for(from));
    let source = slot.record.plugin.as_deref().or(built_in);
    let (Some(convertible), Some(from_source), None) =
        (resource_type.convertible(), source, &from.object)
    else {
        let detail = format!("{from} cannot become {}.", instance.address);
        return Err(Diagnostic::error(Code::InvalidMove, "Unsupported move", detail).into());
    };
    let request = ConvertRequest {
        from_source,
        from_type: &from.type_name,
        from_version: slot.record.schema_version,
        object: &context.vault.unseal_object(&slot.record.object),
        config: &instance.config,
    };
    let object = convertible.convert(request).await?;
    Ok(Record {
        provider: instance.provider.clone(),
        plugin: block.schema.plugin.clone(),
        schema_version: block.schema.version,
        object: context.vault.seal_object(&object),
        refreshed: None,
        ..Record::clone(&slot.record)
    })
}

/// An error for each selected record that is to change its type, and has not been converted.
pub(super) fn unconverted(project: &Project, observed: &Observed) -> Diagnostics {
    let mut errors = Diagnostics::new();
    for (_, slot) in observed.ledger().slots() {
        if observed.selection().has(&slot.address)
            && let Some(to) = project.moved_to_other_type(&slot.stored_at)
        {
            errors.push(cannot_move(&slot.stored_at, &to));
        }
    }
    errors
}

fn cannot_move(from: &Address, to: &Address) -> Diagnostic {
    let detail = format!(
        "A `moved` block makes {from} into {to}. That takes an ordinary plan, and an instance at \
         that address which has no object yet. Apply such a plan first, or remove the block."
    );
    Diagnostic::error(Code::InvalidMove, "Cannot move to another type", detail).about(from)
}

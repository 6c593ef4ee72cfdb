//! Objects that are imported by id. Each gets a record first, and is then planned like any other.

use groundplan_config::Instance;
use groundplan_core::{Address, Code, Diagnostic, Diagnostics, Result};
use groundplan_sdk::{ImportRequest, Imported, no_import_by_identity};
use groundplan_state::Record;

use super::context::PlanContext;
use super::observed::Observed;
use super::options::Import;
use super::walk::{Block, PendingImport, Walk, Walked};
use super::wave::selected_instances;
use crate::project::Project;
use crate::sessions::concurrently;

/// Gives records to the objects that a wave's instances import.
pub(super) async fn add_records(
    context: &PlanContext<'_>,
    walk: &mut Walk<'_>,
    observed: &mut Observed<'_>,
    blocks: &[Block<'_>],
) {
    if !walk.has_pending_imports() {
        return;
    }
    let mut importing = Vec::new();
    for (block, instance) in selected_instances(observed, blocks) {
        if let Some(pending) = walk.take_import(&instance.address) {
            importing.push((block, instance, pending));
        }
    }
    let calls = importing
        .iter()
        .map(|(block, instance, pending)| ask(context, block, instance, &pending.import));
    let answers = concurrently(calls).await;
    for ((block, instance, pending), answer) in importing.iter().zip(answers) {
        let import = &pending.import;
        let added =
            answer.and_then(|objects| add(context, observed, block, instance, import, objects));
        if let Err(errors) = added {
            let errors = errors.map(|error| at_import_block(error, pending));
            let errors = context
                .project
                .locate(errors, Some(block.item), &import.to, None);
            walk.fail(block.item, errors);
        }
    }
}

async fn ask(
    context: &PlanContext<'_>,
    block: &Block<'_>,
    instance: &Instance,
    import: &Import,
) -> Result<Vec<Imported>> {
    if import.identity.is_some() && block.schema.plugin.is_none() {
        return Err(no_import_by_identity());
    }
    let request = ImportRequest {
        id: &import.id,
        identity: import.identity.as_ref(),
        config: &instance.config,
        remembered: import.remembered.as_ref(),
        files: &context.project.files().for_provider(block.item),
    };
    let session = context.sessions.get(&instance.provider)?;
    session
        .importable(&block.schema.name)?
        .import(request)
        .await
}

fn add(
    context: &PlanContext,
    observed: &mut Observed,
    block: &Block,
    instance: &Instance,
    import: &Import,
    objects: Vec<Imported>,
) -> Result<()> {
    for Imported {
        key,
        is_shared,
        object,
    } in objects
    {
        let address = Address {
            object: key,
            ..import.to.clone()
        };
        let ledger = observed.ledger();
        if ledger.at(&address).is_some() || !observed.selection().has(&address) {
            continue;
        }
        // The id names the whole instance, so one of its many objects goes by its identity.
        let id = match &object.identity {
            Some(identity) if address.object.is_some() => identity.to_string(),
            _ => import.id.clone(),
        };
        if let Some(slot) = ledger.find(&address, object.identity.as_ref()) {
            if is_shared {
                continue;
            }
            let owner = &ledger[slot].address;
            let summary = "Object is managed already";
            let detail = format!("{id} is {owner} already. To rename it, use a `moved` block.");
            return Err(Diagnostic::error(Code::DuplicateObject, summary, detail).into());
        }
        let record = Record {
            provider: instance.provider.clone(),
            plugin: block.schema.plugin.clone(),
            schema_version: block.schema.version,
            object: context.vault.seal_object(&object),
            ..Record::default()
        };
        observed.add_import(&address, record, id);
    }
    Ok(())
}

fn at_import_block(error: Diagnostic, pending: &PendingImport) -> Diagnostic {
    match &pending.span {
        Some(span) => error.at(span),
        None => error,
    }
}

/// Refuses an import that would come to nothing, or that would lead to a deletion.
pub(super) fn check(project: &Project, walked: &Walked, observed: &Observed) -> Diagnostics {
    let mut errors = Diagnostics::new();
    for (to, pending) in &walked.imports {
        if !observed.selection().has(to) {
            continue;
        }
        let detail = if project.block_of(to).is_some() {
            let block = to.block();
            format!("The block {block} has no instance {to}. Check its count or for_each.")
        } else {
            format!(
                "There is no block for {to}. Write one, or run `plan -generate-config-out=FILE`."
            )
        };
        let error = Diagnostic::error(Code::ImportFailed, "Nothing to import to", detail);
        errors.push(at_import_block(error, pending));
    }
    for (_, slot) in observed.ledger().slots() {
        if slot.imported.is_some() && !slot.claimed {
            let summary = "Imported object is not in the configuration";
            let detail = "The import found this object, but its block describes something else, so \
                          the plan would delete it. Make the block match what exists.";
            errors
                .push(Diagnostic::error(Code::ImportFailed, summary, detail).about(&slot.address));
        }
    }
    errors
}

//! Data sources and ephemeral resources: read now, or left for apply.

use groundplan_config::Instance;
use groundplan_core::{Mode, Result, Value};
use groundplan_model::Reason;
use groundplan_sdk::DataRequest;

use super::context::PlanContext;
use super::walk::{Block, DataReading, View, Walk};
use crate::evaluation::{as_warnings, unknown_attributes};
use crate::sessions::concurrently;

/// What one instance gave.
struct InstanceValue {
    value: Value,
    /// Why it was not read, if it was not.
    deferred: Option<Reason>,
}

/// Reads the instances of a wave's data blocks, and lets references see them.
pub(super) async fn read(context: &PlanContext<'_>, walk: &mut Walk<'_>, blocks: &[Block<'_>]) {
    let mut reads = Vec::new();
    for block in blocks {
        let is_pending = walk.has_pending_dependency(block);
        for instance in &block.instances {
            reads.push(read_instance(context, block, instance, is_pending));
        }
    }
    let mut answers = concurrently(reads).await.into_iter();

    for block in blocks {
        let mut values = Vec::new();
        for (instance, answer) in block.instances.iter().zip(answers.by_ref()) {
            let address = &instance.address;
            let locate = |errors| {
                context
                    .project
                    .locate(errors, Some(block.item), address, None)
            };
            let answer = match answer.map_err(locate) {
                Ok(answer) => answer,
                Err(errors) if block.resource.is_in_check() => {
                    walk.report(as_warnings(errors));
                    unread(block, instance, None)
                }
                Err(errors) => {
                    walk.fail(block.item, errors);
                    continue;
                }
            };
            // A destroy or a refresh reads nothing at apply, so the value simply stays unknown.
            let deferred = answer.deferred.filter(|_| walk.view() == View::Planned);
            if address.mode == Mode::Ephemeral {
                if deferred.is_some() {
                    walk.defer_ephemeral(block.item);
                }
                values.push(answer.value);
                continue;
            }
            let redactor = &context.project.workspace().redactor;
            redactor.remember_input(&answer.value);
            walk.add_data(DataReading {
                item: block.item,
                address: address.clone(),
                value: context.vault.seal(&answer.value),
                deferred,
            });
            values.push(answer.value);
        }
        if !walk.has_failed(block.item) {
            walk.close_block(block, &values);
        }
    }
}

async fn read_instance(
    context: &PlanContext<'_>,
    block: &Block<'_>,
    instance: &Instance,
    has_pending_dependency: bool,
) -> Result<InstanceValue> {
    if !instance.config.is_wholly_known() {
        return Ok(unread(block, instance, Some(Reason::ConfigUnknown)));
    }
    if has_pending_dependency {
        return Ok(unread(block, instance, Some(Reason::DependencyPending)));
    }
    let session = context.sessions.get(&instance.provider)?;
    if instance.address.mode == Mode::Ephemeral {
        return Ok(InstanceValue {
            value: context.sessions.open_ephemeral(&session, instance).await?,
            deferred: None,
        });
    }
    let request = DataRequest {
        address: &instance.address,
        config: &instance.config,
        files: &context.project.files().for_provider(block.item),
    };
    let value = session
        .data_source(&block.schema.name)?
        .read(request)
        .await?;
    Ok(InstanceValue {
        value: value.marked_like(&instance.config),
        deferred: None,
    })
}

fn unread(block: &Block, instance: &Instance, deferred: Option<Reason>) -> InstanceValue {
    InstanceValue {
        value: unknown_attributes(&block.schema.block, &instance.config),
        deferred,
    }
}

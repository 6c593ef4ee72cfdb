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
                    walk.fail_to_evaluate(block.item, errors);
                    continue;
                }
            };
            // A destroy or a refresh reads nothing at apply, so the value simply stays unknown.
            // So it does while it waits for a hold to end.
            let is_read_later = walk.view() == View::Planned && !walk.waits_for_hold(block.item);
            let deferred = answer.deferred.filter(|_| is_read_later);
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
    let earlier = context
        .rollback()
        .and_then(|it| it.data.get(&instance.address));
    if let Some(value) = earlier.filter(|it| was_asked_for(&instance.config, it)) {
        return Ok(InstanceValue {
            value: value.clone(),
            deferred: None,
        });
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
        // The outputs that another stack is to have may be unknown in part.
        deferred: (!value.is_wholly_known()).then_some(Reason::DependencyPending),
        value: value.marked_like(&instance.config),
    })
}

/// Whether an earlier answer is to the same question. An answer repeats the arguments.
fn was_asked_for(config: &Value, answer: &Value) -> bool {
    let mut arguments = config.children().filter(|(_, it)| it.as_str().is_some());
    arguments.all(|(name, argument)| answer.child(&name) == Some(argument))
}

fn unread(block: &Block, instance: &Instance, deferred: Option<Reason>) -> InstanceValue {
    InstanceValue {
        value: unknown_attributes(&block.schema.block, &instance.config),
        deferred,
    }
}

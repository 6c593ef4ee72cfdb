//! Plans the objects that the configuration describes, a wave at a time.
//!
//! Each object is matched to its record and read. `ask` then gets its provider's answer and the
//! rules' decision, and `add` writes those into the plan.

mod add;
mod ask;
mod describe;
mod triggers;

use std::collections::HashSet;

use groundplan_core::Identity;

use super::builder::PlanBuilder;
use super::context::PlanContext;
use super::conversions;
use super::imports;
use super::observed::Observed;
use super::walk::{Walk, waves};
use super::wave::{self, DesiredObject, PlannedAttributes};
use crate::observe::{Question, observe};
use crate::sessions::concurrently;
use crate::work::PutKind;

/// Plans every desired object, and returns the identities that the plan renews.
///
/// An identity is renewed when its object is created or replaced. Whatever is recorded as living in
/// that object is then gone.
pub(super) async fn plan(
    context: &PlanContext<'_>,
    walk: &mut Walk<'_>,
    observed: &mut Observed<'_>,
    builder: &mut PlanBuilder<'_>,
) -> HashSet<Identity> {
    let mut renewed = HashSet::new();
    for items in waves(context.project) {
        let blocks = wave::open(context, walk, observed, items).await;
        imports::add_records(context, walk, observed, &blocks).await;
        conversions::convert_records(context, walk, observed, builder, &blocks).await;
        let mut objects = wave::expand(context, walk, observed, &blocks).await;
        claim_records(context, walk, observed, &renewed, &mut objects);
        let objects = read(context, walk, observed, builder, objects).await;

        let calls = objects
            .iter()
            .map(|each| ask::ask(context, observed, builder, each));
        let answers = concurrently(calls).await;
        let mut attributes = PlannedAttributes::new();
        for (object, answer) in objects.into_iter().zip(answers) {
            let answer = match answer {
                Ok(answer) => answer,
                Err(errors) => {
                    walk.fail(object.block.item, object.locate(context.project, errors));
                    continue;
                }
            };
            let siblings = attributes
                .entry(object.instance.address.clone())
                .or_default();
            siblings.push((
                object.desired.key.clone(),
                answer.planned.attributes.clone(),
            ));
            if answer.decision.put == Some(PutKind::Create) {
                let old = object
                    .slot
                    .and_then(|slot| observed.ledger()[slot].identity());
                let new = object.desired.identity.as_ref();
                renewed.extend(old.into_iter().chain(new).cloned());
            }
            add::add(context, walk, observed, builder, object, answer);
        }
        wave::close(context, walk, observed, &blocks, attributes);
    }
    renewed
}

/// Gives each object its record, and drops those that clash with another.
fn claim_records(
    context: &PlanContext,
    walk: &mut Walk,
    observed: &mut Observed,
    renewed: &HashSet<Identity>,
    objects: &mut Vec<DesiredObject>,
) {
    objects.retain_mut(
        |object| match observed.claim(&object.address, &object.desired) {
            Ok(slot) => {
                let container = object.desired.container.as_ref();
                object.in_new_container = container.is_some_and(|it| renewed.contains(it))
                    || context.casualties.vanishing.contains(&object.address);
                object.slot = slot;
                true
            }
            Err(_) if object.desired.is_shared => false,
            Err(errors) => {
                walk.fail(object.block.item, object.locate(context.project, errors));
                false
            }
        },
    );
}

/// Gives each object its reading, and drops those that cannot be read.
async fn read<'b>(
    context: &PlanContext<'_>,
    walk: &mut Walk<'_>,
    observed: &mut Observed<'_>,
    builder: &mut PlanBuilder<'_>,
    objects: Vec<DesiredObject<'b>>,
) -> Vec<DesiredObject<'b>> {
    let vault = &context.vault;
    let ledger = observed.ledger();
    // A value must match its digest in state, even if the configuration marks it differently now.
    for object in &objects {
        if let Some(slot) = object.slot {
            vault.learn(
                &object
                    .desired
                    .spec
                    .marked_like(&ledger[slot].record.object.spec),
            );
        }
    }
    let is_read =
        |object: &DesiredObject| !context.options.skip_refresh && !object.in_new_container;
    let (to_read, mut ready): (Vec<_>, Vec<_>) = objects.into_iter().partition(is_read);
    let questions: Vec<Question> = to_read
        .iter()
        .map(|object| Question {
            provider: &object.instance.provider,
            address: &object.address,
            recorded: object.slot.map(|slot| &ledger[slot].record.object),
            spec: Some(&object.desired.spec),
        })
        .collect();
    let readings = observe(&context.sessions, vault, &questions).await;

    for (object, reading) in to_read.into_iter().zip(readings) {
        match reading {
            Ok(reading) => {
                if let Some(slot) = object.slot {
                    observed.renew_credentials(slot, &reading);
                }
                ready.push(DesiredObject { reading, ..object });
            }
            Err(errors) => {
                if observed.skip_if_unreachable(&object.address, object.slot, &errors) {
                    builder.tokens_mut().add_provided(&object.desired);
                } else {
                    walk.fail(object.block.item, object.locate(context.project, errors));
                }
            }
        }
    }
    ready
}

//! Plans the objects that the configuration describes, a wave at a time.
//!
//! Each object is matched to its record and read. `ask` then gets its provider's answer and the
//! rules' decision, and `add` writes those into the plan.

mod add;
mod ask;
mod describe;
mod triggers;

use std::collections::HashSet;
use std::iter;

use groundplan_config::ItemId;
use groundplan_core::{Diagnostics, Identity, Value};
use groundplan_io::parallel;

use super::builder::PlanBuilder;
use super::context::PlanContext;
use super::conversions;
use super::holds::Holds;
use super::imports;
use super::observed::Observed;
use super::options::HoldUse;
use super::rollback::Returning;
use super::walk::{Block, Walk, waves};
use super::wave::{self, DesiredObject, PlannedAttributes};
use crate::observe::{Question, observe};
use crate::sessions::concurrently;
use crate::work::PutKind;

/// Answers are large, so those of a huge wave are not all held at once.
const OBJECTS_AT_A_TIME: usize = 2048;

/// The parts of a plan that its desired objects go through.
pub(super) struct Planner<'p, 'a> {
    pub context: &'p PlanContext<'a>,
    pub walk: &'p mut Walk<'a>,
    pub observed: &'p mut Observed<'a>,
    pub builder: &'p mut PlanBuilder<'a>,
    pub holds: &'p mut Holds,
    pub returning: Option<&'p mut Returning<'a>>,
}

impl Planner<'_, '_> {
    /// Plans every desired object, and returns the identities that the plan renews.
    ///
    /// An identity is renewed when its object is created or replaced. Whatever is recorded as
    /// living in that object is then gone.
    pub async fn plan(mut self) -> HashSet<Identity> {
        let context = self.context;
        let mut renewed = HashSet::new();
        for items in waves(context.project) {
            let blocks = wave::open(context, self.walk, self.observed, items.clone()).await;
            let mut attributes = PlannedAttributes::new();
            let objects = self
                .objects(&items, &blocks, &renewed, &mut attributes)
                .await;

            let mut objects = objects.into_iter().peekable();
            while objects.peek().is_some() {
                let some = objects.by_ref().take(OBJECTS_AT_A_TIME).collect();
                self.decide(some, &mut renewed, &mut attributes).await;
            }
            drop(objects);
            self.observed.find_secrets_of_bystanders(&blocks).await;
            wave::close(context, self.walk, self.observed, &blocks, attributes);
        }
        renewed
    }

    /// The objects of a wave that are to be planned, each with its record and its reading.
    async fn objects<'b>(
        &mut self,
        items: &[ItemId],
        blocks: &'b [Block<'b>],
        renewed: &HashSet<Identity>,
        attributes: &mut PlannedAttributes,
    ) -> Vec<DesiredObject<'b>> {
        let context = self.context;
        let Self {
            walk,
            observed,
            builder,
            holds,
            returning,
            ..
        } = self;
        holds.leave_waiting(walk, observed, blocks);
        imports::add_records(context, walk, observed, blocks).await;
        conversions::convert_records(context, walk, observed, builder, blocks).await;
        let mut objects = match returning {
            Some(returning) => returning.expand(walk, observed, items, blocks).await,
            None => wave::expand(context, walk, observed, blocks).await,
        };
        claim_records(context, walk, observed, renewed, &mut objects);
        share_recorded_specs(observed, &mut objects);

        // What refers to an object that is held before it exists goes by how it would be.
        let absent = holds.take_held(context, walk, observed, builder, &mut objects);
        let calls = absent
            .iter()
            .map(|it| ask::ask(context, observed, builder, it));
        for (object, answer) in absent.iter().zip(concurrently(calls).await) {
            let planned = answer.map_or(Value::UNKNOWN, |it| it.planned.attributes);
            if !planned.is_wholly_known() {
                walk.mark_waiting_for_hold(object.block.item);
            }
            builder.stand_in(attributes, object, planned);
        }

        if let Some(returning) = returning {
            returning.adjust(observed, builder, attributes, &mut objects);
        }
        read(context, walk, observed, builder, &mut objects).await;
        if let Some(returning) = returning {
            returning.drop_incomplete(observed, &mut objects).await;
        }
        objects
    }

    async fn decide(
        &mut self,
        objects: Vec<DesiredObject<'_>>,
        renewed: &mut HashSet<Identity>,
        attributes: &mut PlannedAttributes,
    ) {
        let calls = objects
            .iter()
            .map(|it| ask::ask(self.context, self.observed, self.builder, it));
        let answers = concurrently(calls).await;
        for (object, answer) in objects.into_iter().zip(answers) {
            match answer {
                Ok(answer) => self.add(object, answer, renewed, attributes),
                Err(errors) => self.refuse(&object, errors),
            }
        }
    }

    fn add(
        &mut self,
        object: DesiredObject,
        answer: ask::Answer,
        renewed: &mut HashSet<Identity>,
        attributes: &mut PlannedAttributes,
    ) {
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
                .and_then(|slot| self.observed.ledger()[slot].identity());
            let new = object.desired.identity.as_ref();
            renewed.extend(old.into_iter().chain(new).cloned());
        }
        add::add(
            self.context,
            self.walk,
            self.observed,
            self.builder,
            object,
            answer,
        );
    }

    fn refuse(&mut self, object: &DesiredObject, errors: Diagnostics) {
        let returning = self.returning.as_mut();
        if !returning.is_some_and(|it| it.leave_if_incomplete(self.observed, object)) {
            let errors = object.locate(self.context.project, errors);
            self.walk.fail(object.block.item, errors);
        }
    }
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

/// Gives each unchanged object the very spec that its record has. That frees the copy, and the many
/// comparisons that follow need only look at two pointers.
fn share_recorded_specs(observed: &Observed, objects: &mut [DesiredObject]) {
    let pairs = objects.iter_mut().filter_map(|object| {
        let recorded = &observed.ledger()[object.slot?].record.object.spec;
        Some((&mut object.desired.spec, recorded))
    });
    parallel::map(pairs.collect(), |(desired, recorded)| {
        if desired.is_interchangeable(recorded) {
            desired.clone_from(recorded);
        }
    });
}

/// Gives each object its reading, and drops those that cannot be read.
async fn read(
    context: &PlanContext<'_>,
    walk: &mut Walk<'_>,
    observed: &mut Observed<'_>,
    builder: &mut PlanBuilder<'_>,
    objects: &mut Vec<DesiredObject<'_>>,
) {
    let vault = &context.vault;
    let ledger = observed.ledger();
    // A value must match its digest in state, even if the configuration marks it differently now.
    for object in objects.iter() {
        if let Some(slot) = object.slot {
            vault.learn(
                &object
                    .desired
                    .spec
                    .marked_like(&ledger[slot].record.object.spec),
            );
        }
    }
    let is_taken_as_recorded = |object: &DesiredObject| {
        let stored_at = object.slot.map(|slot| &ledger[slot].stored_at);
        context.options.holds == HoldUse::IgnoreWithDrift
            && stored_at.is_some_and(|it| observed.state().holds.contains_key(it))
    };
    let is_read = |object: &DesiredObject| {
        !context.options.skip_refresh && !object.in_new_container && !is_taken_as_recorded(object)
    };
    objects.sort_by_key(is_read);
    let unread = objects.partition_point(|object| !is_read(object));
    let questions: Vec<Question> = objects[unread..]
        .iter()
        .map(|object| Question {
            provider: &object.instance.provider,
            address: &object.address,
            recorded: object.slot.map(|slot| &ledger[slot].record.object),
            spec: Some(&object.desired.spec),
        })
        .collect();
    let readings = observe(&context.sessions, vault, &questions).await;

    let readings = readings.into_iter().map(Some);
    let mut readings = iter::repeat_n(None, unread).chain(readings);
    objects.retain_mut(|object| match readings.next().flatten() {
        None => true,
        Some(Ok(reading)) => {
            if let Some(slot) = object.slot {
                observed.renew_credentials(slot, &reading);
            }
            object.reading = reading;
            true
        }
        Some(Err(errors)) => {
            if observed.skip_if_unreachable(&object.address, object.slot, &errors) {
                builder.tokens_mut().add_provided(&object.desired);
            } else {
                walk.fail(object.block.item, object.locate(context.project, errors));
            }
            false
        }
    });
}

//! Leaves held objects out of a plan, and finds the holds that have ended.
//!
//! A held object counts as not selected, so references see its record and nothing is done to it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem;

use groundplan_core::{Address, Code, Diagnostic, Digest};
use groundplan_model::{HeldObject, HoldEnd, PlanMode};
use groundplan_sdk::{Reading, copy_at};
use groundplan_state::{Hold, State};

use super::builder::PlanBuilder;
use super::context::PlanContext;
use super::observed::Observed;
use super::options::HoldUse;
use super::walk::{Block, Walk};
use super::wave::DesiredObject;
use crate::fingerprint;
use crate::ignore_changes::ignored_paths;

/// The holds of a state, by where it has their objects.
pub(super) struct Holds {
    /// Those that the plan has not come to yet.
    open: BTreeMap<Address, Hold>,
    decided: Vec<HeldObject>,
    /// The inputs that a rollback has undone, each with its instance.
    undone_inputs: HashSet<(Address, Digest)>,
    /// Those of them that the configuration still has.
    wanted_inputs: HashSet<(Address, Digest)>,
    /// The instances that use a value of an object which is held before it exists.
    waiting: BTreeSet<Address>,
}

/// A hold as people are shown it.
pub fn held_object(address: &Address, hold: &Hold, end: Option<HoldEnd>) -> HeldObject {
    HeldObject {
        address: address.clone(),
        reason: hold.reason.clone(),
        who: hold.who.clone(),
        since: hold.since,
        until: hold.until,
        end,
    }
}

impl Holds {
    pub fn new(context: &PlanContext, state: &State) -> Self {
        let mut holds = Self {
            open: BTreeMap::new(),
            decided: Vec::new(),
            undone_inputs: HashSet::new(),
            wanted_inputs: HashSet::new(),
            waiting: BTreeSet::new(),
        };
        if context.options.holds != HoldUse::Heed {
            return holds;
        }
        let is_requested = context.rollback().is_some_and(|it| !it.is_automatic);
        for (address, hold) in &state.holds {
            if hold.has_expired(context.started) {
                holds.decide(address, hold, Some(HoldEnd::Expired));
            } else if !(hold.is_from_rollback && is_requested) {
                holds.open.insert(address.clone(), hold.clone());
                let undone = hold.wanted.iter().filter(|_| hold.is_from_rollback);
                holds
                    .undone_inputs
                    .extend(undone.map(|it| (address.instance(), *it)));
            }
        }
        holds
    }

    pub fn decide(&mut self, address: &Address, hold: &Hold, end: Option<HoldEnd>) {
        self.decided.push(held_object(address, hold, end));
    }

    /// Leaves out the instances that cannot be worked out until a held object has been made.
    pub fn leave_waiting(&mut self, walk: &Walk, observed: &mut Observed, blocks: &[Block]) {
        for block in blocks.iter().filter(|it| walk.waits_for_hold(it.item)) {
            for instance in &block.instances {
                let is_known = instance.config.is_wholly_known() && !walk.has_late_provider(block);
                if !is_known && observed.selection().touches(&instance.address) {
                    observed.leave_alone(&instance.address, None);
                    self.waiting.insert(instance.address.clone());
                }
            }
        }
    }

    /// Takes the held ones out of `objects`. Returns those of them that have no record.
    pub fn take_held<'b>(
        &mut self,
        context: &PlanContext,
        observed: &mut Observed,
        builder: &mut PlanBuilder,
        objects: &mut Vec<DesiredObject<'b>>,
    ) -> Vec<DesiredObject<'b>> {
        let mut absent = Vec::new();
        if self.open.is_empty() && self.undone_inputs.is_empty() {
            return absent;
        }
        for object in mem::take(objects) {
            if !self.keeps(context, observed, &object) {
                objects.push(object);
                continue;
            }
            // A held object that the configuration would replace has not been claimed.
            let slot = object.slot.or(observed.ledger().at(&object.address));
            observed.leave_alone(&object.address, slot);
            match slot {
                Some(slot) => builder.tokens_mut().add_staying(&observed.ledger()[slot]),
                None => absent.push(DesiredObject {
                    reading: Reading::Unread,
                    ..object
                }),
            }
        }
        absent
    }

    /// Whether a hold keeps the object from being planned.
    fn keeps(
        &mut self,
        context: &PlanContext,
        observed: &Observed,
        object: &DesiredObject,
    ) -> bool {
        let vault = &context.vault;
        let ledger = observed.ledger();
        let slot = object
            .slot
            .or(ledger.at(&object.address))
            .map(|id| &ledger[id]);
        let stored_at = slot.map_or(&object.address, |slot| &slot.stored_at);
        let inputs = fingerprint::of_inputs(&object.desired, vault);
        let inputs = inputs.map(|it| (object.instance.address.clone(), it));
        let undone = inputs.filter(|it| self.undone_inputs.contains(it));
        self.wanted_inputs.extend(undone.clone());
        let Some(hold) = self.open.remove(stored_at) else {
            // The same inputs may give an object a new name each time, as they do for a chart's hook.
            return slot.is_none() && undone.is_some();
        };

        let mut wanted = fingerprint::of_desired(&object.desired, vault);
        if let Some(slot) = slot {
            let block = object.block;
            let mut spec = object.desired.spec.marked_like(&slot.record.object.spec);
            for path in ignored_paths(block.schema, &block.resource.ignore_changes) {
                copy_at(&mut spec, &slot.record.object.spec, &path);
            }
            wanted.push(fingerprint::of_spec(&spec, vault));
        }
        let stands =
            context.rollback().is_some() || wanted.iter().any(|it| hold.wanted.contains(it));
        self.decide(
            stored_at,
            &hold,
            (!stands).then_some(HoldEnd::ConfigurationChanged),
        );
        stands
    }

    /// Decides the holds on what the configuration does not describe, or the plan leaves out.
    pub fn settle_rest(
        &mut self,
        context: &PlanContext,
        observed: &mut Observed,
        builder: &mut PlanBuilder,
    ) {
        for (stored_at, hold) in mem::take(&mut self.open) {
            let slot = observed.ledger().stored_at(&stored_at);
            let address = slot
                .map_or(&stored_at, |id| &observed.ledger()[id].address)
                .clone();
            self.waiting.remove(&address.instance());
            let is_wanted = |it: &Digest| {
                *it == fingerprint::of_absence()
                    || self.wanted_inputs.contains(&(address.instance(), *it))
            };
            let end = match context.options.mode {
                _ if !observed.selection().has(&address) || context.rollback().is_some() => None,
                PlanMode::RefreshOnly => None,
                PlanMode::Destroy => Some(HoldEnd::Destroyed),
                PlanMode::Normal if hold.wanted.iter().any(is_wanted) => None,
                PlanMode::Normal => Some(HoldEnd::ConfigurationChanged),
            };
            if end.is_none() {
                observed.leave_alone(&address, slot);
                if let Some(slot) = slot {
                    builder.tokens_mut().add_staying(&observed.ledger()[slot]);
                }
            }
            self.decide(&stored_at, &hold, end);
        }
        if !self.waiting.is_empty() {
            let lines: String = self.waiting.iter().map(|it| format!("\n  {it}")).collect();
            let detail = format!(
                "These use a value of an object that a hold keeps from being made, so they are \
                 left out until that hold ends:{lines}"
            );
            builder.report([Diagnostic::warning(
                Code::Held,
                "Waiting for a hold",
                detail,
            )]);
        }
    }

    pub fn into_sorted(mut self) -> Vec<HeldObject> {
        self.decided
            .sort_by(|left, right| left.address.cmp(&right.address));
        self.decided
    }
}

//! Leaves held objects out of a plan, and finds the holds that have ended.
//!
//! A held object counts as not selected, so references see its record and nothing is done to it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem;

use groundplan_core::{Address, Code, Diagnostic, Digest, Token};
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
    /// What the objects need, or have needed, whose rollback this plan ends.
    released: HashSet<Token>,
    /// What the objects that a rollback holds absent would provide.
    withheld: Vec<(Token, Address)>,
}

/// Whether a desired object is left out, and its hold with where the state has that.
struct Verdict {
    hold: Option<(Address, Hold)>,
    is_kept: bool,
}

impl Verdict {
    fn is_from_rollback(&self) -> bool {
        self.hold
            .as_ref()
            .is_some_and(|(_, hold)| hold.is_from_rollback)
    }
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
            released: HashSet::new(),
            withheld: Vec::new(),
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
        walk: &mut Walk,
        observed: &mut Observed,
        builder: &mut PlanBuilder,
        objects: &mut Vec<DesiredObject<'b>>,
    ) -> Vec<DesiredObject<'b>> {
        let mut absent = Vec::new();
        if self.open.is_empty() && self.undone_inputs.is_empty() {
            return absent;
        }
        let judge = |object| self.judge(context, walk, observed, object);
        let mut verdicts: Vec<Verdict> = objects.iter().map(judge).collect();
        if context.rollback().is_none() {
            self.release_what_is_needed(observed, objects, &mut verdicts);
        }
        for (object, verdict) in mem::take(objects).into_iter().zip(verdicts) {
            if let Some((stored_at, hold)) = &verdict.hold {
                let end = (!verdict.is_kept).then_some(HoldEnd::ConfigurationChanged);
                self.decide(stored_at, hold, end);
            }
            if !verdict.is_kept {
                objects.push(object);
                continue;
            }
            if verdict.is_from_rollback() {
                walk.mark_rolled_back(object.block.item);
                let provided = object
                    .desired
                    .provides
                    .iter()
                    .filter(|_| object.slot.is_none());
                self.withheld
                    .extend(provided.map(|it| (it.clone(), object.address.clone())));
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

    /// A fix was written for the rest of its release, so what it needs of that comes with it.
    fn release_what_is_needed(
        &mut self,
        observed: &Observed,
        objects: &[DesiredObject],
        verdicts: &mut [Verdict],
    ) {
        let mut pending: Vec<usize> = (0..objects.len()).collect();
        pending.retain(|it| verdicts[*it].is_from_rollback());
        loop {
            let count = pending.len();
            pending.retain(|position| {
                let object = &objects[*position];
                let verdict = &mut verdicts[*position];
                verdict.is_kept &= !object
                    .desired
                    .provides
                    .iter()
                    .any(|it| self.released.contains(it));
                if !verdict.is_kept {
                    let recorded = object
                        .slot
                        .iter()
                        .flat_map(|id| &observed.ledger()[*id].record.needs);
                    let needs = object.desired.needs.iter().chain(recorded);
                    self.released.extend(needs.map(|it| it.token().clone()));
                }
                verdict.is_kept
            });
            if pending.len() == count {
                return;
            }
        }
    }

    fn judge(
        &mut self,
        context: &PlanContext,
        walk: &Walk,
        observed: &Observed,
        object: &DesiredObject,
    ) -> Verdict {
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
            return Verdict {
                hold: None,
                is_kept: slot.is_none() && undone.is_some(),
            };
        };

        let mut wanted = fingerprint::of_desired(&object.desired, vault);
        if let Some(slot) = slot {
            let block = object.block;
            let mut spec = object.desired.spec.marked_like(&slot.record.object.spec);
            let ignored = ignored_paths(block.schema, &block.resource.ignore_changes);
            for path in ignored
                .into_iter()
                .chain(object.desired.derived.iter().cloned())
            {
                copy_at(&mut spec, &slot.record.object.spec, &path);
            }
            wanted.push(fingerprint::of_spec(&spec, vault));
        }
        let is_dependent = hold.wanted.contains(&fingerprint::of_dependence());
        // Specs with unknown parts look alike, so only its inputs or the holds on those can tell.
        if (is_dependent || object.desired.made_from.is_some())
            && !object.desired.spec.is_wholly_known()
        {
            wanted = Vec::from_iter(fingerprint::of_inputs(&object.desired, vault));
        }
        let is_kept = context.rollback().is_some()
            || hold.wanted.is_empty()
            || wanted.iter().any(|it| hold.wanted.contains(it))
            || (is_dependent && walk.uses_rolled_back(object.block.item));
        Verdict {
            hold: Some((stored_at.clone(), hold)),
            is_kept,
        }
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
            let mut provided = slot
                .iter()
                .flat_map(|id| &observed.ledger()[*id].record.provides);
            let is_released =
                hold.is_from_rollback && provided.any(|it| self.released.contains(it));
            let end = match context.options.mode {
                _ if !observed.selection().has(&address) || context.rollback().is_some() => None,
                _ if hold.wanted.is_empty() => None,
                PlanMode::RefreshOnly => None,
                PlanMode::Destroy => Some(HoldEnd::Destroyed),
                PlanMode::Normal if !is_released && hold.wanted.iter().any(is_wanted) => None,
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
        for (_, address) in self
            .withheld
            .iter()
            .filter(|(it, _)| self.released.contains(it))
        {
            let detail = format!(
                "A rollback keeps {address} from being made, and an object that this plan changes \
                 needs it. `groundplan release` ends that hold."
            );
            builder.report([Diagnostic::warning(
                Code::Held,
                "A needed object is held",
                detail,
            )]);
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

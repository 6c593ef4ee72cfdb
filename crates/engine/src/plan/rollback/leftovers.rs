//! The records that the earlier configuration does not claim.
//!
//! A rollback deletes only what a later apply made. An object that was imported since, for one,
//! was there before.

use std::collections::HashSet;
use std::mem;

use groundplan_core::Address;
use groundplan_core::schema::Recall;

use super::Returning;
use crate::evaluation::as_warnings;
use crate::plan::builder::PlanBuilder;
use crate::plan::ledger::Slot;
use crate::plan::observed::Observed;
use crate::plan::walk::Walked;

const UNDESCRIBED: &str = "It is left as it is, since that apply's configuration does not give it.";

impl Returning<'_> {
    pub fn spare_leftovers(
        &mut self,
        walked: &Walked,
        observed: &mut Observed,
        builder: &mut PlanBuilder,
    ) {
        let target = self.target;
        let selected = target
            .lasting
            .iter()
            .filter(|(at, _)| observed.selection().has(at));
        self.limits.extend(selected.cloned());

        let written: HashSet<Address> = builder
            .work()
            .puts
            .iter()
            .map(|it| it.address.clone())
            .collect();
        for id in observed.unclaimed() {
            let slot = &observed.ledger()[id];
            let is_replaced = written.contains(&slot.address);
            if slot.stored_at.deposed.is_none() && !is_replaced && self.spares(walked, slot) {
                builder.tokens_mut().add_staying(slot);
                observed.leave_alone(&slot.address.clone(), Some(id));
            }
        }
        for address in target.records.keys() {
            let is_planned = builder.changes().contains_key(address);
            if !is_planned
                && observed.ledger().at(address).is_none()
                && observed.selection().has(address)
                && !walked.instances.contains_key(&address.instance())
            {
                self.note(address, UNDESCRIBED);
                self.has_left_any = true;
            }
        }

        if self.has_left_any {
            let mut causes = mem::take(&mut self.excuses);
            causes.extend(self.context.project.config.excused_errors());
            causes.extend(walked.excuses.clone());
            builder.report(as_warnings(causes));
        }
    }

    /// Whether an unclaimed record stays. If that leaves it other than it was, the plan says so.
    fn spares(&mut self, walked: &Walked, slot: &Slot) -> bool {
        let project = self.context.project;
        let target = self.target;
        let block = project.block_of(&slot.address);
        let is_unevaluated = block.is_some_and(|item| !walked.evaluated[item]);
        let schema = project.providers().schema_of(&slot.address);
        let has_own_keys = schema
            .as_ref()
            .is_ok_and(|it| it.recall == Recall::Configuration)
            && walked.instances.contains_key(&slot.address.instance());
        let earlier = target.records.get(&slot.address).filter(|_| !has_own_keys);
        if earlier.is_some() || is_unevaluated {
            if earlier.is_none_or(|it| it.object.spec != slot.record.object.spec) {
                self.note(&slot.address, UNDESCRIBED);
                self.has_left_any = true;
            }
            return true;
        }

        let provider = &slot.record.provider;
        let lacks_provider = schema.is_err()
            || self.context.sessions.get(provider).is_err()
            || (target.undone.provider_blocks.contains(provider) && !project.spells_out(provider));
        let text = if !target.undone.created.contains(&slot.stored_at) {
            "It stays, since it has come into the state without being made by an apply."
        } else if slot
            .record
            .provides
            .iter()
            .any(|it| self.still_needed.contains(it))
        {
            "It stays, since an object that is left as it is needs it."
        } else if lacks_provider {
            "It stays, since that apply had no block for its provider. Take it out of the \
             configuration to delete it."
        } else {
            return false;
        };
        self.note(&slot.address, text);
        true
    }
}

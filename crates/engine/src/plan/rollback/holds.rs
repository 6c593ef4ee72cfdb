//! What a rollback holds, so that the next apply does not bring back what it has undone.
//!
//! That is all that it changes, and all that a failed apply had yet to change.

use std::collections::{BTreeMap, BTreeSet};

use groundplan_core::{Address, Digest};
use groundplan_model::HoldEnd;

use super::Returning;
use crate::fingerprint;
use crate::plan::holds::Holds;
use crate::plan::observed::Observed;
use crate::work::Work;

impl Returning<'_> {
    /// The holds to place, with their fingerprints. It also decides those of earlier rollbacks.
    pub fn holds(
        &self,
        observed: &Observed,
        work: &Work,
        holds: &mut Holds,
    ) -> BTreeMap<Address, BTreeSet<Digest>> {
        let mut placed = BTreeMap::new();
        if self.target.is_automatic {
            return placed;
        }
        let state = observed.state();
        let ledger = observed.ledger();
        let earlier_hold = |address: &Address| {
            let hold = state.holds.get(address);
            hold.filter(|it| it.is_from_rollback && !it.has_expired(self.context.started))
        };
        let undone = &self.target.undone.wanted;
        let held = state.holds.keys().filter(|it| earlier_hold(it).is_some());
        let candidates: BTreeSet<&Address> =
            work.changed().chain(undone.keys()).chain(held).collect();

        let absent = vec![fingerprint::of_absence()];
        for stored_at in candidates.into_iter().filter(|it| it.deposed.is_none()) {
            let slot = ledger.stored_at(stored_at).map(|id| &ledger[id]);
            let hold = earlier_hold(stored_at);
            let returned = self.fingerprints.get(stored_at).unwrap_or(&absent);
            let recorded = slot.map_or(absent[0], |slot| {
                fingerprint::of_spec(&slot.record.object.spec, &self.context.vault)
            });

            let mut wanted: BTreeSet<Digest> = match (undone.get(stored_at), hold) {
                (Some(wanted), _) => wanted.iter().copied().collect(),
                (None, Some(hold)) => hold.wanted.clone(),
                (None, None) if returned.contains(&recorded) => continue,
                (None, None) => BTreeSet::new(),
            };
            let is_selected = observed
                .selection()
                .has(slot.map_or(stored_at, |it| &it.address));
            // The last fingerprint says the most, since one spec may come from other inputs.
            let is_provisional = self.provisional.contains(stored_at);
            let is_as_wanted =
                !is_provisional && returned.last().is_some_and(|it| wanted.contains(it));
            // A spec that both releases have would keep the hold standing through every fix.
            wanted.retain(|it| !returned.contains(it));
            if is_selected && !is_as_wanted {
                if hold.is_none() && !returned.contains(&recorded) {
                    wanted.insert(recorded);
                }
                wanted.extend(is_provisional.then(fingerprint::of_dependence));
                placed.extend((!wanted.is_empty()).then(|| (stored_at.clone(), wanted)));
            } else if let Some(hold) = hold {
                holds.decide(stored_at, hold, is_selected.then_some(HoldEnd::RolledBack));
            }
        }
        placed
    }
}

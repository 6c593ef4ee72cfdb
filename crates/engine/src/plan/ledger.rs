//! Matches desired objects to records: by identity first, then by address.

use std::collections::{BTreeMap, HashMap};
use std::iter;
use std::mem;
use std::ops::Index;
use std::sync::Arc;

use groundplan_config::Config;
use groundplan_core::{Address, Code, Diagnostic, Identity, Location, Result};
use groundplan_state::{Record, State};

use super::decide::desired::Overlap;
use crate::providers::Providers;

/// Names one record in a [`Ledger`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SlotId(usize);

/// One record, with what the plan has learnt about it.
pub(super) struct Slot {
    /// Its address in state.
    pub stored_at: Address,
    /// Its address after the `moved` blocks.
    pub address: Address,
    pub record: Arc<Record>,
    /// It is the record of a desired object.
    pub claimed: bool,
    /// A change to it was cut short, so what differs from the record is not drift.
    pub recovered: bool,
    /// State does not hold it yet: this plan imports it, by this id.
    pub imported: Option<String>,
    /// State has it here, as another type. This plan stores it anew, at `stored_at`.
    pub converted_from: Option<Address>,
}

impl Slot {
    pub fn identity(&self) -> Option<&Identity> {
        self.record.object.identity.as_ref()
    }

    /// The facts that order the replacement of this object by one with `new_identity`.
    pub fn overlap_with(
        &self,
        new_identity: Option<&Identity>,
        create_before_destroy: bool,
        providers: &Providers,
    ) -> Overlap {
        let schema = providers.type_schema(self.address.mode, &self.address.type_name);
        Overlap {
            create_before_destroy,
            has_same_identity: new_identity.is_some() && new_identity == self.identity(),
            is_allowed_by_type: schema.is_some_and(|schema| schema.can_overlap),
        }
    }
}

/// The records that a plan works with, and which desired object each belongs to.
pub(super) struct Ledger<'a> {
    config: &'a Config,
    /// The moves that a rollback takes back.
    returns: Option<&'a BTreeMap<Address, Address>>,
    slots: Vec<Slot>,
    by_stored: HashMap<Address, SlotId>,
    by_address: BTreeMap<Address, SlotId>,
    by_identity: HashMap<Identity, SlotId>,
    /// No desired object may find these, but others may still live in them.
    deposed_by_identity: HashMap<Identity, SlotId>,
    /// The desired object that has each identity, with the document that describes it.
    claimants: HashMap<Identity, (Address, Option<Location>)>,
    warnings: Vec<Diagnostic>,
}

impl Index<SlotId> for Ledger<'_> {
    type Output = Slot;

    fn index(&self, id: SlotId) -> &Slot {
        &self.slots[id.0]
    }
}

impl<'a> Ledger<'a> {
    pub fn new(
        config: &'a Config,
        returns: Option<&'a BTreeMap<Address, Address>>,
        state: &State,
    ) -> Self {
        let count = state.records.len();
        let mut ledger = Self {
            config,
            returns,
            slots: Vec::with_capacity(count),
            by_stored: HashMap::with_capacity(count),
            by_address: BTreeMap::new(),
            by_identity: HashMap::new(),
            deposed_by_identity: HashMap::new(),
            claimants: HashMap::new(),
            warnings: Vec::new(),
        };
        // Those that stay come first, so that a move never takes an address that is in use.
        let (moving, staying): (Vec<_>, Vec<_>) = state
            .records
            .iter()
            .partition(|(address, _)| ledger.moved(address).is_some());
        for (address, record) in staying.into_iter().chain(moving) {
            ledger.put(address, record.clone());
        }
        ledger
    }

    /// Adds a record, or replaces the one that is stored at the same address.
    pub fn put(&mut self, stored_at: &Address, record: Arc<Record>) -> &mut Slot {
        let next = SlotId(self.slots.len());
        let id = *self.by_stored.entry(stored_at.clone()).or_insert(next);
        if let Some(identity) = record.object.identity.clone() {
            match stored_at.deposed {
                None => self.by_identity.insert(identity, id),
                Some(_) => self.deposed_by_identity.insert(identity, id),
            };
        }
        if id == next {
            let address = self.destination(stored_at);
            self.by_address.entry(address.clone()).or_insert(id);
            self.slots.push(Slot {
                stored_at: stored_at.clone(),
                address,
                record,
                claimed: false,
                recovered: false,
                imported: None,
                converted_from: None,
            });
        } else {
            self.slots[id.0].record = record;
        }
        &mut self.slots[id.0]
    }

    /// Gives a slot another record, without changing how desired objects find it.
    pub fn set_record(&mut self, id: SlotId, record: Arc<Record>) {
        self.slots[id.0].record = record;
    }

    /// Gives a slot the record of its new type, which is stored at the slot's new address.
    pub fn convert(&mut self, id: SlotId, record: Arc<Record>) {
        let slot = &mut self.slots[id.0];
        slot.converted_from = Some(mem::replace(&mut slot.stored_at, slot.address.clone()));
        slot.record = record;
        self.by_stored.insert(slot.address.clone(), id);
    }

    fn moved(&self, stored_at: &Address) -> Option<Address> {
        match self.returns {
            Some(returns) if !returns.is_empty() => returns.get(stored_at).cloned(),
            _ => self.config.moved(stored_at),
        }
    }

    /// Where the `moved` blocks put a record. It stays where it is if that address is taken.
    fn destination(&mut self, stored_at: &Address) -> Address {
        let Some(destination) = self.moved(stored_at) else {
            return stored_at.clone();
        };
        if !self.by_address.contains_key(&destination) {
            return destination;
        }
        let summary = "Unresolved resource instance address changes";
        let detail = format!(
            "{stored_at} cannot move to {destination}, because state has an object there already."
        );
        self.warnings
            .push(Diagnostic::warning(Code::InvalidMove, summary, detail));
        stored_at.clone()
    }

    /// One for each move that could not be made.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    pub fn slots(&self) -> impl Iterator<Item = (SlotId, &Slot)> {
        (0..).map(SlotId).zip(&self.slots)
    }

    /// The record that is at `address` after the moves.
    pub fn at(&self, address: &Address) -> Option<SlotId> {
        self.by_address.get(address).copied()
    }

    /// The records of an instance's objects, apart from deposed ones.
    pub fn of_instance<'l>(
        &'l self,
        instance: &'l Address,
    ) -> impl Iterator<Item = (SlotId, &'l Slot)> {
        // Comparing the keys first spares most calls the copy that `instance()` makes.
        let is_ours =
            |address: &Address| address.key == instance.key && address.instance() == *instance;
        self.by_address
            .range(instance..)
            .take_while(move |(address, _)| is_ours(address))
            .filter(|(address, _)| address.deposed.is_none())
            .map(|(_, id)| (*id, &self[*id]))
    }

    /// The record that state has at `stored_at`.
    pub fn stored_at(&self, stored_at: &Address) -> Option<SlotId> {
        self.by_stored.get(stored_at).copied()
    }

    /// Whether a record that is not deposed has this identity.
    pub fn has_current(&self, identity: &Identity) -> bool {
        self.by_identity.contains_key(identity)
    }

    /// The container with this identity, the one that it lives in, and so on outwards.
    pub fn outwards_from<'l>(
        &'l self,
        container: Option<&'l Identity>,
    ) -> impl Iterator<Item = (&'l Identity, Option<SlotId>)> {
        let with_slot = |identity: &'l Identity| {
            let current = self.by_identity.get(identity);
            let slot = current.or_else(|| self.deposed_by_identity.get(identity));
            (identity, slot.copied())
        };
        let next = move |(_, slot): &(&Identity, Option<SlotId>)| {
            self[(*slot)?].record.container.as_ref().map(with_slot)
        };
        // A state that was edited by hand may have containers that live in one another.
        iter::successors(container.map(with_slot), next).take(self.slots.len() + 1)
    }

    /// The records of all that a record's object lives in, from the inside out.
    pub fn containers_of(&self, id: SlotId) -> impl Iterator<Item = SlotId> {
        let containers = self.outwards_from(self[id].record.container.as_ref());
        containers.filter_map(|(_, slot)| slot)
    }

    /// The record of a desired object. One with another identity is not it, even at its address.
    pub fn find(&self, address: &Address, identity: Option<&Identity>) -> Option<SlotId> {
        let fits = |id: &SlotId| {
            let recorded = self[*id].identity();
            identity.is_none() || recorded.is_none() || identity == recorded
        };
        let by_identity = identity.and_then(|identity| self.by_identity.get(identity).copied());
        by_identity
            .filter(fits)
            .or_else(|| self.at(address).filter(fits))
    }

    /// Finds a desired object's record, and makes sure that no other describes the same object.
    pub fn claim(
        &mut self,
        address: &Address,
        identity: Option<&Identity>,
        source: Option<&Location>,
    ) -> Result<Option<SlotId>> {
        let found = self.find(address, identity);
        let recorded = found.and_then(|id| self[id].identity());
        if let Some(identity) = identity.or(recorded).cloned() {
            let claimant = (address.clone(), source.cloned());
            if let Some((other, place)) = self.claimants.insert(identity, claimant) {
                let place = place.map(|place| format!(" ({place})")).unwrap_or_default();
                let detail = format!(
                    "{address} and {other}{place} describe the same object. Keep only one of them."
                );
                let error = Diagnostic::error(Code::DuplicateObject, "Duplicate object", detail);
                return Err(error.into());
            }
        }
        if let Some(id) = found {
            self.slots[id.0].claimed = true;
        }
        Ok(found)
    }

    pub fn release(&mut self, id: SlotId) {
        self.slots[id.0].claimed = false;
    }

    /// Undoes [`Ledger::claim`] for an object that leaves the plan.
    pub fn unclaim(&mut self, id: SlotId) {
        self.slots[id.0].claimed = false;
    }
}

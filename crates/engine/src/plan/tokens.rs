//! The tokens that the desired objects provide and require, and those of their changes.

use std::collections::{HashMap, HashSet};

use groundplan_core::{Address, Diagnostic, Need, Token};
use groundplan_sdk::Desired;
use groundplan_state::Record;

use super::ledger::Slot;
use super::obstacles::PlanObstacles;
use crate::relations::required_tokens;
use crate::work::Work;

/// What the objects that stay provide and require, for the checks on the whole plan.
#[derive(Default)]
pub(super) struct Tokens {
    provided: HashSet<Token>,
    /// Each with the first object that requires it.
    required: HashMap<Token, Address>,
    pub obstacles: PlanObstacles,
}

impl Tokens {
    /// Adds what a planned object provides and requires.
    pub fn add(&mut self, address: &Address, desired: &Desired) {
        self.add_provided(desired);
        self.add_required(address, &desired.needs);
    }

    /// Adds what a recorded object provides and requires that the plan leaves as it is.
    pub fn add_staying(&mut self, slot: &Slot) {
        self.provided.extend(slot.record.provides.iter().cloned());
        self.add_required(&slot.stored_at, &slot.record.needs);
    }

    fn add_required(&mut self, address: &Address, needs: &[Need]) {
        for token in required_tokens(needs) {
            if !self.required.contains_key(token) {
                self.required.insert(token.clone(), address.clone());
            }
        }
    }

    /// Adds only what an object provides, for one that is left out of the plan.
    pub fn add_provided(&mut self, desired: &Desired) {
        self.provided.extend(desired.provides.iter().cloned());
    }

    /// The errors that providers have reported, and that nothing in `work` explains.
    pub fn standing_errors(&self, work: &Work) -> Vec<Diagnostic> {
        self.obstacles.standing_errors(work)
    }

    /// An object that requires a token which `deleted` provides and no desired object does.
    pub fn stranded_by(&self, deleted: &Record) -> Option<&Address> {
        let provided = deleted.provides.iter();
        let mut lost = provided.filter(|token| !self.provided.contains(*token));
        lost.find_map(|token| self.required.get(token))
    }
}

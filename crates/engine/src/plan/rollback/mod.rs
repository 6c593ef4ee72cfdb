//! A plan whose desired side is an earlier apply.
//!
//! The records of that time say what the objects are to be. They are what was really applied, also
//! if that apply was partial or failed. Its configuration is evaluated for all that records cannot
//! say: how to reach each provider, today's secrets, and the values of objects that have changed.
//!
//! - `target` is what the state's history says about that apply and those after it.
//! - `retrospect` tells which instances use values that are no longer as they were.
//! - `objects` makes the desired objects, and `secrets` gives them today's secrets.
//! - `leftovers` spares the records that the undone applies did not make.
//! - `holds` works out what is held afterwards.

mod holds;
mod leftovers;
mod objects;
mod retrospect;
mod secrets;
mod target;

use std::collections::{BTreeSet, HashMap, HashSet};

use groundplan_core::{Address, Diagnostics, Digest, Token, Value};
use groundplan_model::{Limit, Rollback};

use self::retrospect::Retrospect;
pub(crate) use self::target::{RollbackTarget, recalled};
use super::context::PlanContext;

/// One rollback that is being planned.
pub(super) struct Returning<'a> {
    context: PlanContext<'a>,
    target: &'a RollbackTarget,
    retrospect: Retrospect<'a>,
    /// The specs that the earlier configuration gives today, for the objects of the current wave.
    fresh: HashMap<Address, Value>,
    /// The fingerprints of the objects to return to, by where state has each one today.
    fingerprints: HashMap<Address, Vec<Digest>>,
    /// Those of them that have parts which only the apply will know.
    provisional: HashSet<Address>,
    /// What the objects that cannot be made again would have provided, each with its object.
    missing: HashMap<Token, Address>,
    /// What the objects that are left as they are still need.
    still_needed: HashSet<Token>,
    /// What does not become as it was. The text may hold secrets.
    limits: BTreeSet<(Address, String)>,
    /// Why instances could not be expanded. It matters only if one of them cannot be returned.
    excuses: Diagnostics,
    has_left_any: bool,
}

impl<'a> Returning<'a> {
    pub fn new(context: &PlanContext<'a>, target: &'a RollbackTarget) -> Self {
        context.vault.learn_stored(target.secrets.clone());
        Self {
            context: context.clone(),
            target,
            retrospect: Retrospect::new(context),
            fresh: HashMap::new(),
            fingerprints: HashMap::new(),
            provisional: HashSet::new(),
            missing: HashMap::new(),
            still_needed: HashSet::new(),
            limits: BTreeSet::new(),
            excuses: Diagnostics::new(),
            has_left_any: false,
        }
    }

    fn note(&mut self, address: &Address, text: impl Into<String>) {
        self.limits.insert((address.clone(), text.into()));
    }

    /// What the plan says about the rollback.
    pub fn describe(self, new_holds: usize) -> Rollback {
        let redactor = &self.context.project.workspace().redactor;
        let limits = self.limits.into_iter().map(|(address, text)| Limit {
            address,
            text: redactor.scrub(&text),
        });
        Rollback {
            limits: limits.collect(),
            new_holds,
            ..self.target.about.clone()
        }
    }
}

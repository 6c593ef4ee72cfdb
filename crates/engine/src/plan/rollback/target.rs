//! The apply that a rollback returns to, and what has happened since.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use groundplan_config::ItemId;
use groundplan_core::{Address, Path, Value};
use groundplan_model::Rollback;
use groundplan_sdk::Desired;
use groundplan_state::{Phase, Record, Run, SealedSecrets, State};

use crate::summary::{Lasting, Summary};

type Records = BTreeMap<Address, Arc<Record>>;

pub struct RollbackTarget {
    pub(in crate::plan) about: Rollback,
    /// As that apply left them.
    pub(in crate::plan) records: Records,
    /// For each object that has moved since, from its address today to the one that it had.
    pub(in crate::plan) returns: BTreeMap<Address, Address>,
    /// What the later applies did.
    pub(in crate::plan) undone: Summary,
    /// Their effects that stay, each with a sentence.
    pub(in crate::plan) lasting: Vec<(Address, String)>,
    pub(crate) data: BTreeMap<Address, Value>,
    pub(crate) secret_arguments: Vec<(ItemId, Path)>,
    /// The secrets of `records`, if they were read before they were overwritten.
    pub(crate) secrets: SealedSecrets,
    /// `on_failure` asks for it. It heeds all holds, and places none.
    pub(crate) is_automatic: bool,
}

impl RollbackTarget {
    /// Returns from `current` to the `records` that `run` left.
    pub(crate) fn new(run: &Run, mut records: Records, current: &State) -> Self {
        records.retain(|address, _| address.deposed.is_none());
        Self {
            about: Rollback {
                serial: run.serial,
                at: run.start.at,
                who: run.start.who.clone(),
                commit: run.start.commit.clone(),
                has_succeeded: run.phase == Phase::Succeeded,
                limits: Vec::new(),
                new_holds: 0,
            },
            returns: moved_since(&records, &current.records),
            records,
            undone: Summary::default(),
            lasting: Vec::new(),
            data: BTreeMap::new(),
            secret_arguments: Vec::new(),
            secrets: SealedSecrets::default(),
            is_automatic: false,
        }
    }

    /// The Git commit of the configuration that it returns to.
    pub(crate) fn commit(&self) -> Option<String> {
        self.about.commit.clone()
    }

    /// Adds the next of the applies that are undone.
    pub(crate) fn undo(&mut self, run: &Run, summary: Summary, current: &State) {
        for (address, effect) in &summary.lasting {
            let object_in = |records: &'_ Records| records.get(address).map(|it| it.object.clone());
            let was_reached = run.phase == Phase::Succeeded
                || object_in(&self.records) != object_in(&current.records);
            let serial = run.serial;
            let text = match (effect, was_reached) {
                (Lasting::DataLoss, true) => {
                    format!("The data that it lost at serial {serial} does not come back.")
                }
                (Lasting::Deletion, true) => {
                    format!("It was deleted at serial {serial}, so all that it held is gone.")
                }
                (Lasting::Hook, true) => {
                    format!("It ran as a hook at serial {serial}, and what it did stays.")
                }
                (Lasting::Hook, false) => {
                    format!(
                        "It may have run as a hook at serial {serial}. If so, what it did stays."
                    )
                }
                (Lasting::Provisioner, true) => {
                    format!("Its provisioners ran at serial {serial}, and what they did stays.")
                }
                (_, false) => continue,
            };
            self.lasting.push((address.clone(), text));
        }
        self.undone.append(summary);
    }

    /// The records that an instance had.
    pub(super) fn records_of<'t>(
        &'t self,
        instance: &'t Address,
    ) -> impl Iterator<Item = (&'t Address, &'t Arc<Record>)> {
        let from_instance = self.records.range(instance..);
        from_instance.take_while(move |(address, _)| address.instance() == *instance)
    }
}

/// The object of a record, as something to want again.
pub(crate) fn recalled(address: &Address, record: &Record) -> Desired {
    Desired {
        key: address.object.clone(),
        identity: record.object.identity.clone(),
        container: record.container.clone(),
        provides: record.provides.clone(),
        needs: record.needs.clone(),
        guard: record.guard,
        keep: record.keep,
        private: record.object.private.clone(),
        ..Desired::new(record.object.spec.clone())
    }
}

/// Without these, returning an object that was only renamed would delete it and make another.
fn moved_since(earlier: &Records, current: &Records) -> BTreeMap<Address, Address> {
    /// The objects of `records` that `others` do not have at the same address, by their names.
    fn keys_outside<'r>(
        records: &'r Records,
        others: &Records,
    ) -> HashMap<(&'r str, &'r str), &'r Address> {
        let mut found = HashMap::new();
        for (address, record) in records.iter().filter(|(it, _)| it.deposed.is_none()) {
            if let Some(name) = record.real_name(address)
                && others.get(address).and_then(|it| it.real_name(address)) != Some(name)
            {
                found.insert(name, address);
            }
        }
        found
    }
    let then = keys_outside(earlier, current);
    let now = keys_outside(current, earlier);
    now.into_iter()
        .filter_map(|(found, today)| Some((today.clone(), (*then.get(&found)?).clone())))
        .collect()
}

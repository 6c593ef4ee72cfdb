//! A snapshot's content.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, iter};

use groundplan_core::{Address, Lineage, PlanId};
use groundplan_io::{json, parallel};
use jiff::Timestamp;
use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::dependencies::{self, SharedDependencies};
use crate::entry::Intent;
use crate::hex_key;
use crate::hold::Hold;
use crate::record::{Output, Record};
use crate::run::{Archive, Run};
use crate::state::State;

/// A whole state, or what differs from an earlier one. Intents and archives are always whole.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Snapshot {
    #[serde(rename = "log")]
    pub log_id: String,
    lineage: Lineage,
    pub serial: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<u64>,
    created: Timestamp,
    #[serde(with = "hex_key")]
    secret_key: [u8; 32],
    #[serde(default, skip_serializing_if = "Option::is_none")]
    migrated_to: Option<String>,
    outputs: BTreeMap<String, Output>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    removed_outputs: Vec<String>,
    #[serde(deserialize_with = "distinct_records")]
    records: BTreeMap<Address, Arc<Record>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    shared_dependencies: Vec<SharedDependencies<Address>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    removed_records: Vec<Address>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    holds: BTreeMap<Address, Hold>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    removed_holds: Vec<Address>,
    intents: Vec<Intent>,
    runs: Vec<Run>,
    archives: Vec<Archive>,
    applied_plans: Vec<PlanId>,
}

impl Snapshot {
    /// What `state` has changed since `base`, or all of it if there is no base.
    pub fn of(state: &State, base: Option<&State>) -> Self {
        let empty = State::blank();
        let before = base.unwrap_or(&empty);
        let (records, removed_records) = difference(&before.records, &state.records, Arc::ptr_eq);
        let (outputs, removed_outputs) = difference(&before.outputs, &state.outputs, Output::eq);
        let (holds, removed_holds) = difference(&before.holds, &state.holds, Hold::eq);
        // The base's last run is always repeated, since it may have gone on or been cut short.
        let first_run = before.runs.last().map_or(0, |run| run.number);
        let runs = state.runs.iter().filter(|run| run.number >= first_run);
        let applied_plans = state.applied_plans.difference(&before.applied_plans);
        Self {
            log_id: state.log_id.clone(),
            lineage: state.lineage.clone(),
            serial: state.serial,
            base: base.map(|base| base.serial),
            created: state.created.unwrap_or_default(),
            secret_key: state.secret_key,
            migrated_to: state.migrated_to.clone(),
            outputs,
            removed_outputs,
            records,
            shared_dependencies: Vec::new(),
            removed_records,
            holds,
            removed_holds,
            intents: state.intents.values().cloned().collect(),
            runs: runs.cloned().collect(),
            archives: state.archives.clone(),
            applied_plans: applied_plans.cloned().collect(),
        }
    }

    /// The version that a whole snapshot of `state` is stored in.
    pub fn version_for(state: &State) -> u64 {
        let records = state.records.values().map(|record| ((), &**record));
        if dependencies::find(records).is_empty() {
            state.format_version()
        } else {
            dependencies::VERSION
        }
    }

    /// Takes out of the records the dependencies that many have. Returns whether there were any.
    pub fn share_dependencies(&mut self) -> bool {
        let records = self
            .records
            .iter()
            .filter(|(_, it)| !it.depends_on.is_empty());
        self.shared_dependencies =
            dependencies::find(records.map(|(address, record)| (address.clone(), &**record)));
        for shared in &self.shared_dependencies {
            for address in shared.records() {
                if let Some(record) = self.records.get_mut(address) {
                    shared.take_from(record);
                }
            }
        }
        !self.shared_dependencies.is_empty()
    }

    /// `state` is the base, or a blank state for a whole snapshot. The error is a clause.
    pub fn apply_to(mut self, state: &mut State) -> Result<(), String> {
        for shared in &self.shared_dependencies {
            for address in shared.records() {
                shared.give_to(self.records.get_mut(address))?;
            }
        }
        state.log_id = self.log_id;
        state.lineage = self.lineage;
        state.serial = self.serial;
        state.created = Some(self.created);
        state.secret_key = self.secret_key;
        state.migrated_to = self.migrated_to;
        patch(&mut state.outputs, self.outputs, &self.removed_outputs);
        patch(&mut state.records, self.records, &self.removed_records);
        patch(&mut state.holds, self.holds, &self.removed_holds);
        state.intents = self
            .intents
            .into_iter()
            .map(|intent| (intent.operation.clone(), intent))
            .collect();
        for run in self.runs {
            state.put_run(run);
        }
        state.archives = self.archives;
        state.applied_plans.extend(self.applied_plans);
        Ok(())
    }
}

/// The entries that are new or changed, and the keys that are gone.
fn difference<K: Ord + Clone, V: Clone>(
    before: &BTreeMap<K, V>,
    after: &BTreeMap<K, V>,
    same: impl Fn(&V, &V) -> bool,
) -> (BTreeMap<K, V>, Vec<K>) {
    let mut changed = Vec::new();
    let mut removed = Vec::new();
    // Both maps are sorted, so one pass over each is enough.
    let mut earlier = before.iter().peekable();
    for (key, value) in after {
        while let Some((gone, _)) = earlier.next_if(|(old, _)| *old < key) {
            removed.push(gone.clone());
        }
        let previous = earlier.next_if(|(old, _)| *old == key);
        if previous.is_none_or(|(_, old)| !same(old, value)) {
            changed.push((key.clone(), value.clone()));
        }
    }
    removed.extend(earlier.map(|(gone, _)| gone.clone()));
    (changed.into_iter().collect(), removed)
}

fn patch<K: Ord, V>(map: &mut BTreeMap<K, V>, changed: BTreeMap<K, V>, removed: &[K]) {
    for key in removed {
        map.remove(key);
    }
    if map.is_empty() {
        *map = changed;
    } else {
        map.extend(changed);
    }
}

fn parse_record((address, text): (Address, &RawValue)) -> Result<(Address, Arc<Record>), String> {
    match json::parse(text.get().as_bytes()) {
        Ok(record) => Ok((address, record)),
        // The parser of the whole file ends this with the position that it has reached.
        Err(reason) => Err(format!(
            "the record of {address} is invalid ({reason} of that record), among the records that end"
        )),
    }
}

/// Refuses a repeated address, which in an edited file would silently drop one of two objects.
fn distinct_records<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<Address, Arc<Record>>, D::Error> {
    struct Records;

    impl<'de> Visitor<'de> for Records {
        type Value = BTreeMap<Address, Arc<Record>>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("records by address")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut failure = None;
            let next = || map.next_entry().map_err(|it| failure = Some(it)).ok()?;
            // No request can start before the records are read, so this takes every core.
            let records = parallel::map_as_they_come(iter::from_fn(next).fuse(), parse_record);
            if let Some(failure) = failure {
                return Err(failure);
            }
            let records: Result<Vec<_>, _> = records.into_iter().collect();
            let mut records = records.map_err(A::Error::custom)?;
            records.sort_by(|left, right| left.0.cmp(&right.0));
            match records.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                Some(pair) => Err(A::Error::custom(format!("{} is listed twice", pair[0].0))),
                None => Ok(records.into_iter().collect()),
            }
        }
    }

    from.deserialize_map(Records)
}

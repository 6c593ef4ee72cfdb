//! The state, and what each journal entry does to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use groundplan_core::{Address, Lineage, OperationId, PlanId, Result, SourceAddress};
use groundplan_io::random;
use jiff::Timestamp;

use crate::entry::{Edit, Entry, Intent, IntentKind};
use crate::hold::Hold;
use crate::ids::random_uuid;
use crate::record::{Output, Record, Status};
use crate::run::{Archive, Change, Phase, Run, RunCommand, RunStart};

pub(crate) const KEPT_RUNS: usize = 50;
const KEPT_ARCHIVES: usize = 10;

/// All that is recorded for one workspace of one backend.
#[derive(Clone)]
pub struct State {
    pub lineage: Lineage,
    /// The number of the last journal segment. It rises with every write.
    pub serial: u64,
    /// The key of the digests that stand in for secrets.
    pub secret_key: [u8; 32],
    /// `None` while nothing is stored; the lineage and the key are then fresh.
    pub created: Option<Timestamp>,
    pub records: BTreeMap<Address, Arc<Record>>,
    pub outputs: BTreeMap<String, Output>,
    /// By the address of the object, which may have no record. Some may have expired.
    pub holds: BTreeMap<Address, Hold>,
    /// The open intents, by operation.
    pub intents: BTreeMap<OperationId, Intent>,
    /// The latest runs, oldest first.
    pub runs: Vec<Run>,
    pub archives: Vec<Archive>,
    pub(crate) applied_plans: BTreeSet<PlanId>,
    /// Marks the files that belong together. Unlike the lineage, `state push` never changes it.
    pub(crate) log_id: String,
    /// The location that the state was migrated to, which makes this copy a backup.
    pub(crate) migrated_to: Option<String>,
}

impl State {
    /// An empty state that is not stored yet, with a new lineage and key.
    pub fn fresh() -> Result<State> {
        Ok(State {
            lineage: Lineage::new(random_uuid()?),
            secret_key: random::bytes()?,
            log_id: random_uuid()?,
            ..Self::blank()
        })
    }

    /// A state with no lineage or key, for a whole snapshot to fill in or to be compared with.
    pub(crate) fn blank() -> State {
        State {
            lineage: Lineage::default(),
            serial: 0,
            secret_key: [0; 32],
            created: None,
            records: BTreeMap::new(),
            outputs: BTreeMap::new(),
            holds: BTreeMap::new(),
            intents: BTreeMap::new(),
            runs: Vec::new(),
            archives: Vec::new(),
            applied_plans: BTreeSet::new(),
            log_id: String::new(),
            migrated_to: None,
        }
    }

    pub fn has_applied(&self, plan_id: &PlanId) -> bool {
        self.applied_plans.contains(plan_id)
    }

    /// The last run that applied a plan.
    pub fn last_apply(&self) -> Option<&Run> {
        self.runs.iter().rfind(|run| run.applies_plan())
    }

    /// The phase of the last run that applied a plan.
    pub fn last_phase(&self) -> Option<Phase> {
        self.last_apply().map(|run| run.phase)
    }

    /// Whether it tracks no object, not even one that may be half made.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.intents.is_empty()
    }

    /// The records, and those that open intents are to create.
    pub fn records_and_intended(&self) -> impl Iterator<Item = (&Address, &Record)> {
        let intended = self
            .intents
            .values()
            .filter_map(|intent| match &intent.kind {
                IntentKind::Create(record) => Some((&intent.address, record)),
                IntentKind::Update | IntentKind::Delete => None,
            });
        let all = self.records.iter().chain(intended);
        all.map(|(address, record)| (address, &**record))
    }

    /// The objects that plugins serve, each with its plugin.
    pub fn plugin_objects(&self) -> impl Iterator<Item = (&Address, SourceAddress)> {
        self.records_and_intended().filter_map(|(address, record)| {
            Some((address, SourceAddress::parse(record.plugin.as_ref()?).ok()?))
        })
    }

    /// The lowest version of the formats that serves, so that earlier releases read all they can.
    pub(crate) fn format_version(&self) -> u64 {
        if !self.holds.is_empty() {
            return 3;
        }
        let mut records = self.records_and_intended();
        1 + u64::from(records.any(|(_, record)| record.needs_second_version()))
    }

    /// Makes the change that one entry describes.
    pub fn apply(&mut self, entry: &Entry) {
        if let Entry::RunStarted(start) = entry {
            return self.start_run(start);
        }
        let serial = self.serial;
        if let Some(run) = self.open_run() {
            run.serial = serial;
        }
        match entry {
            Entry::RunStarted(_) => {}
            Entry::Intent(intent) => {
                if let Some(run) = self.open_run().filter(|run| run.applies_plan()) {
                    run.unfinished += 1;
                }
                self.intents
                    .insert(intent.operation.clone(), intent.clone());
            }
            Entry::Checkpoint { operation, data } => {
                if let Some(intent) = self.intents.get_mut(operation) {
                    intent.checkpoint = data.clone();
                }
            }
            Entry::Commit { operation, edits } => {
                let intent = operation.as_ref().and_then(|id| self.intents.remove(id));
                if intent.is_some()
                    && !edits.iter().any(is_interruption)
                    && let Some(run) = self.open_run()
                {
                    run.unfinished = run.unfinished.saturating_sub(1);
                }
                for edit in edits {
                    self.edit(edit, intent.is_some());
                }
            }
            Entry::RunEnded {
                at,
                phase,
                failures,
            } => {
                if let Some(run) = self.open_run() {
                    // Another run writes this entry for an interrupted one, so `at` is not its end.
                    run.ended = (*phase != Phase::Interrupted).then_some(*at);
                    run.phase = *phase;
                    run.failures.clone_from(failures);
                }
            }
            Entry::Adopted {
                lineage,
                secret_key,
            } => {
                self.lineage.clone_from(lineage);
                self.secret_key = *secret_key;
            }
            Entry::Migrated { to } => self.migrated_to = Some(to.clone()),
        }
    }

    /// Applies the next journal segment.
    pub(crate) fn advance(&mut self, entries: &[Entry]) {
        self.serial += 1;
        for entry in entries {
            self.apply(entry);
        }
    }

    /// The last run, if it has not ended.
    pub(crate) fn open_run(&mut self) -> Option<&mut Run> {
        self.runs
            .last_mut()
            .filter(|run| run.phase == Phase::InProgress)
    }

    /// Adds a run, or replaces the last one with a later view of it.
    pub(crate) fn put_run(&mut self, run: Run) {
        self.runs.retain(|earlier| earlier.number < run.number);
        if run.applies_plan() {
            for earlier in &mut self.runs {
                earlier.failures.clear();
            }
        }
        self.runs.push(run);
        keep_last(&mut self.runs, KEPT_RUNS);
    }

    fn start_run(&mut self, start: &RunStart) {
        if let Some(unfinished) = self.open_run() {
            unfinished.phase = Phase::Interrupted;
        }
        if start.command == RunCommand::DESTROY && !self.records.is_empty() {
            let serial = self.serial.saturating_sub(1);
            self.archives.push(Archive {
                serial,
                at: start.at,
                objects: self.records.len(),
            });
            keep_last(&mut self.archives, KEPT_ARCHIVES);
        }
        if let Some(plan_id) = &start.plan_id {
            self.applied_plans.insert(plan_id.clone());
        }
        let number = self.runs.last().map_or(1, |run| run.number + 1);
        self.put_run(Run::new(number, self.serial, start.clone()));
    }

    fn edit(&mut self, edit: &Edit, closes_intent: bool) {
        match edit {
            Edit::Put { address, record } => self.put_record(address, record, closes_intent),
            Edit::SetStatus { address, status } => {
                if let Some(record) = self.records.get_mut(address) {
                    Arc::make_mut(record).status = *status;
                }
            }
            Edit::Remove { address } => {
                if self.records.remove(address).is_some() {
                    self.count_change(Change::Removed, address);
                }
            }
            Edit::Move { moves } => self.move_records(moves),
            Edit::SetOutput { name, output } => {
                self.outputs.insert(name.clone(), output.clone());
            }
            Edit::RemoveOutput { name } => {
                self.outputs.remove(name);
            }
            Edit::SetHold { address, hold } => {
                self.holds.insert(address.clone(), hold.clone());
            }
            Edit::RemoveHold { address } => {
                self.holds.remove(address);
            }
        }
    }

    fn put_record(&mut self, address: &Address, record: &Arc<Record>, closes_intent: bool) {
        let Some(old) = self.records.insert(address.clone(), record.clone()) else {
            return self.count_change(Change::Added, address);
        };
        // An apply also rewrites the records of objects that it leaves alone, as when their
        // dependencies change. Those writes have no intent, and do not count.
        let is_edited =
            self.open_run().is_some_and(|run| !run.applies_plan()) && old.object != record.object;
        if (closes_intent || is_edited) && record.status != Status::Interrupted {
            self.count_change(Change::Changed, address);
        }
    }

    fn move_records(&mut self, moves: &[(Address, Address)]) {
        let mut taken = Vec::new();
        for (from, to) in moves {
            if let Some(record) = self.records.remove(from) {
                // A hold is about the address that is in use, and stays when its object is deposed.
                let hold = to.deposed.is_none().then(|| self.holds.remove(from));
                taken.push((to, record, hold.flatten()));
            }
        }
        for (to, record, hold) in taken {
            self.holds.extend(hold.map(|hold| (to.clone(), hold)));
            self.records.insert(to.clone(), record);
            if to.deposed.is_none() {
                self.count_change(Change::Moved, to);
            }
        }
    }

    fn count_change(&mut self, change: Change, address: &Address) {
        if let Some(run) = self.open_run() {
            run.count_change(change, address);
        }
    }
}

/// Whether it records a write that stopped halfway.
fn is_interruption(edit: &Edit) -> bool {
    match edit {
        Edit::Put { record, .. } => record.status == Status::Interrupted,
        Edit::SetStatus { status, .. } => *status == Status::Interrupted,
        _ => false,
    }
}

fn keep_last<T>(items: &mut Vec<T>, count: usize) {
    items.drain(..items.len().saturating_sub(count));
}

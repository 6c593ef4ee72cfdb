//! What state remembers about each run.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use groundplan_core::{Address, Digest, FailureClass, PlanId, Scrubbed};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A run names this many of the objects that it changed, and counts the rest.
const NAMED_CHANGES: usize = 10;

/// One command that wrote to the state, and what came of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// Counts from 1.
    pub number: u64,
    /// The state's serial after the run's last write.
    pub serial: u64,
    pub start: RunStart,
    pub phase: Phase,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<Timestamp>,
    /// Dropped when the next plan is applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<RunFailure>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counts: BTreeMap<Change, u64>,
    /// The first few changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<(Change, Address)>,
    /// How many changes it began and did not see to their end. They may have had an effect.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unfinished: u64,
}

/// What is known about a run when it starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunStart {
    pub at: Timestamp,
    pub command: RunCommand,
    pub who: String,
    /// The Git commit of the configuration.
    pub commit: Option<String>,
    /// Absent for a command that edits the state and applies no plan.
    pub plan_id: Option<PlanId>,
    pub plan_digest: Option<Digest>,
    /// The number of the pull request whose plan it applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<u64>,
    /// For a rollback, the serial that it returns to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub returns_to: Option<u64>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// How far a run has got, or how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    InProgress,
    Succeeded,
    Failed,
    Cancelled,
    /// Its process died, or lost the lock or the backend.
    Interrupted,
}

/// One error that a run met.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunFailure {
    pub address: Option<Address>,
    pub class: FailureClass,
    pub error: Scrubbed,
}

/// The command that started a run, such as `apply` or `state mv`.
///
/// It is open-ended, because a state may hold the commands of a later release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RunCommand(Cow<'static, str>);

impl RunCommand {
    pub const APPLY: Self = Self(Cow::Borrowed("apply"));
    pub const ROLLBACK: Self = Self(Cow::Borrowed("rollback"));
    /// The state that such a run finds is kept as an [`Archive`].
    pub const DESTROY: Self = Self(Cow::Borrowed("destroy"));

    pub fn new(name: impl Into<String>) -> Self {
        Self(Cow::Owned(name.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RunCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What happened to a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Added,
    Changed,
    Moved,
    Removed,
}

/// The state as a destroy found it. Its snapshot is kept after the run has left the history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Archive {
    pub serial: u64,
    pub at: Timestamp,
    pub objects: usize,
}

impl Run {
    pub(crate) fn new(number: u64, serial: u64, start: RunStart) -> Self {
        Self {
            number,
            serial,
            start,
            phase: Phase::InProgress,
            ended: None,
            failures: Vec::new(),
            counts: BTreeMap::new(),
            changes: Vec::new(),
            unfinished: 0,
        }
    }

    /// Whether it set out to change infrastructure, and not just the state.
    pub fn applies_plan(&self) -> bool {
        self.start.plan_id.is_some()
    }

    /// Whether it has changed an object or a record, or may have.
    pub fn has_changed_anything(&self) -> bool {
        !self.counts.is_empty() || self.unfinished > 0
    }

    /// Counts a change, and names it if it is one of the first.
    pub(crate) fn count_change(&mut self, change: Change, address: &Address) {
        *self.counts.entry(change).or_default() += 1;
        if self.changes.len() < NAMED_CHANGES {
            self.changes.push((change, address.clone()));
        }
    }
}

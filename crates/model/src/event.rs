//! What the engine reports while it applies a plan.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use groundplan_core::{Address, Diagnostic, Scrubbed};

use crate::plan::{OutputValue, Totals};

/// What is being done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activity {
    Create,
    Update,
    Import,
    Delete,
    Read,
    /// Waiting for an applied object to become ready.
    Wait,
}

/// Something that happened during an apply.
///
/// Each `Started` is followed by one `Finished` or `Failed` for the same address and activity.
#[derive(Clone, Debug)]
pub enum Event {
    /// The checks passed. `steps` counts the activities ahead, not including waits.
    Began {
        steps: usize,
    },
    Started {
        address: Address,
        activity: Activity,
    },
    Progress {
        address: Address,
        message: Scrubbed,
    },
    /// A line that a command printed.
    Output {
        address: Address,
        line: Scrubbed,
    },
    Finished {
        address: Address,
        activity: Activity,
        elapsed: Duration,
        id: Option<Scrubbed>,
    },
    /// The errors come with the outcome.
    Failed {
        address: Address,
        activity: Activity,
        elapsed: Duration,
    },
    /// A provisioner of the type `kind` has got to `stage`.
    Provisioner {
        address: Address,
        kind: &'static str,
        stage: ProvisionerStage,
    },
    /// No new change starts; the running ones are left to end.
    Stopping {
        running: usize,
    },
}

/// How far a provisioner has got.
#[derive(Clone, Debug)]
pub enum ProvisionerStage {
    Started,
    Printed(Scrubbed),
    Succeeded,
    Failed,
}

/// How an apply that passed its checks ended.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// What was done, which is less than the plan when there are errors.
    pub totals: Totals,
    /// Changes that never started, because something before them failed or the run was stopped.
    pub skipped: Vec<Address>,
    pub cancelled: bool,
    /// The instances of which a change failed.
    pub failed: BTreeSet<Address>,
    /// Those of them whose objects were then put back as they were.
    pub rolled_back: Vec<Address>,
    /// Every root output in state afterwards.
    pub outputs: BTreeMap<String, OutputValue>,
    pub diagnostics: Vec<Diagnostic<Scrubbed>>,
}

impl Outcome {
    /// Whether every change of the plan was made.
    pub fn has_succeeded(&self) -> bool {
        !self.cancelled && !self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

//! A plan, as a reviewer sees it.

use std::collections::BTreeMap;

use groundplan_core::{Address, Diagnostic, Digest, Lineage, PlanId, Scrubbed, Value};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::change::{Action, Change};
use crate::rollback::{HeldObject, Rollback};
use crate::stacks::PolicyResult;

/// All that an apply would do, and what that was worked out from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// Random, so that a state can tell that it has applied this plan.
    pub id: PlanId,
    /// Equal for plans that do the same, wherever and whenever they were made.
    pub digest: Digest,
    pub created: Timestamp,
    pub mode: PlanMode,
    /// `-target` or `-exclude` left part of the configuration out.
    pub partial: bool,
    /// False under `-refresh=false`.
    pub refreshed: bool,
    pub base: Base,
    /// Every object, changed or not, and each data source that is read at apply; sorted by address.
    pub changes: Vec<Change>,
    pub drift: Vec<Drift>,
    /// The holds that it heeds and those that end; sorted by address.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<HeldObject>,
    /// Set if it returns to an earlier apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<Rollback>,
    /// The changed instances whose objects are put back if one of their changes fails.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rolls_back_on_failure: Vec<Address>,
    /// Set if the configuration has policies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<PolicyResult>,
    /// Every root output, changed or not; sorted by name.
    pub outputs: Vec<OutputChange>,
    pub variables: BTreeMap<String, Value>,
    /// The data sources that the plan read.
    pub data: Vec<DataSource>,
    /// The source address of each plugin that it uses, by the provider's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub plugins: BTreeMap<String, String>,
    /// The `configuration` member of Terraform's JSON plan.
    pub configuration: serde_json::Value,
    pub warnings: Vec<Diagnostic<Scrubbed>>,
}

/// What a plan is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanMode {
    #[default]
    Normal,
    Destroy,
    RefreshOnly,
}

/// The state that a plan was made against.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Base {
    /// The backend and the place in it.
    pub location: String,
    pub workspace: String,
    /// Absent before the first apply.
    pub lineage: Option<Lineage>,
    pub serial: u64,
}

/// An object that changed outside Groundplan since the last apply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Drift {
    pub address: Address,
    pub provider: String,
    /// The watched values as recorded.
    pub before: Value,
    /// The watched values now; null when the object is gone.
    pub after: Value,
    /// Whether this plan writes or deletes the object, rather than only recording what it found.
    pub overwritten: bool,
    /// Who has the object now, if it is gone only from this state's hands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_owner: Option<Scrubbed>,
}

/// The value of a root output, and whether its block declares it sensitive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputValue {
    pub value: Value,
    pub sensitive: bool,
}

/// A root output before and after the apply. A side is `None` where the output does not exist.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputChange {
    pub name: String,
    pub before: Option<OutputValue>,
    pub after: Option<OutputValue>,
}

impl OutputChange {
    /// What happens to the output in state.
    pub fn action(&self) -> Action {
        match (&self.before, &self.after) {
            (before, after) if before == after => Action::NoOp,
            (None, _) => Action::Create,
            (_, None) => Action::Delete,
            _ => Action::Update,
        }
    }
}

/// One instance of a data source, with what it read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DataSource {
    pub address: Address,
    pub provider: String,
    pub value: Value,
}

/// The numbers in Terraform's summary sentences. A replacement is one add and one destroy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Totals {
    pub import: usize,
    pub add: usize,
    pub change: usize,
    pub destroy: usize,
    pub forget: usize,
}

impl Plan {
    /// How many objects the plan imports, adds, changes, destroys and forgets.
    pub fn totals(&self) -> Totals {
        let count =
            |test: fn(&Change) -> bool| self.changes.iter().filter(|change| test(change)).count();
        Totals {
            import: count(|change| change.importing.is_some()),
            add: count(|change| change.action.creates()),
            change: count(|change| change.action == Action::Update),
            destroy: count(|change| change.action.deletes()),
            forget: count(|change| change.action == Action::Forget),
        }
    }

    /// Why policies forbid it to be applied.
    pub fn denials(&self) -> &[Scrubbed] {
        self.policy.as_ref().map_or(&[], |it| &it.denials)
    }

    /// What `-detailed-exitcode` reports, and what makes apply ask.
    pub fn has_changes(&self) -> bool {
        let changes_objects = self.changes.iter().any(Change::is_visible);
        let mut output_actions = self.outputs.iter().map(OutputChange::action);
        let changes_outputs = output_actions.any(|action| action != Action::NoOp);
        let accepts_drift = self.mode == PlanMode::RefreshOnly && !self.drift.is_empty();
        let places_holds = self.rollback.as_ref().is_some_and(|it| it.new_holds > 0);
        changes_objects || changes_outputs || accepts_drift || places_holds
    }
}

//! What a plan says about holds, and about the apply that it returns to.

use groundplan_core::{Address, Scrubbed};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The hold on one object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeldObject {
    pub address: Address,
    pub reason: Scrubbed,
    pub who: String,
    pub since: Timestamp,
    pub until: Option<Timestamp>,
    /// Why the hold no longer counts. `None` if the plan leaves the object alone.
    pub end: Option<HoldEnd>,
}

/// Why a plan does not heed a hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HoldEnd {
    Expired,
    /// The configuration wants something else for the object than it did.
    ConfigurationChanged,
    Destroyed,
    /// A rollback placed it, and this one returns to what the configuration wants.
    RolledBack,
}

/// The earlier apply that a plan returns to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rollback {
    pub serial: u64,
    pub at: Timestamp,
    pub who: String,
    pub commit: Option<String>,
    pub has_succeeded: bool,
    /// What does not become as it was, sorted by address.
    pub limits: Vec<Limit>,
    /// How many objects are held afterwards.
    pub new_holds: usize,
}

/// Something that a rollback cannot undo.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub address: Address,
    /// One or two sentences.
    pub text: Scrubbed,
}

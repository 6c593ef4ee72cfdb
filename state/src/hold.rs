//! A hold: the fact that plans leave an object as it is.

use std::collections::BTreeSet;
use std::ops::Not;

use groundplan_core::{Digest, Scrubbed};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Why one object is left alone, and for how long. The object need not exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub reason: Scrubbed,
    pub who: String,
    pub since: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// A rollback placed it, so another rollback does not heed it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_from_rollback: bool,
    /// It stands while the configuration wants something with one of these fingerprints. With
    /// none, it stands whatever that wants, as it must while the object moves to another state.
    pub wanted: BTreeSet<Digest>,
}

impl Hold {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.until.is_some_and(|until| until <= now)
    }
}

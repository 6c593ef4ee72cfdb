//! The journal's entries. Each takes effect whole or not at all.

use std::sync::Arc;

use groundplan_core::{Address, Lineage, OperationId, Private};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::hex_key;
use crate::hold::Hold;
use crate::record::{Output, Record, Status};
use crate::run::{Phase, RunFailure, RunStart};

/// One change to the state.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    RunStarted(RunStart),
    /// Durable before the change starts. It stays open until a commit names its operation.
    Intent(Intent),
    /// What a provider has noted about an open intent, for recovery after a crash.
    Checkpoint {
        operation: OperationId,
        data: Private,
    },
    /// Changes records and outputs.
    Commit {
        /// The intent that this closes.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        operation: Option<OperationId>,
        edits: Vec<Edit>,
    },
    RunEnded {
        at: Timestamp,
        phase: Phase,
        failures: Vec<RunFailure>,
    },
    /// The state takes on the identity of one that is pushed into it.
    Adopted {
        lineage: Lineage,
        #[serde(with = "hex_key")]
        secret_key: [u8; 32],
    },
    /// The state was copied to another backend, and this copy must not be used again.
    Migrated {
        to: String,
    },
}

impl Entry {
    /// The lowest version of the journal that can hold it.
    pub(crate) fn format_version(&mut self) -> u64 {
        let is_about_hold =
            |edit: &Edit| matches!(edit, Edit::SetHold { .. } | Edit::RemoveHold { .. });
        if matches!(self, Self::Commit { edits, .. } if edits.iter().any(is_about_hold)) {
            return 3;
        }
        let records = self.records_mut();
        1 + u64::from(records.iter().any(|(_, it)| it.needs_second_version()))
    }

    /// The records that it stores, each with its address.
    pub fn records_mut(&mut self) -> Vec<(&Address, &mut Arc<Record>)> {
        let mut records = Vec::new();
        if let Self::Intent(Intent { address, kind, .. }) = self {
            if let IntentKind::Create(record) = kind {
                records.push((&*address, record));
            }
        } else if let Self::Commit { edits, .. } = self {
            for edit in edits {
                if let Edit::Put { address, record } = edit {
                    records.push((&*address, record));
                }
            }
        }
        records
    }
}

/// A change to an object that may have started, and whose result is not recorded yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent {
    pub operation: OperationId,
    pub address: Address,
    pub kind: IntentKind,
    pub at: Timestamp,
    /// The last checkpoint.
    #[serde(default, skip_serializing_if = "Private::is_null")]
    pub checkpoint: Private,
}

/// What an intent sets out to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IntentKind {
    /// Holds the future record, with its spec and planned private data but no attributes yet.
    Create(Arc<Record>),
    Update,
    Delete,
}

/// One change to the records, outputs or holds. The edits of a commit apply in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    Put {
        address: Address,
        record: Arc<Record>,
    },
    SetStatus {
        address: Address,
        status: Status,
    },
    Remove {
        address: Address,
    },
    /// Pairs of old and new addresses. They apply all at once, so that two objects can swap.
    Move {
        moves: Vec<(Address, Address)>,
    },
    SetOutput {
        name: String,
        output: Output,
    },
    RemoveOutput {
        name: String,
    },
    SetHold {
        address: Address,
        hold: Hold,
    },
    RemoveHold {
        address: Address,
    },
}

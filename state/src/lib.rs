//! Snapshots, the journal, locks and their backends.
//!
//! - `state` is what is known, and `entry` has the changes that the journal can make to it.
//! - `log` keeps a state as numbered, create-only files in a [`Store`]. It stays correct with no
//!   lock at all.
//! - `lock` only makes writers take turns.
//! - `sealing` encrypts the secrets that only a record has.
//! - `backend` supplies a store and a lock for each kind of place.

mod backend;
mod disk;
mod encryption;
mod entry;
mod hex_key;
mod history;
mod hold;
mod ids;
mod lock;
mod locked;
mod log;

mod record;
mod run;
mod sealing;
mod state;
mod store;
mod surgery;
mod terraform;
mod workdir;

pub use backend::{
    Backend, BackendOptions, DEFAULT_WORKSPACE, Remembered, View, backend_schemas,
    check_backend_kind, credential_arguments, read_s3_object, without_dots,
};
pub use encryption::Encryption;
pub use entry::{Edit, Entry, Intent, IntentKind};
pub use history::{History, Revision};
pub use hold::Hold;
pub use ids::LockId;
pub use lock::{LockInfo, LockRequest, who};
pub use locked::{Journal, Locked};
pub use record::{Output, Record, Status};
pub use run::{Archive, Change, Phase, Run, RunCommand, RunFailure, RunStart};
pub use sealing::{KeyHolder, Keyring, SealedSecrets, new_age_key};
pub use state::State;
pub use store::Store;
pub use terraform::{TerraformInstance, terraform_instances};
pub use workdir::Workdir;

#[cfg(test)]
mod tests;

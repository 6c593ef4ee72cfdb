//! Locks that name their holder and free themselves when it dies.

mod contract;
mod file;
mod holder;
mod lease;
mod none;
mod numbered;

pub(crate) use contract::{Hold, Lock, held_by, lost, not_locked};
pub(crate) use file::FileLock;
pub use holder::{LockInfo, LockRequest, who};
pub(crate) use lease::{LeaseLock, LeaseRecord, LeaseStore, Version};
pub(crate) use none::NoLock;
pub(crate) use numbered::NumberedFiles;

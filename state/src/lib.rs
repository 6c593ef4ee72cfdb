//! Snapshots, the journal, locks and their backends.

mod entry;
mod record;

pub use entry::{Edit, Entry, Failure, Intent, IntentKind, Phase, RunStart};
pub use record::{Output, Record, Status};

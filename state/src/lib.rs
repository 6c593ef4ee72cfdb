//! Snapshots, the journal, locks and their backends.

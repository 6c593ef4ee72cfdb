//! Compares manifests, records and live objects.
//!
//! Nothing here needs a server, so a change comes to the same action whether or not the credentials
//! may send a dry run.

mod accents;
pub mod accepted;
mod conversion;
pub mod equivalence;

pub mod immutable;
pub mod inherited;
pub mod merge;
pub mod outgoing;
pub mod owners;

pub mod drift;
pub mod editors;
pub mod preview;
#[cfg(test)]
mod tests;

//! The importers, which write configuration for what a cluster holds. They only read from it.
//!
//! `cluster` and `helm` are the two importers. `scope` and `listing` find objects, `origin` says
//! who made each, and `folders` and `text` make files of them.

pub mod cluster;
mod folders;
pub mod helm;
mod listing;
mod origin;
mod scope;
mod source;
mod text;
mod variables;

pub use scope::OBJECTS_OPTION;

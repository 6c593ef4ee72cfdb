//! The provider's session, which holds every cluster that one provider block reaches.
//!
//! A resource type is written for one cluster, and [`definition`] sends each request to the right
//! one.

mod clusters;
pub mod join_tokens;
mod lease;
mod manifests;
mod reach;
mod restarts;
mod routing;
mod schema;
mod session;
mod target;

pub use clusters::{Fleet, ManifestType, Placing};
pub use manifests::BlockOnCluster;
pub use routing::{ClusterType, definition, is_same_but_for_cluster};
pub use schema::{provider_block, with_cluster};
pub use target::ClusterTarget;

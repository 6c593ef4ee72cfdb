//! Talks to one API server.

mod availability;
mod cause;
mod client;
mod cluster;
mod cluster_wide;
mod discovery;
mod error;
mod hindrances;
mod listing;
mod memo;
mod metadata;
mod page;
mod pin;
mod plain;
mod resource;
mod snapshot;
mod survey;
mod throttle;
mod watch;

pub use cause::{Cause, Objector};
pub use client::Call;
pub use cluster::Cluster;
pub use cluster_wide::MOST_NAMESPACES;
pub use error::ApiError;
pub use hindrances::Hindrance;
pub use listing::{Answer, batch_key};
pub use memo::Memo;
pub use metadata::Metadata;
pub use page::is_few_among;
pub use pin::ClusterPin;
pub use plain::Selector;
pub use resource::{Resource, escape};
pub use snapshot::{RawObject, Snapshot};
pub use watch::{Collection, Subscription};

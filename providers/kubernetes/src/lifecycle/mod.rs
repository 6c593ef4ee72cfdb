//! The life cycle of objects on one cluster: reading, planning, writing, waiting and deleting.
//!
//! [`ManagedCluster`] is one cluster for the length of a session. [`ManifestObjects`] is the life
//! cycle of the objects that manifests describe. Other types use only some of the parts.

mod access;
pub mod attributes;
mod chart_memo;
mod check;
mod conformance;
mod delete;
mod expansion;
mod facts;
mod hooks;
mod live;
mod losses;
mod managed_cluster;
mod managers;
mod moves;
pub mod nulls;
mod objects;
mod obstacles;
mod outside;
mod outside_changes;
mod ownership;
mod plan;
mod precondition;
mod reach;
mod read;
mod read_ahead;
mod record;
mod recorded;
mod refusal;
mod requests;
mod resizing;
mod stamp;
mod stateful_set;
mod tracker;
mod unreadable;
mod wait;
mod waiter;
mod write;

pub use access::Access;
pub use chart_memo::{Capabilities, ChartMemo, has_keep_policy};
pub use hooks::{Hook, has_delete_policy};
pub use live::detail_of;
pub use losses::CONSENT;
pub use managed_cluster::ManagedCluster;
pub use objects::ManifestObjects;
pub use reach::{Changes, Member};
pub use read_ahead::FEWEST_TO_SURVEY;
pub use record::{PrivateData, Written, recorded_uid};
pub use recorded::RecordedObjects;
pub use requests::merge_patch;
pub use stateful_set::{CLAIM, is_shed, sheds_any};
pub use tracker::Tracker;
pub use wait::{WaitOutcome, application_failure, follow, stuck_after, until_gone};
pub use waiter::Waiter;

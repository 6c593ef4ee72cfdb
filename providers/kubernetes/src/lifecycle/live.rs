//! What a reading keeps of a live object, so that planning and writing need not read it again.

use std::sync::OnceLock;

use groundplan_core::Lineage;
use groundplan_sdk::Live;

use crate::api::{ApiError, RawObject, Snapshot};

/// The `detail` of a manifest's [`Live`] object.
pub struct LiveDetail {
    /// Unset while only its [stamp](super::stamp) has been checked. A plan that has to do more than
    /// leave such an object alone reads it first.
    pub raw: OnceLock<RawObject>,
    /// The state that has marked the object as its own.
    pub lineage: Option<Lineage>,
}

impl LiveDetail {
    pub fn parse(&self) -> Result<Snapshot, ApiError> {
        let unread = || ApiError::other("only the object's metadata was read");
        self.raw.get().ok_or_else(unread)?.parse()
    }
}

/// The detail of a live object. It is `None` for a Job that its TTL has removed after it finished,
/// which counts as live too.
pub fn detail_of(live: &Live) -> Option<&LiveDetail> {
    live.detail.as_ref()?.downcast_ref()
}

//! What every kind of lock does, and the errors that all of them give.

use std::sync::Arc;

use async_trait::async_trait;
use groundplan_core::{Code, Diagnostic, Diagnostics, Result};
use groundplan_io::Workspace;

use super::holder::{LockInfo, LockRequest};
use crate::ids::LockId;

/// The lock of one state.
#[async_trait]
pub(crate) trait Lock: Send + Sync {
    /// Who seems to hold it. This writes nothing. The answer may be out of date, so it is only
    /// shown.
    async fn holder(&self) -> Result<Option<LockInfo>>;

    async fn acquire(
        &self,
        request: LockRequest<'_>,
        workspace: &Workspace,
    ) -> Result<Arc<dyn Hold>>;

    /// Takes the lock away from the holder with this ID.
    async fn force_unlock(&self, id: &LockId) -> Result<()>;

    /// Deletes what a released lock leaves behind.
    async fn remove(&self) -> Result<()> {
        Ok(())
    }
}

/// A lock that this process has taken.
#[async_trait]
pub(crate) trait Hold: Send + Sync {
    /// Fails if the lock has passed to another.
    async fn confirm(&self) -> Result<()>;

    /// Does nothing to a lock that has passed to another.
    async fn release(&self) -> Result<()>;
}

/// The error for a contender that will not wait any longer.
pub(crate) fn held_by(holder: &LockInfo) -> Diagnostics {
    let detail = format!(
        "The state is locked by {holder}. That process is alive; if it dies, the lock frees \
         itself. To wait for it, pass -lock-timeout, such as -lock-timeout=10m."
    );
    Diagnostic::error(Code::Locked, "Error acquiring the state lock", detail).into()
}

/// The error for a holder whose lock has passed to another.
pub(crate) fn lost() -> Diagnostics {
    let detail = "The lock ran out or was removed with force-unlock, so this run stops. \
                  The next plan shows what is left to do.";
    Diagnostic::error(Code::LockLost, "Lost the state lock", detail).into()
}

/// The error for `force-unlock` when nobody holds the lock.
pub(crate) fn not_locked() -> Diagnostics {
    cannot_unlock("The state is not locked.".to_owned())
}

/// Fails unless `force-unlock` was given this holder's id.
pub(crate) fn check_id(holder: &LockInfo, id: &LockId) -> Result<()> {
    if holder.id == *id {
        return Ok(());
    }
    let id = id.as_str();
    Err(cannot_unlock(format!(
        "The lock's ID is not {id:?}. It is held by {holder}."
    )))
}

fn cannot_unlock(detail: String) -> Diagnostics {
    Diagnostic::error(Code::InvalidUsage, "Cannot unlock the state", detail).into()
}

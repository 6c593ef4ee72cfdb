//! Creating, deleting and migrating a whole workspace.

use std::collections::BTreeSet;

use groundplan_core::{Code, Diagnostic, Diagnostics, Result};

use super::Backend;
use crate::entry::Entry;
use crate::lock::LockRequest;
use crate::log::{JOURNAL, REVISIONS, SNAPSHOTS, Writer, is_ours};
use crate::state::State;
use crate::store::claim;

impl Backend {
    /// The state, unless none is stored here or it has been migrated away.
    pub async fn stored(&self) -> Result<Option<State>> {
        let state = self.log.state().await?;
        let is_here = state.created.is_some() && state.migrated_to.is_none();
        Ok(is_here.then_some(state))
    }

    /// Stores an empty state, so that the workspace exists. Returns false if it did already.
    pub async fn create(&self, request: LockRequest<'_>) -> Result<bool> {
        self.while_locked(request, async {
            let mut writer = self.start_writing().await?;
            let is_new = writer.state.created.is_none();
            if is_new {
                writer.append(Vec::new()).await?;
            }
            Ok(is_new)
        })
        .await
    }

    /// Deletes the state and its history. Without `force`, only if it tracks nothing.
    pub async fn delete(&self, request: LockRequest<'_>, force: bool) -> Result<()> {
        self.while_locked(request, async {
            if !force && !self.log.state().await?.is_empty() {
                let detail = format!(
                    "Workspace {:?} still tracks objects. Destroy them first, or pass -force to \
                     forget them; they would go on existing, with nothing to manage them.",
                    self.workspace_name
                );
                let summary = "Workspace is not empty";
                return Err(Diagnostic::error(Code::InvalidWorkspace, summary, detail).into());
            }
            self.erase().await
        })
        .await?;
        self.state_lock().remove().await
    }

    /// Copies the state and its history, then marks this copy as a backup that nothing may use.
    /// It can be run again after an interruption.
    pub async fn migrate_to(&self, destination: &Backend, request: LockRequest<'_>) -> Result<()> {
        self.while_locked(request, async {
            let mut writer = self.start_writing().await?;
            let copy = self.copy_to(destination, &writer);
            destination.while_locked(request, copy).await?;
            let to = destination.location();
            writer.append(vec![Entry::Migrated { to }]).await?;
            writer.compact().await
        })
        .await
    }

    async fn copy_to(&self, destination: &Backend, source: &Writer) -> Result<()> {
        // A state that moves back replaces the backup that it left there.
        if let Ok(found) = destination.log.state().await
            && found.migrated_to.is_some()
            && found.log_id == source.state.log_id
        {
            destination.erase().await?;
        }
        let names = self.files().await?;
        let present = BTreeSet::from_iter(destination.files().await?);
        // Files that are there already must be ours, from a copy that was cut short.
        for name in &present {
            if destination.log.store.read(name).await? != self.log.store.read(name).await? {
                return Err(occupied(destination));
            }
        }
        // The journal goes first, so that half a copy reads as damaged and not as an earlier state.
        for name in names.iter().filter(|name| !present.contains(*name)) {
            let Some(bytes) = self.log.store.read(name).await? else {
                continue;
            };
            if !claim(&*destination.log.store, name, &bytes).await? {
                return Err(occupied(destination));
            }
        }
        let copy = destination.log.state().await?;
        if copy.log_id == source.state.log_id && copy.serial == source.state.serial {
            Ok(())
        } else {
            Err(occupied(destination))
        }
    }

    /// The names of the state's files: the journal, the revisions, and then the snapshots.
    async fn files(&self) -> Result<Vec<String>> {
        let mut names = self.log.store.list(JOURNAL).await?;
        names.extend(self.log.store.list(REVISIONS).await?);
        names.extend(self.log.store.list(SNAPSHOTS).await?);
        names.retain(|name| is_ours(name));
        Ok(names)
    }

    /// Deletes the journal last, so that half a deletion reads as damaged and not as an earlier
    /// state.
    async fn erase(&self) -> Result<()> {
        let (journal, snapshots): (Vec<_>, Vec<_>) = self
            .files()
            .await?
            .into_iter()
            .partition(|name| name.starts_with(JOURNAL));
        self.log.store.delete(&snapshots).await?;
        self.log.store.delete(&journal).await
    }

    async fn while_locked<T>(
        &self,
        request: LockRequest<'_>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let hold = self.acquire(request).await?;
        let outcome = Box::pin(work).await;
        let released = hold.release().await;
        let value = outcome?;
        released?;
        Ok(value)
    }
}

fn occupied(destination: &Backend) -> Diagnostics {
    let detail = format!(
        "{} already holds another state, which a migration never overwrites. To use that state, \
         run `groundplan init -reconfigure`. Otherwise choose an empty place.",
        destination.location()
    );
    Diagnostic::error(Code::StateAtRisk, "Cannot migrate the state", detail).into()
}

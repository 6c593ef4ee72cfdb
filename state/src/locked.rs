//! A state under its lock, and the task that writes its journal in batches.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use groundplan_core::Result;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::entry::Entry;
use crate::history::{History, Revision};
use crate::lock::Hold;
use crate::log::Writer;
use crate::state::State;
use crate::store::unavailable;

/// How long to try to unlock a store that has just failed. The lock frees itself in any case.
const RELEASE_AFTER_FAILURE: Duration = Duration::from_secs(3);

/// Where a run records what it does.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Returns once the entries are durable. Concurrent calls share one write, in call order.
    /// After one failure, or a lost lock, every call fails.
    async fn append(&self, entries: Vec<Entry>) -> Result<()>;

    /// Stores what the run that has just started is made from. A failure stops no later append.
    async fn keep_revision(&self, _revision: Revision) -> Result<()> {
        Ok(())
    }
}

struct Append {
    entries: Vec<Entry>,
    revision: Option<Revision>,
    done: oneshot::Sender<Result<()>>,
}

/// A state whose lock this process holds.
///
/// Dropping it without [`Locked::release`] is the same as a crash.
pub struct Locked {
    state: State,
    history: History,
    hold: Arc<dyn Hold>,
    queue: mpsc::UnboundedSender<Append>,
    /// One task writes, so that a caller which stops waiting cannot leave a write half done.
    task: JoinSet<Result<()>>,
}

impl Locked {
    pub(crate) fn new(writer: Writer, hold: Arc<dyn Hold>) -> Self {
        let (queue, appends) = mpsc::unbounded_channel();
        let state = writer.state.clone();
        let history = History(writer.log.clone());
        let mut task = JoinSet::new();
        task.spawn(write_batches(writer, hold.clone(), appends));
        Self {
            state,
            history,
            hold,
            queue,
            task,
        }
    }

    /// The state as it was when the lock was taken.
    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    async fn send(&self, entries: Vec<Entry>, revision: Option<Revision>) -> Result<()> {
        let stopped = || unavailable("write", "Its writer has stopped.");
        let (done, outcome) = oneshot::channel();
        let append = Append {
            entries,
            revision,
            done,
        };
        self.queue.send(append).map_err(|_| stopped())?;
        outcome.await.map_err(|_| stopped())?
    }

    /// Folds the journal into a snapshot, and unlocks. An error loses nothing that was appended.
    pub async fn release(self) -> Result<()> {
        let Self {
            hold,
            queue,
            mut task,
            ..
        } = self;
        drop(queue);
        if matches!(task.join_next().await, Some(Ok(Ok(())))) {
            return hold.release().await;
        }
        let released = tokio::time::timeout(RELEASE_AFTER_FAILURE, hold.release()).await;
        released.unwrap_or_else(|_| {
            Err(unavailable(
                "unlock",
                "The lock frees itself when its lease runs out.",
            ))
        })
    }
}

#[async_trait]
impl Journal for Locked {
    async fn append(&self, entries: Vec<Entry>) -> Result<()> {
        self.send(entries, None).await
    }

    async fn keep_revision(&self, revision: Revision) -> Result<()> {
        self.send(Vec::new(), Some(revision)).await
    }
}

/// Writes all the waiting appends as one segment, again and again, until the queue is closed.
///
/// Returns the error after which nothing more was written, if there was one.
async fn write_batches(
    mut writer: Writer,
    hold: Arc<dyn Hold>,
    mut appends: mpsc::UnboundedReceiver<Append>,
) -> Result<()> {
    // After the first failure nothing more is written, and every append gets that error.
    let mut outcome = Ok(());
    let mut batch = Vec::new();
    while appends.recv_many(&mut batch, usize::MAX).await > 0 {
        if outcome.is_ok() && batch.iter().any(|append| append.revision.is_none()) {
            let entries = batch
                .iter_mut()
                .flat_map(|append| append.entries.drain(..))
                .collect();
            outcome = write(&mut writer, &*hold, entries).await;
        }
        for append in batch.drain(..) {
            let result = match append.revision {
                Some(revision) if outcome.is_ok() => writer.keep_revision(revision).await,
                _ => outcome.clone(),
            };
            append.done.send(result).ok();
        }
        if outcome.is_ok() && writer.has_long_journal() {
            outcome = writer.compact().await;
        }
    }
    outcome?;
    writer.compact().await.inspect_err(|error| {
        tracing::warn!(
            "the journal is left for the next run to compact: {}",
            error.unmasked_text()
        );
    })
}

async fn write(writer: &mut Writer, hold: &dyn Hold, entries: Vec<Entry>) -> Result<()> {
    hold.confirm().await?;
    writer.append(entries).await?;
    // The process may have been paused for so long during the write that the lock is lost. The
    // caller must not then go on to change anything.
    hold.confirm().await
}

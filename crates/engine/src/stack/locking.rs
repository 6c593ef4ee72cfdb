//! Holding the state's lock, and writing to the state by hand under it.

use std::time::Duration;

use groundplan_core::{Diagnostic, Result, Severity};
use groundplan_state::{
    Backend, Entry, Journal, LockInfo, LockRequest, Locked, Phase, RunCommand, RunStart,
};

use super::Stack;
use super::checkout::git_commit;
use super::operator::Operator;

impl Stack {
    /// Takes the lock, waiting up to `timeout` for another run.
    ///
    /// Whoever finds the state locked is told `operation` as the reason.
    pub async fn lock(
        &self,
        backend: &Backend,
        operation: &str,
        timeout: Duration,
        operator: &dyn Operator,
    ) -> Result<Locked> {
        let request = LockRequest {
            operation,
            timeout,
            on_wait: &|holder: &LockInfo| operator.waiting_for_lock(holder),
        };
        let locked = backend.lock(request).await?;
        self.backends().note_in_use(backend);
        Ok(locked)
    }

    /// Releases the lock.
    ///
    /// A failure is only a warning. All that was written is durable by then, and a lock that stays
    /// behind frees itself.
    pub async fn unlock(&self, locked: Locked, operator: &dyn Operator) {
        if let Err(errors) = locked.release().await {
            let warnings = errors.map(|error| Diagnostic {
                severity: Severity::Warning,
                ..error
            });
            operator.warn(&warnings.scrubbed(&self.workspace.redactor));
        }
    }

    /// Writes `entries` as one run of `command` in the history, whole or not at all.
    pub async fn record_edit(
        &self,
        locked: &Locked,
        command: &str,
        entries: Vec<Entry>,
    ) -> Result<()> {
        let at = self.workspace.clock.now();
        let mut run = vec![Entry::RunStarted(RunStart {
            at,
            command: RunCommand::new(command),
            who: groundplan_state::who(&self.workspace.environment),
            commit: git_commit(&self.workspace).await,
            plan_id: None,
            plan_digest: None,
            pull_request: None,
            returns_to: None,
        })];
        run.extend(entries);
        run.push(Entry::RunEnded {
            at,
            phase: Phase::Succeeded,
            failures: Vec::new(),
        });
        locked.append(run).await
    }
}

//! What the caller of an apply supplies beside the plan.

use groundplan_model::Event;
use tokio::sync::watch;

/// How an apply runs, who it is recorded for, and how it reports and is stopped.
pub struct ApplyOptions<'a> {
    /// How many changes run at once. By default that depends on their resource types.
    pub parallelism: Option<u16>,
    /// The user and the machine, for the state's history.
    pub who: String,
    /// The Git commit of the configuration.
    pub commit: Option<String>,
    /// The pull request in which the plan was reviewed.
    pub pull_request: Option<u64>,
    /// Is told of each step as it starts and ends.
    pub events: &'a (dyn Fn(Event) + Sync),
    /// Becomes true when the user asks to stop.
    pub stop: watch::Receiver<bool>,
}

impl ApplyOptions<'_> {
    pub(super) fn is_stop_requested(&self) -> bool {
        *self.stop.borrow()
    }

    /// Returns once the user asks to stop. If nobody is left who could ask, it never returns.
    pub(super) async fn stop_requested(&self) {
        let mut stop = self.stop.clone();
        if stop.wait_for(|stop| *stop).await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}

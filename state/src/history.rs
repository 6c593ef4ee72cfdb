//! What the kept runs left behind: the state after each, and what each apply was made from.

use groundplan_core::Result;

use crate::log::Log;
use crate::run::Run;
use crate::state::State;

/// What one apply was made from and set out to do. Both are the engine's, and hold no secret.
#[derive(Clone)]
pub struct Revision {
    /// It is stored in pieces, and a piece that the revision before has is not stored again.
    /// `None` stands for the content of that revision.
    pub content: Option<String>,
    pub summary: serde_json::Value,
}

/// Reads a state's past. It takes no lock.
#[derive(Clone)]
pub struct History(pub(crate) Log);

impl History {
    /// The state after the last write.
    pub async fn latest(&self) -> Result<State> {
        self.0.state().await
    }

    /// The state as `run` left it, if that is still kept.
    pub async fn state_after(&self, run: &Run) -> Result<Option<State>> {
        self.0.load_serial(run.serial).await
    }

    /// Calls `visit` with each run of `current` whose state is kept, oldest first, and that state.
    pub async fn replay(&self, current: &State, visit: impl FnMut(&Run, &State)) -> Result<()> {
        self.0.replay(current, visit).await
    }

    /// The content of the revision of `run`, if it has one.
    pub async fn content(&self, run: &Run) -> Result<Option<String>> {
        self.0.revision_content(run).await
    }

    /// The summary of the revision of `run`, if it has one.
    pub async fn summary(&self, run: &Run) -> Result<Option<serde_json::Value>> {
        self.0.revision_summary(run).await
    }
}

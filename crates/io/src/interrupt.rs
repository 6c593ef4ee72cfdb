//! Asking a run to stop.

use groundplan_core::{Code, Diagnostic, Result};
use tokio::sync::watch;

/// A request to stop, which may come at any time. Clones share it.
#[derive(Clone, Default)]
pub struct Interrupt(watch::Sender<bool>);

impl Interrupt {
    /// Asks to stop. Returns whether that had been asked before.
    pub fn request(&self) -> bool {
        self.0.send_replace(true)
    }

    /// Returns once a stop has been asked for.
    pub async fn requested(&self) {
        // This cannot fail, since `self` keeps the channel open.
        self.subscribe().wait_for(|stop| *stop).await.ok();
    }

    /// Runs `work`, and abandons it if a stop is asked for. It must therefore change nothing.
    pub async fn cancellable<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let finished = tokio::select! {
            biased;
            () = self.requested() => None,
            result = work => Some(result),
        };
        match finished {
            // Work that blocks its thread cannot be abandoned, and fails by itself on a stop.
            Some(result) if result.is_ok() || !*self.0.borrow() => result,
            _ => {
                let detail = "Nothing was changed.";
                Err(Diagnostic::error(Code::Cancelled, "Interrupted", detail).into())
            }
        }
    }

    /// A receiver that becomes true when a stop is asked for.
    pub fn subscribe(&self) -> watch::Receiver<bool> {
        self.0.subscribe()
    }

    /// Runs `work` for a caller that is not async, until it ends or the run is interrupted.
    pub fn block_on<T: Send>(&self, work: impl Future<Output = T> + Send) -> std::io::Result<T> {
        let run = async {
            tokio::select! {
                biased;
                () = self.requested() => {
                    let kind = std::io::ErrorKind::Interrupted;
                    Err(std::io::Error::new(kind, "the run was interrupted"))
                }
                result = work => Ok(result),
            }
        };
        // The caller may be on a runtime's thread, where a second runtime cannot start.
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, || {
                let mut builder = tokio::runtime::Builder::new_current_thread();
                builder.enable_all().build()?.block_on(run)
            })?;
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

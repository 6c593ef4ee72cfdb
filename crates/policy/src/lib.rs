//! Runs Rego policies over a JSON document, and reads their rules as conftest does.
//!
//! Whatever keeps a policy from giving its answer is an error, so that nothing passes by accident.

mod calls;
mod functions;
mod rules;
mod sources;
mod walks;

use std::mem::ManuallyDrop;
use std::time::Duration;

use groundplan_core::{Code, Diagnostic, Diagnostics, Result};

pub use rules::Verdict;
pub use sources::Sources;

/// Far above what a policy takes over the plan of 10,000 objects.
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// The interpreter recurses along a policy's rules and the document's nesting.
const STACK_BYTES: usize = 256 << 20;

/// What the rules in `namespaces` say about `input`. `limit` replaces the usual time limit.
pub async fn judge(
    sources: Sources,
    namespaces: Vec<String>,
    input: String,
    limit: Option<Duration>,
) -> Result<Verdict> {
    let (sender, answer) = tokio::sync::oneshot::channel();
    // A thread of its own can be left behind, which a task of the runtime cannot.
    let thread = std::thread::Builder::new()
        .name("policy".into())
        .stack_size(STACK_BYTES);
    let started = thread.spawn(move || sender.send(rules::evaluate(&sources, &namespaces, &input)));
    // Dropping the handle would detach the thread, which can crash glibc if that is just exiting.
    let handle = started
        .map_err(|error| invalid(format!("No thread could be started for them: {error}.")))?;
    let handle = ManuallyDrop::new(handle);

    let limit = limit.unwrap_or(TIME_LIMIT);
    match tokio::time::timeout(limit, answer).await {
        Ok(Ok(verdict)) => {
            ManuallyDrop::into_inner(handle).join().ok();
            verdict
        }
        Ok(Err(_)) => Err(invalid(
            "The interpreter stopped without an answer.".to_owned(),
        )),
        Err(_) => Err(invalid(format!(
            "They did not end within {limit:?}. Look for a rule that loops over too much, or \
             raise `timeout` in the policy block."
        ))),
    }
}

fn failed(error: impl std::fmt::Display) -> Diagnostics {
    invalid(format!("{error:#}").trim().to_owned())
}

fn invalid(detail: String) -> Diagnostics {
    Diagnostic::error(Code::InvalidPolicy, "Cannot run the policies", detail).into()
}

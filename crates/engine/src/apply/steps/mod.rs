//! Performs one step of the order.

mod operation;
mod provision;
mod remove;
mod run;
mod start;
mod wait;
mod write;

use groundplan_config::ItemId;
use groundplan_sdk::FailureClass;

pub(super) use run::{Run, StepStatus};

use crate::order::Step;

/// Whether an unblocked step counts as done without being performed.
pub(super) fn has_nothing_to_do(run: &Run, step: Step) -> bool {
    match step {
        Step::Barrier => true,
        Step::Start(item) | Step::Finish(item) => !run.needed_items[item],
        Step::Wait(put) => !run.shared().unready.contains_key(&put),
        Step::Write(_) | Step::Remove(_) => false,
    }
}

/// The errors of a step that fails are kept in `run`.
pub(super) async fn perform(run: &Run<'_>, step: Step) -> StepStatus {
    match step {
        Step::Barrier => StepStatus::Done,
        Step::Start(item) => start::start(run, item).await,
        Step::Finish(item) => finish(run, item).await,
        Step::Write(put) => write::write(run, put).await,
        Step::Wait(put) => wait::wait(run, put).await,
        Step::Remove(removal) => remove::remove(run, removal).await,
    }
}

async fn finish(run: &Run<'_>, item: ItemId) -> StepStatus {
    let mut resolve = run.resolve.lock().await;
    let written = run.shared().written.remove(&item).unwrap_or_default();
    match resolve.finish(item, written) {
        Ok(()) => StepStatus::Done,
        Err(errors) => run.fail(errors, FailureClass::Application),
    }
}

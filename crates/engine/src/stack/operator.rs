//! How a stack reaches whoever runs it.

use async_trait::async_trait;
use groundplan_core::{Diagnostic, Scrubbed};
use groundplan_model::{Event, Plan};
use groundplan_state::LockInfo;

use crate::Secrets;

/// Receives the events of one apply.
pub type EventSink<'a> = Box<dyn Fn(Event) + Send + Sync + 'a>;

/// The person or program that a stack reports to. By default it hears nothing and cannot be asked.
#[async_trait]
pub trait Operator: Sync {
    /// Called once for each holder of the lock that is waited for.
    fn waiting_for_lock(&self, _holder: &LockInfo) {}

    /// Problems that do not stop the run. A plan and an outcome carry their own.
    fn warn(&self, _warnings: &[Diagnostic<Scrubbed>]) {}

    /// Shows a plan that an apply has just made, before it is approved.
    fn show_plan(&self, _plan: &Plan, _secrets: &Secrets) {}

    /// Asks whether to apply the plan that was shown.
    async fn confirm(&self, _plan: &Plan) -> Confirmation {
        Confirmation::CannotAsk
    }

    /// Called when a plan is approved. The sink is dropped after the apply's last event.
    fn events(&self) -> EventSink<'_> {
        Box::new(|_| {})
    }
}

/// What came of [`Operator::confirm`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confirmation {
    Yes,
    No,
    /// The question was put, and the input ended.
    EndOfInput,
    CannotAsk,
}

/// The operator of a run that nobody watches.
pub struct Unattended;

impl Operator for Unattended {}

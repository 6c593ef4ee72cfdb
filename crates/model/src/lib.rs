//! Plans and events as plain data: what the engine makes and the renderers show.
//!
//! Every secret in these types is already withheld, so showing them cannot leak one.

mod change;
mod drift;
mod event;
mod plan;

mod rollback;
mod stacks;
mod verdict;

pub use change::{Action, Change, Reason};
pub use drift::{DriftReport, DriftedField, DriftedObject, WriteBack};
pub use event::{Activity, Event, Outcome, ProvisionerStage};
pub use plan::{Base, DataSource, Drift, OutputChange, OutputValue, Plan, PlanMode, Totals};
pub use rollback::{HeldObject, HoldEnd, Limit, Rollback};
pub use stacks::{PolicyResult, StackPlan};
pub use verdict::Verdict;

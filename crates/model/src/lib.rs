//! Plans and events as plain data: what the engine makes and the renderers show.
//!
//! Every secret in these types is already withheld, so showing them cannot leak one.

mod change;
mod event;
mod plan;

mod verdict;

pub use change::{Action, Change, Reason};
pub use event::{Activity, Event, Outcome, ProvisionerStage};
pub use plan::{Base, DataSource, Drift, OutputChange, OutputValue, Plan, PlanMode, Totals};
pub use verdict::Verdict;

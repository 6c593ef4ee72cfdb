//! Plans and applies a configuration through providers.
//!
//! It knows no provider by name, and never prints. A [`Project`] is a loaded configuration.
//! Planning it against a state gives a [`Proposal`], which can be shown, saved or applied.

mod apply;
mod credentials;
mod destinations;
mod disk;
mod evaluation;
mod files;
mod fingerprint;
mod hidden_secrets;
mod ignore_changes;
mod leases;
mod mocks;
mod observe;
mod order;
mod outputs;
mod plan;
mod precedence;
mod probe;
mod project;
mod proposal;
mod providers;
mod provisioning;
mod reach;
mod recovery;
mod relations;
mod reveal;
mod saved;
mod sealing;
mod secret_keys;
mod sessions;
#[cfg(test)]
mod simulation;
pub mod stack;
mod summary;
mod unsettled;
mod validate;
mod vault;
mod work;

pub use apply::ApplyOptions;
pub use disk::Disk;
pub use outputs::outputs_of;
pub use plan::{HoldUse, Import, ImportSurvey, Inspection, PlanOptions, held_object};
pub use project::Project;
pub use proposal::Proposal;
pub use providers::Providers;
pub use reveal::Secrets;
pub use saved::SavedPlan;

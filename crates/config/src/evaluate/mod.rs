//! Evaluates items, one at a time, in every instance of their module.
//!
//! `evaluator` holds the values found so far, and `scope` gives references their meaning from
//! those. `values`, `resources`, `modules` and `imports` evaluate each kind of item on top of the
//! two.

mod arguments;
mod assertions;
mod attributes;
mod conditions;
mod context;
mod each;
mod ephemeral;
mod errors;
mod evaluator;
mod expansion;
mod imports;
mod marks;
mod modules;
mod protection;
mod providers;
mod provisioners;
mod resources;
mod scope;
mod shapes;
mod values;

pub use assertions::TestFindings;
pub use context::{Context, Stage};
pub use evaluator::{Evaluated, Evaluator};
pub use expansion::keys_of_for_each;
pub use provisioners::Provisioning;
pub use resources::Instance;

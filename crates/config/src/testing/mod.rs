//! Test files, and what each of their runs changes about the configuration that it loads.
//!
//! `file` and `run` read the blocks. `variables` gathers the values of variables, and `setup`
//! evaluates all that one run needs before its configuration is loaded.

mod doubles;
mod file;
mod run;
mod scope;
mod setup;
mod variables;

pub use doubles::Mock;
pub use file::{TestFile, find_test_files};
pub use run::{Checkable, Command, Run};
pub use setup::TestSetup;
pub use variables::GlobalVariables;

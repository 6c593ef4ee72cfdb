//! End-to-end tests: the real binary against real servers. `tests/run` installs the programs that they need.

pub mod harness;
mod state;

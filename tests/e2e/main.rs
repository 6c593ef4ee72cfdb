//! End-to-end tests: the real binary against real servers. `tests/run` installs the programs that
//! they need.

#![expect(
    clippy::disallowed_methods,
    reason = "the tests start programs, and are told where to find them"
)]

mod builtin;
mod ci;
mod cli;
mod cluster;
mod configuration;
mod diagnostics;
mod digitalocean;
mod docs;
mod fleets;
pub mod harness;
mod import;
mod incidents;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod install;
mod kubernetes;
mod language;
mod lifecycle;
mod modules;
mod outages;
mod packaging;
pub mod plugins;
mod provisioners;
mod repositories;
mod review;
mod rollouts;
mod samples;
mod saved_plans;
mod schema;
mod scripts;
mod secrets;
mod ssh;
mod stacks;
mod state;
mod tenants;
mod testing;
mod upgrade;
mod yaml;

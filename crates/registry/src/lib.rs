//! Finds, verifies and installs Terraform's provider plugins. It also fetches modules, and logs in
//! to registries.
//!
//! The user's CLI configuration names the *channels* that plugins come through: registries and
//! mirrors. A channel lists versions, and offers a *package* for each version and platform. The
//! [`Installer`] picks one under the rules of the [`LockFile`], and keeps it in a store.

mod channel;
mod cli_config;
mod credentials;
mod files;
mod hash;
mod installed;
mod installer;
mod lock_file;
mod login;
mod modules;
mod netrc;
mod package;
mod platform;
mod receipts;
mod services;
mod store;
mod web;

pub use installed::Installed;
pub use installer::{Installer, LockPolicy, Options, Outcome, Progress, Request};
pub use lock_file::{Lock, LockFile};
pub use login::Login;
pub use modules::ModuleFetcher;
pub use platform::Platform;

/// The error is one or more whole sentences, for a diagnostic that names the plugin.
type Attempt<T> = Result<T, String>;

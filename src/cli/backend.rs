//! Opens the state that this directory works on.

use std::time::Duration;

use groundplan_config::Settings;
use groundplan_sdk::Result;
use groundplan_state::{Backend, BackendOptions, Environment, LockInfo, LockRequest, Locked, Workdir};

use super::terminal::Terminal;

/// Flags for the commands that write state.
#[derive(clap::Args)]
pub struct LockArgs {
    /// Accepted for Terraform's sake: whatever writes state always holds the lock
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide = true)]
    lock: Option<bool>,
    /// How long to wait for another run's lock
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = super::arguments::duration)]
    lock_timeout: Duration,
}

pub async fn open(settings: &Settings) -> Result<Backend> {
    let mut options = BackendOptions {
        workspace: Workdir::new(Environment::of_process()).workspace()?,
        encryption: settings.encryption.as_ref().map(|(body, _)| body.clone()),
        ..BackendOptions::default()
    };
    if let Some((kind, config, _)) = &settings.backend {
        (options.kind, options.config) = (kind.clone(), config.clone());
    }
    Backend::open(options).await
}

/// For the commands that need state, and must work while the rest of the configuration is broken.
pub async fn open_here() -> Result<Backend> {
    open(&groundplan_config::load_settings(&groundplan_engine::Disk)?).await
}

pub async fn lock(
    backend: &Backend,
    operation: &str,
    args: &LockArgs,
    terminal: &Terminal,
) -> Result<Locked> {
    let on_wait = |holder: &LockInfo| {
        let holder = holder.to_string();
        terminal.print_aside(&format!(
            "Waiting for the state lock, held by {}\n",
            groundplan_render::plain(&holder)
        ));
    };
    backend
        .lock(LockRequest { timeout: args.lock_timeout, on_wait: &on_wait, ..LockRequest::new(operation) })
        .await
}

/// All that was written is durable by now, and a lock that stays behind frees itself.
pub async fn release(locked: Locked, terminal: &Terminal) {
    if let Err(errors) = locked.release().await {
        let warnings = errors
            .map(|error| groundplan_sdk::Diagnostic { severity: groundplan_sdk::Severity::Warning, ..error });
        terminal.report(&warnings.0);
    }
}

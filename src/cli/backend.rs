//! Opens the state that this directory works on.

use std::time::Duration;

use groundplan_config::Settings;
use groundplan_render::plain;
use groundplan_sdk::{Diagnostic, Diagnostics, Result, Severity, Value};
use groundplan_state::{
    Backend, BackendOptions, Environment, LockInfo, LockRequest, Locked, Remembered, Workdir,
};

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

impl LockArgs {
    /// Hands `work` a request for the lock that says whom it waits for.
    pub async fn request<T>(
        &self,
        operation: &str,
        terminal: &Terminal,
        work: impl AsyncFnOnce(LockRequest<'_>) -> T,
    ) -> T {
        let on_wait = |holder: &LockInfo| {
            terminal.print_aside(&format!(
                "Waiting for the state lock, held by {}\n",
                plain(&holder.to_string())
            ));
        };
        work(LockRequest { operation, timeout: self.lock_timeout, on_wait: &on_wait }).await
    }
}

pub fn workdir() -> Workdir {
    Workdir::new(Environment::of_process())
}

pub fn load_settings() -> Result<Settings> {
    groundplan_config::load_settings(&groundplan_engine::Disk)
}

pub async fn open(settings: &Settings) -> Result<Backend> {
    open_as(settings, |backend| backend).await
}

/// For the import that takes Terraform's state over, and so must not be refused because of it.
pub async fn open_to_take_over(settings: &Settings) -> Result<Backend> {
    open_as(settings, Backend::taking_over).await
}

async fn open_as(settings: &Settings, adapt: fn(Backend) -> Backend) -> Result<Backend> {
    let last = workdir().backend()?;
    let backend = adapt(open_with(settings, &kept_overrides(last.as_ref(), settings)).await?);
    refuse_to_leave_state_behind(last.as_ref(), &backend).await?;
    refuse_to_miss_terraforms_workspace(&backend).await?;
    Ok(backend)
}

async fn refuse_to_miss_terraforms_workspace(backend: &Backend) -> Result<()> {
    let selected = workdir().terraform_workspace()?.filter(|name| name != backend.workspace());
    let Some(theirs) = selected.and_then(|name| backend.in_workspace(&name).ok()) else { return Ok(()) };
    if backend.stored().await?.is_some() || theirs.terraform_state().await?.is_none() {
        return Ok(());
    }
    let detail = format!(
        "Terraform works on the workspace {0} here, and Groundplan would start from an empty default one. Set \
         TF_WORKSPACE={0}, or TF_WORKSPACE=default if you mean that.",
        theirs.workspace()
    );
    Err(Diagnostic::error("Terraform has another workspace selected", detail).into())
}

/// For the commands that need state, and must work while the rest of the configuration is broken.
pub async fn open_here() -> Result<Backend> {
    open(&load_settings()?).await
}

/// The arguments from an earlier `init -backend-config`, if they were for this kind of backend.
pub fn kept_overrides(last: Option<&Remembered>, settings: &Settings) -> Value {
    let last = last.filter(|last| settings.backend.as_ref().is_some_and(|(kind, ..)| *kind == last.kind));
    last.map(|last| last.overrides.clone()).unwrap_or_default()
}

/// The configured backend, whatever was used before.
pub async fn open_with(settings: &Settings, overrides: &Value) -> Result<Backend> {
    let mut options = options(settings)?;
    if let Some((kind, block, _)) = &settings.backend {
        let arguments =
            [block, overrides].into_iter().filter_map(Value::as_fields).flat_map(|fields| fields.iter());
        options.config = Value::object(arguments.map(|(name, value)| (name.clone(), value.clone())));
        options.kind.clone_from(kind);
    }
    let locate = |error: Diagnostic| {
        let span = match error.summary.as_str() {
            "Invalid workspace name" => None,
            "Invalid encryption settings" => settings.encryption.as_ref().map(|(_, span)| span),
            _ => settings.backend.as_ref().map(|(.., span)| span),
        };
        // No excerpt: the block's first line may hold a key.
        span.into_iter().fold(error, |error, span| error.near(span.location()))
    };
    Backend::open(options).await.map_err(|errors| errors.map(locate))
}

fn options(settings: &Settings) -> Result<BackendOptions> {
    let encryption = settings.encryption.as_ref().map(|(body, _)| body.clone());
    Ok(BackendOptions { workspace: workdir().workspace()?, encryption, ..BackendOptions::default() })
}

/// The backend that this directory last used. If none is remembered, that is the default one.
pub async fn open_last(last: Option<&Remembered>, settings: &Settings) -> Result<Backend> {
    let Some(last) = last else { return Backend::open(options(settings)?).await };
    let backend = Backend::open(BackendOptions {
        kind: last.kind.clone(),
        config: last.config.clone(),
        ..options(settings)?
    })
    .await?;
    let now = home_of(&backend);
    if now == last.location {
        return Ok(backend);
    }
    let detail = format!(
        "The settings that led to {} now lead to {now}. Set the kubeconfig context and the environment as they were.",
        last.location
    );
    Err(Diagnostic::error("Cannot reach the old backend", detail).into())
}

/// The same for all of a backend's workspaces.
pub fn home_of(backend: &Backend) -> String {
    backend.to_remember(Value::NULL).location
}

/// A plan from a new, empty place would create a second copy of everything that the old place tracks.
pub async fn refuse_to_leave_state_behind(last: Option<&Remembered>, backend: &Backend) -> Result<()> {
    let now = backend.to_remember(Value::NULL);
    if let Some(last) = last {
        let is_same_state = async || {
            Ok::<_, Diagnostics>(
                (&last.kind, &last.config) == (&now.kind, &now.config) && backend.stored().await?.is_some(),
            )
        };
        // The same settings can reach one server at another address, as through a tunnel.
        if last.location == now.location || is_same_state().await? {
            return Ok(());
        }
    }
    let problem = match open_last(last, &Settings::default()).await {
        Ok(old) if home_of(&old) == now.location => return Ok(()),
        Ok(old) => match place_that_tracks_objects(&old).await {
            Ok(Some(location)) => format!("The state at {location} still tracks objects."),
            Ok(None) if last.is_some() => return Ok(()),
            Ok(None) => return refuse_terraform_state(&old, backend).await,
            Err(errors) => format!("The old place may still track objects, and cannot be read.\n{errors}"),
        },
        Err(errors) => errors.to_string(),
    };
    let detail = format!(
        "The backend is now {}, which is not the one that this directory last used. {problem}\n\nRun `groundplan init \
         -migrate-state` to move the state, or `groundplan init -reconfigure` to leave it where it is.",
        now.location
    );
    Err(Diagnostic::error("Backend configuration changed", detail).into())
}

async fn place_that_tracks_objects(backend: &Backend) -> Result<Option<String>> {
    for name in backend.workspaces().await? {
        let workspace = backend.in_workspace(&name)?;
        if workspace.stored().await?.is_some_and(|state| !state.is_empty()) {
            return Ok(Some(workspace.location()));
        }
    }
    Ok(None)
}

async fn refuse_terraform_state(local: &Backend, configured: &Backend) -> Result<()> {
    match local.refuse_terraform_state().await {
        Err(refusal) if !configured.is_taking_over() && configured.stored().await?.is_none() => Err(refusal),
        _ => Ok(()),
    }
}

/// Notes which backend is in use, unless that is the default one and always was.
pub fn remember(last: Option<&Remembered>, now: &Remembered) -> Result<bool> {
    let is_default = now.kind == "local" && now.config.children().next().is_none();
    if last.map_or(is_default, |last| last == now) { Ok(true) } else { workdir().remember(now) }
}

pub async fn lock(
    backend: &Backend,
    operation: &str,
    args: &LockArgs,
    terminal: &Terminal,
) -> Result<Locked> {
    let locked = args.request(operation, terminal, async |request| backend.lock(request).await).await?;
    note_in_use(backend);
    Ok(locked)
}

pub fn note_in_use(backend: &Backend) {
    let noted = workdir().backend().and_then(|last| {
        let mut now = backend.to_remember(Value::NULL);
        let kept = last.as_ref().filter(|last| last.kind == now.kind);
        now.overrides = kept.map(|last| last.overrides.clone()).unwrap_or_default();
        remember(last.as_ref(), &now)
    });
    // The checkout may be read-only, and a remote state does not need it.
    if let Err(error) = noted {
        tracing::warn!("the backend in use is not remembered: {error}");
    }
}

/// All that was written is durable by now, and a lock that stays behind frees itself.
pub async fn release(locked: Locked, terminal: &Terminal) {
    if let Err(errors) = locked.release().await {
        terminal.report(&errors.map(|error| Diagnostic { severity: Severity::Warning, ..error }).0);
    }
}

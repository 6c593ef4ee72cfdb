//! `init`: sets the backend's arguments, moves state between backends, and installs plugins.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use groundplan_config::Settings;
use groundplan_core::{Code, Diagnostic, Result, Value};
use groundplan_engine::stack::{Backends, Stack};
use groundplan_lang::{
    Body, FunctionsOnly, ProviderFunctions, parse_expression, parse_file, source_file,
};
use groundplan_plugin::request_for;
use groundplan_registry::{LockPolicy, Options};
use groundplan_state::{Backend, State};

use super::{get, providers};
use crate::cli::arguments::Toggle;
use crate::cli::downloads;
use crate::cli::json_output::JsonIntoArgs;
use crate::cli::locking::LockArgs;
use crate::cli::terminal::Terminal;

/// Set backend arguments, move the state to another backend, or upgrade plugins
///
/// Nothing else needs it, since every command installs the plugins that it lacks. Terraform's other
/// flags are accepted and do nothing.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
                  groundplan init -backend-config=key=prod.tfstate\n  \
                  groundplan init -migrate-state")]
pub struct InitArgs {
    /// With false, leave the backend alone
    #[arg(long, toggle())]
    backend: Option<bool>,
    /// An argument of the backend, or a file of them; may be repeated
    #[arg(long, value_name = "NAME=VALUE|FILE")]
    backend_config: Vec<String>,
    /// Move every workspace from the last used backend to the configured one
    #[arg(long, conflicts_with = "reconfigure")]
    migrate_state: bool,
    /// The same as -migrate-state
    #[arg(long, conflicts_with = "reconfigure", hide = true)]
    force_copy: bool,
    /// Use the configured backend, and leave the old state where it is
    #[arg(long)]
    reconfigure: bool,
    /// Take the newest plugins and modules that the constraints allow
    #[arg(long)]
    upgrade: bool,
    /// With readonly, fail if the lock file lacks a plugin
    #[arg(long, value_name = "MODE")]
    lockfile: Option<String>,
    /// Take plugins only from this mirror, until the next init; may be repeated
    #[arg(long, value_name = "DIR")]
    plugin_dir: Vec<PathBuf>,
    #[command(flatten)]
    lock: LockArgs,
    /// Print errors as JSON events, and nothing else
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    json_into: JsonIntoArgs,
    #[command(flatten)]
    _ignored: Ignored,
}

/// Terraform's flags that have nothing to act on here.
#[derive(clap::Args)]
struct Ignored {
    #[arg(long, hide = true, toggle())]
    get: Option<bool>,
    #[arg(long, hide = true, toggle())]
    input: Option<bool>,
    #[arg(long, hide = true)]
    ignore_remote_version: bool,
    #[arg(long, hide = true)]
    compact_warnings: bool,
    #[arg(long, hide = true)]
    test_directory: Option<String>,
}

pub async fn run(args: InitArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    if args.upgrade {
        groundplan_config::forget_fetched_modules(stack.workspace())?;
    }
    args.json_into
        .start_stream(args.json, stack.workspace(), terminal)?;
    let settings = stack.settings()?;
    let mut report = String::new();
    let mut state = None;
    if args.backend != Some(false) {
        let (backend, stored) = set_up_backend(&args, &settings, stack, terminal).await?;
        state = Some(stored);
        report += &format!(
            "The state is kept at {}.\n",
            terminal.plain(&backend.location())
        );
    }
    report += &get::fetch_modules(stack, terminal)?;
    report += &install_plugins(&args, state.as_ref(), stack, terminal).await?;
    report += "Groundplan has been successfully initialized!\n";
    if !args.json {
        terminal.print(&report);
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns a line for each plugin.
async fn install_plugins(
    args: &InitArgs,
    state: Option<&State>,
    stack: &Stack,
    terminal: &Terminal,
) -> Result<String> {
    let options = Options {
        directories: args.plugin_dir.clone(),
        ..Options::default()
    };
    options.remember(stack.workspace())?;
    let plugins = providers::requirements(stack, state).plugins()?;
    if plugins.is_empty() {
        return Ok(String::new());
    }
    if let Some(mode) = args.lockfile.as_ref().filter(|mode| *mode != "readonly") {
        let detail = format!("The only mode of -lockfile is readonly, and not {mode:?}.");
        return Err(Diagnostic::error(Code::InvalidUsage, "Invalid flag", detail).into());
    }
    let policy = LockPolicy {
        upgrades: args.upgrade,
        refreshes: true,
        is_read_only: args.lockfile.is_some(),
    };
    let requests = Vec::from_iter(plugins.iter().map(request_for));
    let installer = downloads::installer(stack.workspace(), &options, terminal)?;
    let outcome = installer.install(&requests, policy).await?;
    if outcome.diagnostics.has_errors() {
        return Err(outcome.diagnostics);
    }
    terminal.report(&outcome.diagnostics.0);
    let installed = outcome.installed.iter();
    let lines = installed.map(|it| format!("Using {} {}.", it.source, it.version));
    Ok(terminal.plain_lines(&Vec::from_iter(lines)))
}

/// Opens the configured backend, moves the state there if that is asked for, and remembers it.
async fn set_up_backend(
    args: &InitArgs,
    settings: &Settings,
    stack: &Stack,
    terminal: &Terminal,
) -> Result<(Backend, State)> {
    let backends = stack.backends();
    let migrates = args.migrate_state || args.force_copy;
    let has_overrides = !args.backend_config.is_empty();
    let last = if args.reconfigure {
        None
    } else {
        backends.workdir().backend()?
    };
    let last = last.as_ref();

    if has_overrides && settings.backend.is_none() {
        let summary = "Missing backend configuration";
        let detail = "-backend-config adds to a backend block, and there is none. Add one, which \
                      may be empty: terraform { backend \"s3\" {} }.";
        return Err(Diagnostic::error(Code::InvalidBackend, summary, detail).into());
    }
    let overrides = if has_overrides || migrates {
        read_overrides(&args.backend_config, stack, terminal)?
    } else {
        Backends::kept_overrides(last, settings)
    };
    let backend = backends.open_unguarded(settings, &overrides).await?;

    if migrates {
        let location = Backends::default_location(&backend);
        if last.is_none_or(|last| last.location != location) {
            let old = backends.open_last(last, settings).await?;
            migrate(&old, &backend, &args.lock, terminal).await?;
        }
    } else if !args.reconfigure {
        backends
            .refuse_to_leave_state_behind(last, &backend)
            .await?;
    }
    // A backend whose state cannot be read is not remembered.
    let state = backend.read().await?.state;

    let current = backend.to_remember(overrides);
    let has_kept_credentials = if args.reconfigure {
        backends.workdir().remember(&current)?
    } else {
        backends.remember(last, &current)?
    };
    if has_overrides && !has_kept_credentials {
        let summary = "The backend's credentials are not remembered";
        let detail = "They are never stored in clear, and there is no home directory to keep their \
                      key in. Give them to later commands in the environment, or set \
                      XDG_STATE_HOME.";
        terminal.report(&[Diagnostic::warning(
            Code::SecretUnavailable,
            summary,
            detail,
        )]);
    }
    Ok((backend, state))
}

/// Moves the state of every workspace.
async fn migrate(old: &Backend, new: &Backend, lock: &LockArgs, terminal: &Terminal) -> Result<()> {
    for name in old.workspaces().await? {
        let from = old.in_workspace(&name)?;
        let to = new.in_workspace(&name)?;
        if from.stored().await?.is_none() {
            from.refuse_terraform_state().await?;
        } else if from.location() != to.location() {
            lock.with_request("init -migrate-state", terminal, async |request| {
                from.migrate_to(&to, request).await
            })
            .await?;
            let done = format!(
                "Moved workspace {name:?} to {}. A backup stays at {}.",
                to.location(),
                from.location()
            );
            terminal.print_aside(&terminal.plain_lines(&[done]));
        }
    }
    Ok(())
}

/// The arguments that the `-backend-config` flags give, as one object.
fn read_overrides(given: &[String], stack: &Stack, terminal: &Terminal) -> Result<Value> {
    let scope = FunctionsOnly {
        workspace: stack.workspace(),
        provider_functions: &ProviderFunctions::new(stack.providers().schemas()),
    };
    let mut arguments = Vec::new();
    for item in given.iter().filter(|item| !item.is_empty()) {
        match item.split_once('=') {
            Some((name, text)) => {
                arguments.push((name.trim().into(), flag_value(name, text, &scope)?));
            }
            None => arguments.extend(arguments_in_file(item, &scope, terminal)?),
        }
    }
    Ok(Value::object(arguments))
}

/// The value in `NAME=VALUE` is a string, unless it is written as an object or a list.
fn flag_value(name: &str, text: &str, scope: &FunctionsOnly) -> Result<Value> {
    if !text.starts_with(['{', '[']) {
        return Ok(text.into());
    }
    let file = source_file(&format!("-backend-config={name}"), text.as_bytes(), true)?;
    parse_expression(&file)?.evaluate(scope)
}

fn arguments_in_file(
    path: &str,
    scope: &FunctionsOnly,
    terminal: &Terminal,
) -> Result<Vec<(Arc<str>, Value)>> {
    let bytes = std::fs::read(scope.workspace.path(path)).map_err(|error| {
        let detail = format!("{path}: {error}. Give a file, or NAME=VALUE.");
        Diagnostic::error(Code::FileError, "Cannot read -backend-config", detail)
    })?;
    let body = parse_file(&source_file(path, &bytes, true)?)?;
    let arguments = constants(&body, scope)?;
    if arguments.is_empty() {
        let summary = "Empty -backend-config";
        let detail =
            format!("{path} sets no argument, so the backend block alone says where the state is.");
        terminal.report(&[Diagnostic::warning(Code::InvalidBackend, summary, detail)]);
    }
    Ok(arguments)
}

/// The values of a body's attributes, with its nested blocks as objects.
fn constants(body: &Body, scope: &FunctionsOnly) -> Result<Vec<(Arc<str>, Value)>> {
    let content = body.content(&[])?;
    let mut values = Vec::new();
    for attribute in &content.attributes {
        values.push((attribute.name.clone(), attribute.expr.evaluate(scope)?));
    }
    for block in &content.blocks {
        let nested = constants(&block.body, scope)?;
        values.push((block.kind.clone(), Value::object(nested)));
    }
    Ok(values)
}

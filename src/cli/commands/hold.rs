//! `hold` and `release`: say in the state which objects plans leave alone.

use std::process::ExitCode;
use std::time::Duration;

use groundplan_core::{Address, Code, Diagnostic, Result, Target};
use groundplan_engine::stack::{Fingerprints, Stack};
use groundplan_state::{Edit, Entry, Hold, State};
use jiff::Timestamp;

use super::state::{Editor, StateEdit};
use crate::cli::locking::LockArgs;
use crate::cli::terminal::Terminal;

const MOST_REASON_BYTES: usize = 1000;

/// Have plans leave objects as they are, such as one with a hotfix
///
/// The hold ends when it is released, when its time is up, or when the configuration comes to want
/// something else for the object.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    groundplan hold kubernetes_bundle.shop -reason='More replicas for the sale' -for=48h")]
pub struct HoldArgs {
    /// Modules, resources or objects
    #[arg(required = true, value_name = "ADDRESS")]
    addresses: Vec<Target>,

    /// Why; every plan shows it
    #[arg(long, value_name = "TEXT")]
    reason: String,

    /// How long, such as 90m, 48h or 3d [default: until it is released]
    #[arg(long = "for", value_name = "DURATION", value_parser = long_duration)]
    duration: Option<Duration>,

    #[command(flatten)]
    lock: LockArgs,
}

/// End holds, so that the next plan shows what the configuration wants for their objects
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan release kubernetes_bundle.shop")]
pub struct ReleaseArgs {
    /// Modules, resources or objects
    #[arg(required = true, value_name = "ADDRESS")]
    addresses: Vec<Target>,

    #[command(flatten)]
    lock: LockArgs,
}

pub async fn hold(args: &HoldArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    let workspace = stack.workspace();
    let since = workspace.clock.now();
    let until = args.check(since)?;
    let backend = &stack.open_backend().await?.keeping_encryption();
    // An address that names nothing is reported before anything is planned.
    backend.read().await?.state.matching(&args.addresses)?;
    let pending = stack.pending_fingerprints(&args.addresses).await.unwrap_or_else(|errors| {
        let cause = errors.0.iter().find(|it| it.is_error()).map_or("", |it| &it.summary);
        let detail = format!(
            "The configuration here cannot be planned ({cause}). The hold is placed, but it ends \
             at once for an object with a change that is merged and not yet applied."
        );
        terminal.report(&[Diagnostic::warning(Code::Held, "Held by the state alone", detail)]);
        Fingerprints::new()
    });

    let decide = async |state: &State| {
        let mut wanted = stack.applied_fingerprints(state, &state.matching(&args.addresses)?);
        for (address, more) in pending {
            wanted.entry(address).or_default().extend(more);
        }
        let mut edits = Vec::new();
        let mut report = Vec::new();
        for (address, mut wanted) in wanted {
            let earlier = state.holds.get(&address);
            // What a rollback has undone must not come back when this hold's time is up.
            if earlier.is_some_and(|it| it.is_from_rollback) {
                report.push(format!("Left {address} under the rollback's hold"));
                continue;
            }
            wanted.extend(earlier.into_iter().flat_map(|it| &it.wanted));
            let hold = Hold {
                reason: workspace.redactor.scrub(args.reason.trim()),
                who: groundplan_state::who(&workspace.environment),
                since,
                until,
                is_from_rollback: false,
                wanted,
            };
            let end = until
                .map(|it| format!(" until {it:.0}"))
                .unwrap_or_default();
            report.push(format!("Held {address}{end}"));
            edits.push(Edit::SetHold { address, hold });
        }
        Ok(state_edit(edits, report))
    };
    let editor = Editor {
        stack,
        backend,
        terminal,
    };
    editor.edit("hold", &args.lock, decide).await?;
    Ok(ExitCode::SUCCESS)
}

/// A duration that may be in days or weeks.
fn long_duration(text: &str) -> Result<Duration, &'static str> {
    let read = || {
        let span = text.parse::<jiff::Span>().ok()?;
        span.to_duration(jiff::SpanRelativeTo::days_are_24_hours())
            .ok()?
            .try_into()
            .ok()
    };
    read().ok_or("write a duration such as 90m, 48h or 3d")
}

impl HoldArgs {
    /// Returns when the hold expires.
    fn check(&self, now: Timestamp) -> Result<Option<Timestamp>, Diagnostic> {
        let invalid =
            |detail: String| Diagnostic::error(Code::InvalidUsage, "Invalid hold", detail);
        if self.reason.trim().is_empty() || self.reason.len() > MOST_REASON_BYTES {
            return Err(invalid(format!(
                "-reason tells others why the object is held, in 1 to {MOST_REASON_BYTES} bytes."
            )));
        }
        let Some(duration) = self.duration else {
            return Ok(None);
        };
        let until = now
            .checked_add(duration)
            .ok()
            .filter(|_| !duration.is_zero());
        until.map(Some).ok_or_else(|| {
            invalid(
                "-for is a time such as 90m or 48h. Leave it out to hold until a release."
                    .to_owned(),
            )
        })
    }
}

pub async fn release(args: &ReleaseArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    let decide = async |state: &State| {
        for target in &args.addresses {
            if !state.holds.keys().any(|address| target.contains(address)) {
                let detail =
                    format!("Nothing at {target} is held. `groundplan status` lists the holds.");
                return Err(Diagnostic::error(Code::NothingMatches, "No such hold", detail).into());
            }
        }
        let is_named = |address: &&Address| args.addresses.iter().any(|it| it.contains(address));
        let released = state.holds.keys().filter(is_named);
        let report = released
            .clone()
            .map(|address| format!("Released {address}"))
            .collect();
        let edits = released
            .cloned()
            .map(|address| Edit::RemoveHold { address });
        Ok(state_edit(edits.collect(), report))
    };
    let backend = &stack.open_backend().await?.keeping_encryption();
    let editor = Editor {
        stack,
        backend,
        terminal,
    };
    editor.edit("release", &args.lock, decide).await?;
    Ok(ExitCode::SUCCESS)
}

fn state_edit(edits: Vec<Edit>, report: Vec<String>) -> StateEdit {
    let operation = None;
    StateEdit {
        entries: vec![Entry::Commit { operation, edits }],
        report,
    }
}

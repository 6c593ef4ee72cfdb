//! `state history`: lists the runs and archives that a state remembers.

use groundplan_core::{Result, Target};
use groundplan_engine::stack::Stack;
use groundplan_render::counted;
use groundplan_state::{Backend, Change, Run, State};
use serde_json::{Value as Json, json};

use crate::cli::terminal::Terminal;
use crate::cli::{runs, versions};

/// List the latest runs: who, when, from which commit and plan, and what changed
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    groundplan state history -json\n  \
    groundplan state history kubernetes_manifest.web")]
pub struct HistoryArgs {
    /// List only the changes to this module, resource or object, with their diffs
    address: Option<Target>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(
    args: &HistoryArgs,
    stack: &Stack,
    backend: &Backend,
    terminal: &Terminal,
) -> Result<()> {
    if let Some(target) = &args.address {
        let versions = versions::of(target, backend, stack.providers()).await?;
        super::object_history::print(&versions, args.json, terminal);
        return Ok(());
    }
    let state = backend.read().await?.state;
    if args.json {
        terminal.json([to_json(&state)]);
        return Ok(());
    }
    let mut paragraphs = Vec::new();
    for run in state.runs.iter().rev() {
        paragraphs.push(terminal.plain_lines(&describe(run)));
    }
    for archive in state.archives.iter().rev() {
        paragraphs.push(format!(
            "Serial {} is archived: {}, as destroy found them at {:.0}\n",
            archive.serial,
            counted(archive.objects, "object"),
            archive.at
        ));
    }
    if paragraphs.is_empty() {
        terminal.print("Nothing has run yet.\n");
    } else {
        terminal.print(&paragraphs.join("\n"));
    }
    Ok(())
}

fn to_json(state: &State) -> Json {
    let runs: Json = state.runs.iter().rev().map(runs::to_json).collect();
    let archives: Json = state
        .archives
        .iter()
        .rev()
        .map(|each| json!({ "serial": each.serial, "at": each.at, "objects": each.objects }))
        .collect();
    json!({ "format_version": "1.0", "runs": runs, "archives": archives })
}

fn describe(run: &Run) -> Vec<String> {
    let mut lines = runs::heading(run, false);
    lines.push(format!("  {}", runs::counts(run)));
    for (change, address) in &run.changes {
        lines.push(format!("    {} {address}", symbol(*change)));
    }
    // A run counts all of its changes, and names only the first ones.
    let total: u64 = run.counts.values().sum();
    let unnamed = total.saturating_sub(run.changes.len() as u64);
    if unnamed > 0 {
        lines.push(format!("    and {unnamed} more"));
    }
    lines
}

fn symbol(change: Change) -> char {
    match change {
        Change::Added => '+',
        Change::Changed => '~',
        Change::Moved => '>',
        Change::Removed => '-',
    }
}

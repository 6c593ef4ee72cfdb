//! `drift`: lists what was changed outside, and may write it into the configuration.

use std::process::ExitCode;

use groundplan_core::{Code, Diagnostic, Diagnostics, Result};
use groundplan_engine::PlanOptions;
use groundplan_engine::stack::Stack;
use groundplan_model::{DriftReport, PlanMode, WriteBack};
use groundplan_render::MarkdownOptions;
use serde_json::json;

use super::plan::exit_code;
use crate::cli::arguments::Toggle;
use crate::cli::forge::directory_in_repository;
use crate::cli::planning::{ADDRESSES_NEED_ONE_STACK, refuse_empty};
use crate::cli::scope::ScopeArgs;
use crate::cli::targets::TargetArgs;
use crate::cli::terminal::Terminal;

/// What GitHub accepts as the body of an issue.
const MARKDOWN_BYTES: usize = 65_000;

/// List what was changed outside Groundplan, field by field; takes no lock
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    groundplan drift -detailed-exitcode\n  \
    groundplan drift -write -target=kubernetes_bundle.shop")]
pub struct DriftArgs {
    #[command(flatten)]
    scope: ScopeArgs,

    /// Put the changes into the files that they belong in
    #[arg(long)]
    write: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Print Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,

    /// Exit with 2 when there is drift, or with -write when some is not written, and 1 on an error
    #[arg(long)]
    detailed_exitcode: bool,

    /// Leave out what is on hosts that do not answer, and name it
    #[arg(long)]
    skip_unreachable: bool,

    #[command(flatten)]
    targets: TargetArgs,

    /// Accepted for the sake of scripts: it never asks for anything
    #[arg(long, hide = true, toggle())]
    input: Option<bool>,
}

pub async fn run(args: &DriftArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    let workspace = stack.workspace();
    let options = PlanOptions {
        mode: PlanMode::RefreshOnly,
        skip_unreachable: args.skip_unreachable,
        targets: args.targets.targets(workspace)?,
        excludes: args.targets.excludes(workspace)?,
        ..PlanOptions::default()
    };
    if args.scope.is_several() {
        return run_on_several(args, &options, stack, terminal).await;
    }
    let mut project = stack.load_with_inputs().await?;
    refuse_empty(&project)?;
    let view = stack.read_for(&mut project).await?;
    let report = if args.write {
        stack.write_drift(&project, &view, options, &[]).await?
    } else {
        stack.drift(&project, &view, options).await?
    };

    if args.json {
        terminal.json([groundplan_render::drift_json(&report, terminal.redactor())]);
    } else {
        let title = Some(directory_in_repository(workspace)).filter(|it| !it.is_empty());
        print(args, &report, title, MARKDOWN_BYTES, terminal);
    }
    Ok(exit_code(args.detailed_exitcode && has_open_drift(&report)))
}

async fn run_on_several(
    args: &DriftArgs,
    options: &PlanOptions,
    base: &Stack,
    terminal: &Terminal,
) -> Result<ExitCode> {
    if !args.targets.is_empty() {
        return Err(Diagnostic::error(
            Code::InvalidUsage,
            "Incompatible flags",
            ADDRESSES_NEED_ONE_STACK,
        )
        .into());
    }
    let stacks = args.scope.find(base, terminal).await?;
    let results = stacks.drift(options, args.write).await;
    stacks.wind_down().await;

    let mut errors = Diagnostics::new();
    let found = |(name, result)| Some((name, errors.absorb(result)?));
    let reports: Vec<(String, DriftReport)> = results.into_iter().filter_map(found).collect();
    if args.json {
        let one = |(name, report): &(String, _)| json!({ "name": name, "drift": groundplan_render::drift_json(report, terminal.redactor()) });
        terminal.json([
            json!({ "format_version": "1.0", "stacks": Vec::from_iter(reports.iter().map(one)) }),
        ]);
    }
    for (name, report) in reports.iter().filter(|_| !args.json) {
        if !args.markdown {
            terminal.print(&groundplan_render::stack_heading(name));
        }
        print(
            args,
            report,
            Some(name.clone()),
            MARKDOWN_BYTES / reports.len(),
            terminal,
        );
    }
    errors.or(exit_code(
        args.detailed_exitcode && reports.iter().any(|(_, it)| has_open_drift(it)),
    ))
}

/// `title` and `max_bytes` are for Markdown.
fn print(
    args: &DriftArgs,
    report: &DriftReport,
    title: Option<String>,
    max_bytes: usize,
    terminal: &Terminal,
) {
    let redactor = terminal.redactor();
    terminal.print(&if args.markdown {
        let options = MarkdownOptions {
            max_bytes,
            title,
            ..MarkdownOptions::default()
        };
        groundplan_render::drift_markdown(report, &options, redactor)
    } else {
        groundplan_render::drift_text(report, redactor)
    });
    terminal.report_scrubbed(&report.warnings);
}

/// Whether anything has changed outside that the configuration does not say now.
fn has_open_drift(report: &DriftReport) -> bool {
    report.objects.iter().any(|object| {
        let mut outcomes = object.fields.iter().map(|field| &field.write_back);
        object.fields.is_empty()
            || outcomes.any(|it| matches!(it, None | Some(WriteBack::Refused(_))))
    })
}

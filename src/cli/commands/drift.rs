//! `drift`: lists what was changed outside, and may write it into the configuration.

use std::process::ExitCode;

use groundplan_core::Result;
use groundplan_engine::PlanOptions;
use groundplan_engine::stack::Stack;
use groundplan_model::{DriftReport, PlanMode, WriteBack};
use groundplan_render::MarkdownOptions;

use super::plan::exit_code;
use crate::cli::arguments::Toggle;
use crate::cli::forge::directory_in_repository;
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
    let mut project = stack.load_with_inputs().await?;
    crate::cli::planning::refuse_empty(&project)?;
    let view = stack.read_for(&mut project).await?;
    let report = if args.write {
        stack.write_drift(&project, &view, options).await?
    } else {
        stack.drift(&project, &view, options).await?
    };

    let redactor = terminal.redactor();
    if args.json {
        terminal.json([groundplan_render::drift_json(&report, redactor)]);
    } else if args.markdown {
        let options = MarkdownOptions {
            max_bytes: MARKDOWN_BYTES,
            title: Some(directory_in_repository(workspace)).filter(|it| !it.is_empty()),
            ..MarkdownOptions::default()
        };
        terminal.print(&groundplan_render::drift_markdown(
            &report, &options, redactor,
        ));
    } else {
        terminal.print(&groundplan_render::drift_text(&report, redactor));
    }
    if !args.json {
        terminal.report_scrubbed(&report.warnings);
    }
    Ok(exit_code(args.detailed_exitcode && has_open_drift(&report)))
}

/// Whether anything has changed outside that the configuration does not say now.
fn has_open_drift(report: &DriftReport) -> bool {
    report.objects.iter().any(|object| {
        let mut outcomes = object.fields.iter().map(|field| &field.write_back);
        object.fields.is_empty()
            || outcomes.any(|it| matches!(it, None | Some(WriteBack::Refused(_))))
    })
}

//! `test`: runs the test files, and reports on each run.

use std::process::ExitCode;

use groundplan_core::Result;
use groundplan_engine::stack::{FileReport, Stack};
use groundplan_model::Verdict;
use groundplan_render::{PlanOptions, TestTotals, test_verdict};
use serde_json::json;

use crate::cli::json_output::JsonIntoArgs;
use crate::cli::signals;
use crate::cli::terminal::Terminal;

/// Run the tests in the .tftest.hcl files
///
/// A test has a state of its own. Unless its providers are mocked, it creates real objects, and
/// destroys them at the end.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan test -filter=tests/replicas.tftest.hcl")]
pub struct TestArgs {
    /// Run only this test file; may be repeated
    #[arg(long, value_name = "FILE")]
    filter: Vec<String>,
    /// Where test files are, besides this directory
    #[arg(long, value_name = "DIR", default_value = "tests")]
    test_directory: String,
    /// Show the plan of each run
    #[arg(long)]
    verbose: bool,
    /// Print one JSON event a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    json_into: JsonIntoArgs,
    /// Accepted for Terraform's sake: repeated warnings are always folded
    #[arg(long, hide = true)]
    compact_warnings: bool,
}

pub async fn run(args: &TestArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    args.json_into
        .start_stream(args.json, stack.workspace(), terminal)?;
    let tests = stack.tests(&args.test_directory, &args.filter)?;
    let outline = tests.outline();
    terminal.emit(|stream| {
        let runs: usize = outline.values().map(Vec::len).sum();
        let text = format!("Found {} files and {runs} run blocks", outline.len());
        [stream.message("test_abstract", text, [("test_abstract", json!(outline))])]
    });

    signals::listen(stack.workspace().interrupt())?;
    let mut totals = TestTotals::default();
    for path in outline.keys() {
        let report = tests.run(path).await;
        show_file(path, &report, args, terminal);
        totals.add_file(report.verdict(), report.runs.iter().map(|run| run.verdict));
    }
    if tests.is_interrupted() {
        totals.add_file(Verdict::Error, []);
    }

    terminal.emit(|stream| [stream.test_summary(&totals)]);
    if !args.json {
        terminal.print(&format!("\n{}\n", totals.to_text()));
    }
    if totals.verdict > Verdict::Pass {
        Ok(ExitCode::FAILURE)
    } else {
        Ok(ExitCode::SUCCESS)
    }
}

fn show_file(path: &str, report: &FileReport, args: &TestArgs, terminal: &Terminal) {
    let print = |text: &str| {
        if !args.json {
            terminal.print(text);
        }
    };
    terminal.emit(|stream| [stream.test_file(path, report.verdict())]);
    print(&format!(
        "{}... {}\n",
        terminal.plain(path),
        test_verdict(report.verdict())
    ));
    for run in &report.runs {
        terminal.emit(|stream| [stream.test_run(path, &run.name, run.verdict)]);
        print(&format!(
            "  run \"{}\"... {}\n",
            terminal.plain(&run.name),
            test_verdict(run.verdict)
        ));
        if let Some(plan) = run.plan.as_ref().filter(|_| args.verbose) {
            terminal.emit(|stream| stream.plan(plan));
            let text = groundplan_render::plan(plan, &PlanOptions::default(), terminal.redactor());
            print(&format!("\n{text}\n"));
        }
        terminal.report(&run.diagnostics.0);
    }
    terminal.report(&report.diagnostics.0);
}

//! `get`: fetches the modules that the configuration calls.

use std::process::ExitCode;

use groundplan_core::Result;
use groundplan_engine::stack::Stack;

use crate::cli::json_output::JsonIntoArgs;
use crate::cli::terminal::Terminal;

/// Fetch the modules that are not here yet
///
/// Every command does this by itself. Use it to fetch ahead, or to move to newer versions.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan get -update")]
pub struct GetArgs {
    /// Fetch all modules again, and take the newest versions that the constraints allow
    #[arg(long)]
    update: bool,
    /// Print errors as JSON events, and nothing else
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    json_into: JsonIntoArgs,
    /// Accepted for Terraform's sake: a test fetches its own modules
    #[arg(long, hide = true)]
    test_directory: Option<String>,
}

pub fn run(args: &GetArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    args.json_into
        .start_stream(args.json, stack.workspace(), terminal)?;
    if args.update {
        groundplan_config::forget_fetched_modules(stack.workspace())?;
    }
    let report = fetch_modules(stack, terminal)?;
    if !args.json {
        terminal.print(&report);
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns a line for each module that is not local.
pub fn fetch_modules(stack: &Stack, terminal: &Terminal) -> Result<String> {
    let mut lines = Vec::new();
    for module in stack.fetch_modules()? {
        let release = module
            .release
            .map(|it| format!(" {it}"))
            .unwrap_or_default();
        lines.push(format!(
            "Using {}{release} for {}.",
            module.source, module.path
        ));
    }
    Ok(terminal.plain_lines(&lines))
}

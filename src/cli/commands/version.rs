//! `version`: prints the release's version.

use std::process::ExitCode;

use crate::cli::terminal::Terminal;
use crate::cli::wrappers;

/// Show this release's version
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan version -json")]
pub struct VersionArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &VersionArgs, terminal: &Terminal) -> ExitCode {
    let version = env!("CARGO_PKG_VERSION");
    if args.json {
        terminal.json([serde_json::json!({ "groundplan_version": version })]);
    } else {
        let first = wrappers::version_line().unwrap_or_default();
        terminal.print(&format!("{first}Groundplan v{version}\n"));
    }
    ExitCode::SUCCESS
}

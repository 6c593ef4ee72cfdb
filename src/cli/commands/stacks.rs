//! `stacks`: lists the root modules below a directory, in order.

use std::process::ExitCode;

use groundplan_core::Result;
use groundplan_engine::stack::{Member, Stack};
use serde_json::{Value as Json, json};

use crate::cli::scope::ScopeArgs;
use crate::cli::terminal::Terminal;

/// List the stacks at and below this directory, in the order in which they are applied
///
/// It needs no state and no credentials.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan stacks -changed=origin/main")]
#[command(mut_arg("all", |arg| arg.hide(true)))]
#[command(mut_arg("changed", |arg| arg.help("Only those that differ from this Git revision, and those that read them")))]
pub struct StacksArgs {
    #[command(flatten)]
    scope: ScopeArgs,
    /// Print JSON, with what each one reads and follows
    #[arg(long)]
    json: bool,
}

pub async fn run(args: &StacksArgs, base: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    let stacks = args.scope.find(base, terminal).await?;
    if args.json {
        let listed: Json = stacks.selected().map(to_json).collect();
        terminal.json([json!({ "format_version": "1.0", "stacks": listed })]);
    } else {
        let names: Vec<String> = stacks.selected().map(|it| it.name.clone()).collect();
        terminal.print(&terminal.plain_lines(&names));
    }
    Ok(ExitCode::SUCCESS)
}

fn to_json(member: &Member) -> Json {
    json!({
        "name": member.name,
        "directory": member.address.directory,
        "workspace": member.address.workspace,
        "var_files": member.address.var_files,
        "reads": member.reads,
        "follows": member.follows,
    })
}

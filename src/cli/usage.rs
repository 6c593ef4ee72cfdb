//! What to say about a command line that runs nothing.

use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use groundplan_core::{Code, Diagnostic};

use super::terminal::Terminal;
use super::wrappers;

/// Prints help, the version or a usage error.
///
/// Misuse exits with 1, and not with clap's 2, which to Terraform's users means "changes".
pub fn explain(error: &clap::Error, terminal: &Terminal) -> ExitCode {
    if let Some(advice) = advice(error) {
        terminal.report(&[advice]);
        return ExitCode::FAILURE;
    }
    let text = error.render().ansi().to_string();
    match error.kind() {
        ErrorKind::DisplayVersion => {
            terminal.print(&(wrappers::version_line().unwrap_or_default() + &text));
            return ExitCode::SUCCESS;
        }
        ErrorKind::DisplayHelp => {
            terminal.print(&text);
            return ExitCode::SUCCESS;
        }
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => terminal.print_aside(&text),
        _ => {
            // The message quotes what was typed.
            let lines: Vec<String> = error.to_string().lines().map(str::to_owned).collect();
            let text = terminal.plain_lines(&lines);
            terminal.print_aside(&text.replacen("error: ", "Error: ", 1));
        }
    }
    ExitCode::FAILURE
}

/// For a command or flag of Terraform's that Groundplan lacks, what to use instead.
fn advice(error: &clap::Error) -> Option<Diagnostic> {
    let (kind, name, advice) = match error.kind() {
        ErrorKind::InvalidSubcommand => {
            let name = error.get(ContextKind::InvalidSubcommand)?.to_string();
            let advice = for_command(&name)?;
            ("command", name, advice)
        }
        ErrorKind::UnknownArgument => {
            let name = error
                .get(ContextKind::InvalidArg)?
                .to_string()
                .replacen("--", "-", 1);
            let advice = for_flag(&name)?;
            ("flag", name, advice)
        }
        _ => return None,
    };
    Some(Diagnostic::error(
        Code::InvalidUsage,
        format!("Unsupported {kind}"),
        format!("Groundplan has no {name} {kind}. {advice}"),
    ))
}

fn for_command(name: &str) -> Option<&'static str> {
    (name == "metadata").then_some("`schema` lists the functions.")
}

fn for_flag(name: &str) -> Option<&'static str> {
    Some(match name {
        "-state" | "-state-out" => {
            "Choose where state is kept with the path of a backend \"local\" block."
        }
        "-backup" => "Earlier states are always kept: see `state history`.",
        "-install-autocomplete" => "`completions SHELL` prints a script for your shell.",
        "-draw-cycles" => "A cycle is an error that prints its path.",
        _ => return None,
    })
}

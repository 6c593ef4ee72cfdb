//! Terraform's commands and flags that Groundplan lacks, and what to use instead.

use clap::error::{ContextKind, ErrorKind};
use groundplan_sdk::Diagnostic;

/// The error for such a command or flag, if that is what the command line failed on.
pub fn advice(error: &clap::Error) -> Option<Diagnostic> {
    let (kind, name, advice) = match error.kind() {
        ErrorKind::InvalidSubcommand => {
            let name = error.get(ContextKind::InvalidSubcommand)?.to_string();
            let advice = for_command(&name)?;
            ("command", name, advice)
        }
        ErrorKind::UnknownArgument => {
            let name = error.get(ContextKind::InvalidArg)?.to_string().replacen("--", "-", 1);
            let advice = for_flag(&name)?;
            ("flag", name, advice)
        }
        _ => return None,
    };
    Some(Diagnostic::error(
        format!("Unsupported {kind}"),
        format!("Groundplan has no {name} {kind}. {advice}"),
    ))
}

fn for_command(name: &str) -> Option<&'static str> {
    Some(match name {
        "get" => "Modules are fetched when they are needed, and `init -upgrade` fetches them again.",
        "refresh" => "Use `apply -refresh-only`.",
        "taint" | "untaint" => "Use `apply -replace=ADDRESS` to replace an object.",
        "providers" | "replace-provider" => {
            "Its providers are built in, and have the version of the program."
        }
        "login" | "logout" => "It uses no registry and no HCP Terraform. Git modules use git's credentials.",
        "metadata" => "Its functions are those of OpenTofu 1.11, and deepmerge.",
        "test" => "Use check blocks and conditions, or test the output of `show -json PLAN`.",
        _ => return None,
    })
}

fn for_flag(name: &str) -> Option<&'static str> {
    Some(match name {
        "-state" | "-state-out" => "Choose where state is kept with the path of a backend \"local\" block.",
        "-backup" => "Earlier states are always kept: see `state history`.",
        "-target-file" | "-exclude-file" => "Repeat -target or -exclude for each address.",
        "-consolidate-warnings" | "-consolidate-errors" | "-deprecation" => "Leave it out.",
        "-draw-cycles" => "A cycle is an error that prints its path.",
        "-show-sensitive" => "Only `output -raw NAME` and `output -json NAME` show a secret.",
        _ => return None,
    })
}

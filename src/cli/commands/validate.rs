//! `validate`: checks the configuration without state or credentials.

use std::process::ExitCode;

use groundplan_core::{Code, Diagnostic, Diagnostics, Result, Severity};
use groundplan_engine::stack::{Stack, about_stack};
use groundplan_io::Environment;
use groundplan_render::diagnostic_json;
use serde_json::{Value as Json, json};

use crate::cli::json_output::JsonIntoArgs;
use crate::cli::scope::ScopeArgs;
use crate::cli::terminal::Terminal;

/// Check the configuration, with no state and no credentials
///
/// It needs no state, credentials or variable values. Only the modules and the plugins that
/// are not here yet are fetched.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan validate -json")]
pub struct ValidateArgs {
    #[command(flatten)]
    scope: ScopeArgs,
    /// Print Terraform's JSON format
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    json_into: JsonIntoArgs,
    /// Do not check the test files
    #[arg(long)]
    no_tests: bool,
    /// Where test files are, besides this directory
    #[arg(long, value_name = "DIR", default_value = "tests")]
    test_directory: String,
}

pub async fn run(args: &ValidateArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    let wants_json = args.json_into.open(stack.workspace(), terminal)? || args.json;
    let redactor = terminal.redactor();
    let diagnostics = match args.scope.is_several() {
        true => check_several(args, stack, terminal).await,
        false => check(args, stack).await,
    };
    let diagnostics = diagnostics.scrubbed(redactor);
    let errors = diagnostics.iter().filter(|it| it.is_error()).count();
    let warnings = diagnostics.len() - errors;
    if wants_json {
        let listed: Json = diagnostics
            .iter()
            .map(|diagnostic| diagnostic_json(diagnostic, redactor))
            .collect();
        terminal.json([json!({
            "format_version": "1.0",
            "valid": errors == 0,
            "error_count": errors,
            "warning_count": warnings,
            "diagnostics": listed,
        })]);
    }
    if !args.json {
        terminal.report_scrubbed(&diagnostics);
        if errors == 0 {
            let caveat = match warnings {
                0 => "",
                _ => ", but there were some validation warnings",
            };
            terminal.print(&format!("Success! The configuration is valid{caveat}.\n"));
        }
    }
    if errors == 0 {
        Ok(ExitCode::SUCCESS)
    } else {
        Ok(ExitCode::FAILURE)
    }
}

async fn check_several(args: &ValidateArgs, base: &Stack, terminal: &Terminal) -> Diagnostics {
    let mut found = Diagnostics::new();
    if let Some(stacks) = found.absorb(args.scope.find(base, terminal).await) {
        for member in stacks.selected() {
            found.extend(about_stack(&member.name, check(args, &member.stack).await));
            member.stack.wind_down().await;
        }
    }
    found
}

/// A directory without a configuration is valid, unless that hides that nothing was checked.
fn no_configuration(stack: &Stack) -> Diagnostic {
    let summary = "No configuration files";
    if stack.stacks_below().is_ok_and(|it| it.is_empty()) {
        let detail = "This directory has no .tf file to check.";
        return Diagnostic::warning(Code::NoConfiguration, summary, detail);
    }
    let detail = "This directory has no .tf file, so nothing was checked. Add -all to check the \
                  stacks below it.";
    Diagnostic::error(Code::NoConfiguration, summary, detail)
}

async fn check(args: &ValidateArgs, stack: &Stack) -> Diagnostics {
    let loaded = stack.load_partly().await;
    let mut found = loaded.plugin_errors;
    let Some(project) = found.absorb(loaded.project) else {
        return found;
    };
    found.extend(project.validate().await);
    if project.config.is_empty() {
        found.push(no_configuration(stack));
    }
    // Validation does not depend on the values, but a `-var` that could not be used is an error.
    let assignments = stack.assignments();
    if !assignments.is_empty() {
        found.absorb(groundplan_config::read_inputs(
            &project.config,
            &stack.disk(),
            &Environment::default(),
            assignments,
        ));
    }
    // A configuration is valid whatever its tests are, so their faults only warn.
    if !args.no_tests
        && let Err(errors) = stack.tests(&args.test_directory, &[])
        && !found.has_errors()
    {
        found.extend(errors.map(|error| Diagnostic {
            severity: Severity::Warning,
            ..error
        }));
    }
    found
}

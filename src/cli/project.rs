//! Loads this directory's configuration and gives its variables their values.

use std::sync::Arc;

use clap::{Arg, ArgAction, ArgMatches};
use groundplan_config::{Assignment, read_inputs};
use groundplan_engine::{Disk, Project, Providers};
use groundplan_render::plain;
use groundplan_sdk::Result;

use super::terminal::Terminal;

pub fn providers() -> Providers {
    let mut providers = groundplan_builtin::providers();
    providers.extend([groundplan_kubernetes::provider(), crate::remote_state::provider()]);
    providers.push(groundplan_digitalocean::provider());
    providers.push(groundplan_kubeadm::within(groundplan_ssh::provider()));
    Providers(providers)
}

pub fn is_ci() -> bool {
    std::env::var("CI").is_ok_and(|value| !matches!(value.as_str(), "" | "0" | "false"))
}

/// The commit that this directory is checked out at.
pub fn git_commit() -> Option<String> {
    let output =
        std::process::Command::new("git").args(["rev-parse", "--verify", "--quiet", "HEAD"]).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

pub fn environment() -> Vec<(String, String)> {
    let pairs = std::env::vars_os();
    pairs.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))).collect()
}

/// The configuration, with no inputs.
pub fn load() -> Result<Project> {
    Project::load(providers(), Arc::new(Disk))
}

/// The configuration with its inputs. With a terminal to `ask`, it asks for the variables that have no value.
pub async fn load_with(variables: &VariableArgs, ask: Option<&Terminal>) -> Result<Project> {
    with_inputs(load()?, variables, ask).await
}

pub async fn with_inputs(
    mut project: Project,
    variables: &VariableArgs,
    ask: Option<&Terminal>,
) -> Result<Project> {
    project.inputs = read_inputs(&project.config, &Disk, &environment(), &variables.0)?;
    let Some(terminal) = ask else { return Ok(project) };
    for prompt in project.inputs.missing(&project.config) {
        let description: String = prompt
            .description
            .iter()
            .flat_map(|text| text.lines())
            .map(|line| format!("\n  {}", plain(line)))
            .collect();
        let Some(answer) = terminal.ask(&format!("var.{}{description}", prompt.name), prompt.sensitive).await
        else {
            break;
        };
        project.inputs.answer(&project.config, &prompt.name, &answer)?;
    }
    Ok(project)
}

/// `-var` and `-var-file`, in the order given, which a derived struct would lose.
pub struct VariableArgs(pub Vec<Assignment>);

impl clap::Args for VariableArgs {
    fn augment_args(command: clap::Command) -> clap::Command {
        let repeated =
            |name, value_name| Arg::new(name).long(name).value_name(value_name).action(ArgAction::Append);
        command
            .arg(repeated("var", "NAME=VALUE").help("Set a variable; may be repeated"))
            .arg(repeated("var-file", "FILE").help("Read variables from a file; may be repeated"))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for VariableArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |name, assignment: fn(String) -> Assignment| {
            let values = matches.get_many::<String>(name).into_iter().flatten().cloned().map(assignment);
            matches.indices_of(name).into_iter().flatten().zip(values)
        };
        let mut all: Vec<_> =
            given("var", Assignment::Var).chain(given("var-file", Assignment::File)).collect();
        all.sort_by_key(|(position, _)| *position);
        Ok(Self(all.into_iter().map(|(_, assignment)| assignment).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

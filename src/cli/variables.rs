//! The flags that set variables, and the prompts for those that have no value.

use clap::{Arg, ArgAction, ArgMatches, Command};
use groundplan_config::Assignment;
use groundplan_core::Result;
use groundplan_engine::Project;
use groundplan_io::Environment;

use super::terminal::{Echo, Terminal};

/// The commands that never read the configuration's variables.
const WITHOUT_VARIABLES: [&str; 6] = ["completions", "fmt", "login", "logout", "man", "version"];

/// Adds `-var` and `-var-file` to a command and to those below it.
///
/// Nearly all commands take them, since the backend and the modules' sources can use variables.
pub fn define(command: Command) -> Command {
    if WITHOUT_VARIABLES.contains(&command.get_name()) {
        return command;
    }
    let command = command.mut_subcommands(define);
    if command.is_subcommand_required_set() {
        return command;
    }
    let repeated = |name: &'static str, value_name: &'static str| {
        Arg::new(name)
            .long(name)
            .value_name(value_name)
            .action(ArgAction::Append)
    };
    command
        .arg(repeated("var", "NAME=VALUE").help("Set a variable; may be repeated"))
        .arg(repeated("var-file", "FILE").help("Read variables from a file; may be repeated"))
}

/// What the two flags give, in the order in which they were written.
pub fn assignments(root: &ArgMatches) -> Vec<Assignment> {
    let levels = std::iter::successors(Some(root), |outer| Some(outer.subcommand()?.1));
    let mut all = Vec::new();
    for matches in levels {
        let mut given = Vec::new();
        for (position, text) in positioned_values(matches, "var") {
            given.push((position, Assignment::Var(text)));
        }
        for (position, path) in positioned_values(matches, "var-file") {
            given.push((position, Assignment::File(path)));
        }
        given.sort_by_key(|(position, _)| *position);
        all.extend(given.into_iter().map(|(_, each)| each));
    }
    all
}

/// Each value of a flag, with its position on the command line.
fn positioned_values(matches: &ArgMatches, flag: &str) -> Vec<(usize, String)> {
    let Ok(Some(values)) = matches.try_get_many::<String>(flag) else {
        return Vec::new();
    };
    let positions = matches.indices_of(flag).into_iter().flatten();
    positions.zip(values.cloned()).collect()
}

/// Whether the user may be asked anything. `input` is the flag of that name.
pub fn may_ask(input: Option<bool>, environment: &Environment) -> bool {
    input.unwrap_or_else(|| !matches!(environment.get("TF_INPUT"), Some("0" | "false")))
}

/// Asks for each variable that has no value, until the input ends.
pub async fn ask_for_missing(project: &mut Project, terminal: &Terminal) -> Result<()> {
    let Project { config, inputs, .. } = project;
    for prompt in inputs.missing(config) {
        let mut question = format!("var.{}", prompt.name);
        for line in prompt.description.unwrap_or_default().lines() {
            question += &format!("\n  {}", terminal.plain(line));
        }
        let echo = if prompt.sensitive {
            Echo::Off
        } else {
            Echo::On
        };
        let Some(answer) = terminal.ask(&question, echo).await else {
            break;
        };
        inputs.answer(config, &prompt.name, &answer)?;
    }
    Ok(())
}

//! `output`: prints the outputs in state, and works out a sensitive one on request.

use std::collections::BTreeMap;
use std::process::ExitCode;

use groundplan_core::{Code, Diagnostic, Diagnostics, Result, Type, Value, convert};
use groundplan_engine::stack::{Stack, StateView};
use groundplan_engine::{PlanOptions, Project};
use groundplan_model::OutputValue;
use serde_json::json;

use crate::cli::json_output::JsonIntoArgs;
use crate::cli::secrets::SensitiveArgs;
use crate::cli::terminal::Terminal;

/// Show the outputs of the last apply
///
/// State holds no secret. A sensitive output is worked out again from the configuration, its
/// variables and the live system if you pass -show-sensitive, or name it with -raw or -json.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan output -raw endpoint")]
pub struct OutputArgs {
    /// The one output to show
    name: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print a string, number or bool as it is, with no quotes or final newline
    #[arg(long, requires = "name", conflicts_with = "json")]
    raw: bool,
    #[command(flatten)]
    json_into: JsonIntoArgs,
    #[command(flatten)]
    sensitive: SensitiveArgs,
}

pub async fn run(args: OutputArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    let wants_json = args.json_into.open(stack.workspace(), terminal)? || args.json;
    let view = stack.read(&stack.settings()?).await?;
    let mut outputs = groundplan_engine::outputs_of(&view.state);
    let Some(name) = &args.name else {
        if args.sensitive.show_sensitive {
            reveal(&mut outputs, stack, &view).await?;
        }
        if wants_json {
            list_as_json(&outputs, terminal);
        }
        if !args.json {
            for output in outputs.values_mut() {
                output.sensitive &= !args.sensitive.show_sensitive;
            }
            list(&outputs, terminal);
        }
        return Ok(ExitCode::SUCCESS);
    };
    let Some(output) = outputs.get(name) else {
        let summary = format!("Output {name:?} not found");
        let detail = "State has no output of that name. If it is new, apply first.";
        let error = Diagnostic::error(Code::NothingMatches, summary, detail);
        let names = outputs.keys().map(String::as_str);
        return Err(error.suggesting(name, names).into());
    };
    let stored = output.value.clone();
    outputs.retain(|each, _| each == name);
    if wants_json || args.raw || args.sensitive.show_sensitive {
        reveal(&mut outputs, stack, &view).await?;
    }
    let value = &outputs[name].value;
    if wants_json {
        terminal.json([value.reveal_json()]);
    }
    if args.raw {
        terminal.raw(raw_text(name, value)?.as_bytes());
    } else if !args.json {
        let shown = if args.sensitive.show_sensitive {
            value
        } else {
            &stored
        };
        terminal.print(&format!("{}\n", groundplan_render::value(shown)));
    }
    Ok(ExitCode::SUCCESS)
}

fn list_as_json(outputs: &BTreeMap<String, OutputValue>, terminal: &Terminal) {
    let mut document = json!({});
    for (name, OutputValue { value, sensitive }) in outputs {
        document[name] = json!({
            "sensitive": sensitive,
            "type": value.ty().to_json(),
            "value": value.reveal_json(),
        });
    }
    terminal.json_text(&format!("{document:#}\n"));

    let hidden = outputs
        .iter()
        .filter(|(_, output)| output.value.has_secret());
    let hidden = Vec::from_iter(hidden.map(|(name, _)| name.as_str()));
    if !hidden.is_empty() {
        let summary = "Secrets are printed as null";
        let detail = format!(
            "This concerns {}. Pass -show-sensitive to get them.",
            hidden.join(", ")
        );
        terminal.report(&[Diagnostic::warning(
            Code::SecretUnavailable,
            summary,
            detail,
        )]);
    }
}

fn list(outputs: &BTreeMap<String, OutputValue>, terminal: &Terminal) {
    if outputs.is_empty() {
        let detail = "State has none. Define an output, and apply.";
        let warning = Diagnostic::warning(Code::NothingMatches, "No outputs found", detail);
        return terminal.report(&[warning]);
    }
    terminal.print(&groundplan_render::outputs(outputs));
}

fn raw_text(name: &str, value: &Value) -> Result<String> {
    if let Ok(converted) = convert(value, &Type::String)
        && let Some(text) = converted.as_str()
    {
        return Ok(text.to_owned());
    }
    let summary = "Unsupported value for raw output";
    let detail =
        format!("-raw prints only a string, a number or a bool, and {name:?} is none. Use -json.");
    Err(Diagnostic::error(Code::WrongType, summary, detail).into())
}

/// Puts the secrets back into `outputs`, or fails.
async fn reveal(
    outputs: &mut BTreeMap<String, OutputValue>,
    stack: &Stack,
    view: &StateView,
) -> Result<()> {
    if !outputs.values().any(|output| output.value.has_secret()) {
        return Ok(());
    }
    let project = stack.load_for(&view.state).await?;
    for (name, output) in outputs.iter_mut().filter(|(_, it)| it.value.has_secret()) {
        output.value = work_out(name, &output.value, &project, view)
            .await?
            .without_marks();
    }
    Ok(())
}

/// Works out the secrets of an output, of which state holds only digests.
async fn work_out(
    name: &str,
    stored: &Value,
    project: &Project,
    view: &StateView,
) -> Result<Value> {
    let mut obstacles = Diagnostics::new();
    // Most secrets come from the configuration alone, so the live system is the second resort.
    for skip_refresh in [true, false] {
        let options = PlanOptions {
            skip_refresh,
            ..view.offline_options()
        };
        let inspection = project.inspect(&view.state, &options).await;
        if let Some(value) = inspection.reveal(stored) {
            return Ok(value);
        }
        obstacles = inspection.diagnostics;
    }
    let summary = "Cannot work out the sensitive output";
    let detail = format!(
        "State holds only a digest of {name:?}, and the configuration does not give that value \
         now. Supply the variables that the last apply had."
    );
    obstacles.push(Diagnostic::error(Code::SecretUnavailable, summary, detail));
    Err(obstacles)
}

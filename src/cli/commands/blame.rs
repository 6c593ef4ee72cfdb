//! `blame`: shows, for each field of an object, the run that last set it.

use std::collections::HashMap;
use std::process::ExitCode;

use groundplan_core::{Code, Diagnostic, Field, Result, Target, Value};
use groundplan_engine::stack::Stack;
use groundplan_render::{field_json, field_value};
use serde_json::{Value as Json, json};

use crate::cli::runs;
use crate::cli::terminal::Terminal;
use crate::cli::versions::{self, Version};

/// Show for each field of an object the apply that last set it
///
/// This reads only the state. `groundplan drift` shows who has changed a field outside.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan blame kubernetes_manifest.web")]
pub struct BlameArgs {
    /// A module, a resource or an object
    address: Target,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// One field as it is now, and the version since which it has been so.
struct Line<'a> {
    name: String,
    value: Value,
    version: &'a Version,
}

pub async fn run(args: &BlameArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    let backend = stack.open_backend().await?;
    let all = versions::of(&args.address, &backend, stack.providers()).await?;
    let blamed = all
        .iter()
        .map(|(address, versions)| (address, blame(versions)));
    let blamed: Vec<_> = blamed.filter(|(_, lines)| !lines.is_empty()).collect();
    if blamed.is_empty() {
        let detail = format!(
            "Nothing is at {} any more. `groundplan state history` with that address shows when \
             it went.",
            args.address
        );
        return Err(Diagnostic::error(Code::NothingMatches, "No such object", detail).into());
    }

    if args.json {
        let object = |(address, lines): &(_, Vec<Line>)| json!({ "address": address, "fields": Json::from_iter(lines.iter().map(to_json)) });
        let objects = Json::from_iter(blamed.iter().map(object));
        terminal.json([json!({ "format_version": "1.0", "objects": objects })]);
    } else {
        let sections = blamed.iter().map(|(address, lines)| {
            let text = [vec![address.to_string()], describe(lines, terminal)].concat();
            terminal.plain_lines(&text)
        });
        terminal.print(&Vec::from_iter(sections).join("\n"));
    }
    Ok(ExitCode::SUCCESS)
}

fn blame(versions: &[Version]) -> Vec<Line<'_>> {
    let mut lines: Vec<Line> = Vec::new();
    for version in versions {
        let mut earlier: HashMap<_, _> = lines.drain(..).map(|it| (it.name.clone(), it)).collect();
        for (field, value) in version.value.iter().flat_map(Field::leaves) {
            let name = field.to_string();
            let unchanged = earlier.remove(&name).filter(|it| it.value == value);
            lines.push(unchanged.unwrap_or(Line {
                name,
                value,
                version,
            }));
        }
    }
    lines
}

/// The fields under the runs that set them, the latest run first.
fn describe(lines: &[Line], terminal: &Terminal) -> Vec<String> {
    let mut sorted: Vec<&Line> = lines.iter().collect();
    sorted.sort_by_key(|line| std::cmp::Reverse(line.version.run.number));
    let mut text = Vec::new();
    for group in sorted.chunk_by(|left, right| left.version.run.number == right.version.run.number)
    {
        let version = group[0].version;
        text.extend(
            runs::heading(&version.run, version.is_oldest_kept)
                .iter()
                .map(|it| format!("  {it}")),
        );
        for line in group {
            text.push(format!(
                "      {} = {}",
                line.name,
                field_value(&line.value, terminal.redactor())
            ));
        }
    }
    text
}

fn to_json(line: &Line) -> Json {
    let field = field_json(&line.name, None, Some(&line.value));
    json!({
        "field": line.name,
        "value": field["after"],
        "sensitive": field["sensitive"],
        "run": runs::attribution_json(&line.version.run),
        "or_earlier": line.version.is_oldest_kept,
    })
}

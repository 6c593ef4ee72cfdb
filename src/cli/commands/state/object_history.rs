//! `state history ADDRESS`: lists the changes to some objects, with their diffs.

use std::collections::BTreeMap;

use groundplan_core::{Address, FieldChange, Value};
use groundplan_render::{field_change, field_json};
use serde_json::{Value as Json, json};

use crate::cli::runs;
use crate::cli::terminal::Terminal;
use crate::cli::versions::Version;

/// What one run did to one object.
struct Step<'a> {
    address: &'a Address,
    version: &'a Version,
    /// As JSON output spells it.
    change: &'static str,
    fields: Vec<FieldChange>,
}

pub fn print(versions: &BTreeMap<Address, Vec<Version>>, is_json: bool, terminal: &Terminal) {
    let mut steps = Vec::new();
    for (address, versions) in versions {
        // What has ever been a secret may still have the value that it had in the open.
        let all = || versions.iter().filter_map(|it| it.value.as_ref());
        let hidden =
            |value: &Value| all().fold(value.clone(), |value, other| value.marked_like(other));
        let mut before = None;
        for version in versions {
            let after = version.value.as_ref().map(hidden);
            steps.push(step(address, before.as_ref(), after.as_ref(), version));
            before = after;
        }
    }
    steps.sort_by_key(|step| std::cmp::Reverse(step.version.run.number));
    if is_json {
        let changes = Json::from_iter(steps.iter().map(to_json));
        return terminal.json([json!({ "format_version": "1.0", "changes": changes })]);
    }
    let by_run = steps.chunk_by(|left, right| left.version.run.number == right.version.run.number);
    let paragraphs = by_run.map(|steps| describe(steps, terminal));
    terminal.print(&Vec::from_iter(paragraphs).join("\n"));
}

fn step<'a>(
    address: &'a Address,
    before: Option<&Value>,
    after: Option<&Value>,
    version: &'a Version,
) -> Step<'a> {
    let (change, fields) = match (before, after) {
        (Some(before), Some(after)) => ("changed", FieldChange::between(before, after)),
        (Some(_), None) => ("removed", Vec::new()),
        (None, _) if version.is_oldest_kept => ("present", Vec::new()),
        (None, _) => ("added", Vec::new()),
    };
    Step {
        address,
        version,
        change,
        fields,
    }
}

fn describe(steps: &[Step], terminal: &Terminal) -> String {
    let mut text = terminal.plain_lines(&runs::heading(&steps[0].version.run, false));
    for step in steps {
        text += &terminal.plain_lines(&[format!("  {} was {}", step.address, step.change)]);
        for FieldChange {
            field,
            before,
            after,
        } in &step.fields
        {
            let lines = field_change(
                &field.to_string(),
                before.as_ref(),
                after.as_ref(),
                terminal.redactor(),
            );
            text.extend(lines.lines().map(|line| format!("  {line}\n")));
        }
    }
    text
}

fn to_json(step: &Step) -> Json {
    let field =
        |it: &FieldChange| field_json(&it.field.to_string(), it.before.as_ref(), it.after.as_ref());
    json!({
        "address": step.address,
        "change": step.change,
        "fields": Json::from_iter(step.fields.iter().map(field)),
        "run": runs::attribution_json(&step.version.run),
    })
}

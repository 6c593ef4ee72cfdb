//! What `drift` prints: text, JSON and Markdown.

use groundplan_core::{Redactor, Value};
use groundplan_model::{DriftReport, DriftedField, DriftedObject, WriteBack};
use serde_json::{Value as Json, json};

use crate::escape::plain;
use crate::fields::{field_change, field_json};
use crate::holds::{self, hold_json};
use crate::json::diagnostic_json;
use crate::style::{BOLD, FAINT, GREEN, YELLOW, paint};
use crate::wording::{self, counted};

pub(crate) fn verdict(report: &DriftReport) -> String {
    let checked = counted(report.checked, "object");
    match report.objects.len() {
        0 => format!("Nothing has changed outside Groundplan, among {checked}."),
        count => format!(
            "Changed outside Groundplan: {} of {checked}.",
            wording::with_commas(count)
        ),
    }
}

pub(crate) fn what_happened(object: &DriftedObject) -> String {
    match (&object.new_owner, object.is_gone) {
        (Some(owner), _) => format!("now belongs to {owner}"),
        (None, true) => "has been deleted".to_owned(),
        (None, false) => "has changed".to_owned(),
    }
}

/// Such as "by kubectl-edit at 2026-01-02T03:04:05Z".
fn editor(field: &DriftedField) -> Option<String> {
    let manager = field.manager.as_ref()?;
    Some(match field.at {
        Some(at) => format!("by {manager} at {at:.0}"),
        None => format!("by {manager}"),
    })
}

pub(crate) fn write_back_sentence(outcome: &WriteBack) -> String {
    match outcome {
        WriteBack::Written(files) => format!("written to {}", files.join(" and ")),
        WriteBack::AlreadyThere => "the configuration has this already".to_owned(),
        WriteBack::Refused(reason) => format!("not written, because {reason}"),
    }
}

/// The report for a terminal. It leaves out the warnings.
pub fn drift_text(report: &DriftReport, redactor: &Redactor) -> String {
    let mut out = String::new();
    for object in &report.objects {
        let name = paint(BOLD, wording::address(&object.address));
        out += &format!("{name} {}\n", plain(&what_happened(object), redactor));
        if let Some(hold) = &object.hold {
            out += &format!(
                "  {}\n",
                plain(&holds::sentence(hold, report.created), redactor)
            );
        }
        for field in &object.fields {
            out += &field_change(
                &field.name,
                field.before.as_ref(),
                field.after.as_ref(),
                redactor,
            );
            let mut aside = |style, text: &str| {
                out += &format!("      {}\n", paint(style, plain(text, redactor)));
            };
            if let Some(editor) = editor(field) {
                aside(FAINT, &editor);
            }
            if let Some(outcome) = &field.write_back {
                let is_refused = matches!(outcome, WriteBack::Refused(_));
                aside(
                    if is_refused { YELLOW } else { GREEN },
                    &write_back_sentence(outcome),
                );
            }
        }
        out += "\n";
    }
    out + &paint(BOLD, verdict(report)) + "\n"
}

pub fn drift_json(report: &DriftReport, redactor: &Redactor) -> Json {
    let field = |field: &DriftedField| {
        let mut json = field_json(&field.name, field.before.as_ref(), field.after.as_ref());
        json["manager"] = json!(field.manager);
        json["time"] = json!(field.at);
        match &field.write_back {
            Some(WriteBack::Written(files)) => json["written_to"] = json!(files),
            Some(WriteBack::AlreadyThere) => json["written_to"] = json!([]),
            Some(WriteBack::Refused(reason)) => json["not_written"] = json!(reason),
            None => {}
        }
        json
    };
    let object = |object: &DriftedObject| {
        json!({
            "address": object.address,
            "deleted": object.is_gone,
            "new_owner": object.new_owner,
            "hold": object.hold.as_ref().map(hold_json),
            "fields": Json::from_iter(object.fields.iter().map(field)),
        })
    };
    json!({
        "format_version": "1.0",
        "workspace": report.workspace,
        "checked": report.checked,
        "objects": Json::from_iter(report.objects.iter().map(object)),
        "diagnostics": Json::from_iter(report.warnings.iter().map(|it| diagnostic_json(it, redactor))),
    })
}

/// A value on one line, for a table.
pub(crate) fn one_line(value: Option<&Value>) -> Option<String> {
    let value = value?;
    if value.is_withheld() || value.is_sensitive() {
        return Some("(sensitive value)".to_owned());
    }
    Some(crate::json::known(value).to_string())
}

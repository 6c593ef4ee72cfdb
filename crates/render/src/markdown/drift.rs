//! What has changed outside, for a job's summary or an issue.

use groundplan_core::Redactor;
use groundplan_model::{DriftReport, DriftedField, DriftedObject};

use super::inert::{cell, code, prose};
use super::options::MarkdownOptions;
use super::page::within;
use super::verdict::heading;
use crate::drift::{one_line, verdict, what_happened, write_back_sentence};
use crate::holds;
use crate::wording::counted;

/// Kept free for the sentence that says what was left out.
const OMISSIONS_BYTES: usize = 100;

pub fn drift_markdown(
    report: &DriftReport,
    options: &MarkdownOptions,
    redactor: &Redactor,
) -> String {
    let (icon, words) = match report.objects.len() {
        0 => ("🟢", "no drift".to_owned()),
        count => ("🟡", format!("{} drifted", counted(count, "object"))),
    };
    let mut text = heading(icon, &words, &report.workspace, options);
    text += &format!("{}\n\n", verdict(report));
    let room = options
        .max_bytes
        .saturating_sub(text.len() + OMISSIONS_BYTES);
    let sections = within(
        room,
        report
            .objects
            .iter()
            .map(|it| section(it, report, redactor)),
    );
    text += &sections.concat();
    let left_out = report.objects.len() - sections.len();
    if left_out > 0 {
        text += &format!("> Left out to fit: {}.\n", counted(left_out, "object"));
    }
    text
}

fn section(object: &DriftedObject, report: &DriftReport, redactor: &Redactor) -> String {
    let address = code(&object.address.to_string());
    let mut text = format!(
        "#### {address} {}\n\n",
        prose(&what_happened(object), redactor)
    );
    if let Some(hold) = &object.hold {
        text += &format!(
            "{}.\n\n",
            prose(&holds::sentence(hold, report.created), redactor)
        );
    }
    if object.fields.is_empty() {
        return text;
    }
    text += "| Field | Was | Is | Changed by |\n|---|---|---|---|\n";
    text.extend(object.fields.iter().map(|field| row(field, redactor)));
    text += "\n";
    for field in &object.fields {
        if let Some(outcome) = &field.write_back {
            let sentence = prose(&write_back_sentence(outcome), redactor);
            text += &format!("- {}: {sentence}.\n", code(&field.name));
        }
    }
    text + "\n"
}

fn row(field: &DriftedField, redactor: &Redactor) -> String {
    let side = |value| one_line(value).map_or("absent".to_owned(), |it| cell(&redactor.mask(&it)));
    let manager = field
        .manager
        .as_ref()
        .map(|it| cell(it))
        .unwrap_or_default();
    let time = field
        .at
        .map(|at| format!(" at {at:.0}"))
        .unwrap_or_default();
    format!(
        "| {} | {} | {} | {manager}{time} |\n",
        cell(&field.name),
        side(field.before.as_ref()),
        side(field.after.as_ref())
    )
}

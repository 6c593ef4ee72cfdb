//! A plan for a pull request: the verdict, what can hurt, a table, and folded diffs.
//!
//! Sections are written in order of importance, each into the room that the earlier ones left.

use groundplan_core::Redactor;
use groundplan_model::{Change, Plan};

use super::inert::code;
use super::names::Names;
use super::options::MarkdownOptions;
use super::page::Page;
use super::{destruction, diffs, holds, risks, table, verdict};
use crate::escape::head;
use crate::wording::{self, enumeration};

/// Kept free for the sentence that says what was left out.
const OMISSIONS_BYTES: usize = 400;

/// The comment that shows a plan.
pub fn markdown(plan: &Plan, options: &MarkdownOptions, redactor: &Redactor) -> String {
    let changes: Vec<&Change> = plan
        .changes
        .iter()
        .filter(|change| change.is_visible())
        .collect();
    let opening = verdict::opening(plan, &changes, options);
    let closing = closing(plan, options);
    let reserved = opening.len() + closing.len() + OMISSIONS_BYTES;
    let Some(room) = options.max_bytes.checked_sub(reserved) else {
        let totals = wording::planned_totals(&plan.totals());
        let shortest = format!("Plan: {totals}\n\n{closing}");
        return shortest[..shortest.floor_char_boundary(options.max_bytes)].to_owned();
    };

    let names = Names::new(&changes, options, redactor);
    let mut page = Page {
        text: opening,
        room,
        omissions: Vec::new(),
    };
    destruction::write(&mut page, &changes, &names);
    holds::write(&mut page, plan, &names);
    risks::write(&mut page, plan, &changes, &names);
    table::write(&mut page, &changes);
    diffs::write(&mut page, plan, &changes, &names);

    let mut text = page.text;
    if !page.omissions.is_empty() {
        let left_out = enumeration(&page.omissions, 5);
        text += &format!(
            "> Left out to fit: {left_out}. `groundplan show -full` on the plan file prints \
             everything.\n\n"
        );
    }
    text + &closing
}

fn closing(plan: &Plan, options: &MarkdownOptions) -> String {
    let digest = format!("Plan digest: `{}`\n", plan.digest);
    match &options.commit {
        Some(commit) => format!("Commit {} · {digest}", code(head(commit, 10))),
        None => digest,
    }
}

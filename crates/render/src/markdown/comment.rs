//! A plan for a pull request: the verdict, what can hurt, a table, and folded diffs.
//!
//! Sections are written in order of importance, each into the room that the earlier ones left.

use groundplan_core::{Digest, Redactor};
use groundplan_model::{Change, Plan};

use super::inert::code;
use super::names::Names;
use super::options::MarkdownOptions;
use super::page::Page;
use super::{destruction, diffs, holds, policies, risks, table, verdict};
use crate::escape::head;
use crate::wording::{self, enumeration};

/// Kept free for the sentence that says what was left out.
pub const OMISSIONS_BYTES: usize = 400;

/// The comment that shows a plan.
pub fn markdown(plan: &Plan, options: &MarkdownOptions, redactor: &Redactor) -> String {
    let changes = visible_changes(plan);
    let opening = verdict::opening(plan, &changes, options);
    let closing = closing(plan.digest, options);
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
    policies::write(&mut page, &[(None, plan)], redactor);
    write_harm(&mut page, plan, &changes, &names);
    table::write(&mut page, &changes);
    diffs::write(&mut page, plan, &changes, &names);
    with_omissions(page) + &closing
}

pub fn visible_changes(plan: &Plan) -> Vec<&Change> {
    plan.changes.iter().filter(|it| it.is_visible()).collect()
}

/// The sections on all that can hurt.
pub fn write_harm(page: &mut Page, plan: &Plan, changes: &[&Change], names: &Names) {
    destruction::write(page, changes, names);
    holds::write(page, plan, names);
    risks::write(page, plan, changes, names);
}

pub fn with_omissions(page: Page) -> String {
    let mut text = page.text;
    if !page.omissions.is_empty() {
        let left_out = enumeration(&page.omissions, 5);
        text += &format!(
            "> Left out to fit: {left_out}. `groundplan show -full` on the plan file prints \
             everything.\n\n"
        );
    }
    text
}

pub fn closing(digest: Digest, options: &MarkdownOptions) -> String {
    let digest = format!("Plan digest: `{digest}`\n");
    match &options.commit {
        Some(commit) => format!("Commit {} · {digest}", code(head(commit, 10))),
        None => digest,
    }
}

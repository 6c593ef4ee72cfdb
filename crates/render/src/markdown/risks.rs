//! The sections on what can hurt, besides destruction.

use std::cmp::Reverse;
use std::collections::HashMap;

use groundplan_core::{Address, Diagnostic, NoteKind, Scrubbed};
use groundplan_model::{Change, Drift, Plan};

use super::inert::code;
use super::names::{Names, count_by_kind, same_object};
use super::page::{Page, partly_folded, within};
use crate::diff::{self, Mark, Node};
use crate::groups::grouped_by;
use crate::harm::leaves_management;
use crate::wording::{self, enumeration, with_commas};

/// More objects than this are counted by kind. The diffs name them, each with what holds for it.
const NAMES_IN_AN_ENTRY: usize = 5;
const LINES_OF_A_WARNING: usize = 20;
/// Kept free for a section's heading and fold.
const FRAME_BYTES: usize = 150;

pub struct Section {
    heading: &'static str,
    /// What its entries are called when some are left out.
    plural: &'static str,
    /// How many entries are shown before the fold.
    visible: usize,
}

const DATA_LOSSES: Section = Section::new("Loses data", "data losses");
const REDRAWN: Section = Section::new("Draws new credentials", "new credentials");
const REPLACED: Section = Section::new("Replaces others", "replacing objects");
const FORGOTTEN: Section = Section::new(
    "Leaves management, and goes on existing",
    "objects that leave management",
);
const ROLLOUTS: Section = Section::new("Rolling updates", "rolling updates");
const HOOKS: Section = Section::new("Runs hooks", "hooks");
const RESTARTS: Section = Section::new("Restarts", "restarts");
const OVERWRITTEN: Section = Section::new(
    "Overwrites changes made outside Groundplan",
    "drifted objects",
);
// A new namespace or CRD gives many reasons, and none is worth the first screen.
const UNCHECKED: Section = Section {
    visible: 1,
    ..Section::new("Not checked by the server", "unchecked changes")
};
const LEFT_DRIFTED: Section = Section::new(
    "Changed outside Groundplan, and left so",
    "objects left changed",
);
const WARNINGS: Section = Section::new("Warnings", "warnings");

pub fn write(page: &mut Page, plan: &Plan, changes: &[&Change], names: &Names) {
    REPLACED.write(page, notes(NoteKind::Replacement, changes, names));
    FORGOTTEN.write(page, forgotten(changes, names));
    DATA_LOSSES.write(page, notes(NoteKind::DataLoss, changes, names));
    REDRAWN.write(page, notes(NoteKind::Redrawn, changes, names));
    RESTARTS.write(page, notes(NoteKind::Restart, changes, names));
    HOOKS.write(page, notes(NoteKind::Hook, changes, names));
    OVERWRITTEN.write(page, overwritten(plan, changes, names));
    UNCHECKED.write(page, unchecked(changes, names));
    LEFT_DRIFTED.write(page, left_drifted(plan, names));
    WARNINGS.write(page, warnings(&plan.warnings, names));
    ROLLOUTS.write(page, notes(NoteKind::Rollout, changes, names));
}

impl Section {
    pub const fn new(heading: &'static str, plural: &'static str) -> Self {
        Self {
            heading,
            plural,
            visible: 6,
        }
    }

    /// Takes at most a third of the room that is left.
    pub fn write(
        &self,
        page: &mut Page,
        entries: impl IntoIterator<Item = String, IntoIter: ExactSizeIterator>,
    ) {
        let entries = entries.into_iter();
        let mut left_out = entries.len();
        let kept = within((page.room / 3).saturating_sub(FRAME_BYTES), entries);
        if !kept.is_empty() {
            let list = partly_folded(&kept, self.visible);
            if page.add(&format!("#### {}\n\n{list}", self.heading)) {
                left_out -= kept.len();
            }
        }
        if left_out > 0 {
            let omission = format!("{} of the {}", with_commas(left_out), self.plural);
            page.omissions.push(omission);
        }
    }
}

/// Why the server checked no change, if there are several and one reason holds for all of them.
pub fn why_none_is_checked<'a>(changes: &[&'a Change]) -> Option<&'a str> {
    let [first, _, ..] = changes else {
        return None;
    };
    let reason = first.unchecked.as_deref()?;
    let holds_for_all = changes
        .iter()
        .all(|change| change.unchecked == first.unchecked);
    holds_for_all.then_some(reason)
}

fn notes(kind: NoteKind, changes: &[&Change], names: &Names) -> Vec<String> {
    let mut statements = Vec::new();
    for &change in changes {
        // What a deletion loses is said in the list of deletions.
        if kind == NoteKind::DataLoss && change.action.deletes() {
            continue;
        }
        for note in change.notes.iter().filter(|note| note.kind == kind) {
            statements.push((change, names.prose(&note.text)));
        }
    }
    entries(statements, names)
}

fn forgotten(changes: &[&Change], names: &Names) -> Vec<String> {
    let forgotten = changes.iter().copied().filter(|it| leaves_management(it));
    let entry = |same: Vec<&Change>| {
        let reason = wording::reason(same[0]).map(|it| format!(", because {}", names.prose(&it)));
        format!(
            "- {}{}.\n",
            names.on_each_place(&same),
            reason.unwrap_or_default()
        )
    };
    grouped_by(forgotten, |it| same_object(it))
        .into_iter()
        .map(entry)
        .collect()
}

fn unchecked(changes: &[&Change], names: &Names) -> Vec<String> {
    if let Some(reason) = why_none_is_checked(changes) {
        return vec![format!("- Every change: {}.\n", names.prose(reason))];
    }
    let mut statements = Vec::new();
    for &change in changes {
        if let Some(reason) = &change.unchecked {
            statements.push((change, names.prose(reason)));
        }
    }
    entries(statements, names)
}

/// One entry for each statement, with the objects that it is made of. The commonest comes first.
fn entries(statements: Vec<(&Change, String)>, names: &Names) -> Vec<String> {
    let mut groups = grouped_by(statements, |(_, text)| text.clone());
    groups.sort_by_key(|group| Reverse(group.len()));
    let mut entries = Vec::new();
    for group in &groups {
        let (_, text) = &group[0];
        let changes: Vec<&Change> = group.iter().map(|(change, _)| *change).collect();
        entries.push(format!("- {}: {text}.\n", subject(&changes, names)));
    }
    entries
}

/// Names the objects of these changes, or counts them if they are many.
fn subject(changes: &[&Change], names: &Names) -> String {
    let objects = grouped_by(changes.iter().copied(), |change| same_object(change));
    if objects.len() > NAMES_IN_AN_ENTRY {
        let kinds = count_by_kind(changes, 3, code);
        return format!("{kinds}, such as {}", names.one(changes[0]));
    }
    let objects: Vec<String> = objects
        .iter()
        .map(|changes| names.on_each_place(changes))
        .collect();
    enumeration(&objects, NAMES_IN_AN_ENTRY)
}

fn overwritten(plan: &Plan, changes: &[&Change], names: &Names) -> Vec<String> {
    let by_address: HashMap<&Address, &Change> = changes
        .iter()
        .map(|change| (&change.address, *change))
        .collect();
    let mut statements = Vec::new();
    for drift in plan.drift.iter().filter(|drift| drift.overwritten) {
        if let Some(&change) = by_address.get(&drift.address) {
            statements.push((change, what_drifted(drift, names)));
        }
    }
    entries(statements, names)
}

/// The entries are made on demand, since each takes a comparison and only a few hundred can fit.
fn left_drifted(plan: &Plan, names: &Names) -> impl ExactSizeIterator<Item = String> {
    let left: Vec<&Drift> = plan
        .drift
        .iter()
        .filter(|drift| !drift.overwritten)
        .collect();
    left.into_iter().map(move |drift| {
        let address = code(&drift.address.to_string());
        format!("- {address}: {}.\n", what_drifted(drift, names))
    })
}

fn what_drifted(drift: &Drift, names: &Names) -> String {
    if let Some(owner) = &drift.new_owner {
        return format!("it now belongs to {}", names.prose(owner));
    }
    if drift.after.is_null() {
        return "it was deleted".to_owned();
    }
    let labels: Vec<String> = diff::of_objects(&drift.before, &drift.after)
        .iter()
        .filter(|node| node.mark != Mark::Same)
        .map(Node::label)
        .filter(|label| !label.is_empty())
        .map(|label| code(&label))
        .collect();
    if labels.is_empty() {
        "it was edited".to_owned()
    } else {
        format!("edited at {}", enumeration(&labels, 4))
    }
}

fn warnings(warnings: &[Diagnostic<Scrubbed>], names: &Names) -> Vec<String> {
    grouped_by(warnings, |&warning| (&warning.summary, &warning.detail))
        .iter()
        .map(|same| warning_entry(same[0], names))
        .collect()
}

fn warning_entry(warning: &Diagnostic<Scrubbed>, names: &Names) -> String {
    let mut entry = format!("- ⚠️ {}.", names.prose(&warning.summary));
    let mut lines = warning
        .detail
        .lines()
        .filter(|line| !line.trim().is_empty());
    if let Some(first) = lines.next() {
        entry += &format!(" {}", sentence(first, names));
    }
    if let Some(location) = &warning.location {
        let place = format!("{}:{}", location.file, location.line);
        entry += &format!(" · {}", code(&place));
    }
    for line in lines.by_ref().take(LINES_OF_A_WARNING) {
        // The sign keeps the text from starting a line, where it could be markup or a command.
        entry += &match line.strip_prefix("  ").or(line.strip_prefix("- ")) {
            Some(item) => format!("\n  - ▸ {}", names.prose(item.trim_start_matches("- "))),
            None => format!("\n\n  ↳ {}", sentence(line, names)),
        };
    }
    match lines.count() {
        0 => entry + "\n",
        more => format!("{entry}\n  - and {more} more\n"),
    }
}

fn sentence(text: &str, names: &Names) -> String {
    let end = if text.ends_with(':') { "" } else { "." };
    names.prose(text) + end
}

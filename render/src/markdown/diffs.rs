//! The folded diffs. Every change gets a line if it can, and then the important ones get more.

use std::hash::{BuildHasher, RandomState};

use groundplan_model::{Action, Change, Plan};
use groundplan_sdk::provider::NoteKind;
use groundplan_sdk::redact;

use super::inert::{code, fenced, folded, html_code, prose};
use super::names::{Names, count_by_kind, kind, place_list, places, same_object, short_name};
use super::{Page, risks, table};
use crate::diff::{self, Layout, Node, Printer};
use crate::escape::clipped;
use crate::groups::grouped_by;
use crate::wording::{self, counted, enumeration, grouped};

/// How many lines a diff may take, in each round of handing out the room.
const ROUNDS: [usize; 3] = [8, 40, 400];
/// More entries than this are folded by action.
const VISIBLE_ENTRIES: usize = 12;
/// So few diffs, of so few lines together, are shown unfolded.
const OPEN_DIFFS: usize = 4;
const OPEN_LINES: usize = 60;
/// For the folds by action.
const FRAME_BYTES: usize = 700;
/// How many of the changed keys a fold names.
const KEYS_IN_A_SUMMARY: usize = 3;
/// After so many diffs that did not fit, a round takes the room to be used up.
const MOST_MISSES: usize = 50;

/// Changes that read the same, and the text that they have been given so far.
struct Entry<'a> {
    changes: Vec<&'a Change>,
    /// What holds for them besides the diff.
    facts: String,
    text: String,
    detail: Detail,
}

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Absent,
    Named,
    Cut,
    Whole,
}

pub fn write(page: &mut Page, plan: &Plan, changes: &[&Change], names: &Names) {
    let outputs = outputs(plan, changes.is_empty());
    let kept_for_outputs = if outputs.len() <= page.room / 4 { outputs.len() } else { 0 };
    let heading = format!("#### Changes{}\n\n", table::only_place(changes).unwrap_or_default());
    let mut entries = entries(changes);
    hand_out(page.room.saturating_sub(heading.len() + FRAME_BYTES + kept_for_outputs), &mut entries, names);
    if entries.iter().any(|entry| entry.detail != Detail::Absent) {
        page.add(&(heading + &assemble(&entries)));
    }
    let count =
        |detail| entries.iter().filter(|entry| entry.detail == detail).map(|entry| entry.changes.len()).sum();
    for (detail, what) in
        [(Detail::Absent, ""), (Detail::Named, "the diffs of "), (Detail::Cut, "part of the diffs of ")]
    {
        page.omissions
            .extend((count(detail) > 0).then(|| format!("{what}{}", counted(count(detail), "change"))));
    }
    if !page.add(&outputs) {
        page.omissions.push("the outputs".to_owned());
    }
}

fn entries<'a>(changes: &[&'a Change]) -> Vec<Entry<'a>> {
    // The hash is keyed afresh, so nobody can craft one change to hide behind another.
    let hasher = RandomState::new();
    let is_any_checked = risks::why_none_is_checked(changes).is_none();
    let facts = |change: &Change| facts(change, is_any_checked);
    let look = |change: &&Change| (change.action, hasher.hash_one((tree(change), facts(change))));
    let mut groups = grouped_by(changes.iter().copied(), look);
    groups.sort_by_key(|group| rank(group[0].action));
    let entry = |changes: Vec<&'a Change>| Entry {
        facts: facts(changes[0]),
        changes,
        text: String::new(),
        detail: Detail::Absent,
    };
    groups.into_iter().map(entry).collect()
}

fn rank(action: Action) -> (usize, &'static str, &'static str) {
    match action {
        Action::DeleteThenCreate | Action::CreateThenDelete => (0, "🔴", "Replace"),
        Action::Delete => (1, "🔴", "Destroy"),
        Action::Update => (2, "🟡", "Change"),
        Action::Create => (3, "🟢", "Add"),
        Action::Forget => (4, "⚪", "Forget"),
        Action::Read => (5, "⚪", "Read"),
        Action::NoOp => (6, "⚪", "Record"),
    }
}

fn is_edit(action: Action) -> bool {
    action == Action::Update || action.is_replace()
}

/// What a closed fold says of its diff.
fn changed_keys(nodes: &[Node]) -> String {
    let keys = grouped_by(nodes.iter().flat_map(Node::changed_keys), |key| *key);
    let keys: Vec<String> =
        keys.iter().map(|same| html_code(&clipped(&redact::scrub(same[0]), 40))).collect();
    if keys.is_empty() { String::new() } else { format!(": {}", enumeration(&keys, KEYS_IN_A_SUMMARY)) }
}

fn tree(change: &Change) -> Vec<Node> {
    let mut nodes = diff::of_change(change);
    nodes.retain(|node| node.mark != diff::Mark::Same);
    nodes.iter_mut().for_each(Node::drop_unchanged_counts);
    nodes
}

fn hand_out(mut room: usize, entries: &mut [Entry], names: &Names) {
    // Deletions are named at the top already, so they are the last to be named again.
    let (deletions, others): (Vec<_>, Vec<_>) =
        entries.iter_mut().partition(|entry| entry.action() == Action::Delete);
    let mut entries: Vec<&mut Entry> = others.into_iter().chain(deletions).collect();
    let kept_for_diffs = room / 5;
    room -= kept_for_diffs;
    for entry in &mut entries {
        let line = entry.line(names);
        entry.take(line, Detail::Named, &mut room);
    }
    room += kept_for_diffs;
    // An edit says more than the body of what is added or removed whole.
    for (edits, lines) in [true, false].into_iter().flat_map(|edits| ROUNDS.map(|lines| (edits, lines))) {
        let mut misses = 0;
        for entry in entries.iter_mut().filter(|entry| is_edit(entry.action()) == edits) {
            if misses < MOST_MISSES && entry.detail != Detail::Whole {
                let (text, detail) = entry.diff(lines, names);
                misses += usize::from(!entry.take(text, detail, &mut room));
            }
        }
    }
}

impl Entry<'_> {
    fn action(&self) -> Action {
        self.changes[0].action
    }

    /// Returns whether the text fits.
    fn take(&mut self, text: String, detail: Detail, room: &mut usize) -> bool {
        let Some(left) = (*room + self.text.len()).checked_sub(text.len()) else { return false };
        (*room, self.text, self.detail) = (left, text, detail);
        true
    }

    /// Each object on a line, with its places and its source.
    fn members(&self, names: &Names) -> Vec<String> {
        let line = |changes: Vec<&Change>| {
            let source = names.source(changes[0]).map(|source| format!(" · {source}")).unwrap_or_default();
            format!("{}{source}\n", names.on_each_place(&changes))
        };
        grouped_by(self.changes.iter().copied(), |change| same_object(change)).into_iter().map(line).collect()
    }

    fn line(&self, names: &Names) -> String {
        let (verb, members) = (rank(self.action()).2, self.members(names));
        match members.as_slice() {
            [member] => format!("- {verb} {member}"),
            _ => {
                format!("- {verb} {} and {} more alike\n", names.one(self.changes[0]), self.changes.len() - 1)
            }
        }
    }

    fn diff(&self, lines: usize, names: &Names) -> (String, Detail) {
        let first = self.changes[0];
        let mut nodes = tree(first);
        let keys = if is_edit(first.action) { changed_keys(&nodes) } else { String::new() };
        diff::shorten(&mut nodes);
        let mut is_cut = diff::fit(&mut nodes, lines);
        let mut body = code_block(&nodes) + &self.facts;
        let members = self.members(names);
        if members.len() == 1 {
            body += &self.origin(names);
        } else {
            let listed =
                if lines == ROUNDS[ROUNDS.len() - 1] { members.len() } else { lines.min(members.len()) };
            body.extend(members[..listed].iter().map(|member| format!("- {member}")));
            body.extend((listed < members.len()).then(|| format!("- and {} more\n", members.len() - listed)));
            is_cut |= listed < members.len();
        }
        let text = folded(&(self.summary(members.len(), names) + &keys), &body, false);
        (text, if is_cut { Detail::Cut } else { Detail::Whole })
    }

    fn origin(&self, names: &Names) -> String {
        let first = self.changes[0];
        let places = (self.changes.len() > 1).then(|| format!("- On {}\n", place_list(&self.changes)));
        let block = first.address.object.is_some().then(|| code(&first.address.instance().to_string()));
        let origin: Vec<String> = names.source(first).into_iter().chain(block).collect();
        places
            .into_iter()
            .chain((!origin.is_empty()).then(|| format!("- From {}\n", origin.join(" in "))))
            .collect()
    }

    fn summary(&self, objects: usize, names: &Names) -> String {
        let first = self.changes[0];
        let (_, icon, verb) = rank(first.action);
        let verb = match first.action {
            Action::NoOp if first.moved_from.is_some() => "Move",
            Action::NoOp => "Import",
            _ => verb,
        };
        let name = html_code(&short_name(first));
        let subject = match objects {
            1 => name,
            _ if self.changes.iter().all(|change| kind(change) == kind(first)) => {
                format!("{name} and {} more alike", grouped(objects as u64 - 1))
            }
            _ => count_by_kind(&self.changes, 3, html_code),
        };
        let place = match places(&self.changes).len() {
            0 | 1 => names.place(first).map(|place| format!(" on {}", html_code(place))).unwrap_or_default(),
            count => format!(" in {}", counted(count, "place")),
        };
        format!("{icon} {verb} {subject}{place}")
    }
}

/// What the diff does not show, as list items.
fn facts(change: &Change, is_any_checked: bool) -> String {
    let facts = [
        wording::reason(change).map(|reason| format!("Because {}", prose(&reason))),
        change.moved_from.as_ref().map(|from| format!("Moved from {}", code(&from.to_string()))),
        change.importing.as_ref().map(|_| "It exists already, and is imported".to_owned()),
        change.unchecked.as_ref().filter(|_| is_any_checked).map(|_| "Not checked by the server".to_owned()),
    ];
    let notes = change.notes.iter().map(|note| match note.kind {
        NoteKind::DataLoss => format!("Loses data: {}", prose(&note.text)),
        NoteKind::Restart => format!("Restarts: {}", prose(&note.text)),
        NoteKind::Information => format!("Note: {}", prose(&note.text)),
    });
    facts.into_iter().flatten().chain(notes).map(|fact| format!("- {fact}.\n")).collect()
}

fn code_block(nodes: &[Node]) -> String {
    let mut lines = String::new();
    Printer::new(&mut lines, Layout::Markdown, false).print(nodes, 0);
    if lines.is_empty() { lines } else { fenced("diff", &lines) }
}

fn outputs(plan: &Plan, open: bool) -> String {
    let mut nodes: Vec<Node> = plan.outputs.iter().filter_map(diff::of_output).collect();
    let summary = format!("Changes to {}", counted(nodes.len(), "output"));
    diff::fit(&mut nodes, OPEN_LINES);
    if nodes.is_empty() { String::new() } else { folded(&summary, &code_block(&nodes), open) }
}

fn assemble(entries: &[Entry]) -> String {
    let texts = |entries: &[Entry]| -> String {
        let of = |named| entries.iter().filter(move |entry| (entry.detail == Detail::Named) == named);
        let list: String = of(true).map(|entry| entry.text.as_str()).collect();
        of(false)
            .map(|entry| entry.text.as_str())
            .chain([list.as_str(), if list.is_empty() { "" } else { "\n" }])
            .collect()
    };
    if entries.len() <= OPEN_DIFFS && texts(entries).lines().count() <= OPEN_LINES + 6 * entries.len() {
        let opened = |entry: &Entry| match entry.text.strip_prefix("<details>") {
            Some(rest) if entry.action() != Action::Delete => format!("<details open>{rest}"),
            _ => format!("{}\n", entry.text),
        };
        return entries.iter().map(opened).collect();
    }
    if entries.len() <= VISIBLE_ENTRIES {
        return texts(entries);
    }
    let by_action =
        entries.chunk_by(|left, right| rank(left.action()).0 == rank(right.action()).0).map(|entries| {
            let ((_, icon, verb), body) = (rank(entries[0].action()), texts(entries));
            let count = counted(entries.iter().map(|entry| entry.changes.len()).sum(), "object");
            if body.is_empty() {
                body
            } else {
                folded(&format!("{icon} <b>{verb} {count}</b>"), &body, false)
            }
        });
    by_action.collect()
}

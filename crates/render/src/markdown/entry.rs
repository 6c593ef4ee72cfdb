//! Changes that read the same, as one line or as one folded diff.

use std::hash::{BuildHasher, RandomState};

use groundplan_core::NoteKind;
use groundplan_model::{Action, Change};

use super::inert::{code, fenced, folded, html_code};
use super::names::{Names, count_by_kind, kind, place_list, places, same_object, short_name};
use super::risks;
use crate::diff::{self, Layout, Node, Printer};
use crate::escape::clipped;
use crate::groups::grouped_by;
use crate::wording::{self, counted, enumeration, with_commas};

/// How many of the changed keys a fold names.
const KEYS_IN_A_SUMMARY: usize = 3;

/// How the entries of one action are titled. They are listed by `position`.
pub struct Heading {
    pub position: usize,
    pub icon: &'static str,
    pub verb: &'static str,
}

/// How much a diff may show.
#[derive(Clone, Copy)]
pub struct DiffLimits {
    pub lines: usize,
    /// How many objects are named under it.
    pub objects: usize,
}

/// Changes that have the same action, diff and facts.
pub struct Entry<'a> {
    pub changes: Vec<&'a Change>,
    /// The same changes, where those to one object on several places are grouped.
    objects: Vec<Vec<&'a Change>>,
    /// What holds for them besides the diff.
    facts: String,
}

impl<'a> Entry<'a> {
    /// Sorts changes into entries. The most harmful actions come first.
    pub fn all(changes: &[&'a Change], names: &Names) -> Vec<Self> {
        // The hash has a random key, so nobody can craft one change to hide behind another.
        let hasher = RandomState::new();
        let marks_unchecked = risks::why_none_is_checked(changes).is_none();
        let facts_of = |change: &Change| facts(change, marks_unchecked, names);
        let groups = grouped_by(changes.iter().copied(), |change| {
            let nodes = changed_nodes(change);
            let appearance =
                hasher.hash_one((image_bump(&nodes).unwrap_or(nodes), facts_of(change)));
            (change.action, appearance)
        });
        let mut entries = Vec::new();
        for changes in groups {
            entries.push(Self {
                facts: facts_of(changes[0]),
                objects: grouped_by(changes.iter().copied(), |change| same_object(change)),
                changes,
            });
        }
        entries.sort_by_key(|entry| entry.heading().position);
        entries
    }

    pub fn action(&self) -> Action {
        self.changes[0].action
    }

    pub fn is_edit(&self) -> bool {
        self.action() == Action::Update || self.action().is_replace()
    }

    pub fn heading(&self) -> Heading {
        let (position, icon, verb) = match self.action() {
            Action::DeleteThenCreate | Action::CreateThenDelete => (0, "🔴", "Replace"),
            Action::Delete => (1, "🔴", "Destroy"),
            Action::Update => (2, "🔵", "Change"),
            Action::Create => (3, "🟢", "Add"),
            Action::Forget => (4, "⚪", "Forget"),
            Action::Read => (5, "⚪", "Read"),
            Action::NoOp => (6, "⚪", "Record"),
        };
        Heading {
            position,
            icon,
            verb,
        }
    }

    /// The entry as one list item, with no diff.
    pub fn line(&self, names: &Names) -> String {
        let subject = match self.objects.as_slice() {
            [only] => object_name(only, names),
            _ => {
                let others = self.changes.len() - 1;
                format!("{} and {others} more alike", names.one(self.changes[0]))
            }
        };
        format!("- {} {subject}\n", self.heading().verb)
    }

    /// The entry as a folded diff, and whether anything was cut to keep within the limits.
    pub fn diff(&self, limits: DiffLimits, names: &Names) -> (String, bool) {
        let mut nodes = changed_nodes(self.changes[0]);
        let mut summary = self.summary(names);
        if self.is_edit() {
            summary += &changed_keys(&nodes, names);
        }
        diff::shorten(&mut nodes);
        let is_cut = diff::fit(&mut nodes, limits.lines) || self.objects.len() > limits.objects;

        let mut body = code_block(&nodes) + &self.facts;
        if self.has_several_shapes() {
            body += "- This is the diff of the first. The others change only the same image, in their own containers.\n";
        }
        if self.objects.len() == 1 {
            body += &self.origin(names);
        } else {
            let objects = self.objects.iter().map(|each| object_name(each, names));
            body += &wording::first_few(objects, limits.objects, "- ");
        }
        (folded(&summary, &body, false), is_cut)
    }

    fn has_several_shapes(&self) -> bool {
        let hasher = RandomState::new();
        let shape = |change: &Change| hasher.hash_one(changed_nodes(change));
        let first = changed_nodes(self.changes[0]);
        image_bump(&first).is_some()
            && self
                .changes
                .iter()
                .any(|it| shape(it) != hasher.hash_one(&first))
    }

    /// List items that say where the entry's one object is, and what describes it.
    fn origin(&self, names: &Names) -> String {
        let first = self.changes[0];
        let mut text = String::new();
        if self.changes.len() > 1 {
            text += &format!("- On {}\n", place_list(&self.changes));
        }
        let mut sources = Vec::from_iter(names.source(first));
        if first.address.object.is_some() {
            sources.push(code(&first.address.instance().to_string()));
        }
        if !sources.is_empty() {
            text += &format!("- From {}\n", sources.join(" in "));
        }
        text
    }

    fn summary(&self, names: &Names) -> String {
        let first = self.changes[0];
        let Heading { icon, verb, .. } = self.heading();
        let verb = match first.action {
            Action::NoOp if first.moved_from.is_some() => "Move",
            Action::NoOp => "Import",
            _ => verb,
        };
        let mut summary = format!("{icon} {verb} {}", self.subject());
        let place_count = places(&self.changes).len();
        if place_count > 1 {
            summary += &format!(" in {}", counted(place_count, "place"));
        } else if let Some(place) = names.place(first) {
            summary += &format!(" on {}", html_code(place));
        }
        summary
    }

    fn subject(&self) -> String {
        let first = self.changes[0];
        let name = html_code(&short_name(first));
        if self.objects.len() == 1 {
            return name;
        }
        let first_kind = kind(first);
        if self.changes.iter().all(|change| kind(change) == first_kind) {
            let others = with_commas(self.objects.len() - 1);
            return format!("{name} and {others} more alike");
        }
        count_by_kind(&self.changes, 3, html_code)
    }
}

/// One object, with its places and its source.
fn object_name(changes: &[&Change], names: &Names) -> String {
    names.on_each_place(changes) + &names.source_suffix(changes[0])
}

/// What a closed fold says of its diff.
fn changed_keys(nodes: &[Node], names: &Names) -> String {
    let keys = nodes.iter().flat_map(Node::changed_keys);
    let keys: Vec<String> = grouped_by(keys, |key| *key)
        .iter()
        .map(|same| html_code(&clipped(&names.redactor.mask(same[0]), 40)))
        .collect();
    if keys.is_empty() {
        String::new()
    } else {
        format!(": {}", enumeration(&keys, KEYS_IN_A_SUMMARY))
    }
}

/// The one edit of a diff that changes nothing but an image, wherever that is in the object.
fn image_bump(nodes: &[Node]) -> Option<Vec<Node>> {
    let hasher = RandomState::new();
    let mut edits: Vec<Node> = nodes.iter().flat_map(Node::bare_changes).collect();
    edits.dedup_by_key(|edit| hasher.hash_one(&*edit));
    let is_of_images = nodes
        .iter()
        .flat_map(Node::changed_keys)
        .all(|key| key == "image");
    let is_one_edit = matches!(&edits[..], [only] if only.mark == diff::Mark::Change);
    (is_of_images && is_one_edit).then_some(edits)
}

/// A change's diff, without what is unchanged and would tell like changes apart.
pub fn changed_nodes(change: &Change) -> Vec<Node> {
    let mut nodes = diff::of_change(change);
    nodes.retain(|node| node.mark != diff::Mark::Same);
    for node in &mut nodes {
        node.drop_unchanged_counts();
    }
    nodes
}

/// What the diff does not show, as list items.
///
/// `marks_unchecked` is false where the comment says once that no change was checked.
fn facts(change: &Change, marks_unchecked: bool, names: &Names) -> String {
    let mut facts = Vec::new();
    if let Some(reason) = wording::reason(change) {
        facts.push(format!("Because {}", names.prose(&reason)));
    }
    if let Some(from) = &change.moved_from {
        facts.push(format!("Moved from {}", code(&from.to_string())));
    }
    if change.importing.is_some() {
        facts.push("It exists already, and is imported".to_owned());
    }
    if change.unchecked.is_some() && marks_unchecked {
        facts.push("Not checked by the server".to_owned());
    }
    for note in &change.notes {
        let label = match note.kind {
            NoteKind::DataLoss => "Loses data",
            NoteKind::Redrawn => "New credentials",
            NoteKind::Hook => "Hook",
            NoteKind::Restart => "Restarts",
            NoteKind::Replacement | NoteKind::Information => "Note",
            // A section lists these. Here they would keep a CronJob from its Deployments' fold.
            NoteKind::Rollout => continue,
        };
        facts.push(format!("{label}: {}", names.prose(&note.text)));
    }
    facts.iter().map(|fact| format!("- {fact}.\n")).collect()
}

/// The nodes as a fenced `diff` block, or nothing if there are none.
pub fn code_block(nodes: &[Node]) -> String {
    let mut lines = String::new();
    Printer::new(&mut lines, Layout::Markdown, false).print(nodes, 0);
    if lines.is_empty() {
        lines
    } else {
        fenced("diff", &lines)
    }
}

//! The tree of differences.

use std::sync::Arc;

use crate::escape::quoted;
use crate::wording::counted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mark {
    Same,
    Add,
    Remove,
    Change,
}

/// One attribute, list item or line of text in a diff. All of its text is escaped already.
#[derive(Clone, Debug, Hash)]
pub struct Node {
    pub mark: Mark,
    /// The way here from the parent. Levels that hold nothing else of interest are folded into it.
    /// It is empty for a line of text, and for a list item that is shown whole.
    pub(super) path: Vec<Segment>,
    pub(super) body: Body,
    pub(super) remarks: Vec<Remark>,
}

#[derive(Clone, Debug, Hash)]
pub(super) enum Segment {
    Key(Arc<str>),
    /// A position, or a key such as `name="web"`.
    Item(String),
}

#[derive(Clone, Debug, Hash)]
pub(super) enum Body {
    Value(String),
    /// The old and the new text of a value that takes one line.
    Edit(Words, Words),
    Block(Brackets, Vec<Node>),
    /// One line of a longer text.
    Line(Words),
    Comment(String),
    /// How many attributes of an object are the same, and not shown.
    Unchanged(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Brackets {
    pub open: &'static str,
    pub close: &'static str,
}

impl Brackets {
    pub const OBJECT: Self = Self::new("{", "}");
    pub const LIST: Self = Self::new("[", "]");
    pub const TEXT: Self = Self::new("<<-EOT", "EOT");

    pub const fn new(open: &'static str, close: &'static str) -> Self {
        Self { open, close }
    }
}

/// A comment at the end of a node's line.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(super) enum Remark {
    ForcesReplacement,
    Other(String),
}

/// Runs of text, each with whether it differs from the other side.
pub(super) type Words = Vec<(bool, String)>;

/// `text` as one run, with nothing in it highlighted.
pub(super) fn unmarked(text: impl Into<String>) -> Words {
    vec![(false, text.into())]
}

impl Node {
    pub(super) fn new(mark: Mark, body: Body) -> Self {
        Self {
            mark,
            path: Vec::new(),
            body,
            remarks: Vec::new(),
        }
    }

    pub(super) fn comment(text: String) -> Self {
        Self::new(Mark::Same, Body::Comment(text))
    }

    /// Stands for the unchanged lines of a text, or elements of a list.
    pub(super) fn hidden(count: usize, noun: &str) -> Self {
        Self::comment(unchanged(count, noun))
    }

    /// Puts `segment` at the start of the node's path.
    pub(super) fn under(mut self, segment: Segment) -> Self {
        self.path.insert(0, segment);
        self
    }

    pub(super) fn with_remark(mut self, remark: impl Into<String>) -> Self {
        self.remarks.push(Remark::Other(remark.into()));
        self
    }

    pub(super) fn line_count(&self) -> usize {
        match &self.body {
            Body::Block(_, children) => 2 + line_count(children),
            _ => 1,
        }
    }

    /// Drops the counts of unchanged attributes, so that one edit to two objects looks the same.
    pub fn drop_unchanged_counts(&mut self) {
        if let Body::Block(_, children) = &mut self.body {
            children.retain(|child| !matches!(child.body, Body::Unchanged(_)));
            for child in children {
                child.drop_unchanged_counts();
            }
        }
    }

    /// The last key on the way to each value that changes, such as `image`.
    pub fn changed_keys(&self) -> Vec<&str> {
        let own_key = self.path.iter().rev().find_map(|segment| match segment {
            Segment::Key(key) => Some(&**key),
            Segment::Item(_) => None,
        });
        let children = match (&self.body, self.mark) {
            (_, Mark::Same) => return Vec::new(),
            (Body::Block(_, children), Mark::Change) => children,
            _ => return Vec::from_iter(own_key),
        };
        let mut keys = Vec::new();
        for child in children.iter().filter(|child| child.mark != Mark::Same) {
            let inner_keys = child.changed_keys();
            if !inner_keys.is_empty() {
                keys.extend(inner_keys);
            } else if let Some(key) = own_key {
                keys.push(key);
            }
        }
        keys
    }

    /// Each value that changes, without the way to it.
    pub fn bare_changes(&self) -> Vec<Self> {
        match (&self.body, self.mark) {
            (_, Mark::Same) => Vec::new(),
            (Body::Block(_, children), Mark::Change) => {
                children.iter().flat_map(Self::bare_changes).collect()
            }
            _ => vec![Self {
                path: Vec::new(),
                ..self.clone()
            }],
        }
    }

    /// Such as `spec.containers[name="web"].image`.
    pub fn label(&self) -> String {
        let mut label = String::new();
        for segment in &self.path {
            match segment {
                Segment::Key(key) if is_identifier(key) => {
                    if !label.is_empty() {
                        label.push('.');
                    }
                    label.push_str(key);
                }
                Segment::Key(key) if label.is_empty() => label = quoted(key),
                Segment::Key(key) => label.extend(["[", &quoted(key), "]"]),
                Segment::Item(selector) => label.extend(["[", selector, "]"]),
            }
        }
        label
    }
}

pub(super) fn line_count(nodes: &[Node]) -> usize {
    nodes.iter().map(Node::line_count).sum()
}

/// Such as `3 unchanged lines hidden`.
pub(super) fn unchanged(count: usize, noun: &str) -> String {
    format!("{} hidden", counted(count, &format!("unchanged {noun}")))
}

/// Whether a key can be shown without quotes.
pub(super) fn is_identifier(key: &str) -> bool {
    key.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && key
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

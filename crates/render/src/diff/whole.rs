//! A value that is shown as it is: added, removed or unchanged.

use std::sync::Arc;

use groundplan_core::{Data, Fields, MASK, Value};

use super::embedded::{Format, parse_json};
use super::node::{Body, Brackets, Mark, Node, Segment, is_identifier, unmarked};
use super::text::is_multiline;
use crate::escape::{quoted, visible};

/// A flat collection that fits in this many bytes takes one line.
const INLINE_WIDTH: usize = 72;
/// An object with more fields never takes one line.
const INLINE_FIELDS: usize = 3;
/// These say what an object is, so they come before its other keys.
const LEADING_KEYS: [&str; 4] = ["apiVersion", "kind", "metadata", "name"];

/// The attributes of an object that are set.
pub fn attributes(mark: Mark, object: &Value) -> Vec<Node> {
    match public_fields(object) {
        Some(fields) => entries(mark, &without_nulls(fields), true),
        None if object.is_null() => Vec::new(),
        None => vec![whole(mark, object)],
    }
}

/// A value that has a name. If it is an object with one key, that key is joined to the name.
pub(super) fn whole(mark: Mark, value: &Value) -> Node {
    node(mark, value, true)
}

/// A list item. It has no name that its only key could be joined to, so it keeps its braces.
pub(super) fn item(mark: Mark, value: &Value) -> Node {
    with_braces(node(mark, value, true), value)
}

/// With `unpacks_json`, a long string of JSON is shown as the document that it holds.
fn node(mark: Mark, value: &Value, unpacks_json: bool) -> Node {
    if unpacks_json && let Some(document) = json_line(value) {
        let (brackets, children) = children(mark, &document, false);
        return Node::new(mark, Body::Block(Format::Json.around(brackets), children));
    }
    if let Some(text) = scalar(value) {
        return Node::new(mark, Body::Value(text));
    }
    let (brackets, mut children) = children(mark, value, unpacks_json);
    if brackets == Brackets::OBJECT && children.len() == 1 {
        return children.remove(0);
    }
    match inline(value) {
        Some(text) => Node::new(mark, Body::Value(text)),
        None => Node::new(mark, Body::Block(brackets, children)),
    }
}

fn with_braces(node: Node, value: &Value) -> Node {
    if node.path.is_empty() {
        return node;
    }
    match inline(value) {
        Some(text) => Node::new(node.mark, Body::Value(text)),
        None => Node::new(node.mark, Body::Block(Brackets::OBJECT, vec![node])),
    }
}

/// The fields of an object, the items of a list, or the lines of a string.
fn children(mark: Mark, value: &Value, unpacks_json: bool) -> (Brackets, Vec<Node>) {
    if let Some(fields) = value.as_fields() {
        return (Brackets::OBJECT, entries(mark, fields, unpacks_json));
    }
    if let Some(items) = value.as_items() {
        let items = items
            .iter()
            .map(|item| with_braces(node(mark, item, unpacks_json), item));
        return (Brackets::LIST, items.collect());
    }
    let lines = value
        .as_str()
        .unwrap_or_default()
        .split_terminator('\n')
        .map(|line| Node::new(mark, Body::Line(unmarked(visible(line)))));
    (Brackets::TEXT, lines.collect())
}

fn entries(mark: Mark, fields: &Fields, unpacks_json: bool) -> Vec<Node> {
    in_reading_order(fields)
        .map(|(key, value)| node(mark, value, unpacks_json).under(Segment::Key(key.clone())))
        .collect()
}

fn in_reading_order(fields: &Fields) -> impl Iterator<Item = (&Arc<str>, &Value)> {
    let leading = fields.iter().filter(|(key, _)| is_leading(key));
    let others = fields.iter().filter(|(key, _)| !is_leading(key));
    leading.chain(others)
}

fn is_leading(key: &str) -> bool {
    LEADING_KEYS.contains(&key)
}

/// The document in a line of JSON that would be unreadable as one long quoted string.
fn json_line(value: &Value) -> Option<Value> {
    let text = value.as_str()?;
    if text.len() <= INLINE_WIDTH || value.is_sensitive() || is_multiline(text) {
        return None;
    }
    parse_json(text)
}

/// The fields of an object, unless the whole object is secret.
pub(super) fn public_fields(value: &Value) -> Option<&Fields> {
    value.as_fields().filter(|_| !value.is_sensitive())
}

pub(super) fn without_nulls(fields: &Fields) -> Fields {
    fields
        .iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

/// The text of a value that always takes one line.
pub(super) fn scalar(value: &Value) -> Option<String> {
    if value.is_sensitive() {
        return Some(MASK.to_owned());
    }
    Some(match value.data() {
        Data::Withheld(_) => MASK.to_owned(),
        Data::Null(_) => "null".to_owned(),
        Data::Unknown(..) => "(known after apply)".to_owned(),
        Data::Bool(flag) => flag.to_string(),
        Data::Number(number) => number.to_string(),
        Data::String(text) if !is_multiline(text) => quoted(text),
        _ if value.as_items().is_some_and(<[Value]>::is_empty) => "[]".to_owned(),
        _ if value.as_fields().is_some_and(Fields::is_empty) => "{}".to_owned(),
        _ => return None,
    })
}

/// A scalar, or a small flat collection, on one line.
pub(super) fn inline(value: &Value) -> Option<String> {
    if let Some(text) = scalar(value) {
        return Some(text);
    }
    let text = match value.as_items() {
        Some(items) => inline_list(items)?,
        None => inline_object(value.as_fields()?)?,
    };
    (text.len() <= INLINE_WIDTH).then_some(text)
}

fn inline_list(items: &[Value]) -> Option<String> {
    if items.len() >= INLINE_WIDTH {
        return None;
    }
    let texts: Option<Vec<String>> = items.iter().map(scalar).collect();
    Some(format!("[{}]", texts?.join(", ")))
}

fn inline_object(fields: &Fields) -> Option<String> {
    if fields.len() > INLINE_FIELDS {
        return None;
    }
    let mut entries = Vec::new();
    for (key, value) in in_reading_order(fields) {
        let key = if is_identifier(key) {
            key.to_string()
        } else {
            quoted(key)
        };
        entries.push(format!("{key} = {}", scalar(value)?));
    }
    Some(format!("{{ {} }}", entries.join(", ")))
}

/// Stands for a value that takes many lines.
pub(super) fn outline(value: &Value) -> String {
    let outline = if value.as_fields().is_some() {
        "{...}"
    } else if value.as_items().is_some() {
        "[...]"
    } else {
        "\"...\""
    };
    outline.to_owned()
}

//! Comparing two values.

use std::collections::BTreeSet;
use std::sync::Arc;

use groundplan_core::{Fields, MASK, Step, Value};
use groundplan_model::{Action, Change, OutputChange, OutputValue};

use super::embedded::Documents;
use super::lists;
use super::node::{Body, Brackets, Mark, Node, Segment, unmarked};
use super::scope::Scope;
use super::text::{self, is_multiline};
use super::whole::{
    attributes, inline, item, outline, public_fields, scalar, whole, without_nulls,
};

/// Unchanged keys that tell a reader which object or list item this is.
const NAMING_KEYS: [&str; 6] = ["id", "name", "filename", "title", "alert", "record"];

pub fn of_change(change: &Change) -> Vec<Node> {
    let mut nodes = of_attributes(change);
    if !change.provisioners.is_empty() {
        let provisioners = Value::tuple(change.provisioners.clone());
        nodes.extend(attributes(
            Mark::Add,
            &Value::object([("provisioners", provisioners)]),
        ));
    }
    nodes
}

fn of_attributes(change: &Change) -> Vec<Node> {
    let (before, after) = change.shown();
    match change.action {
        Action::Create | Action::Read => attributes(Mark::Add, after),
        Action::Delete => attributes(Mark::Remove, before),
        Action::Forget => of_objects(before, before),
        Action::NoOp | Action::Update | Action::DeleteThenCreate | Action::CreateThenDelete => {
            let forcing = change.replace_paths.iter().map(|path| path.0.as_slice());
            compare_objects(before, after, Scope::new(forcing.collect()))
        }
    }
}

pub fn of_objects(before: &Value, after: &Value) -> Vec<Node> {
    compare_objects(before, after, Scope::new(Vec::new()))
}

/// `None` for an output that does not change.
pub fn of_output(output: &OutputChange) -> Option<Node> {
    if output.action() == Action::NoOp {
        return None;
    }
    let marked = |side: &OutputValue| side.value.clone().sensitive_if(side.sensitive);
    let before = output.before.as_ref().map(marked);
    let after = output.after.as_ref().map(marked);
    let node = match (before, after) {
        (Some(old), Some(new)) => compare(&old, &new, &Scope::new(Vec::new()))
            .unwrap_or_else(|| invisible_change(&old, &new)),
        (Some(old), None) => whole(Mark::Remove, &old),
        (None, new) => whole(Mark::Add, &new?),
    };
    Some(node.under(Segment::Key(output.name.as_str().into())))
}

/// Stands for an output that changes, though its two values read the same.
fn invisible_change(old: &Value, new: &Value) -> Node {
    let what = if old.is_sensitive() == new.is_sensitive() {
        "type"
    } else {
        "sensitivity"
    };
    Node::new(Mark::Change, Body::Value("(unchanged value)".to_owned()))
        .with_remark(format!("only its {what} changes"))
}

fn compare_objects(before: &Value, after: &Value, scope: Scope) -> Vec<Node> {
    if let Some(old) = public_fields(before)
        && let Some(new) = public_fields(after)
    {
        compare_fields(
            &without_nulls(old),
            &without_nulls(new),
            &scope.showing_names(),
        )
    } else if before.is_null() {
        attributes(Mark::Add, after)
    } else if after.is_null() {
        attributes(Mark::Remove, before)
    } else {
        Vec::from_iter(compare(before, after, &scope))
    }
}

/// `None` when a reader would see no difference.
fn compare(old: &Value, new: &Value, scope: &Scope) -> Option<Node> {
    if old == new {
        return None;
    }
    if old.is_sensitive() || new.is_sensitive() {
        // A value that becomes secret, or stops being so, is hidden on both sides.
        let masked = Node::new(Mark::Change, Body::Value(MASK.to_owned()));
        return Some(scope.flag(masked));
    }
    let collection = if let Some((old, new)) = old.as_fields().zip(new.as_fields()) {
        block(Brackets::OBJECT, compare_fields(old, new, scope))?
    } else if let Some((old, new)) = old.as_items().zip(new.as_items()) {
        block(Brackets::LIST, lists::items(old, new, scope, compare))?
    } else {
        return Some(scope.flag(compare_leaves(old, new, scope)));
    };
    if scope.forces_replacement() {
        Some(scope.flag(collection))
    } else {
        Some(collection)
    }
}

/// A collection with these children, or `None` if none of them changes.
///
/// If one named child is all that there is to show, it stands in for the collection, so that a
/// deep change takes one line.
fn block(brackets: Brackets, mut children: Vec<Node>) -> Option<Node> {
    let is_changed = |child: &Node| child.mark != Mark::Same;
    let first = children.iter().position(is_changed)?;
    let is_only_change = !children[first + 1..].iter().any(is_changed);
    let shows_names = children
        .iter()
        .any(|child| !is_changed(child) && !child.path.is_empty());
    if is_only_change && !shows_names && !children[first].path.is_empty() {
        return Some(children.swap_remove(first));
    }
    Some(Node::new(Mark::Change, Body::Block(brackets, children)))
}

fn compare_fields(old: &Fields, new: &Fields, scope: &Scope) -> Vec<Node> {
    let keys: BTreeSet<&Arc<str>> = old.keys().chain(new.keys()).collect();
    let mut nodes = Vec::new();
    for &key in &keys {
        let inner = scope.enter(|step| matches!(step, Step::Key(name) if name == key));
        let node = match (old.get(key), new.get(key)) {
            (Some(old), Some(new)) => {
                compare(old, new, &inner).or_else(|| unchanged_name(key, new, scope))
            }
            (Some(old), None) => Some(inner.flag(whole(Mark::Remove, old))),
            (None, new) => new.map(|new| inner.flag(whole(Mark::Add, new))),
        };
        if let Some(node) = node {
            nodes.push(node.under(Segment::Key(key.clone())));
        }
    }
    let hidden = keys.len() - nodes.len();
    if hidden > 0 {
        nodes.push(Node::new(Mark::Same, Body::Unchanged(hidden)));
    }
    nodes
}

/// Shows an unchanged field if it says which object this is.
fn unchanged_name(key: &str, value: &Value, scope: &Scope) -> Option<Node> {
    if !scope.shows_names || !NAMING_KEYS.contains(&key) {
        return None;
    }
    Some(Node::new(Mark::Same, Body::Value(scalar(value)?)))
}

/// Compares two values that are not collections of the same kind.
fn compare_leaves(old: &Value, new: &Value, scope: &Scope) -> Node {
    let strings = old.as_str().zip(new.as_str());
    if let Some((old, new)) = strings {
        if let Some(node) = compare_documents(old, new, scope) {
            return node;
        }
        if is_multiline(old) || is_multiline(new) {
            return text::hunks(old, new, scope.deadline);
        }
    }
    let body = match (inline(old), inline(new)) {
        (Some(old_text), Some(new_text)) if strings.is_some() => {
            let (old_words, new_words) = text::words(&old_text, &new_text, scope.deadline);
            Body::Edit(old_words, new_words)
        }
        (Some(old_text), Some(new_text)) => Body::Edit(unmarked(old_text), unmarked(new_text)),
        (None, Some(new_text)) if new.is_unknown() => {
            Body::Edit(unmarked(outline(old)), unmarked(new_text))
        }
        _ if old.is_null() => return whole(Mark::Add, new),
        _ => {
            let sides = vec![item(Mark::Remove, old), item(Mark::Add, new)];
            Body::Block(Brackets::new("(", ")"), sides)
        }
    };
    Node::new(Mark::Change, body)
}

/// Compares two strings as the JSON or YAML that they hold.
///
/// It gives `None` when they are better compared as text, as when only their comments differ.
fn compare_documents(old: &str, new: &str, scope: &Scope) -> Option<Node> {
    let documents = Documents::parse(old, new, scope)?;
    let difference = compare(&documents.before, &documents.after, &scope.enter_document())?;
    documents.show(difference, scope.deadline)
}

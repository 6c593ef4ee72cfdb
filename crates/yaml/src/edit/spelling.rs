//! Spells a new value the way that the old one is spelled.

use std::ops::Range;

use groundplan_core::{SourceFile, Value};

use crate::emit::to_string;

/// A value in brackets and braces. JSON is valid there, and in a JSON file too.
pub(super) fn flow(value: &Value) -> String {
    if let Some(fields) = value.as_fields() {
        let entries = fields
            .iter()
            .map(|(key, it)| format!("{}: {}", key_text(key, true), flow(it)));
        return format!("{{{}}}", Vec::from_iter(entries).join(", "));
    }
    match value.as_items() {
        Some(items) => format!("[{}]", Vec::from_iter(items.iter().map(flow)).join(", ")),
        None => value.reveal_json().to_string(),
    }
}

pub(super) fn key_text(key: &str, is_quoted: bool) -> String {
    let key = Value::from(key);
    let spelled = scalar(if is_quoted { "\"" } else { "x" }, &key, true);
    spelled.unwrap_or_else(|| flow(&key))
}

/// `text` with `margin` before each line but the first. Empty lines stay empty.
pub(super) fn indented(text: &str, margin: &str) -> String {
    let mut lines = text.split('\n');
    let mut result = lines.next().unwrap_or_default().to_owned();
    for line in lines {
        result += &format!("\n{}{line}", if line.is_empty() { "" } else { margin });
    }
    result
}

/// A scalar on one line, in place of the one that is `written`.
pub(super) fn scalar(written: &str, new: &Value, is_in_flow: bool) -> Option<String> {
    let is_collection = new.as_fields().is_some() || new.as_items().is_some();
    let is_one_token = !written.contains('\n') || written.starts_with(['"', '\'']);
    if is_collection
        || !is_one_token
        || written.starts_with(['|', '>'])
        || written.contains(": ") && !written.starts_with(['"', '\''])
        || written.starts_with("- ")
    {
        return None;
    }
    let Some(text) = new.as_str() else {
        return Some(flow(new));
    };
    if written.starts_with('\'') && !text.contains(char::is_control) {
        return Some(format!("'{}'", text.replace('\'', "''")));
    }
    if written.starts_with(['"', '\''])
        || (is_in_flow && text.contains([',', '[', ']', '{', '}', '\n']))
    {
        return Some(flow(new));
    }
    (!text.contains('\n')).then(|| to_string(new).trim_end().to_owned())
}

/// The lines of the literal block scalar at `range`, and their new text, if its header can stay.
pub(super) fn block_scalar(
    file: &SourceFile,
    range: &Range<usize>,
    new: &Value,
) -> Option<(Range<usize>, String)> {
    let (header, body) = file.text[range.clone()].split_once('\n')?;
    let text = match header.split_whitespace().next()? {
        "|" => new.as_str()?.strip_suffix('\n')?,
        "|-" => new.as_str()?,
        _ => return None,
    };
    let is_odd = |it: char| it.is_control() && !matches!(it, '\n' | '\t');
    if text.is_empty()
        || text.starts_with([' ', '\n'])
        || text.ends_with(['\n', ' '])
        || text.contains(is_odd)
    {
        return None;
    }
    let first = body.lines().find(|line| !line.trim().is_empty())?;
    let margin = &first[..first.len() - first.trim_start_matches(' ').len()];
    let lines = range.end - body.len()..file.line_end(range.end);
    Some((lines, format!("{margin}{}", indented(text, margin))))
}

//! Writes block-style YAML. Whether text needs quotes is decided by the rules that read it.

use groundplan_core::{Data, Step, Value};

use crate::scalar::{self, Meaning};

/// YAML allows a key of 1024 characters, unless it is introduced by `?`.
const MAX_SIMPLE_KEY_BYTES: usize = 1000;

/// One document, **with secrets in clear**. Unknown and withheld parts become null.
pub fn to_string(value: &Value) -> String {
    let mut out = String::new();
    match value.as_str() {
        Some(text) => out = inline_text(text) + "\n",
        None => write(&mut out, value, 0),
    }
    out
}

/// JSON text that means the same to a program that reads it as YAML.
///
/// JSON lets a string hold characters that YAML refuses, or takes for line breaks and folds. Those
/// become escapes. `json` must be compact, so that it has such characters only inside strings.
pub fn from_json(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for character in json.chars() {
        push_printable(&mut out, character);
    }
    out
}

/// Continues the current line. Later lines are indented by `indent`.
fn write(out: &mut String, value: &Value, indent: usize) {
    if has_children(value) {
        for (position, (step, child)) in value.children().enumerate() {
            if position > 0 {
                pad(out, indent);
            }
            match step {
                Step::Key(key) => write_entry(out, &key, child, indent),
                Step::Index(_) => {
                    out.push_str("- ");
                    write(out, child, indent + 2);
                }
            }
        }
        return;
    }
    match value.data() {
        Data::Null(_) | Data::Unknown(..) | Data::Withheld(_) => out.push_str("null"),
        Data::Bool(flag) => out.push_str(&flag.to_string()),
        Data::Number(number) => out.push_str(&number.to_string()),
        Data::String(text) if suits_block(text) => return write_block(out, text, indent),
        Data::String(text) => out.push_str(&inline_text(text)),
        Data::Tuple(_) | Data::List(..) | Data::Set(..) => out.push_str("[]"),
        Data::Object(_) | Data::Map(..) => out.push_str("{}"),
    }
    out.push('\n');
}

fn write_entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    let key = inline_text(key);
    if key.len() > MAX_SIMPLE_KEY_BYTES {
        out.push_str(&format!("? {key}\n"));
        pad(out, indent);
    } else {
        out.push_str(&key);
    }
    if !has_children(value) {
        out.push_str(": ");
        return write(out, value, indent + 2);
    }
    let indent = if value.as_items().is_some() {
        indent
    } else {
        indent + 2
    };
    out.push_str(":\n");
    pad(out, indent);
    write(out, value, indent);
}

fn has_children(value: &Value) -> bool {
    value.children().next().is_some()
}

fn pad(out: &mut String, indent: usize) {
    out.extend(std::iter::repeat_n(' ', indent));
}

fn is_printable(character: char) -> bool {
    !character.is_control()
        && !matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}'
        )
}

/// Adds a character to text in double quotes, as an escape unless it is printable.
fn push_printable(out: &mut String, character: char) {
    if is_printable(character) {
        out.push(character);
    } else {
        out.push_str(&format!("\\u{:04X}", u32::from(character)));
    }
}

/// Whether `text` can be a block scalar that needs no indicator but `-`.
fn suits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.ends_with("\n\n")
        && text
            .chars()
            .all(|character| is_printable(character) || matches!(character, '\n' | '\t'))
}

fn write_block(out: &mut String, text: &str, indent: usize) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.lines() {
        if !line.is_empty() {
            pad(out, indent);
        }
        out.push_str(line);
        out.push('\n');
    }
}

/// Whether `text` reads back as the same string without quotes.
fn suits_plain(text: &str) -> bool {
    // Other readers take more for dates and numbers than kubectl does, such as 2031-04-05 and
    // 22:22.
    let looks_numeric = text.starts_with(|first: char| first.is_ascii_digit())
        && text
            .chars()
            .all(|character| character.is_ascii_digit() || "+-.:_TZeE ".contains(character));
    let after_dashes = text.strip_prefix("--").unwrap_or(text);
    after_dashes
        .starts_with(|first: char| first.is_alphanumeric() || matches!(first, '/' | '_' | '$'))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && text.chars().all(is_printable)
        && !looks_numeric
        && scalar::resolve(text) == Meaning::Text
}

fn inline_text(text: &str) -> String {
    if suits_plain(text) {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(character.escape_default()),
            _ => push_printable(&mut quoted, character),
        }
    }
    quoted + "\""
}

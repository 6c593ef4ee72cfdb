//! Writes JSON byte for byte as Terraform does, with exact numbers.

use std::fmt::Write;

use groundplan_core::{Data, Step, Value};

/// The value on one line, with secrets in clear. Unknown and withheld parts become null.
pub fn encode(value: &Value) -> String {
    let mut out = String::new();
    write_value(value, &mut out);
    out
}

/// Text as a JSON string.
pub fn quoted(text: &str) -> String {
    encode(&text.into())
}

fn write_value(value: &Value, out: &mut String) {
    let (open, close) = match value.data() {
        Data::Null(_) | Data::Unknown(..) | Data::Withheld(_) => return out.push_str("null"),
        Data::Bool(flag) => return out.push_str(&flag.to_string()),
        Data::Number(number) => return out.push_str(&number.to_string()),
        Data::String(text) => return write_string(text, out),
        Data::Tuple(_) | Data::List(..) | Data::Set(..) => ('[', ']'),
        Data::Object(_) | Data::Map(..) => ('{', '}'),
    };
    out.push(open);
    for (position, (step, child)) in value.children().enumerate() {
        if position > 0 {
            out.push(',');
        }
        if let Step::Key(key) = step {
            write_string(&key, out);
            out.push(':');
        }
        write_value(child, out);
    }
    out.push(close);
}

fn write_string(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\u{8}' => out.push_str("\\b"),
            '\u{c}' => out.push_str("\\f"),
            ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                let _ = write!(out, "\\u{:04x}", u32::from(character));
            }
            _ => out.push(character),
        }
    }
    out.push('"');
}

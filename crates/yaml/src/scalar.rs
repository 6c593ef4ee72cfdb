//! What a scalar means. These are the rules of go-yaml 2, which kubectl uses: mostly YAML 1.1.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_core::{Number, Value, shared_text};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Meaning {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text,
}

/// The meaning of a scalar without quotes or tag.
pub(crate) fn resolve(text: &str) -> Meaning {
    if text.len() <= 5
        && let Some(meaning) = keyword(text)
    {
        return meaning;
    }
    match text.as_bytes() {
        [b'.', b'0'..=b'9', ..] if underscores_join_digits(text) => float(&text.replace('_', "")),
        [b'0'..=b'9' | b'+' | b'-', ..] => {
            let digits = text.replace('_', "");
            integer(&digits).unwrap_or_else(|| float(&digits))
        }
        _ => Meaning::Text,
    }
}

fn keyword(text: &str) -> Option<Meaning> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Meaning::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Meaning::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Meaning::Bool(false)
        }
        ".nan" | ".NaN" | ".NAN" => Meaning::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Meaning::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Meaning::Float(f64::NEG_INFINITY),
        _ => return None,
    })
}

fn underscores_join_digits(text: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    text.match_indices('_')
        .all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
}

fn integer(text: &str) -> Option<Meaning> {
    // go-yaml accepts a sign after this one prefix.
    if let Some(signed) = text.strip_prefix("0b")
        && let Ok(binary) = i64::from_str_radix(signed, 2)
    {
        return Some(Meaning::Integer(binary));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    // `from_str_radix` would accept a second sign.
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    let signed = if text.starts_with('-') {
        -i128::from(magnitude)
    } else {
        i128::from(magnitude)
    };
    match i64::try_from(signed) {
        Ok(exact) => Some(Meaning::Integer(exact)),
        // Kubernetes reads a larger integer as a float, unless it has a sign.
        Err(_) => (unsigned == text).then_some(Meaning::Float(magnitude as f64)),
    }
}

fn float(text: &str) -> Meaning {
    match text.parse::<f64>() {
        Ok(float) if float.is_finite() => Meaning::Float(float),
        _ => Meaning::Text,
    }
}

/// The value of a scalar, given the name of its tag if that is a standard one. Other tags mean
/// text.
pub(crate) fn value(text: &str, is_plain: bool, tag: Option<&str>) -> Result<Value, &'static str> {
    let meaning = match tag {
        None if is_plain => resolve(text),
        Some("binary") => return binary(text),
        Some(tag @ ("null" | "bool" | "int" | "float")) => match (tag, resolve(text)) {
            ("null", meaning @ Meaning::Null)
            | ("bool", meaning @ Meaning::Bool(_))
            | ("int" | "float", meaning @ Meaning::Integer(_))
            | ("float", meaning @ Meaning::Float(_)) => meaning,
            _ => return Err("This value is not of the type that its tag names."),
        },
        _ => Meaning::Text,
    };
    Ok(match meaning {
        Meaning::Null => Value::NULL,
        Meaning::Bool(flag) => flag.into(),
        Meaning::Integer(integer) => integer.into(),
        Meaning::Float(float) => Number::from_f64(float)
            .ok_or(
                "Infinity and not-a-number cannot be sent as JSON. If this is text, put it in \
                 quotes.",
            )?
            .into(),
        Meaning::Text => shared_text(text).into(),
    })
}

fn binary(text: &str) -> Result<Value, &'static str> {
    let bytes = STANDARD
        .decode(text.replace(['\r', '\n'], ""))
        .map_err(|_| "A !!binary value must be base64.")?;
    String::from_utf8(bytes).map(Value::from).map_err(|_| {
        "This !!binary value is not UTF-8 text, so JSON cannot carry it. Remove the tag to send \
         the base64."
    })
}

/// Whether kubectl changes this unquoted key, by reading it as a boolean or number and printing
/// that.
pub(crate) fn kubectl_respells(key: &str) -> bool {
    match resolve(key) {
        Meaning::Null | Meaning::Text => false,
        Meaning::Bool(flag) => flag.to_string() != key,
        Meaning::Integer(integer) => integer.to_string() != key,
        Meaning::Float(float) => {
            !(1e-4..1e6).contains(&float.abs()) || (float as f32).to_string() != key
        }
    }
}

//! Functions on strings. A character is what a reader sees as one: a grapheme cluster.

use groundplan_core::{Type, Value};
use unicode_segmentation::UnicodeSegmentation;

use super::arguments::{check_count, check_length, text};
use super::{Arguments, Definition, Outcome, define, pattern, printf};
use crate::unicode::normalized;

pub const FUNCTIONS: &[Definition] = &[
    define(
        "chomp(text string) string",
        "Removes the line ends at the end.",
        |call| text(call.text(0).trim_end_matches(['\r', '\n'])),
    ),
    define(
        "endswith(text string, suffix string) bool",
        "Whether the text ends with the suffix.",
        |call| Ok(call.text(0).ends_with(call.text(1)).into()),
    ),
    define(
        "format(template string, values... any?) string",
        "Fills in verbs such as `%s`, `%03d`, `%.2f`, `%q` and `%v`.",
        printf::format,
    ),
    define(
        "formatlist(template string, values... any?) list(string)",
        "Formats once for each element of the lists among the values.",
        printf::format_list,
    )
    .with_unknown_parts(),
    define(
        "indent(spaces number, text string) string",
        "Indents every line but the first.",
        indent,
    ),
    define(
        "join(separator string, list list(string), more... list(string)) string",
        "The elements, with the separator between them.",
        join,
    ),
    define("lower(text string) string", "In lower case.", |call| {
        text(&call.text(0).chars().map(lower).collect::<String>())
    }),
    define(
        "regex(pattern string, text string) any",
        "The first match: a string, or its groups as a tuple or object.",
        pattern::first,
    ),
    define(
        "regexall(pattern string, text string) list(any)",
        "Every match, each as `regex` gives it.",
        pattern::all,
    ),
    define(
        "replace(text string, search string, replacement string) string",
        "Replaces each occurrence. A search between slashes is a regular expression, whose groups \
         are `$1` and so on.",
        replace,
    ),
    define(
        "split(separator string, text string) list(string)",
        "The pieces between the separators.",
        split,
    ),
    define(
        "startswith(text string, prefix string) bool",
        "Whether the text starts with the prefix.",
        starts_with,
    )
    .with_unknowns(),
    define(
        "strcontains(text string, part string) bool",
        "Whether the part occurs in the text.",
        |call| Ok(call.text(0).contains(call.text(1)).into()),
    ),
    define(
        "strrev(text string) string",
        "The characters in reverse order.",
        |call| text(&call.text(0).graphemes(true).rev().collect::<String>()),
    ),
    define(
        "substr(text string, offset number, length number) string",
        "A part of the text. A negative offset counts from the end, and a negative length takes \
         the rest.",
        substring,
    ),
    define(
        "title(text string) string",
        "With the first letter of each word in upper case.",
        title,
    ),
    define(
        "trim(text string, characters string) string",
        "Removes any of the characters from both ends.",
        |call| {
            let is_trimmed = |each| call.text(1).contains(each);
            text(call.text(0).trim_matches(is_trimmed))
        },
    ),
    define(
        "trimprefix(text string, prefix string) string",
        "Removes the prefix once, if it is there.",
        |call| {
            let subject = call.text(0);
            text(subject.strip_prefix(call.text(1)).unwrap_or(subject))
        },
    ),
    define(
        "trimspace(text string) string",
        "Removes white space from both ends.",
        |call| text(call.text(0).trim()),
    ),
    define(
        "trimsuffix(text string, suffix string) string",
        "Removes the suffix once, if it is there.",
        |call| {
            let subject = call.text(0);
            text(subject.strip_suffix(call.text(1)).unwrap_or(subject))
        },
    ),
    define("upper(text string) string", "In upper case.", |call| {
        text(&call.text(0).chars().map(upper).collect::<String>())
    }),
];

/// As in Go, a character whose upper case is several, such as `ß`, stays as it is.
fn upper(character: char) -> char {
    let mut upper = character.to_uppercase();
    if upper.len() == 1 {
        upper.next().unwrap_or(character)
    } else {
        character
    }
}

fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn indent(call: &mut Arguments) -> Outcome {
    let spaces = call.count(0)?;
    let subject = call.text(1);
    let line_ends = subject.matches('\n').count();
    check_length(spaces.saturating_mul(line_ends.max(1)))?;
    let indented_line_end = format!("\n{}", " ".repeat(spaces));
    text(&subject.replace('\n', &indented_line_end))
}

fn join(call: &mut Arguments) -> Outcome {
    let separator = call.text(0);
    let mut texts = Vec::new();
    for index in 1..call.values.len() {
        texts.extend(call.texts(index)?);
    }
    check_length(texts.iter().map(|each| each.len() + separator.len()).sum())?;
    text(&texts.join(separator))
}

fn replace(call: &mut Arguments) -> Outcome {
    let subject = call.text(0);
    let search = call.text(1);
    let replacement = call.text(2);
    if let Some(pattern) = search
        .strip_prefix('/')
        .and_then(|rest| rest.strip_suffix('/'))
    {
        return pattern::replace(call, pattern);
    }
    let occurrences = subject.matches(search).count();
    check_length(occurrences.saturating_mul(replacement.len()))?;
    text(&subject.replace(search, replacement))
}

fn split(call: &mut Arguments) -> Outcome {
    let separator = call.text(0);
    let subject = call.text(1);
    let pieces = subject
        .split(separator)
        .filter(|piece| !separator.is_empty() || !piece.is_empty());
    check_count(pieces.clone().count())?;
    Ok(Value::list(Type::String, pieces.map(normalized)))
}

fn substring(call: &mut Arguments) -> Outcome {
    let offset = call.integer(1)?;
    let length = call.integer(2)?;
    let characters = call.text(0).graphemes(true);
    let start = if offset < 0 {
        (characters.clone().count() as i64 + offset).max(0)
    } else {
        offset
    };
    // In Terraform a length of 0 takes the rest too, after a negative offset.
    let length = usize::try_from(length)
        .ok()
        .filter(|length| *length > 0 || offset >= 0)
        .unwrap_or(usize::MAX);
    let part: String = characters.skip(start as usize).take(length).collect();
    text(&part)
}

fn title(call: &mut Arguments) -> Outcome {
    let separates = |each: char| {
        each.is_whitespace() || (each.is_ascii() && !each.is_ascii_alphanumeric() && each != '_')
    };
    let mut titled = String::new();
    let mut starts_word = true;
    for character in call.text(0).chars() {
        titled.push(if starts_word {
            upper(character)
        } else {
            character
        });
        starts_word = separates(character);
    }
    text(&titled)
}

fn starts_with(call: &mut Arguments) -> Outcome {
    let known_start = call[0].refinement().map_or("", |it| &it.prefix);
    Ok(match (call[0].as_str(), call[1].as_str()) {
        (Some(text), Some(prefix)) => text.starts_with(prefix).into(),
        (None, Some(prefix)) if known_start.starts_with(prefix) => true.into(),
        (None, Some(prefix)) if !prefix.starts_with(known_start) => false.into(),
        _ => Value::unknown_not_null(Type::Bool),
    })
}

//! Keeps other people's text from becoming markup, a link, a mention or a command in Markdown.
//!
//! Forges find mentions and references after they have undone backslash escapes and entities, so
//! escaping is not enough. They leave only code alone, and so all doubtful text is set as code.

use groundplan_core::Redactor;

use crate::escape::{clipped, plain, visible};

const NAME_LENGTH: usize = 200;
const SENTENCE_LENGTH: usize = 500;

/// `text` as a code span.
pub fn code(text: &str) -> String {
    let text = clipped(text, NAME_LENGTH);
    let text = visible(&text);
    let ticks = "`".repeat(longest_tick_run(&text) + 1);
    let pad = if text.is_empty() || text.contains('`') {
        " "
    } else {
        ""
    };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// A code span for a table. A row is cut at each bar, even at one inside code.
pub fn cell(text: &str) -> String {
    code(&text.replace('|', "\\u007c"))
}

/// A code span for a `<summary>`, where Markdown is not read.
pub fn html_code(text: &str) -> String {
    let mut html = "<code>".to_owned();
    for character in visible(&clipped(text, NAME_LENGTH)).chars() {
        match character {
            '&' | '<' | '>' | '`' => html += &format!("&#{};", u32::from(character)),
            _ => html.push(character),
        }
    }
    html + "</code>"
}

/// A sentence from a provider or a server, without its full stop. It must not start a line.
pub fn prose(text: &str, redactor: &Redactor) -> String {
    let text = plain(text, redactor);
    let text = clipped(text.trim_end_matches('.'), SENTENCE_LENGTH);
    // A span between backticks is one word, whatever spaces it has.
    let mut is_in_span = false;
    let has_spans = text.matches('`').count().is_multiple_of(2);
    let words: Vec<String> = text
        .split(|character| {
            is_in_span ^= has_spans && character == '`';
            character == ' ' && !is_in_span
        })
        .filter(|word| !word.is_empty())
        .map(inert_word)
        .collect();
    words.join(" ")
}

/// Leaves an ordinary word or a small number as it is, and sets anything else as code.
fn inert_word(word: &str) -> String {
    let from_core = word.trim_start_matches('(');
    let core = from_core.trim_end_matches([')', '.', ',', ';', ':']);
    let is_word = core
        .chars()
        .all(|character| character.is_alphabetic() || matches!(character, '\'' | '-'));
    // A forge may take seven digits for a commit, and link it.
    let is_number = core.len() < 7
        && core
            .chars()
            .all(|character| character.is_ascii_digit() || character == ',');
    if is_word || is_number {
        return word.to_owned();
    }
    let before = &word[..word.len() - from_core.len()];
    let after = &from_core[core.len()..];
    let span = core.strip_prefix('`').and_then(|it| it.strip_suffix('`'));
    format!("{before}{}{after}", code(span.unwrap_or(core)))
}

/// A code block. `lines` must end with a newline.
pub fn fenced(language: &str, lines: &str) -> String {
    let fence = "`".repeat(longest_tick_run(lines).max(2) + 1);
    format!("{fence}{language}\n{lines}{fence}\n")
}

/// `summary` is HTML, and `body` is Markdown that ends with a newline.
pub fn folded(summary: &str, body: &str, is_open: bool) -> String {
    let tag = if is_open {
        "<details open>"
    } else {
        "<details>"
    };
    format!("{tag}<summary>{summary}</summary>\n\n{body}\n</details>\n\n")
}

fn longest_tick_run(text: &str) -> usize {
    text.split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or(0)
}

//! An edit to a file that people wrote, which leaves all else in it as it is.

use std::ops::Range;
use std::sync::Arc;

use crate::{SourceFile, Span};

/// New text for a part of a file. An empty span inserts it.
#[derive(Clone)]
pub struct Replacement {
    pub span: Span,
    pub text: String,
}

impl Replacement {
    /// `text` has `\n` between its lines, and is given the line ends of the file.
    pub fn new(file: &Arc<SourceFile>, range: Range<usize>, text: &str) -> Self {
        let has_crlf = file.text.contains("\r\n");
        Self {
            span: file.span(range),
            text: if has_crlf {
                text.replace('\n', "\r\n")
            } else {
                text.to_owned()
            },
        }
    }

    /// The text with all of `replacements`, or `None` if two of them differ about the same part.
    pub fn apply_all(original: &str, replacements: &[Self]) -> Option<String> {
        let mut sorted: Vec<&Self> = replacements.iter().collect();
        sorted.sort_by_key(|it| (it.span.range.start, it.span.range.end));
        sorted.dedup_by_key(|it| (it.span.range.clone(), &it.text));
        let mut text = String::new();
        let mut copied = 0;
        for each in sorted {
            text += original.get(copied..each.span.range.start)?;
            text += &each.text;
            copied = each.span.range.end;
        }
        Some(text + original.get(copied..)?)
    }
}

impl SourceFile {
    pub fn line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |at| at + 1)
    }

    /// Where the line of `offset` ends, before its line break.
    pub fn line_end(&self, offset: usize) -> usize {
        let rest = &self.text[offset..];
        offset + rest.find(['\r', '\n']).unwrap_or(rest.len())
    }

    /// The blanks before `offset`, if nothing else comes before it on its line.
    pub fn margin_before(&self, offset: usize) -> Option<&str> {
        let before = &self.text[self.line_start(offset)..offset];
        before.trim().is_empty().then_some(before)
    }

    /// The whole lines that `range` is on, with one line break.
    pub fn lines_around(&self, range: &Range<usize>) -> Range<usize> {
        let start = self.line_start(range.start);
        match self.text[range.end..].find('\n') {
            Some(at) => start..range.end + at + 1,
            // The file goes on having no line break at its end.
            None => self.text[..start].trim_end_matches(['\r', '\n']).len()..self.text.len(),
        }
    }
}

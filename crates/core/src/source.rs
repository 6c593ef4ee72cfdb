//! Source files, and places in them.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

/// A file that diagnostics can point into.
pub struct SourceFile {
    /// The path as the user would write it.
    pub name: Arc<str>,
    pub text: Arc<str>,
    /// The file may hold secrets, so no diagnostic quotes it.
    pub confidential: bool,
    line_starts: OnceLock<Vec<usize>>,
}

impl SourceFile {
    pub fn new(
        name: impl Into<Arc<str>>,
        text: impl Into<Arc<str>>,
        confidential: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            text: text.into(),
            confidential,
            line_starts: OnceLock::new(),
        })
    }

    pub fn span(self: &Arc<Self>, range: Range<usize>) -> Span {
        Span {
            file: self.clone(),
            range,
        }
    }

    pub fn locate(&self, offset: usize) -> Location {
        let starts = self.line_starts.get_or_init(|| {
            [0].into_iter()
                .chain(self.text.match_indices('\n').map(|(at, _)| at + 1))
                .collect()
        });
        let offset = self.text.floor_char_boundary(offset);
        let line = starts.partition_point(|start| *start <= offset);
        Location {
            file: self.name.clone(),
            line,
            column: self.text[starts[line - 1]..offset].chars().count() + 1,
        }
    }
}

/// A range of bytes in a file.
#[derive(Clone)]
pub struct Span {
    pub file: Arc<SourceFile>,
    pub range: Range<usize>,
}

impl Span {
    pub fn location(&self) -> Location {
        self.file.locate(self.range.start)
    }

    pub fn text(&self) -> &str {
        self.file.text.get(self.range.clone()).unwrap_or_default()
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.location())
    }
}

/// A position without the text. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub file: Arc<str>,
    pub line: usize,
    pub column: usize,
}

impl Location {
    /// A file as a whole, which has the line 0.
    pub fn whole(file: &str) -> Self {
        Self {
            file: file.into(),
            line: 0,
            column: 0,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line == 0 {
            return f.write_str(&self.file);
        }
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

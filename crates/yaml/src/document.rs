//! Reads a file into documents that know where their parts are written.

use std::sync::{Arc, OnceLock};

use groundplan_core::{Diagnostic, Diagnostics, Location, Path, Result, SourceFile, Span, Value};

use crate::events::{MAX_REPORTS, Source};
use crate::positions::Position;
use crate::tree::FileReader;
use crate::{split, text};

/// One document that is not empty.
#[derive(Clone)]
pub struct Document {
    /// With aliases and merge keys resolved.
    pub value: Value,
    /// Where its content starts.
    pub location: Location,
    pub(crate) source: Source,
    positions: OnceLock<Option<Arc<Position>>>,
}

impl Document {
    /// Where the part at `path` is written, or else its nearest ancestor. The first call reads the
    /// document again. If the file may hold a Secret, the span's file is confidential.
    pub fn span_of(&self, path: &Path) -> Option<Span> {
        let root = self
            .positions
            .get_or_init(|| Position::read(&self.source).map(Arc::new));
        Some(self.source.file.span(root.as_ref()?.nearest(path)))
    }
}

impl std::fmt::Debug for Document {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "document at {}", self.location)
    }
}

/// The documents of a file, in order.
#[derive(Clone, Debug, Default)]
pub struct Parsed {
    /// Empty documents are left out.
    pub documents: Vec<Document>,
    /// Keys that are repeated, or that kubectl would read as something else.
    pub warnings: Vec<Diagnostic>,
}

/// Reads YAML documents, or a stream of JSON objects. Errors never quote a value, and have no
/// excerpt if the file may hold a Secret.
pub fn parse(file: &Arc<SourceFile>) -> Result<Parsed> {
    text::check_size(&file.name, file.text.len())?;
    let file = &text::guard_secrets(file);
    let mut reader = FileReader::default();
    let mut documents = Vec::new();
    let mut errors = Diagnostics::new();
    for mut source in split::documents(file) {
        match reader.read(&mut source) {
            Ok((value, _)) if value.is_null() => {}
            Ok((value, start)) => {
                documents.push(Document {
                    value,
                    location: file.locate(start),
                    source,
                    positions: OnceLock::new(),
                });
            }
            Err(error) => errors.push(error),
        }
        if errors.0.len() == MAX_REPORTS || reader.is_exhausted() {
            break;
        }
    }
    errors.or(Parsed {
        documents,
        warnings: reader.into_warnings(),
    })
}

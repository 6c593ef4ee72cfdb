//! The places in a saved plan's configuration whose secrets could not be filled in again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use groundplan_core::{Diagnostic, Diagnostics, Location, Result, SourceFile, Value};
use groundplan_lang::Expr;
use parking_lot::Mutex;

/// The places where `null` was put for a secret that is missing from today's files or has changed.
#[derive(Default)]
pub struct Gaps {
    /// What evaluating each gap reports, by file and offset.
    errors: BTreeMap<(Arc<str>, usize), Diagnostic>,
    locations: BTreeSet<Location>,
    /// Set for a revision: the errors of the expressions that were taken to be unknown.
    excused: Option<Mutex<Vec<Diagnostic>>>,
}

impl Gaps {
    /// For a revision, whose secrets and their files may be long gone.
    pub fn tolerated() -> Self {
        Self {
            excused: Some(Mutex::default()),
            ..Self::default()
        }
    }

    pub fn are_tolerated(&self) -> bool {
        self.excused.is_some()
    }

    /// In a revision, what cannot be evaluated is an unknown secret. The records have its value.
    pub fn excuse(&self, result: Result<Value>) -> Result<Value> {
        match (result, &self.excused) {
            (Err(errors), Some(excused)) => {
                let mut excused = excused.lock();
                for error in errors {
                    if !excused.iter().any(|known| known.detail == error.detail) {
                        excused.push(error);
                    }
                }
                Ok(Value::UNKNOWN.sensitive())
            }
            (result, _) => result,
        }
    }

    pub fn excused(&self) -> Vec<Diagnostic> {
        let excused = self.excused.as_ref();
        excused.map(|it| it.lock().clone()).unwrap_or_default()
    }

    pub fn add(&mut self, file: &SourceFile, offset: usize, error: Diagnostic) {
        self.locations.insert(file.locate(offset));
        self.errors.insert((file.name.clone(), offset), error);
    }

    /// Fails if `expr` has a gap. This is asked before evaluating, so that `try` cannot catch it.
    pub fn check(&self, expr: &Expr) -> Result<()> {
        if self.errors.is_empty() {
            return Ok(());
        }
        let span = expr.span();
        let start = (span.file.name.clone(), span.range.start);
        let end = (span.file.name.clone(), span.range.end);
        let errors = self
            .errors
            .range(start..end)
            .map(|(_, error)| error.clone());
        errors.collect::<Diagnostics>().or(())
    }

    /// Whether a gap starts at `location`.
    pub fn starts_at(&self, location: &Location) -> bool {
        self.locations.contains(location)
    }
}

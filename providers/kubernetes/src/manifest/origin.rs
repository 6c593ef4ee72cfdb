//! Points a diagnostic about a field of a manifest at the place where that field is written.

use std::sync::Arc;

use groundplan_core::{Diagnostic, FieldChange, Location, Path, Replacement, Value};
use groundplan_yaml::Document;

use crate::tree::{nested, path};

/// Where in a file an object is written.
#[derive(Clone)]
pub struct Origin {
    document: Arc<Document>,
    /// The path from the document to the object, which is empty unless that is an item of a List.
    within: Path,
}

impl Origin {
    /// The origin of an object that is a whole document.
    pub fn new(document: Document) -> Self {
        Self {
            document: Arc::new(document),
            within: Path::default(),
        }
    }

    /// The origin of an item of the List that is written here.
    pub fn item(&self, index: usize) -> Self {
        Self {
            document: self.document.clone(),
            within: self.within.join("items").join(index),
        }
    }

    /// Where the object starts in its file.
    pub fn location(&self) -> Location {
        if !self.within.is_empty()
            && let Some(item) = self.document.span_of(&self.within)
        {
            return item.location();
        }
        self.document.location.clone()
    }

    /// The object as it is written, before any override.
    pub fn written(&self) -> Option<&Value> {
        self.document.value.at(&self.within)
    }

    /// The edits to its file that make `changes` to the object.
    pub fn edits_for(&self, changes: &[&FieldChange]) -> Option<Vec<Replacement>> {
        let mut wanted = self.document.value.clone();
        let object = wanted.at_mut(&self.within)?;
        if !changes.iter().all(|change| change.make_in(object)) {
            return None;
        }
        self.document.edits_to(&wanted)
    }

    /// Points a diagnostic at the field that its `argument` names.
    pub fn locate(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        let field = diagnostic.argument.take().unwrap_or_default();
        match self.document.span_of(&nested(&self.within, &field)) {
            Some(span) => diagnostic.at(&span),
            None => diagnostic.near(self.location()),
        }
    }
}

/// Like [`Origin::locate`], for a manifest that is written in a block's `manifest` argument.
pub fn locate_in_block(mut diagnostic: Diagnostic) -> Diagnostic {
    let field = diagnostic.argument.take().unwrap_or_default();
    diagnostic.in_argument(nested(&path("manifest"), &field))
}

//! What a plan does to one object, and why.

use groundplan_core::{Address, Digest, Location, Note, Path, Place, Preview, Scrubbed, Value};
use serde::{Deserialize, Serialize};

/// What a plan does to one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    NoOp,
    Create,
    /// A data source that can be read only at apply.
    Read,
    Update,
    DeleteThenCreate,
    CreateThenDelete,
    Delete,
    /// Dropped from state and left as it is.
    Forget,
}

impl Action {
    /// Whether the object is deleted and made again, in either order.
    pub fn is_replace(self) -> bool {
        matches!(self, Self::DeleteThenCreate | Self::CreateThenDelete)
    }

    /// Whether a new object is made, also as a replacement.
    pub fn creates(self) -> bool {
        self == Self::Create || self.is_replace()
    }

    /// Whether an object is deleted, also to be replaced.
    pub fn deletes(self) -> bool {
        self == Self::Delete || self.is_replace()
    }
}

/// Why a change has its action. Each variant first names the actions that it explains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// Replace: the paths in `replace_paths` cannot change in place.
    CannotUpdate,
    /// Replace: its creation failed halfway.
    Tainted,
    /// Replace: `-replace`.
    Requested,
    /// Replace: `replace_triggered_by`.
    Triggered,
    /// Update: it was applied but never became ready, so apply waits for it again.
    NotReady,
    /// Update: only `prevent_destroy`, a guard or a keep mark changes, in state. A note says which.
    Protection,
    /// Delete or forget: its block is not in the configuration.
    NoBlock,
    /// Delete: its module instance is not in the configuration.
    NoModule,
    /// Delete: its index is out of range for `count`.
    CountIndex,
    /// Delete: its key is not in `for_each`.
    EachKey,
    /// Delete: the block now uses `count`, `for_each` or neither, and its key does not fit.
    WrongRepetition,
    /// Delete: its instance does not expand to it, as when a document leaves a bundle's files.
    NotExpanded,
    /// Forget: a `removed` block says so.
    Removed,
    /// Forget: it is marked to be kept, or it existed before it was managed.
    Kept,
    /// Forget: what it lives in is being deleted. Create: what it lives in is new.
    Container,
    /// Read: its configuration is not known yet.
    ConfigUnknown,
    /// Read: something that it depends on has yet to change.
    DependencyPending,
}

/// One object's part in a plan, which may be that it stays as it is.
///
/// While a plan is being made, its free text is a `String` that may hold a secret. Only the
/// [`Scrubbed`] form can be stored or go into a [`crate::Plan`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(
    serialize = "Text: Serialize, Note<Text>: Serialize, Place<Text>: Serialize",
    deserialize = "Text: Deserialize<'de>"
))]
pub struct Change<Text = Scrubbed> {
    pub address: Address,
    /// The provider's local name.
    pub provider: String,
    pub action: Action,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<Address>,
    /// The identity of an object that exists, and that this plan takes into state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub importing: Option<Text>,
    /// The attributes now. Null for a create, and for a no-op, where they equal `after`.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub before: Value,
    /// The attributes afterwards. Null for a delete or forget.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub after: Value,
    /// What people see in place of the attributes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<Preview>,
    /// Paths into what [`Change::shown`] returns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replace_paths: Vec<Path>,
    /// Why the server could not check this change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note<Text>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place<Text>>,
    /// The provisioners that run, in order. Each is an object that describes it to a person.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub provisioners: Vec<Value>,
    /// The block or document that causes it. Absent when that is gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Location>,
    /// The change in monthly cost, in US cents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub monthly_cents: Option<i64>,
    /// This change's share of the plan's digest, if it is visible.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
}

impl<Text> Change<Text> {
    /// A change with no values, reason or notes yet.
    pub fn new(address: Address, provider: impl Into<String>, action: Action) -> Self {
        Self {
            address,
            provider: provider.into(),
            action,
            reason: None,
            moved_from: None,
            importing: None,
            before: Value::NULL,
            after: Value::NULL,
            preview: None,
            replace_paths: Vec::new(),
            unchecked: None,
            notes: Vec::new(),
            place: None,
            provisioners: Vec::new(),
            source: None,
            monthly_cents: None,
            digest: None,
        }
    }

    /// Whether a reviewer has anything to see.
    pub fn is_visible(&self) -> bool {
        self.action != Action::NoOp || self.moved_from.is_some() || self.importing.is_some()
    }

    /// The two sides of the diff that people see.
    pub fn shown(&self) -> (&Value, &Value) {
        match &self.preview {
            Some(preview) => (&preview.before, &preview.after),
            None if self.action == Action::NoOp => (&self.after, &self.after),
            None => (&self.before, &self.after),
        }
    }
}

impl Change<String> {
    /// The same change with each piece of its free text passed through `scrub`.
    pub fn scrubbed(self, mut scrub: impl FnMut(String) -> Scrubbed) -> Change {
        let importing = self.importing.map(&mut scrub);
        let unchecked = self.unchecked.map(&mut scrub);
        let place = self.place.map(|place| Place {
            kind: place.kind,
            name: place.name,
            label: place.label.map(&mut scrub),
            description: scrub(place.description),
        });
        let mut scrub_text =
            |part: &Value| Some(scrub(part.as_str()?.to_owned()).to_string().into());
        let provisioners = self.provisioners.iter();
        let provisioners = provisioners.map(|it| it.rewrite(&mut scrub_text)).collect();
        let notes = self.notes.into_iter().map(|note| Note {
            kind: note.kind,
            text: scrub(note.text),
        });
        Change {
            address: self.address,
            provider: self.provider,
            action: self.action,
            reason: self.reason,
            moved_from: self.moved_from,
            importing,
            before: self.before,
            after: self.after,
            preview: self.preview,
            replace_paths: self.replace_paths,
            unchecked,
            notes: notes.collect(),
            place,
            provisioners,
            source: self.source,
            monthly_cents: self.monthly_cents,
            digest: self.digest,
        }
    }
}

//! What has been changed outside Groundplan, field by field.

use groundplan_core::{Address, Diagnostic, Scrubbed, Value};
use jiff::Timestamp;

use crate::rollback::HeldObject;

#[derive(Clone, Debug)]
pub struct DriftReport {
    pub workspace: String,
    pub created: Timestamp,
    /// How many objects were compared.
    pub checked: usize,
    /// Sorted by address.
    pub objects: Vec<DriftedObject>,
    pub warnings: Vec<Diagnostic<Scrubbed>>,
}

#[derive(Clone, Debug)]
pub struct DriftedObject {
    pub address: Address,
    /// It has been deleted, or belongs to `new_owner`.
    pub is_gone: bool,
    pub new_owner: Option<Scrubbed>,
    pub fields: Vec<DriftedField>,
    pub hold: Option<HeldObject>,
}

/// A side is `None` where the field is absent. Secrets are withheld.
#[derive(Clone, Debug)]
pub struct DriftedField {
    pub name: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// Who wrote it and when, as far as the live system says.
    pub manager: Option<Scrubbed>,
    pub at: Option<Timestamp>,
    /// Set by `drift -write`.
    pub write_back: Option<WriteBack>,
}

/// What came of putting a field's new value into the configuration.
#[derive(Clone, Debug)]
pub enum WriteBack {
    /// With the files that were changed.
    Written(Vec<String>),
    AlreadyThere,
    /// The reason completes "It is not written, because".
    Refused(Scrubbed),
}

//! An object as the configuration wants it, and as it is now. The recorded side is
//! [`crate::Object`].

use std::any::Any;
use std::sync::Arc;

use groundplan_core::{Identity, Location, Need, Token, Value, WriteOnly};

use crate::{Note, Private};

/// One object as the configuration wants it.
#[derive(Clone, Debug, Default)]
pub struct Desired {
    /// Set exactly when the resource type expands. Never a file path or a position in a list.
    pub key: Option<Arc<str>>,
    /// What the object is, if the configuration alone says so. It is unique among all providers'
    /// objects. The same identity under a new address is a move.
    pub identity: Option<Identity>,
    /// Everything that `plan` and `apply` need to know. Unless the type expands, it has the shape
    /// of the block's configuration. It must be the same on every machine, because the plan's
    /// digest covers it.
    pub spec: Value,
    /// The arguments that `plan` and `apply` get beside the spec, and that are never stored.
    pub write_only: WriteOnly,
    /// The document that describes the object, if that is not the block itself.
    pub source: Option<Location>,
    /// The identity of the object that this one lives in, and cannot outlive.
    pub container: Option<Identity>,
    /// Tokens that other objects, of any block, can need.
    pub provides: Vec<Token>,
    pub needs: Vec<Need>,
    /// Deleting or replacing it is a plan error, also after its block is gone.
    pub guard: bool,
    /// It is forgotten where it would be deleted.
    pub keep: bool,
    /// If an earlier block describes the same object, that one has it and this one is left out.
    pub is_shared: bool,
    /// Its spec depends on other live objects, so apply expands it again before the first write.
    pub rests_on_live: bool,
    /// Names the inputs that it was made from, if the same inputs can give another spec next time.
    /// A hold stands as long as these stay the same.
    pub made_from: Option<String>,
    /// The parts of the spec that only follow other objects. A change to them ends no hold.
    pub derived: Vec<groundplan_core::Path>,
    /// What the plan says about it if it changes.
    pub notes: Vec<Note>,
    /// Handed to `plan`. Unlike the spec, it is neither shown nor in the plan's digest.
    pub private: Private,
}

impl Desired {
    pub fn new(spec: Value) -> Self {
        Self {
            spec,
            ..Self::default()
        }
    }
}

/// One object as it is now.
#[derive(Clone, Debug, Default)]
pub struct Live {
    pub attributes: Value,
    /// Equal to the record's while nobody has touched the object. A saved plan is stale when these
    /// change.
    pub watched: Option<Value>,
    /// Whatever the provider wants back in `plan`, `apply` and `delete`. It is never stored.
    pub detail: Option<Arc<dyn Any + Send + Sync>>,
}

impl Live {
    pub fn watched(&self) -> &Value {
        self.watched.as_ref().unwrap_or(&self.attributes)
    }
}

#[derive(Clone, Debug)]
pub enum Reading {
    Present(Live),
    /// The system itself said that there is no such object.
    Absent,
    /// Not looked at, because of `-refresh=false` or an unknown connection. The record stands in
    /// for it.
    Unread,
}

impl Reading {
    pub fn live(&self) -> Option<&Live> {
        match self {
            Self::Present(live) => Some(live),
            Self::Absent | Self::Unread => None,
        }
    }
}

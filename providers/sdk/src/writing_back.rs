//! Where the changes that someone made to an object belong in the configuration.

use groundplan_core::{FieldChange, Replacement, Value};
use jiff::Timestamp;

use crate::Desired;

/// Asks for the edits that make the configuration want an object as it is now.
#[derive(Clone, Copy)]
pub struct WriteBackRequest<'a> {
    /// That of the object's instance.
    pub config: &'a Value,
    pub desired: &'a Desired,
    /// They are in its watched values, and none has a secret.
    pub changes: &'a [FieldChange],
}

/// One edit to the configuration. The engine checks by a plan that it does what it should.
pub enum Amendment {
    /// Changes to the arguments of the object's block.
    Arguments(Vec<FieldChange>),
    /// The text of a block to add inside it.
    Block(String),
    /// Edits to a file that the provider has read.
    Text(Vec<Replacement>),
    /// New content for a whole file.
    File { path: String, content: Vec<u8> },
}

/// Who last wrote a field, as the live system remembers it.
pub struct Editor {
    pub name: String,
    pub at: Option<Timestamp>,
}

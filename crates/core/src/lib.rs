//! Values, types, addresses, schemas and diagnostics: what every other crate stands on.
//! Nothing here does I/O.

mod address;
mod convert;
mod diagnostic;
mod digest;
mod field;
mod files;
mod ids;
mod number;
mod object;
mod path;
mod plugin_requirement;
mod plugin_state;
mod redact;
mod replacement;
mod review;
pub mod schema;
mod source;
mod source_address;
mod value;
mod version;

pub use address::{Address, InstanceKey, Mode, ModulePath, ModuleStep, Target};
pub use convert::{Conversions, ConvertError, convert, unify};
pub use diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity, is_misspelling, nearest};
pub use digest::Digest;
pub use field::{Field, FieldChange, FieldStep, pair_items};
pub use files::{FileKind, Files};
pub use ids::{Identity, Lineage, OperationId, PlanId, ProviderAddress, Token};
pub use number::Number;
pub use object::{Need, Object, Private};
pub use path::{Path, Step};
pub use plugin_requirement::PluginRequirement;
pub use plugin_state::PluginState;
pub use redact::{Redactor, Scrubbed, has_url_password};
pub use replacement::Replacement;
pub use review::{FailureClass, Note, NoteKind, Place, Preview};
pub use source::{Location, SourceFile, Span};
pub use source_address::SourceAddress;
pub use value::{
    AttributeType, Bounds, Data, Fields, MASK, MAX_VALUE_DEPTH, Marks, Refinement, Type, Value,
    WriteOnly, shared_key, shared_text,
};
pub use version::{Constraints, Version};

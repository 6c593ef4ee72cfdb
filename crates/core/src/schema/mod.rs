//! What providers offer and what their blocks accept, as data.
//!
//! Schemas drive validation, evaluation, the `import` command's flags and the reference pages.
//! They are built at run time, so they can come from a plugin as well as from our own code.

mod block;
mod function;
mod importer;
mod provider;
mod resource;

pub use block::{Attribute, BlockSchema, NestedAttributes, NestedBlock, Nesting, Presence};
pub use function::{FunctionBody, FunctionError, FunctionSchema, Parameter};
pub use importer::{FlagKind, ImporterFlag, ImporterSchema};
pub use provider::{ProviderSchema, SecretDocument, implied_source};
pub use resource::{ApiServer, HostRole, Recall, ResourceSchema};

//! What the importers share: the files that they write, and Terraform's state. Nothing here prints.

mod files;
mod source;
pub mod terraform;

pub use files::{NewFiles, create_file, replace_file, unused_name};
pub use source::{blocks_source, imports_source};

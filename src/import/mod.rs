//! The files that an import writes, and what it takes from Terraform's state. Nothing here prints.

mod new_files;
mod source;
mod terraform;
mod writing;

pub use new_files::NewFiles;
pub use source::{blocks_source, import_block, provider_block, variable_block};
pub use terraform::{Takeover, removed_blocks};
pub use writing::{create_file, create_private_file, exists, replace_file, unused_name};

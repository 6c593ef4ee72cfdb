//! YAML and JSON, read as kubectl reads them, and written so that kubectl reads them back the same.

mod document;
mod edit;
mod emit;
mod events;
mod positions;
mod scalar;
pub mod sops;
mod split;
#[cfg(test)]
mod tests;
mod text;
mod tree;

pub use document::{Document, Parsed, parse};
pub use emit::{from_json, to_string};
pub use text::decode_text;

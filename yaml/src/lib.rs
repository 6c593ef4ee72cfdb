//! YAML, read as kubectl reads it.

//! Loads a directory of configuration into a tree of modules.

//! The function library. Each file holds one family, as a table of signatures, descriptions and bodies.

mod arguments;
mod conversion;
mod definition;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use arguments::Arguments;
use definition::{Definition, define};
pub use definition::{Failure, Function};
use groundplan_sdk::Value;

type Outcome<T = Value> = Result<T, Failure>;

/// The families, each under its heading in `docs/functions.md`.
const FAMILIES: &[(&str, &[Definition])] = &[("Types, errors and secrets", conversion::FUNCTIONS)];

static FUNCTIONS: LazyLock<BTreeMap<&str, Function>> = LazyLock::new(|| {
    let definitions = FAMILIES.iter().flat_map(|(_, definitions)| *definitions);
    definitions.map(Function::new).map(|function| (function.name, function)).collect()
});

pub fn find(name: &str) -> Option<&'static Function> {
    FUNCTIONS.get(name.strip_prefix("core::").filter(|name| !name.contains(':')).unwrap_or(name))
}

/// The names of all functions, in order. Those outside a namespace can also be called with `core::` before them.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.keys().copied()
}

pub fn is_function(name: &str) -> bool {
    find(name).is_some()
}

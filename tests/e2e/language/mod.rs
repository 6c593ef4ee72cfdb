//! The language, checked against real OpenTofu, and the commands `fmt` and `console`.

mod commands;
mod configurations;
mod expressions;
mod formatting;
mod keys;
mod lifecycles;
mod oracle;
mod random;

//! The manual's examples, taken out of the Markdown itself.

mod blocks;
mod commands;
mod links;
mod page;
mod providers;
mod walkthroughs;

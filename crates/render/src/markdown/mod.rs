//! What is posted to a pull request.

mod comment;
mod destruction;
mod diffs;
mod drift;
mod entry;
mod holds;
mod inert;
mod names;
pub mod notices;
mod options;
mod page;
mod policies;
mod promotion;
mod risks;
mod stacks;
mod subject;
mod table;
#[cfg(test)]
mod tests;
mod verdict;

pub use comment::markdown;
pub use drift::drift_markdown;
pub use options::MarkdownOptions;
use stacks::stacks_markdown;
pub use subject::Subject;

//! Plans, events and diagnostics as text, Markdown and JSON.
//!
//! Text carries ANSI styles. Print it with [`Streams`], which strips them when colour is off.
//!
//! Whatever shows free text takes the run's redactor, even where that text is `Scrubbed` already.
//! By the time it is shown the run may know more secrets, such as the token of a forge.

mod diagnostics;
mod diff;
mod drift;
mod escape;
mod excerpt;
mod fields;
mod groups;
mod harm;
mod holds;
mod json;
mod markdown;
mod outcome;
mod plan_text;
mod progress;
#[cfg(test)]
mod samples;
mod streams;
mod style;
#[cfg(test)]
mod tests;
mod values;
mod verdicts;
mod wording;

pub use diagnostics::diagnostics;
pub use drift::{drift_json, drift_text};
pub use escape::{plain, visible};
pub use fields::{field_change, field_json, field_value};
pub use holds::{hold_json, hold_lines};
pub use json::{
    JsonStream, ProviderSource, TERRAFORM_VERSION, diagnostic_json, plan_json, state_json,
};
pub use markdown::{MarkdownOptions, Subject, drift_markdown, markdown, notices};
pub use outcome::{outcome, stack_heading};
pub use plan_text::{PlanOptions, plan};
pub use progress::Progress;
pub use streams::Streams;
pub use values::{object, outputs, value};
pub use verdicts::{TestTotals, test_verdict};
pub use wording::{counted, duration, stacks_summary};

//! What policies say, which comes before all else in a comment.

use groundplan_core::{Redactor, Scrubbed};
use groundplan_model::{Plan, PolicyResult};

use super::inert::{code, prose};
use super::page::Page;
use super::risks::Section;

const DENIALS: Section = Section::new("Denied by policy, so this cannot be applied", "denials");
const WARNINGS: Section = Section::new("Policy warnings", "policy warnings");

/// Each plan comes with the name of its stack, if there are several.
pub fn write(page: &mut Page, plans: &[(Option<&str>, &Plan)], redactor: &Redactor) {
    let entries = |icon: &str, messages: fn(&PolicyResult) -> &[Scrubbed]| {
        let mut entries = Vec::new();
        for (name, plan) in plans {
            let stack = name.map(|it| format!("{}: ", code(it))).unwrap_or_default();
            let said = plan.policy.iter().flat_map(messages);
            entries.extend(said.map(|it| format!("- {icon} {stack}{}.\n", prose(it, redactor))));
        }
        entries
    };
    DENIALS.write(page, entries("⛔", |it| &it.denials));
    WARNINGS.write(page, entries("⚠️", |it| &it.warnings));
}

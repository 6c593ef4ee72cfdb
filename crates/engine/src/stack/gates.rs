//! What stops a plan: the kinds of change that `-fail-on` can forbid, and a policy's denial.

use std::fmt::Display;

use groundplan_core::{Address, Code, Diagnostic, Diagnostics, Result};
use groundplan_model::{Action, Plan};

const MOST_NAMED: usize = 20;

/// Something that a plan must not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    /// An object is deleted, other than to replace it.
    Delete,
    /// An object is replaced.
    Replace,
    /// An object has changed outside Groundplan.
    Drift,
}

/// Fails with an error for each gate that the plan does not pass, and if a policy denies it.
pub fn check_gates(gates: &[Gate], plan: &Plan) -> Result<()> {
    let mut refusals: Diagnostics = gates.iter().filter_map(|gate| gate.refusal(plan)).collect();
    refusals.extend(denial(plan));
    refusals.or(())
}

fn denial(plan: &Plan) -> Option<Diagnostic> {
    let denials = plan.denials();
    if denials.is_empty() {
        return None;
    }
    let detail = listing(
        "It cannot be applied. Change the configuration, or the policy:",
        denials,
    );
    Some(Diagnostic::error(
        Code::PolicyDenied,
        "A policy denies this plan",
        detail,
    ))
}

/// `opening`, and then the first of the `items`, one to a line.
fn listing(opening: &str, items: &[impl Display]) -> String {
    let mut text = opening.to_owned();
    for item in items.iter().take(MOST_NAMED) {
        text += &format!("\n  {item}");
    }
    if items.len() > MOST_NAMED {
        text += &format!("\n  and {} more", items.len() - MOST_NAMED);
    }
    text
}

impl Gate {
    fn refusal(self, plan: &Plan) -> Option<Diagnostic> {
        let offenders = self.offenders(plan);
        if offenders.is_empty() {
            return None;
        }
        let summary = match self {
            Self::Delete => "The plan deletes objects",
            Self::Replace => "The plan replaces objects",
            Self::Drift => "Objects have drifted",
        };
        let detail = listing("-fail-on forbids that:", &offenders);
        Some(Diagnostic::error(Code::ForbiddenChange, summary, detail))
    }

    fn offenders(self, plan: &Plan) -> Vec<&Address> {
        let changed_by = |test: fn(Action) -> bool| {
            let changes = plan.changes.iter().filter(|change| test(change.action));
            changes.map(|change| &change.address).collect()
        };
        match self {
            Self::Delete => changed_by(|action| action == Action::Delete),
            Self::Replace => changed_by(Action::is_replace),
            Self::Drift => plan.drift.iter().map(|drift| &drift.address).collect(),
        }
    }
}

//! What policies say about a plan, and the plans of several stacks that are reviewed as one.

use groundplan_core::{Digest, Scrubbed};
use serde::{Deserialize, Serialize};

use crate::plan::Plan;

/// The messages of a plan's policies.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PolicyResult {
    /// How many rules were asked.
    pub rules: usize,
    pub denials: Vec<Scrubbed>,
    pub warnings: Vec<Scrubbed>,
}

/// The plan of one stack among several.
#[derive(Clone, Copy)]
pub struct StackPlan<'a> {
    pub name: &'a str,
    /// From the directory in which they were all planned.
    pub directory: &'a str,
    /// The names of the stacks that it follows.
    pub follows: &'a [String],
    pub plan: &'a Plan,
}

impl StackPlan<'_> {
    /// The one digest of them all. It does not matter which unchanged stacks were planned too.
    pub fn digest_of(plans: &[Self]) -> Digest {
        let changed = plans.iter().filter(|it| it.plan.has_changes());
        let mut lines: Vec<String> = changed
            .map(|it| format!("{}\0{}", it.name, it.plan.digest))
            .collect();
        lines.sort();
        Digest::of(format!("groundplan stacks 1\0{}", lines.join("\0")).as_bytes())
    }
}

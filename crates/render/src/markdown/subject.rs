//! What one review is about.

use groundplan_core::{Digest, Redactor};
use groundplan_model::{Plan, StackPlan};

use super::{MarkdownOptions, markdown, stacks_markdown};

/// The plan of one stack, or those of several that are approved together.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    One(&'a Plan),
    Several(&'a [StackPlan<'a>]),
}

impl<'a> Subject<'a> {
    pub fn digest(self) -> Digest {
        match self {
            Self::One(plan) => plan.digest,
            Self::Several(stacks) => StackPlan::digest_of(stacks),
        }
    }

    /// Each plan, with the name of its stack if there are several.
    pub fn plans(self) -> Vec<(Option<&'a str>, &'a Plan)> {
        match self {
            Self::One(plan) => vec![(None, plan)],
            Self::Several(stacks) => stacks.iter().map(|it| (Some(it.name), it.plan)).collect(),
        }
    }

    pub fn markdown(self, options: &MarkdownOptions, redactor: &Redactor) -> String {
        match self {
            Self::One(plan) => markdown(plan, options, redactor),
            Self::Several(stacks) => stacks_markdown(stacks, options, redactor),
        }
    }
}

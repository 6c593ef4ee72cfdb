//! Decides whether a plan may be applied.

use groundplan_core::{Code, Diagnostic, Digest, Result};
use groundplan_model::Plan;

use super::operator::{Confirmation, Operator};

/// What lets a plan be applied.
#[derive(Clone, Copy, Default)]
pub enum Approval<'a> {
    /// The operator is asked, if the plan has changes.
    #[default]
    Ask,
    /// Any plan is approved in advance.
    Given,
    /// Only the plan with this digest is approved.
    Digest(Digest),
    /// A plan with changes is approved if this accepts it, as the one that was reviewed.
    Review(&'a (dyn Fn(&Plan) -> Result<()> + Sync)),
}

impl Approval<'_> {
    /// Whether a person has to answer for this plan, which may take any time.
    pub(super) fn waits_for_person(self, plan: &Plan) -> bool {
        matches!(self, Self::Ask) && plan.has_changes()
    }

    pub(super) async fn check(self, plan: &Plan, operator: &dyn Operator) -> Result<()> {
        match self {
            Self::Given => Ok(()),
            Self::Digest(expected) => check_digest(plan.digest, expected),
            Self::Ask | Self::Review(_) if !plan.has_changes() => Ok(()),
            Self::Review(accept) => accept(plan),
            Self::Ask => check_answer(operator.confirm(plan).await),
        }
    }
}

/// Fails unless a plan's `digest` is the one that was approved.
pub fn check_digest(digest: Digest, expected: Digest) -> Result<()> {
    if digest == expected {
        return Ok(());
    }
    let summary = "This is not the plan that was reviewed";
    let detail = format!(
        "Its digest is {digest}, and {expected} was expected. Nothing was changed. Review this \
         plan, and pass its digest if it is right."
    );
    Err(Diagnostic::error(Code::NotReviewed, summary, detail).into())
}

/// Fails unless the answer approves the plan.
pub fn check_answer(answer: Confirmation) -> Result<()> {
    let unapproved = |problem: &str| {
        let detail = format!("{problem} Pass -auto-approve, or apply a saved plan.");
        Diagnostic::error(Code::ApprovalNeeded, "Approval is needed", detail)
    };
    let refusal = match answer {
        Confirmation::Yes => return Ok(()),
        Confirmation::No => {
            Diagnostic::error(Code::Cancelled, "Apply cancelled", "Nothing was changed.")
        }
        Confirmation::EndOfInput => unapproved("The input ended without an answer."),
        Confirmation::CannotAsk => unapproved("With -input=false or -json nobody can be asked."),
    };
    Err(refusal.into())
}

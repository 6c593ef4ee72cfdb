//! The rules for an object that the plan does not delete, and that goes with its container.

use groundplan_core::{Address, Code, Diagnostic};

use super::orphan::{DeletionFacts, Removed, check_guards};
use super::refusal::Refusal;

/// How many objects an error names.
const MOST_NAMED: usize = 10;

/// All that the rules know about an object whose container is about to be deleted.
#[derive(Clone, Debug, Default)]
pub(crate) struct OccupantFacts {
    /// As if the object itself were deleted.
    pub deletion: DeletionFacts,
    pub keep: bool,
    /// The configuration wants it there, and the plan does not make it again afterwards.
    pub is_wanted: bool,
    /// `-exclude` names it.
    pub is_excluded: bool,
    pub is_held: bool,
}

/// Why an object must not go with its container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Objection {
    PreventDestroy,
    Guarded,
    Kept,
    /// A `removed` block says that it is left as it is.
    Released,
    Wanted,
    Excluded,
    Held,
}

/// Holds the loss of an occupant to the same guards as its deletion.
pub(crate) fn check_occupant(facts: &OccupantFacts) -> Result<(), Objection> {
    match facts.deletion.removed {
        _ if facts.deletion.is_deposed => Ok(()),
        Some(Removed::Destroy) => Ok(()),
        Some(Removed::Forget) => Err(Objection::Released),
        None => check_marks(facts),
    }?;
    if facts.is_wanted {
        Err(Objection::Wanted)
    } else if facts.is_excluded {
        Err(Objection::Excluded)
    } else if facts.is_held {
        Err(Objection::Held)
    } else {
        Ok(())
    }
}

fn check_marks(facts: &OccupantFacts) -> Result<(), Objection> {
    match check_guards(&facts.deletion) {
        Err(Refusal::DeletesGuarded) => Err(Objection::Guarded),
        Err(_) => Err(Objection::PreventDestroy),
        Ok(()) if facts.keep => Err(Objection::Kept),
        Ok(()) => Ok(()),
    }
}

impl Objection {
    /// The error for deleting `container`, in which `occupants` live.
    pub fn explain(self, container: &Address, occupants: &[&Address]) -> Diagnostic {
        let (what, remedy) = match self {
            Self::PreventDestroy => (
                "has lifecycle.prevent_destroy set",
                "To allow it, set prevent_destroy to false, or replace the block with a `removed` \
                 block that has `destroy = true`.",
            ),
            Self::Guarded => (
                "is guarded against deletion",
                "To allow it, first apply the configuration with the guard removed.",
            ),
            Self::Kept => (
                "is marked to be kept",
                "To give it up, first apply the configuration without the mark, or forget it with \
                 `groundplan destroy -target` or `groundplan state rm`.",
            ),
            Self::Released => (
                "a `removed` block says is not to be destroyed",
                "To give it up, set `destroy = true` in that block.",
            ),
            Self::Wanted => (
                "the configuration still wants",
                "Remove that too, or have it refer to what it lives in, so that it is made again \
                 afterwards.",
            ),
            Self::Excluded => ("-exclude leaves out", "Exclude both, or neither."),
            Self::Held => (
                "is to be left as it is",
                "End its hold with `groundplan release`, or leave this deletion out with -exclude.",
            ),
        };
        let named = occupants.iter().take(MOST_NAMED);
        let mut lines: String = named.map(|address| format!("\n  {address}")).collect();
        if occupants.len() > MOST_NAMED {
            lines += &format!("\n  and {} more", occupants.len() - MOST_NAMED);
        }
        let detail = format!(
            "This plan deletes {container}, and with it all that lives in it. That includes what \
             {what}:{lines}\n{remedy}"
        );
        Diagnostic::error(
            Code::DeletionRefused,
            "Instance cannot be destroyed",
            detail,
        )
    }
}

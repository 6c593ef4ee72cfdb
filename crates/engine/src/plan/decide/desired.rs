//! The rules for an object that the configuration describes.

use groundplan_core::Path;
use groundplan_model::{Action, Reason};
use groundplan_sdk::PlannedAction;
use groundplan_state::{Record, Status};

use super::refusal::Refusal;
use crate::work::PutKind;

/// All that the rules know about a desired object.
#[derive(Clone, Debug, Default)]
pub(crate) struct Facts {
    /// How its provider says that it must change.
    pub answer: PlannedAction,
    /// Its record, unless it has none or the recorded object is gone.
    pub recorded: Option<Recorded>,
    /// The live system has the object.
    pub exists: bool,
    /// What it lives in is created by this plan.
    pub in_new_container: bool,
    /// The marks that the configuration gives it.
    pub marks: Marks,
    /// Its block has `destroy = false`, so a new object can take its place while it stays.
    pub may_be_left_behind: bool,
    /// `-replace` names it or its instance.
    pub is_requested: bool,
    /// Something in its `replace_triggered_by` changes.
    pub is_triggered: bool,
    /// Where the spec that would be written lacks a secret.
    pub missing_secret: Option<Path>,
}

/// What the rules know about a desired object's record.
#[derive(Clone, Debug, Default)]
pub(crate) struct Recorded {
    pub status: Status,
    pub marks: Marks,
    /// The record is not in state yet: this plan imports the object by id.
    pub is_imported: bool,
    /// Its provider says that it has to be waited for until it is ready.
    pub must_wait: bool,
    pub overlap: Overlap,
}

/// The marks that protect an object from deletion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Marks {
    pub prevent_destroy: bool,
    pub guard: bool,
    pub keep: bool,
}

impl Marks {
    pub fn of(record: &Record) -> Self {
        Self {
            prevent_destroy: record.prevent_destroy,
            guard: record.guard,
            keep: record.keep,
        }
    }
}

/// What decides whether an object and its replacement exist side by side for a while.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Overlap {
    pub create_before_destroy: bool,
    pub has_same_identity: bool,
    /// The type allows two objects with one identity.
    pub is_allowed_by_type: bool,
}

impl Overlap {
    /// The order in which the object is replaced.
    pub fn replace_action(self) -> Action {
        let can_overlap = !self.has_same_identity || self.is_allowed_by_type;
        if self.create_before_destroy && can_overlap {
            Action::CreateThenDelete
        } else {
            Action::DeleteThenCreate
        }
    }
}

/// What the plan does with a desired object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Decision {
    /// What people see.
    pub action: Action,
    pub reason: Option<Reason>,
    /// What apply does, if anything.
    pub put: Option<PutKind>,
    /// The recorded object is forgotten, and the put creates another.
    pub leaves_behind: bool,
}

impl Decision {
    const UNCHANGED: Self = Self {
        action: Action::NoOp,
        reason: None,
        put: None,
        leaves_behind: false,
    };

    fn new(action: Action, put: PutKind) -> Self {
        Self {
            action,
            put: Some(put),
            ..Self::UNCHANGED
        }
    }

    fn because(self, reason: Reason) -> Self {
        Self {
            reason: Some(reason),
            ..self
        }
    }
}

/// Applies the lifecycle rules to a provider's answer.
pub(crate) fn decide(facts: &Facts) -> Result<Decision, Refusal> {
    // Apply could not write such a spec either, and the plan is the place to say so.
    if let Some(path) = &facts.missing_secret {
        return Err(Refusal::MissingSecret(path.clone()));
    }
    let Some(recorded) = &facts.recorded else {
        return decide_unrecorded(facts);
    };
    match reason_to_replace(facts, recorded) {
        Some(reason) => replace(facts, recorded, reason),
        None => Ok(change_in_place(facts, recorded)),
    }
}

/// An object without a record is created, or is taken over if it exists. It is never deleted.
fn decide_unrecorded(facts: &Facts) -> Result<Decision, Refusal> {
    match &facts.answer {
        PlannedAction::Replace(paths) => Err(Refusal::ReplacesUnmanaged(paths.clone())),
        PlannedAction::NoOp if facts.exists => Ok(Decision::new(Action::NoOp, PutKind::Import)),
        PlannedAction::Update if facts.exists => {
            Ok(Decision::new(Action::Update, PutKind::ImportAndUpdate))
        }
        PlannedAction::Create | PlannedAction::NoOp | PlannedAction::Update => {
            let create = Decision::new(Action::Create, PutKind::Create);
            if facts.in_new_container {
                Ok(create.because(Reason::Container))
            } else {
                Ok(create)
            }
        }
    }
}

fn reason_to_replace(facts: &Facts, recorded: &Recorded) -> Option<Reason> {
    if recorded.status == Status::Tainted {
        Some(Reason::Tainted)
    } else if facts.is_requested {
        Some(Reason::Requested)
    } else if facts.is_triggered {
        Some(Reason::Triggered)
    } else if matches!(facts.answer, PlannedAction::Replace(_)) {
        Some(Reason::CannotUpdate)
    } else {
        None
    }
}

/// The configuration's marks count here, not the record's, so one plan can lift a mark and replace.
fn replace(facts: &Facts, recorded: &Recorded, reason: Reason) -> Result<Decision, Refusal> {
    if recorded.is_imported {
        Err(Refusal::ReplacesUnmanaged(replace_paths(&facts.answer)))
    } else if facts.may_be_left_behind && !recorded.overlap.has_same_identity {
        Ok(Decision {
            leaves_behind: true,
            ..Decision::new(Action::Create, PutKind::Create)
        })
    } else if facts.marks.prevent_destroy {
        Err(Refusal::PreventDestroy)
    } else if facts.marks.guard {
        Err(Refusal::ReplacesGuarded)
    } else if facts.marks.keep {
        Err(Refusal::ReplacesKept)
    } else {
        let action = recorded.overlap.replace_action();
        Ok(Decision::new(action, PutKind::Create).because(reason))
    }
}

fn change_in_place(facts: &Facts, recorded: &Recorded) -> Decision {
    let is_unready = !recorded.status.is_ready() && recorded.must_wait;
    // An imported object's first record has the configuration's marks.
    let has_other_marks = !recorded.is_imported && recorded.marks != facts.marks;
    match facts.answer {
        PlannedAction::Create => Decision::new(Action::Create, PutKind::Create),
        PlannedAction::Update | PlannedAction::Replace(_) => {
            Decision::new(Action::Update, PutKind::Update)
        }
        PlannedAction::NoOp if is_unready => {
            Decision::new(Action::Update, PutKind::Await).because(Reason::NotReady)
        }
        PlannedAction::NoOp if has_other_marks => {
            Decision::new(Action::Update, PutKind::Protect).because(Reason::Protection)
        }
        PlannedAction::NoOp => Decision::UNCHANGED,
    }
}

/// The paths that force a replacement, by a provider's answer.
pub(crate) fn replace_paths(answer: &PlannedAction) -> Vec<Path> {
    match answer {
        PlannedAction::Replace(paths) => paths.clone(),
        PlannedAction::NoOp | PlannedAction::Create | PlannedAction::Update => Vec::new(),
    }
}

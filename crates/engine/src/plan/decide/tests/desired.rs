//! The rules for an object that the configuration describes.

use groundplan_core::Path;
use groundplan_model::{Action, Reason};
use groundplan_sdk::PlannedAction;
use groundplan_state::Status;

use crate::plan::decide::desired::{Decision, Facts, Marks, Overlap, Recorded, decide};
use crate::plan::decide::refusal::Refusal;
use crate::work::PutKind;

const NO_MARKS: Marks = Marks {
    prevent_destroy: false,
    guard: false,
    keep: false,
};
const PREVENT_DESTROY: Marks = Marks {
    prevent_destroy: true,
    ..NO_MARKS
};
const GUARD: Marks = Marks {
    guard: true,
    ..NO_MARKS
};
const KEEP: Marks = Marks {
    keep: true,
    ..NO_MARKS
};
const ALL_MARKS: Marks = Marks {
    prevent_destroy: true,
    guard: true,
    keep: true,
};

const UNCHANGED: Result<Decision, Refusal> = Ok(Decision {
    action: Action::NoOp,
    reason: None,
    put: None,
    leaves_behind: false,
});

fn does(action: Action, put: PutKind, reason: Option<Reason>) -> Result<Decision, Refusal> {
    Ok(Decision {
        action,
        reason,
        put: Some(put),
        leaves_behind: false,
    })
}

fn replaces(reason: Reason) -> Result<Decision, Refusal> {
    does(Action::DeleteThenCreate, PutKind::Create, Some(reason))
}

fn size() -> Path {
    Path::keys(["size"])
}

fn cannot_update() -> PlannedAction {
    PlannedAction::Replace(vec![size()])
}

/// An object that has no record, and does not exist.
fn absent(answer: PlannedAction) -> Facts {
    Facts {
        answer,
        ..Facts::default()
    }
}

/// An object that exists, and has no record.
fn unmanaged(answer: PlannedAction) -> Facts {
    Facts {
        exists: true,
        ..absent(answer)
    }
}

/// An object that exists, with this record.
fn recorded_as(answer: PlannedAction, recorded: Recorded) -> Facts {
    Facts {
        recorded: Some(recorded),
        ..unmanaged(answer)
    }
}

/// An object that exists, with a record that is ready and has no marks.
fn managed(answer: PlannedAction) -> Facts {
    recorded_as(answer, Recorded::default())
}

fn waited_for(status: Status) -> Recorded {
    Recorded {
        status,
        must_wait: true,
        ..Recorded::default()
    }
}

fn imported() -> Recorded {
    Recorded {
        is_imported: true,
        ..Recorded::default()
    }
}

#[test]
fn an_absent_object_is_created_whatever_its_provider_calls_it() {
    for answer in [
        PlannedAction::Create,
        PlannedAction::Update,
        PlannedAction::NoOp,
    ] {
        assert_eq!(
            decide(&absent(answer)),
            does(Action::Create, PutKind::Create, None)
        );
    }
}

#[test]
fn a_new_container_is_the_reason_for_a_create() {
    let facts = Facts {
        in_new_container: true,
        ..absent(PlannedAction::Create)
    };
    assert_eq!(
        decide(&facts),
        does(Action::Create, PutKind::Create, Some(Reason::Container))
    );
}

#[test]
fn an_unmanaged_object_is_imported_and_updated_if_it_differs() {
    assert_eq!(
        decide(&unmanaged(PlannedAction::NoOp)),
        does(Action::NoOp, PutKind::Import, None)
    );
    assert_eq!(
        decide(&unmanaged(PlannedAction::Update)),
        does(Action::Update, PutKind::ImportAndUpdate, None)
    );
}

#[test]
fn a_provider_may_insist_on_creating_an_object_that_exists() {
    for facts in [
        unmanaged(PlannedAction::Create),
        managed(PlannedAction::Create),
    ] {
        assert_eq!(decide(&facts), does(Action::Create, PutKind::Create, None));
    }
}

#[test]
fn an_object_that_is_not_in_state_is_never_replaced() {
    let refused = Err(Refusal::ReplacesUnmanaged(vec![size()]));
    assert_eq!(decide(&unmanaged(cannot_update())), refused);
    assert_eq!(decide(&recorded_as(cannot_update(), imported())), refused);

    let requested = Facts {
        is_requested: true,
        ..recorded_as(PlannedAction::NoOp, imported())
    };
    assert_eq!(
        decide(&requested),
        Err(Refusal::ReplacesUnmanaged(Vec::new()))
    );
}

#[test]
fn without_a_record_a_request_or_a_trigger_replaces_nothing() {
    let facts = Facts {
        is_requested: true,
        is_triggered: true,
        ..unmanaged(PlannedAction::NoOp)
    };
    assert_eq!(decide(&facts), does(Action::NoOp, PutKind::Import, None));
}

#[test]
fn a_managed_object_follows_its_provider() {
    assert_eq!(decide(&managed(PlannedAction::NoOp)), UNCHANGED);
    assert_eq!(
        decide(&managed(PlannedAction::Update)),
        does(Action::Update, PutKind::Update, None)
    );
    assert_eq!(
        decide(&managed(cannot_update())),
        replaces(Reason::CannotUpdate)
    );
}

#[test]
fn a_record_stands_in_for_an_object_that_was_not_read() {
    let facts = Facts {
        exists: false,
        ..managed(PlannedAction::NoOp)
    };
    assert_eq!(decide(&facts), UNCHANGED);
}

#[test]
fn a_taint_outranks_a_request_which_outranks_a_trigger_which_outranks_the_provider() {
    for answer in [PlannedAction::NoOp, PlannedAction::Update, cannot_update()] {
        let mut facts = managed(answer);
        facts.is_triggered = true;
        assert_eq!(decide(&facts), replaces(Reason::Triggered));
        facts.is_requested = true;
        assert_eq!(decide(&facts), replaces(Reason::Requested));
        facts.recorded = Some(waited_for(Status::Tainted));
        assert_eq!(decide(&facts), replaces(Reason::Tainted));
    }
}

#[test]
fn each_mark_forbids_a_replacement() {
    for (marks, refusal) in [
        (PREVENT_DESTROY, Refusal::PreventDestroy),
        (GUARD, Refusal::ReplacesGuarded),
        (KEEP, Refusal::ReplacesKept),
        (ALL_MARKS, Refusal::PreventDestroy),
        (
            Marks {
                keep: true,
                ..GUARD
            },
            Refusal::ReplacesGuarded,
        ),
    ] {
        let facts = Facts {
            marks,
            ..managed(cannot_update())
        };
        assert_eq!(decide(&facts), Err(refusal));
    }
}

#[test]
fn one_plan_can_lift_the_marks_and_replace() {
    let recorded = Recorded {
        marks: ALL_MARKS,
        ..Recorded::default()
    };
    assert_eq!(
        decide(&recorded_as(cannot_update(), recorded)),
        replaces(Reason::CannotUpdate)
    );
}

#[test]
fn marks_do_not_stand_in_the_way_of_an_update() {
    let facts = Facts {
        marks: ALL_MARKS,
        ..managed(PlannedAction::Update)
    };
    assert_eq!(decide(&facts), does(Action::Update, PutKind::Update, None));
}

#[test]
fn the_replacement_comes_first_only_on_request_and_where_both_can_exist() {
    for (create_before_destroy, has_same_identity, is_allowed_by_type, action) in [
        (false, false, false, Action::DeleteThenCreate),
        (false, true, true, Action::DeleteThenCreate),
        (true, false, false, Action::CreateThenDelete),
        (true, true, false, Action::DeleteThenCreate),
        (true, true, true, Action::CreateThenDelete),
    ] {
        let overlap = Overlap {
            create_before_destroy,
            has_same_identity,
            is_allowed_by_type,
        };
        let recorded = Recorded {
            overlap,
            ..Recorded::default()
        };
        assert_eq!(
            decide(&recorded_as(cannot_update(), recorded)),
            does(action, PutKind::Create, Some(Reason::CannotUpdate)),
            "{overlap:?}"
        );
    }
}

#[test]
fn an_unchanged_object_that_was_never_seen_ready_is_waited_for() {
    for status in [Status::NotReady, Status::Interrupted] {
        let mut facts = recorded_as(PlannedAction::NoOp, waited_for(status));
        let waits = does(Action::Update, PutKind::Await, Some(Reason::NotReady));
        assert_eq!(decide(&facts), waits);
        // Waiting writes the record too, so new marks need no step of their own.
        facts.marks = GUARD;
        assert_eq!(decide(&facts), waits);
    }
}

#[test]
fn nothing_is_waited_for_that_is_ready_or_has_no_readiness_or_is_written_anyway() {
    assert_eq!(
        decide(&recorded_as(PlannedAction::NoOp, waited_for(Status::Ready))),
        UNCHANGED
    );

    let no_readiness = Recorded {
        status: Status::Interrupted,
        ..Recorded::default()
    };
    assert_eq!(
        decide(&recorded_as(PlannedAction::NoOp, no_readiness)),
        UNCHANGED
    );

    let written = recorded_as(PlannedAction::Update, waited_for(Status::NotReady));
    assert_eq!(
        decide(&written),
        does(Action::Update, PutKind::Update, None)
    );
}

#[test]
fn setting_or_lifting_a_mark_is_a_change() {
    let protects = does(Action::Update, PutKind::Protect, Some(Reason::Protection));
    for marks in [PREVENT_DESTROY, GUARD, KEEP] {
        let set = Facts {
            marks,
            ..managed(PlannedAction::NoOp)
        };
        assert_eq!(decide(&set), protects);

        let lifted = recorded_as(
            PlannedAction::NoOp,
            Recorded {
                marks,
                ..Recorded::default()
            },
        );
        assert_eq!(decide(&lifted), protects);
        assert_eq!(decide(&Facts { marks, ..lifted }), UNCHANGED);
    }
}

#[test]
fn the_marks_of_an_imported_object_are_no_change() {
    let facts = Facts {
        marks: ALL_MARKS,
        ..recorded_as(PlannedAction::NoOp, imported())
    };
    assert_eq!(decide(&facts), UNCHANGED);
}

#[test]
fn a_missing_secret_is_refused_before_all_else() {
    for facts in [
        absent(PlannedAction::Create),
        managed(PlannedAction::Update),
        unmanaged(cannot_update()),
    ] {
        let facts = Facts {
            missing_secret: Some(size()),
            ..facts
        };
        assert_eq!(decide(&facts), Err(Refusal::MissingSecret(size())));
    }
}

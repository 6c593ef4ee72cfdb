//! Which changes can hurt, so that the terminal and a comment warn of the same ones.

use groundplan_core::NoteKind;
use groundplan_model::Change;

pub fn has_note(change: &Change, kind: NoteKind) -> bool {
    change.notes.iter().any(|note| note.kind == kind)
}

pub fn loses_data(change: &Change) -> bool {
    has_note(change, NoteKind::DataLoss)
}

/// The deletions and replacements, with those that lose data first.
pub fn deletions<'a>(changes: &[&'a Change]) -> Vec<&'a Change> {
    let mut deletions: Vec<&Change> = changes
        .iter()
        .copied()
        .filter(|each| each.action.deletes())
        .collect();
    deletions.sort_by_key(|change| !loses_data(change));
    deletions
}

/// Whether the state forgets an object that goes on existing.
pub fn leaves_management(change: &Change) -> bool {
    change.action == groundplan_model::Action::Forget
        && change.reason != Some(groundplan_model::Reason::Container)
}

//! Turns the answer about a desired object into its planned record and the change that people see.

use groundplan_model::Action;
use groundplan_sdk::{Note, NoteKind, Object, PlannedAction, Preview};
use groundplan_state::{Record, Status};

use super::ask::Answer;
use crate::plan::builder::describe_deletion;
use crate::plan::changes::DraftChange;
use crate::plan::wave::DesiredObject;
use crate::vault::Vault;
use crate::work::PutKind;

/// The sealed record that the object is to have. Parts of it may be unknown.
pub(super) fn planned_record(vault: &Vault, object: &DesiredObject, answer: &Answer) -> Record {
    let block = object.block;
    let desired = &object.desired;
    Record {
        provider: object.instance.provider.clone(),
        plugin: block.schema.plugin.clone(),
        schema_version: block.schema.version,
        status: Status::Ready,
        prevent_destroy: object.instance.prevent_destroy,
        guard: desired.guard,
        keep: desired.keep,
        create_before_destroy: block.create_before_destroy,
        depends_on: block.depends_on.clone(),
        provides: desired.provides.clone(),
        needs: desired.needs.clone(),
        container: desired.container.clone(),
        object: vault.sealed_object(planned_object(object, answer)),
        refreshed: None,
        sealed: None,
    }
}

fn planned_object(object: &DesiredObject, answer: &Answer) -> Object {
    let planned = &answer.planned;
    let mut result = Object {
        identity: object.desired.identity.clone(),
        spec: answer.spec.clone(),
        attributes: planned.attributes.clone(),
        private: planned.private.clone(),
        hidden: planned.hidden.clone(),
        ..Object::default()
    };
    let (Some(prior), None) = (&answer.prior, &answer.replacement) else {
        return result;
    };
    // It stays the same object.
    let prior = &prior.object;
    if result.identity.is_none() {
        result.identity = prior.identity.clone();
    }
    result.found = prior.found;
    // Its provider does not get to write this record, so it must be complete as it is.
    if planned.action == PlannedAction::NoOp {
        result.watched = match object.reading.live() {
            Some(live) => live.watched.clone(),
            // An argument may have become a secret since the record was written.
            None if object.block.schema.plugin.is_some() => {
                Some(prior.watched().marked_like(&planned.attributes))
            }
            None => prior.watched.clone(),
        };
        if planned.private.is_null() {
            result.private = prior.private.clone();
        }
        if !answer.spec.is_wholly_known() {
            result.spec = prior.spec.clone();
        }
    }
    result
}

/// Adds to `change` the diff and the notes of an object that apply has something to do for.
pub(super) fn describe_put(
    change: &mut DraftChange,
    kind: PutKind,
    vault: &Vault,
    object: &DesiredObject,
    answer: Answer,
) {
    let planned = answer.planned;
    let live = object.reading.live().map(|live| &live.attributes);
    let recorded = answer.prior.as_ref().map(|prior| &prior.object.attributes);
    if let Some(before) = live.or(recorded)
        && !matches!(change.action, Action::Create | Action::NoOp)
    {
        (change.before, change.after) = vault.seal_pair(before, &planned.attributes);
    }
    if matches!(kind, PutKind::Import | PutKind::ImportAndUpdate) {
        change.importing = Some(match &object.desired.identity {
            Some(identity) => identity.to_string(),
            None => object.address.to_string(),
        });
    }
    change.preview = if kind.is_applied() {
        let preview = planned.preview.as_ref();
        preview.map(|preview| vault.seal_preview(&preview.before, &preview.after))
    } else {
        // The object itself does not change, so there is no diff to show.
        Some(Preview::default())
    };
    change.unchecked = planned.unchecked;
    change.notes.extend(planned.notes);
    change.monthly_cents = planned.monthly_cents;
    if let Some(replacement) = answer.replacement {
        change.replace_paths = replacement.paths;
        describe_deletion(change, replacement.deletion);
    }
}

/// A note for each protecting mark that changes. They outlive the block, so a reviewer must know.
pub(super) fn protection_notes(old: &Record, new: &Record) -> Vec<Note> {
    let marks = [
        ("prevent_destroy", old.prevent_destroy, new.prevent_destroy),
        ("The guard against deletion", old.guard, new.guard),
        ("The mark to keep the object", old.keep, new.keep),
    ];
    let mut notes = Vec::new();
    for (name, was_set, is_set) in marks {
        if was_set != is_set {
            let what = if is_set {
                "recorded in"
            } else {
                "removed from"
            };
            notes.push(Note {
                kind: NoteKind::Information,
                text: format!("{name} is {what} state."),
            });
        }
    }
    notes
}

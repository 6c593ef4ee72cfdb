//! The changes that a block has to allow: taking an object, taking a field, and destroying data.

use groundplan_core::{Code, Diagnostic, Path, Value};
use groundplan_sdk::Note;

use super::context::PlanContext;
use super::display::information;
use crate::api::Snapshot;
use crate::diff::immutable::holds_data;
use crate::diff::merge::Merged;
use crate::lifecycle::ownership::{is_as_recorded, other_owner};
use crate::object::reference::Reference;
use crate::object::secrets::has_unwritten_values;
use crate::tree::{Tree, path};

/// Refuses an object that someone else owns, unless the block adopts it, which gets a note.
pub fn check_takeover(context: &PlanContext, live: &Snapshot) -> Result<Option<Note>, Diagnostic> {
    let request = context.request;
    if is_as_recorded(request.prior, live) {
        return Ok(None);
    }
    let Some(owner) = other_owner(live, request.lineage) else {
        return Ok(None);
    };
    if context.spec.allows("adopt") {
        return Ok(Some(information(format!("It is taken over from {owner}."))));
    }
    let reference = context.spec.reference.as_ref();
    let name = reference.map(Reference::to_string).unwrap_or_default();
    let detail = format!(
        "{name} exists, and belongs to {owner}. To take it over, stop that from managing it and \
         set `adopt = true`."
    );
    Err(context.error(
        Code::DuplicateObject,
        path("metadata.name"),
        "Object has another owner",
        detail,
    ))
}

/// Refuses a replacement that destroys data, unless the block allows it. `field` forces it.
pub fn check_replacement(context: &PlanContext, field: &Path) -> Result<(), Diagnostic> {
    let live = context.live_detail().and_then(|detail| detail.parse().ok());
    let body = live.as_ref().map(|live| &live.body);
    let loses_data =
        holds_data(&context.kind()) || has_unwritten_values(body, &context.manifests());
    if !loses_data || context.spec.allows("allow_replace") || context.request.prior.is_none() {
        return Ok(());
    }
    let consent = match context.request.desired.key {
        Some(_) => "add an `allow_replace` block for it to the bundle",
        None => "set `allow_replace = true`",
    };
    let detail = format!(
        "{field} cannot change in place, and deleting a {} destroys what it holds. Undo the \
         change, or {consent}.",
        context.kind().name
    );
    Err(context.error(
        Code::DeletionRefused,
        field.clone(),
        "Replacement needs consent",
        detail,
    ))
}

/// Notes each controller that the change takes a field from. With `force_conflicts = false`, the
/// first one is an error.
pub fn check_conflicts(context: &PlanContext, merged: &Merged) -> Result<Vec<Note>, Diagnostic> {
    let mut conflicts = Vec::new();
    for change in &merged.changes {
        if !change.is_probably_same
            && let Some(controller) = &change.controller
        {
            conflicts.push((&change.path, controller));
        }
    }
    conflicts.dedup_by_key(|(_, controller)| *controller);

    let force_conflicts = context.spec.stored.dig("field_manager.force_conflicts");
    let may_force = force_conflicts.and_then(Value::as_bool) != Some(false);
    let mut notes = Vec::new();
    for (field, controller) in conflicts {
        let text = format!(
            "{field} was last set by {controller}, which may set it again: to leave it to that, \
             ignore the field."
        );
        if !may_force {
            return Err(context.error(
                Code::ChangeRefused,
                field.clone(),
                "Field has another manager",
                text,
            ));
        }
        notes.push(information(text));
    }
    Ok(notes)
}

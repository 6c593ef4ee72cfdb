//! Asks a provider where an object's drift belongs, and turns its answer into edits of files.

use groundplan_config::ItemId;
use groundplan_core::schema::{Presence, ResourceSchema};
use groundplan_core::{FieldChange, ProviderAddress, Replacement, Value};
use groundplan_sdk::{Amendment, Desired, WriteBackRequest};
use groundplan_state::Hold;

use crate::plan::context::PlanContext;
use crate::plan::ledger::Slot;
use crate::plan::wave::DesiredObject;

/// What the configuration says about one object.
pub(super) struct Described {
    item: ItemId,
    provider: ProviderAddress,
    config: Value,
    desired: Desired,
}

impl Described {
    pub fn new(object: DesiredObject) -> Self {
        Self {
            item: object.block.item,
            provider: object.instance.provider.clone(),
            config: object.instance.config.clone(),
            desired: object.desired,
        }
    }
}

#[derive(Clone)]
pub(crate) enum FileEdit {
    Part(Replacement),
    Whole { path: String, content: Vec<u8> },
}

impl FileEdit {
    pub fn path(&self) -> &str {
        match self {
            Self::Part(replacement) => &replacement.span.file.name,
            Self::Whole { path, .. } => path,
        }
    }
}

/// The edits for one object, before a plan has checked them.
pub(crate) struct Draft {
    /// For each drifted field, the files that it goes into, or why it goes into none.
    /// It has no file if the configuration has the value already.
    pub fields: Vec<Result<Vec<String>, String>>,
    pub edits: Vec<FileEdit>,
}

impl Draft {
    pub(super) fn new(
        context: &PlanContext,
        slot: &Slot,
        hold: Option<&Hold>,
        described: Option<&Described>,
        changes: &[FieldChange],
    ) -> Self {
        let mut draft = Self {
            fields: Vec::new(),
            edits: Vec::new(),
        };
        let Some(described) = described else {
            let reason = "the configuration no longer has the object";
            draft.fields = vec![Err(reason.to_owned()); changes.len()];
            return draft;
        };
        let wanted = context.vault.seal(&described.desired.spec);
        let pending = FieldChange::between(&slot.record.object.spec, &wanted);

        // Each is tried alone, for a reason of its own. Two may need the same new parent, though.
        let mut writable = Vec::new();
        for change in changes {
            let overlaps = |it: &&FieldChange| it.field.0.ends_with(&change.field.0);
            let edits = match pending.iter().find(overlaps) {
                _ if change.before.iter().chain(&change.after).any(is_secret) => {
                    Err("it is secret".to_owned())
                }
                Some(pending) if pending.after == change.after => Ok(Vec::new()),
                Some(_) => {
                    Err("the configuration changes it too, and that is not applied yet".to_owned())
                }
                None => edits(context, slot, described, std::slice::from_ref(change)),
            };
            if edits.as_ref().is_ok_and(|it| !it.is_empty()) {
                writable.push(change.clone());
            }
            draft.fields.push(edits.map(|it| paths(&it)));
        }
        // Any edit ends the hold, and the next apply then writes the whole object.
        let hold = hold.filter(|it| !it.has_expired(context.started));
        if hold.is_some_and(|it| it.is_from_rollback) && !pending.is_empty() {
            draft.refuse("that would end the hold, and bring back what was rolled back: fix or revert that first");
        } else if hold.is_some() && draft.fields.iter().any(Result::is_err) {
            draft.refuse(
                "that would end the hold, and the next apply would undo what cannot be written",
            );
        } else if !writable.is_empty() {
            match edits(context, slot, described, &writable) {
                Ok(edits) => draft.edits = edits,
                Err(reason) => draft.refuse(&reason),
            }
        }
        draft
    }

    /// Gives up all its edits.
    pub fn refuse(&mut self, reason: &str) {
        self.edits.clear();
        for field in &mut self.fields {
            if field.as_ref().is_ok_and(|files| !files.is_empty()) {
                *field = Err(reason.to_owned());
            }
        }
    }
}

fn is_secret(value: &Value) -> bool {
    value.any(&|part| part.is_withheld() || part.is_sensitive())
}

fn paths(edits: &[FileEdit]) -> Vec<String> {
    let mut paths: Vec<String> = edits.iter().map(|it| it.path().to_owned()).collect();
    paths.dedup();
    paths
}

fn edits(
    context: &PlanContext,
    slot: &Slot,
    described: &Described,
    changes: &[FieldChange],
) -> Result<Vec<FileEdit>, String> {
    let project = context.project;
    let unplanned = || "its block could not be evaluated".to_owned();
    let session = context
        .sessions
        .get(&described.provider)
        .map_err(|_| unplanned())?;
    let resource_type = session
        .resource(&slot.address.type_name)
        .map_err(|_| unplanned())?;
    let schema = project
        .providers()
        .schema_of(&slot.address)
        .map_err(|_| unplanned())?;
    let resource = project.resource(described.item).ok_or_else(unplanned)?;
    let request = WriteBackRequest {
        config: &described.config,
        desired: &described.desired,
        changes,
    };

    let mut edits = Vec::new();
    for amendment in resource_type.write_back(request)? {
        let parts = match amendment {
            Amendment::File { path, content } => {
                edits.push(FileEdit::Whole { path, content });
                continue;
            }
            Amendment::Text(parts) => parts,
            Amendment::Block(text) => vec![resource.edit_to_add(&text)?],
            Amendment::Arguments(changes) => {
                let wanted = with_changes(schema, &described.config, &changes)?;
                resource.edits_to(&described.config, &wanted)?
            }
        };
        edits.extend(parts.into_iter().map(FileEdit::Part));
    }
    Ok(edits)
}

fn with_changes(
    schema: &ResourceSchema,
    config: &Value,
    changes: &[FieldChange],
) -> Result<Value, String> {
    let mut wanted = config.clone();
    for change in changes {
        let name = change.field.attribute().unwrap_or_default();
        let attribute = schema.block.attribute(name);
        let is_argument = attribute.is_some_and(|it| it.presence != Presence::Computed)
            || schema.block.blocks.iter().any(|it| &*it.name == name);
        if !is_argument || !change.make_in(&mut wanted) {
            return Err(format!("no argument of a {} sets it", schema.name));
        }
    }
    Ok(wanted)
}

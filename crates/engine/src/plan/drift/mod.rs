//! Compares each recorded object with the live system, field by field. It plans nothing.

mod amendments;

use std::collections::HashMap;

use groundplan_core::{FieldChange, Result};
use groundplan_model::{Drift, DriftReport, DriftedField, DriftedObject};
use groundplan_state::{SealedSecrets, State};

use self::amendments::Described;
pub(crate) use self::amendments::{Draft, FileEdit};
use super::builder::{DriftOutcome, PlanBuilder};
use super::context::PlanContext;
use super::current;
use super::holds::held_object;
use super::ledger::SlotId;
use super::observed::Observed;
use super::options::PlanOptions;
use super::selection::Selection;
use super::walk::{View, Walk};
use crate::project::Project;
use crate::sealing::open_records;

impl Project {
    /// The secrets that the live objects among the targets have now, as far as they can be read.
    pub(crate) async fn read_secrets(&self, state: &State, options: &PlanOptions) -> SealedSecrets {
        let context = PlanContext::new(self, state, options);
        let mut secrets = SealedSecrets::default();
        if open_records(state, self.keyring(), &context.vault).is_ok()
            && find(&context, state, false).await.is_ok()
        {
            for record in state.records.values() {
                context
                    .vault
                    .collect_secrets(&record.object.spec, &mut secrets);
            }
        }
        context.sessions.close().await;
        secrets
    }

    /// What has changed outside. If `drafts_edits`, each object comes with the edits that would
    /// put its changes into the configuration.
    pub(crate) async fn find_drift(
        &self,
        state: &State,
        options: &PlanOptions,
        drafts_edits: bool,
    ) -> Result<(DriftReport, Vec<Draft>)> {
        let context = PlanContext::new(self, state, options);
        open_records(state, self.keyring(), &context.vault)?;
        let found = find(&context, state, drafts_edits).await;
        let warnings = context.sessions.close().await;
        let (mut report, drafts) = found.map_err(|errors| self.config.hide_secrets(errors))?;
        report
            .warnings
            .extend(warnings.scrubbed(&self.workspace().redactor));
        Ok((report, drafts))
    }
}

async fn find(
    context: &PlanContext<'_>,
    state: &State,
    drafts_edits: bool,
) -> Result<(DriftReport, Vec<Draft>)> {
    let project = context.project;
    let selection = Selection::new(project, state, context.options);
    let mut walk = Walk::new(context, View::Current);
    let mut observed = Observed::new(context, state.clone(), selection);
    let mut described = HashMap::new();
    current::read(context, &mut walk, &mut observed, |object| {
        if drafts_edits {
            described.insert(object.address.clone(), Described::new(object));
        }
    })
    .await;
    let (_, mut diagnostics) = walk.finish();
    let mut slots = observed.unclaimed();
    if !diagnostics.has_errors() {
        diagnostics.extend(observed.read_records(&slots).await);
    }
    diagnostics.extend(observed.unreachable_warnings());
    diagnostics.extend(context.sessions.take_warnings());
    if diagnostics.has_errors() {
        return Err(diagnostics);
    }
    slots.retain(|id| !observed.is_skipped(*id));
    slots.sort_by_key(|id| &observed.ledger()[*id].address);
    let checked = slots.len();

    // A refresh records drift without repairing it, so it is measured from the last write.
    let mut builder = PlanBuilder::new(context);
    slots.retain(|id| {
        let slot = &observed.ledger()[*id];
        builder.note_drift(
            slot,
            &slot.address,
            observed.reading(*id),
            DriftOutcome::Overwritten,
        )
    });
    let mut objects = Vec::new();
    let mut drafts = Vec::new();
    for (id, drift) in slots.into_iter().zip(builder.into_draft().drift) {
        let changes = match drift.after.is_null() {
            true => Vec::new(),
            false => FieldChange::between(&drift.before, &drift.after),
        };
        if drafts_edits {
            let slot = &observed.ledger()[id];
            drafts.push(Draft::new(
                context,
                slot,
                state.holds.get(&slot.stored_at),
                described.get(&slot.address),
                &changes,
            ));
        }
        objects.push(describe(context, &observed, id, drift, changes));
    }
    let report = DriftReport {
        workspace: context.options.workspace.clone(),
        created: context.started,
        checked,
        objects,
        warnings: project
            .config
            .hide_secrets(diagnostics)
            .scrubbed(&project.workspace().redactor),
    };
    Ok((report, drafts))
}

fn describe(
    context: &PlanContext,
    observed: &Observed,
    id: SlotId,
    drift: Drift,
    changes: Vec<FieldChange>,
) -> DriftedObject {
    let slot = &observed.ledger()[id];
    let redactor = &context.project.workspace().redactor;
    let editor_of = |change: &FieldChange| {
        let session = context.sessions.get(&slot.record.provider).ok()?;
        let resource_type = session.resource(&slot.stored_at.type_name).ok()?;
        resource_type.editor_of(observed.reading(id).live()?, &change.field)
    };
    let fields = changes.into_iter().map(|change| {
        let editor = editor_of(&change);
        DriftedField {
            name: change.field.to_string(),
            before: change.before,
            after: change.after,
            manager: editor.as_ref().map(|it| redactor.scrub(&it.name)),
            at: editor.and_then(|it| it.at),
            write_back: None,
        }
    });
    let hold = observed.state().holds.get(&slot.stored_at);
    let hold = hold.filter(|it| !it.has_expired(context.started));
    DriftedObject {
        is_gone: drift.after.is_null(),
        fields: fields.collect(),
        hold: hold.map(|it| held_object(&drift.address, it, None)),
        address: drift.address,
        new_owner: drift.new_owner,
    }
}

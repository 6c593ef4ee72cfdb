//! Creating, updating or importing one object.

use std::mem;
use std::sync::Arc;

use groundplan_core::{Code, Diagnostic, Path, Result, Value, WriteOnly};
use groundplan_model::{Activity, Totals};
use groundplan_sdk::{
    ApplyContext, ApplyFailure, ApplyRequest, Desired, Effect, FailureClass, Object, ResourceType,
    Write, copy_at,
};
use groundplan_state::{Edit, Entry, IntentKind, Record, Status};

use super::operation::Operation;
use super::run::{Run, StepStatus};
use crate::work::{Put, PutId, PutKind, RemovalKind};

pub(super) async fn write(run: &Run<'_>, id: PutId) -> StepStatus {
    let write = match run.proposal.work.puts[id].kind {
        PutKind::Create => Write::Create,
        PutKind::Update | PutKind::ImportAndUpdate => Write::Update,
        PutKind::Import => Write::Adopt,
        PutKind::Await => return prepare_to_wait(run, id).await,
        PutKind::Protect => return protect(run, id).await,
    };
    match write_object(run, id, write).await {
        Ok(status) => status,
        Err(errors) => run.fail_put(
            &run.proposal.work.puts[id],
            errors,
            FailureClass::Application,
        ),
    }
}

/// Brings the record of an object that an earlier run wrote up to date, and leaves it to the wait.
async fn prepare_to_wait(run: &Run<'_>, id: PutId) -> StepStatus {
    let put = &run.proposal.work.puts[id];
    if !store_planned_record(run, put, Status::NotReady).await {
        return StepStatus::NotStarted;
    }
    let object = run.proposal.vault.unseal_object(&put.record.object);
    run.shared().unready.insert(id, object);
    StepStatus::Done
}

async fn protect(run: &Run<'_>, id: PutId) -> StepStatus {
    let put = &run.proposal.work.puts[id];
    if !store_planned_record(run, put, Status::Ready).await {
        return StepStatus::NotStarted;
    }
    count(&mut run.shared().results.totals, put.kind);
    StepStatus::Done
}

async fn store_planned_record(run: &Run<'_>, put: &Put, status: Status) -> bool {
    let address = put.address.clone();
    let record = Arc::new(Record {
        status,
        ..Record::clone(&put.record)
    });
    run.store_edit(Edit::Put { address, record }).await
}

/// An `Err` means that the write could not be prepared, and so nothing was changed.
async fn write_object(run: &Run<'_>, id: PutId, write: Write) -> Result<StepStatus> {
    let put = &run.proposal.work.puts[id];
    let Some(permit) = run.permit(&put.address).await else {
        return Ok(StepStatus::NotStarted);
    };
    let mut resolved = run.shared().resolved.remove(&put.address);
    let write_only = resolved.as_mut().map(|it| mem::take(&mut it.write_only));
    let planned = resolved_record(run, put, resolved)?;
    let session = run.sessions.get(&put.record.provider)?;
    let writing = Writing {
        run,
        id,
        put,
        planned,
        write_only: write_only.unwrap_or_default(),
        resource_type: session.resource(&put.address.type_name)?,
        operation: Operation::new(run, &put.address, format_args!("w{id}")),
    };
    if let Some(results) = writing.resource_type.late_results() {
        results.expect(writing.operation.operation())?;
    }
    if !run.store(writing.opening_entries()).await {
        return Ok(StepStatus::NotStarted);
    }
    let result = writing.call_provider(write).await;
    // The next change may start, so that its intent and this result share a write to the journal.
    drop(permit);
    Ok(match result {
        Ok(object) => writing.record_success(object).await,
        Err(failure) => writing.record_failure(failure).await,
    })
}

/// The planned record with its secrets put back, and with a spec that is wholly known.
fn resolved_record(run: &Run, put: &Put, resolved: Option<Desired>) -> Result<Record, Diagnostic> {
    let mut record = Record {
        object: run.proposal.vault.unseal_object(&put.record.object),
        ..Record::clone(&put.record)
    };
    let planned = &record.object.spec;
    if planned.is_wholly_known() {
        return Ok(record);
    }
    let Some(desired) = resolved else {
        return Err(configuration_differs(&Path::default()));
    };
    let mut spec = desired.spec;
    let schema = run.project.providers().schema_of(&put.address).ok();
    let returned = schema.filter(|_| run.proposal.plan.rollback.is_some());
    for path in put
        .ignored
        .iter()
        .chain(returned.into_iter().flat_map(|it| &it.one_way))
    {
        copy_at(&mut spec, planned, path);
    }
    // A plugin plans again, and is held to the attributes that the plan showed.
    if record.plugin.is_none()
        && let Some(path) = planned.broken_promise(&spec)
    {
        return Err(configuration_differs(&path));
    }
    if let Some(path) = spec.paths_where(&Value::is_unknown).first() {
        return Err(configuration_differs(path));
    }
    record.object.spec = spec;
    record.object.identity = desired.identity.or(record.object.identity);
    record.provides = desired.provides;
    record.needs = desired.needs;
    record.container = desired.container;
    Ok(record)
}

/// A write that is ready to go to its provider.
struct Writing<'a, 'r> {
    run: &'a Run<'r>,
    id: PutId,
    put: &'a Put,
    /// From [`resolved_record`].
    planned: Record,
    write_only: WriteOnly,
    resource_type: &'a dyn ResourceType,
    operation: Operation<'a, 'r>,
}

impl Writing<'_, '_> {
    /// Whether it replaces an object that is deleted only afterwards.
    fn deposes(&self) -> bool {
        let removals = &self.run.proposal.work.removals;
        let replaced = self.put.replaces.map(|removal| &removals[removal]);
        replaced.is_some_and(|removal| removal.kind == RemovalKind::AfterReplacement)
    }

    /// What must be in the journal before the provider is called.
    fn opening_entries(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        if self.deposes() {
            let address = &self.put.address;
            let moves = vec![(address.clone(), self.run.deposed(address))];
            entries.push(Entry::Commit {
                operation: None,
                edits: vec![Edit::Move { moves }],
            });
        }
        entries.push(self.operation.intent(self.intent_kind()));
        entries
    }

    /// An object without a record, new or imported, brings along what recovery needs to find it.
    fn intent_kind(&self) -> IntentKind {
        if self.put.kind == PutKind::Update {
            return IntentKind::Update;
        }
        let planned = &self.planned.object;
        let object = Object {
            identity: planned.identity.clone(),
            private: planned.private.clone(),
            spec: self.run.state_vault.seal(&planned.spec),
            ..Object::default()
        };
        // Whatever a crash leaves behind has not been provisioned.
        let status = if self.run.proposal.work.provisions(self.put) {
            Status::Tainted
        } else {
            self.planned.status
        };
        IntentKind::Create(Arc::new(Record {
            object,
            status,
            ..self.planned.clone()
        }))
    }

    async fn call_provider(&self, write: Write) -> Result<Object, ApplyFailure> {
        let Self { run, put, .. } = *self;
        let prior = match run.state.records.get(&put.address) {
            Some(record) if put.kind == PutKind::Update => {
                Some(run.proposal.vault.unseal_object(&record.object))
            }
            _ => None,
        };
        // What was read under a replaced record is the old object, and not the one to be written.
        let has_record = run.proposal.work.stored_at(put.expectation).is_some();
        let live = if put.replaces.is_some() && has_record {
            None
        } else {
            run.readings[put.expectation].live()
        };
        let request = ApplyRequest {
            write,
            spec: &self.planned.object.spec,
            write_only: &self.write_only,
            ignored: &put.ignored,
            prior: prior.as_ref(),
            live,
            planned_attributes: &self.planned.object.attributes,
            planned_private: &self.planned.object.private,
            planned_hidden: &self.planned.object.hidden,
            context: &self.operation,
        };
        let activity = match write {
            Write::Create => Activity::Create,
            Write::Update => Activity::Update,
            Write::Adopt => Activity::Import,
        };
        let call = self.resource_type.apply(request);
        run.announced(&put.address, activity, call).await
    }

    /// Records the object, checks it against the plan, and hands it on to the later steps.
    async fn record_success(&self, object: Object) -> StepStatus {
        let Self { run, put, .. } = *self;
        let readiness = self.resource_type.readiness();
        let must_wait = readiness.is_some_and(|readiness| readiness.must_wait(&object));
        let status = if run.proposal.work.provisions(put) {
            Status::Tainted
        } else if must_wait {
            Status::NotReady
        } else {
            Status::Ready
        };
        if !self
            .operation
            .commit(vec![self.put_record(&object, status)])
            .await
        {
            return StepStatus::Failed;
        }
        count(&mut run.shared().results.totals, put.kind);

        let vault = &run.proposal.vault;
        let planned = &self.planned.object.attributes;
        let attributes = object.attributes.marked_like(planned);
        vault.learn(&attributes);
        // Which of its promises a plugin has to keep depends on the plugin, so its provider checks.
        if self.planned.plugin.is_none()
            && let Some(path) = vault
                .unseal(planned)
                .broken_promise(&vault.unseal(&attributes))
        {
            return run.fail_put(
                put,
                result_differs(&path).into(),
                FailureClass::Infrastructure,
            );
        }

        let mut shared = run.shared();
        if run.needed_items[put.item] {
            let written = shared.written.entry(put.item).or_default();
            written.push((put.address.clone(), attributes));
        }
        if !status.is_ready() {
            shared.unready.insert(self.id, object);
        }
        StepStatus::Done
    }

    /// Records what a failed write left behind.
    async fn record_failure(&self, failure: ApplyFailure) -> StepStatus {
        if let Some(edits) = self.edits_after(&failure.effect) {
            self.operation.commit(edits).await;
        }
        self.run.fail_put(self.put, failure.errors, failure.class)
    }

    /// `None` leaves the intent open, so that the next run recovers it as it would after a crash.
    fn edits_after(&self, effect: &Effect) -> Option<Vec<Edit>> {
        match effect {
            // No replacement was made, so the deposed object becomes the current one again.
            Effect::Nothing if self.deposes() => {
                let address = &self.put.address;
                let moves = vec![(self.run.deposed(address), address.clone())];
                Some(vec![Edit::Move { moves }])
            }
            Effect::Nothing => Some(Vec::new()),
            Effect::Partial(object) if self.put.kind == PutKind::Create => {
                Some(vec![self.put_record(object, Status::Tainted)])
            }
            Effect::Partial(object) => Some(vec![self.put_record(object, Status::Interrupted)]),
            Effect::Unknown => None,
        }
    }

    /// The edit that records an object as the provider left it, with nothing unknown and no secret.
    fn put_record(&self, object: &Object, status: Status) -> Edit {
        let planned = &self.planned.object;
        let mut unknown_to_null = |part: &Value| part.is_unknown().then_some(Value::NULL);
        let attributes = object.attributes.rewrite(&mut unknown_to_null);
        let mut object = object.clone();
        object.spec = object.spec.marked_like(&planned.spec);
        object.attributes = attributes.marked_like(&planned.attributes);
        object.identity = object.identity.or_else(|| planned.identity.clone());
        let record = Record {
            status,
            object: self.run.state_vault.seal_object(&object),
            ..self.planned.clone()
        };
        Edit::Put {
            address: self.put.address.clone(),
            record: Arc::new(record),
        }
    }
}

fn count(totals: &mut Totals, kind: PutKind) {
    match kind {
        PutKind::Create => totals.add += 1,
        PutKind::Import => totals.import += 1,
        PutKind::ImportAndUpdate => {
            totals.import += 1;
            totals.change += 1;
        }
        PutKind::Update | PutKind::Await | PutKind::Protect => totals.change += 1,
    }
}

fn configuration_differs(path: &Path) -> Diagnostic {
    let detail = format!(
        "Now that the unknown values are known, the configuration gives something for {} that the \
         plan did not show, so the change was not made. Plan again.",
        describe(path)
    );
    Diagnostic::error(
        Code::StalePlan,
        "The configuration differs from the plan",
        detail,
    )
}

fn result_differs(path: &Path) -> Diagnostic {
    let detail = format!(
        "The change was made and recorded, but {} did not come out as planned, so what depends on \
         it was not applied. Plan again to see where things stand.",
        describe(path)
    );
    Diagnostic::error(
        Code::ProviderFault,
        "The result differs from the plan",
        detail,
    )
}

fn describe(path: &Path) -> String {
    if path.is_empty() {
        "the object".to_owned()
    } else {
        path.to_string()
    }
}

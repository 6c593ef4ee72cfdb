//! Deleting or forgetting one object.

use groundplan_core::{Address, Result};
use groundplan_model::Activity;
use groundplan_sdk::{ApplyFailure, DeleteRequest, Effect, FailureClass};
use groundplan_state::{Edit, IntentKind, Record, Status};

use super::operation::Operation;
use super::provision::provision;
use super::run::{Run, StepStatus};
use crate::work::{Put, RemovalId, RemovalKind, Work};

pub(super) async fn remove(run: &Run<'_>, id: RemovalId) -> StepStatus {
    let removal = &run.proposal.work.removals[id];
    match removal.kind {
        RemovalKind::Forget => forget(run, &removal.address).await,
        RemovalKind::Delete | RemovalKind::BeforeReplacement => {
            delete(run, id, &removal.address).await
        }
        RemovalKind::AfterReplacement => delete(run, id, &run.deposed(&removal.address)).await,
    }
}

async fn forget(run: &Run<'_>, address: &Address) -> StepStatus {
    let address = address.clone();
    if !run.store_edit(Edit::Remove { address }).await {
        return StepStatus::NotStarted;
    }
    run.shared().results.totals.forget += 1;
    StepStatus::Done
}

/// `address` is where the journal has the object by now, since a replacement may have deposed it.
async fn delete(run: &Run<'_>, id: RemovalId, address: &Address) -> StepStatus {
    let removal = &run.proposal.work.removals[id];
    let Some(record) = run.state.records.get(&removal.address) else {
        return StepStatus::Done;
    };
    let Some(permit) = run.permit(address).await else {
        return StepStatus::NotStarted;
    };
    if let Err(errors) = run_provisioners(run, &removal.address).await {
        return run.fail(errors, FailureClass::Application);
    }
    let operation = Operation::new(run, address, format_args!("d{id}"));
    if !run.store(vec![operation.intent(IntentKind::Delete)]).await {
        return StepStatus::NotStarted;
    }
    let vault = &run.proposal.vault;
    let successor = successor(&run.proposal.work, id);
    let successor = successor.map(|put| vault.with_spec_unsealed(&put.record.object));
    let request = DeleteRequest {
        prior: &vault.unseal_object(&record.object),
        live: run.readings[removal.expectation].live(),
        successor: successor.as_deref(),
        context: &operation,
    };
    let call = async {
        let session = run.sessions.get(&record.provider)?;
        session.resource(&address.type_name)?.delete(request).await
    };
    let result = run.announced(address, Activity::Delete, call).await;
    drop(permit);

    if let Err(failure) = result {
        record_failure(&operation, address, record, &failure).await;
        let errors = run.project.locate(failure.errors, None, address, None);
        return run.fail(errors, failure.class);
    }
    let address = address.clone();
    if !operation.commit(vec![Edit::Remove { address }]).await {
        return StepStatus::Failed;
    }
    run.shared().results.totals.destroy += 1;
    StepStatus::Done
}

/// If one fails the object stays, and the next apply runs them all again.
async fn run_provisioners(run: &Run<'_>, address: &Address) -> Result<()> {
    if !run.proposal.work.provisioners.contains_key(address) {
        return Ok(());
    }
    let provisioners = run
        .resolve
        .lock()
        .await
        .partial()
        .destruction_provisioners(address)?;
    provision(run, address, &provisioners).await
}

/// The put that makes the same object again after this removal.
fn successor(work: &Work, id: RemovalId) -> Option<&Put> {
    let removal = &work.removals[id];
    if removal.kind != RemovalKind::BeforeReplacement {
        return None;
    }
    let mut puts = work.puts.iter();
    puts.find(|put| put.expectation == removal.expectation)
}

/// Records what a failed deletion left behind.
async fn record_failure(
    operation: &Operation<'_, '_>,
    address: &Address,
    record: &Record,
    failure: &ApplyFailure,
) {
    let edits = match failure.effect {
        Effect::Nothing => Vec::new(),
        // A tainted object stays tainted, since it must still be replaced.
        Effect::Partial(_) if record.status == Status::Tainted => Vec::new(),
        Effect::Partial(_) => vec![Edit::SetStatus {
            address: address.clone(),
            status: Status::Interrupted,
        }],
        // The intent stays open, so that the next run recovers it as it would after a crash.
        Effect::Unknown => return,
    };
    operation.commit(edits).await;
}

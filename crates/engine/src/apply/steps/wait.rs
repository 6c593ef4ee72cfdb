//! Making one written object ready: waiting for it, and running its provisioners.

use groundplan_core::{Diagnostic, Result};
use groundplan_model::Activity;
use groundplan_sdk::{ApplyFailure, FailureClass, Object};
use groundplan_state::{Edit, Status};

use super::operation::Operation;
use super::provision::provision;
use super::run::{Run, StepStatus};
use crate::work::{Put, PutId, PutKind};

pub(super) async fn wait(run: &Run<'_>, id: PutId) -> StepStatus {
    let put = &run.proposal.work.puts[id];
    let Some(object) = run.shared().unready.remove(&id) else {
        return StepStatus::Done;
    };
    if let Err(failure) = wait_until_ready(run, id, &object).await {
        return run.fail_put(put, failure.errors, failure.class);
    }
    if run.proposal.work.provisions(put) {
        let Some(_permit) = run.permit(&put.address).await else {
            return StepStatus::NotStarted;
        };
        if let Err(errors) = run_provisioners(run, put, &object).await {
            return run.fail(errors.map(say_it_is_tainted), FailureClass::Application);
        }
    }
    let mark_ready = Edit::SetStatus {
        address: put.address.clone(),
        status: Status::Ready,
    };
    if !run.store_edit(mark_ready).await {
        return StepStatus::Failed;
    }
    // Any other put was counted when it was written.
    if put.kind == PutKind::Await {
        run.shared().results.totals.change += 1;
    }
    StepStatus::Done
}

async fn wait_until_ready(run: &Run<'_>, id: PutId, object: &Object) -> Result<(), ApplyFailure> {
    let put = &run.proposal.work.puts[id];
    let session = run.sessions.get(&put.record.provider)?;
    let readiness = session.resource(&put.address.type_name)?.readiness();
    let Some(readiness) = readiness.filter(|it| it.must_wait(object)) else {
        return Ok(());
    };
    let operation = Operation::new(run, &put.address, format_args!("r{id}"));
    let call = readiness.wait(object, &operation);
    run.announced(&put.address, Activity::Wait, call).await
}

async fn run_provisioners(run: &Run<'_>, put: &Put, object: &Object) -> Result<()> {
    let planned = run.proposal.vault.unseal(&put.record.object.attributes);
    let attributes = object.attributes.marked_like(&planned);
    let resolve = run.resolve.lock().await;
    let provisioners = resolve.partial().creation_provisioners(put, &attributes)?;
    drop(resolve);
    provision(run, &put.address, &provisioners).await
}

fn say_it_is_tainted(mut error: Diagnostic) -> Diagnostic {
    error.detail += "\n\nThe object exists and is tainted, so the next apply replaces it. To keep \
                     it as it is, run `groundplan untaint` with its address.";
    error
}

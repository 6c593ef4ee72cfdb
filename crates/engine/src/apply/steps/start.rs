//! Evaluating one item, with whatever its provider has to be asked for that.

use std::sync::Arc;

use groundplan_config::{Instance, ItemId};
use groundplan_core::{Mode, Result, Value};
use groundplan_model::Activity;
use groundplan_sdk::{ConfiguredProvider, DataRequest, FailureClass};

use super::run::{Run, StepStatus};
use crate::apply::resolve::Question;

pub(super) async fn start(run: &Run<'_>, item: ItemId) -> StepStatus {
    let status = evaluate(run, item).await;
    status.unwrap_or_else(|errors| run.fail(errors, FailureClass::Application))
}

async fn evaluate(run: &Run<'_>, item: ItemId) -> Result<StepStatus> {
    let start = async { run.resolve.lock().await.start(item, run.state).await };
    let Some(question) = unless_stopped(run, start).await.transpose()? else {
        return Ok(StepStatus::NotStarted);
    };
    match question {
        None => {}
        Some(Question::Expand(expansion)) => {
            let Some(objects) = unless_stopped(run, expansion.run()).await.transpose()? else {
                return Ok(StepStatus::NotStarted);
            };
            run.shared().resolved.extend(objects);
        }
        Some(Question::Read(instances)) => {
            for instance in &instances {
                let session = run.sessions.get(&instance.provider)?;
                let Some(answer) = read(run, &session, instance).await else {
                    return Ok(StepStatus::NotStarted);
                };
                let mut resolve = run.resolve.lock().await;
                resolve.take_answer(item, instance, answer)?;
            }
        }
    }
    Ok(StepStatus::Done)
}

/// Reads one instance of a data source, or gives `None` if the user stops the run first.
///
/// It sees the files as they are by now, since an earlier change may have written them.
async fn read(
    run: &Run<'_>,
    session: &Arc<ConfiguredProvider>,
    instance: &Instance,
) -> Option<Result<Value>> {
    if instance.address.mode == Mode::Ephemeral {
        // It is not abandoned, since it might then be open with nobody to close it.
        return Some(run.sessions.open_ephemeral(session, instance).await);
    }
    let call = async {
        let request = DataRequest {
            address: &instance.address,
            config: &instance.config,
            files: run.project.files().current(),
        };
        let source = session.data_source(&instance.address.type_name)?;
        source.read(request).await
    };
    let started = run.events.start(&instance.address, Activity::Read);
    let answer = unless_stopped(run, call).await;
    started.end(answer.iter().flatten().next().ok_or(()));
    answer
}

/// Abandons `work` when the user stops the run. It must therefore have nothing to record.
pub(super) async fn unless_stopped<T>(run: &Run<'_>, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = run.options.stop_requested() => None,
        result = work => Some(result),
    }
}

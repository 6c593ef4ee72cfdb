//! Waits for an object to be ready, or gone.

use std::time::Duration;

use groundplan_core::{Code, Diagnostic, Value};
use groundplan_sdk::{ApplyContext, ApplyFailure, Effect, FailureClass, Object};

use super::precondition::fetch_any;
use super::record::PrivateData;
use super::tracker::Tracker;
use super::waiter::Waiter;
use crate::api::{Cluster, Snapshot};
use crate::arguments::parse_duration;
use crate::health::conditions::WaitConditions;
use crate::health::readiness::{Expectation, ReadyState};
use crate::health::{Inspector, report};
use crate::manifest::spec::Spec;
use crate::object::reference::{GroupKind, Reference};
use crate::tree::Tree;

/// How long a pod may have a problem before the wait fails, unless the block says otherwise.
const STUCK_AFTER: Duration = Duration::from_secs(60);
/// A custom resource that gets no status in this time is taken to have no controller, and so to be
/// ready.
const FIRST_STATUS_LIMIT: Duration = Duration::from_secs(10);

/// A failure that changed nothing, and is the workload's fault and not the cluster's.
pub fn application_failure(code: Code, summary: &str, detail: &str) -> ApplyFailure {
    let error = Diagnostic::error(code, summary, detail);
    ApplyFailure {
        class: FailureClass::Application,
        ..ApplyFailure::new(error, Effect::Nothing)
    }
}

fn not_ready(detail: &str) -> ApplyFailure {
    application_failure(Code::NotReady, "Object is not ready", detail)
}

/// Returns when the object that `old` shows is gone, or another has taken its name.
pub async fn until_gone(
    cluster: &Cluster,
    reference: &Reference,
    old: &Snapshot,
    waiter: &mut Waiter<'_>,
) -> Result<(), ApplyFailure> {
    let live = fetch_any(cluster, reference, old.version()).await?;
    let Some(live) = live.filter(|live| live.uid == old.uid) else {
        return Ok(());
    };
    let mut tracker = Tracker::new(cluster, reference, live);
    while !tracker.is_gone {
        cluster.check_not_lost()?;
        let state = tracker.with_outage(what_holds_back(&tracker.object));
        if !waiter.pause_until(&state, tracker.next_change()).await {
            let detail = format!(
                "{}, {reference} is still {state}. Whatever should finish the deletion has to \
                 be running; finalizers are never removed by force.",
                waiter.after()
            );
            return Err(application_failure(
                Code::NotReady,
                "Object is not gone yet",
                &detail,
            ));
        }
        tracker.catch_up().await;
    }
    Ok(())
}

/// Why a deleted object is still there, in words that can follow "is still".
fn what_holds_back(object: &Value) -> String {
    let finalizers = ["metadata.finalizers", "spec.finalizers"]
        .into_iter()
        .flat_map(|field| object.items(field));
    let finalizers: Vec<&str> = finalizers.filter_map(Value::as_str).collect();
    if finalizers.is_empty() {
        return "terminating".to_owned();
    }
    // A Namespace says what is left in it.
    let explains = |condition: &&Value| {
        object.text("kind") == Some("Namespace") && condition.text("status") == Some("True")
    };
    let reasons = object
        .items("status.conditions")
        .iter()
        .filter(explains)
        .filter_map(|each| each.text("message"));
    let mut text = format!("held by the finalizers {}", finalizers.join(", "));
    for reason in reasons {
        text += &format!("; {reason}");
    }
    text
}

/// Returns when an applied object meets its conditions, or explains why it does not.
pub async fn until_ready(
    cluster: &Cluster,
    spec: &Spec<'_>,
    object: &Object,
    context: &dyn ApplyContext,
) -> Result<(), ApplyFailure> {
    let reference = spec.known_reference()?;
    let conditions = WaitConditions::of(spec.stored);
    if conditions.is_empty() {
        return Ok(());
    }
    let Some(live) = fetch_any(cluster, reference, &reference.version).await? else {
        let detail = format!(
            "{reference} was deleted before it was seen to be ready. {}",
            advice(spec, reference)
        );
        return Err(not_ready(&detail));
    };
    let operation = if PrivateData::read(&object.private).updated {
        "update"
    } else {
        "create"
    };
    let mut waiter = Waiter::new(context, spec.timeout(operation));
    let mut tracker = Tracker::new(cluster, reference, live);
    let stuck_after = stuck_after(spec.stored.text("timeouts.stuck"));
    let detail = match follow(&mut tracker, &conditions, stuck_after, &mut waiter).await {
        WaitOutcome::Ready => return Ok(()),
        WaitOutcome::ClusterLost(error) => return Err(error.into()),
        WaitOutcome::Failed(why) => format!("{reference} is not going to be ready: {why}."),
        WaitOutcome::TimedOut(state) => {
            let way_out = way_out(spec, reference, operation);
            format!(
                "{}, {reference} is still {state}. {way_out}",
                waiter.after()
            )
        }
        WaitOutcome::Interrupted => {
            let detail = format!(
                "{}, {reference} was not ready. {}",
                waiter.after(),
                advice(spec, reference)
            );
            return Err(not_ready(&detail));
        }
    };
    let findings = report::about(cluster, &tracker.object).await.paragraphs;
    Err(not_ready(&format!(
        "{detail}{findings}\n\n{}",
        advice(spec, reference)
    )))
}

/// How to get past a wait that has timed out, in the words of the object's type of block.
fn way_out(spec: &Spec, reference: &Reference, operation: &str) -> String {
    let setting = if spec.is_from_block() {
        "a `wait` block".to_owned()
    } else {
        let kind = &reference.kind.name;
        format!("a `wait_for` block with `target = {{ kind = {kind:?} }}`")
    };
    format!(
        "If it needs longer, raise `{operation}` in `timeouts`. If it is not meant to be waited \
         for, set only `rollout = false` in {setting}."
    )
}

fn advice(spec: &Spec, reference: &Reference) -> &'static str {
    match reference.kind.built_in() {
        _ if spec.stored.get("hook").is_some() => {
            "The next apply runs this hook again, or waits for it if it is still running."
        }
        "Job" => "The next apply looks at it again. To run it anew, change it or use -replace.",
        _ => {
            "It stays applied, unless `on_failure` takes it back, and the next apply waits for it again."
        }
    }
}

/// The limit that a block's `timeouts.stuck` sets.
pub fn stuck_after(setting: Option<&str>) -> Duration {
    setting.and_then(parse_duration).unwrap_or(STUCK_AFTER)
}

/// How a wait for readiness ended.
pub enum WaitOutcome {
    Ready,
    /// It will never be ready. This holds a clause that says why.
    Failed(String),
    /// The time is up. This holds its last state, such as "waiting for it to complete".
    TimedOut(String),
    Interrupted,
    /// The cluster went down, and has not come back.
    ClusterLost(Diagnostic),
}

/// Follows an object until it meets the conditions, or until there is no point in waiting on.
pub async fn follow(
    tracker: &mut Tracker<'_>,
    conditions: &WaitConditions,
    stuck_after: Duration,
    waiter: &mut Waiter<'_>,
) -> WaitOutcome {
    let mut inspector = Inspector::new(tracker.cluster, stuck_after);
    let mut expectation = expectation(tracker.cluster, tracker.reference, &tracker.object).await;
    loop {
        if expectation == Expectation::Conditions
            && waiter.elapsed() > FIRST_STATUS_LIMIT.min(waiter.limit / 2)
        {
            expectation = Expectation::Nothing;
        }
        let readiness = conditions.evaluate(&tracker.object, expectation);
        let state = match &readiness {
            ReadyState::Ready
                if !conditions.follows_rule || inspector.is_stable(&tracker.object).await =>
            {
                return WaitOutcome::Ready;
            }
            ReadyState::Failed(why) => return WaitOutcome::Failed(why.clone()),
            _ if tracker.is_gone => return WaitOutcome::Failed("it has been deleted".to_owned()),
            ReadyState::Ready => "waiting to see that it stays ready".to_owned(),
            ReadyState::Pending(what) | ReadyState::Stalled(what) => {
                if let Some(why) = inspector.lasting_problem(&tracker.object, &readiness).await {
                    return WaitOutcome::Failed(why);
                }
                let problem = inspector
                    .problem()
                    .filter(|problem| !problem.contains(what));
                format!(
                    "waiting for {what}{}",
                    problem
                        .map(|problem| format!("; {problem}"))
                        .unwrap_or_default()
                )
            }
        };
        if let Err(error) = tracker.cluster.check_not_lost() {
            return WaitOutcome::ClusterLost(error);
        }
        let state = tracker.with_outage(state);
        if !waiter.pause_until(&state, tracker.next_change()).await {
            return match readiness {
                _ if waiter.was_interrupted() => WaitOutcome::Interrupted,
                ReadyState::Ready => WaitOutcome::Ready,
                _ => WaitOutcome::TimedOut(state),
            };
        }
        tracker.catch_up().await;
    }
}

/// Asks the object's CRD or StorageClass what its readiness will look like.
async fn expectation(cluster: &Cluster, reference: &Reference, object: &Value) -> Expectation {
    if !reference.kind.is_built_in()
        && let Ok(Some(resource)) = cluster
            .discovery
            .resolve(&reference.kind, &reference.version)
            .await
        && let Some(definition) = cluster.discovery.cached_definition(&resource).await
    {
        return Expectation::from_definition(&definition, &reference.version);
    }
    // The server has filled in the default class.
    let class = object
        .text("spec.storageClassName")
        .filter(|name| !name.is_empty());
    let (Some(name), "PersistentVolumeClaim") = (class, reference.kind.built_in()) else {
        return Expectation::Nothing;
    };
    let kind = GroupKind::new("storage.k8s.io", "StorageClass");
    let class = Reference {
        kind,
        name: name.to_owned(),
        ..Reference::default()
    };
    match fetch_any(cluster, &class, "v1").await {
        Ok(class) => class
            .map(|class| Expectation::from_storage_class(&class.whole))
            .unwrap_or_default(),
        // Waiting for a claim that may bind late could last for ever.
        Err(_) => Expectation::LateBinding,
    }
}

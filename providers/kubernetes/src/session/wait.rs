//! Waits for an object to be ready, or gone.

use std::time::{Duration, Instant};

use groundplan_sdk::provider::{ApplyContext, ApplyFailure, Effect, FailureClass, Object};
use groundplan_sdk::{Diagnostic, Fields, Value};
use regex::Regex;

use super::guard::fetch_any;
use super::record::Notes;
use crate::api::{Cluster, Snapshot};
use crate::diff::fields::{FieldPath, scalar_text};
use crate::manifest::reference::{Kind, Reference};
use crate::manifest::spec::Spec;
use crate::tree::Tree;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Paces a loop that has a deadline and that the user can interrupt.
pub struct Patience<'a> {
    context: &'a dyn ApplyContext,
    start: Instant,
    limit: Duration,
    pause: Duration,
    reported: String,
}

impl<'a> Patience<'a> {
    pub fn new(context: &'a dyn ApplyContext, limit: Duration) -> Self {
        Self { context, start: Instant::now(), limit, pause: FIRST_PAUSE, reported: String::new() }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// False when it is time to give up.
    pub async fn pause(&mut self, reason: &str) -> bool {
        let left = self.limit.saturating_sub(self.elapsed());
        if self.elapsed() > Duration::from_secs(1) && reason != self.reported {
            self.context.progress(reason);
            reason.clone_into(&mut self.reported);
        }
        let pause = self.pause.min(left);
        self.pause = self.pause.mul_f64(1.5).min(LONGEST_PAUSE);
        tokio::select! {
            () = tokio::time::sleep(pause) => !left.is_zero(),
            () = self.context.cancelled() => false,
        }
    }

    fn gave_up(&self, summary: &str, reference: &Reference, state: &str) -> ApplyFailure {
        let detail = format!("After {} seconds, {reference} is still {state}.", self.elapsed().as_secs());
        application_failure(Diagnostic::error(summary, detail))
    }
}

fn application_failure(error: Diagnostic) -> ApplyFailure {
    ApplyFailure { class: FailureClass::Application, ..ApplyFailure::new(error, Effect::Nothing) }
}

pub async fn until_gone(
    cluster: &Cluster,
    reference: &Reference,
    old: &Snapshot,
    patience: &mut Patience<'_>,
) -> Result<(), ApplyFailure> {
    while let Some(live) =
        fetch_any(cluster, reference, old.version()).await?.filter(|live| live.uid == old.uid)
    {
        let state = what_holds_back(&live.whole);
        if !patience.pause(&state).await {
            let advice = "Whatever should finish the deletion has to be running; finalizers are never removed by force";
            return Err(patience.gave_up("Object is not gone yet", reference, &format!("{state}. {advice}")));
        }
    }
    Ok(())
}

fn what_holds_back(object: &Value) -> String {
    let finalizers =
        ["metadata.finalizers", "spec.finalizers"].into_iter().flat_map(|field| object.items(field));
    let finalizers: Vec<&str> = finalizers.filter_map(Value::as_str).collect();
    if finalizers.is_empty() {
        return "terminating".to_owned();
    }
    // A Namespace says what is left in it.
    let explains = |condition: &&Value| {
        object.text("kind") == Some("Namespace") && condition.text("status") == Some("True")
    };
    let reasons =
        object.items("status.conditions").iter().filter(explains).filter_map(|each| each.text("message"));
    reasons.fold(format!("held by the finalizers {}", finalizers.join(", ")), |text, reason| {
        format!("{text}; {reason}")
    })
}

fn is_definition(manifest: &Value) -> bool {
    Kind::of(manifest).is_some_and(|(kind, _)| kind.built_in() == "CustomResourceDefinition")
}

pub fn has_conditions(spec: &Value) -> bool {
    spec.get("manifest").is_some_and(is_definition)
        || spec.get("wait").is_some_and(|wait| wait.as_fields().is_some())
}

pub async fn until_ready(
    cluster: &Cluster,
    spec: &Spec<'_>,
    object: &Object,
    context: &dyn ApplyContext,
) -> Result<(), ApplyFailure> {
    let reference = spec.known_reference()?;
    let operation = if Notes::read(&object.private).updated { "update" } else { "create" };
    let mut patience = Patience::new(context, spec.timeout(operation));
    loop {
        let Some(live) = fetch_any(cluster, reference, &reference.version).await? else {
            let detail = format!("{reference} was deleted before it was ready.");
            return Err(application_failure(Diagnostic::error("Object is not ready", detail)));
        };
        let Some(lacking) = lacks(&live.whole, spec.stored.get("wait").unwrap_or(&Value::NULL)) else {
            return Ok(());
        };
        if let Some(clash) =
            condition(&live.whole, "NamesAccepted", "False").filter(|_| is_definition(&live.whole))
        {
            let detail =
                format!("The names of {reference} are taken: {}.", clash.text("message").unwrap_or_default());
            return Err(application_failure(Diagnostic::error("Object is not ready", detail)));
        }
        let state = format!("waiting for {lacking}");
        if !patience.pause(&state).await {
            return Err(patience.gave_up("Object is not ready", reference, &state));
        }
    }
}

/// A condition that is known to be about an earlier generation does not count.
fn condition<'a>(object: &'a Value, name: &str, status: &str) -> Option<&'a Value> {
    let is_current = |each: &Value| {
        each.get("observedGeneration").is_none_or(|seen| Some(seen) == object.dig("metadata.generation"))
    };
    let mut conditions = object.items("status.conditions").iter();
    conditions.find(|each| {
        each.text("type") == Some(name) && each.text("status") == Some(status) && is_current(each)
    })
}

/// The first thing that the object has yet to reach.
fn lacks(object: &Value, wait: &Value) -> Option<String> {
    let asked = wait.items("condition").iter().filter_map(|each| each.text("type").zip(each.text("status")));
    let mut conditions = is_definition(object).then_some(("Established", "True")).into_iter().chain(asked);
    if let Some((name, status)) = conditions.find(|(name, status)| condition(object, name, status).is_none())
    {
        return Some(format!("the condition {name} to be {status}"));
    }
    if wait.is_true("rollout") && !has_rolled_out(object) {
        return Some("the rollout".to_owned());
    }
    let mut fields = wait.get("fields").and_then(Value::as_fields).into_iter().flat_map(Fields::iter);
    let unmet =
        fields.find(|(field, pattern)| !field_matches(object, field, pattern.as_str().unwrap_or("*")));
    unmet.map(|(field, _)| format!("{field} to match its pattern"))
}

fn field_matches(object: &Value, field: &str, pattern: &str) -> bool {
    let found = field.parse::<FieldPath>().map(|path| path.select(object)).unwrap_or_default();
    let matches = |value: &Value| {
        Regex::new(pattern).is_ok_and(|regex| scalar_text(value).is_some_and(|text| regex.is_match(&text)))
    };
    !found.is_empty() && (pattern == "*" || found.iter().all(|(_, value)| matches(value)))
}

fn has_rolled_out(workload: &Value) -> bool {
    let number = |field: &str| workload.dig(field).and_then(Value::as_i64).unwrap_or(0);
    let wanted = number("spec.replicas");
    let is_complete = match workload.text("kind") {
        Some("DaemonSet") => ["status.updatedNumberScheduled", "status.numberAvailable"]
            .into_iter()
            .all(|field| number(field) >= number("status.desiredNumberScheduled")),
        Some("StatefulSet") => {
            let held_back = number("spec.updateStrategy.rollingUpdate.partition");
            number("status.readyReplicas") >= wanted && number("status.updatedReplicas") >= wanted - held_back
        }
        _ => ["status.replicas", "status.updatedReplicas", "status.availableReplicas"]
            .into_iter()
            .all(|field| number(field) == wanted),
    };
    is_complete && number("status.observedGeneration") >= number("metadata.generation")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::yaml;

    #[test]
    fn a_rollout_is_over_only_for_the_current_generation_and_without_old_pods() {
        let deployment = |status: &str| {
            yaml(&format!(
                "{{kind: Deployment, metadata: {{generation: 2}}, spec: {{replicas: 2}}, status: {{{status}}}}}"
            ))
        };
        assert!(has_rolled_out(&deployment(
            "observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2"
        )));
        assert!(!has_rolled_out(&deployment(
            "observedGeneration: 1, replicas: 2, updatedReplicas: 2, availableReplicas: 2"
        )));
        assert!(!has_rolled_out(&deployment(
            "observedGeneration: 2, replicas: 3, updatedReplicas: 2, availableReplicas: 2"
        )));
    }
}

//! What someone would look up next about an object that does not work: events and logs.
//!
//! Whatever cannot be read is left out, since the failure itself is what matters.

use groundplan_core::Value;

use super::status::{built_in, condition_with_status, count, explanation, text};
use super::{pods, problems};
use crate::api::{ApiError, Call, Cluster, Selector, escape};
use crate::object::reference::GroupKind;
use crate::tree::Tree;

const EVENTS_SHOWN: usize = 6;
const LOG_LINES: usize = 20;
const LOG_BYTES: usize = 256 * 1024;
const LONGEST_LINE: usize = 400;

/// Lists objects, or gives none if that fails.
async fn list(cluster: &Cluster, kind: &GroupKind, selector: Selector<'_>) -> Vec<Value> {
    cluster.query(kind, selector).await.unwrap_or_default()
}

/// The events about the object with this UID.
pub(super) async fn events(cluster: &Cluster, namespace: Option<&str>, uid: &str) -> Vec<Value> {
    let fields = format!("involvedObject.uid={uid}");
    let selector = Selector::by_fields(namespace.or(Some("default")), &fields);
    list(cluster, &GroupKind::new("", "Event"), selector).await
}

/// The workload's ReplicaSet if it has one, and the pods that hold it up.
async fn owner_and_pods(cluster: &Cluster, object: &Value) -> (Option<Value>, Vec<Value>) {
    let terms: Vec<String> = object
        .entries("spec.selector.matchLabels")
        .map(|(key, value)| format!("{key}={}", text(value, "")))
        .collect();
    let labels = terms.join(",");
    let selector = Selector::by_labels(object.text("metadata.namespace"), &labels);
    let set = match built_in(object) {
        "Pod" => return (None, vec![object.clone()]),
        "Deployment" => {
            let sets = list(cluster, &GroupKind::new("apps", "ReplicaSet"), selector).await;
            pods::current_set(object, sets.iter()).cloned()
        }
        _ if GroupKind::of(object).is_some_and(|(kind, _)| kind.pod_spec().is_some()) => None,
        _ => return (None, Vec::new()),
    };
    let all = list(cluster, &GroupKind::new("", "Pod"), selector).await;
    let pods = pods::of(set.as_ref().unwrap_or(object), all.iter());
    (set, pods)
}

/// What can be found out about an object that is not ready.
pub struct Diagnosis {
    /// A clause that says what is wrong with its worst pod, if that pod's status says.
    pub cause: Option<String>,
    /// Its events and a log. Each paragraph starts with an empty line.
    pub paragraphs: String,
}

/// Looks up an object's pods, events and logs.
pub async fn about(cluster: &Cluster, object: &Value) -> Diagnosis {
    let (set, pods) = owner_and_pods(cluster, object).await;
    let problems = problems::find(object, &pods, &[]);
    let has_problem = |pod: &&Value| {
        problems
            .iter()
            .any(|problem| problem.subject == text(pod, "metadata.uid"))
    };
    let is_unready = |pod: &&Value| {
        condition_with_status(pod, "Ready", "True").is_none()
            && text(pod, "status.phase") != "Succeeded"
    };
    // A Job's pod that hangs still counts as ready, so its newest pod is shown if none is unready.
    let hanging = || {
        pods.first()
            .filter(|_| matches!(built_in(object), "Job" | "Pod"))
    };
    let worst = pods
        .iter()
        .find(has_problem)
        .or(pods.iter().find(is_unready))
        .or_else(hanging);
    let mut subjects: Vec<&Value> = [Some(object), set.as_ref(), worst]
        .into_iter()
        .flatten()
        .collect();
    subjects.dedup_by_key(|subject| subject.text("metadata.uid"));
    let mut paragraphs = warnings(cluster, &subjects).await;
    if let Some(pod) = worst {
        paragraphs += &logs(cluster, pod).await;
    }
    let end = worst
        .and_then(|pod| pod.get("status"))
        .map(explanation)
        .filter(|reason| !reason.is_empty());
    Diagnosis {
        cause: problems
            .into_iter()
            .next()
            .map(|problem| problem.text)
            .or(end),
        paragraphs,
    }
}

async fn warnings(cluster: &Cluster, subjects: &[&Value]) -> String {
    let mut found = Vec::new();
    for subject in subjects {
        let all = events(
            cluster,
            subject.text("metadata.namespace"),
            text(subject, "metadata.uid"),
        )
        .await;
        // A claim reports why it is pending in events of the type Normal.
        let is_claim = built_in(subject) == "PersistentVolumeClaim";
        found.extend(
            all.into_iter()
                .filter(|event| is_claim || text(event, "type") == "Warning"),
        );
    }
    found.sort_by(|left, right| problems::last_seen(left).cmp(problems::last_seen(right)));
    let lines = found[found.len().saturating_sub(EVENTS_SHOWN)..]
        .iter()
        .map(|event| {
            let kind = text(event, "involvedObject.kind");
            let name = text(event, "involvedObject.name");
            let times = match count(event, "count") {
                ..=1 => String::new(),
                times => format!(" ({times} times)"),
            };
            format!("{kind} {name}: {}{times}", explanation(event))
        });
    paragraph(cluster, "Events", &lines.collect::<Vec<_>>().join("\n"))
}

/// The last lines of the container that failed, or else of the first that is not ready.
pub async fn logs(cluster: &Cluster, pod: &Value) -> String {
    let containers = || problems::containers(pod);
    let is_running = |container: &&Value| container.dig("state.running").is_some();
    let chosen = containers()
        .find(|container| problems::last_exit(container).is_some())
        .or(containers()
            .filter(is_running)
            .find(|container| !container.is_true("ready")))
        .or(containers().find(is_running))
        .or(containers()
            .filter(|container| container.dig("state.terminated").is_some())
            .last());
    let Some(container) = chosen else {
        return String::new();
    };
    let name = text(container, "name");
    let pod_name = text(pod, "metadata.name");
    let path = format!(
        "/api/v1/namespaces/{}/pods/{}/log?container={}&tailLines={LOG_LINES}&limitBytes={LOG_BYTES}",
        escape(text(pod, "metadata.namespace")),
        escape(pod_name),
        escape(name)
    );
    let lines = match tail(cluster, &path).await {
        // An empty log may be that of a container which has just restarted, so try the one before.
        Ok(lines) if lines.is_empty() => tail(cluster, &format!("{path}&previous=true"))
            .await
            .unwrap_or_default(),
        Ok(lines) => lines,
        Err(reason) => format!("(not available: {reason})"),
    };
    let exit = problems::last_exit(container)
        .map(|exit| format!(", which {}", problems::describe_exit(exit)));
    let title = format!(
        "Log of container {name} of pod {pod_name}{}",
        exit.unwrap_or_default()
    );
    let body = if lines.is_empty() { "(empty)" } else { &lines };
    paragraph(cluster, &title, body)
}

async fn tail(cluster: &Cluster, path: &str) -> Result<String, ApiError> {
    let call = Call {
        accept: "*/*",
        retries_outages: false,
        ..Call::get(path.to_owned())
    };
    let mut log = cluster.client.send(&call).await?.body;
    // The server may have cut the last line, and half a secret would not be masked.
    if log.len() >= LOG_BYTES {
        log.truncate(log.rfind('\n').unwrap_or(0));
    }
    // What kubelet answers when the container has just been removed.
    Ok(if log.starts_with("unable to retrieve container logs") {
        String::new()
    } else {
        log
    })
}

/// An indented paragraph under a title, or nothing if `body` is empty.
fn paragraph(cluster: &Cluster, title: &str, body: &str) -> String {
    if body.is_empty() {
        return String::new();
    }
    let mut text = format!("\n\n{title}:");
    // A secret is found only while it is whole, so this comes before lines are indented and cut.
    for line in cluster.workspace.redactor.mask(body).lines() {
        let end = line.floor_char_boundary(LONGEST_LINE);
        let ellipsis = if end < line.len() { "…" } else { "" };
        text += &format!("\n  {}{ellipsis}", &line[..end]);
    }
    text
}

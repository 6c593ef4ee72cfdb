//! What `status` and `state history` both say about a run.

use groundplan_state::{Change, Phase, Run};
use serde_json::{Value as Json, json};

pub fn phase(run: &Run) -> &'static str {
    match run.phase {
        Phase::InProgress => "in progress",
        Phase::Succeeded => "succeeded",
        Phase::Failed => "failed",
        Phase::Cancelled => "cancelled",
        Phase::Interrupted => "interrupted (its process died, or lost the lock or the backend)",
    }
}

/// Such as `2 added, 1 removed`.
pub fn counts(run: &Run) -> String {
    let mut parts = Vec::new();
    for (change, count) in &run.counts {
        let verb = match change {
            Change::Added => "added",
            Change::Changed => "changed",
            Change::Moved => "moved",
            Change::Removed => "removed",
        };
        parts.push(format!("{count} {verb}"));
    }
    if parts.is_empty() {
        "no object changed".to_owned()
    } else {
        parts.join(", ")
    }
}

/// The commit and the plan that a run came from, as far as they are known.
pub fn origin(run: &Run) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(commit) = &run.start.commit {
        parts.push(format!("commit {commit}"));
    }
    if let Some(number) = run.start.pull_request {
        parts.push(format!("pull request {number}"));
    }
    if let Some(serial) = run.start.returns_to {
        parts.push(format!("back to serial {serial}"));
    }
    if let Some(digest) = run.start.plan_digest {
        parts.push(format!("plan digest {digest}"));
    }
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// The lines that say which run it was. `or_earlier` is for the oldest one that is kept.
pub fn heading(run: &Run, or_earlier: bool) -> Vec<String> {
    let start = &run.start;
    let mut lines = vec![format!(
        "Serial {}{}  {:.0}  {} by {}: {}",
        run.serial,
        if or_earlier { " or earlier" } else { "" },
        start.at,
        start.command,
        start.who,
        phase(run)
    )];
    lines.extend(origin(run).map(|origin| format!("  {origin}")));
    lines
}

/// Who ran it, when, and from what.
pub fn attribution_json(run: &Run) -> Json {
    json!({
        "serial": run.serial,
        "command": run.start.command,
        "who": run.start.who,
        "started": run.start.at,
        "ended": run.ended,
        "phase": run.phase,
        "commit": run.start.commit,
        "pull_request": run.start.pull_request,
        "returns_to": run.start.returns_to,
        "plan_digest": run.start.plan_digest,
    })
}

pub fn to_json(run: &Run) -> Json {
    let changes: Json = run
        .changes
        .iter()
        .map(|(change, address)| json!({ "change": change, "address": address }))
        .collect();
    let mut json = attribution_json(run);
    json["counts"] = json!(run.counts);
    json["first_changes"] = changes;
    json["failures"] = json!(run.failures);
    json
}

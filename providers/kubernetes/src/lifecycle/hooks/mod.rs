//! The life cycle of a chart's hooks that are run.
//!
//! The record of such a hook says that it has run, whatever has become of its object since. The
//! hooks of a delete event share one record, whose deletion runs them.

mod run;

use groundplan_core::{Result, Value};
use groundplan_sdk::{
    Live, Note, NoteKind, Object, PlanRequest, Planned, PlannedAction, PlannedDelete, Preview,
    ReadRequest, Reading,
};
use serde::{Deserialize, Serialize};

pub use self::run::{apply, delete};
use super::{ChartMemo, ManagedCluster, PrivateData, plan};
use crate::manifest::spec::SpecForm;
use crate::object::reference::Reference;
use crate::tree::Tree;

/// The `hook` of a spec. Beside these, it has the objects to delete once it has run, as `cleanup`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hook {
    /// Such as `pre-upgrade`.
    pub event: String,
    /// The revision that it runs for. It is 0 if it belongs to none.
    pub revision: u32,
    /// It has run before the release's objects, and this is its run after them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_repeat: bool,
}

impl Hook {
    pub fn new(event: &str, revision: u32) -> Self {
        Self {
            event: event.to_owned(),
            revision,
            is_repeat: false,
        }
    }

    pub fn of(spec: &Value) -> Option<Self> {
        serde_json::from_value(spec.get("hook")?.reveal_json()).ok()
    }

    pub fn to_value(&self) -> Value {
        Value::from_json(&serde_json::to_value(self).unwrap_or_default())
    }

    pub fn is_for_deletion(&self) -> bool {
        self.event.ends_with("-delete")
    }
}

pub fn has_delete_policy(hook: &Value, policy: &str) -> bool {
    let policies = hook
        .annotation("helm.sh/hook-delete-policy")
        .unwrap_or_default();
    policies
        .split(',')
        .any(|it| it.trim().eq_ignore_ascii_case(policy))
}

/// The reading of a hook, which is its record. It is `None` for any other object.
pub fn reading(request: &ReadRequest<'_>) -> Option<Reading> {
    request
        .spec
        .or(request.prior.map(|it| &it.spec))?
        .get("hook")?;
    Some(request.prior.map_or(Reading::Absent, |prior| {
        Reading::Present(Live {
            attributes: prior.attributes.clone(),
            watched: prior.watched.clone(),
            detail: None,
        })
    }))
}

fn note(text: String) -> Note {
    Note {
        kind: NoteKind::Hook,
        text,
    }
}

fn names(hooks: &[Value]) -> String {
    let references = hooks.iter().filter_map(Reference::of);
    Vec::from_iter(references.map(|it| it.to_string())).join(", ")
}

pub async fn plan(
    managed: &ManagedCluster,
    hook: &Hook,
    request: &PlanRequest<'_>,
) -> Result<Planned> {
    let spec = &request.desired.spec;
    let prior = request.prior.filter(|_| !request.replace);
    let before = prior
        .map(|it| it.spec.cloned_at("manifest"))
        .unwrap_or_default();
    let after = spec.cloned_at("manifest");
    let is_done = prior.is_some_and(|prior| match Hook::of(&prior.spec) {
        _ if hook.is_for_deletion() => {
            after.is_wholly_known() && is_same_but_for_secrets(&before, &after)
        }
        earlier => {
            hook.revision == 0
                || (earlier.as_ref() == Some(hook) && !is_started_anew(hook, prior, request))
        }
    });
    let mut planned = Planned {
        attributes: spec.clone(),
        ..Planned::default()
    };
    if is_done {
        return Ok(planned);
    }
    if hook.is_for_deletion() {
        let text = format!(
            "Nothing runs now. These {} hooks are kept for when the release is removed.",
            hook.event
        );
        planned.private = PrivateData::default().to_private();
        planned.notes = vec![Note {
            kind: NoteKind::Information,
            text,
        }];
    } else {
        let is_read = !matches!(request.reading, Reading::Unread);
        let anew = PlanRequest {
            prior: None,
            reading: if is_read {
                &Reading::Absent
            } else {
                &Reading::Unread
            },
            replace: true,
            ..*request
        };
        planned = plan::plan(managed, SpecForm::Normalized, &anew).await?;
        planned.notes = vec![note(format!("It runs as a {} hook.", hook.event))];
    }
    planned.action = if prior.is_some() {
        PlannedAction::Update
    } else {
        PlannedAction::Create
    };
    planned.preview = Some(Preview { before, after });
    Ok(planned)
}

/// Whether the hook's install has failed, and is now tried with other inputs.
fn is_started_anew(hook: &Hook, prior: &Object, request: &PlanRequest<'_>) -> bool {
    let wanted = ChartMemo::deserialize(&request.desired.private).unwrap_or_default();
    let earlier = PrivateData::read(&prior.private).chart;
    hook.revision == wanted.revision && earlier.is_some_and(|it| it.inputs != wanted.inputs)
}

/// A delete hook cannot be given its secrets, so a change to one changes nothing.
fn is_same_but_for_secrets(left: &Value, right: &Value) -> bool {
    let public = |it: &Value| {
        it.rewrite(&mut |part| (part.is_sensitive() || part.is_withheld()).then_some(Value::NULL))
    };
    public(left) == public(right)
}

/// Whether the delete hooks of a record can run. State does not hold their secrets.
fn can_run(hooks: &[Value]) -> bool {
    !hooks
        .iter()
        .any(|hook| hook.any(&|part| part.is_sensitive() || part.is_withheld()))
}

pub fn plan_delete(hook: &Hook, prior: &Object) -> PlannedDelete {
    let hooks = prior.spec.items("manifest.items");
    let text = if can_run(hooks) {
        format!(
            "These run as {} hooks, in this order: {}.",
            hook.event,
            names(hooks)
        )
    } else {
        format!(
            "These {} hooks do not run, because state does not hold their secrets: {}.",
            hook.event,
            names(hooks)
        )
    };
    PlannedDelete {
        preview: Some(prior.spec.cloned_at("manifest")),
        notes: Vec::from_iter((!hooks.is_empty()).then(|| note(text))),
        ..PlannedDelete::default()
    }
}

//! A plan in Terraform's format 1.2.

use groundplan_core::{Address, Value};
use groundplan_model::{Action, Change, Drift, OutputChange, OutputValue, Plan, PlanMode, Reason};
use serde_json::{Map, Value as Json, json};

use super::state::{
    self, ProviderSource, Resource, identification, module_address, without_deposed_key,
};
use super::values::{known, sensitive_mask, unknown_mask, unless_empty, without_nulls};
use super::versions::{TERRAFORM_VERSION, VERSION};

/// What `show -json` prints for a plan.
pub fn plan_json(plan: &Plan, source_of: ProviderSource) -> Json {
    let variables = plan
        .variables
        .iter()
        .map(|(name, value)| (name.clone(), json!({ "value": known(value) })));
    let drift = plan
        .drift
        .iter()
        .map(|drift| resource_drift(drift, source_of));
    let changes = plan
        .changes
        .iter()
        .filter(|change| plan.mode != PlanMode::RefreshOnly || change.is_visible())
        .map(|change| resource_change(change, source_of));
    let outputs = plan
        .outputs
        .iter()
        .map(|output| (output.name.clone(), output_change(output)));
    let timestamp = plan.created.strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    Json::Object(without_nulls([
        ("format_version", "1.2".into()),
        ("terraform_version", TERRAFORM_VERSION.into()),
        ("groundplan_version", VERSION.into()),
        ("digest", plan.digest.to_string().into()),
        (
            "holds",
            unless_empty(plan.holds.iter().map(crate::hold_json).collect()),
        ),
        ("rollback", json!(plan.rollback)),
        ("policy", json!(plan.policy)),
        (
            "rolls_back_on_failure",
            unless_empty(json!(plan.rolls_back_on_failure)),
        ),
        ("variables", unless_empty(Json::Object(variables.collect()))),
        ("planned_values", planned_values(plan, source_of)),
        ("resource_drift", unless_empty(drift.collect())),
        ("resource_changes", unless_empty(changes.collect())),
        (
            "output_changes",
            unless_empty(Json::Object(outputs.collect())),
        ),
        ("prior_state", prior_state(plan, source_of)),
        ("configuration", plan.configuration.clone()),
        ("timestamp", timestamp.into()),
        ("applyable", plan.has_changes().into()),
        ("complete", (!plan.partial).into()),
        ("errored", false.into()),
    ]))
}

/// The attributes before the change. A plan holds those of an unchanged object only once.
fn before(change: &Change) -> &Value {
    if change.action == Action::NoOp {
        &change.after
    } else {
        &change.before
    }
}

/// The objects that exist on one side of the plan.
fn resources<'a>(
    plan: &'a Plan,
    side: fn(&Change) -> &Value,
    source_of: ProviderSource,
) -> Vec<Resource<'a>> {
    plan.changes
        .iter()
        .filter(|change| !side(change).is_null())
        .map(|change| Resource {
            address: &change.address,
            provider: source_of(&change.provider),
            attributes: side(change),
        })
        .collect()
}

/// The outputs that exist on one side of the plan.
fn outputs(
    plan: &Plan,
    side: fn(&OutputChange) -> &Option<OutputValue>,
) -> Vec<(&str, &OutputValue)> {
    plan.outputs
        .iter()
        .filter_map(|output| Some((output.name.as_str(), side(output).as_ref()?)))
        .collect()
}

fn planned_values(plan: &Plan, source_of: ProviderSource) -> Json {
    let resources = resources(plan, |change| &change.after, source_of);
    state::values(resources, outputs(plan, |output| &output.after))
}

fn prior_state(plan: &Plan, source_of: ProviderSource) -> Json {
    let mut resources = resources(plan, before, source_of);
    for data in &plan.data {
        resources.push(Resource {
            address: &data.address,
            provider: source_of(&data.provider),
            attributes: &data.value,
        });
    }
    let outputs = outputs(plan, |output| &output.before);
    if resources.is_empty() && outputs.is_empty() {
        return Json::Null;
    }
    state::state(resources, outputs)
}

fn resource_change(change: &Change, source_of: ProviderSource) -> Json {
    let mut sides = sides(change.action, before(change), &change.after);
    sides.extend(without_nulls([
        ("replace_paths", unless_empty(json!(change.replace_paths))),
        ("importing", importing(change)),
    ]));
    let previous_address = change.moved_from.as_ref().map(without_deposed_key);
    let mut json = entry(&change.address, &source_of(&change.provider), sides);
    json.extend(without_nulls([
        ("previous_address", previous_address.into()),
        ("action_reason", action_reason(change).into()),
    ]));
    Json::Object(json)
}

/// The member `importing`, which is null unless the change imports its object.
pub fn importing(change: &Change) -> Json {
    match &change.importing {
        Some(id) => json!({ "id": id }),
        None => Json::Null,
    }
}

fn resource_drift(drift: &Drift, source_of: ProviderSource) -> Json {
    let action = if drift.after.is_null() {
        Action::Delete
    } else {
        Action::Update
    };
    let sides = sides(action, &drift.before, &drift.after);
    Json::Object(entry(&drift.address, &source_of(&drift.provider), sides))
}

fn entry(address: &Address, provider: &str, change: Map<String, Json>) -> Map<String, Json> {
    let mut json = identification(address, provider);
    json.extend(without_nulls([
        ("module_address", module_address(&address.module)),
        ("deposed", address.deposed.as_deref().into()),
        ("change", Json::Object(change)),
    ]));
    json
}

fn sides(action: Action, before: &Value, after: &Value) -> Map<String, Json> {
    let after_unknown = if after.is_wholly_known() {
        json!({})
    } else {
        unknown_mask(after)
    };
    let members = [
        ("actions", actions(action).into()),
        ("before", known(before)),
        ("after", known(after)),
        ("after_unknown", after_unknown),
        ("before_sensitive", sensitive_mask(before)),
        ("after_sensitive", sensitive_mask(after)),
    ];
    members
        .into_iter()
        .map(|(key, json)| (key.to_owned(), json))
        .collect()
}

fn output_change(output: &OutputChange) -> Json {
    // An output that is sensitive on either side is hidden on both.
    let is_sensitive = |side: &Option<OutputValue>| side.as_ref().is_some_and(|it| it.sensitive);
    let sensitive = is_sensitive(&output.before) || is_sensitive(&output.after);
    let value_of = |side: &Option<OutputValue>| {
        let value = side.as_ref().map(|side| side.value.clone());
        value.unwrap_or_default().sensitive_if(sensitive)
    };
    let before = value_of(&output.before);
    let after = value_of(&output.after);
    let after_unknown = if after.is_wholly_known() {
        false.into()
    } else {
        unknown_mask(&after)
    };
    let mut json = json!({
        "actions": actions(output.action()),
        "before": known(&before),
        "after_unknown": after_unknown,
        "before_sensitive": sensitive,
        "after_sensitive": sensitive,
    });
    if !after.is_unknown() {
        json["after"] = known(&after);
    }
    json
}

fn actions(action: Action) -> &'static [&'static str] {
    match action {
        Action::NoOp => &["no-op"],
        Action::Create => &["create"],
        Action::Read => &["read"],
        Action::Update => &["update"],
        Action::DeleteThenCreate => &["delete", "create"],
        Action::CreateThenDelete => &["create", "delete"],
        Action::Delete => &["delete"],
        Action::Forget => &["forget"],
    }
}

/// Only the reasons that Terraform has a name for.
pub fn action_reason(change: &Change) -> Option<&'static str> {
    Some(match change.reason? {
        Reason::CannotUpdate => "replace_because_cannot_update",
        Reason::Tainted => "replace_because_tainted",
        Reason::Requested => "replace_by_request",
        Reason::Triggered => "replace_by_triggers",
        Reason::NoBlock | Reason::Removed | Reason::NotExpanded => {
            "delete_because_no_resource_config"
        }
        Reason::NoModule => "delete_because_no_module",
        Reason::CountIndex => "delete_because_count_index",
        Reason::EachKey => "delete_because_each_key",
        Reason::WrongRepetition => "delete_because_wrong_repetition",
        Reason::ConfigUnknown => "read_because_config_unknown",
        Reason::DependencyPending => "read_because_dependency_pending",
        Reason::NotReady | Reason::Protection | Reason::Kept | Reason::Container => return None,
    })
}

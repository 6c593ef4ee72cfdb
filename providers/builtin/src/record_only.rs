//! What the types share whose objects exist only as records in state.
//!
//! Such an object has an `id`, which is drawn when it is created, and one argument whose change
//! replaces it.

use groundplan_core::{Path, Result, Type, Value};
use groundplan_sdk::{
    ApplyRequest, ImportRequest, Imported, Live, Object, PlanRequest, Planned, PlannedAction,
    ReadRequest, Reading, Write,
};

use crate::block::{attribute, same_with_marks, with_attributes};

/// An object is present exactly when it has a record, and it cannot drift.
pub fn read(requests: &[ReadRequest<'_>]) -> Vec<Result<Reading>> {
    let reading = |request: &ReadRequest| match request.prior {
        Some(prior) => Reading::Present(Live {
            attributes: prior.attributes.clone(),
            ..Live::default()
        }),
        None => Reading::Absent,
    };
    requests.iter().map(reading).map(Ok).collect()
}

/// Plans a replacement if the argument `trigger` changed, and an update for any other change.
pub fn plan(request: &PlanRequest<'_>, trigger: &str) -> Planned {
    let spec = &request.desired.spec;
    let planned = |action, id| Planned {
        action,
        attributes: with_attributes(spec, [("id", id)]),
        ..Planned::default()
    };
    let Some(prior) = request.prior.filter(|_| !request.replace) else {
        return planned(PlannedAction::Create, Value::unknown(Type::String));
    };
    if attribute(&prior.spec, trigger) != attribute(spec, trigger) {
        let action = PlannedAction::Replace(vec![Path::keys([trigger])]);
        return planned(action, Value::unknown(Type::String));
    }
    let id = attribute(&prior.attributes, "id").clone();
    if same_with_marks(&prior.spec, spec) {
        planned(PlannedAction::NoOp, id)
    } else {
        planned(PlannedAction::Update, id)
    }
}

/// The id that the object keeps through this write, or `None` if the write creates it.
pub fn existing_id(request: &ApplyRequest<'_>) -> Option<Value> {
    let prior = request.prior.filter(|_| request.write != Write::Create)?;
    Some(attribute(&prior.attributes, "id").clone())
}

/// The record of an object whose attributes are its arguments and its id.
pub fn record(spec: &Value, id: Value) -> Object {
    Object {
        spec: spec.clone(),
        attributes: with_attributes(spec, [("id", id)]),
        ..Object::default()
    }
}

/// Records the object with the arguments that Terraform last applied, where its state has them.
///
/// A trigger that has changed since then still replaces the object. `computed` names the
/// attributes that are not arguments.
pub fn import(request: &ImportRequest<'_>, computed: &[&str]) -> Imported {
    let arguments = request.config.map_children(|name, configured| {
        let remembered = request.remembered.and_then(|all| all.child(&name));
        match remembered {
            Some(earlier) if earlier != configured => earlier.marked_like(configured),
            _ if configured.is_wholly_known() => configured.clone(),
            _ => Value::NULL,
        }
    });
    let as_configured = computed
        .iter()
        .filter_map(|&name| Some((name, request.config.get(name)?.clone())));
    let spec = with_attributes(&arguments, as_configured);
    Imported {
        is_shared: false,
        key: None,
        object: record(&spec, request.id.into()),
    }
}

#[cfg(test)]
mod tests {
    use groundplan_sdk::Desired;

    use super::*;

    fn spec(trigger: &str, other: Value) -> Value {
        Value::object([("triggers", trigger.into()), ("other", other)])
    }

    #[test]
    fn only_a_trigger_replaces_and_only_a_new_object_lacks_its_id() {
        let prior = record(&spec("a", "x".into()), "7".into());
        let replace = PlannedAction::Replace(vec![Path::keys(["triggers"])]);
        let secret = Value::from("x").sensitive();
        for (prior, wanted, action, id) in [
            (None, spec("a", "x".into()), PlannedAction::Create, None),
            (
                Some(&prior),
                spec("a", "x".into()),
                PlannedAction::NoOp,
                Some("7"),
            ),
            (
                Some(&prior),
                spec("a", "y".into()),
                PlannedAction::Update,
                Some("7"),
            ),
            (
                Some(&prior),
                spec("a", secret),
                PlannedAction::Update,
                Some("7"),
            ),
            (Some(&prior), spec("b", "x".into()), replace, None),
        ] {
            let request = PlanRequest {
                ignored: &[],
                desired: &Desired::new(wanted),
                prior,
                reading: &Reading::Unread,
                interrupted: false,
                replace: false,
                lineage: None,
            };
            let planned = plan(&request, "triggers");
            assert_eq!(planned.action, action);
            assert_eq!(attribute(&planned.attributes, "id").as_str(), id);
        }
    }
}

//! How a plan changes the root module's outputs.

use std::collections::BTreeMap;

use groundplan_model::{OutputChange, OutputValue, PlanMode};
use groundplan_state::State;

use crate::outputs::outputs_of;
use crate::plan::builder::PlanBuilder;
use crate::plan::context::PlanContext;
use crate::plan::walk::Walked;

/// Every output that exists before or after the apply, sorted by name.
pub(super) fn plan(
    context: &PlanContext,
    walked: &Walked,
    state: &State,
    builder: &mut PlanBuilder,
) -> Vec<OutputChange> {
    let mode = context.options.mode;
    let mut outputs = BTreeMap::new();
    for (name, before) in outputs_of(state) {
        // A partial plan does not evaluate every output, so it cannot tell that one is gone.
        let change = OutputChange {
            name: name.clone(),
            after: context.options.is_partial().then(|| before.clone()),
            before: Some(before),
        };
        outputs.insert(name, change);
    }

    for (item, name) in context.project.outputs() {
        if mode == PlanMode::Destroy || !walked.evaluated[item] {
            if let Some(output) = outputs
                .get_mut(name)
                .filter(|_| context.rollback().is_some())
            {
                output.after = output.before.clone();
            }
            continue;
        }
        let Some((value, sensitive)) = walked.evaluation.evaluator().output(item) else {
            continue;
        };
        let is_left = walked.left_outputs.contains(&item);
        let output = outputs.entry(name.to_owned()).or_insert(OutputChange {
            name: name.to_owned(),
            before: None,
            after: None,
        });
        // As in Terraform, state does not hold a null output.
        if value.is_null() {
            output.after = None;
            continue;
        }
        let value = context.vault.seal(&value.sensitive_if(sensitive));
        let is_known = value.is_wholly_known();
        if !is_known && (mode != PlanMode::Normal || is_left) {
            // A refresh makes no change, so its apply would not know the value either.
            output.after = output.before.clone();
            continue;
        }
        if !is_known {
            builder.evaluate_at_apply(item);
        }
        output.after = Some(OutputValue { value, sensitive });
    }
    let exists = |output: &OutputChange| output.before.is_some() || output.after.is_some();
    outputs.into_values().filter(exists).collect()
}

//! Checks a configuration with no state, no inputs and no connection.

use std::slice;

use groundplan_config::{ItemId, ItemKind, Resource, Stage};
use groundplan_core::{Diagnostics, Result, Value};
use groundplan_state::DEFAULT_WORKSPACE;

use crate::evaluation::{Evaluation, unknown_attributes};
use crate::project::Project;

impl Project {
    /// Every error and warning that can be known offline.
    pub async fn validate(&self) -> Diagnostics {
        let mut found: Diagnostics = self.config.warnings.iter().cloned().collect();
        let now = self.workspace().clock.now();
        let mut evaluation = Evaluation::new(self, Stage::Validate, DEFAULT_WORKSPACE, now);
        let mut failed = self.config.items.filled(false);
        for (id, item) in self.config.items.enumerated() {
            if item.uses.iter().any(|used| failed[*used]) {
                failed[id] = true;
                continue;
            }
            let result = validate_item(self, &mut evaluation, id, &mut found).await;
            failed[id] = found.absorb(result).is_none();
        }
        self.config.hide_secrets(found)
    }
}

/// An `Err` means that the item has no value. Problems that leave it one are added to `found`.
async fn validate_item(
    project: &Project,
    evaluation: &mut Evaluation<'_>,
    item: ItemId,
    found: &mut Diagnostics,
) -> Result<()> {
    match &project.config.items[item].kind {
        ItemKind::Value(_) | ItemKind::Output { .. } => {
            found.extend(evaluation.value(item)?.warnings);
        }
        ItemKind::Provider(block) => {
            let settings = evaluation.provider_settings(item)?;
            if block.is_unchecked || block.mock.is_some() {
                return Ok(());
            }
            let provider = project.providers().named(&block.provider)?;
            for checks in provider.program_checks() {
                let problems = checks.check_settings(&settings).await;
                found.extend(problems.map(|problem| problem.near(project.location_of(item))));
            }
        }
        ItemKind::Resource(resource) if resource.is_unchecked() => {
            let instances = evaluation.instances(item)?;
            evaluation.set_values(item, &instances, &vec![Value::UNKNOWN; instances.len()]);
        }
        ItemKind::Resource(resource) => {
            validate_block(project, evaluation, item, resource, found).await?
        }
    }
    Ok(())
}

async fn validate_block(
    project: &Project,
    evaluation: &mut Evaluation<'_>,
    item: ItemId,
    resource: &Resource,
    found: &mut Diagnostics,
) -> Result<()> {
    let (provider, schema) = project.providers().of(&resource.address)?;
    let instances = evaluation.instances(item)?;
    let mut values = Vec::new();
    for instance in &instances {
        found.extend(evaluation.validate(provider, item, instance));
        let address = &instance.address;
        for checks in provider.program_checks() {
            let config = instance.write_only.added_to(&instance.config);
            let problems = checks.check_instance(address.mode, &schema.name, &config);
            found.extend(project.locate(problems.await, Some(item), address, None));
        }
        let value = unknown_attributes(&schema.block, &instance.config);
        // One at a time, so that all the problems of an instance are reported together.
        let instance = slice::from_ref(instance);
        evaluation.check_postconditions(item, instance, slice::from_ref(&value), found);
        values.push(value);
    }
    evaluation.set_values(item, &instances, &values);
    Ok(())
}

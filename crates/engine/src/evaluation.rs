//! Evaluating one item of the configuration, the same way for validate, plan and apply.
//!
//! The three visit the items in different orders and get a block's objects from different places,
//! so each has its own loop. What they do with one item is here.

use std::sync::Arc;

use groundplan_config::{
    Context, Evaluated, Evaluator, Inputs, Instance, ItemId, Provisioning, Stage,
};
use groundplan_core::schema::{BlockSchema, Presence, ResourceSchema};
use groundplan_core::{Address, Diagnostic, Diagnostics, Result, Severity, Value};
use groundplan_sdk::{ConfiguredProvider, Provider, ValidateRequest};
use jiff::Timestamp;

use crate::project::Project;

/// The values of the items that have been evaluated so far.
///
/// Each item reads files under its own name, which tells a saved plan what to hold.
pub(crate) struct Evaluation<'a> {
    project: &'a Project,
    evaluator: Evaluator<'a>,
}

/// The key and the attributes of each of an instance's objects.
pub(crate) type KeyedAttributes = Vec<(Option<Arc<str>>, Value)>;

impl<'a> Evaluation<'a> {
    /// `state_name` is the value of `terraform.workspace`.
    pub fn new(project: &'a Project, stage: Stage, state_name: &str, plan_time: Timestamp) -> Self {
        Self::with_inputs(project, &project.inputs, stage, state_name, plan_time)
    }

    /// Like [`Evaluation::new`], with other values for the variables than the project's.
    pub fn with_inputs(
        project: &'a Project,
        inputs: &'a Inputs,
        stage: Stage,
        state_name: &str,
        plan_time: Timestamp,
    ) -> Self {
        let context = Context {
            stage,
            workspace: state_name.to_owned(),
            plan_time,
        };
        Self {
            project,
            evaluator: Evaluator::new(&project.config, inputs, context),
        }
    }

    /// For questions about what has been evaluated.
    pub fn evaluator(&self) -> &Evaluator<'a> {
        &self.evaluator
    }

    /// Evaluates a value or an output, and lets references see it.
    pub fn value(&mut self, item: ItemId) -> Result<Evaluated> {
        let files = self.project.files().for_expressions(item);
        self.evaluator.evaluate(item, &files)
    }

    /// The values of a provider block.
    pub fn provider_settings(&self, item: ItemId) -> Result<Value> {
        let files = self.project.files().for_expressions(item);
        self.evaluator.provider_config(item, &files)
    }

    /// The addresses that an `import` block names, with ids or identities. Other items name none.
    pub fn imports(&self, item: ItemId) -> Result<Vec<(Address, Value)>> {
        let files = self.project.files().for_expressions(item);
        self.evaluator.imports(item, &files)
    }

    /// The instances of a resource or data block.
    pub fn instances(&self, item: ItemId) -> Result<Vec<Instance>> {
        let files = self.project.files().for_expressions(item);
        self.evaluator.instances(item, &files)
    }

    /// The provisioners that run once `instance` has been created as `object`.
    pub fn creation_provisioners(
        &self,
        item: ItemId,
        instance: &Instance,
        object: &Value,
    ) -> Result<Vec<Provisioning>> {
        let files = self.project.files().for_expressions(item);
        self.evaluator
            .creation_provisioners(item, instance, object, &files)
    }

    /// The provisioners that run before the `object` at `address` is deleted.
    pub fn destruction_provisioners(
        &self,
        address: &Address,
        object: &Value,
    ) -> Result<Vec<Provisioning>> {
        // Their block may be gone, so no item could tell a saved plan whether to hold their files.
        let files = self.project.files().current();
        self.evaluator
            .destruction_provisioners(address, object, files)
    }

    /// What an object's block says about destroying it, if that can be worked out.
    pub fn prevents_destroy(&self, item: ItemId, address: &Address) -> Option<bool> {
        let files = self.project.files().for_expressions(item);
        self.evaluator.prevents_destroy(item, address, &files)
    }

    /// Lets a test see the values, which are as complete as they will be.
    pub fn show_to_probe(&self) {
        if let Some(probe) = &self.project.probe {
            probe.look(&self.evaluator, self.project.files().current());
        }
    }

    /// Has `provider` check one instance, without contacting anything.
    pub fn validate(&self, provider: &Provider, item: ItemId, instance: &Instance) -> Diagnostics {
        let address = &instance.address;
        let request = ValidateRequest {
            config: &instance.config,
            files: &self.project.files().for_provider(item),
            workspace: self.project.workspace(),
            is_offline: self.evaluator.is_validating(),
        };
        let problems = provider.validate(address.mode, &address.type_name, request);
        self.project.locate(problems, Some(item), address, None)
    }

    /// Lets references see the values of a block's instances.
    pub fn set_values(&mut self, item: ItemId, instances: &[Instance], values: &[Value]) {
        let addresses = instances.iter().map(|instance| instance.address.clone());
        self.set_values_at(item, addresses.zip(values.iter().cloned()).collect());
    }

    /// Like [`Evaluation::set_values`], for a block whose configuration was not evaluated.
    pub fn set_values_at(&mut self, item: ItemId, values: Vec<(Address, Value)>) {
        self.evaluator.set_resource(item, values);
    }

    /// Checks a block's postconditions for each instance, and adds those that fail to `errors`.
    pub fn check_postconditions(
        &self,
        item: ItemId,
        instances: &[Instance],
        values: &[Value],
        errors: &mut Diagnostics,
    ) -> Evaluated {
        let mut outcome = Evaluated::default();
        let resource = self.project.resource(item);
        if !resource.is_some_and(|resource| resource.has_postconditions) {
            return outcome;
        }
        let files = self.project.files().for_expressions(item);
        for (instance, value) in instances.iter().zip(values) {
            let checked = self
                .evaluator
                .check_postconditions(item, instance, value, &files);
            if let Some(checked) = errors.absorb(checked) {
                outcome.undecided |= checked.undecided;
                outcome.warnings.extend(checked.warnings);
            }
        }
        outcome
    }
}

/// What a reference to an instance gives: its one object, or its provider's summary of them all.
pub(crate) fn instance_value(
    provider: &ConfiguredProvider,
    schema: &ResourceSchema,
    config: &Value,
    mut objects: KeyedAttributes,
) -> Result<Value> {
    if !schema.expands {
        let only = objects.pop();
        return Ok(only.map_or(Value::UNKNOWN, |(_, attributes)| attributes));
    }
    objects.sort_by(|(left, _), (right, _)| left.cmp(right));
    let keyed: Vec<_> = objects
        .iter()
        .map(|(key, attributes)| (key.as_deref().unwrap_or_default(), attributes))
        .collect();
    Ok(provider.resource(&schema.name)?.summarize(config, &keyed))
}

/// The errors as warnings, for a data source in a `check` block, which never fails a run.
pub(crate) fn as_warnings(errors: Diagnostics) -> Diagnostics {
    errors.map(|error| Diagnostic {
        severity: Severity::Warning,
        ..error
    })
}

/// An object before its provider has answered: its configuration, with what is computed unknown.
pub(crate) fn unknown_attributes(block: &BlockSchema, config: &Value) -> Value {
    let mut value = config.clone();
    let Some(fields) = value.fields_mut() else {
        return value;
    };
    for attribute in &block.attributes {
        let is_unset = fields.get(&attribute.name).is_none_or(Value::is_null);
        if attribute.presence == Presence::Computed || (attribute.filled && is_unset) {
            let unknown = Value::unknown(attribute.ty.clone()).sensitive_if(attribute.is_secret());
            fields.insert(attribute.name.clone(), unknown);
        }
    }
    for nested in &block.blocks {
        let Some(given) = fields.get_mut(&nested.name) else {
            continue;
        };
        // The provider may supply whole blocks of a kind whose attributes it fills in.
        let is_absent = given.as_items().is_some_and(<[Value]>::is_empty);
        let attributes = &nested.block.attributes;
        *given = if is_absent && attributes.iter().any(|attribute| attribute.filled) {
            Value::UNKNOWN
        } else if nested.nesting.is_repeated() {
            given.map_children(|_, each| unknown_attributes(&nested.block, each))
        } else {
            unknown_attributes(&nested.block, given)
        };
    }
    value
}

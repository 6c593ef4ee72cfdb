//! The instances of resource blocks, and the values that references to them give.

use std::sync::Arc;

use groundplan_core::schema::BlockSchema;
use groundplan_core::{
    Address, Code, Diagnostic, Files, InstanceKey, Mode, Path, ProviderAddress, Result, Step,
    Value, WriteOnly,
};
use groundplan_lang::Expr;

use super::each::Each;
use super::ephemeral;
use super::errors::{check_size, gather};
use super::evaluator::{Evaluated, Evaluator};
use super::marks::mark_block;
use super::scope::{Frame, Subject};
use super::shapes::{assemble, unknown_instance};
use crate::config::{ItemKind, Resource};
use crate::ids::ItemId;
use crate::module::{Repetition, ResourceDeclaration, Trigger, instance_key};
use crate::reference::{Referent, Symbol};
use crate::testing::TestSetup;

/// One instance of a resource block.
#[derive(Clone, Debug)]
pub struct Instance {
    /// With its own key and those of its module.
    pub address: Address,
    /// Its arguments, shaped as the schema says. Those that are write-only are null.
    pub config: Value,
    /// The write-only arguments that it sets.
    pub write_only: WriteOnly,
    /// A precondition was unknown or ephemeral.
    pub undecided: bool,
    /// From `replace_triggered_by`: a block or an instance, with the keys of its module, and a path
    /// in it.
    pub triggers: Vec<(Address, Path)>,
    /// The provider block that manages it.
    pub provider: ProviderAddress,
    /// From the `lifecycle` block.
    pub prevent_destroy: bool,
    pub(super) each: Each,
}

impl Evaluator<'_> {
    /// Expands a resource block in every instance of its module, checks its preconditions and
    /// evaluates its body.
    pub fn instances(&self, item: ItemId, files: &dyn Files) -> Result<Vec<Instance>> {
        let Some(resource) = self.config.resource(item) else {
            return Ok(Vec::new());
        };
        let Resource {
            declaration,
            address,
            ..
        } = resource;
        let node = self.config.items[item].node;
        let mut so_far = 0;
        let expansions = self.in_each_module(node, files, |frame| {
            let is_ephemeral = declaration.mode == Mode::Ephemeral;
            frame.expand_block(&declaration.repeat, is_ephemeral, &mut so_far)
        })?;
        let all = expansions
            .iter()
            .enumerate()
            .flat_map(|(module, all)| all.iter().map(move |each| (module, each)));
        let instances = gather(all.map(|(module, each)| {
            let frame = Frame {
                each,
                ..self.frame(node, module, files)
            };
            let address = Address {
                module: frame.path().clone(),
                key: each.key.clone(),
                ..address.clone()
            };
            frame
                .instance(resource, &address)
                .map_err(|errors| errors.map(|error| error.about(&address)))
        }));
        instances.map_err(|errors| self.config.hide_secrets(errors))
    }

    /// Gives references to a resource block their value, from all its instances at once.
    pub fn set_resource(&mut self, item: ItemId, values: Vec<(Address, Value)>) {
        let Some(Resource { declaration, .. }) = self.config.resource(item) else {
            return;
        };
        let modules = &self.modules[self.config.items[item].node];
        let mut grouped = vec![Vec::new(); modules.all.len()];
        for (address, value) in values {
            if let Some(module) = modules.by_path.get(&address.module) {
                let value = refine(value, &declaration.schema);
                grouped[*module].push((address.key, mark_block(value, &declaration.schema)));
            }
        }
        let is_ephemeral = declaration.mode == Mode::Ephemeral;
        self.values[item] = grouped
            .into_iter()
            .map(|each| assemble(&declaration.repeat, each).ephemeral_if(is_ephemeral))
            .collect();
    }

    /// Checks the postconditions of an instance, with `value` as `self`.
    pub fn check_postconditions(
        &self,
        item: ItemId,
        instance: &Instance,
        value: &Value,
        files: &dyn Files,
    ) -> Result<Evaluated> {
        let Some(Resource { declaration, .. }) = self.config.resource(item) else {
            return Ok(Evaluated::default());
        };
        let node = self.config.items[item].node;
        let Some(&module) = self.modules[node].by_path.get(&instance.address.module) else {
            return Ok(Evaluated {
                undecided: true,
                ..Evaluated::default()
            });
        };
        let value = mark_block(value.clone(), &declaration.schema)
            .ephemeral_if(declaration.mode == Mode::Ephemeral);
        let frame = Frame {
            each: &instance.each,
            subject: Some(Subject::SelfObject(&value)),
            ..self.frame(node, module, files)
        };
        let conditions = &declaration.lifecycle.postconditions;
        let undecided = frame
            .check_instance_conditions(conditions, "Resource postcondition failed")
            .and_then(|verdict| verdict.enforce())
            .map_err(|errors| errors.map(|error| error.about(&instance.address)))
            .map_err(|errors| self.config.hide_secrets(errors))?;
        Ok(Evaluated {
            undecided,
            ..Evaluated::default()
        })
    }
}

/// Adds to an object what its schema says about its unknown attributes.
fn refine(mut object: Value, schema: &BlockSchema) -> Value {
    for attribute in schema.attributes.iter().filter(|it| it.never_null) {
        if object.get(&attribute.name).is_some_and(Value::is_unknown)
            && let Some(fields) = object.fields_mut()
        {
            fields.insert(
                attribute.name.clone(),
                Value::unknown_not_null(attribute.ty.clone()),
            );
        }
    }
    object
}

impl Frame<'_> {
    /// The address of the provider block that manages this frame's instance.
    fn provider_of(&self, resource: &Resource, address: &Address) -> Result<ProviderAddress> {
        let config = self.evaluator.config;
        let block_of = |item: Option<ItemId>| match &config.items[item?].kind {
            ItemKind::Provider(block) => Some(block),
            _ => None,
        };
        let mut block = block_of(self.choose_provider(&resource.providers)?);
        let is_overridden = |test: &Arc<TestSetup>| test.overrides.values_for(address).is_some();
        if config.test.as_ref().is_some_and(is_overridden)
            && block.is_none_or(|it| it.mock.is_none())
        {
            block = block_of(resource.providers.double);
        }
        Ok(block.map(|block| block.address.clone()).unwrap_or_default())
    }

    fn instance(&self, resource: &Resource, address: &Address) -> Result<Instance> {
        let declaration = &*resource.declaration;
        let ResourceDeclaration {
            lifecycle,
            arguments,
            schema,
            ..
        } = declaration;
        let undecided = self
            .check_instance_conditions(&lifecycle.preconditions, "Resource precondition failed")?
            .enforce()?;
        let mut config = self.object(arguments, schema)?.without_refinements();
        check_size(&config, &arguments.header)?;
        let write_only = match declaration.mode {
            Mode::Managed => WriteOnly::take(&mut config, schema),
            Mode::Data | Mode::Ephemeral => WriteOnly::default(),
        };
        let redactor = &self.evaluator.config.workspace.redactor;
        for argument in write_only.values() {
            redactor.remember_secrets_in(argument);
        }
        ephemeral::check_arguments(&config, declaration)?;
        if self.evaluator.is_validating() {
            let unknown = unknown_instance(schema);
            let frame = Frame {
                subject: Some(Subject::SelfObject(&unknown)),
                ..*self
            };
            // This finds mistakes in the expressions. No condition fails, so none needs a summary.
            frame.check_instance_conditions(&lifecycle.postconditions, "")?;
            self.provision(declaration.provisioners.iter(), &unknown, Some(declaration))?;
        } else {
            self.evaluator.config.check_not_moved(address)?;
        }
        let triggers = lifecycle
            .triggers
            .iter()
            .filter_map(|trigger| self.trigger(trigger).transpose());
        let provider = self.provider_of(resource, address)?;
        let prevent_destroy = match &lifecycle.prevent_destroy {
            Some(expr) => self.prevents_destroy(expr)?,
            None => false,
        };
        let address = address.clone();
        let each = Each::clone(self.each);
        Ok(Instance {
            address,
            config,
            write_only,
            undecided,
            triggers: gather(triggers)?,
            provider,
            prevent_destroy,
            each,
        })
    }

    /// What an entry of `replace_triggered_by` watches. `None` if its key is unknown, which happens
    /// only while validating.
    fn trigger(&self, trigger: &Trigger) -> Result<Option<(Address, Path)>> {
        let reference = &trigger.reference;
        let (Referent::Symbol(symbol @ Symbol::Resource(..)), taken) = Referent::of(reference)?
        else {
            return Ok(None);
        };
        let resource = self
            .node()
            .symbols
            .get(&symbol)
            .and_then(|item| self.evaluator.config.resource(*item));
        let Some(resource) = resource else {
            return Ok(None);
        };
        let mut steps = reference.steps[taken..].to_vec();
        if let Some((key, after_key)) = &trigger.computed {
            let Some(step) = self.trigger_key(key)? else {
                return Ok(None);
            };
            steps.push(step);
            steps.extend_from_slice(after_key);
        }
        let has_key = resource.repetition != Repetition::Single && !steps.is_empty();
        let key = has_key.then(|| converted_key(&steps.remove(0), resource.repetition));
        let address = Address {
            module: self.path().clone(),
            key,
            ..resource.address.clone()
        };
        Ok(Some((address, Path(steps))))
    }

    fn trigger_key(&self, key: &Expr) -> Result<Option<Step>> {
        let value = self.evaluate(key)?;
        if value.is_unknown() {
            return Ok(None);
        }
        let index = value.as_i64().and_then(|index| usize::try_from(index).ok());
        let step = index
            .map(Step::Index)
            .or_else(|| value.as_str().map(Step::from));
        if step.is_none() || value.is_sensitive() {
            let detail = "A key here must be a string or a whole number, and not sensitive.";
            let error = Diagnostic::error(Code::InvalidExpression, "Invalid index", detail);
            return Err(error.at(&key.span()).into());
        }
        Ok(step)
    }
}

/// The key that `step` means in a block that is repeated this way: `[0]` and `["0"]` are the same.
fn converted_key(step: &Step, repetition: Repetition) -> InstanceKey {
    match (repetition, step) {
        (Repetition::ForEach, Step::Index(index)) => InstanceKey::Name(index.to_string().into()),
        (Repetition::Count, Step::Key(text)) => match text.parse() {
            Ok(index) => InstanceKey::Index(index),
            Err(_) => instance_key(step),
        },
        _ => instance_key(step),
    }
}

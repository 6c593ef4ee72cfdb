//! The settings of provider blocks, and the block that each instance of a resource chooses.

use groundplan_core::{Code, Diagnostic, Files, InstanceKey, Result, Type, Value, convert};

use super::each::Each;
use super::evaluator::Evaluator;
use super::scope::{Binding, Frame};
use crate::config::{Definition, ItemKind, ProviderBlock};
use crate::ids::ItemId;
use crate::module::ProviderDeclaration;
use crate::provider_choice::{ProviderChoice, Selector};

impl Evaluator<'_> {
    /// A provider block's arguments, shaped as its schema says. Those of a mock are all unknown.
    pub fn provider_config(&self, item: ItemId, files: &dyn Files) -> Result<Value> {
        let item = &self.config.items[item];
        let (Definition::Provider(provider), ItemKind::Provider(block)) =
            (&item.definition, &item.kind)
        else {
            return Ok(Value::NULL);
        };
        if block.mock.is_some() {
            return Ok(super::shapes::unknown_instance(&provider.schema));
        }
        let evaluate =
            |frame: Frame| match self.config.test.as_ref().filter(|_| provider.is_from_test) {
                Some(test) => {
                    let runs = Binding::new("run", test.runs.clone(), None);
                    let variables = Binding::new("var", frame.test_variables(test), Some(&runs));
                    let iterator = Some(&variables);
                    Frame { iterator, ..frame }.provider_settings(provider, block)
                }
                None => frame.provider_settings(provider, block),
            };
        // A module that configures a provider has one instance at most.
        let mut values = self.in_each_module(item.node, files, evaluate)?;
        Ok(values.pop().unwrap_or(Value::UNKNOWN))
    }
}

impl Frame<'_> {
    fn provider_settings(
        &self,
        provider: &ProviderDeclaration,
        block: &ProviderBlock,
    ) -> Result<Value> {
        let key = block.key.clone().map(InstanceKey::Name);
        let instances = self.expand(&provider.repeat, &mut 0)?;
        let is_own = |each: &&Each| each.key == key || self.evaluator.is_validating();
        let Some(each) = instances.iter().find(is_own) else {
            let summary = "No value for required variable";
            let detail = "The for_each of a provider is needed before anything is asked. Give its \
                          variables with -var, in a .tfvars file or as TF_VAR_NAME.";
            let error = Diagnostic::error(Code::MissingVariable, summary, detail);
            return Err(error.at(&provider.arguments.header).into());
        };
        let settings = Frame { each, ..*self }.object(&provider.arguments, &provider.schema)?;
        Ok(settings.without_refinements())
    }

    /// The provider block of this frame's instance. While validating there may be none.
    pub(super) fn choose_provider(&self, choice: &ProviderChoice) -> Result<Option<ItemId>> {
        let first = choice.blocks.first().map(|(_, item)| *item);
        let Some(selector) = &choice.selector else {
            return Ok(first);
        };
        let value = self.frame_of(selector).evaluate(&selector.key)?;
        if self.evaluator.is_validating() {
            return Ok(first);
        }
        let value = convert(&value, &Type::String).unwrap_or_default();
        let detail = match value.as_str().filter(|_| !value.is_sensitive()) {
            Some(key) => {
                let mut blocks = choice.blocks.iter();
                if let Some((_, item)) = blocks.find(|(own, _)| own.as_deref() == Some(key)) {
                    return Ok(Some(*item));
                }
                format!(
                    "The for_each of the {} provider has no key {key:?}.",
                    choice.provider
                )
            }
            None => {
                "The key of a provider must be a string that is known before apply, and is not \
                     sensitive."
                    .to_owned()
            }
        };
        let error = Diagnostic::error(
            Code::MissingProvider,
            "Provider instance not present",
            detail,
        );
        Err(error.at(&selector.key.span()).into())
    }

    /// The frame of the resource or of the module call in which a key is written.
    fn frame_of(&self, selector: &Selector) -> Self {
        let mut frame = *self;
        while let (Some(called), Some(caller)) = (selector.in_call_of, &frame.node().caller) {
            let is_that_call = frame.node == called;
            frame = frame.caller(caller.node);
            if is_that_call {
                break;
            }
        }
        frame
    }
}

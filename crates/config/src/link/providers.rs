//! Finds the provider block that a name means in each module.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use groundplan_core::{Code, Diagnostic, Span};

use crate::config::{Caller, Config};
use crate::findings::Findings;
use crate::ids::{ItemId, NodeId, ROOT};
use crate::module::{Catalog, Module, ProviderKey, instance_key_in};
use crate::provider_choice::{ProviderChoice, Selector};

/// The provider configurations that each node declares or is passed.
#[derive(Default)]
pub struct ProviderTable {
    choices: HashMap<(NodeId, ProviderKey), ProviderChoice>,
    /// By provider, the mock for the objects that a test overrides.
    pub doubles: HashMap<Arc<str>, ItemId>,
}

impl ProviderTable {
    /// Adds the provider block whose header is `span`.
    pub fn declare(
        &mut self,
        node: NodeId,
        key: ProviderKey,
        choice: ProviderChoice,
        span: &Span,
        findings: &mut Findings,
    ) {
        if self.choices.insert((node, key.clone()), choice).is_some() {
            let summary = "Duplicate provider configuration";
            let detail = format!(
                "This module has a configuration for {key} already, from its caller or by another \
                 name."
            );
            findings.error(span, Code::DuplicateDeclaration, summary, detail);
        }
    }

    /// Gives `node` what its call's `providers` argument names.
    pub fn pass(
        &mut self,
        config: &Config,
        node: NodeId,
        catalog: &Catalog,
        findings: &mut Findings,
    ) {
        let Some(Caller {
            node: caller, call, ..
        }) = &config.nodes[node].caller
        else {
            return;
        };
        let inner_names = &config.nodes[node].module.provider_names;
        let outer_names = &config.nodes[*caller].module.provider_names;
        for (inner, outer) in &call.providers {
            let key = inner_names.key(inner, catalog, findings);
            let given = outer_names.key(outer, catalog, findings);
            let (Some(key), Some(given)) = (key, given) else {
                continue;
            };
            let span = outer.span();
            if key.provider != given.provider {
                let wanted = &key.provider;
                let detail = format!("The module expects a {wanted} provider here, not {given}.");
                findings.error(&span, Code::InvalidArgument, "Wrong provider", detail);
            }
            let selector = instance_key_in(outer).map(|key| Selector {
                key,
                in_call_of: Some(node),
            });
            let choice = self.resolve(config, *caller, &given, &span, findings);
            let choice = select(choice, selector, &given, &span, findings);
            self.choices.insert((node, key), choice);
        }
        for key in &inner_names.expected {
            if let Entry::Vacant(missing) = self.choices.entry((node, key.clone())) {
                let summary = "Missing required provider configuration";
                let detail =
                    format!("The module expects {key}. Pass it with providers = {{ {key} = … }}.");
                findings.error(&call.header, Code::MissingProvider, summary, detail);
                missing.insert(ProviderChoice::new(&key.provider, false));
            }
        }
    }

    /// The provider block that `key` means in `node`. If there is none, that is reported at `span`.
    pub fn resolve(
        &self,
        config: &Config,
        node: NodeId,
        key: &ProviderKey,
        span: &Span,
        findings: &mut Findings,
    ) -> ProviderChoice {
        if let Some(choice) = self.find(config, node, key) {
            return choice.clone();
        }
        let module = &config.nodes[node].module;
        if !module.incomplete {
            report_missing(module, node, key, span, findings);
        }
        ProviderChoice::new(&key.provider, false)
    }

    fn find(
        &self,
        config: &Config,
        mut node: NodeId,
        key: &ProviderKey,
    ) -> Option<&ProviderChoice> {
        loop {
            if let Some(choice) = self.choices.get(&(node, key.clone())) {
                return Some(choice);
            }
            // Only default configurations are inherited.
            if key.alias.is_some() {
                return None;
            }
            node = config.nodes[node].caller.as_ref()?.node;
        }
    }
}

/// Narrows `choice` by the key that is written at `span`, which it must have if it is repeated.
pub fn select(
    mut choice: ProviderChoice,
    selector: Option<Selector>,
    name: &ProviderKey,
    span: &Span,
    findings: &mut Findings,
) -> ProviderChoice {
    let needs_key = choice.is_repeated && choice.selector.is_none();
    let detail = match selector {
        Some(_) if needs_key => {
            choice.selector = selector;
            return choice;
        }
        Some(_) if !choice.blocks.is_empty() => {
            format!("{name} has no for_each, so it takes no key.")
        }
        None if needs_key => format!("{name} has for_each, so say which instance: {name}[KEY]."),
        Some(_) | None => return choice,
    };
    findings.error(
        span,
        Code::InvalidArgument,
        "Invalid provider reference",
        detail,
    );
    choice
}

fn report_missing(
    module: &Module,
    node: NodeId,
    key: &ProviderKey,
    span: &Span,
    findings: &mut Findings,
) {
    let advice = if node == ROOT {
        "Add a provider block with that alias."
    } else {
        "An aliased configuration is not inherited: pass it in the module block's providers \
         argument."
    };
    let summary = "Provider configuration not present";
    let detail = format!("There is no {key}. {advice}");
    let error = Diagnostic::error(Code::MissingProvider, summary, detail).at(span);
    let known: Vec<String> = module
        .providers
        .iter()
        .map(|each| each.key.to_string())
        .collect();
    findings.unknown(error, &key.to_string(), known.iter().map(String::as_str));
}

/// Checks the calls on the way to a module that has the provider block at `provider`.
///
/// A provider is configured once, so a module that configures one must have exactly one instance.
pub fn check_own_provider(
    config: &Config,
    mut node: NodeId,
    provider: &Span,
    findings: &mut Findings,
) {
    while let Some(Caller {
        node: caller, call, ..
    }) = &config.nodes[node].caller
    {
        if call.repeat.expression().is_some() || !call.depends_on.is_empty() {
            let summary = "Module has its own provider configuration";
            let detail = format!(
                "This call cannot have count, for_each, enabled or depends_on, because of the \
                 provider block at {}. Move that block to the root module, and pass it with the \
                 providers argument.",
                provider.location()
            );
            findings.error(&call.header, Code::InvalidModule, summary, detail);
        }
        node = *caller;
    }
}

//! Makes an item of each block and local value, with the edges that need no reference.

use std::collections::HashSet;
use std::fmt::Display;
use std::sync::Arc;

use groundplan_core::{Address, Code, InstanceKey, ProviderAddress, Span};

use super::providers::{ProviderTable, check_own_provider, select};
use crate::config::{
    Caller, Config, Definition, Item, ItemKind, ProviderBlock, Resource, ValueKind,
};
use crate::findings::Findings;
use crate::ids::{ItemId, NodeId, ROOT};
use crate::module::{Catalog, Import, ProviderDeclaration, ResourceDeclaration};
use crate::provider_choice::{ProviderChoice, Selector};
use crate::reference::Symbol;
use crate::testing::Mock;

/// Adds the items of one module. Those of its caller must be there already.
pub fn module(
    config: &mut Config,
    node: NodeId,
    providers: &mut ProviderTable,
    catalog: &Catalog,
    findings: &mut Findings,
) {
    let mut builder = ItemBuilder::new(config, node);
    builder.add_call();
    builder.add_providers(providers, catalog, findings);
    builder.add_variables();
    builder.add_locals();
    let outputs = builder.add_outputs();
    builder.add_checks();
    let resources = builder.add_resources(providers, findings);
    builder.add_whole_module(outputs, resources);
}

/// Adds the `import` blocks, and makes each one's resource use it.
pub fn imports(config: &mut Config, catalog: &Catalog, findings: &mut Findings) {
    let children = config.nodes.iter().filter(|node| node.caller.is_some());
    for import in children.flat_map(|node| &node.module.imports) {
        let summary = "Import block in a child module";
        let detail =
            "Only the root module can import. Move the block there, and give the full address.";
        findings.error(&import.header, Code::InvalidBlock, summary, detail);
    }
    for import in config.root().imports.clone() {
        let block = import.block();
        check_provider_of_import(config, &import, catalog, findings);
        let name = format!("import to {block}");
        let kind = ItemKind::Value(ValueKind::Import);
        let definition = Definition::Import(import.clone());
        let id = ItemBuilder::new(config, ROOT).add(name, &import.header, kind, definition);
        if let Some(resource) = config.item_at(&block) {
            config.items[resource].uses.push(id);
        }
    }
}

/// An object is imported through the provider of its resource block, which must be the one named.
fn check_provider_of_import(
    config: &Config,
    import: &Import,
    catalog: &Catalog,
    findings: &mut Findings,
) {
    let names = &config.root().provider_names;
    let Some(written) = &import.provider else {
        return;
    };
    let Some(key) = names.key(written, catalog, findings) else {
        return;
    };
    let block = import.block();
    let detail = match config.resource_at(&block) {
        Some(_) if !block.module.is_root() => {
            format!("{block} gets its provider from its module's call. Remove this argument.")
        }
        Some(resource) if resource.declaration.provider != key => format!(
            "{block} has the provider {}, and is imported through that. Name the same one in both \
             blocks.",
            resource.declaration.provider
        ),
        None if key.alias.is_some() => format!(
            "A block is written only for a provider's default configuration. Write {block} by \
             hand, with provider = {key}."
        ),
        Some(_) | None => return,
    };
    findings.error(
        &written.span(),
        Code::InvalidArgument,
        "Wrong provider",
        detail,
    );
}

/// Adds the items of one node.
struct ItemBuilder<'a> {
    config: &'a mut Config,
    node: NodeId,
    /// The item that decides the module's instances. Every item that is added uses it.
    call: Option<ItemId>,
}

impl<'a> ItemBuilder<'a> {
    fn new(config: &'a mut Config, node: NodeId) -> Self {
        Self {
            config,
            node,
            call: None,
        }
    }

    fn add(&mut self, name: String, span: &Span, kind: ItemKind, definition: Definition) -> ItemId {
        self.config.items.push(Item {
            name,
            span: span.clone(),
            kind,
            uses: Vec::from_iter(self.call),
            after: Vec::new(),
            node: self.node,
            definition,
        })
    }

    /// Adds an item that references can name.
    fn add_symbol(
        &mut self,
        symbol: Symbol,
        span: &Span,
        kind: ItemKind,
        definition: Definition,
    ) -> ItemId {
        let id = self.add(self.qualified(&symbol), span, kind, definition);
        self.config.nodes[self.node].symbols.insert(symbol, id);
        id
    }

    /// `name` with the path of the module before it.
    fn qualified(&self, name: impl Display) -> String {
        let path = &self.config.nodes[self.node].path;
        if path.is_root() {
            name.to_string()
        } else {
            format!("{path}.{name}")
        }
    }

    /// The item that stands for the module at `node` as a whole. The root has none.
    fn whole_module(&self, node: NodeId) -> Option<ItemId> {
        let caller = self.config.nodes[node].caller.as_ref()?;
        let symbol = Symbol::Module(caller.call.name.clone());
        self.config.nodes[caller.node].symbols.get(&symbol).copied()
    }

    fn add_call(&mut self) {
        let Some(Caller {
            node: caller, call, ..
        }) = self.config.nodes[self.node].caller.clone()
        else {
            return;
        };
        // This call is an item of the calling module, and so uses that module's own call, which is
        // the first thing that the calling module as a whole uses.
        let whole_caller = self.whole_module(caller);
        self.call = whole_caller.map(|whole| self.config.items[whole].uses[0]);

        let name = format!("{} (expand)", self.config.nodes[self.node].path);
        let kind = ItemKind::Value(ValueKind::ModuleCall);
        self.call = Some(self.add(name, &call.header, kind, Definition::Call(call.clone())));
    }

    fn add_providers(
        &mut self,
        providers: &mut ProviderTable,
        catalog: &Catalog,
        findings: &mut Findings,
    ) {
        providers.pass(self.config, self.node, catalog, findings);
        let mut declarations = self.config.nodes[self.node].module.providers.clone();
        if self.node == ROOT {
            declarations.extend(implied_providers(self.config, catalog));
        } else {
            declarations.retain(|declaration| !declaration.is_empty());
        }
        for declaration in declarations {
            let key = declaration.key.clone();
            let header = declaration.arguments.header.clone();
            check_own_provider(self.config, self.node, &header, findings);

            let is_repeated = declaration.repeat.expression().is_some();
            let mut choice = ProviderChoice::new(&key.provider, is_repeated);
            // While the keys are not known, one instance without a key stands in for them all.
            let instances = match self.config.nodes[self.node].provider_keys.get(&key) {
                Some(keys) => keys.iter().cloned().map(Some).collect(),
                None => vec![None],
            };
            for instance in instances {
                let suffix = instance.clone().map(|it| InstanceKey::Name(it).to_string());
                let name = self.qualified(format!("{key}{}", suffix.unwrap_or_default()));
                let id = self.add_provider(name, &declaration, instance.clone());
                choice.blocks.push((instance, id));
            }
            providers.declare(self.node, key, choice, &header, findings);
        }
        if self.node == ROOT {
            self.add_doubles(providers, catalog);
        }
    }

    fn add_provider(
        &mut self,
        name: String,
        declaration: &Arc<ProviderDeclaration>,
        key: Option<Arc<str>>,
    ) -> ItemId {
        let name = match declaration.mock {
            Some(_) => name + Mock::SUFFIX,
            None => name,
        };
        let kind = ItemKind::Provider(ProviderBlock {
            provider: declaration.key.provider.clone(),
            address: ProviderAddress::new(name.as_str()),
            is_unchecked: declaration.schema.is_open,
            mock: declaration.mock.clone(),
            key,
        });
        let definition = Definition::Provider(declaration.clone());
        self.add(name, &declaration.arguments.header, kind, definition)
    }

    /// Adds a mock of each provider, for the objects that a test overrides.
    fn add_doubles(&mut self, providers: &mut ProviderTable, catalog: &Catalog) {
        let Some(test) = self.config.test.clone() else {
            return;
        };
        for schema in catalog.providers {
            let declaration = Arc::new(ProviderDeclaration {
                mock: Some(test.overrides.clone()),
                ..ProviderDeclaration::implied(schema.name.clone(), catalog)
            });
            let id = self.add_provider(format!("overrides of {}", schema.name), &declaration, None);
            providers.doubles.insert(schema.name.clone(), id);
        }
    }

    fn add_variables(&mut self) {
        let module = self.config.nodes[self.node].module.clone();
        for (name, variable) in &module.variables {
            let symbol = Symbol::Variable(name.clone());
            let kind = ItemKind::Value(ValueKind::Variable);
            let definition = Definition::Variable(variable.clone());
            let id = self.add_symbol(symbol, &variable.header, kind, definition);

            if variable.validates_against_others() {
                let name = self.qualified(format!("var.{name} (validation)"));
                let kind = ItemKind::Value(ValueKind::Validation);
                let definition = Definition::Validation(variable.clone());
                let rules = self.add(name, &variable.header, kind, definition);
                self.config.items[rules].uses.push(id);
            }
        }
    }

    fn add_locals(&mut self) {
        let module = self.config.nodes[self.node].module.clone();
        for (name, local) in &module.locals {
            let symbol = Symbol::Local(name.clone());
            let kind = ItemKind::Value(ValueKind::Local);
            let definition = Definition::Local(local.expr.clone());
            self.add_symbol(symbol, &local.name_span, kind, definition);
        }
    }

    fn add_outputs(&mut self) -> Vec<ItemId> {
        let module = self.config.nodes[self.node].module.clone();
        let mut ids = Vec::new();
        for (name, output) in &module.outputs {
            let symbol = Symbol::Output(name.clone());
            let kind = if self.node == ROOT {
                let name = name.to_string();
                ItemKind::Output { name }
            } else {
                ItemKind::Value(ValueKind::ModuleOutput)
            };
            let definition = Definition::Output(output.clone());
            ids.push(self.add_symbol(symbol, &output.header, kind, definition));
        }
        ids
    }

    fn add_checks(&mut self) {
        let module = self.config.nodes[self.node].module.clone();
        for check in &module.checks {
            let name = self.qualified(format!("check.{}", check.name));
            let kind = ItemKind::Value(ValueKind::Check);
            self.add(name, &check.header, kind, Definition::Check(check.clone()));
        }
    }

    fn add_resources(&mut self, providers: &ProviderTable, findings: &mut Findings) -> Vec<ItemId> {
        let module = self.config.nodes[self.node].module.clone();
        let mut ids = Vec::new();
        for declaration in &module.resources {
            let key = &declaration.provider;
            let span = &declaration.provider_span;
            let selector = declaration.provider_instance.clone().map(|key| Selector {
                key,
                in_call_of: None,
            });
            let choice = providers.resolve(self.config, self.node, key, span, findings);
            let mut choice = select(choice, selector, key, span, findings);
            if self.config.test.is_some() {
                choice.double = providers.doubles.get(&key.provider).copied();
            }
            let used: Vec<ItemId> = choice.items().collect();

            let header = &declaration.arguments.header;
            let kind = ItemKind::Resource(self.resource(declaration, choice));
            let definition = Definition::Resource(declaration.clone());
            let id = self.add_symbol(declaration.symbol(), header, kind, definition);
            self.config.items[id].uses.extend(used);
            ids.push(id);
        }
        ids
    }

    fn resource(
        &self,
        declaration: &Arc<ResourceDeclaration>,
        providers: ProviderChoice,
    ) -> Resource {
        let module = self.config.nodes[self.node].path.clone();
        let type_name = declaration.type_name.clone();
        let name = declaration.name.clone();
        let lifecycle = &declaration.lifecycle;
        Resource {
            address: Address::new(module, declaration.mode, type_name, name),
            providers,
            repetition: declaration.repeat.kind(),
            is_kept: lifecycle.is_kept,
            create_before_destroy: lifecycle.create_before_destroy,
            ignore_changes: lifecycle.ignore_changes.clone(),
            has_postconditions: !lifecycle.postconditions.is_empty(),
            declaration: declaration.clone(),
        }
    }

    /// Adds `module.NAME` to the caller. It is made of the outputs, and comes after the resources.
    fn add_whole_module(&mut self, outputs: Vec<ItemId>, resources: Vec<ItemId>) {
        let Some(Caller {
            node: caller, call, ..
        }) = self.config.nodes[self.node].caller.clone()
        else {
            return;
        };
        let name = self.config.nodes[self.node].path.to_string();
        let kind = ItemKind::Value(ValueKind::Module);
        let id = self.add(name, &call.header, kind, Definition::Module);
        self.config.items[id].uses.extend(outputs);
        self.config.items[id].after = resources;

        let symbol = Symbol::Module(call.name.clone());
        self.config.nodes[caller].symbols.insert(symbol, id);
        if let Some(outer) = self.whole_module(caller) {
            self.config.items[outer].after.push(id);
        }
    }
}

/// An empty default configuration for each provider that has none in the root module.
fn implied_providers(config: &Config, catalog: &Catalog) -> Vec<Arc<ProviderDeclaration>> {
    let mut names = Vec::from_iter(catalog.providers.iter().map(|schema| &schema.name));
    names.extend(catalog.unavailable);
    // One that nothing uses can still be passed to a module.
    for node in config.nodes.iter() {
        let declared = &node.module.provider_names.declared;
        names.extend(declared.iter().map(|each| &each.name));
    }
    let keys = config.root().providers.iter().map(|each| &each.key);
    let defaults = keys.filter(|key| key.alias.is_none());
    let mut configured: HashSet<&Arc<str>> = defaults.map(|key| &key.provider).collect();
    names.retain(|name| configured.insert(name));
    let implied = |name: &Arc<str>| Arc::new(ProviderDeclaration::implied(name.clone(), catalog));
    names.into_iter().map(implied).collect()
}

//! Reads the tree of module calls, from the root down.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use groundplan_core::{Code, Diagnostic, Diagnostics, ModulePath, Result};
use groundplan_lang::{Block, Expr, FunctionsOnly};

use super::sources::{Packages, Source};
use crate::config::{Caller, Node, call_key};
use crate::constant;
use crate::early::{Early, lacks_a_variable};
use crate::evaluate::keys_of_for_each;
use crate::findings::Findings;
use crate::ids::{NodeId, PerNode};
use crate::limits;
use crate::module::{Call, Catalog, Module, Outline};
use crate::settings::{self, Settings};
use crate::source::{self, Sources};
use crate::testing::TestSetup;

/// Every module of a configuration, at each place where it is called.
#[derive(Default)]
pub struct ModuleTree {
    pub nodes: PerNode<Node>,
    pub packages: Packages,
    /// Why modules are missing from it.
    pub unreadable: Diagnostics,
}

impl ModuleTree {
    /// Fails only if nothing more can be checked. Other errors go to `findings`.
    pub fn read(
        sources: &dyn Sources,
        catalog: &Catalog,
        constants: FunctionsOnly,
        early: &Early,
        test: Option<&TestSetup>,
        findings: &mut Findings,
    ) -> Result<Self> {
        let mut reader = TreeReader {
            early,
            test,
            sources,
            catalog,
            constants,
            findings,
            modules: HashMap::new(),
            tree: Self::default(),
        };
        reader.read_all()?;
        Ok(reader.tree)
    }

    /// Whether `node`, or any module on the way to it from the root, is in `directory`.
    fn is_within(&self, node: NodeId, directory: &str) -> bool {
        let caller_of = |node: &NodeId| self.nodes[*node].caller.as_ref().map(|caller| caller.node);
        std::iter::successors(Some(node), caller_of)
            .any(|node| &*self.nodes[node].module.directory == directory)
    }
}

struct TreeReader<'a> {
    early: &'a Early<'a>,
    test: Option<&'a TestSetup>,
    sources: &'a dyn Sources,
    catalog: &'a Catalog<'a>,
    constants: FunctionsOnly<'a>,
    findings: &'a mut Findings,
    /// By directory. Each is read once, however often it is called.
    modules: HashMap<String, Result<Arc<Module>>>,
    tree: ModuleTree,
}

impl TreeReader<'_> {
    fn read_all(&mut self) -> Result<()> {
        let root = Node::new(ModulePath::default(), self.root_module()?, None);
        let mut pending = VecDeque::from([self.tree.nodes.push(root)]);
        let mut items = 0;
        while let Some(caller) = pending.pop_front() {
            let module = self.tree.nodes[caller].module.clone();
            self.find_provider_keys(caller);
            self.check_constants(caller);
            for call in &module.calls {
                self.check_limits(caller, call)?;
                if let Some(child) = self.add_child(caller, call) {
                    pending.push_back(child);
                }
            }
            items += module.size();
            if items > limits::ITEMS {
                let limit = limits::ITEMS;
                let detail = format!("A configuration may have {limit} blocks and local values.");
                let summary = "Configuration too large";
                return Err(Diagnostic::error(Code::LimitExceeded, summary, detail).into());
            }
        }
        Ok(())
    }

    /// The root module, or the one that a test runs in its place.
    fn root_module(&mut self) -> Result<Arc<Module>> {
        let mut directory = source::ROOT.to_owned();
        if let Some(chosen) = self.test.and_then(|test| test.module.as_ref()) {
            let evaluate = |expr: &Expr| constant::evaluate(expr, "The module of a run");
            let source = Source::read(&chosen.source, chosen.version.as_ref(), evaluate)?;
            let key = self.key_of(&ModulePath::default());
            directory = source.locate(&directory, &key, self.sources, &mut self.tree.packages)?;
        }
        let mut module = self.read_module(&directory)?;
        check_handed_over(&module, self.catalog, self.findings);
        if let Some(test) = self.test {
            test.replace_providers(&mut module, self.catalog, self.constants, self.findings);
        }
        Ok(Arc::new(module))
    }

    /// Names a call among all that this directory fetches, also for its tests.
    fn key_of(&self, path: &ModulePath) -> String {
        match self.test.and_then(|test| test.module.as_ref()) {
            Some(chosen) => format!("test@{}@{}", chosen.key(), call_key(path)),
            None => call_key(path),
        }
    }

    fn find_provider_keys(&mut self, node: NodeId) {
        for provider in self.tree.nodes[node].module.providers.clone() {
            let Some(expr) = provider.repeat.expression() else {
                continue;
            };
            let value = match self.test.filter(|_| provider.is_from_test) {
                Some(test) => test.evaluate(expr),
                None => self.early.evaluate(expr, &self.tree.nodes, node),
            };
            match value.and_then(|value| keys_of_for_each(&value, expr)) {
                Ok(keys) => {
                    let known = &mut self.tree.nodes[node].provider_keys;
                    known.insert(provider.key.clone(), keys);
                }
                Err(errors) if lacks_a_variable(&errors.0) => {}
                Err(errors) => self.findings.diagnostics.extend(errors),
            }
        }
    }

    /// Checks what a module's call gives to its variables with `const = true`.
    fn check_constants(&mut self, node: NodeId) {
        let nodes = &self.tree.nodes;
        for (name, variable) in &nodes[node].module.variables {
            if let Some((caller, expr)) =
                nodes[node].argument(name).filter(|_| variable.is_constant)
                && let Err(errors) = self.early.evaluate(expr, nodes, caller.node)
                && !lacks_a_variable(&errors.0)
            {
                self.findings.diagnostics.extend(errors);
            }
        }
    }

    fn check_limits(&self, caller: NodeId, call: &Call) -> Result<(), Diagnostic> {
        let detail = if self.tree.nodes[caller].path.0.len() >= limits::MODULE_DEPTH {
            format!("Modules may be nested {} deep.", limits::MODULE_DEPTH)
        } else if self.tree.nodes.len() > limits::MODULE_CALLS {
            let limit = limits::MODULE_CALLS;
            format!(
                "A configuration may have {limit} module calls, counting those in each module it \
                 calls."
            )
        } else {
            return Ok(());
        };
        let error = Diagnostic::error(Code::LimitExceeded, "Too many modules", detail);
        Err(error.near(call.header.location()))
    }

    /// Adds the module that `call` names, or reports why it cannot be read.
    fn add_child(&mut self, caller: NodeId, call: &Arc<Call>) -> Option<NodeId> {
        let path = self.tree.nodes[caller].path.child(call.name.clone(), None);
        let at_the_call = |error: Diagnostic| match error.location {
            Some(_) => error,
            None => error.at(&call.header),
        };
        let evaluate = |expr: &Expr| self.early.evaluate(expr, &self.tree.nodes, caller);
        let source = Source::read(&call.source, call.version.as_ref(), evaluate);
        self.tree
            .unreadable
            .extend(source.as_ref().err().cloned().unwrap_or_default());
        let source = self.findings.diagnostics.absorb(source)?;
        let module = self.called_module(caller, call, &source, &path);
        if let Err(errors) = &module {
            self.tree.unreadable.extend(errors.clone().map(at_the_call));
        }
        let module = module.map_err(|errors| errors.map(at_the_call));
        let mut module = self.findings.diagnostics.absorb(module)?;
        if let Some(test) = self.test {
            module = test.override_module(&path, module, self.findings);
        }
        let called_by = Caller {
            source: source.text,
            node: caller,
            call: call.clone(),
        };
        let nodes = &mut self.tree.nodes;
        let child = nodes.push(Node::new(path, module, Some(called_by)));
        nodes[caller].children.insert(call.name.clone(), child);
        Some(child)
    }

    fn called_module(
        &mut self,
        caller: NodeId,
        call: &Call,
        source: &Source,
        path: &ModulePath,
    ) -> Result<Arc<Module>> {
        let invalid = |summary, detail| Diagnostic::error(Code::InvalidModule, summary, detail);
        let key = self.key_of(path);
        let base = &self.tree.nodes[caller].module.directory;
        let directory = source.locate(base, &key, self.sources, &mut self.tree.packages)?;
        if self.tree.is_within(caller, &directory) {
            let detail = format!("{path} calls {directory:?}, which it is itself a part of.");
            return Err(invalid("Module calls itself", detail).into());
        }
        let module = if self
            .test
            .is_some_and(|test| test.outputs_for(path).is_some())
        {
            // Only its variables and outputs count, so its plugins need not even be there.
            let others = std::mem::take(self.findings);
            let module = self.read_module(&directory);
            *self.findings = others;
            Arc::new(module?)
        } else {
            self.module(&directory)?
        };
        if module.files.is_empty() && !module.incomplete {
            let name = &call.name;
            let detail = format!("{directory:?} holds no .tf file. Check the source of {name:?}.");
            return Err(invalid("Empty module directory", detail).into());
        }
        Ok(module)
    }

    fn module(&mut self, directory: &str) -> Result<Arc<Module>> {
        if let Some(known) = self.modules.get(directory) {
            return known.clone();
        }
        let module = self.read_module(directory).map(Arc::new);
        if let Ok(module) = &module {
            check_settings_of_child(&module.settings, self.findings);
        }
        self.modules.insert(directory.to_owned(), module.clone());
        module
    }

    fn read_module(&mut self, directory: &str) -> Result<Module> {
        let outline = Outline::read(self.sources.read(directory)?, self.findings);
        settings::check_version(&outline.settings)?;
        Ok(Module::read(
            directory,
            outline,
            self.catalog,
            self.constants,
            self.findings,
        ))
    }
}

/// A misspelt name in `plugins` would silently leave the types built in.
fn check_handed_over(root: &Module, catalog: &Catalog, findings: &mut Findings) {
    for (name, place) in &root.settings.plugins {
        let mut declared = root.provider_names.declared.iter();
        let mut known = catalog.providers.iter().map(|provider| &provider.name);
        let resolved = root.provider_names.resolve(name);
        if known.any(|it| *it == resolved) || declared.any(|it| it.name == resolved) {
            continue;
        }
        let detail = format!(
            "No provider is called {name:?}. List it by the name of its provider block, such as \
             \"kubernetes\". Only built-in providers have to be listed."
        );
        let error = Diagnostic::error(Code::InvalidArgument, "Unknown provider", detail);
        let names = catalog.providers.iter().map(|provider| &*provider.name);
        findings.unknown(error.at(place), name, names);
    }
}

fn check_settings_of_child(settings: &Settings, findings: &mut Findings) {
    if let Some((_, place)) = settings.plugins.first() {
        let summary = "plugins in a child module";
        let detail = "Only the root module can hand types to a plugin. Move this argument there.";
        findings.error(place, Code::InvalidArgument, summary, detail);
    }
    if let Some(Block { header, .. }) = &settings.state_block {
        let summary = "Backend configuration ignored";
        let detail = "Only the root module chooses a backend, so this block has no effect here.";
        findings.warning(header, Code::InvalidBlock, summary, detail);
    }
    if let Some((_, header)) = &settings.encryption {
        let summary = "Encryption in a child module";
        let detail = "Only the root module can set up encryption. Move this block there.";
        findings.error(header, Code::InvalidBlock, summary, detail);
    }
}

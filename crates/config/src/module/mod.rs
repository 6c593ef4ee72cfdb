//! What one directory declares, checked as far as it can be without the modules around it.

mod arguments;
mod call;
mod catalog;
pub mod deprecation;
mod dynamic;
mod import;
pub mod inferred;
pub mod item_limits;
mod lifecycle;
mod meta;
mod outline;
mod provider;
mod provider_names;
mod provider_reference;
mod provisioner;
pub mod provisioner_schemas;
mod reader;
mod resource;
mod statements;
mod target;
mod values;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

pub use arguments::{Arguments, Nested};
pub use call::{Call, read_providers};
pub use catalog::Catalog;
pub use dynamic::Dynamic;
use groundplan_core::{Mode, SourceFile, Span};
use groundplan_lang::{Attribute, Block, Expr, FunctionsOnly};
pub use import::Import;
pub use lifecycle::{Trigger, has_attribute};
pub use meta::{Condition, Repeat, Repetition, static_list};
pub use outline::{KINDS, NamedBlock, Outline, block_key};
pub use provider::ProviderDeclaration;
pub use provider_names::{Declared, ProviderKey, ProviderNames, instance_key_in};
pub use provider_reference::ProviderReference;
pub use provisioner::Provisioner;
pub use reader::ModuleReader;
pub use resource::ResourceDeclaration;
pub use statements::{Move, Removal};
pub use target::{instance_key, parse_target};
pub use values::{Check, Output, Variable};

use crate::findings::Findings;
use crate::reference::Symbol;
use crate::settings::{self, Settings};

/// The blocks of one directory.
#[derive(Default)]
pub struct Module {
    /// Its path from the root module's directory.
    pub directory: Arc<str>,
    pub files: Vec<Arc<SourceFile>>,
    /// A file could not be parsed, so a name that seems undeclared may be in it.
    pub incomplete: bool,
    /// Blocks that were reported as unusable. A reference to one is not reported again.
    pub refused: HashSet<Symbol>,
    pub settings: Settings,
    /// The expressions that give credentials in its backend blocks.
    pub backend_credentials: Vec<Expr>,
    pub provider_names: ProviderNames,
    pub providers: Vec<Arc<ProviderDeclaration>>,
    /// Each provider and type that a block has or imports, known or not, with its first place.
    pub used_types: BTreeMap<(Arc<str>, Mode, Arc<str>), Span>,
    pub variables: BTreeMap<Arc<str>, Arc<Variable>>,
    pub locals: BTreeMap<Arc<str>, Attribute>,
    pub outputs: BTreeMap<Arc<str>, Arc<Output>>,
    pub resources: Vec<Arc<ResourceDeclaration>>,
    pub calls: Vec<Arc<Call>>,
    pub checks: Vec<Arc<Check>>,
    pub imports: Vec<Arc<Import>>,
    /// Their addresses are as written: relative to this module, as are those of `removals`.
    pub moves: Vec<Move>,
    pub removals: Vec<Removal>,
}

impl Module {
    pub fn read(
        directory: &str,
        outline: Outline,
        catalog: &Catalog,
        constants: FunctionsOnly,
        findings: &mut Findings,
    ) -> Self {
        let (settings, requirements) = settings::read(&outline.settings, findings);
        let provider_names = ProviderNames::read(&requirements, catalog, findings);
        let mut module = Self {
            directory: directory.into(),
            files: outline.files,
            incomplete: !outline.broken.is_empty(),
            settings,
            backend_credentials: settings::credentials(
                &outline.settings,
                catalog.backend_credentials,
            ),
            locals: outline.locals,
            ..Self::default()
        };
        for broken in outline.broken {
            findings.diagnostics.extend(broken.errors);
        }
        let mut reader = ModuleReader {
            catalog,
            constants,
            provider_names: &provider_names,
            findings,
        };
        for block in outline.named.values() {
            module.add(block, &outline.named, &mut reader);
        }
        for block in &outline.statements {
            module.add_statement(block, &mut reader);
        }
        module.provider_names = provider_names;
        module
    }

    /// Only the variables and the local values, which is all that the settings can refer to.
    pub fn values_of(outline: &Outline, constants: FunctionsOnly) -> Self {
        let mut module = Self {
            directory: crate::source::ROOT.into(),
            locals: outline.locals.clone(),
            ..Self::default()
        };
        for block in outline.named.values().filter(|it| &*it.kind == "variable") {
            let variable = Variable::read(block, &constants, &mut Findings::default());
            module.variables.insert(block.name(), variable.into());
        }
        module
    }

    /// How many blocks and local values it has.
    pub fn size(&self) -> usize {
        self.variables.len()
            + self.locals.len()
            + self.outputs.len()
            + self.resources.len()
            + self.checks.len()
            + self.imports.len()
    }

    /// Adds a named block. `all` has every named block of the module, by its key.
    fn add(
        &mut self,
        block: &NamedBlock,
        all: &BTreeMap<String, NamedBlock>,
        reader: &mut ModuleReader,
    ) {
        match &*block.kind {
            "variable" => {
                let variable = Variable::read(block, &reader.constants, reader.findings);
                self.variables.insert(block.name(), variable.into());
            }
            "output" => {
                let output = Output::read(block, reader.findings);
                self.outputs.insert(block.name(), output.into());
            }
            "provider" => {
                if let Some(provider) = ProviderDeclaration::read(block, reader) {
                    self.providers.push(provider.into());
                }
            }
            "module" => {
                if let Some(call) = Call::read(block, reader.findings) {
                    self.calls.push(call.into());
                } else {
                    self.refused.insert(Symbol::Module(block.name()));
                }
            }
            "resource" => self.add_resource(Mode::Managed, block, None, reader),
            "data" => self.add_resource(Mode::Data, block, None, reader),
            "ephemeral" => self.add_resource(Mode::Ephemeral, block, None, reader),
            _ => self.add_check(block, all, reader),
        }
    }

    fn add_check(
        &mut self,
        block: &NamedBlock,
        all: &BTreeMap<String, NamedBlock>,
        reader: &mut ModuleReader,
    ) {
        let (check, data_blocks) = Check::read(block, reader.findings);
        self.checks.push(check.into());
        for data in data_blocks {
            let key = block_key(&data);
            if let Some(first) = all.get(&key) {
                reader.findings.duplicate(&data.header, &key, &first.header);
                continue;
            }
            self.add_resource(
                Mode::Data,
                &NamedBlock::new(data),
                Some(block.name()),
                reader,
            );
        }
    }

    /// `check` is the name of the check block that holds it, if one does.
    fn add_resource(
        &mut self,
        mode: Mode,
        block: &NamedBlock,
        check: Option<Arc<str>>,
        reader: &mut ModuleReader,
    ) {
        let type_name = block.labels[0].clone();
        let provider = reader.provider_of(mode, &type_name, Some(block));
        let used = self
            .used_types
            .entry((provider.clone(), mode, type_name.clone()));
        used.or_insert_with(|| block.header.clone());
        let Some(mut resource) = ResourceDeclaration::read(mode, block, &provider, reader) else {
            self.refused
                .insert(Symbol::Resource(mode, type_name, block.name()));
            return;
        };
        resource.check = check;
        self.resources.push(resource.into());
    }

    /// An import may have no block yet, and then needs its type's plugin to write one.
    fn note_imported_type(&mut self, import: &Import, reader: &ModuleReader) {
        let to = import.block();
        let mut used = self.used_types.keys();
        if to.module.is_root() && !used.any(|(_, _, name)| *name == to.type_name) {
            let provider = reader.provider_of(Mode::Managed, &to.type_name, None);
            let key = (provider, Mode::Managed, to.type_name);
            self.used_types.insert(key, import.header.clone());
        }
    }

    fn add_statement(&mut self, block: &Block, reader: &mut ModuleReader) {
        let catalog = reader.catalog;
        let findings = &mut *reader.findings;
        match &*block.kind {
            "moved" => {
                if let Some(moved) = statements::read_move(block, catalog, findings) {
                    self.moves.push(moved);
                }
            }
            "import" => {
                if let Some(import) = Import::read(block, findings) {
                    self.note_imported_type(&import, reader);
                    self.imports.push(import.into());
                }
            }
            _ => {
                if let Some(removal) = statements::read_removal(block, findings) {
                    self.removals.push(removal);
                }
            }
        }
    }
}

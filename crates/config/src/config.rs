//! A loaded configuration.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use groundplan_core::schema::SecretDocument;
use groundplan_core::{Address, Diagnostic, Mode, ModulePath, Path, ProviderAddress, Span, Step};
use groundplan_io::Workspace;
use groundplan_lang::{Expr, ProviderFunctions};

use crate::early::Basis;
use crate::gaps::Gaps;
use crate::ids::{ItemId, NodeId, PerItem, PerNode, ROOT};
use crate::module::{
    Call, Check, Import, Module, Move, Output, ProviderDeclaration, ProviderKey, Removal,
    Repetition, ResourceDeclaration, Variable,
};
use crate::provider_choice::ProviderChoice;
use crate::reference::Symbol;
use crate::regions::Regions;
use crate::relocation::Relocations;
use crate::settings::Settings;
use crate::source::{Receipt, Repository};
use crate::testing::{Mock, TestSetup};

/// A root module and all that it calls, checked and joined into items.
pub struct Config {
    /// In dependency order, which is the same on each load.
    pub items: PerItem<Item>,
    /// The `moved` blocks of every module.
    pub moves: Vec<Move>,
    /// The `removed` blocks of every module.
    pub removals: Vec<Removal>,
    /// The root module's backend and encryption.
    pub settings: Settings,
    /// What loading found that is not an error.
    pub warnings: Vec<Diagnostic>,
    /// Callers come before the modules that they call.
    pub(crate) nodes: PerNode<Node>,
    pub(crate) relocations: Relocations,
    /// The git repositories with a `ref` that modules come from.
    pub(crate) repositories: BTreeSet<Repository>,
    /// Every other package, by its call.
    pub(crate) receipts: BTreeMap<String, Receipt>,
    /// What module sources, the backend and providers' `for_each` rest on.
    pub(crate) early: Basis,
    /// The part of that which gives the backend its credentials.
    pub(crate) early_credentials: Basis,
    pub(crate) test: Option<Arc<TestSetup>>,
    /// Expressions that an override file replaced.
    pub(crate) overridden: Vec<Span>,
    pub(crate) gaps: Gaps,
    /// The source text that is secret. It is traced only when a diagnostic needs it.
    pub(crate) secret_regions: OnceLock<Regions>,
    pub(crate) workspace: Workspace,
    pub(crate) provider_functions: ProviderFunctions,
    pub(crate) secret_documents: Vec<SecretDocument>,
}

/// One thing to evaluate, in every instance of its module.
pub struct Item {
    /// Such as `module.net.var.cidr`. It is the same on each load, so saved plans go by it.
    pub name: String,
    /// The header of its block, or the name of a local value.
    pub span: Span,
    /// What it is.
    pub kind: ItemKind,
    /// What must be evaluated first: what it refers to, its module's call, and a resource's
    /// provider.
    pub uses: Vec<ItemId>,
    /// What must be applied first, though its value is not needed, as with `depends_on`.
    pub after: Vec<ItemId>,
    pub(crate) node: NodeId,
    pub(crate) definition: Definition,
}

impl Item {
    /// Whether it is declared ephemeral, so that nothing that is stored depends on its value.
    pub fn is_ephemeral(&self) -> bool {
        match &self.definition {
            Definition::Variable(variable) => variable.ephemeral,
            Definition::Output(output) => output.ephemeral,
            Definition::Resource(resource) => resource.mode == Mode::Ephemeral,
            _ => false,
        }
    }
}

/// What an item is, as far as the engine needs to know.
pub enum ItemKind {
    /// An item that needs no provider.
    Value(ValueKind),
    /// An output of the root module.
    Output {
        /// The label of its block.
        name: String,
    },
    /// A `provider` block, written or implied.
    Provider(ProviderBlock),
    /// A `resource`, `data` or `ephemeral` block.
    Resource(Resource),
}

/// The kinds of item that [`Evaluator::evaluate`](crate::Evaluator::evaluate) handles alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// A `variable` block, with the validations that refer only to it.
    Variable,
    /// The rules of a variable, when they refer to other things than that variable.
    Validation,
    /// One entry of a `locals` block.
    Local,
    /// Decides which instances a module has. Everything in the module uses it.
    ModuleCall,
    /// An output of a called module.
    ModuleOutput,
    /// All the outputs of a module, after everything in it.
    Module,
    /// The assertions of a `check` block.
    Check,
    /// The resource that it imports to uses it.
    Import,
}

/// One configuration of a provider. Each built-in provider has one in the root module, declared or
/// not.
pub struct ProviderBlock {
    /// The provider's name.
    pub provider: Arc<str>,
    /// With its module and its alias.
    pub address: ProviderAddress,
    /// Its plugin is not loaded, because nothing uses it or it could not be had.
    pub is_unchecked: bool,
    /// A test puts this in the provider's place.
    pub mock: Option<Arc<Mock>>,
    /// Its key, if its block has `for_each`.
    pub(crate) key: Option<Arc<str>>,
}

/// A `resource`, `data` or `ephemeral` block.
pub struct Resource {
    /// Without any key.
    pub address: Address,
    /// The provider blocks that manage its instances.
    pub providers: ProviderChoice,
    /// How its instances are keyed.
    pub repetition: Repetition,
    /// It has `destroy = false`, so its objects are forgotten where they would be deleted.
    pub is_kept: bool,
    /// From the `lifecycle` block.
    pub create_before_destroy: bool,
    /// `all` is the empty path.
    pub ignore_changes: Vec<Path>,
    /// Whether `Evaluator::check_postconditions` has anything to check.
    pub has_postconditions: bool,
    pub(crate) declaration: Arc<ResourceDeclaration>,
}

impl Resource {
    /// Whether its plugin could not be had, so that only its expressions can be checked.
    pub fn is_unchecked(&self) -> bool {
        self.declaration.schema.is_open
    }

    /// Whether a new object is complete only once a provisioner has run.
    pub fn has_provisioners(&self) -> bool {
        let mut provisioners = self.declaration.provisioners.iter();
        provisioners.any(|provisioner| !provisioner.runs_on_destroy)
    }

    /// Whether it is a data source inside a check block, whose failure to read is only a warning.
    pub fn is_in_check(&self) -> bool {
        self.declaration.check.is_some()
    }

    /// The expression that comes closest to giving the value at `argument`.
    pub fn span_of(&self, argument: &Path) -> Option<Span> {
        self.declaration.arguments.span_of(&argument.0)
    }
}

/// What an item is evaluated from.
#[derive(Clone)]
pub(crate) enum Definition {
    Variable(Arc<Variable>),
    Validation(Arc<Variable>),
    Local(Expr),
    Output(Arc<Output>),
    /// The item's node is the module that is called, as it is for `Module`.
    Call(Arc<Call>),
    Module,
    Check(Arc<Check>),
    Import(Arc<Import>),
    Provider(Arc<ProviderDeclaration>),
    Resource(Arc<ResourceDeclaration>),
}

/// A module at one place in the tree of calls, whatever instances it has there.
pub(crate) struct Node {
    /// Without keys.
    pub path: ModulePath,
    pub module: Arc<Module>,
    pub caller: Option<Caller>,
    /// The keys of its provider blocks that have `for_each`, unless a variable is missing.
    pub provider_keys: HashMap<ProviderKey, Vec<Arc<str>>>,
    /// The modules that it calls, by the names of the calls.
    pub children: HashMap<Arc<str>, NodeId>,
    /// The item of each thing that it declares.
    pub symbols: HashMap<Symbol, ItemId>,
}

/// The `module` block that calls a node, and the node that holds that block.
#[derive(Clone)]
pub(crate) struct Caller {
    pub node: NodeId,
    pub call: Arc<Call>,
    /// The value of the block's `source`.
    pub source: Arc<str>,
}

impl Config {
    /// For a revision, why some of the expressions that were evaluated so far are unknown.
    pub fn excused_errors(&self) -> Vec<Diagnostic> {
        self.gaps.excused()
    }

    /// Whether the directory holds no configuration file at all.
    pub fn is_empty(&self) -> bool {
        self.root().files.is_empty()
    }

    /// Whether the root module declares an ephemeral variable of this name.
    pub fn is_ephemeral_variable(&self, name: &str) -> bool {
        let variable = self.root().variables.get(name);
        variable.is_some_and(|variable| variable.ephemeral)
    }

    /// Whether any block has a provisioner.
    pub fn has_provisioners(&self) -> bool {
        let mut resources = self.resources();
        resources.any(|(_, it)| !it.declaration.provisioners.is_empty())
            || self.removals.iter().any(|it| !it.provisioners.is_empty())
    }

    /// Whether the root module has a block for the provider's default configuration.
    pub fn has_provider_block(&self, provider: &str) -> bool {
        let mut keys = self.root().providers.iter().map(|it| &it.key);
        keys.any(|key| &*key.provider == provider && key.alias.is_none())
    }

    pub(crate) fn root(&self) -> &Module {
        &self.nodes[ROOT].module
    }

    /// Where backend blocks are given credentials, in any module.
    pub(crate) fn backend_credentials(&self) -> impl Iterator<Item = Span> {
        self.nodes
            .iter()
            .flat_map(|node| &node.module.backend_credentials)
            .chain(&self.early_credentials.expressions)
            .map(Expr::span)
    }

    pub(crate) fn node_at(&self, path: &ModulePath) -> Option<NodeId> {
        let mut node = ROOT;
        for step in path.0.iter() {
            node = *self.nodes[node].children.get(&step.name)?;
        }
        Some(node)
    }

    pub(crate) fn resource_at(&self, address: &Address) -> Option<&Resource> {
        self.resource(self.item_at(address)?)
    }

    pub(crate) fn item_at(&self, address: &Address) -> Option<ItemId> {
        let symbol = Symbol::Resource(
            address.mode,
            address.type_name.clone(),
            address.name.clone(),
        );
        let node = self.node_at(&address.module)?;
        self.nodes[node].symbols.get(&symbol).copied()
    }

    /// The resource or data block that an item is, if it is one.
    pub fn resource(&self, item: ItemId) -> Option<&Resource> {
        match &self.items.get(item)?.kind {
            ItemKind::Resource(resource) => Some(resource),
            ItemKind::Value(_) | ItemKind::Output { .. } | ItemKind::Provider(_) => None,
        }
    }

    /// Every resource and data block, in dependency order.
    pub fn resources(&self) -> impl Iterator<Item = (ItemId, &Resource)> {
        self.items
            .ids()
            .filter_map(|id| Some((id, self.resource(id)?)))
    }
}

/// The names of the calls that lead to a module, joined by dots.
pub(crate) fn call_key(path: &ModulePath) -> String {
    let names: Vec<&str> = path.0.iter().map(|step| &*step.name).collect();
    names.join(".")
}

impl Node {
    pub fn new(path: ModulePath, module: Arc<Module>, caller: Option<Caller>) -> Self {
        Self {
            path,
            module,
            caller,
            provider_keys: HashMap::new(),
            children: HashMap::new(),
            symbols: HashMap::new(),
        }
    }

    pub fn repetition(&self) -> Repetition {
        match &self.caller {
            Some(caller) => caller.call.repeat.kind(),
            None => Repetition::Single,
        }
    }

    /// The caller, and the expression that it gives for a variable.
    pub fn argument(&self, variable: &str) -> Option<(&Caller, &Expr)> {
        let caller = self.caller.as_ref()?;
        Some((caller, &caller.call.arguments.get(variable)?.expr))
    }

    /// The item of the output `name`.
    pub fn output(&self, name: &Arc<str>) -> Option<ItemId> {
        self.symbols.get(&Symbol::Output(name.clone())).copied()
    }

    /// The output that `steps`, which follow `module.NAME`, lead to, and how many steps that takes.
    pub fn output_step<'a>(&self, steps: &'a [Step]) -> Option<(&'a Arc<str>, usize)> {
        match (self.repetition(), steps) {
            (Repetition::Single, [Step::Key(name), ..]) => Some((name, 1)),
            (Repetition::Count, [Step::Index(_), Step::Key(name), ..])
            | (Repetition::ForEach, [Step::Key(_), Step::Key(name), ..]) => Some((name, 2)),
            _ => None,
        }
    }
}

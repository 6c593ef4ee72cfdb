//! From a directory to a [`Config`].

mod sources;
mod tree;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use groundplan_core::schema::{ProviderSchema, SecretDocument};
use groundplan_core::{Diagnostics, Files, ModulePath, Result, Value};
use groundplan_io::Workspace;
use groundplan_lang::{Attribute, Expr, FunctionsOnly, ProviderFunctions};
use tree::ModuleTree;

use crate::config::{Caller, Config, Node, call_key};
use crate::early::{Basis, Early, EarlyInputs};
use crate::findings::Findings;
use crate::gaps::Gaps;
use crate::ids::{PerItem, PerNode, ROOT};
use crate::inputs::Assignment;
use crate::module::{Catalog, Module, Outline};
use crate::relocation::Relocations;
use crate::requirements::Requirements;
use crate::secrets::{self, SecretWords, Trace};
use crate::settings::{self, Settings};
use crate::source::{self, Cache, Disk, Fetcher, Origin, Sources};
use crate::testing::TestSetup;
use crate::{link, moves};

/// What a configuration is loaded from and checked against.
#[derive(Clone, Copy)]
pub struct Load<'a> {
    /// Where modules are fetched to, and what functions can see.
    pub workspace: &'a Workspace,
    /// Reads the configuration's files.
    pub files: &'a dyn Files,
    /// One for each provider that the configuration may use.
    pub schemas: &'a [&'a ProviderSchema],
    /// The providers whose plugins could not be had. What they would have checked is accepted.
    pub unavailable: &'a [Arc<str>],
    /// The names of the arguments of backends that hold credentials.
    pub backend_credentials: &'a [String],
    /// The `-var` and `-var-file` flags, which module sources and the backend may rest on.
    pub assignments: &'a [Assignment],
    /// The value of `terraform.workspace`.
    pub workspace_name: &'a str,
    pub fetcher: Option<&'a dyn Fetcher>,
    /// What one run of a test changes about the configuration.
    pub test: Option<&'a Arc<TestSetup>>,
}

impl<'a> Load<'a> {
    /// A load of local modules, with no flags.
    pub fn new(
        workspace: &'a Workspace,
        files: &'a dyn Files,
        schemas: &'a [&'a ProviderSchema],
    ) -> Self {
        Self {
            workspace,
            files,
            schemas,
            unavailable: &[],
            backend_credentials: &[],
            assignments: &[],
            workspace_name: "default",
            fetcher: None,
            test: None,
        }
    }

    fn early(&self, saved: &'a BTreeMap<String, Value>) -> Early<'a> {
        Early::new(EarlyInputs {
            workspace: self.workspace,
            workspace_name: self.workspace_name,
            files: self.files,
            assignments: self.assignments,
            saved,
            test: self.test.map(|test| &**test),
        })
    }

    pub(crate) fn disk(&self) -> Disk<'_> {
        Disk {
            cache: Cache::new(self.workspace, self.fetcher),
            files: self.files,
        }
    }

    fn catalog(&self) -> Catalog<'_> {
        Catalog::new(self.schemas, self.unavailable, self.backend_credentials)
    }

    fn secret_documents(&self) -> Vec<SecretDocument> {
        self.schemas
            .iter()
            .flat_map(|schema| &schema.secret_documents)
            .cloned()
            .collect()
    }
}

/// Loads the root module and all that it calls, and reports every static error at once.
pub fn load(load: &Load) -> Result<Config> {
    build(&load.disk(), load, &BTreeMap::new(), Gaps::default())
}

/// Like [`load`], and says which plugins are needed, also if the load fails for the lack of them.
pub fn load_with_requirements(load: &Load) -> (Result<Config>, Requirements) {
    let catalog = load.catalog();
    match link_modules(
        &load.disk(),
        load,
        &catalog,
        &BTreeMap::new(),
        Gaps::default(),
    ) {
        Ok((config, diagnostics)) => {
            let requirements = Requirements::of(&config.nodes, &catalog, diagnostics.has_errors());
            (conclude(config, diagnostics), requirements)
        }
        Err(errors) => (Err(errors), Requirements::default()),
    }
}

/// A module that is not in the user's own files.
pub struct FetchedModule {
    pub path: ModulePath,
    pub source: Arc<str>,
    /// Its version or its commit, unless the source says that.
    pub release: Option<String>,
}

/// Fetches the modules that are missing, and lists all that were fetched. It checks nothing else.
pub fn fetch_modules(load: &Load) -> Result<Vec<FetchedModule>> {
    let constants = FunctionsOnly {
        workspace: load.workspace,
        provider_functions: ProviderFunctions::none(),
    };
    let saved = BTreeMap::new();
    let early = load.early(&saved);
    let mut findings = Findings::default();
    let tree = ModuleTree::read(
        &load.disk(),
        &load.catalog(),
        constants,
        &early,
        None,
        &mut findings,
    )?;
    let mut fetched = Vec::new();
    for node in tree.nodes.iter() {
        let is_remote =
            |it: &&Caller| matches!(Origin::parse(&it.source), Ok(Origin::Remote { .. }));
        if let Some(caller) = node.caller.as_ref().filter(is_remote) {
            let receipt = tree.packages.receipts.get(&call_key(&node.path));
            fetched.push(FetchedModule {
                path: node.path.clone(),
                source: caller.source.clone(),
                release: receipt.and_then(|receipt| receipt.release.clone()),
            });
        }
    }
    let words = SecretWords::new(&load.secret_documents());
    let errors = tree
        .unreadable
        .map(|error| words.hide_excerpt(error, Trace::Partial));
    errors.or(fetched)
}

/// Reads only the `terraform` and `groundplan` blocks.
///
/// Commands that work on state use this, so that they work while the rest is broken.
pub fn load_settings(load: &Load) -> Result<Settings> {
    let (settings, _) = read_settings(&load.disk(), load, &BTreeMap::new())?;
    Ok(settings)
}

/// The root module's settings, and the expressions in them that give credentials.
pub(crate) fn read_settings(
    sources: &dyn Sources,
    load: &Load,
    saved: &BTreeMap<String, Value>,
) -> Result<(Settings, Vec<Expr>)> {
    let outline = Outline::read(sources.read(source::ROOT)?, &mut Findings::default());
    settings::check_version(&outline.settings)?;
    let mut findings = Findings::default();
    let constants = FunctionsOnly {
        workspace: load.workspace,
        provider_functions: ProviderFunctions::none(),
    };
    let mut root = Module::values_of(&outline, constants);
    (root.settings, _) = settings::read(&outline.settings, &mut findings);
    root.backend_credentials = settings::credentials(&outline.settings, load.backend_credentials);
    let mut credentials = root.backend_credentials.clone();
    let nodes = PerNode::from_iter([Node::new(ModulePath::default(), root.into(), None)]);
    let (settings, basis) = evaluate_settings(&nodes, &load.early(saved), &mut findings);
    credentials.extend(basis.expressions);

    // Skipping a broken file that names the backend would silently open another state.
    let names_settings = |text: &str| ["backend", "encryption"].iter().any(|it| text.contains(it));
    for broken in outline.broken {
        if broken.file.is_none_or(|file| names_settings(&file.text)) {
            findings.diagnostics.extend(broken.errors);
        }
    }
    let words = SecretWords::new(&load.secret_documents());
    let errors = findings
        .diagnostics
        .map(|error| words.hide_excerpt(error, Trace::Partial));
    errors.or((settings, credentials))
}

/// The root module's settings with their backend, and what the backend's credentials rest on.
fn evaluate_settings(
    nodes: &PerNode<Node>,
    early: &Early,
    findings: &mut Findings,
) -> (Settings, Basis) {
    let root = &nodes[ROOT].module;
    let mut settings = root.settings.clone();
    // In the JSON syntax, a backend's strings were plain text before it could use variables.
    let evaluate = |it: &Attribute| {
        let is_template = !it.expr.references().is_empty();
        let expr = if is_template {
            it.expr.clone()
        } else {
            it.expr.without_json_templates()
        };
        early.evaluate(&expr, nodes, ROOT)
    };
    settings.evaluate_backend(&evaluate, findings);
    let of_credentials = early.afresh();
    for expr in &root.backend_credentials {
        // The errors have been reported above.
        of_credentials.evaluate(expr, nodes, ROOT).ok();
    }
    (settings, of_credentials.into_basis())
}

/// Loads the modules in `sources`. `gaps` are the places where a saved plan's text is incomplete.
///
/// `saved` are the variables that such a plan holds for the early evaluation.
pub(crate) fn build(
    sources: &dyn Sources,
    load: &Load,
    saved: &BTreeMap<String, Value>,
    gaps: Gaps,
) -> Result<Config> {
    let (config, diagnostics) = link_modules(sources, load, &load.catalog(), saved, gaps)?;
    conclude(config, diagnostics)
}

/// Fails only if nothing more can be checked. With other errors, the `Config` is incomplete.
fn link_modules(
    sources: &dyn Sources,
    load: &Load,
    catalog: &Catalog,
    saved: &BTreeMap<String, Value>,
    gaps: Gaps,
) -> Result<(Config, Diagnostics)> {
    let mut provider_functions = ProviderFunctions::new(load.schemas.iter().copied());
    let constants = FunctionsOnly {
        workspace: load.workspace,
        provider_functions: &provider_functions,
    };
    let mut findings = Findings::default();
    let early = load.early(saved);
    let test = load.test.map(|test| &**test);
    let tree = ModuleTree::read(sources, catalog, constants, &early, test, &mut findings)?;
    // A test keeps its own state, whatever the backend is.
    let (settings, early_credentials) = match test {
        Some(_) => Default::default(),
        None => evaluate_settings(&tree.nodes, &early, &mut findings),
    };
    for node in tree.nodes.iter() {
        for declared in &node.module.provider_names.declared {
            if let Some(provider) = catalog.provider(&declared.name) {
                provider_functions.add(&declared.local_name, provider);
            }
            if catalog.is_unavailable(&declared.name) {
                provider_functions.accept_any_of(&declared.local_name);
            }
        }
    }

    let mut config = Config {
        items: PerItem::default(),
        moves: Vec::new(),
        removals: Vec::new(),
        settings,
        warnings: Vec::new(),
        nodes: tree.nodes,
        relocations: Relocations::default(),
        repositories: tree.packages.repositories,
        receipts: tree.packages.receipts,
        early: early.into_basis(),
        early_credentials,
        test: load.test.cloned(),
        overridden: std::mem::take(&mut findings.overridden),
        gaps,
        secret_regions: OnceLock::new(),
        workspace: load.workspace.clone(),
        provider_functions,
        secret_documents: load.secret_documents(),
    };
    link::link(&mut config, catalog, &mut findings);
    moves::collect(&mut config, &mut findings);
    if let Some(test) = test {
        test.check_targets(&config, &mut findings);
    }
    Ok((config, findings.diagnostics))
}

fn conclude(mut config: Config, diagnostics: Diagnostics) -> Result<Config> {
    let diagnostics = tidy(diagnostics, &config.gaps);
    let diagnostics = secrets::hide_while_loading(&config, diagnostics);
    if diagnostics.has_errors() {
        return Err(diagnostics);
    }
    config.warnings = diagnostics.0;
    Ok(config)
}

/// The diagnostics in the order of the files, each once, without those that only a gap causes.
fn tidy(Diagnostics(mut diagnostics): Diagnostics, gaps: &Gaps) -> Diagnostics {
    diagnostics.retain(|each| !each.location.as_ref().is_some_and(|at| gaps.starts_at(at)));
    diagnostics.sort_by(|left, right| {
        (&left.location, &left.detail).cmp(&(&right.location, &right.detail))
    });
    // A module that is called twice is linked twice.
    diagnostics
        .dedup_by(|left, right| left.location == right.location && left.detail == right.detail);
    Diagnostics(diagnostics)
}

//! All that one run changes about its configuration: the root, variables, providers and overrides.

use std::collections::BTreeMap;
use std::sync::Arc;

use groundplan_core::{Code, Diagnostic, Files, ModulePath, Result, Span, Target, Value};
use groundplan_io::Workspace;
use groundplan_lang::{Attribute, Expr, FunctionsOnly};

use super::doubles::{Mock, Override};
use super::file::{TestFile, TestProvider};
use super::run::{Command, Run, TestModule};
use super::scope::FileScope;
use super::variables::GlobalVariables;
use crate::config::Config;
use crate::findings::Findings;
use crate::inputs::{Given, Inputs, RootVariables};
use crate::module::{
    Catalog, Module, ModuleReader, NamedBlock, Output, ProviderDeclaration, ProviderKey,
    ProviderReference, Repeat, Variable,
};

/// One run's view of its test file, evaluated as far as it can be without the configuration.
pub struct TestSetup {
    pub(crate) module: Option<TestModule>,
    pub(crate) variables: BTreeMap<String, Given>,
    /// The outputs of the earlier runs, by their names.
    pub(crate) runs: Value,
    /// The overridden resources and data sources.
    pub(crate) overrides: Arc<Mock>,
    /// The outputs of the overridden modules.
    modules: Vec<(ModulePath, Value, Span)>,
    /// What is overridden, and whether it has to exist. One of the file may be meant for the module
    /// of another run.
    targets: Vec<(Override, bool)>,
    /// The `variables` blocks of the file and of the run, and the values that they start from.
    variable_blocks: [Vec<Attribute>; 2],
    globals: GlobalVariables,
    command: Command,
    providers: Vec<PassedProvider>,
    workspace: Workspace,
    files: Arc<dyn Files>,
}

/// A provider of the test file, under the name that the configuration knows it by.
struct PassedProvider {
    local_name: Arc<str>,
    alias: Option<Arc<str>>,
    provider: TestProvider,
    mock: Option<Arc<Mock>>,
}

impl TestSetup {
    /// `runs` is an object with the outputs of each earlier run.
    pub fn new(
        file: &TestFile,
        run: &Run,
        globals: &GlobalVariables,
        runs: Value,
        workspace: &Workspace,
        files: Arc<dyn Files>,
    ) -> Result<Self> {
        let has_one_module = file.runs.iter().all(|it| it.state_key() == run.state_key());
        let of_file = file
            .overrides
            .iter()
            .filter(|_| has_one_module || run.module.is_none());
        let of_file = of_file.map(|it| (it.clone(), has_one_module));
        let of_run = run.overrides.iter().map(|it| (it.clone(), true));
        let mut setup = Self {
            module: run.module.clone(),
            variables: BTreeMap::new(),
            runs,
            overrides: Arc::default(),
            modules: Vec::new(),
            targets: of_file.chain(of_run).collect(),
            variable_blocks: [file.variables.clone(), run.variables.clone()],
            globals: globals.clone(),
            command: run.command,
            providers: Vec::new(),
            workspace: workspace.clone(),
            files,
        };
        setup.variables = setup.evaluate_variables(&BTreeMap::new());
        let mut overrides = Mock::default();
        for each in file.overrides.iter().chain(&run.overrides) {
            let values = setup.object(each.values.as_ref())?;
            match each.target.clone() {
                Target::Resource(address) => overrides.overrides.push((address, values)),
                Target::Module(path) => setup.modules.push((path, values, each.place.clone())),
            }
        }
        setup.overrides = Arc::new(overrides);
        setup.providers = setup.pass_providers(file, run)?;
        Ok(setup)
    }

    /// The values of the root module's variables.
    pub fn inputs(&self, config: &Config) -> Inputs {
        let declared = config.root().variables.iter();
        let defaults = declared.filter_map(|(name, variable)| {
            let (_, default) = variable.default.as_ref()?;
            Some((
                name.to_string(),
                default.clone().sensitive_if(variable.sensitive),
            ))
        });
        RootVariables::of(config).take(&self.evaluate_variables(&defaults.collect()))
    }

    /// An error counts only if the variable is used, since it may be meant for a later run.
    fn evaluate_variables(&self, defaults: &BTreeMap<String, Value>) -> BTreeMap<String, Given> {
        let mut variables = self.globals.0.clone();
        for block in &self.variable_blocks {
            let scope = self.scope(&variables, defaults);
            let evaluate = |it: &Attribute| {
                let value = it
                    .expr
                    .evaluate(&scope)
                    .and_then(|value| self.usable(it, value));
                (it.name.to_string(), Given::Value(value))
            };
            let values: Vec<_> = block.iter().map(evaluate).collect();
            variables.extend(values);
        }
        variables
    }

    fn usable(&self, variable: &Attribute, value: Value) -> Result<Value> {
        if value.is_wholly_known() || self.command == Command::Plan {
            return Ok(value);
        }
        let detail = "This comes from a run that only planned, so it is not known. Let that run \
                      apply, or give this one command = plan.";
        let error = Diagnostic::error(
            Code::InvalidArgument,
            "Unknown value in a run that applies",
            detail,
        );
        Err(error.at(&variable.expr.span()).into())
    }

    fn scope<'a>(
        &'a self,
        variables: &'a BTreeMap<String, Given>,
        defaults: &'a BTreeMap<String, Value>,
    ) -> FileScope<'a> {
        FileScope {
            runs: &self.runs,
            variables,
            defaults,
            workspace: &self.workspace,
            files: &*self.files,
        }
    }

    pub(crate) fn evaluate(&self, expr: &Expr) -> Result<Value> {
        expr.evaluate(&self.scope(&self.variables, &BTreeMap::new()))
    }

    /// The variables that have a value. One from the environment or a flag is a string.
    pub(crate) fn variable_values(&self) -> BTreeMap<String, Value> {
        let value = |given: &Given| match given {
            Given::Text(text) => Some(text.as_str().into()),
            Given::Value(value) => value.clone().ok(),
        };
        let variables = self.variables.iter();
        variables
            .filter_map(|(name, given)| Some((name.clone(), value(given)?)))
            .collect()
    }

    fn object(&self, expr: Option<&Expr>) -> Result<Value> {
        let Some(expr) = expr else {
            return Ok(Value::object::<&str>([]));
        };
        let value = self.evaluate(expr)?;
        if value.as_fields().is_none() {
            let detail = "Write an object, with a value for each attribute that is to have one.";
            let error = Diagnostic::error(Code::WrongType, "Invalid mock values", detail);
            return Err(error.at(&expr.span()).into());
        }
        Ok(value)
    }

    fn pass_providers(&self, file: &TestFile, run: &Run) -> Result<Vec<PassedProvider>> {
        if run.providers.is_empty() {
            let all = file.providers.iter();
            return all
                .map(|it| self.pass(it, it.block.labels[0].clone(), it.alias.clone()))
                .collect();
        }
        let mut passed = Vec::new();
        for (inner, outer) in &run.providers {
            let names = ProviderReference::parse(inner).zip(ProviderReference::parse(outer));
            let found = names.and_then(|(inner, outer)| {
                let is_meant = |it: &&TestProvider| {
                    it.block.labels[0] == outer.local_name && it.alias == outer.alias
                };
                Some((inner, file.providers.iter().find(is_meant)?))
            });
            let Some((inner, provider)) = found else {
                let summary = "Provider configuration not present";
                let detail = "The test file has no provider or mock_provider block of this name.";
                let error = Diagnostic::error(Code::MissingProvider, summary, detail);
                return Err(error.at(&outer.span()).into());
            };
            passed.push(self.pass(provider, inner.local_name, inner.alias)?);
        }
        Ok(passed)
    }

    fn pass(
        &self,
        provider: &TestProvider,
        local_name: Arc<str>,
        alias: Option<Arc<str>>,
    ) -> Result<PassedProvider> {
        let mut mock = None;
        if let Some(written) = &provider.mock {
            let mut values = Mock::default();
            for (mode, name, defaults) in &written.defaults {
                values
                    .defaults
                    .push((*mode, name.clone(), self.object(Some(defaults))?));
            }
            for each in &written.overrides {
                if let Target::Resource(address) = &each.target {
                    values
                        .overrides
                        .push((address.clone(), self.object(each.values.as_ref())?));
                }
            }
            values
                .overrides
                .extend_from_slice(&self.overrides.overrides);
            mock = Some(Arc::new(values));
        }
        Ok(PassedProvider {
            local_name,
            alias,
            provider: provider.clone(),
            mock,
        })
    }

    /// Puts the test's providers in the place of the root module's own.
    pub(crate) fn replace_providers(
        &self,
        root: &mut Module,
        catalog: &Catalog,
        constants: FunctionsOnly,
        findings: &mut Findings,
    ) {
        for passed in &self.providers {
            let provider = root.provider_names.resolve(&passed.local_name);
            let declaration = match &passed.provider.mock {
                Some(mock) => Some(ProviderDeclaration {
                    repeat: mock.for_each.clone().map_or(Repeat::Once, Repeat::ForEach),
                    ..ProviderDeclaration::implied(provider.clone(), catalog)
                }),
                None => {
                    let mut reader = ModuleReader {
                        catalog,
                        constants,
                        provider_names: &root.provider_names,
                        findings,
                    };
                    let block = NamedBlock::new(passed.provider.block.clone());
                    ProviderDeclaration::read(&block, &mut reader)
                }
            };
            let Some(declaration) = declaration else {
                continue;
            };
            let alias = passed.alias.clone();
            let key = ProviderKey { provider, alias };
            root.providers.retain(|own| own.key != key);
            root.providers.push(Arc::new(ProviderDeclaration {
                key,
                is_from_test: true,
                mock: passed.mock.clone(),
                ..declaration
            }));
        }
    }

    /// The outputs of the module at `path` and the place that gives them, if it is overridden.
    pub(crate) fn outputs_for(&self, path: &ModulePath) -> Option<(&Value, &Span)> {
        let found = self.modules.iter().rfind(|(target, ..)| target == path);
        found.map(|(_, values, place)| (values, place))
    }

    /// The module at `path`, or if that is overridden, one with only its variables and outputs.
    pub(crate) fn override_module(
        &self,
        path: &ModulePath,
        module: Arc<Module>,
        findings: &mut Findings,
    ) -> Arc<Module> {
        let Some((values, place)) = self.outputs_for(path) else {
            return module;
        };
        for name in values.as_fields().into_iter().flat_map(|it| it.keys()) {
            if !module.outputs.contains_key(name) {
                let detail = format!("{path} has no output named {name:?}, so that is ignored.");
                findings.warning(place, Code::UndeclaredReference, "Output not found", detail);
            }
        }
        let mut stand_in = Module {
            directory: module.directory.clone(),
            files: module.files.clone(),
            ..Module::default()
        };
        stand_in.provider_names.declared = module.provider_names.declared.clone();
        for (name, variable) in &module.variables {
            let unchecked = Variable {
                validations: Vec::new(),
                ..Variable::clone(variable)
            };
            stand_in.variables.insert(name.clone(), Arc::new(unchecked));
        }
        for (name, output) in &module.outputs {
            let fixed = Output {
                value: None,
                stand_in: values.get(name).cloned().unwrap_or_default(),
                depends_on: Vec::new(),
                preconditions: Vec::new(),
                ..Output::clone(output)
            };
            stand_in.outputs.insert(name.clone(), Arc::new(fixed));
        }
        Arc::new(stand_in)
    }

    /// Reports each override that names nothing, since the real object would be made.
    pub(crate) fn check_targets(&self, config: &Config, findings: &mut Findings) {
        for (Override { target, place, .. }, must_exist) in &self.targets {
            let (module, exists) = match target {
                Target::Resource(address) => (&address.module, config.item_at(address).is_some()),
                Target::Module(path) => (path, config.node_at(path).is_some()),
            };
            if !exists
                && !self
                    .modules
                    .iter()
                    .any(|(outer, ..)| outer != module && outer.contains(module))
            {
                let detail = format!("The configuration has no {target}.");
                let report = if *must_exist {
                    Findings::error
                } else {
                    Findings::warning
                };
                report(
                    findings,
                    place,
                    Code::NothingMatches,
                    "Override target not found",
                    detail,
                );
            }
        }
    }
}

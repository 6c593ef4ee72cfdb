//! Evaluates what is needed before the configuration is loaded: the sources of modules, the
//! backend, and the `for_each` of providers.
//!
//! These may use variables, local values and functions, but nothing that a provider gives.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use groundplan_core::{Code, Diagnostic, Files, Result, Span, Value, convert};
use groundplan_io::Workspace;
use groundplan_lang::{Expr, Phase, ProviderFunctions, Reference, Scope, World};

use crate::config::Node;
use crate::ids::{NodeId, PerNode, ROOT};
use crate::inputs::{Assignment, Inputs, RootVariables};
use crate::module::Variable;
use crate::reference::{Referent, Symbol};
use crate::testing::TestSetup;

/// How many variables and local values may lead to one another.
const LONGEST_CHAIN: usize = 200;

/// What early evaluation can see of its run.
#[derive(Clone, Copy)]
pub struct EarlyInputs<'a> {
    pub workspace: &'a Workspace,
    pub workspace_name: &'a str,
    pub files: &'a dyn Files,
    pub assignments: &'a [Assignment],
    /// The root variables that a saved plan holds, which come before any others.
    pub saved: &'a BTreeMap<String, Value>,
    pub test: Option<&'a TestSetup>,
}

/// What an early evaluation rested on.
#[derive(Clone, Default)]
pub struct Basis {
    /// The root variables that were given a value.
    pub variables: BTreeMap<String, Value>,
    /// The names of all the root variables that it used.
    pub names: BTreeSet<String>,
    /// The local values and the defaults.
    pub expressions: Vec<Expr>,
}

/// One early evaluation, which remembers the values that it has found.
pub struct Early<'a> {
    given: EarlyInputs<'a>,
    inputs: OnceCell<Result<Inputs>>,
    values: RefCell<HashMap<(NodeId, Symbol), Result<Value>>>,
    under_way: RefCell<Vec<(NodeId, Symbol)>>,
    basis: RefCell<Basis>,
}

impl<'a> Early<'a> {
    pub fn new(given: EarlyInputs<'a>) -> Self {
        Self {
            given,
            inputs: OnceCell::new(),
            values: RefCell::default(),
            under_way: RefCell::default(),
            basis: RefCell::default(),
        }
    }

    /// Another evaluation of the same run, with a basis of its own.
    pub fn afresh(&self) -> Self {
        Self::new(self.given)
    }

    pub fn into_basis(self) -> Basis {
        self.basis.into_inner()
    }

    /// The value of an expression that is written in the module at `node`. It is wholly known.
    pub fn evaluate(&self, expr: &Expr, nodes: &PerNode<Node>, node: NodeId) -> Result<Value> {
        let scope = EarlyScope {
            early: self,
            nodes,
            node,
        };
        let value = expr.evaluate(&scope)?;
        if !value.is_wholly_known() {
            return Err(too_late("A function such as timestamp()", &expr.span()).into());
        }
        Ok(value)
    }
}

/// Whether the errors say only that a variable has no value, which `validate` does not need.
pub fn lacks_a_variable(errors: &[Diagnostic]) -> bool {
    errors.iter().all(|it| it.code == Code::MissingVariable)
}

#[derive(Clone, Copy)]
struct EarlyScope<'a> {
    early: &'a Early<'a>,
    nodes: &'a PerNode<Node>,
    node: NodeId,
}

impl EarlyScope<'_> {
    fn symbol(&self, symbol: Symbol, place: &Span) -> Result<Value> {
        let key = (self.node, symbol);
        if let Some(known) = self.early.values.borrow().get(&key) {
            return known.clone();
        }
        let under_way = &self.early.under_way;
        if under_way.borrow().contains(&key) || under_way.borrow().len() == LONGEST_CHAIN {
            let detail = format!(
                "{} refers to itself, or to a chain of over {LONGEST_CHAIN} values.",
                key.1
            );
            return Err(Diagnostic::error(Code::Cycle, "Cycle", detail)
                .at(place)
                .into());
        }
        under_way.borrow_mut().push(key.clone());
        let value = self.define(&key.1, place);
        under_way.borrow_mut().pop();
        self.early.values.borrow_mut().insert(key, value.clone());
        value
    }

    fn define(&self, symbol: &Symbol, place: &Span) -> Result<Value> {
        let module = &self.nodes[self.node].module;
        let value = match symbol {
            Symbol::Variable(name) => module
                .variables
                .get(name)
                .map(|it| self.variable(it, place)),
            Symbol::Local(name) => module.locals.get(name).map(|local| {
                self.rest_on(&local.expr);
                local.expr.evaluate(self)
            }),
            _ => return Err(too_late(&symbol.to_string(), place).into()),
        };
        value.unwrap_or_else(|| {
            let summary = "Reference to undeclared value";
            let detail = format!("{symbol} is not declared in this module.");
            let error = Diagnostic::error(Code::UndeclaredReference, summary, detail);
            Err(error.at(place).into())
        })
    }

    fn variable(&self, variable: &Variable, place: &Span) -> Result<Value> {
        let name = &variable.name;
        let given = match self.nodes[self.node].argument(name) {
            Some((caller, expr)) => {
                let node = caller.node;
                Some(expr.evaluate(&Self { node, ..*self })?)
            }
            None if self.node == ROOT => self.input(name)?,
            None => None,
        };
        let value = match (
            given.filter(|it| variable.nullable || !it.is_null()),
            &variable.default,
        ) {
            (Some(given), _) => given.marked(variable.marks()),
            (None, Some((written, default))) => {
                self.rest_on(written);
                default.clone()
            }
            (None, None) => {
                let summary = "No value for required variable";
                let detail = format!(
                    "var.{name} is needed before the configuration is loaded. Give it a value with \
                     -var '{name}=…', in a .tfvars file or as TF_VAR_{name}."
                );
                let error = Diagnostic::error(Code::MissingVariable, summary, detail);
                return Err(error.at(place).into());
            }
        };
        convert(&value, &variable.ty).map_err(|error| {
            let summary = "Invalid value for input variable";
            let detail = format!("The value for var.{name} does not fit its type: {error}.");
            let error = Diagnostic::error(Code::InvalidVariable, summary, detail);
            error.at(&variable.header).into()
        })
    }

    /// The value that the user gives a root variable.
    fn input(&self, name: &str) -> Result<Option<Value>> {
        let given = &self.early.given;
        let value = match given.saved.get(name) {
            Some(saved) => Some(saved.clone()),
            None => {
                let root = RootVariables {
                    declared: &self.nodes[ROOT].module.variables,
                    redactor: &given.workspace.redactor,
                };
                let inputs = self.early.inputs.get_or_init(|| match given.test {
                    Some(test) => Ok(root.take(&test.variables)),
                    None => root.read(given.files, &given.workspace.environment, given.assignments),
                });
                let inputs = inputs.as_ref().map_err(Clone::clone)?;
                inputs.values.get(name).cloned().transpose()?
            }
        };
        let mut basis = self.early.basis.borrow_mut();
        basis.names.insert(name.to_owned());
        basis
            .variables
            .extend(value.clone().map(|it| (name.to_owned(), it)));
        Ok(value)
    }

    fn rest_on(&self, expr: &Expr) {
        self.early.basis.borrow_mut().expressions.push(expr.clone());
    }
}

impl Scope for EarlyScope<'_> {
    fn resolve(&self, reference: &Reference) -> Result<(Value, usize)> {
        let given = &self.early.given;
        let directory = |node: NodeId| Arc::clone(&self.nodes[node].module.directory).into();
        let (referent, taken) = Referent::of(reference)?;
        let value = match referent {
            Referent::Symbol(symbol) => self.symbol(symbol, &reference.span)?,
            Referent::ModuleDirectory => directory(self.node),
            Referent::RootDirectory => directory(ROOT),
            Referent::WorkingDirectory => {
                given.workspace.started_in.to_string_lossy().as_ref().into()
            }
            Referent::Workspace => given.workspace_name.into(),
            _ => return Err(too_late(&reference.to_string(), &reference.span).into()),
        };
        Ok((value, taken))
    }

    fn world(&self) -> World<'_> {
        let given = &self.early.given;
        World {
            workspace: Some(given.workspace),
            files: given.files,
            phase: Phase::Plan,
            plan_time: given.workspace.clock.now(),
        }
    }

    fn provider_functions(&self) -> &ProviderFunctions {
        ProviderFunctions::none()
    }
}

fn too_late(subject: &str, place: &Span) -> Diagnostic {
    let detail = format!(
        "{subject} has no value yet when this is needed. A module's source, a backend and a \
         provider's for_each can use only variables and local values."
    );
    Diagnostic::error(Code::NotKnownYet, "Value not available this early", detail).at(place)
}

//! What references mean at one place in one instance.

use std::sync::Arc;

use groundplan_core::{Code, Diagnostic, Files, InstanceKey, ModulePath, Result, Type, Value};
use groundplan_lang::{Expr, Phase, ProviderFunctions, Reference, Scope, World};

use super::context::Stage;
use super::each::Each;
use super::errors::{gather, in_module};
use super::evaluator::Evaluator;
use super::shapes::assemble;
use crate::config::Node;
use crate::ids::NodeId;
use crate::module::{Repetition, ResourceDeclaration, instance_key};
use crate::reference::{Referent, Symbol};

/// Each step may lead to many more, so a sketch follows only a few.
const DEEPEST_SKETCH: u8 = 6;

/// The scope of the expressions in one instance of a block.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub evaluator: &'a Evaluator<'a>,
    pub files: &'a dyn Files,
    pub node: NodeId,
    /// Which instance of the node.
    pub module: usize,
    pub each: &'a Each,
    pub subject: Option<Subject<'a>>,
    /// The iterator of the innermost `dynamic` block.
    pub iterator: Option<&'a Binding<'a>>,
    /// How many local values and variables a sketch has followed to get here.
    pub sketch_depth: u8,
}

/// The value that conditions are being checked for.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// `self`, in a postcondition.
    SelfObject(&'a Value),
    /// `self` in a provisioner, where the name of its resource leads to it too.
    Provisioned(&'a ResourceDeclaration, &'a Value),
    /// The variable of this name, in its validations. The evaluator may not hold its value yet.
    Variable(&'a str, &'a Value),
}

/// The iterator of a `dynamic` block.
pub struct Binding<'a> {
    pub name: &'a str,
    pub value: Value,
    pub outer: Option<&'a Binding<'a>>,
}

impl<'a> Binding<'a> {
    pub fn new(name: &'a str, value: Value, outer: Option<&'a Binding<'a>>) -> Self {
        Self { name, value, outer }
    }
}

impl<'a> Frame<'a> {
    pub fn evaluate(&self, expr: &Expr) -> Result<Value> {
        let gaps = &self.evaluator.config.gaps;
        gaps.excuse(gaps.check(expr).and_then(|()| expr.evaluate(self)))
    }

    pub fn node(&self) -> &'a Node {
        &self.evaluator.config.nodes[self.node]
    }

    pub fn path(&self) -> &'a ModulePath {
        &self.evaluator.modules[self.node].all[self.module].path
    }

    /// The frame in which the arguments of this module instance's call are evaluated.
    pub fn caller(&self, caller: NodeId) -> Self {
        let instance = &self.evaluator.modules[self.node].all[self.module];
        Self {
            each: &instance.each,
            ..self.evaluator.frame(caller, instance.caller, self.files)
        }
    }

    pub fn value_of(&self, symbol: &Symbol) -> Value {
        if let Some(Subject::Variable(checked, value)) = self.subject
            && let Symbol::Variable(name) = symbol
            && **name == *checked
        {
            return value.clone();
        }
        if let Some(Subject::Provisioned(resource, object)) = self.subject
            && resource.symbol() == *symbol
            && !self.evaluator.is_validating()
        {
            return assemble(
                &resource.repeat,
                vec![(self.each.key.clone(), object.clone())],
            );
        }
        match self.node().symbols.get(symbol) {
            Some(item) => self.evaluator.value(*item, self.module),
            None => Value::UNKNOWN,
        }
    }

    /// Resolves a reference to one output of the module `name`, or gives `None` for any other
    /// reference.
    ///
    /// An output can be used before the rest of its module has been evaluated.
    fn module_output(
        &self,
        name: &Arc<str>,
        reference: &Reference,
    ) -> Option<Result<(Value, usize)>> {
        let evaluator = self.evaluator;
        let steps = &reference.steps[1..];
        let child = *self.node().children.get(name)?;
        let called = &evaluator.config.nodes[child];
        let (output, taken) = called.output_step(steps)?;
        let item = called.output(output)?;
        let is_repeated = called.repetition() != Repetition::Single;
        let instances = &evaluator.modules[child];
        if instances.by_caller.is_empty() || (is_repeated && evaluator.is_validating()) {
            return Some(Ok((Value::UNKNOWN, 1 + taken)));
        }
        let key = is_repeated.then(|| instance_key(&steps[0]));
        let path = self.path().child(name.clone(), key);
        if let Some(module) = instances.by_path.get(&path) {
            return Some(Ok((evaluator.value(item, *module), 1 + taken)));
        }
        let summary = if is_repeated {
            "Invalid index"
        } else {
            "Attempt to get attribute from null value"
        };
        let detail = format!("There is no {path}.");
        let error = Diagnostic::error(Code::InvalidExpression, summary, detail);
        Some(Err(error.at(&reference.span).into()))
    }
}

impl Evaluator<'_> {
    /// The frame of one instance of a module, outside any block.
    pub(super) fn frame<'b>(
        &'b self,
        node: NodeId,
        module: usize,
        files: &'b dyn Files,
    ) -> Frame<'b> {
        Frame {
            evaluator: self,
            files,
            node,
            module,
            each: &Each::NONE,
            subject: None,
            iterator: None,
            sketch_depth: 0,
        }
    }

    /// Calls `evaluate` in every instance of the module at `node`.
    pub(super) fn in_each_module<T>(
        &self,
        node: NodeId,
        files: &dyn Files,
        mut evaluate: impl FnMut(Frame) -> Result<T>,
    ) -> Result<Vec<T>> {
        let instances = self.modules[node].all.iter().enumerate();
        let results = instances.map(|(module, instance)| {
            let result = evaluate(self.frame(node, module, files));
            result.map_err(|errors| errors.map(|error| in_module(error, &instance.path)))
        });
        gather(results).map_err(|errors| self.config.hide_secrets(errors))
    }
}

impl Scope for Frame<'_> {
    fn resolve(&self, reference: &Reference) -> Result<(Value, usize)> {
        let mut iterators = std::iter::successors(self.iterator, |binding| binding.outer);
        if let Some(binding) = iterators.find(|binding| binding.name == &*reference.root) {
            return Ok((binding.value.clone(), 0));
        }
        let (referent, taken) = Referent::of(reference)?;
        let value = match referent {
            Referent::Symbol(symbol) => {
                if let Symbol::Module(name) = &symbol
                    && let Some(output) = self.module_output(name, reference)
                {
                    return output;
                }
                self.value_of(&symbol)
            }
            Referent::CountIndex => key_value(self.each, Type::Number),
            Referent::EachKey => key_value(self.each, Type::String),
            Referent::EachValue => self.each.value.clone(),
            Referent::SelfObject => match self.subject {
                Some(
                    Subject::SelfObject(value)
                    | Subject::Provisioned(_, value)
                    | Subject::Variable(_, value),
                ) => value.clone(),
                None => Value::UNKNOWN,
            },
            Referent::ModuleDirectory => self.node().module.directory.clone().into(),
            Referent::RootDirectory => self.evaluator.config.root().directory.clone().into(),
            Referent::WorkingDirectory => {
                let directory = &self.evaluator.config.workspace.started_in;
                directory.to_string_lossy().as_ref().into()
            }
            Referent::Workspace => self.evaluator.context.workspace.as_str().into(),
            Referent::Applying => applying(self.evaluator.context.stage),
        };
        Ok((value, taken))
    }

    /// A provisioner runs late, and may read a file that an earlier change of its apply writes.
    fn awaits_file(&self, sources: &[Reference], is_unreadable: bool) -> bool {
        let is_resource = |reference: &Reference| {
            matches!(
                Referent::of(reference),
                Ok((Referent::Symbol(Symbol::Resource(..)), _))
            )
        };
        matches!(self.subject, Some(Subject::Provisioned(..)))
            && matches!(self.evaluator.context.stage, Stage::Plan | Stage::Recheck)
            && (is_unreadable || sources.iter().any(is_resource))
    }

    fn sketch(&self, reference: &Reference) -> Option<(Value, usize)> {
        let (Referent::Symbol(symbol), taken) = Referent::of(reference).ok()? else {
            return None;
        };
        let sketch_depth = self
            .sketch_depth
            .checked_add(1)
            .filter(|it| *it <= DEEPEST_SKETCH)?;
        let module = &self.node().module;
        let (frame, expr) = match &symbol {
            Symbol::Local(name) => {
                let frame = self.evaluator.frame(self.node, self.module, self.files);
                (frame, &module.locals.get(name)?.expr)
            }
            // What a secret variable is given may be spelt out, with no mark.
            Symbol::Variable(name) if !module.variables.get(name)?.marks().is_secret() => {
                let (caller, expr) = self.node().argument(name)?;
                (self.caller(caller.node), expr)
            }
            _ => return None,
        };
        Some((
            expr.sketch(&Frame {
                sketch_depth,
                ..frame
            }),
            taken,
        ))
    }

    fn world(&self) -> World<'_> {
        let context = &self.evaluator.context;
        World {
            workspace: Some(&self.evaluator.config.workspace),
            files: self.files,
            phase: match context.stage {
                Stage::Validate | Stage::Plan | Stage::Recheck => Phase::Plan,
                Stage::Apply => Phase::Apply,
            },
            plan_time: context.plan_time,
        }
    }

    fn provider_functions(&self) -> &ProviderFunctions {
        &self.evaluator.config.provider_functions
    }
}

/// The scope of an expression that is not part of a plan, in which `timestamp()` and `uuid()` are
/// known.
pub struct Immediate<'a>(pub Frame<'a>);

impl Scope for Immediate<'_> {
    fn resolve(&self, reference: &Reference) -> Result<(Value, usize)> {
        self.0.resolve(reference)
    }

    fn world(&self) -> World<'_> {
        World {
            phase: Phase::Apply,
            ..self.0.world()
        }
    }

    fn provider_functions(&self) -> &ProviderFunctions {
        self.0.provider_functions()
    }
}

/// The value of `terraform.applying`.
fn applying(stage: Stage) -> Value {
    let value = match stage {
        Stage::Validate => Value::unknown(Type::Bool),
        Stage::Plan => false.into(),
        Stage::Recheck | Stage::Apply => true.into(),
    };
    value.ephemeral_if(true)
}

/// The key of an instance, or an unknown value of the type `ty` if it has none.
fn key_value(each: &Each, ty: Type) -> Value {
    match &each.key {
        Some(InstanceKey::Index(index)) => (*index as i64).into(),
        Some(InstanceKey::Name(name)) => name.clone().into(),
        None => Value::unknown(ty),
    }
}

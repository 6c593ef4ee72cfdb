//! Checks what an item refers to, which gives its edges.

use std::ops::Range;
use std::sync::Arc;

use groundplan_core::{Code, Diagnostic, Result, Span, Step};
use groundplan_lang::{Expr, Reference, function_names, is_function};

use super::sites::{Site, depends_on, for_each_site};
use super::undeclared;
use crate::config::{Config, Definition, Node, Resource};
use crate::findings::Findings;
use crate::ids::{ItemId, NodeId, ROOT};
use crate::module::{Repetition, Trigger, deprecation, has_attribute};
use crate::reference::{Referent, Symbol};

/// What an item's references add to `Item::uses` and `Item::after`.
#[derive(Default)]
pub struct Edges {
    pub uses: Vec<ItemId>,
    pub after: Vec<ItemId>,
}

/// Checks every reference and function call of an item.
pub fn edges(config: &Config, item: ItemId, findings: &mut Findings) -> Edges {
    let mut checker = ReferenceChecker::new(config, findings);
    let mut edges = Edges::default();
    for_each_site(config, item, &mut |expr, site| {
        let used = checker.expression(expr, site).into_iter();
        edges
            .uses
            .extend(used.filter(|used| !site.is_provisioner || *used != item));
    });
    match &config.items[item].definition {
        // A variable's validations refer to the variable itself, which is no cycle.
        Definition::Variable(_) => edges.uses.retain(|used| *used != item),
        Definition::Resource(resource) => {
            for trigger in &resource.lifecycle.triggers {
                if let Some(used) = checker.trigger(trigger, config.items[item].node) {
                    edges.uses.push(used);
                }
            }
        }
        _ => {}
    }

    checker.attempts.clear();
    let (references, node) = depends_on(config, item);
    for reference in references {
        if let Some(earlier) = checker.dependency(reference, node) {
            edges.after.push(earlier);
        }
    }
    for used in edges.uses.iter().chain(&edges.after) {
        check_scope(config, item, *used, findings);
    }
    edges
}

impl Config {
    /// How many calls in an item's expressions read a file or a folder.
    pub fn file_calls(&self, item: ItemId) -> usize {
        let mut count = 0;
        for_each_site(self, item, &mut |expr, site| {
            let calls = expr.calls().into_iter().filter(|_| !site.is_provisioner);
            count += calls
                .filter(|it| it.name.starts_with("file") || &*it.name == "templatefile")
                .count();
        });
        count
    }
}

/// Checks an expression as if it were a local value of the root module.
pub fn check_expression(config: &Config, expr: &Expr) -> Result<()> {
    let mut findings = Findings::default();
    ReferenceChecker::new(config, &mut findings).expression(expr, Site::plain(ROOT));
    findings.diagnostics.or(())
}

/// Like [`check_expression`], but it leaves out the references that start with a test's `names`.
pub fn check_assertion(config: &Config, expr: &Expr, names: &[&str]) -> Result<()> {
    let mut findings = Findings::default();
    let mut checker = ReferenceChecker::new(config, &mut findings);
    checker.check_calls(expr);
    for reference in expr.references() {
        if !names.contains(&&*reference.root) {
            checker.reference(&reference, Site::plain(ROOT));
        }
    }
    findings.diagnostics.or(())
}

/// A data source in a check block may fail without stopping anything, so only that check can use
/// it.
fn check_scope(config: &Config, item: ItemId, used: ItemId, findings: &mut Findings) {
    let resource = config.resource(used);
    let Some(owner) = resource.and_then(|resource| resource.declaration.check.as_ref()) else {
        return;
    };
    let user = match &config.items[item].definition {
        Definition::Check(check) => Some(&check.name),
        Definition::Resource(resource) => resource.check.as_ref(),
        _ => None,
    };
    if user != Some(owner) {
        let name = &config.items[used].name;
        let span = &config.items[item].span;
        let summary = "Reference to scoped resource";
        let detail = format!(
            "Only the check {owner:?} can use {name}. To use it here, move it out of that block."
        );
        findings.error(span, Code::InvalidExpression, summary, detail);
    }
}

/// Where a reference to a symbol leads.
struct Resolved {
    item: ItemId,
    /// The reference goes on to an attribute of a resource.
    names_attribute: bool,
}

struct ReferenceChecker<'a> {
    config: &'a Config,
    findings: &'a mut Findings,
    /// The calls of `try` and `can` in the expression being checked.
    attempts: Vec<Range<usize>>,
}

impl<'a> ReferenceChecker<'a> {
    fn new(config: &'a Config, findings: &'a mut Findings) -> Self {
        Self {
            config,
            findings,
            attempts: Vec::new(),
        }
    }

    /// Checks an expression, and gives the items that it refers to.
    fn expression(&mut self, expr: &Expr, site: Site) -> Vec<ItemId> {
        self.check_calls(expr);
        let references = expr.references();
        references
            .iter()
            .filter_map(|reference| self.reference(reference, site))
            .collect()
    }

    fn check_calls(&mut self, expr: &Expr) {
        let provider_functions = &self.config.provider_functions;
        self.attempts.clear();
        for call in expr.calls() {
            // `try` catches this too. A provider's function has to be found, to load its plugin.
            let may_fail = self.is_attempted(&call.span) && !call.name.starts_with("provider::");
            if matches!(&*call.name, "try" | "can") {
                self.attempts.push(call.span.range.clone());
            }
            if !may_fail && !is_function(&call.name, provider_functions) {
                let summary = "Call to unknown function";
                let detail = format!("There is no function named {:?}.", call.name);
                let error = Diagnostic::error(Code::UnknownFunction, summary, detail);
                let known = function_names(provider_functions);
                self.findings
                    .unknown(error.at(&call.span), &call.name, known);
            }
        }
    }

    /// Checks a reference, and gives the item that it leads to if there is one.
    fn reference(&mut self, reference: &Reference, site: Site) -> Option<ItemId> {
        if site.has_iterator(&reference.root) {
            return None;
        }
        let (referent, _) = self.findings.diagnostics.absorb(Referent::of(reference))?;
        let repetition = site.repeat.kind();
        let detail = match (referent, site.subject) {
            (Referent::Symbol(_), _) => return Some(self.symbol(reference, site.node)?.item),
            (Referent::CountIndex, _) if repetition != Repetition::Count => {
                "count.index exists only in the arguments of a block that has count."
            }
            (Referent::EachKey | Referent::EachValue, _) if repetition != Repetition::ForEach => {
                "each.key and each.value exist only in the arguments of a block that has for_each."
            }
            (Referent::SelfObject, None) => {
                "self exists only in a resource's postconditions, provisioners and connection."
            }
            (Referent::SelfObject, Some(subject)) => {
                if let Some(Step::Key(name)) = reference.steps.first() {
                    has_attribute(&subject.schema, name, &reference.span, self.findings);
                }
                return None;
            }
            _ => return None,
        };
        let span = &reference.span;
        self.findings
            .error(span, Code::InvalidReference, "Invalid reference", detail);
        None
    }

    /// Checks an entry of `replace_triggered_by`.
    fn trigger(&mut self, trigger: &Trigger, node: NodeId) -> Option<ItemId> {
        let item = self.symbol(&trigger.reference, node)?.item;
        if let Some(resource) = self.config.resource(item)
            && let Some((key, after_key)) = &trigger.computed
            && let Some(Step::Key(name)) = after_key.first()
        {
            let schema = &resource.declaration.schema;
            has_attribute(schema, name, &key.span(), self.findings);
        }
        Some(item)
    }

    /// Checks an entry of `depends_on`.
    fn dependency(&mut self, reference: &Reference, node: NodeId) -> Option<ItemId> {
        let (referent, _) = self.findings.diagnostics.absorb(Referent::of(reference))?;
        let resolved = match referent {
            Referent::Symbol(_) => Some(self.symbol(reference, node)?),
            _ => None,
        };
        if resolved
            .as_ref()
            .is_none_or(|resolved| resolved.names_attribute)
        {
            let summary = "Invalid depends_on reference";
            let detail = "depends_on names whole resources and modules, not their attributes.";
            self.findings
                .error(&reference.span, Code::InvalidArgument, summary, detail);
        }
        resolved.map(|resolved| resolved.item)
    }

    /// Checks a reference that starts with a symbol of the module at `node`.
    fn symbol(&mut self, reference: &Reference, node: NodeId) -> Option<Resolved> {
        let Ok((Referent::Symbol(symbol), taken)) = Referent::of(reference) else {
            return None;
        };
        let node = &self.config.nodes[node];
        let steps = &reference.steps[taken..];
        let span = &reference.span;
        let Some(mut item) = node.symbols.get(&symbol).copied() else {
            undeclared::report(&symbol, node, span, self.findings);
            return None;
        };

        let mut names_attribute = false;
        if let Some(resource) = self.config.resource(item) {
            names_attribute = self.check_attribute(resource, &symbol, steps, span);
        } else if let Symbol::Module(name) = &symbol {
            let called = &self.config.nodes[node.children[name]];
            self.check_key(called.repetition(), &symbol, steps, span);
            // A caller that works with several versions of a module may `try` for an output.
            if let Some((output, _)) = called.output_step(steps)
                && (called.module.outputs.contains_key(output) || !self.is_attempted(span))
            {
                item = self.output(called, output, span)?;
            }
        }
        Some(Resolved {
            item,
            names_attribute,
        })
    }

    /// Whether `span` is inside a call of `try` or `can`.
    fn is_attempted(&self, span: &Span) -> bool {
        self.attempts
            .iter()
            .any(|call| call.contains(&span.range.start))
    }

    /// Whether the first of `steps` suits the way that the block is repeated. If not, that is
    /// reported.
    fn check_key(
        &mut self,
        repetition: Repetition,
        symbol: &Symbol,
        steps: &[Step],
        span: &Span,
    ) -> bool {
        let (summary, detail) = match (repetition, steps.first()) {
            (Repetition::Single, Some(Step::Index(_))) => {
                let detail = format!("{symbol} has no count, so it takes no index.");
                ("Unexpected instance key", detail)
            }
            (Repetition::Count, Some(Step::Key(name))) if name.parse::<usize>().is_err() => {
                let detail = format!(
                    "{symbol} has count, so say which instance: {symbol}[0].{name}, or \
                     {symbol}[*].{name} for all."
                );
                ("Missing instance key", detail)
            }
            _ => return true,
        };
        self.findings
            .error(span, Code::InvalidExpression, summary, detail);
        false
    }

    /// Checks the steps after a resource's name. Returns whether they go on to an attribute.
    fn check_attribute(
        &mut self,
        resource: &Resource,
        symbol: &Symbol,
        steps: &[Step],
        span: &Span,
    ) -> bool {
        let keys = usize::from(resource.repetition != Repetition::Single);
        if self.check_key(resource.repetition, symbol, steps, span)
            && let Some(Step::Key(name)) = steps.get(keys)
        {
            let schema = &resource.declaration.schema;
            deprecation::check_reference(schema, name, span, self.findings);
            return has_attribute(schema, name, span, self.findings);
        }
        false
    }

    /// Checks a reference to an output of the module at `called`.
    fn output(&mut self, called: &Node, name: &Arc<str>, span: &Span) -> Option<ItemId> {
        let module = &called.module;
        if let Some(output) = module.outputs.get(name) {
            if let Some(advice) = &output.deprecated {
                self.findings
                    .warning(span, Code::Deprecated, "Deprecated output", advice);
            }
        } else if !module.incomplete {
            let directory = &module.directory;
            let summary = "Unsupported attribute";
            let detail = format!("The module in {directory:?} has no output named {name:?}.");
            let error = Diagnostic::error(Code::UndeclaredReference, summary, detail).at(span);
            let known = module.outputs.keys().map(|name| &**name);
            self.findings.unknown(error, name, known);
        }
        called.output(name)
    }
}

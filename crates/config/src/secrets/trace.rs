//! Follows the secret part of a value back through expressions, locals and modules to its literals.
//!
//! Wherever it cannot tell which part of an expression gives the secret, all of the expression
//! counts.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use groundplan_core::{Mode, Span, Step, Type};
use groundplan_lang::{Expr, Loop, Operand, Reference, Role, Selection};

use crate::config::{Config, Definition};
use crate::ids::{ItemId, NodeId, ROOT};
use crate::link::Site;
use crate::module::{Repeat, Repetition, Variable};
use crate::reference::{Referent, Symbol};

/// A longer path is cut short, so that more of the value counts as secret.
const LONGEST_PATH: usize = 32;
/// After this many paths into a value, all of it counts as secret. That keeps the search linear.
const PATHS_INTO_ONE_VALUE: usize = 256;

/// One step towards the secret part of a value.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Hop {
    Key(Arc<str>),
    /// Any element. Positions are not tracked, since a conversion to a set changes them.
    Any,
    /// Any `each.value`. For a set that is also the instance's key, which is never secret.
    Instance,
}

impl Hop {
    /// The hop for a step. `None` is a step that is computed.
    pub fn of(step: Option<&Step>) -> Self {
        if let Some(Step::Key(key)) = step {
            Self::Key(key.clone())
        } else {
            Self::Any
        }
    }
}

/// Which root variables count as secret when the trace reaches them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum RootVariables {
    All,
    /// Only those that are sensitive or ephemeral. This applies inside text that has such a variable: in
    /// `"${var.user}:${var.password}"`, the password explains why the text is secret, and the user
    /// name stays ordinary.
    OnlySensitive,
}

/// Where an expression is written, with the names that are bound there.
#[derive(Clone)]
pub struct Position {
    item: ItemId,
    node: NodeId,
    /// What `each.value` is an element of.
    for_each: Option<Expr>,
    /// The innermost loop or `dynamic` block.
    binding: Option<Rc<Binding>>,
    roots: RootVariables,
}

struct Binding {
    head: Loop,
    binder: Binder,
    /// Where the collection is written.
    outer: Position,
}

/// What binds a name to the elements of a collection.
#[derive(Clone, Copy)]
enum Binder {
    /// The variable of a `for` is the element itself.
    For,
    /// The iterator of a `dynamic` block has the element as its `value`.
    Dynamic,
}

impl Position {
    pub fn of(item: ItemId, site: Site) -> Self {
        let for_each = match site.repeat {
            Repeat::ForEach(expr) => Some(expr.clone()),
            _ => None,
        };
        let mut position = Self {
            item,
            node: site.node,
            for_each,
            binding: None,
            roots: RootVariables::All,
        };
        for dynamic in site.dynamics {
            let head = Loop {
                key: None,
                value: dynamic.iterator.clone(),
                collection: dynamic.for_each.clone(),
            };
            position = position.bind(head, Binder::Dynamic);
        }
        position
    }

    /// The position of an operand of the expression that is here.
    pub fn inside(&self, operand: &Operand) -> Self {
        let mut position = self.clone();
        for head in &operand.loops {
            position = position.bind(head.clone(), Binder::For);
        }
        position
    }

    fn with_roots(self, roots: RootVariables) -> Self {
        Self { roots, ..self }
    }

    fn bind(mut self, head: Loop, binder: Binder) -> Self {
        let outer = self.clone();
        self.binding = Some(Rc::new(Binding {
            head,
            binder,
            outer,
        }));
        self
    }

    fn binding_of(&self, name: &Arc<str>) -> Option<&Binding> {
        let mut bindings = std::iter::successors(self.binding.as_deref(), |each| {
            each.outer.binding.as_deref()
        });
        bindings.find(|each| each.head.value == *name || each.head.key.as_ref() == Some(name))
    }
}

/// The result of a trace.
#[derive(Default)]
pub struct Found {
    /// The items that hold or feed a secret.
    pub items: BTreeSet<ItemId>,
    /// The expressions that spell out a secret, each with the item that it belongs to.
    pub literals: Vec<(Span, ItemId)>,
}

/// A value that paths are followed into, each only once.
#[derive(PartialEq, Eq, Hash)]
struct TracedValue {
    item: ItemId,
    /// For a collection that the item loops over, its offset in the file. `None` for the item's own
    /// value.
    collection: Option<usize>,
    roots: RootVariables,
}

pub struct Tracer<'a> {
    config: &'a Config,
    found: Found,
    /// Items wait here, so that a long chain of them needs no deep recursion.
    pending: Vec<(ItemId, Vec<Hop>, RootVariables)>,
    seen: HashMap<TracedValue, HashSet<Vec<Hop>>>,
}

impl<'a> Tracer<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self {
            config,
            found: Found::default(),
            pending: Vec::new(),
            seen: HashMap::new(),
        }
    }

    /// Follows all that is still pending.
    pub fn finish(mut self) -> Found {
        while let Some((item, path, roots)) = self.pending.pop() {
            self.visit(item, &path, roots);
        }
        self.found
    }

    /// Notes that the part of `item`'s value at `path` is secret.
    pub fn item(&mut self, item: ItemId, path: Vec<Hop>, roots: RootVariables) {
        let value = TracedValue {
            item,
            collection: None,
            roots,
        };
        if let Some(path) = self.unseen(value, path) {
            self.pending.push((item, path, roots));
        }
    }

    /// The path to follow into `value`, cut to the limits. `None` if that would find nothing new.
    fn unseen(&mut self, value: TracedValue, mut path: Vec<Hop>) -> Option<Vec<Hop>> {
        let seen = self.seen.entry(value).or_default();
        let is_wholly_secret = seen.contains(&[][..]);
        if is_wholly_secret {
            return None;
        }
        if seen.len() >= PATHS_INTO_ONE_VALUE && !seen.contains(&path) {
            path.clear();
        }
        path.truncate(LONGEST_PATH);
        seen.insert(path.clone()).then_some(path)
    }

    fn visit(&mut self, id: ItemId, path: &[Hop], roots: RootVariables) {
        let item = &self.config.items[id];
        let here = Position::of(id, Site::plain(item.node)).with_roots(roots);
        match &item.definition {
            Definition::Variable(variable) => self.variable(variable, path, &here),
            Definition::Local(expr) => self.expression(expr, path, &here),
            Definition::Output(output) => {
                if let Some(expr) = &output.value {
                    self.expression(expr, path, &here);
                }
            }
            Definition::Module => self.module(item.node, path, roots),
            Definition::Resource(resource) if resource.mode == Mode::Data => {
                self.found.items.insert(id);
            }
            // The trace stops at a resource, since the plan shows its ordinary arguments anyway.
            _ => {}
        }
    }

    fn variable(&mut self, variable: &Variable, path: &[Hop], here: &Position) {
        let is_ordinary = here.roots == RootVariables::OnlySensitive
            && here.node == ROOT
            && !variable.marks().is_secret();
        let is_instance_key =
            path.first() == Some(&Hop::Instance) && matches!(variable.ty, Type::Set(_));
        if is_ordinary || is_instance_key {
            return;
        }
        self.found.items.insert(here.item);
        if let Some((default, _)) = &variable.default {
            self.expression(default, path, here);
        }
        if let Some(ty) = &variable.type_expression
            && has_default(&variable.ty, path)
        {
            self.found.literals.push((ty.span(), here.item));
        }
        let node = &self.config.nodes[here.node];
        if let Some((caller, expr)) = node.argument(&variable.name) {
            let position = Position::of(here.item, Site::in_call(caller)).with_roots(here.roots);
            self.expression(expr, path, &position);
        }
    }

    fn module(&mut self, node: NodeId, path: &[Hop], roots: RootVariables) {
        let node = &self.config.nodes[node];
        let hops_to_instance = usize::from(node.repetition() != Repetition::Single);
        let path = path.get(hops_to_instance..).unwrap_or_default();
        for name in node.module.outputs.keys() {
            if let Some(rest) = through(path, Some(name)) {
                let output = node.symbols[&Symbol::Output(name.clone())];
                self.item(output, rest.to_vec(), roots);
            }
        }
    }

    /// Notes that the part of `expr`'s value at `path` is secret.
    pub fn expression(&mut self, expr: &Expr, path: &[Hop], at: &Position) {
        self.found.items.insert(at.item);
        if self.follow(expr, path, at) {
            self.found.literals.push((expr.span(), at.item));
        }
    }

    /// Traces into the operands of `expr`. Returns whether `expr` as a whole is a secret literal.
    fn follow(&mut self, expr: &Expr, path: &[Hop], at: &Position) -> bool {
        if let Some((reference, selection)) = expr.as_selection() {
            return self.reference(reference, &selected(&selection, path), at);
        }
        let operands = expr.operands();
        let has_sensitive_part = operands
            .iter()
            .any(|operand| self.is_sensitive_text(operand, at));
        let roots = if has_sensitive_part {
            RootVariables::OnlySensitive
        } else {
            at.roots
        };
        let mut is_literal = expr.is_spelled_out();
        for operand in &operands {
            let Some(inner) = operand_path(&operand.role, path) else {
                continue;
            };
            let position = at.inside(operand).with_roots(roots);
            if path.is_empty() {
                is_literal |= self.follow(&operand.expr, &inner, &position);
            } else {
                self.expression(&operand.expr, &inner, &position);
            }
        }
        is_literal
    }

    /// Whether `operand` mixes a sensitive or ephemeral variable into the expression around it.
    fn is_sensitive_text(&self, operand: &Operand, at: &Position) -> bool {
        let is_text = match &operand.role {
            Role::Argument(function, _) => &**function == "format",
            role => *role == Role::Ingredient,
        };
        is_text && self.is_secret_variable(&operand.expr, at.node)
    }

    /// Whether `expr` names a variable that is declared secret, or is handed one that is.
    fn is_secret_variable(&self, expr: &Expr, node: NodeId) -> bool {
        let Some((reference, _)) = expr.as_selection() else {
            return false;
        };
        let Ok((Referent::Symbol(Symbol::Variable(name)), _)) = Referent::of(reference) else {
            return false;
        };
        let node = &self.config.nodes[node];
        let variable = node.module.variables.get(&name);
        variable.is_some_and(|it| it.marks().is_secret())
            || node
                .argument(&name)
                .is_some_and(|(caller, expr)| self.is_secret_variable(expr, caller.node))
    }

    /// Traces to what `reference` names. `path` starts at the reference's root.
    ///
    /// Returns true if it names nothing, since it may then be a secret that lacks its quotes.
    fn reference(&mut self, reference: &Reference, path: &[Hop], at: &Position) -> bool {
        if let Some(binding) = at.binding_of(&reference.root) {
            let in_element = match (binding.binder, path) {
                (Binder::Dynamic, [Hop::Key(part), rest @ ..]) if &**part == "value" => Some(rest),
                (Binder::For, _) if binding.head.value == reference.root => Some(path),
                _ => None,
            };
            // If a key is secret, the whole collection is.
            let path = match in_element {
                Some(inner) => [&[Hop::Any], inner].concat(),
                None => Vec::new(),
            };
            let outside = binding.outer.clone().with_roots(at.roots);
            self.collection(&binding.head.collection, path, &outside);
            return false;
        }
        let Ok((referent, taken)) = Referent::of(reference) else {
            return true;
        };
        match (referent, &at.for_each) {
            (Referent::EachValue, Some(for_each)) => {
                let outside = Position {
                    for_each: None,
                    binding: None,
                    ..at.clone()
                };
                let path = [&[Hop::Instance], &path[taken..]].concat();
                self.collection(for_each, path, &outside);
            }
            (Referent::Symbol(symbol), _) => {
                self.symbol(&symbol, &reference.steps[taken..], &path[taken..], at)
            }
            _ => {}
        }
        false
    }

    fn collection(&mut self, expr: &Expr, path: Vec<Hop>, at: &Position) {
        let value = TracedValue {
            item: at.item,
            collection: Some(expr.span().range.start),
            roots: at.roots,
        };
        if let Some(path) = self.unseen(value, path) {
            self.expression(expr, &path, at);
        }
    }

    fn symbol(&mut self, symbol: &Symbol, steps: &[Step], path: &[Hop], at: &Position) {
        let nodes = &self.config.nodes;
        let node = &nodes[at.node];
        // Paths go straight to an output. Through the module as a whole, those of all its outputs
        // would count towards one `PATHS_INTO_ONE_VALUE`.
        if let Symbol::Module(name) = symbol
            && let Some(&child) = node.children.get(name)
            && let Some((output, taken)) = nodes[child].output_step(steps)
            && let Some(item) = nodes[child].output(output)
        {
            self.item(item, path[taken..].to_vec(), at.roots);
        } else if let Some(&item) = node.symbols.get(symbol) {
            self.item(item, path.to_vec(), at.roots);
        }
    }
}

/// The path from a value to the part at `path` in its `selection`. It ends at a splat.
fn selected(selection: &Selection, path: &[Hop]) -> Vec<Hop> {
    let steps = selection.steps.iter().map(|step| Hop::of(step.as_ref()));
    let rest = if selection.splat { &[] } else { path };
    steps.chain(rest.iter().cloned()).collect()
}

/// What is left of `path` inside the element with this key, unless the path leads elsewhere.
fn through<'p>(path: &'p [Hop], key: Option<&Arc<str>>) -> Option<&'p [Hop]> {
    match (path.first(), key) {
        (Some(Hop::Key(wanted)), Some(key)) if wanted != key => None,
        _ => Some(path.get(1..).unwrap_or_default()),
    }
}

/// The part of an operand that gives the part at `path` of the expression around it, if any does.
fn operand_path(role: &Role, path: &[Hop]) -> Option<Vec<Hop>> {
    match role {
        Role::Result => Some(path.to_vec()),
        Role::Whole(selection) => Some(selected(selection, path)),
        Role::Element(key) => through(path, key.as_ref()).map(<[Hop]>::to_vec),
        Role::Key => path.is_empty().then(Vec::new),
        Role::Ingredient => Some(Vec::new()),
        Role::Selector => None,
        Role::Argument(function, position) => match (&**function, position) {
            ("toset", _) if path.first() == Some(&Hop::Instance) => None,
            // A file's name is no secret. Its content is withheld, since the item that reads it is
            // in `Found::items`.
            ("file" | "filebase64" | "templatefile", 0) | ("lookup" | "element", 1) => None,
            ("lookup" | "element", 0) => Some([&[Hop::Any], path].concat()),
            ("merge" | "deepmerge" | "concat" | "coalesce" | "try" | "lookup", _)
            | ("tomap" | "tolist" | "toset" | "sensitive" | "nonsensitive", _) => {
                Some(path.to_vec())
            }
            _ => Some(Vec::new()),
        },
    }
}

/// Whether an `optional()` in `ty` gives a default to something at or around `path`.
fn has_default(ty: &Type, path: &[Hop]) -> bool {
    let rest = path.get(1..).unwrap_or_default();
    match ty {
        Type::List(element) | Type::Set(element) | Type::Map(element) => has_default(element, rest),
        Type::Tuple(elements) => elements.iter().any(|element| has_default(element, rest)),
        Type::Object(attributes) => attributes.iter().any(|(name, attribute)| {
            through(path, Some(name))
                .is_some_and(|rest| attribute.default.is_some() || has_default(&attribute.ty, rest))
        }),
        Type::Any | Type::Bool | Type::Number | Type::String => false,
    }
}

//! The expressions of an item, each with what is in scope there.

use groundplan_lang::{Expr, Reference};

use crate::config::{Caller, Config, Definition};
use crate::ids::{ItemId, NodeId};
use crate::module::{
    Arguments, Condition, Dynamic, Provisioner, Repeat, ResourceDeclaration, instance_key_in,
};

/// What is in scope where an expression is written.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// The module that the expression is written in.
    pub node: NodeId,
    /// What gives `count` and `each` their meaning.
    pub repeat: &'a Repeat,
    /// What `self` is.
    pub subject: Option<&'a ResourceDeclaration>,
    /// The `dynamic` blocks around it, the outermost first.
    pub dynamics: &'a [&'a Dynamic],
    /// It is evaluated once the object exists, and so may name the resource that it is in.
    pub is_provisioner: bool,
}

impl<'a> Site<'a> {
    /// A place in the module at `node` that has no `count`, `each`, `self` or iterator.
    pub fn plain(node: NodeId) -> Self {
        Self::repeated(node, &Repeat::Once)
    }

    /// The arguments of a block that is repeated by `repeat`.
    pub fn repeated(node: NodeId, repeat: &'a Repeat) -> Self {
        Self {
            node,
            repeat,
            subject: None,
            dynamics: &[],
            is_provisioner: false,
        }
    }

    /// The arguments of a module call.
    pub fn in_call(caller: &'a Caller) -> Self {
        Self::repeated(caller.node, &caller.call.repeat)
    }

    pub fn has_iterator(&self, name: &str) -> bool {
        self.dynamics
            .iter()
            .any(|dynamic| &*dynamic.iterator == name)
    }
}

/// Visits every expression of an item.
pub fn for_each_site(config: &Config, item: ItemId, visit: &mut impl FnMut(&Expr, Site)) {
    let item = &config.items[item];
    let node = &config.nodes[item.node];
    let plain = Site::plain(item.node);
    match &item.definition {
        Definition::Variable(variable) => {
            if !variable.validates_against_others() {
                visit_conditions(&variable.validations, plain, visit);
            }
            if let Some((caller, expr)) = node.argument(&variable.name) {
                visit(expr, Site::in_call(caller));
            }
        }
        Definition::Validation(variable) => visit_conditions(&variable.validations, plain, visit),
        Definition::Check(check) => visit_conditions(&check.assertions, plain, visit),
        Definition::Local(expr) => visit(expr, plain),
        Definition::Output(output) => {
            visit_conditions(&output.preconditions, plain, visit);
            if let Some(value) = &output.value {
                visit(value, plain);
            }
        }
        Definition::Call(call) => {
            if let (Some(expr), Some(caller)) = (call.repeat.expression(), &node.caller) {
                visit(expr, Site::plain(caller.node));
            }
            for (_, passed) in &call.providers {
                if let (Some(key), Some(caller)) = (instance_key_in(passed), &node.caller) {
                    visit(&key, Site::in_call(caller));
                }
            }
        }
        Definition::Module => {}
        Definition::Import(import) => {
            if let Some(for_each) = import.repeat.expression() {
                visit(for_each, plain);
            }
            let repeated = Site::repeated(item.node, &import.repeat);
            if let Some(key) = &import.key {
                visit(key, repeated);
            }
            visit(&import.id, repeated);
        }
        Definition::Provider(provider) if provider.is_from_test => {}
        Definition::Provider(provider) => {
            if let Some(for_each) = provider.repeat.expression() {
                visit(for_each, plain);
            }
            let repeated = Site::repeated(item.node, &provider.repeat);
            visit_arguments(&provider.arguments, repeated, visit);
        }
        Definition::Resource(resource) => visit_resource(resource, item.node, visit),
    }
}

fn visit_resource(
    resource: &ResourceDeclaration,
    node: NodeId,
    visit: &mut impl FnMut(&Expr, Site),
) {
    let lifecycle = &resource.lifecycle;
    let repeated = Site::repeated(node, &resource.repeat);
    let with_self = Site {
        subject: Some(resource),
        ..repeated
    };
    visit_conditions(&lifecycle.preconditions, repeated, visit);
    visit_conditions(&lifecycle.postconditions, with_self, visit);
    for expr in resource
        .repeat
        .expression()
        .into_iter()
        .chain(&lifecycle.prevent_destroy)
    {
        visit(expr, Site::plain(node));
    }
    if let Some(key) = &resource.provider_instance {
        visit(key, repeated);
    }
    let in_provisioner = Site {
        is_provisioner: true,
        ..with_self
    };
    for expr in resource
        .provisioners
        .iter()
        .flat_map(Provisioner::expressions)
    {
        visit(expr, in_provisioner);
    }
    for trigger in &lifecycle.triggers {
        if let Some((key, _)) = &trigger.computed {
            visit(key, repeated);
        }
    }
    visit_arguments(&resource.arguments, repeated, visit);
}

fn visit_conditions(conditions: &[Condition], site: Site, visit: &mut impl FnMut(&Expr, Site)) {
    for expr in Condition::expressions(conditions) {
        visit(expr, site);
    }
}

fn visit_arguments(arguments: &Arguments, site: Site, visit: &mut impl FnMut(&Expr, Site)) {
    arguments.walk(&mut Vec::new(), &mut |expr, dynamics| {
        visit(expr, Site { dynamics, ..site });
    });
}

/// An item's `depends_on`, and the module that it is written in.
pub fn depends_on(config: &Config, item: ItemId) -> (&[Reference], NodeId) {
    let node = config.items[item].node;
    match (&config.items[item].definition, &config.nodes[node].caller) {
        (Definition::Resource(resource), _) => (&resource.depends_on, node),
        (Definition::Output(output), _) => (&output.depends_on, node),
        (Definition::Call(call), Some(caller)) => (&call.depends_on, caller.node),
        _ => (&[], node),
    }
}

//! Finds the places where a configuration says that something is secret, and traces from each.

use std::collections::HashSet;
use std::sync::Arc;

use groundplan_core::Path;
use groundplan_core::schema::{Attribute, BlockSchema, Nesting, SecretDocument};
use groundplan_lang::{Expr, Operand, Role};

use super::trace::{Found, Hop, Position, RootVariables, Tracer};
use crate::config::{Config, Definition};
use crate::constant;
use crate::ids::ItemId;
use crate::link::{Site, for_each_site};
use crate::module::Arguments;
use crate::module::provisioner_schemas::CONNECTION;

/// Traces every secret. `arguments` are further parts of resources that are known to be secret.
pub fn trace_all(config: &Config, arguments: &[(ItemId, Path)]) -> Found {
    let documents = &config.secret_documents;
    let mut tracer = Tracer::new(config);
    for (id, item) in config.items.enumerated() {
        for path in declared_secrets(&item.definition) {
            trace_item(&mut tracer, config, id, path);
        }
        if let Definition::Resource(resource) = &item.definition {
            let site = Site::repeated(item.node, &resource.repeat);
            for provisioner in &resource.provisioners {
                for path in secrets_of_block(&CONNECTION, &[]) {
                    trace_body(&mut tracer, id, &provisioner.connection, &path, site);
                }
            }
        }
        // An ordinary variable that a module is given as an ephemeral one stays ordinary.
        if matches!(&item.definition, Definition::Variable(variable) if variable.ephemeral) {
            tracer.item(id, Vec::new(), RootVariables::OnlySensitive);
        }
        for_each_site(config, id, &mut |expr, site| {
            if is_worth_searching(expr.span().text(), documents) {
                search(&mut tracer, expr, &Position::of(id, site), documents);
            }
        });
    }
    let mut seen = HashSet::new();
    for (id, path) in arguments {
        let path = hops(path);
        if seen.insert((*id, path.clone())) {
            trace_item(&mut tracer, config, *id, path);
        }
    }
    tracer.finish()
}

/// Traces one argument, and nothing else.
pub fn trace_argument(config: &Config, id: ItemId, argument: &Path) -> Found {
    let mut tracer = Tracer::new(config);
    trace_item(&mut tracer, config, id, hops(argument));
    tracer.finish()
}

fn hops(path: &Path) -> Vec<Hop> {
    path.0.iter().map(|step| Hop::of(Some(step))).collect()
}

/// The parts of an item's value that its block or its schema calls secret.
fn declared_secrets(definition: &Definition) -> Vec<Vec<Hop>> {
    let whole_value = || vec![Vec::new()];
    match definition {
        Definition::Variable(variable) if variable.sensitive => whole_value(),
        Definition::Output(output) if output.sensitive => whole_value(),
        Definition::Provider(provider) => secrets_of_block(&provider.schema, &[]),
        Definition::Resource(resource) => {
            let mut paths = secrets_of_block(&resource.schema, &[]);
            paths.extend(resource.secret_arguments.iter().map(hops));
            paths
        }
        _ => Vec::new(),
    }
}

/// The paths to the secret attributes of the block at `here`, at any depth.
fn secrets_of_block(schema: &BlockSchema, here: &[Hop]) -> Vec<Vec<Hop>> {
    let mut paths = secrets_of_attributes(&schema.attributes, here);
    for nested in &schema.blocks {
        let inside = path_to_objects(here, &nested.name, nested.nesting);
        paths.extend(secrets_of_block(&nested.block, &inside));
    }
    paths
}

fn secrets_of_attributes(attributes: &[Attribute], here: &[Hop]) -> Vec<Vec<Hop>> {
    let mut paths = Vec::new();
    for attribute in attributes {
        if attribute.is_secret() {
            paths.push([here, &[Hop::Key(attribute.name.clone())]].concat());
        } else if let Some(nested) = &attribute.nested {
            let inside = path_to_objects(here, &attribute.name, nested.nesting);
            paths.extend(secrets_of_attributes(&nested.attributes, &inside));
        }
    }
    paths
}

/// The path to each object that the nested block or attribute `name` holds.
fn path_to_objects(here: &[Hop], name: &Arc<str>, nesting: Nesting) -> Vec<Hop> {
    let mut path = here.to_vec();
    path.push(Hop::Key(name.clone()));
    if nesting.is_repeated() {
        path.push(Hop::Any);
    }
    path
}

/// Traces from the part of an item's value, or of its arguments, at `path`.
fn trace_item(tracer: &mut Tracer, config: &Config, id: ItemId, path: Vec<Hop>) {
    let item = &config.items[id];
    let (arguments, repeat) = match &item.definition {
        Definition::Provider(provider) => (&provider.arguments, &provider.repeat),
        Definition::Resource(resource) => (&resource.arguments, &resource.repeat),
        _ => return tracer.item(id, path, RootVariables::All),
    };
    let site = Site::repeated(item.node, repeat);
    trace_body(tracer, id, arguments, &path, site);
}

fn trace_body(tracer: &mut Tracer, id: ItemId, body: &Arguments, path: &[Hop], site: Site) {
    let is_on_path = |name: &str| match path.first() {
        Some(Hop::Key(wanted)) => **wanted == *name,
        _ => true,
    };
    let path_after = |hops: usize| path.get(hops..).unwrap_or_default();
    for attribute in &body.attributes {
        if is_on_path(&attribute.name) {
            tracer.expression(&attribute.expr, path_after(1), &Position::of(id, site));
        }
    }
    for block in body.blocks.iter().filter(|block| is_on_path(&block.kind)) {
        let mut dynamics = site.dynamics.to_vec();
        dynamics.extend(&block.dynamic);
        let inside = Site {
            dynamics: &dynamics,
            ..site
        };
        let hops_to_object = if block.nesting.is_repeated() { 2 } else { 1 };
        trace_body(tracer, id, &block.body, path_after(hops_to_object), inside);
    }
}

/// Whether [`search`] could find anything in an expression with this text. Most have nothing.
fn is_worth_searching(source: &str, documents: &[SecretDocument]) -> bool {
    let is_mentioned = |document: &SecretDocument| {
        source.contains(&*document.kind)
            || document
                .distinctive_fields
                .iter()
                .any(|field| source.contains(&**field))
    };
    source.contains("sensitive") || documents.iter().any(is_mentioned)
}

/// Finds calls of `sensitive`, and secret documents that are written out.
///
/// Providers report such documents too, but only for the instances that they plan. A saved plan
/// also holds the text of blocks that have no instance or are not targeted.
fn search(tracer: &mut Tracer, expr: &Expr, at: &Position, documents: &[SecretDocument]) {
    let is_spelled = |document| spells_document(expr.span().text(), document);
    if expr.is_spelled_out() && documents.iter().any(is_spelled) {
        tracer.expression(expr, &[], at);
    }
    let operands = expr.operands();
    let secret_fields = secret_fields(&operands, documents);
    for operand in &operands {
        let position = at.inside(operand);
        let is_secret = match &operand.role {
            Role::Argument(function, _) => &**function == "sensitive",
            Role::Element(Some(key)) => secret_fields.contains(&key),
            _ => false,
        };
        if is_secret {
            tracer.expression(&operand.expr, &[], &position);
        }
        search(tracer, &operand.expr, &position, documents);
    }
}

/// The keys whose values are secret in an object that has these entries.
fn secret_fields<'a>(entries: &[Operand], documents: &'a [SecretDocument]) -> Vec<&'a Arc<str>> {
    let mut fields = Vec::new();
    for document in documents {
        fields.extend(&document.distinctive_fields);
        let names_the_kind = |entry: &Operand| {
            matches!(&entry.role, Role::Element(Some(key)) if *key == document.kind_field)
                && constant::text(&entry.expr).as_ref() == Some(&document.kind)
        };
        if entries.iter().any(names_the_kind) {
            fields.extend(&document.fields);
        }
    }
    fields
}

/// Whether the source of a string spells out such a document, as YAML or JSON.
pub fn spells_document(source: &str, document: &SecretDocument) -> bool {
    if !source.contains(&*document.kind) {
        return false;
    }
    let source = source.replace("\\n", "\n");
    let words: Vec<&str> = source
        .split(|each: char| !each.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let names_the_kind = words
        .windows(2)
        .any(|pair| pair == [&*document.kind_field, &*document.kind]);
    let mut fields = document.fields.iter().chain(&document.distinctive_fields);
    names_the_kind && fields.any(|field| words.contains(&&**field))
}

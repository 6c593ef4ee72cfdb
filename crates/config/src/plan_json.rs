//! The `configuration` member of Terraform's JSON plan, which policies read.

use std::collections::BTreeSet;

use groundplan_core::{Path, Step};
use groundplan_lang::{Expr, NoNames, Reference};
use serde_json::{Map, Value as Json, json};

use crate::config::{Config, Definition};
use crate::ids::{ItemId, NodeId, ROOT};
use crate::module::{Arguments, Call, Output, Repeat, ResourceDeclaration, Variable};
use crate::reference::Referent;
use crate::regions::Regions;
use crate::secrets::Secrets;

impl Config {
    /// The configuration as Terraform's JSON plan has it, without the constants that hold a secret.
    pub fn to_plan_json(&self, secrets: &Secrets) -> Json {
        let writer = ConfigWriter {
            config: self,
            secret: secrets.regions(),
        };
        let resources = self.resources();
        let used: BTreeSet<ItemId> = resources.flat_map(|(_, it)| it.providers.items()).collect();
        let providers: Map<_, _> = used
            .into_iter()
            .filter_map(|id| Some((writer.provider_key(id), writer.provider(id)?)))
            .collect();
        let root_module = writer.module(ROOT);
        compact(json!({ "provider_config": providers, "root_module": root_module }))
    }
}

struct ConfigWriter<'a> {
    config: &'a Config,
    secret: Regions,
}

impl ConfigWriter<'_> {
    fn provider_key(&self, id: ItemId) -> String {
        let item = &self.config.items[id];
        match &item.definition {
            Definition::Provider(provider) if item.node != ROOT => {
                format!("{}:{}", self.config.nodes[item.node].path, provider.key)
            }
            _ => item.name.clone(),
        }
    }

    fn provider(&self, id: ItemId) -> Option<Json> {
        let item = &self.config.items[id];
        let Definition::Provider(provider) = &item.definition else {
            return None;
        };
        let module = &self.config.nodes[item.node].path;
        Some(compact(json!({
            "name": provider.key.provider,
            "full_name": provider.source,
            "alias": provider.key.alias,
            "module_address": (!module.is_root()).then(|| module.to_string()),
            "expressions": self.body(&provider.arguments),
        })))
    }

    fn module(&self, id: NodeId) -> Json {
        let node = &self.config.nodes[id];
        let module = &node.module;
        let mut outputs = Map::new();
        for (name, output) in &module.outputs {
            outputs.insert(name.to_string(), self.output(output));
        }
        let mut variables = Map::new();
        for (name, variable) in &module.variables {
            variables.insert(name.to_string(), self.variable(variable));
        }
        let mut calls = Map::new();
        for call in &module.calls {
            let called = node.children[&call.name];
            calls.insert(call.name.to_string(), self.call(call, called));
        }
        let mut resources: Vec<Json> = module
            .resources
            .iter()
            .map(|each| self.resource(id, each))
            .collect();
        resources.sort_by(|left, right| left["address"].as_str().cmp(&right["address"].as_str()));
        compact(json!({
            "outputs": outputs,
            "resources": resources,
            "module_calls": calls,
            "variables": variables,
        }))
    }

    fn call(&self, call: &Call, called: NodeId) -> Json {
        let mut arguments = Map::new();
        for (name, argument) in &call.arguments {
            arguments.insert(name.to_string(), self.expression(&argument.expr));
        }
        let mut json = self.meta_arguments(&call.repeat, &call.depends_on);
        let caller = self.config.nodes[called].caller.as_ref();
        json["source"] = json!(caller.map(|caller| &caller.source));
        json["version_constraint"] = json!(call.version.as_ref().and_then(crate::constant::text));
        json["expressions"] = arguments.into();
        json["module"] = self.module(called);
        compact(json)
    }

    fn output(&self, output: &Output) -> Json {
        let mut json = self.meta_arguments(&Repeat::Once, &output.depends_on);
        json["sensitive"] = output.sensitive.into();
        json["ephemeral"] = output.ephemeral.into();
        json["description"] = json!(output.description);
        let mut json = compact(json);
        json["expression"] = output
            .value
            .as_ref()
            .map_or(json!({}), |value| self.expression(value));
        json
    }

    fn variable(&self, variable: &Variable) -> Json {
        let mut json = compact(json!({
            "description": variable.description,
            "sensitive": variable.sensitive,
            "ephemeral": variable.ephemeral,
            "required": variable.default.is_none(),
        }));
        if variable.type_expression.is_some() {
            json["type"] = variable.ty.to_json();
        }
        let is_public =
            |expr: &Expr| !variable.marks().is_secret() && !self.secret.overlaps(&expr.span());
        if let Some((written, default)) = &variable.default
            && is_public(written)
            && variable.type_expression.as_ref().is_none_or(is_public)
        {
            json["default"] = default.reveal_json();
        }
        json
    }

    fn resource(&self, node: NodeId, resource: &ResourceDeclaration) -> Json {
        let id = self.config.nodes[node].symbols[&resource.symbol()];
        let item = self.config.resource(id);
        let mut json = self.meta_arguments(&resource.repeat, &resource.depends_on);
        json["address"] = resource.symbol().to_string().into();
        json["mode"] = resource.mode.json_name().into();
        json["type"] = json!(resource.type_name);
        json["name"] = json!(resource.name);
        json["provider_config_key"] =
            json!(item.and_then(|item| Some(self.provider_key(item.providers.items().next()?))));
        json["expressions"] = self.body(&resource.arguments);
        let provisioners = resource.provisioners.iter().map(|provisioner| {
            json!({ "type": provisioner.kind.name, "expressions": self.body(&provisioner.arguments) })
        });
        json["provisioners"] = provisioners.collect();
        json["schema_version"] = resource.schema_version.into();
        compact(json)
    }

    fn meta_arguments(&self, repeat: &Repeat, depends_on: &[Reference]) -> Json {
        let depends_on: Json = depends_on.iter().map(Reference::to_string).collect();
        let mut json = json!({ "depends_on": depends_on });
        match repeat {
            Repeat::Count(expr) => json["count_expression"] = self.expression(expr),
            Repeat::ForEach(expr) => json["for_each_expression"] = self.expression(expr),
            Repeat::Once | Repeat::If(_) => {}
        }
        json
    }

    /// Like Terraform's, it leaves out `dynamic` blocks.
    fn body(&self, arguments: &Arguments) -> Json {
        let mut json = json!({});
        for attribute in &arguments.attributes {
            json[&*attribute.name] = self.expression(&attribute.expr);
        }
        for block in arguments
            .blocks
            .iter()
            .filter(|block| block.dynamic.is_none())
        {
            let body = self.body(&block.body);
            match (&mut json[&*block.kind], &block.label) {
                (by_label, Some(label)) => by_label[&**label] = body,
                (Json::Array(earlier), None) => earlier.push(body),
                (first, None) if block.nesting.is_repeated() => *first = json!([body]),
                (single, None) => *single = body,
            }
        }
        json
    }

    fn expression(&self, expr: &Expr) -> Json {
        let references: Vec<String> = expr.references().iter().flat_map(prefixes).collect();
        if !references.is_empty() {
            return json!({ "references": references });
        }
        let is_public_constant = expr.calls().is_empty() && !self.secret.overlaps(&expr.span());
        if is_public_constant && let Ok(value) = expr.evaluate(&NoNames) {
            return json!({ "constant_value": value.reveal_json() });
        }
        json!({})
    }
}

/// The reference, and each shorter one down to the thing that it starts with.
fn prefixes(reference: &Reference) -> Vec<String> {
    let names_module_instance =
        &*reference.root == "module" && matches!(reference.steps[..], [_, Step::Index(_), _, ..]);
    let taken = Referent::of(reference).map_or(0, |(_, taken)| taken);
    let shortest = taken + usize::from(names_module_instance);

    let mut prefixes = Vec::new();
    for length in (shortest..=reference.steps.len()).rev() {
        let mut steps = vec![Step::Key(reference.root.clone())];
        steps.extend_from_slice(&reference.steps[..length]);
        prefixes.push(Path(steps).to_string());
    }
    prefixes
}

/// Without the members that Terraform leaves out when they are empty.
fn compact(mut json: Json) -> Json {
    if let Json::Object(members) = &mut json {
        members.retain(|name, value| match value {
            Json::Null | Json::Bool(false) => false,
            Json::Array(items) => !items.is_empty(),
            Json::Object(inner) => {
                !inner.is_empty() || name.ends_with("module") || name.ends_with("_expression")
            }
            _ => true,
        });
    }
    json
}

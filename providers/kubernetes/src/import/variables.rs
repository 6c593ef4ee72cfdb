//! Keeps the secret values of environment variables out of an imported workload's file.
//!
//! The file has each variable without its value, and an override gives that from a sensitive
//! variable of the configuration.

use groundplan_core::{Path, Value};
use groundplan_sdk::{FoundBlock, FoundVariable};

use super::helm::values::is_secret_variable;
use super::source::identifier;
use crate::object::reference::Reference;
use crate::tree::{Tree, nested, path};

/// The value of one environment variable.
pub struct Withheld {
    /// `containers` or `initContainers`.
    list: &'static str,
    container: Value,
    pub name: String,
    value: Value,
}

/// Takes the values that look like secrets out of a manifest.
pub fn withhold(manifest: &mut Value, reference: &Reference) -> Vec<Withheld> {
    let mut withheld = Vec::new();
    let Some(pod) = reference.kind.pod_spec() else {
        return withheld;
    };
    for list in ["initContainers", "containers"] {
        let place = format!("{pod}.{list}");
        for (index, container) in manifest.items(&place).to_vec().iter().enumerate() {
            for (position, variable) in container.items("env").iter().enumerate() {
                let own = manifest.at_mut(&path(&place).join(index).join("env").join(position));
                let own = own.filter(|_| is_secret_variable(variable, &path("value")));
                withheld.extend(
                    own.and_then(|it| it.take("", "value"))
                        .map(|value| Withheld {
                            list,
                            container: container.cloned_at("name"),
                            name: variable.text("name").unwrap_or_default().to_owned(),
                            value,
                        }),
                );
            }
        }
    }
    withheld
}

/// Adds the override for one value to a bundle, and its variable to `variables`.
pub fn add_override(
    bundle: &mut FoundBlock,
    reference: &Reference,
    secret: &Withheld,
    variables: &mut Vec<FoundVariable>,
) {
    let mut name = identifier(&format!("{}_{}", reference.name, secret.name))
        .replace('-', "_")
        .to_lowercase();
    while variables.iter().any(|it| it.name == name) {
        name.push('_');
    }
    let variable = Value::object([("name", secret.name.as_str().into()), ("value", "".into())]);
    let container = Value::object([
        ("name", secret.container.clone()),
        ("env", Value::tuple([variable])),
    ]);
    let place = format!(
        "patch.{}.{}",
        reference.kind.pod_spec().unwrap_or_default(),
        secret.list
    );
    let mut block = Value::NULL;
    block.put(&["target", "kind"], reference.kind.name.as_str().into());
    block.put(&["target", "name"], reference.name.as_str().into());
    block.put(&Vec::from_iter(place.split('.')), Value::tuple([container]));
    let earlier = bundle.config.items("override").to_vec();
    let own = nested(&Path::keys(["override"]).join(earlier.len()), &path(&place));
    bundle.expressions.push((
        own.join(0).join("env").join(0).join("value"),
        format!("var.{name}"),
    ));
    bundle.config.put(
        &["override"],
        Value::tuple(earlier.into_iter().chain([block])),
    );
    variables.push(FoundVariable {
        name,
        block: bundle.name.clone(),
        value: secret.value.clone().sensitive(),
    });
}

//! A plugin's provider block.

use std::sync::Arc;

use groundplan_core::schema::{Attribute, BlockSchema, NestedAttributes, NestedBlock, Presence};
use groundplan_core::{Code, Diagnostic, Step, Value};
use groundplan_plugin_client::Executable;

/// Many plugins do not call their credentials sensitive, since Terraform never stores a provider
/// block. A saved plan here does, so an argument whose name ends like this is taken for one.
const CREDENTIAL_ENDINGS: [&str; 9] = [
    "token",
    "password",
    "passphrase",
    "secret",
    "secret_id",
    "_key",
    "apikey",
    "credentials",
    "_raw",
];

/// The arguments by which plugins are commonly told which system to work on.
const DESTINATION_NAMES: [&str; 20] = [
    "account_id",
    "address",
    "api_endpoint",
    "api_url",
    "base_url",
    "config_context",
    "config_context_cluster",
    "database",
    "endpoint",
    "host",
    "hostname",
    "namespace",
    "pm_api_url",
    "port",
    "project",
    "region",
    "server",
    "subscription_id",
    "uri",
    "url",
];

/// What a configuration may write.
///
/// Nothing is required: a block that is only implied must load, and the plugin itself says what it
/// lacks once it has looked in the environment.
pub fn block(declared: &BlockSchema) -> BlockSchema {
    let nested = declared.blocks.iter().map(|nested| NestedBlock {
        min_items: 0,
        block: block(&nested.block),
        ..nested.clone()
    });
    let attributes = declared.attributes.iter().map(|attribute| Attribute {
        presence: Presence::Optional,
        ..with_credentials_marked(attribute)
    });
    BlockSchema {
        blocks: nested.collect(),
        ..BlockSchema::of(attributes.collect())
    }
}

fn with_credentials_marked(attribute: &Attribute) -> Attribute {
    let mut endings = CREDENTIAL_ENDINGS.iter();
    let is_credential = endings.any(|ending| attribute.name.ends_with(ending));
    let nested = attribute.nested.as_ref().map(|nested| NestedAttributes {
        attributes: Vec::from_iter(nested.attributes.iter().map(with_credentials_marked)),
        ..NestedAttributes::clone(nested)
    });
    Attribute {
        sensitive: attribute.sensitive || is_credential,
        nested: nested.map(Into::into),
        ..attribute.clone()
    }
}

/// One block for a built-in provider and its plugin. Each takes from it what it knows.
pub fn joined(built_in: &BlockSchema, plugin: &BlockSchema) -> BlockSchema {
    let mut both = built_in.clone();
    for nested in &mut both.blocks {
        if let Some(theirs) = plugin.nested(&nested.name) {
            nested.block = joined(&nested.block, &theirs.block);
        }
    }
    let is_new = |name: &str| built_in.attribute(name).is_none() && built_in.nested(name).is_none();
    let attributes = plugin.attributes.iter().filter(|it| is_new(&it.name));
    both.attributes.extend(attributes.cloned());
    let blocks = plugin.blocks.iter().filter(|it| is_new(&it.name));
    both.blocks.extend(blocks.cloned());
    both
}

/// Refuses a way to connect that only the built-in provider knows. The plugin would ignore it, and
/// reach whatever the environment names.
pub fn refuse_unshared(
    values: &Value,
    unshared: &[Arc<str>],
    plugin: &Executable,
) -> Result<(), Diagnostic> {
    // These are the settings of a mock, which connects to nothing.
    if values.children().all(|(_, value)| value.is_unknown()) {
        return Ok(());
    }
    let is_set = |value: &Value| !value.is_null() && value.as_bool() != Some(false);
    let mut names = unshared.iter();
    let Some(name) = names.find(|name| values.get(name).is_some_and(is_set)) else {
        return Ok(());
    };
    let detail = format!(
        "This block also configures the plugin {plugin}, which does not know {name}. Say how to \
         connect with arguments that both know."
    );
    let summary = "The plugin would connect elsewhere";
    Err(Diagnostic::error(Code::InvalidArgument, summary, detail))
}

/// The settings that say which system is meant, as far as they are known and no secret.
pub fn destination(values: &Value) -> Vec<String> {
    let mut parts = Vec::new();
    for (step, value) in values.children().filter(|(_, it)| !it.is_sensitive()) {
        let is_named = |name: &str| DESTINATION_NAMES.contains(&name);
        match step {
            Step::Key(name) if is_named(&name) && value.children().next().is_none() => {
                let is_given = !value.is_null() && value.is_wholly_known();
                parts.extend(is_given.then(|| format!("{name} = {}", value.reveal_json())));
            }
            Step::Key(_) | Step::Index(_) => parts.extend(destination(value)),
        }
    }
    parts
}

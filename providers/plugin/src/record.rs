//! How an object's record holds what its plugin has to get back.
//!
//! | Part | Holds |
//! |---|---|
//! | `attributes` | The plugin's state, with its secrets marked |
//! | `private` | The versions of the plugin and of the identity's schema |
//! | `hidden` | The private bytes, the identity, and the state as JSON if its type has dynamic parts |

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_core::{Code, Diagnostic, Diagnostics, Object, PluginState, Private, Result, Value};
use groundplan_plugin_client::{Executable, ResourceState, TypeSchema, codec};
use serde_json::json;

use crate::values::plain_json;

const PLUGIN_VERSION: &str = "plugin_version";
const IDENTITY_VERSION: &str = "identity_version";
const PRIVATE: &str = "private";
const IDENTITY: &str = "identity";
const STATE: &str = "state";

/// The `private` of a record that this release of a plugin writes.
pub fn versions(plugin: &Executable, ty: &TypeSchema) -> Private {
    let mut versions = json!({ PLUGIN_VERSION: plugin.version });
    if let Some(identity) = &ty.identity {
        versions[IDENTITY_VERSION] = identity.version.into();
    }
    versions
}

/// Whether this very release of a plugin wrote the record, which then needs no upgrade.
pub fn is_written_by(plugin: &Executable, object: &Object) -> bool {
    let recorded = object.private[PLUGIN_VERSION].as_str();
    recorded.is_some() && recorded == plugin.version.as_deref()
}

/// The `hidden` of a record. It is null if there is nothing to hide, so that no key is needed.
pub fn hidden(ty: &TypeSchema, state: &ResourceState) -> Result<Value> {
    let mut parts = Vec::new();
    if !matches!(&state.private[..], b"" | b"null") {
        parts.push((PRIVATE, STANDARD.encode(&state.private).into()));
    }
    if let Some(schema) = ty.identity.as_ref().filter(|_| !state.identity.is_null()) {
        let identity = codec::to_json(&state.identity, &schema.ty).map_err(unusable)?;
        parts.push((IDENTITY, identity.into()));
    }
    // Stored attributes lose the types of their nulls, and do not show which parts are dynamic.
    if ty.ty.has_any() {
        let json = codec::to_json(&state.value, &ty.ty).map_err(unusable)?;
        parts.push((STATE, json.into()));
    }
    Ok(if parts.is_empty() {
        Value::NULL
    } else {
        Value::object(parts)
    })
}

/// What the plugin last gave, from a record that has its current schema.
pub fn state(ty: &TypeSchema, object: &Object) -> Result<ResourceState> {
    refuse_withheld(object)?;
    let value = match hidden_text(object, STATE) {
        Some(json) => codec::from_json(json, &ty.ty).map_err(unusable)?,
        None => object.attributes.clone(),
    };
    let identity = match ty.identity.as_ref().zip(hidden_text(object, IDENTITY)) {
        Some((schema, json)) => codec::from_json(json, &schema.ty).map_err(unusable)?,
        None => Value::NULL,
    };
    Ok(ResourceState {
        value,
        private: private_bytes(object)?,
        identity,
    })
}

/// A record as Terraform would store it, under whichever schema wrote it. Its secrets must have
/// been put back.
pub fn plugin_state(schema_version: u32, object: &Object) -> Result<PluginState> {
    Ok(PluginState {
        schema_version,
        attributes_json: state_json(object)?,
        attributes_flat: None,
        private: private_bytes(object)?,
        identity: identity_json(object),
        sensitive_paths: object.attributes.paths_where(&Value::is_sensitive),
    })
}

fn state_json(object: &Object) -> Result<String> {
    refuse_withheld(object)?;
    match hidden_text(object, STATE) {
        Some(json) => Ok(json.to_owned()),
        None => Ok(plain_json(&object.attributes)),
    }
}

/// The version of the identity's schema, and the identity as JSON.
fn identity_json(object: &Object) -> Option<(u32, String)> {
    let version = object.private[IDENTITY_VERSION].as_u64().unwrap_or(0);
    let json = hidden_text(object, IDENTITY)?;
    Some((version.try_into().ok()?, json.to_owned()))
}

fn private_bytes(object: &Object) -> Result<Vec<u8>> {
    let text = hidden_text(object, PRIVATE).unwrap_or_default();
    STANDARD.decode(text).map_err(unusable)
}

fn hidden_text<'a>(object: &'a Object, name: &str) -> Option<&'a str> {
    object.hidden.get(name)?.as_str()
}

/// A plugin would take a missing secret for null, and plan from that without a word.
fn refuse_withheld(object: &Object) -> Result<()> {
    if !object.attributes.has_withheld() && !object.hidden.has_withheld() {
        return Ok(());
    }
    let detail = "Its plugin needs the secrets that are sealed in its record, and this run has not \
                  opened them. Supply the key that they were sealed with.";
    Err(Diagnostic::error(Code::SecretUnavailable, "Secret not at hand", detail).into())
}

fn unusable(error: impl std::fmt::Display) -> Diagnostics {
    let detail = format!("The record does not fit its plugin's schema: {error}.");
    Diagnostic::error(Code::DamagedState, "Unusable record", detail).into()
}

//! The little that is read from Terraform's state: whether it tracks anything, and its outputs.

use std::collections::BTreeMap;

use groundplan_sdk::{Diagnostic, MAX_VALUE_DEPTH, Result, Type, Value, convert};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value as Json;

use crate::{Output, json};

#[derive(Deserialize)]
struct TerraformState {
    version: u64,
    #[serde(default)]
    outputs: BTreeMap<String, TerraformOutput>,
    #[serde(default)]
    resources: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct TerraformOutput {
    value: Json,
    #[serde(rename = "type")]
    ty: Type,
    #[serde(default)]
    sensitive: bool,
}

/// Terraform leaves an empty file behind when it migrates a state. Whatever cannot be read may track objects.
pub(crate) fn tracks_objects(bytes: &[u8]) -> bool {
    !bytes.trim_ascii().is_empty() && !parse(bytes).is_some_and(|state| state.resources.is_empty())
}

pub(crate) fn outputs(location: &str, bytes: &[u8]) -> Result<BTreeMap<String, Output>> {
    // The parser's own message is left out, because it can quote a secret.
    let unreadable = || {
        let detail = format!(
            "{location} is not a Terraform state of version 4. It may be damaged, older than Terraform 0.12, \
             or encrypted by OpenTofu."
        );
        Diagnostic::error("Cannot read Terraform's state", detail)
    };
    let outputs = parse(bytes).ok_or_else(unreadable)?.outputs.into_iter().map(|(name, output)| {
        let value = (depth(&output.value) < MAX_VALUE_DEPTH).then(|| Value::from_json(&output.value))?;
        let value = convert(&value, &output.ty).ok()?.sensitive_if(output.sensitive);
        Some((name, Output { value, sensitive: output.sensitive }))
    });
    Ok(outputs.collect::<Option<_>>().ok_or_else(unreadable)?)
}

fn parse(bytes: &[u8]) -> Option<TerraformState> {
    json::parse(bytes).ok().filter(|state: &TerraformState| state.version == 4)
}

fn depth(value: &Json) -> usize {
    let items = value.as_array().into_iter().flatten();
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    items.chain(fields).map(|child| depth(child) + 1).max().unwrap_or(0)
}

//! What the record of a chart's object remembers of its release.

use std::collections::BTreeSet;
use std::ops::Not;

use groundplan_core::Value;
use serde::{Deserialize, Serialize};

use crate::tree::Tree;

/// Every record of a release has one, so that an apply which stops halfway shows how far it got.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChartMemo {
    pub release: String,
    pub namespace: String,
    pub revision: u32,
    /// The digests of where the chart comes from, of its files, and of those with the values.
    pub origin: String,
    pub chart: String,
    pub inputs: String,
    /// The digest of the bundle's overrides and the like. It is empty if they were unknown.
    pub settings: String,
    /// How many records the revision has, and how many of them are hooks that it runs or writes.
    pub size: usize,
    pub runs: usize,
    pub lasting_hooks: usize,
    pub template: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<i64>,
    #[serde(skip_serializing_if = "Not::not")]
    pub keep: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub is_from_crds: bool,
    /// It is long, so only one record has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Capabilities>,
}

/// What a chart may ask about its cluster.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Capabilities {
    pub version: Option<String>,
    /// Such as `apps/v1` and `apps/v1/Deployment`.
    pub apis: BTreeSet<String>,
    /// The cluster itself was asked, and answers lookups.
    pub is_live: bool,
}

impl ChartMemo {
    /// Names all that the release is made from, whatever its revision.
    pub fn made_from(&self) -> String {
        format!("{} {}", self.inputs, self.settings)
    }

    /// Whether an object was applied from the same as `wanted` describes.
    pub fn is_like(&self, wanted: &Self) -> bool {
        self.revision == wanted.revision
            && self.inputs == wanted.inputs
            && self.settings == wanted.settings
            && !self.settings.is_empty()
    }
}

/// Whether Helm would leave the object when its release is uninstalled.
pub fn has_keep_policy(object: &Value) -> bool {
    let policy = object.annotation("helm.sh/resource-policy");
    policy.is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

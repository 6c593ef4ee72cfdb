//! What state holds for one object and for one output.

use std::ops::Not;
use std::sync::Arc;

use groundplan_core::{
    Address, Identity, Need, Object, ProviderAddress, SourceAddress, Token, Value,
};
use groundplan_io::sealing::Sealed;
use serde::{Deserialize, Serialize};

/// One object, with all that is needed to guard, order and delete it after its block is gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The provider block that manages it.
    pub provider: ProviderAddress,
    /// The source address of the plugin that serves its type, unless that is built in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plugin: Option<Arc<str>>,
    pub schema_version: u32,
    #[serde(default, skip_serializing_if = "Status::is_ready")]
    pub status: Status,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub prevent_destroy: bool,
    /// The provider's own guard against deletion.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub guard: bool,
    /// When it leaves the configuration, it is forgotten and not deleted.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub keep: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub create_before_destroy: bool,
    /// The resource blocks that it refers to, directly or through locals, variables and outputs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Address>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub provides: Vec<Token>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<Need>,
    /// The object that it lives in, such as the machine that a file is on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<Identity>,
    pub object: Object,
    /// The watched values that `-refresh-only` found, if some of them are still to be repaired.
    /// The object's own then stay behind, so that its provider goes on seeing the difference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refreshed: Option<Value>,
    /// The secrets behind the digests above, if a plugin serves the object and it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed: Option<Box<Sealed>>,
}

impl Record {
    /// Whether a release that knows only the first version of the formats would misread it. A
    /// built-in provider says so with a `format` in its private data.
    pub fn needs_second_version(&self) -> bool {
        self.plugin.is_some() || self.object.private.get("format").is_some_and(|it| *it == 2)
    }

    /// Whether it belongs to the plugin with this source, or for `None` to a built-in provider.
    pub fn is_served_by(&self, plugin: Option<&str>) -> bool {
        let own = self.plugin.as_deref();
        if own == plugin {
            return true;
        }
        let parse = |source: Option<&str>| SourceAddress::parse(source?).ok();
        let sources = parse(own).zip(parse(plugin));
        sources.is_some_and(|(own, other)| own.is_same_plugin(&other))
    }

    /// What tells its object from all others of its type, whatever address it is at.
    pub fn real_name<'r>(&'r self, address: &'r Address) -> Option<(&'r str, &'r str)> {
        let id = || self.object.attributes.get("id")?.as_str();
        let name = self
            .object
            .identity
            .as_ref()
            .map(Identity::as_str)
            .or_else(id);
        Some((&address.type_name, name?))
    }

    /// The watched values as the last write or refresh found them.
    pub fn last_seen(&self) -> &Value {
        self.refreshed.as_ref().unwrap_or(self.object.watched())
    }
}

/// What is known about the last write to an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Ready,
    /// Applied, and never seen ready.
    NotReady,
    /// A write was cut short, so the record may be behind the object.
    Interrupted,
    /// Its creation failed halfway, so it must be replaced.
    Tainted,
}

impl Status {
    pub fn is_ready(&self) -> bool {
        *self == Self::Ready
    }
}

/// An output of the root module.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub value: Value,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub sensitive: bool,
}

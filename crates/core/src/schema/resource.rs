//! One resource type or data source.

use std::sync::Arc;

use super::BlockSchema;
use crate::{Object, Path, Value};

#[derive(Clone, Debug, Default)]
pub struct ResourceSchema {
    pub name: Arc<str>,
    pub description: Arc<str>,
    /// The source address of the plugin that serves it, unless it is built in.
    pub plugin: Option<Arc<str>>,
    /// The page of the manual that explains it, if that is not its provider's page.
    pub guide: Option<Arc<str>>,
    /// Why it should no longer be used, and what to use in its place.
    pub deprecation: Option<Arc<str>>,
    /// An older type that stands for nothing real, as this one does.
    ///
    /// Published modules move objects from that type to this one. Such a `moved` block has no
    /// effect, but since nothing is lost it is only a warning.
    pub successor_of: Option<Arc<str>>,
    /// Raised when the records of an earlier release have to be upgraded.
    pub version: u32,
    /// A `timeouts` block is a nested block like any other.
    pub block: Arc<BlockSchema>,
    /// Parts of arguments that are secret, where the attribute around them is not.
    pub secret_arguments: Vec<Path>,
    /// An instance expands to any number of keyed objects, not to exactly one.
    pub expands: bool,
    /// A change is one short request that occupies no machine, so more of them run at once.
    pub is_quick: bool,
    /// A block that has the nested block of this name heeds what others are to have, and so is
    /// planned after all that do not depend on it.
    pub follows_others_with: Option<&'static str>,
    /// An object and its replacement can exist side by side, though they have one identity.
    pub can_overlap: bool,
    /// Where a rollback takes an instance's earlier objects from.
    pub recall: Recall,
    /// The parts of a spec that cannot be taken back, such as a cluster's version.
    pub one_way: Vec<Path>,
    /// The arguments of which only expanding an instance shows whether they hold secrets.
    pub maybe_secret: Vec<Path>,
    /// The attribute that holds the whole object as a document, if one does.
    pub document: Option<&'static str>,
    /// Its arguments name a state whose outputs it gives, which orders the stacks.
    pub reads_other_state: bool,
    /// Arguments that often have secrets. A saved plan may spell them out, but a state may not.
    pub unstored_arguments: &'static [&'static str],
    /// The argument with its path, if it is a file here. Its identity holds only within its stack.
    pub local_path: Option<&'static str>,
    /// The names of YAML files in a source's folder that may name files outside it.
    pub index_files: &'static [&'static str],
    /// Set when each object is a machine, or is on one.
    pub host: Option<HostRole>,
    /// Set when an object can be a Kubernetes cluster.
    pub api_server: Option<ApiServer>,
}

/// Where a rollback takes an instance's earlier objects from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Recall {
    /// Their recorded specs. The earlier configuration is expanded too, for today's secrets and
    /// for the values of other objects that have changed.
    #[default]
    Specs,
    /// The earlier configuration alone, since the specs or the keys depend on what is in state.
    Configuration,
    /// Their records alone, so that no source has to be kept. The provider is shown them in place
    /// of an expansion, and brings what these arguments say up to date.
    Records(&'static [&'static str]),
}

/// How an object is related to a machine that can be reached over SSH.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostRole {
    /// It is the machine. Its attribute `host` says how to reach it.
    Machine,
    /// It is on the machine that `host` in its spec names.
    Occupant,
}

/// Where an object that is a Kubernetes cluster gives the address of its API server.
///
/// A state that is kept in that cluster uses this to refuse its own destruction.
#[derive(Clone, Debug)]
pub struct ApiServer {
    /// The attribute that holds a URL, or a host with or without a port.
    pub attribute: Arc<str>,
    /// The port that is meant when the attribute holds only a host.
    pub default_port: u16,
}

impl ResourceSchema {
    pub fn new(
        name: impl Into<Arc<str>>,
        description: impl Into<Arc<str>>,
        block: BlockSchema,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            block: Arc::new(block),
            ..Self::default()
        }
    }

    /// Names the page of the manual that explains it.
    #[must_use]
    pub fn with_guide(self, page: &str) -> Self {
        Self {
            guide: Some(page.into()),
            ..self
        }
    }

    /// The URL of the API server, if `object` is a Kubernetes cluster.
    pub fn api_server_url(&self, object: &Object) -> Option<String> {
        let server = self.api_server.as_ref()?;
        let address = object.attributes.get(&server.attribute);
        let address = address.and_then(Value::as_str)?.trim_end_matches('/');
        if address.contains("://") {
            return Some(address.to_owned());
        }
        let last_part = address.rsplit_once(':').map(|(_, last)| last);
        if last_part.is_some_and(|port| port.parse::<u16>().is_ok()) {
            return Some(format!("https://{address}"));
        }
        Some(format!("https://{address}:{}", server.default_port))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_port_is_added_only_to_a_bare_host() {
        let schema = ResourceSchema {
            api_server: Some(ApiServer {
                attribute: "endpoint".into(),
                default_port: 6443,
            }),
            ..ResourceSchema::default()
        };
        for (endpoint, url) in [
            ("api.example", "https://api.example:6443"),
            ("api.example:443", "https://api.example:443"),
            ("[fd00::1]", "https://[fd00::1]:6443"),
            ("https://api.example/", "https://api.example"),
        ] {
            let object = Object {
                attributes: Value::object([("endpoint", endpoint.into())]),
                ..Object::default()
            };
            assert_eq!(schema.api_server_url(&object).as_deref(), Some(url));
        }
    }
}

//! Gives a manifest its namespace, its identity and its place in the order.

use std::collections::HashMap;
use std::sync::Arc;

use groundplan_core::{Fields, Identity, Value};
use groundplan_sdk::Desired;
use parking_lot::Mutex;

use super::order::OrderTokens;
use super::spec::set_namespace;
use crate::object::reference::{GroupKind, Reference};
use crate::tree::Tree;

/// The key under which a spec remembers a namespace that came from the kubeconfig.
///
/// Later runs use it whatever their context says. Otherwise a colleague's `kubectl config
/// set-context` would move every object.
pub const CONTEXT_NAMESPACE: &str = "context_namespace";

/// What one block needs to know about one cluster in order to place its manifests there.
pub struct Placer {
    /// What identities call the cluster. Absent until the cluster is known.
    pub cluster: Option<Arc<str>>,
    pub tokens: OrderTokens,
    /// Whether each kind is namespaced. A kind that is missing here is guessed from its name.
    pub scopes: HashMap<GroupKind, bool>,
    pub context_namespace: String,
    /// The key and the identity of each object that [`Placer::desired`] has given an identity.
    pub placed: Mutex<Vec<(String, Identity)>>,
}

impl Placer {
    /// Gives the manifest the namespace that it will have on the cluster.
    ///
    /// Like the server, this drops a namespace from an object whose kind has none.
    pub fn set_namespace(
        &self,
        manifest: &mut Value,
        block_namespace: Option<&str>,
        spec: &mut Fields,
    ) {
        let Some((kind, _)) = GroupKind::of(manifest) else {
            return;
        };
        let written = manifest.dig("metadata.namespace").cloned();
        let guess = || kind.looks_namespaced() || (written.is_some() && !kind.is_built_in());
        let is_namespaced = self.scopes.get(&kind).copied().unwrap_or_else(guess);
        let namespace = if !is_namespaced {
            None
        } else if let Some(chosen) = written.or(block_namespace.map(Value::from)) {
            Some(chosen)
        } else {
            let from_context = Value::from(self.context_namespace.as_str());
            spec.insert(CONTEXT_NAMESPACE, from_context.clone());
            Some(from_context)
        };
        set_namespace(manifest, namespace);
    }

    /// The object's identity and tokens. The caller adds the spec.
    pub fn desired(&self, reference: &Reference, manifest: &Value) -> Desired {
        let identity = self
            .cluster
            .as_deref()
            .map(|cluster| reference.identity(cluster));
        if let Some(identity) = &identity {
            let placed = (reference.key(), identity.clone());
            self.placed.lock().push(placed);
        }
        Desired {
            identity,
            provides: self.tokens.provided_by(reference, manifest),
            needs: self.tokens.needed_by(reference, manifest),
            ..Desired::default()
        }
    }
}

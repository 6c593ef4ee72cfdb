//! What the blocks that have been expanded so far have shown about one cluster.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use groundplan_core::{Identity, Location, Value};

use super::unreadable::UnreadableKinds;
use crate::admission::InForce;
use crate::manifest::origin::Origin;
use crate::object::reference::GroupKind;

/// What is known about one cluster without asking it again.
#[derive(Default)]
pub struct ClusterFacts {
    pub in_force: Arc<InForce>,
    pub unreadable: UnreadableKinds,
    /// What identities call the cluster.
    pub cluster_name: Option<Arc<str>>,
    /// Whether each kind has a namespace.
    pub scopes: HashMap<GroupKind, bool>,
    /// The CRDs that this plan, or that of a stack before it, is to apply.
    pub definitions: HashMap<GroupKind, Value>,
    /// The document of each desired object, by the object's `source`.
    pub origins: BTreeMap<Location, Origin>,
    /// The identity of each desired object, by its key.
    pub desired: HashMap<String, Identity>,
    /// Who has taken each recorded object that a read found in other hands, by its recorded UID.
    pub new_owners: HashMap<String, String>,
}

impl ClusterFacts {
    /// `cluster_name` is given if it is known in advance, as for a cluster that a provider made.
    pub fn new(cluster_name: Option<&str>) -> Self {
        Self {
            cluster_name: cluster_name.map(Arc::from),
            ..Self::default()
        }
    }
}

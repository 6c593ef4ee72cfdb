//! The cluster that an importer is pointed at, and how the blocks that it writes name that cluster.

use std::sync::Arc;

use groundplan_core::schema::{FlagKind, ImporterFlag};
use groundplan_core::{Path, Result, Value};

use groundplan_sdk::DiscoverRequest;

use crate::api::Cluster;
use crate::fleet::{ClusterTarget, Fleet};
use crate::lifecycle::ManagedCluster;
use crate::tree::Tree;

/// The flag by which every importer is given another cluster than the provider block's.
pub fn context_flag() -> ImporterFlag {
    let help = "The kubeconfig context, if not the provider block's or the current one";
    ImporterFlag::new("context", FlagKind::Optional, "NAME", help)
}

/// The cluster to import from.
pub struct SourceCluster<'a> {
    pub managed: Arc<ManagedCluster>,
    /// Absent for the provider block's cluster.
    context: Option<&'a str>,
    /// What specs call it.
    pub name: String,
}

fn cluster_value(context: &str) -> Value {
    Value::object([("context", context.into())])
}

impl<'a> SourceCluster<'a> {
    /// The cluster that an importer's options name.
    pub fn of(fleet: &Fleet, options: &'a Value) -> Result<Self> {
        let context = options.text("context");
        let target = match context {
            Some(context) => ClusterTarget::read(&cluster_value(context), Path::default())?,
            None => ClusterTarget::default(),
        };
        Ok(Self {
            managed: fleet.cluster(&target),
            context,
            name: target.name,
        })
    }

    /// The settings that hold a new configuration to this cluster, whatever the current context is
    /// later. They are null if its blocks name the context themselves.
    pub fn pinned_context(&self, cluster: &Cluster, request: &DiscoverRequest) -> Value {
        let is_new = !request
            .blocks
            .iter()
            .any(|it| it.type_name.starts_with("kubernetes_"));
        let current = cluster.connection().context.as_deref();
        match current.filter(|_| is_new && self.context.is_none()) {
            Some(context) => Value::object([("config_context", context.into())]),
            None => Value::NULL,
        }
    }

    /// A name for a block, which tells clusters apart.
    pub fn block_name(&self, subject: &str) -> String {
        match self.context {
            Some(context) => identifier(&format!("{context}_{subject}")),
            None => identifier(subject),
        }
    }

    /// The value for a block's `cluster`, or null.
    pub fn cluster_argument(&self) -> Value {
        self.context.map(cluster_value).unwrap_or_default()
    }

    /// The value for a bundle's `clusters`, or null.
    pub fn clusters_argument(&self) -> Value {
        match self.context {
            Some(context) => Value::tuple([cluster_value(context)]),
            None => Value::NULL,
        }
    }
}

/// `text` as a name that the configuration language accepts.
pub fn identifier(text: &str) -> String {
    let name = text.replace(
        |each: char| !each.is_ascii_alphanumeric() && each != '-',
        "_",
    );
    if name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        name
    } else {
        format!("_{name}")
    }
}

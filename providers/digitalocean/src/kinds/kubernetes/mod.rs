//! Managed clusters and their node pools.

mod cluster;
pub mod credentials;
mod fields;
mod node_pool;
mod versions;

pub use cluster::Clusters;
pub use node_pool::NodePools;

/// The user's tags, without those that the service and Terraform add.
fn own_tags(tags: &[String]) -> Vec<&String> {
    let is_added = |tag: &str| {
        tag == "k8s" || tag == "k8s-worker" || tag.starts_with("k8s:") || tag.starts_with("terraform:")
    };
    tags.iter().filter(|tag| !is_added(tag)).collect()
}

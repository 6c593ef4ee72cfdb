//! Managed clusters and their node pools.

mod cluster;
pub mod credentials;
mod fields;
mod node_pool;
mod versions;

pub use cluster::Clusters;
pub use node_pool::NodePools;

/// Whether it is the service or Terraform that adds this tag.
pub fn is_added_tag(tag: &str) -> bool {
    tag == "k8s" || tag == "k8s-worker" || tag.starts_with("k8s:") || tag.starts_with("terraform:")
}

fn own_tags(tags: &[String]) -> Vec<&String> {
    tags.iter().filter(|tag| !is_added_tag(tag)).collect()
}

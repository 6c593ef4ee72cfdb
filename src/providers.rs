//! The providers that are built into the binary.

use std::sync::Arc;

use groundplan_core::schema::implied_source;
use groundplan_engine::Providers;
use groundplan_ssh_client::Pool;

/// Every provider, for one workspace. Those that reach hosts share the connections in `ssh_pool`.
pub fn all(ssh_pool: &Arc<Pool>) -> Providers {
    let ssh = groundplan_ssh::provider(ssh_pool.clone());
    let kubeadm = groundplan_kubeadm::provider(ssh_pool.clone());
    let mut providers = groundplan_builtin::providers();
    providers.push(groundplan_kubernetes::provider());
    providers.push(groundplan_remote_state::provider());
    providers.push(groundplan_digitalocean::provider());
    providers.push(ssh.joined_with(kubeadm));
    Providers::new(providers).with_provisioner(groundplan_provisioners::Provisioners)
}

/// The full name of a provider, also of one that a saved plan names and this release lacks.
pub fn source_of(providers: &Providers, name: &str) -> String {
    match providers.source(name) {
        Some(source) => source.to_owned(),
        None => implied_source(name),
    }
}

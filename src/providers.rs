//! The providers that are built into the binary.

use std::sync::{Arc, LazyLock};

use groundplan_core::schema::implied_source;
use groundplan_engine::Providers;
use groundplan_sdk::Provider;
use groundplan_ssh_client::Pool;

/// All stacks share it: it has the most schemas, and an account has one budget of requests.
static DIGITALOCEAN: LazyLock<Provider> = LazyLock::new(groundplan_digitalocean::provider);

/// Every provider, for one workspace. Those that reach hosts share the connections in `ssh_pool`.
pub fn all(ssh_pool: &Arc<Pool>) -> Providers {
    let ssh = groundplan_ssh::provider(ssh_pool.clone());
    let kubeadm = groundplan_kubeadm::provider(ssh_pool.clone());
    let mut providers = groundplan_builtin::providers();
    providers.push(groundplan_kubernetes::provider());
    providers.push(groundplan_remote_state::provider());
    providers.push(DIGITALOCEAN.clone());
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

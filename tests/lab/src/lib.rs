//! Starts the real servers that tests run against.
//!
//! Servers listen on loopback only and need no root; lab hosts have a network of their own and do
//! need it. Everything dies with the test process, however that ends. Calls block, also inside an
//! async test, and panic with the server's log when something fails.

#![expect(
    clippy::disallowed_methods,
    reason = "the lab starts programs from the test process's PATH"
)]

mod audit;
mod authority;
mod client;
mod cluster;
mod gitea;
mod gitlab_states;
mod hosts;
mod http;
mod intercept;
mod minio;
mod ports;
mod postgres;
mod process;
mod registry;
mod run;
mod sandbox;
mod sshd;
#[cfg(test)]
mod tests;
mod vault;

pub use audit::ApiRequest;
pub use authority::Authority;
pub use client::fetch;
pub use cluster::Cluster;
pub use gitea::Gitea;
pub use gitlab_states::GitlabStates;
pub use hosts::{Balancer, Host, HostSpec, Lab, NodeArtifacts};
pub use http::{HttpServer, Request, Response};
pub use minio::{Credentials, Minio};
pub use ports::free_port;
pub use postgres::Postgres;
pub use process::{eventually, program};
pub use registry::{Registry, zip_of};
pub use run::Run;
pub use sandbox::Sandbox;
pub use sshd::{Agent, Keys, Sshd};
pub use vault::Vault;

//! One step on the way to a host: a bastion, or the host itself.

use std::fmt;
use std::path::PathBuf;

/// How to log in to one hop. Two hosts share a connection if this is equal for them.
///
/// Its paths are as messages show them, and may be relative to the workspace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Login {
    pub address: String,
    pub port: u16,
    pub user: String,
    /// The host's own key, which is offered first.
    pub own_key: Option<PathBuf>,
    /// The keys that the provider and OpenSSH's configuration name. They go before the agent's.
    pub named_keys: Vec<PathBuf>,
    /// OpenSSH's default keys, which go after the agent's.
    pub default_keys: Vec<PathBuf>,
    pub certificates: Vec<PathBuf>,
    pub agent: Option<PathBuf>,
    pub identities_only: bool,
    pub host_key: Option<String>,
    pub host_key_alias: Option<String>,
    pub known_hosts: Vec<PathBuf>,
    /// See [`crate::Host::machine`].
    pub machine: Option<String>,
    /// Set for a [direct](crate::Client::direct) connection.
    pub own: Option<OwnCredentials>,
}

/// The credentials that come with one hop, in place of those in the settings.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct OwnCredentials {
    pub password: Option<String>,
    pub private_key: Option<String>,
    pub certificate: Option<String>,
    pub agent_identity: Option<String>,
    pub forwards_agent: bool,
}

impl fmt::Debug for OwnCredentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(groundplan_core::MASK)
    }
}

impl Login {
    pub fn password(&self) -> Option<&str> {
        self.own.as_ref()?.password.as_deref()
    }

    /// The agent that commands on the host may use.
    pub fn forwarded_agent(&self) -> Option<&PathBuf> {
        let is_forwarded = self.own.as_ref()?.forwards_agent;
        self.agent.as_ref().filter(|_| is_forwarded)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Hop {
    /// Such as `web` or `the bastion gate of web`.
    pub title: String,
    pub login: Login,
}

impl fmt::Display for Hop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Login {
            user,
            address,
            port,
            ..
        } = &self.login;
        write!(f, "{} ({user}@{address}, port {port})", self.title)
    }
}

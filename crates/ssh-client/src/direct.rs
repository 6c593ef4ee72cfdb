//! Connections whose every setting is spelt out, as in a provisioner's `connection` block.
//!
//! They read neither OpenSSH's configuration nor `known_hosts`, and share nothing with others.

use std::sync::Arc;
use std::time::Duration;

use groundplan_core::{Diagnostic, Value};
use groundplan_io::Workspace;
use groundplan_io::retry::{Backoff, Progress, retry};
use tokio::time::Instant;

use crate::hop::{Hop, Login, OwnCredentials};
use crate::host::checked_host_key;
use crate::{Cause, Client, Host, Pool, Settings, SshError};

const BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(250),
    longest: Duration::from_secs(5),
};

/// A machine to log in to.
#[derive(Clone, Default)]
pub struct Endpoint {
    pub address: String,
    pub port: u16,
    pub user: String,
    pub password: Option<String>,
    pub private_key: Option<String>,
    pub certificate: Option<String>,
    /// Its key, or that of the authority which certifies it. Without one, any key is accepted.
    pub host_key: Option<String>,
}

/// What the SSH agent is used for.
#[derive(Clone, Default)]
pub struct AgentUse {
    pub logs_in: bool,
    /// Commands on the host can sign with it too.
    pub is_forwarded: bool,
    /// The path or the comment of the key that it offers first.
    pub identity: Option<String>,
}

impl Client {
    /// A client for the last of `endpoints`, which it reaches through the others, and that host.
    pub fn direct(
        endpoints: &[Endpoint],
        agent: &AgentUse,
        workspace: &Workspace,
    ) -> Result<(Self, Host), Diagnostic> {
        let settings = Settings {
            private_key: None,
            certificate: None,
            ..Settings::new(&Value::NULL, workspace)?
        };
        let mut hops = Vec::new();
        for (position, endpoint) in endpoints.iter().enumerate() {
            let is_bastion = position + 1 < endpoints.len();
            let own = OwnCredentials {
                password: endpoint.password.clone(),
                private_key: endpoint.private_key.clone(),
                certificate: endpoint.certificate.clone(),
                agent_identity: agent.identity.clone(),
                forwards_agent: agent.is_forwarded && !is_bastion,
            };
            let login = Login {
                address: endpoint.address.trim_matches(['[', ']']).to_owned(),
                port: endpoint.port,
                user: endpoint.user.clone(),
                agent: settings.agent_socket().filter(|_| agent.logs_in),
                host_key: endpoint
                    .host_key
                    .as_deref()
                    .map(checked_host_key)
                    .transpose()?,
                own: Some(own),
                ..Login::default()
            };
            let title = if is_bastion {
                "the bastion"
            } else {
                "the host"
            };
            hops.push(Hop {
                title: title.to_owned(),
                login,
            });
        }
        let name = endpoints
            .last()
            .map(|it| it.address.clone())
            .unwrap_or_default();
        // The address is that of the route, and must not be taken for this machine.
        let host = Host {
            name,
            ..Host::default()
        };
        let client = Self::new(Arc::new(Pool::default()), settings);
        client.set_route(&host, hops);
        Ok((client, host))
    }

    /// Connects to a machine that may still be starting, and so refuse connections or logins.
    ///
    /// `on_retry` hears of each failure that is followed by another attempt.
    pub async fn connect_within(
        &self,
        host: &Host,
        limit: Duration,
        on_retry: &(dyn Fn(&SshError) + Sync),
    ) -> Result<(), SshError> {
        let started = Instant::now();
        let attempt = || async {
            let left = limit.saturating_sub(started.elapsed()).max(BACKOFF.longest);
            let outcome = tokio::time::timeout(left, self.try_to_connect(host)).await;
            let silent = || {
                SshError::new(
                    Cause::Unreachable,
                    format!("{} does not answer.", host.name),
                )
            };
            outcome.map_err(|_| silent())?
        };
        let pause_after = |error: &SshError, Progress { backoff, .. }| {
            let may_pass = matches!(error.cause, Cause::Unreachable | Cause::Denied);
            (may_pass && started.elapsed() + backoff < limit).then(|| {
                on_retry(error);
                backoff
            })
        };
        retry(BACKOFF, attempt, pause_after).await.map(drop)
    }
}

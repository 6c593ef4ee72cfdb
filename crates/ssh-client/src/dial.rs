//! Making a connection: the handshake, the check of the server's key, and the login.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use groundplan_io::retry::{Backoff, Progress, retry};
use russh::client::{Config, Handle, connect_stream};
use tokio::time::{Instant, timeout};

use crate::connection::Connection;
use crate::credentials::Credentials;
use crate::hop::Hop;
use crate::trust::Trust;
use crate::verifier::{HandshakeError, Verifier};
use crate::{Cause, SshError, Tunnel, socket};

const KEEPALIVES: u32 = 3;

const BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(50),
    longest: Duration::from_secs(1),
};

/// All that is needed to connect to one hop.
pub(crate) struct Dial<'a> {
    pub hop: &'a Hop,
    /// The connection to the hop's bastion.
    pub through: Option<&'a Connection>,
    pub trust: Arc<Trust>,
    pub credentials: Credentials,
    pub timeout: Duration,
}

impl Dial<'_> {
    pub async fn connect(self) -> Result<Connection, SshError> {
        let key = Arc::new(OnceLock::new());
        let silent = |_| self.unreachable(format_args!("no answer within {:?}", self.timeout));
        let handshake = timeout(self.timeout, self.shake_hands(&key));
        let mut handle = handshake.await.map_err(silent)??;
        // The login gets longer, because an agent may be waiting for a touch or a PIN.
        let login = self.credentials.log_in(&mut handle, self.hop);
        timeout(self.timeout * 2, login).await.map_err(silent)??;
        tracing::debug!("logged in to {}", self.hop);
        let key = key.get().cloned().unwrap_or_default();
        let forwards_agent = self.hop.login.forwarded_agent().is_some();
        Ok(Connection::new(handle, key, self.timeout, forwards_agent))
    }

    fn unreachable(&self, problem: impl std::fmt::Display) -> SshError {
        let detail = format!("Connecting to {} failed: {problem}.", self.hop);
        SshError::new(Cause::Unreachable, detail)
    }

    /// A server that is past its `MaxStartups` hangs up on new connections, so this tries again.
    async fn shake_hands(&self, key: &Arc<OnceLock<String>>) -> Result<Handle<Verifier>, SshError> {
        let config = Arc::new(Config {
            preferred: self.trust.preferences(),
            keepalive_interval: Some(self.timeout / KEEPALIVES),
            keepalive_max: KEEPALIVES as usize,
            ..Config::default()
        });
        let attempt = || async {
            let stream = self.open_stream().await.map_err(HandshakeError::Final)?;
            let verifier = Verifier {
                trust: self.trust.clone(),
                key: key.clone(),
                forwarded_agent: self.hop.login.forwarded_agent().cloned(),
            };
            connect_stream(config.clone(), stream, verifier).await
        };
        let started = Instant::now();
        let pause_after = |error: &HandshakeError, Progress { backoff, .. }| match error {
            HandshakeError::Final(_)
            | HandshakeError::Protocol(russh::Error::NoCommonAlgo { .. }) => None,
            HandshakeError::Protocol(_) => {
                (started.elapsed() + backoff <= self.timeout / 2).then_some(backoff)
            }
        };
        let outcome = retry(BACKOFF, attempt, pause_after).await;
        outcome.map_err(|error| self.explain(error))
    }

    fn explain(&self, error: HandshakeError) -> SshError {
        match error {
            HandshakeError::Final(error) => error,
            HandshakeError::Protocol(error @ russh::Error::NoCommonAlgo { .. }) => {
                let detail = format!(
                    "{} offers only algorithms that are not supported: {error}.",
                    self.hop
                );
                SshError::new(Cause::Settings, detail)
            }
            HandshakeError::Protocol(error) => {
                self.unreachable(format_args!("the SSH handshake did not finish ({error})"))
            }
        }
    }

    async fn open_stream(&self) -> Result<Box<dyn Tunnel>, SshError> {
        let address = self.hop.login.address.as_str();
        let port = self.hop.login.port;
        let Some(bastion) = self.through else {
            let stream = socket::connect(address, port).await;
            return stream.map_err(|error| self.unreachable(error));
        };
        let refused = |error| {
            self.unreachable(format_args!(
                "its bastion could not reach it, or forbids forwarding ({error})"
            ))
        };
        bastion.tunnel(address, port).await.map_err(refused)
    }
}

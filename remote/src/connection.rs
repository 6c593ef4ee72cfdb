//! One logged-in SSH connection, and the channels on it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use russh::client::{Config, Handle, Handler, Msg};
use russh::keys::PublicKeyOrCertificate;
use russh::{Channel, ChannelMsg, Sig};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, timeout};

use crate::frames::Transcript;
use crate::login::Credentials;
use crate::route::Hop;
use crate::shell::Invocation;
use crate::trust::Trust;
use crate::{Cause, Failure, Stream, Tunnel, socket};

/// Under OpenSSH's default `MaxSessions`. A server that allows fewer brings it down.
const SESSIONS: usize = 8;
const KEEPALIVES: u32 = 3;
const CHUNK: usize = 256 * 1024;

struct Verifier {
    trust: Arc<Trust>,
    key: Arc<OnceLock<String>>,
}

enum HandshakeError {
    Untrusted(Failure),
    Protocol(russh::Error),
}

impl std::fmt::Debug for HandshakeError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Untrusted(failure) => f.write_str(&failure.detail),
            Self::Protocol(error) => write!(f, "{error}"),
        }
    }
}

impl From<russh::Error> for HandshakeError {
    fn from(error: russh::Error) -> Self {
        Self::Protocol(error)
    }
}

impl Handler for Verifier {
    type Error = HandshakeError;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool, HandshakeError> {
        let key = self.trust.verify(offered).map_err(HandshakeError::Untrusted)?;
        Ok(*self.key.get_or_init(|| key.clone()) == key)
    }
}

pub(crate) struct Connection {
    handle: Handle<Verifier>,
    /// The server's public key, as one line.
    pub key: String,
    sessions: Semaphore,
    session_limit: AtomicUsize,
    patience: Duration,
}

pub(crate) struct Session<'a> {
    channel: Channel<Msg>,
    _turn: SemaphorePermit<'a>,
}

pub(crate) struct Dial<'a> {
    pub hop: &'a Hop,
    pub through: Option<&'a Connection>,
    pub trust: Arc<Trust>,
    pub credentials: Credentials,
    pub patience: Duration,
}

impl Dial<'_> {
    pub async fn connect(self) -> Result<Connection, Failure> {
        let key = Arc::new(OnceLock::new());
        let silent = |_| self.unreachable(format_args!("no answer within {:?}", self.patience));
        let mut handle = timeout(self.patience, self.shake_hands(&key)).await.map_err(silent)??;
        // An agent may be waiting for a touch or a PIN.
        timeout(self.patience * 2, self.credentials.log_in(&mut handle, self.hop))
            .await
            .map_err(silent)??;
        tracing::debug!("logged in to {}", self.hop);
        Ok(Connection {
            handle,
            key: key.get().cloned().unwrap_or_default(),
            sessions: Semaphore::new(SESSIONS),
            session_limit: AtomicUsize::new(SESSIONS),
            patience: self.patience,
        })
    }

    fn unreachable(&self, problem: impl std::fmt::Display) -> Failure {
        Failure::new(Cause::Unreachable, format!("Connecting to {} failed: {problem}.", self.hop))
    }

    /// A server past its `MaxStartups` hangs up on newcomers, so that is tried again.
    async fn shake_hands(&self, key: &Arc<OnceLock<String>>) -> Result<Handle<Verifier>, Failure> {
        let config = Arc::new(Config {
            preferred: self.trust.preferences(),
            keepalive_interval: Some(self.patience / KEEPALIVES),
            keepalive_max: KEEPALIVES as usize,
            ..Config::default()
        });
        let (started, mut pause) = (Instant::now(), Duration::from_millis(50));
        loop {
            let verifier = Verifier { trust: self.trust.clone(), key: key.clone() };
            let error = match russh::client::connect_stream(
                config.clone(),
                self.open_stream().await?,
                verifier,
            )
            .await
            {
                Ok(handle) => return Ok(handle),
                Err(HandshakeError::Untrusted(failure)) => return Err(failure),
                Err(HandshakeError::Protocol(error)) => error,
            };
            if matches!(error, russh::Error::NoCommonAlgo { .. }) {
                let detail = format!("{} offers only algorithms that are not supported: {error}.", self.hop);
                return Err(Failure::new(Cause::Settings, detail));
            }
            if started.elapsed() + pause > self.patience / 2 {
                return Err(self.unreachable(format_args!("the SSH handshake did not finish ({error})")));
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    }

    async fn open_stream(&self) -> Result<Box<dyn Tunnel>, Failure> {
        let (address, port) = (self.hop.login.address.as_str(), self.hop.login.port);
        let Some(bastion) = self.through else {
            return socket::connect(address, port).await.map_err(|error| self.unreachable(error));
        };
        let refused = |error| {
            self.unreachable(format_args!("its bastion could not reach it, or forbids forwarding ({error})"))
        };
        bastion.tunnel(address, port).await.map_err(refused)
    }
}

impl Connection {
    pub fn is_closed(&self) -> bool {
        self.handle.is_closed()
    }

    pub async fn tunnel(&self, address: &str, port: u16) -> Result<Box<dyn Tunnel>, russh::Error> {
        let channel = self.handle.channel_open_direct_tcpip(address, port.into(), "127.0.0.1", 0).await?;
        Ok(Box::new(channel.into_stream()))
    }

    pub async fn open_session(&self) -> Result<Session<'_>, russh::Error> {
        let mut refused_alone_since = None;
        loop {
            let turn = self.sessions.acquire().await.map_err(|_| russh::Error::Disconnect)?;
            let refusal = match self.handle.channel_open_session().await {
                Ok(channel) => return Ok(Session { channel, _turn: turn }),
                Err(refusal @ russh::Error::ChannelOpenFailure(_)) => refusal,
                Err(error) => return Err(error),
            };
            let lower = |limit: usize| (limit > 1).then(|| limit - 1);
            if self.session_limit.fetch_update(Ordering::Relaxed, Ordering::Relaxed, lower).is_ok() {
                turn.forget();
            } else if refused_alone_since.get_or_insert_with(Instant::now).elapsed() > self.patience {
                return Err(refusal);
            } else {
                // The server has yet to clear away the session before.
                sleep(Duration::from_millis(20)).await;
            }
        }
    }
}

impl Session<'_> {
    /// Returns when the transcript is complete, the channel has ended, or `limit` has passed.
    pub async fn run(self, invocation: &Invocation<'_>, transcript: &mut Transcript<'_>) {
        let (mut reader, writer) = self.channel.split();
        let send = async {
            writer.exec(true, invocation.command_line()).await?;
            for chunk in invocation.input().into_iter().flat_map(|part| part.chunks(CHUNK)) {
                writer.data_bytes(chunk.to_vec()).await?;
            }
            writer.eof().await
        };
        let receive = async {
            while !transcript.is_complete() {
                match reader.wait().await {
                    Some(ChannelMsg::Data { data }) => transcript.feed(Stream::Output, &data),
                    Some(ChannelMsg::ExtendedData { data, .. }) => transcript.feed(Stream::Errors, &data),
                    Some(ChannelMsg::ExitStatus { .. } | ChannelMsg::ExitSignal { .. }) => {
                        transcript.has_exited = true
                    }
                    Some(ChannelMsg::Close | ChannelMsg::Failure) | None => break,
                    Some(_) => {}
                }
            }
        };
        let has_timed_out = !invocation.exchange(send, receive).await;
        // A full queue of unread messages would stall the whole connection.
        drop(reader);
        if has_timed_out {
            transcript.has_timed_out = true;
            writer.signal(Sig::TERM).await.ok();
        }
        writer.close().await.ok();
    }
}

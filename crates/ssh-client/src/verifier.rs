//! Answers what russh asks: whether the server's key is right, and whether it may use the agent.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use russh::Channel;
use russh::client::{ChannelOpenHandle, Handler, Msg, Session};
use russh::keys::PublicKeyOrCertificate;
use tokio::net::UnixStream;

use crate::SshError;
use crate::trust::Trust;

pub(crate) struct Verifier {
    pub trust: Arc<Trust>,
    /// The first key that was accepted. Each later key exchange must show the same one.
    pub key: Arc<OnceLock<String>>,
    /// The socket of the agent that the server may use.
    pub forwarded_agent: Option<PathBuf>,
}

pub(crate) enum HandshakeError {
    /// Another attempt would not help, as when the key is not trusted.
    Final(SshError),
    Protocol(russh::Error),
}

impl fmt::Debug for HandshakeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Final(error) => f.write_str(&error.detail),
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

    async fn check_server_key(
        &mut self,
        offered: &PublicKeyOrCertificate,
    ) -> Result<bool, HandshakeError> {
        let key = self.trust.verify(offered).map_err(HandshakeError::Final)?;
        Ok(*self.key.get_or_init(|| key.clone()) == key)
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _session: &mut Session,
    ) -> Result<(), HandshakeError> {
        // A reply that is dropped refuses the channel.
        if let Some(socket) = &self.forwarded_agent
            && let Ok(mut agent) = UnixStream::connect(socket).await
        {
            reply.accept().await;
            tokio::spawn(async move {
                let mut server = channel.into_stream();
                tokio::io::copy_bidirectional(&mut server, &mut agent)
                    .await
                    .ok();
            });
        }
        Ok(())
    }
}

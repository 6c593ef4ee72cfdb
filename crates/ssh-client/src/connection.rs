//! One logged-in SSH connection, and the channels on it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use russh::client::{Handle, Msg};
use russh::{Channel, ChannelMsg, Sig};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep};

use crate::shell::Invocation;
use crate::transcript::Transcript;
use crate::verifier::Verifier;
use crate::{Stream, Tunnel};

/// How many commands run at once. It is below OpenSSH's default `MaxSessions`, and is lowered each
/// time that a server refuses a session.
const SESSIONS: usize = 8;
const CHUNK: usize = 256 * 1024;

pub(crate) struct Connection {
    handle: Handle<Verifier>,
    /// The server's public key, as one line.
    pub key: String,
    sessions: Semaphore,
    session_limit: AtomicUsize,
    timeout: Duration,
    forwards_agent: bool,
}

pub(crate) struct Session<'a> {
    channel: Channel<Msg>,
    _permit: SemaphorePermit<'a>,
}

impl Connection {
    pub fn new(
        handle: Handle<Verifier>,
        key: String,
        timeout: Duration,
        forwards_agent: bool,
    ) -> Self {
        Self {
            forwards_agent,
            handle,
            key,
            sessions: Semaphore::new(SESSIONS),
            session_limit: AtomicUsize::new(SESSIONS),
            timeout,
        }
    }

    pub fn is_closed(&self) -> bool {
        self.handle.is_closed()
    }

    pub async fn tunnel(&self, address: &str, port: u16) -> Result<Box<dyn Tunnel>, russh::Error> {
        let channel = self
            .handle
            .channel_open_direct_tcpip(address, port.into(), "127.0.0.1", 0)
            .await?;
        Ok(Box::new(channel.into_stream()))
    }

    /// Waits until the server has room for one more command.
    pub async fn open_session(&self) -> Result<Session<'_>, russh::Error> {
        let mut refused_since = None;
        loop {
            let permit = self.sessions.acquire().await;
            let permit = permit.map_err(|_| russh::Error::Disconnect)?;
            let refusal = match self.handle.channel_open_session().await {
                Ok(channel) => {
                    if self.forwards_agent {
                        channel.agent_forward(false).await?;
                    }
                    return Ok(Session {
                        channel,
                        _permit: permit,
                    });
                }
                Err(refusal @ russh::Error::ChannelOpenFailure(_)) => refusal,
                Err(error) => return Err(error),
            };
            if self.lower_session_limit() {
                permit.forget();
                continue;
            }
            // No other session is open, so the server is probably still closing the last one.
            if refused_since.get_or_insert_with(Instant::now).elapsed() > self.timeout {
                return Err(refusal);
            }
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// Returns false if the limit is one already.
    fn lower_session_limit(&self) -> bool {
        let lower = |limit: usize| (limit > 1).then(|| limit - 1);
        self.session_limit
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, lower)
            .is_ok()
    }
}

impl Session<'_> {
    /// Returns when the transcript is complete, the channel has ended, or the time is up.
    pub async fn run(self, invocation: &Invocation<'_>, transcript: &mut Transcript<'_>) {
        let (mut reader, writer) = self.channel.split();
        let send = async {
            writer.exec(true, invocation.command_line()).await?;
            for part in invocation.input() {
                for chunk in part.chunks(CHUNK) {
                    writer.data_bytes(chunk.to_vec()).await?;
                }
            }
            writer.eof().await
        };
        let receive = async {
            while !transcript.is_complete() {
                match reader.wait().await {
                    Some(ChannelMsg::Data { data }) => transcript.feed(Stream::Output, &data),
                    Some(ChannelMsg::ExtendedData { data, .. }) => {
                        transcript.feed(Stream::Errors, &data)
                    }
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

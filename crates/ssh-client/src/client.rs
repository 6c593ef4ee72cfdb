//! What can be done on a host.
//!
//! The futures are boxed, or the compiler proves all of russh to be `Send` again for each caller.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use groundplan_core::Redactor;
use groundplan_io::Outage;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::connection::Connection;
use crate::dial::Dial;
use crate::hop::Hop;
use crate::key_search::find_credentials;
use crate::pool::{Attempt, Pins, Pool};
use crate::route::route;
use crate::shell::{Invocation, STATUS_DIGITS, new_marker};
use crate::transcript::Transcript;
use crate::trust::{PIN_MISMATCH, Trust};
use crate::{Cause, Command, Host, Output, Settings, SshError, Tunnel, local, quote};

/// The hops to one host, which are worked out once.
type Route = OnceCell<Result<Arc<[Hop]>, SshError>>;

/// Reaches hosts with the settings of one provider block.
pub struct Client {
    pub(crate) pool: Arc<Pool>,
    pub(crate) settings: Settings,
    routes: Mutex<HashMap<Host, Arc<Route>>>,
    outages: Mutex<HashMap<Host, Arc<Outage<SshError>>>>,
    /// The hosts that did not boot in time, and are not waited for again.
    pub(crate) failed_boots: Mutex<HashMap<Host, SshError>>,
}

impl Client {
    pub fn new(pool: Arc<Pool>, settings: Settings) -> Self {
        Self {
            pool,
            settings,
            routes: Mutex::default(),
            outages: Mutex::default(),
            failed_boots: Mutex::default(),
        }
    }

    /// The workspace's redactor, which [`Output::tail`] needs.
    pub fn redactor(&self) -> &Redactor {
        &self.settings.workspace.redactor
    }

    /// The keys to store for a host and its bastions, under `pins` in an object's private data.
    pub fn pins_of(&self, host: &Host) -> Pins {
        let shared_bastions = self.settings.bastion.iter().flat_map(Host::and_bastions);
        let mut pins = Pins::new();
        for hop in host.and_bastions().chain(shared_bastions) {
            if let Some(machine) = hop.machine()
                && let Some(key) = self.pool.pin_of(&machine)
            {
                pins.insert(machine, key);
            }
        }
        pins
    }

    /// Connects, unless that has been done, and returns the host's key.
    ///
    /// Two hosts with equal keys are the same machine. A host that fails a few times in a row is
    /// given up, and then fails at once with the same error.
    pub async fn connect(&self, host: &Host) -> Result<String, SshError> {
        let outage = self.outage_of(host);
        if let Some(error) = outage.verdict() {
            return Err(error);
        }
        self.try_to_connect(host).await.inspect_err(|error| {
            outage.missed();
            outage.give_up(error);
        })
    }

    /// Like [`Client::connect`], even if the host has been given up.
    pub(crate) async fn try_to_connect(&self, host: &Host) -> Result<String, SshError> {
        if host.is_local() {
            return Ok(host.address.clone());
        }
        let connection = self.connection(host).await?;
        self.outage_of(host).answered();
        Ok(connection.key.clone())
    }

    fn outage_of(&self, host: &Host) -> Arc<Outage<SshError>> {
        self.outages.lock().entry(host.clone()).or_default().clone()
    }

    /// Runs a script. It is an error only if the script gives no exit status at all.
    pub fn run<'a>(
        &'a self,
        host: &'a Host,
        command: Command<'a>,
    ) -> BoxFuture<'a, Result<Output, SshError>> {
        Box::pin(async move {
            let invocation = Invocation::new(command, host.sudo.unwrap_or(self.settings.sudo))?;
            let mut transcript = Transcript::new(&invocation, self.redactor());
            if host.is_local() {
                local::run(&invocation, &mut transcript, &self.settings.workspace).await?;
            } else {
                self.run_over_ssh(host, &invocation, &mut transcript)
                    .await?;
            }
            transcript.finish(&invocation, &host.name)
        })
    }

    /// A pooled connection may have died since it was last used, so this reconnects once.
    async fn run_over_ssh(
        &self,
        host: &Host,
        invocation: &Invocation<'_>,
        transcript: &mut Transcript<'_>,
    ) -> Result<(), SshError> {
        let mut has_reconnected = false;
        loop {
            let connection = self.connection(host).await?;
            let error = match connection.open_session().await {
                Ok(session) => {
                    session.run(invocation, transcript).await;
                    return Ok(());
                }
                Err(error) => error,
            };
            if has_reconnected || matches!(error, russh::Error::ChannelOpenFailure(_)) {
                let detail = format!("{} opens no session: {error}.", host.name);
                return Err(SshError::new(Cause::NotStarted, detail));
            }
            self.pool.discard(&connection);
            has_reconnected = true;
        }
    }

    /// Runs scripts one after another in a single round trip.
    ///
    /// Each output has the script's errors in `stdout` too.
    pub async fn run_all(
        &self,
        host: &Host,
        scripts: &[String],
        limit: Duration,
    ) -> Result<Vec<Output>, SshError> {
        let marker = new_marker()?;
        let mut combined = String::new();
        for script in scripts {
            let script = quote(script);
            combined += &format!("(eval {script}) 2>&1; printf '%s%03d' {marker} $?\n");
        }
        let command = Command {
            limit: Some(limit),
            ..Command::new(&combined)
        };
        let printed = match self.run(host, command).await {
            Ok(output) => output.stdout,
            Err(error) if error.cause == Cause::Lost => {
                // The other lines quote the output, which may be the content of secret files.
                let first_line = error.detail.lines().next().unwrap_or_default();
                return Err(SshError::new(Cause::Lost, first_line));
            }
            Err(error) => return Err(error),
        };
        let outputs = split_outputs(&printed, &marker);
        if outputs.len() != scripts.len() {
            let detail = format!("The shell on {} was killed.", host.name);
            return Err(SshError::new(Cause::Lost, detail));
        }
        Ok(outputs)
    }

    /// A TCP connection to `address`, made from the host.
    pub fn tunnel<'a>(
        &'a self,
        host: &'a Host,
        address: &'a str,
        port: u16,
    ) -> BoxFuture<'a, Result<Box<dyn Tunnel>, SshError>> {
        Box::pin(async move {
            let problem = if host.is_local() {
                match TcpStream::connect((address, port)).await {
                    Ok(stream) => return Ok(Box::new(stream) as Box<dyn Tunnel>),
                    Err(error) => error.to_string(),
                }
            } else {
                match self.connection(host).await?.tunnel(address, port).await {
                    Ok(tunnel) => return Ok(tunnel),
                    Err(error) => error.to_string(),
                }
            };
            let name = &host.name;
            let detail = format!("{name} could not connect to {address}, port {port}: {problem}.");
            Err(SshError::new(Cause::Unreachable, detail))
        })
    }

    fn connection<'a>(
        &'a self,
        host: &'a Host,
    ) -> BoxFuture<'a, Result<Arc<Connection>, SshError>> {
        Box::pin(async move {
            let hops = self.hops(host).await?;
            let mut connection = self.connect_last_hop(&hops[..1], None).await?;
            for count in 2..=hops.len() {
                connection = self
                    .connect_last_hop(&hops[..count], Some(&connection))
                    .await?;
            }
            Ok(connection)
        })
    }

    /// The hops to a host, with the outermost bastion first and the host itself last.
    pub(crate) async fn hops(&self, host: &Host) -> Result<Arc<[Hop]>, SshError> {
        let cached = self.routes.lock().entry(host.clone()).or_default().clone();
        let find_route = || async { route(host, &self.settings).await.map(Arc::from) };
        cached.get_or_init(find_route).await.clone()
    }

    pub(crate) fn set_route(&self, host: &Host, hops: Vec<Hop>) {
        let route = Route::new_with(Some(Ok(hops.into())));
        self.routes.lock().insert(host.clone(), Arc::new(route));
    }

    /// Callers that wait for the same attempt share its outcome, even if it fails.
    async fn connect_last_hop(
        &self,
        hops: &[Hop],
        through: Option<&Connection>,
    ) -> Result<Arc<Connection>, SshError> {
        let hop = &hops[hops.len() - 1];
        let asked_at = Instant::now();
        let slot = self.pool.slot_of(hops);
        let mut last_attempt = slot.lock().await;
        let connection = match &*last_attempt {
            Some(Attempt {
                outcome: Ok(connection),
                ..
            }) if !connection.is_closed() => connection.clone(),
            Some(Attempt {
                outcome: Err(error),
                ended_at,
            }) if *ended_at >= asked_at => return Err(error.clone()),
            _ => {
                let outcome = self.dial(hop, through).await.map(Arc::new);
                *last_attempt = Some(Attempt {
                    outcome: outcome.clone(),
                    ended_at: Instant::now(),
                });
                outcome?
            }
        };
        // The connection may have been made before the pin was known.
        let is_configured = hop.login.host_key.is_some();
        if let Some(machine) = &hop.login.machine
            && !self.pool.pin(machine, &connection.key, is_configured)
        {
            let detail = format!("The key of {hop} is {}. {PIN_MISMATCH}", connection.key);
            return Err(SshError::new(Cause::HostKey, detail));
        }
        Ok(connection)
    }

    async fn dial(&self, hop: &Hop, through: Option<&Connection>) -> Result<Connection, SshError> {
        let credentials = find_credentials(hop, &self.settings, &self.pool.keyring).await?;
        let machine = hop.login.machine.as_ref();
        let pin = machine.and_then(|machine| self.pool.pin_of(machine));
        let dial = Dial {
            hop,
            through,
            trust: Arc::new(Trust::of(hop, pin.as_deref(), &self.settings)?),
            credentials,
            timeout: self.settings.timeout,
        };
        let waits = &self.settings.workspace.waits;
        let connected = waits
            .request(&format!("the host {hop}"), dial.connect())
            .await;
        connected.unwrap_or_else(|abandoned| {
            let detail = format!("Connecting to {hop} failed: {abandoned}.");
            Err(SshError::new(Cause::NotStarted, detail))
        })
    }
}

/// Cuts `printed` at each marker, which is followed by the exit status of the script before it.
fn split_outputs(printed: &[u8], marker: &str) -> Vec<Output> {
    let mut start = 0;
    let markers = memchr::memmem::find_iter(printed, marker);
    let outputs = markers.map_while(|end| {
        let stdout = printed.get(start..end)?.to_vec();
        let status_at = end + marker.len();
        start = status_at + STATUS_DIGITS;
        let status = str::from_utf8(printed.get(status_at..start)?).ok()?;
        Some(Output {
            status: status.parse().ok()?,
            stdout,
            stderr: Vec::new(),
        })
    });
    outputs.collect()
}

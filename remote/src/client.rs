//! The pool of connections, and what can be done on a host through it.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::connection::{Connection, Dial};
use crate::frames::Transcript;
use crate::login::{Credentials, Keyring};
use crate::route::{Hop, Login, route};
use crate::shell::{Invocation, new_marker};
use crate::trust::{Trust, pin_mismatch};
use crate::{Cause, Command, Failure, Host, Output, SYSTEM_ENVIRONMENT, Settings, process, quote};

/// Host keys, each as one line, by the identity of a machine that this configuration made.
pub type Pins = BTreeMap<String, String>;

pub trait Tunnel: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Tunnel for T {}

/// The last attempt to connect, with when it ended.
type Slot = tokio::sync::Mutex<Option<(Result<Arc<Connection>, Failure>, Instant)>>;
type Route = OnceCell<Result<Arc<[Hop]>, Failure>>;

#[derive(Default)]
pub struct Pool {
    slots: Mutex<HashMap<Vec<Login>, Arc<Slot>>>,
    keyring: Keyring,
}

pub struct Client {
    pool: Arc<Pool>,
    settings: Settings,
    routes: Mutex<HashMap<Host, Arc<Route>>>,
    pins: Mutex<Pins>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn entry<K: Hash + Eq, V: Default>(map: &Mutex<HashMap<K, Arc<V>>>, key: K) -> Arc<V> {
    lock(map).entry(key).or_default().clone()
}

impl Client {
    pub fn new(pool: Arc<Pool>, settings: Settings) -> Self {
        Self { pool, settings, routes: Mutex::default(), pins: Mutex::default() }
    }

    /// Demands these keys from now on. Of two for one machine, the first stays.
    pub fn pin(&self, pins: Pins) {
        let mut held = lock(&self.pins);
        for (machine, key) in pins {
            held.entry(machine).or_insert(key);
        }
    }

    /// The keys to store for a host and its bastions: those given to [`Client::pin`], and those first seen since.
    pub fn pins_of(&self, host: &Host) -> Pins {
        let chain = |first| std::iter::successors(first, |hop: &&Host| hop.bastion.as_deref());
        let hops = chain(Some(host)).chain(chain(self.settings.bastion.as_ref()));
        let held = lock(&self.pins);
        hops.filter_map(|hop| hop.container.clone())
            .filter_map(|it| Some((it.clone(), held.get(&it)?.clone())))
            .collect()
    }

    /// Connects, unless that has been done, and answers with the host's key. Equal keys mean the same machine.
    pub async fn connect(&self, host: &Host) -> Result<String, Failure> {
        if host.is_local() { Ok(host.address.clone()) } else { Ok(self.connection(host).await?.key.clone()) }
    }

    /// Runs a script. Whatever its exit status, having one is no failure.
    pub async fn run(&self, host: &Host, command: Command<'_>) -> Result<Output, Failure> {
        let invocation = Invocation::new(command, host.sudo.unwrap_or(self.settings.sudo))?;
        let mut transcript = Transcript::new(&invocation);
        if host.is_local() {
            process::run(&invocation, &mut transcript).await?;
            return transcript.finish(&invocation, &host.name);
        }
        let mut may_reconnect = true;
        loop {
            let connection = self.connection(host).await?;
            let error = match connection.open_session().await {
                Ok(session) => {
                    session.run(&invocation, &mut transcript).await;
                    return transcript.finish(&invocation, &host.name);
                }
                Err(error) => error,
            };
            if matches!(error, russh::Error::ChannelOpenFailure(_)) || !std::mem::take(&mut may_reconnect) {
                return Err(Failure::new(
                    Cause::NotStarted,
                    format!("{} opens no session: {error}.", host.name),
                ));
            }
            self.discard(&connection);
        }
    }

    /// Runs scripts one after another in a single round trip. Each answer has its errors in `stdout` too.
    pub async fn run_all(
        &self,
        host: &Host,
        scripts: &[&str],
        limit: Duration,
    ) -> Result<Vec<Output>, Failure> {
        let marker = new_marker()?;
        let step = |script: &&str| format!("(eval {}) 2>&1; printf '%s%03d' {marker} $?\n", quote(script));
        let script: String = scripts.iter().map(step).collect();
        let all = self.run(host, Command { limit: Some(limit), ..Command::new(&script) }).await;
        // What was printed so far may be the content of secret files.
        let without_output =
            |it: Failure| Failure::new(it.cause, it.detail.lines().next().unwrap_or_default());
        let all = all.map_err(|it| if it.cause == Cause::Lost { without_output(it) } else { it })?.stdout;
        let mut start = 0;
        let outputs = memchr::memmem::find_iter(&all, &marker).map_while(|end| {
            let stdout = all.get(start..end)?.to_vec();
            start = end + marker.len() + 3;
            let status = std::str::from_utf8(all.get(start - 3..start)?).ok()?.parse().ok()?;
            Some(Output { status, stdout, stderr: Vec::new() })
        });
        let outputs: Vec<Output> = outputs.collect();
        let killed = || Failure::new(Cause::Lost, format!("The shell on {} was killed.", host.name));
        (outputs.len() == scripts.len()).then_some(outputs).ok_or_else(killed)
    }

    /// A TCP connection to `address`, made from the host.
    pub async fn tunnel(&self, host: &Host, address: &str, port: u16) -> Result<Box<dyn Tunnel>, Failure> {
        let tunnel = if host.is_local() {
            let stream = tokio::net::TcpStream::connect((address, port)).await;
            stream.map(|stream| Box::new(stream) as Box<dyn Tunnel>).map_err(|error| error.to_string())
        } else {
            self.connection(host).await?.tunnel(address, port).await.map_err(|error| error.to_string())
        };
        let detail = |error| format!("{} could not connect to {address}, port {port}: {error}.", host.name);
        tunnel.map_err(|error| Failure::new(Cause::Unreachable, detail(error)))
    }

    /// Waits until a machine that may be starting takes logins and, if it is new, cloud-init has finished.
    pub async fn await_boot(&self, host: &Host, progress: &(dyn Fn(&str) + Sync)) -> Result<(), Failure> {
        let limit = self.settings.boot_timeout.unwrap_or(Duration::from_secs(600));
        let is_new = host.container.as_ref().is_some_and(|machine| !lock(&self.pins).contains_key(machine));
        let script = format!("{SYSTEM_ENVIRONMENT}! command -v cloud-init || cloud-init status --wait");
        let (deadline, mut pause) = (Instant::now() + limit, Duration::from_millis(200));
        loop {
            let attempt = async {
                self.connect(host).await?;
                if is_new {
                    progress("waiting for cloud-init");
                    let limit = Some(deadline.saturating_duration_since(Instant::now()));
                    if self.run(host, Command { limit, ..Command::new(&script) }).await?.status == 1 {
                        progress(
                            "cloud-init reports an error: see /var/log/cloud-init-output.log on the host",
                        );
                    }
                }
                Ok(())
            };
            let Err(Failure { cause, detail }) = attempt.await else { return Ok(()) };
            // Until cloud-init has run, the user, its keys and its sudo rule may all be missing.
            let may_pass = matches!(cause, Cause::Denied | Cause::NotStarted | Cause::Lost) && is_new;
            if cause != Cause::Unreachable && !may_pass {
                return Err(Failure { cause, detail });
            }
            if Instant::now() + pause >= deadline {
                let detail =
                    format!("{} was not ready within its boot_timeout of {limit:?}. {detail}", host.name);
                return Err(Failure::new(
                    if cause == Cause::Lost { Cause::Unreachable } else { cause },
                    detail,
                ));
            }
            progress(if cause == Cause::Unreachable {
                "waiting for SSH"
            } else {
                "waiting for the login to work"
            });
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(3));
        }
    }

    async fn connection(&self, host: &Host) -> Result<Arc<Connection>, Failure> {
        let cell = entry(&self.routes, host.clone());
        let hops =
            cell.get_or_init(|| async { route(host, &self.settings).await.map(Arc::from) }).await.clone()?;
        let mut connection = self.reach(&hops[..1], None).await?;
        for count in 2..=hops.len() {
            connection = self.reach(&hops[..count], Some(&connection)).await?;
        }
        Ok(connection)
    }

    /// The connection to the last of `hops`. Those who wait for one attempt share its outcome.
    async fn reach(&self, hops: &[Hop], through: Option<&Connection>) -> Result<Arc<Connection>, Failure> {
        let (hop, asked) = (&hops[hops.len() - 1], Instant::now());
        let slot = entry(&self.pool.slots, hops.iter().map(|hop| hop.login.clone()).collect());
        let mut slot = slot.lock().await;
        let connection = match &*slot {
            Some((Ok(connection), _)) if !connection.is_closed() => connection.clone(),
            Some((Err(failure), ended)) if *ended >= asked => return Err(failure.clone()),
            _ => slot.insert((self.dial(hop, through).await.map(Arc::new), Instant::now())).0.clone()?,
        };
        if let Some(machine) = &hop.login.container {
            let mut pins = lock(&self.pins);
            if hop.login.host_key.is_some() {
                pins.remove(machine);
            }
            // The connection may have been made before the pin was known.
            if *pins.entry(machine.clone()).or_insert_with(|| connection.key.clone()) != connection.key {
                let detail = format!("The key of {hop} is {}. {}", connection.key, pin_mismatch());
                return Err(Failure::new(Cause::HostKey, detail));
            }
        }
        Ok(connection)
    }

    async fn dial(&self, hop: &Hop, through: Option<&Connection>) -> Result<Connection, Failure> {
        let credentials = Credentials::find(hop, &self.settings, &self.pool.keyring).await?;
        let pin = hop.login.container.as_ref().and_then(|machine| lock(&self.pins).get(machine).cloned());
        let trust = Arc::new(Trust::of(hop, pin.as_deref())?);
        Dial { hop, through, trust, credentials, patience: self.settings.patience() }.connect().await
    }

    /// A broken connection does not always say at once that it is closed.
    fn discard(&self, broken: &Arc<Connection>) {
        let slots: Vec<Arc<Slot>> = lock(&self.pool.slots).values().cloned().collect();
        for mut slot in slots.iter().filter_map(|slot| slot.try_lock().ok()) {
            slot.take_if(|(connection, _)| connection.as_ref().is_ok_and(|it| Arc::ptr_eq(it, broken)));
        }
    }
}

//! The server's lock, made to free itself.
//!
//! A holder writes the document at least once in each third of its lease. Whoever finds the lock
//! taken watches the document, and unlocks for a holder that has let a whole lease pass.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use groundplan_core::{Code, Diagnostic, Result};
use groundplan_io::Workspace;
use serde_json::{Value as Json, json};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::document::Content;
use super::server::{Answer, Call};
use super::store::{DocumentStore, now};
use crate::ids::LockId;
use crate::lock::{Hold, Lock, LockInfo, LockRequest, held_by, not_locked};

/// Starts the id of each of our locks, and is followed by the lease in seconds. GitLab tells a
/// contender nothing else that the holder said.
const ID_PREFIX: &str = "groundplan-";
/// How often in one lease a holder and a contender look at the time.
const TICKS: u32 = 12;

pub(super) struct HttpLock {
    pub store: Arc<DocumentStore>,
    pub seconds: u16,
}

/// The lease of a holder that is Groundplan.
fn lease_of(holder: &LockInfo) -> Option<Duration> {
    let (seconds, _) = holder
        .id
        .as_str()
        .strip_prefix(ID_PREFIX)?
        .split_once("s-")?;
    Some(Duration::from_secs(seconds.parse::<u16>().ok()?.into()))
}

/// What a contender has seen of one holder.
struct Watch {
    holder: LockInfo,
    write: String,
    unchanged_since: Instant,
    is_alive: bool,
}

impl HttpLock {
    async fn call(
        &self,
        pick: fn(&(Call, Call)) -> &Call,
        holder: &LockInfo,
        verb: &str,
    ) -> Result<Answer> {
        let server = &self.store.server;
        let call = server.lock.as_ref().map(pick).ok_or_else(not_locked)?;
        let body = json!({
            "ID": holder.id,
            "Operation": holder.operation,
            "Info": "",
            "Who": holder.who,
            "Version": env!("CARGO_PKG_VERSION"),
            "Created": holder.since,
            "Path": "",
        });
        let answer = server.send(call, body.to_string().as_bytes(), verb).await?;
        if answer.status.is_success() || answer.is_conflict() {
            return Ok(answer);
        }
        Err(server.refused(verb, &answer))
    }

    /// Takes the lock, or says who has it.
    async fn try_lock(&self, own: &LockInfo) -> Result<Option<LockInfo>> {
        let answer = self.call(|(lock, _)| lock, own, "lock").await?;
        if answer.status.is_success() {
            return Ok(None);
        }
        let said: Json = serde_json::from_slice(&answer.body).unwrap_or_default();
        let text = |name: &str| said[name].as_str().unwrap_or("unknown");
        let holder = LockInfo {
            id: LockId::new(text("ID")),
            operation: "a run".to_owned(),
            who: text("Who").to_owned(),
            process: 0,
            since: text("Created").parse().unwrap_or_else(|_| now()),
        };
        // It is our own if the answer to an earlier try was lost.
        Ok((holder.id != own.id).then_some(holder))
    }

    /// Returns false if the lock is someone else's.
    async fn unlock(&self, holder: &LockInfo) -> Result<bool> {
        let answer = self.call(|(_, unlock)| unlock, holder, "unlock").await?;
        Ok(answer.status.is_success())
    }

    /// Looks at the document again, for signs of life from `holder`.
    async fn observe(&self, earlier: Option<Watch>, mut holder: LockInfo) -> Result<Watch> {
        let mut write = String::new();
        if let Content::Ours(document) = self.store.fetch().await? {
            write = document.write;
            if let Some((described, _)) = document.lease.filter(|(it, _)| it.id == holder.id) {
                holder = described;
            }
        }
        let earlier = earlier.filter(|it| it.holder.id == holder.id);
        Ok(match earlier {
            Some(earlier) if earlier.write == write => earlier,
            earlier => Watch {
                is_alive: earlier.is_some(),
                holder,
                write,
                unchanged_since: Instant::now(),
            },
        })
    }

    /// Waits for the lock, and returns when the request that got it was sent.
    async fn contend(&self, own: &LockInfo, request: LockRequest<'_>) -> Result<Instant> {
        let started = Instant::now();
        let mut watch: Option<Watch> = None;
        loop {
            let asked_at = Instant::now();
            let Some(holder) = self.try_lock(own).await? else {
                return Ok(asked_at);
            };
            let is_new = watch.as_ref().is_none_or(|it| it.holder.id != holder.id);
            let seen = self.observe(watch.take(), holder).await?;
            let is_out_of_time = started.elapsed() >= request.timeout;
            let lease = lease_of(&seen.holder);
            match lease {
                None if is_out_of_time => return Err(held_by_other_program(&seen.holder).into()),
                Some(lease) if seen.unchanged_since.elapsed() > lease => {
                    self.unlock(&seen.holder).await?;
                    continue;
                }
                Some(_) if seen.is_alive && is_out_of_time => return Err(held_by(&seen.holder)),
                _ if is_new => (request.on_wait)(&seen.holder),
                _ => {}
            }
            watch = Some(seen);
            sleep(lease.unwrap_or(self.lease()) / TICKS).await;
        }
    }

    fn lease(&self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }
}

#[async_trait]
impl Lock for HttpLock {
    /// The protocol cannot ask without taking the lock, so this is whoever last wrote under it.
    async fn holder(&self) -> Result<Option<LockInfo>> {
        let Content::Ours(document) = self.store.fetch().await? else {
            return Ok(None);
        };
        Ok(document
            .lease
            .filter(|(_, until)| *until > now())
            .map(|(holder, _)| holder))
    }

    async fn acquire(
        &self,
        request: LockRequest<'_>,
        workspace: &Workspace,
    ) -> Result<Arc<dyn Hold>> {
        let mut holder = LockInfo::new(request.operation, workspace)?;
        holder.id = LockId::new(format!("{ID_PREFIX}{}s-{}", self.seconds, holder.id));
        let since = self.contend(&holder, request).await?;
        if let Err(errors) = self
            .store
            .begin_tenure(holder.clone(), self.lease(), since)
            .await
        {
            self.unlock(&holder).await.ok();
            return Err(errors);
        }
        let store = self.store.clone();
        let tick = self.lease() / TICKS;
        let mut renewal = JoinSet::new();
        renewal.spawn(async move {
            loop {
                sleep(tick).await;
                // The next write reports a failure.
                store.renew(0.25).await.ok();
            }
        });
        let lock = Self {
            store: self.store.clone(),
            seconds: self.seconds,
        };
        Ok(Arc::new(HttpHold {
            lock,
            holder,
            _renewal: renewal,
        }))
    }

    async fn force_unlock(&self, id: &LockId) -> Result<()> {
        let holder = LockInfo {
            id: id.clone(),
            ..LockInfo::new("force-unlock", &self.store.server.workspace)?
        };
        if self.unlock(&holder).await? {
            return Ok(());
        }
        let detail = match self.holder().await? {
            Some(holder) => format!("The lock's ID is {}, and not {:?}.", holder.id, id.as_str()),
            None => format!("The state is not locked with the ID {:?}.", id.as_str()),
        };
        Err(Diagnostic::error(Code::InvalidUsage, "Cannot unlock the state", detail).into())
    }
}

struct HttpHold {
    lock: HttpLock,
    holder: LockInfo,
    /// Dropping it ends the task that renews the lease.
    _renewal: JoinSet<()>,
}

#[async_trait]
impl Hold for HttpHold {
    async fn confirm(&self) -> Result<()> {
        self.lock.store.renew(0.5).await
    }

    async fn release(&self) -> Result<()> {
        let is_lost = self.lock.store.end_tenure().await;
        // A server that does not check the id would free the lock of whoever has it now.
        if !is_lost {
            self.lock.unlock(&self.holder).await?;
        }
        Ok(())
    }
}

fn held_by_other_program(holder: &LockInfo) -> Diagnostic {
    let LockInfo { id, who, since, .. } = holder;
    let detail = format!(
        "The state has been locked by {who} since {since:.0}, through another program, whose lock \
         does not free itself. Wait for it with -lock-timeout. If that run is over, use \
         `groundplan force-unlock {id}`."
    );
    Diagnostic::error(Code::Locked, "Error acquiring the state lock", detail)
}

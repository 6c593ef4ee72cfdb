//! Create-only files on top of a document that can only be replaced.

use std::time::Duration;

use async_trait::async_trait;
use groundplan_core::{Code, Diagnostic, Result};
use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::document::{Content, Document};
use super::server::Server;
use crate::ids::random_uuid;
use crate::lock::{LockInfo, lost};
use crate::log::JOURNAL;
use crate::store::{Store, unavailable};

pub(super) struct DocumentStore {
    pub server: Server,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// The document as it was last read or written.
    content: Option<Content>,
    tenure: Option<Tenure>,
}

/// This process's time with the lock.
struct Tenure {
    holder: LockInfo,
    lease: Duration,
    /// When the lock was taken, or the last write that succeeded was sent.
    renewed: Instant,
    has_written: bool,
    is_lost: bool,
}

impl DocumentStore {
    pub fn new(server: Server) -> Self {
        Self {
            server,
            known: Mutex::default(),
        }
    }

    pub async fn fetch(&self) -> Result<Content> {
        Ok(Content::parse(
            self.server.get().await?,
            &self.server.location(),
        )?)
    }

    pub async fn terraform_state(&self) -> Result<Option<Vec<u8>>> {
        let mut known = self.known.lock().await;
        Ok(match self.content(&mut known).await? {
            Content::Terraforms(bytes) => Some(bytes.clone()),
            Content::Ours(_) => None,
        })
    }

    pub fn occupied(&self) -> Diagnostic {
        let detail = format!(
            "{} holds a Terraform or OpenTofu state, which Groundplan never overwrites. To take it \
             over:\n  \
             1. Run `terraform state pull > old.tfstate`.\n  \
             2. Give the backend new addresses. On GitLab, that is another name for the state.\n  \
             3. Run `groundplan import terraform old.tfstate`.",
            self.server.location()
        );
        Diagnostic::error(
            Code::TerraformState,
            "This state belongs to Terraform",
            detail,
        )
    }

    /// Starts to write under the lock that the server gave to `holder` at `since`.
    pub async fn begin_tenure(
        &self,
        holder: LockInfo,
        lease: Duration,
        since: Instant,
    ) -> Result<()> {
        let mut known = self.known.lock().await;
        known.content = Some(self.fetch().await?);
        known.tenure = Some(Tenure {
            holder,
            lease,
            renewed: since,
            has_written: false,
            is_lost: false,
        });
        Ok(())
    }

    /// Writes the document again if it has stood still for the fraction `part` of the lease.
    ///
    /// That is how others see that the holder is alive, and how it learns that it still holds.
    pub async fn renew(&self, part: f32) -> Result<()> {
        let mut known = self.known.lock().await;
        match &known.tenure {
            Some(tenure)
                if !tenure.is_lost && tenure.renewed.elapsed() < tenure.lease.mul_f32(part) =>
            {
                Ok(())
            }
            Some(_) => self.edit(&mut known, |_| true).await.map(drop),
            None => Err(lost()),
        }
    }

    /// Ends the lease in the document. Returns whether the lock is known to have passed to another.
    pub async fn end_tenure(&self) -> bool {
        let mut known = self.known.lock().await;
        if let Some(tenure) = known.tenure.as_mut().filter(|it| it.has_written) {
            tenure.lease = Duration::ZERO;
            // If this fails, the name only stays until its lease runs out.
            self.edit(&mut known, |_| true).await.ok();
        }
        known.tenure.take().is_some_and(|tenure| tenure.is_lost)
    }

    async fn content<'a>(&self, known: &'a mut Known) -> Result<&'a Content> {
        let content = match known.content.take() {
            Some(content) => content,
            None => self.fetch().await?,
        };
        Ok(known.content.insert(content))
    }

    /// Reads the document, and writes it back if `change` says that it has changed it.
    async fn edit(
        &self,
        known: &mut Known,
        change: impl FnOnce(&mut Document) -> bool,
    ) -> Result<bool> {
        if known.tenure.as_ref().is_some_and(|it| it.is_lost) {
            return Err(lost());
        }
        let started = Instant::now();
        let Content::Ours(mut document) = self.fetch().await? else {
            return Err(self.occupied().into());
        };
        // Not every server checks the lock's id, so a holder looks for the writes of others itself.
        if let (Some(tenure), Some(Content::Ours(last))) = (&mut known.tenure, &known.content) {
            let is_own = document
                .lease
                .as_ref()
                .is_some_and(|(it, _)| it.id == tenure.holder.id);
            if document.write != last.write && !is_own {
                tenure.is_lost = true;
                return Err(lost());
            }
        }
        let is_changed = change(&mut document);
        if is_changed {
            self.write(&mut document, known.tenure.as_mut()).await?;
        }
        if let Some(tenure) = known.tenure.as_mut().filter(|_| is_changed) {
            tenure.renewed = started;
            tenure.has_written = true;
        }
        known.content = Some(Content::Ours(document));
        Ok(is_changed)
    }

    async fn write(&self, document: &mut Document, tenure: Option<&mut Tenure>) -> Result<()> {
        let mut call = self.server.update.clone();
        document.serial += 1;
        document.write = random_uuid()?;
        document.lease = None;
        if let Some(tenure) = &tenure {
            call.url
                .query_pairs_mut()
                .append_pair("ID", tenure.holder.id.as_str());
            document.lease = Some((tenure.holder.clone(), now() + tenure.lease));
        }
        let bytes = document
            .to_bytes()
            .map_err(|error| unavailable("write", format!("{error}.")))?;
        let (errors, is_conflict) = match self.server.send(&call, &bytes, "write").await {
            Ok(answer) if answer.status.is_success() => return Ok(()),
            Ok(answer) => (self.server.refused("write", &answer), answer.is_conflict()),
            Err(errors) => (errors, false),
        };
        // The write may have arrived and its answer not, in which case sending it again failed.
        let is_overtaken = match self.fetch().await {
            Ok(Content::Ours(found)) if found.write == document.write => return Ok(()),
            Ok(Content::Ours(found)) => found.serial >= document.serial,
            Ok(Content::Terraforms(_)) | Err(_) => false,
        };
        match tenure {
            Some(tenure) if is_conflict || is_overtaken => {
                tenure.is_lost = true;
                Err(lost())
            }
            _ => Err(errors),
        }
    }

    async fn with_files<T>(&self, refreshes: bool, look: impl FnOnce(&Document) -> T) -> Result<T> {
        let mut known = self.known.lock().await;
        if refreshes && known.tenure.is_none() {
            known.content = None;
        }
        Ok(match self.content(&mut known).await? {
            Content::Ours(document) => look(document),
            Content::Terraforms(_) => look(&Document::default()),
        })
    }
}

#[expect(
    clippy::disallowed_methods,
    reason = "other machines judge a lease by the real time"
)]
pub(super) fn now() -> Timestamp {
    Timestamp::now()
}

/// Reading a state starts with listing its journal. That fetches the document, and the calls that
/// follow see the same one.
#[async_trait]
impl Store for DocumentStore {
    async fn create(&self, name: &str, bytes: &[u8]) -> Result<bool> {
        let text = String::from_utf8(bytes.to_vec());
        let text = text.map_err(|_| unavailable("write", format!("{name} is not text.")))?;
        let add = |document: &mut Document| {
            !document.files.contains_key(name)
                && document.files.insert(name.to_owned(), text).is_none()
        };
        self.edit(&mut *self.known.lock().await, add).await
    }

    async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.with_files(false, |it| {
            it.files.get(name).map(|text| text.clone().into_bytes())
        })
        .await
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        let prefix = format!("{folder}/");
        let names = |it: &Document| {
            it.files
                .keys()
                .filter(|name| name.starts_with(&prefix))
                .cloned()
                .collect()
        };
        self.with_files(folder == JOURNAL, names).await
    }

    async fn delete(&self, names: &[String]) -> Result<()> {
        let remove = |document: &mut Document| {
            let before = document.files.len();
            document.files.retain(|name, _| !names.contains(name));
            document.files.len() < before
        };
        self.edit(&mut *self.known.lock().await, remove)
            .await
            .map(drop)
    }
}

//! State on a server that speaks Terraform's HTTP protocol, as GitLab does.
//!
//! The protocol has one document, which is read and written whole, and a lock that never expires.
//! `document` packs a state's files into that document, and `lock` turns the lock into a lease.

mod document;
mod lock;
mod server;
mod settings;
mod store;

use std::sync::Arc;

use async_trait::async_trait;
use groundplan_core::{Code, Diagnostic, Result};
use groundplan_io::Workspace;
use lock::HttpLock;
pub(super) use settings::schema;
use store::DocumentStore;

use super::arguments::Arguments;
use super::driver::Driver;
use super::names::DEFAULT_WORKSPACE;
use crate::lock::{Lock, NoLock};
use crate::store::Store;

/// Every write sends the whole history again, so less of it is kept than elsewhere.
const KEPT_STATES: usize = 10;

pub(super) struct HttpDriver {
    store: Arc<DocumentStore>,
    lease_seconds: u16,
}

impl HttpDriver {
    pub fn new(arguments: &Arguments, workspace: &Workspace) -> Result<Self> {
        let server = settings::server(arguments, workspace)?;
        Ok(Self {
            store: Arc::new(DocumentStore::new(server)),
            lease_seconds: arguments.lease_seconds()?,
        })
    }
}

#[async_trait]
impl Driver for HttpDriver {
    fn location(&self, _: &str) -> String {
        self.store.server.location()
    }

    fn check_workspace(&self, workspace_name: &str) -> Result<()> {
        if workspace_name == DEFAULT_WORKSPACE {
            return Ok(());
        }
        let detail =
            "The http backend has only the default workspace. Give each state its own address.";
        Err(Diagnostic::error(Code::InvalidWorkspace, "Workspaces not supported", detail).into())
    }

    fn kept_states(&self) -> usize {
        KEPT_STATES
    }

    fn store(&self, _: &str) -> Arc<dyn Store> {
        self.store.clone()
    }

    fn lock(&self, _: &str) -> Box<dyn Lock> {
        if self.store.server.lock.is_none() {
            return Box::new(NoLock);
        }
        Box::new(HttpLock {
            store: self.store.clone(),
            seconds: self.lease_seconds,
        })
    }

    async fn workspaces(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn terraform_state(&self, _: &str) -> Result<Option<(String, Vec<u8>)>> {
        let found = self.store.terraform_state().await?;
        Ok(found.map(|bytes| (self.store.server.location(), bytes)))
    }

    async fn check_room(&self) -> Result<()> {
        match self.store.terraform_state().await? {
            Some(_) => Err(self.store.occupied().into()),
            None => Ok(()),
        }
    }
}

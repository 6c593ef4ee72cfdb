//! What each kind of backend supplies.

use std::sync::Arc;

use async_trait::async_trait;
use groundplan_core::{Address, Identity, Result};

use crate::lock::{Lock, NoLock};
use crate::record::Record;
use crate::state::State;
use crate::store::Store;

/// Gives the URL of a record's API server, if the record is a Kubernetes cluster.
pub(super) type ApiServerOf<'a> = &'a (dyn Fn(&Address, &Record) -> Option<String> + Sync);

/// Reaches one configured place, with all its named states.
#[async_trait]
pub(super) trait Driver: Send + Sync {
    /// Says where a state is. It is stored and compared, so its spelling never changes.
    fn location(&self, workspace_name: &str) -> String;

    fn is_local(&self) -> bool {
        false
    }

    /// Fails if the backend cannot have a state of this name.
    fn check_workspace(&self, _workspace_name: &str) -> Result<()> {
        Ok(())
    }

    /// For how many of the last runs the state that they left can still be read.
    fn kept_states(&self) -> usize {
        usize::MAX
    }

    /// Fails if something else is in the very place where a new state would go.
    async fn check_room(&self) -> Result<()> {
        Ok(())
    }

    fn store(&self, workspace_name: &str) -> Arc<dyn Store>;

    fn lock(&self, workspace_name: &str) -> Box<dyn Lock>;

    /// The workspaces that have a state. The default one may be left out.
    async fn workspaces(&self) -> Result<Vec<String>>;

    /// Where Terraform keeps its state for this configuration, and that state, if there is one.
    async fn terraform_state(&self, workspace_name: &str) -> Result<Option<(String, Vec<u8>)>>;

    /// The identities of the objects that hold the state.
    async fn home(&self, _: &State, _: ApiServerOf<'_>) -> Result<Vec<Identity>> {
        Ok(Vec::new())
    }
}

/// One store, with no lock and no other workspace.
pub(super) struct BareStore(pub Arc<dyn Store>);

#[async_trait]
impl Driver for BareStore {
    fn location(&self, _: &str) -> String {
        "memory".to_owned()
    }

    fn store(&self, _: &str) -> Arc<dyn Store> {
        self.0.clone()
    }

    fn lock(&self, _: &str) -> Box<dyn Lock> {
        Box::new(NoLock)
    }

    async fn workspaces(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn terraform_state(&self, _: &str) -> Result<Option<(String, Vec<u8>)>> {
        Ok(None)
    }
}

//! One API server, with the answers that are cached for it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use groundplan_core::{Code, Diagnostic};
use groundplan_io::Workspace;
use groundplan_kubeconfig::Connection;
use parking_lot::Mutex;

use super::client::Client;
use super::discovery::Discovery;
use super::error::ApiError;
use super::hindrances::Hindrances;
use super::listing::{Answer, Listings};
use super::memo::Memo;
use super::resource::Resource;
use super::snapshot::{RawObject, Snapshot};
use super::survey::MetadataTest;
use super::watch::Watches;
use crate::object::reference::{GroupKind, Reference};

/// A connection to an API server, and the answers that are cached for it.
pub struct Cluster {
    pub client: Arc<Client>,
    pub workspace: Workspace,
    pub discovery: Discovery,
    pub listings: Listings,
    pub watches: Watches,
    pub hindrances: Hindrances,
    namespaces: Memo<String, Result<Option<RawObject>, ApiError>>,
    /// The kinds and namespaces in which these credentials may not try a change.
    read_only: Mutex<HashSet<(GroupKind, Option<String>)>>,
}

impl Cluster {
    /// Wraps a connection, and sends no request. `timeout` is the limit for each request.
    pub fn new(connection: Connection, timeout: Duration, workspace: Workspace) -> Self {
        let client = Arc::new(Client::new(connection, timeout, workspace.clone()));
        Self {
            discovery: Discovery::new(client.clone()),
            listings: Listings::new(client.clone()),
            watches: Watches::new(client.clone()),
            client,
            workspace,
            hindrances: Hindrances::default(),
            namespaces: Memo::default(),
            read_only: Mutex::default(),
        }
    }

    /// The server's address, the context's namespace and the underlying client.
    pub fn connection(&self) -> &Connection {
        &self.client.connection
    }

    /// The context and the server, for messages.
    pub fn describe(&self) -> String {
        match &self.connection().context {
            Some(context) => format!("context {context}, {}", self.connection().server),
            None => self.connection().server.clone(),
        }
    }

    /// The error for a failed request. It names no object, so that a failure which hits many
    /// objects is shown only once.
    pub fn failed(&self, failure: &ApiError) -> Diagnostic {
        let (code, summary) = match failure.code {
            0 => (
                Code::ConnectionFailed,
                "Cannot reach the Kubernetes cluster",
            ),
            401 | 403 => (Code::AccessDenied, "Kubernetes denied access"),
            _ => (Code::RequestFailed, "Kubernetes request failed"),
        };
        let detail = format!(
            "A request to the cluster ({}) failed: {}.",
            self.describe(),
            failure.without_subject()
        );
        Diagnostic::error(code, summary, detail)
    }

    /// Fails once the server has been down for longer than a restart takes, which ends a wait.
    pub fn check_not_lost(&self) -> Result<(), Diagnostic> {
        let patience = self.client.timeout.saturating_mul(2);
        match self.client.availability.down_for_longer_than(patience) {
            Some(failure) => Err(self.failed(&failure)),
            None => Ok(()),
        }
    }

    /// Reads a Namespace. Only the first call for each name sends a request.
    pub(super) async fn namespace(&self, name: &str) -> Result<Option<RawObject>, ApiError> {
        let reference = Reference {
            name: name.to_owned(),
            ..Reference::default()
        };
        let fetch = async { self.get(&Resource::namespaces(), &reference).await };
        self.namespaces.get(name.to_owned(), fetch).await
    }

    /// Whether a namespace is absent or being deleted. One that may not be read counts as present.
    pub async fn lacks_namespace(&self, name: &str) -> Result<bool, ApiError> {
        match self.namespace(name).await {
            Ok(Some(raw)) => Ok(raw.parse()?.terminating),
            Ok(None) => Ok(true),
            Err(failure) if failure.code == 403 => Ok(false),
            Err(failure) => Err(failure),
        }
    }

    /// The object as it is now. `None` only if the API itself says that this object does not exist.
    pub async fn get(
        &self,
        resource: &Resource,
        reference: &Reference,
    ) -> Result<Option<RawObject>, ApiError> {
        RawObject::get(&self.client, resource, reference).await
    }

    /// Reads objects that have one [`batch_key`](super::batch_key), with one answer for each.
    pub async fn read_many(&self, references: &[&Reference]) -> Vec<Answer> {
        match self.resource_to_read(references).await {
            Ok(resource) => self.listings.read_many(&resource, references).await,
            Err(answer) => vec![answer; references.len()],
        }
    }

    /// Like [`Cluster::read_many`], with a request for each object.
    pub async fn read_each(&self, references: &[&Reference]) -> Vec<Answer> {
        match self.resource_to_read(references).await {
            Ok(resource) => self.listings.read_each(&resource, references).await,
            Err(answer) => vec![answer; references.len()],
        }
    }

    /// The positions of those of `references` whose metadata is found, and passes the `test`.
    pub async fn survey(&self, references: &[&Reference], test: &MetadataTest<'_>) -> Vec<usize> {
        match self.resource_to_read(references).await {
            // In another version than the recorded one, the same object has other fields.
            Ok(resource) if references.iter().all(|it| it.version == resource.version) => {
                self.listings.survey(&resource, references, test).await
            }
            _ => Vec::new(),
        }
    }

    /// Where objects of one kind are read, or else the answer about each of them.
    async fn resource_to_read(&self, references: &[&Reference]) -> Result<Arc<Resource>, Answer> {
        let first = references.first().ok_or(Ok(None))?;
        let resource = self.discovery.resolve_any(&first.kind, &first.version);
        let resource = resource.await.map_err(Err)?;
        resource.filter(|it| it.can("get")).ok_or(Ok(None))
    }

    /// Like [`Cluster::get`], and parses the object.
    pub async fn fetch(
        &self,
        resource: &Resource,
        reference: &Reference,
    ) -> Result<Option<Snapshot>, ApiError> {
        self.get(resource, reference)
            .await?
            .map(|raw| raw.parse())
            .transpose()
    }

    /// Whether a dry run for this kind and namespace has been forbidden before.
    pub fn is_read_only(&self, reference: &Reference) -> bool {
        self.read_only
            .lock()
            .contains(&(reference.kind.clone(), reference.namespace.clone()))
    }

    /// Remembers that a dry run was forbidden, so that none is sent for the object's neighbours.
    pub fn note_read_only(&self, reference: &Reference) {
        self.read_only
            .lock()
            .insert((reference.kind.clone(), reference.namespace.clone()));
    }
}

//! One cluster for the length of a session: its connection, and what has been learnt about it.

use std::sync::Arc;
use std::time::Duration;

use groundplan_core::{Diagnostic, Result, Value};
use groundplan_io::Workspace;
use groundplan_sdk::{Destination, Private};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::access::Access;
use super::facts::ClusterFacts;
use super::losses::CONSENT;
use super::read_ahead::ReadAhead;
use super::record::PrivateData;
use crate::api::{Cluster, ClusterPin};
use crate::arguments::parse_duration;
use crate::tree::Tree;

/// A little longer than the server's own limit, so that its answer is the one that arrives.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);

/// One cluster for the length of one plan, check or apply. It connects when it first has to.
pub struct ManagedCluster {
    pub(super) access: Access,
    pub(super) workspace: Workspace,
    timeout: Duration,
    /// Patterns for the Namespaces and CRDs that may be deleted with all that they hold.
    pub(super) consent: Vec<Value>,
    cluster: OnceCell<Result<Cluster>>,
    pub(super) ahead: ReadAhead,
    pub(super) facts: Arc<Mutex<ClusterFacts>>,
}

impl ManagedCluster {
    /// `provider` has the provider block's values.
    pub fn new(access: Access, provider: &Value, workspace: Workspace) -> Self {
        let timeout = provider.text("request_timeout").and_then(parse_duration);
        let facts = ClusterFacts::new(access.container());
        Self {
            access,
            workspace,
            timeout: timeout.unwrap_or(REQUEST_TIMEOUT),
            consent: provider.items(CONSENT).to_vec(),
            cluster: OnceCell::new(),
            ahead: ReadAhead::default(),
            facts: Arc::new(Mutex::new(facts)),
        }
    }

    /// The same cluster as if it were not known yet, so that nothing contacts it.
    pub fn offline(&self) -> Self {
        Self {
            access: Access::Context(Value::UNKNOWN),
            workspace: self.workspace.clone(),
            timeout: self.timeout,
            consent: self.consent.clone(),
            cluster: OnceCell::new(),
            ahead: ReadAhead::default(),
            facts: self.facts.clone(),
        }
    }

    /// The connection, which is made by the first call.
    pub async fn cluster(&self) -> Result<&Cluster> {
        // Each object asks for this, and would otherwise pay for the room that connecting takes.
        let connected = match self.cluster.get() {
            Some(connected) => connected,
            None => Box::pin(self.cluster.get_or_init(|| self.connect())).await,
        };
        connected.as_ref().map_err(Clone::clone)
    }

    async fn connect(&self) -> Result<Cluster> {
        match self.access.connect(&self.workspace).await {
            Ok(connection) => Ok(Cluster::new(
                connection,
                self.timeout,
                self.workspace.clone(),
            )),
            // The arguments at fault are not those of the resource that asked.
            Err(errors) => Err(errors.map(|error| Diagnostic {
                argument: None,
                ..error
            })),
        }
    }

    /// The connection, or `None` while a part of its settings is unknown.
    pub async fn known_cluster(&self) -> Result<Option<&Cluster>> {
        if self.access.is_known() {
            self.cluster().await.map(Some)
        } else {
            Ok(None)
        }
    }

    /// The pin to store. The cluster must be the one in `private`, which is a record's or a plan's.
    pub async fn pin_like(&self, private: Option<&Private>) -> Result<ClusterPin> {
        let earlier = private.and_then(|private| PrivateData::read(private).cluster);
        Ok(self.cluster().await?.pin_like(earlier).await?)
    }

    /// Names the cluster by its address and its certificate authority, and sends no request.
    ///
    /// Its id would be a better name, but not all credentials may read that. Neither part is enough
    /// alone: clusters can share an authority, and tunnels can share an address.
    pub async fn destination(&self) -> Result<Option<Destination>> {
        // A spec names such a cluster by the object that it is.
        if self.access.container().is_some() {
            return Ok(None);
        }
        let connection = self.known_cluster().await?.map(Cluster::connection);
        let whereabouts = match connection {
            Some(connection) => Some((connection.server.clone(), connection.authority)),
            None => self.access.whereabouts(&self.workspace).await,
        };
        Ok(Some(Destination {
            // Without a connection the plan holds no pin, so the engine has to compare the names.
            is_pinned: connection.is_some() || whereabouts.is_none(),
            name: match whereabouts {
                Some((server, authority)) => format!("{server} {authority}"),
                None => self.access.known_choice(),
            },
        }))
    }

    /// The name of its context in the kubeconfig, once it is connected.
    pub fn context(&self) -> Option<String> {
        let cluster = self.cluster.get()?.as_ref().ok()?;
        cluster.connection().context.clone()
    }

    /// Says which cluster this is, for people to read. It connects to nothing.
    pub fn description(&self) -> String {
        match self.cluster.get() {
            Some(Ok(cluster)) => cluster.describe(),
            _ => self
                .access
                .container()
                .unwrap_or("known after apply")
                .to_owned(),
        }
    }
}

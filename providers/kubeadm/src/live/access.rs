//! Credentials for the API, fetched over SSH when they are needed, and a tunnel to a private API.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, Weak};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_core::{Code, Diagnostic, Identity, ProviderAddress, Result, Value};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use super::cluster::{Cluster, Gateway};
use crate::documents::{Documents, read_yaml};
use crate::errands::reference_with;
use crate::errors::unexpected_answer;
use crate::network::{API_PORT, join_endpoint, split_endpoint};
use crate::services::BALANCER_ENDPOINT;
use crate::settings::Settings;
use crate::values::{field, with};

const FETCH_LIMIT: Duration = Duration::from_secs(20);
const CONNECT_LIMIT: Duration = Duration::from_secs(3);
/// The settings that kubeadm needs to issue a kubeconfig. The patches are left out, since their
/// secrets may be withheld.
const KUBECONFIG_SETTINGS: [&str; 6] = [
    "name",
    "version",
    "endpoint",
    "image_repository",
    "pod_subnet",
    "service_subnet",
];

/// Asks for a certificate of a person's own, in place of the one that Groundplan works with.
#[derive(Serialize, Deserialize)]
pub struct KubeconfigRequest {
    /// The name in the certificate.
    pub user: String,
    /// How long the certificate is valid.
    pub seconds: u64,
    /// The answer's `host` is a tunnel that lasts as long as the session, and not the endpoint.
    pub tunnel: bool,
}

impl KubeconfigRequest {
    /// A reference to the cluster with the identity `container`, which carries this request.
    pub fn reference(&self, provider: &ProviderAddress, container: &Identity) -> Value {
        reference_with(provider, container, "kubeconfig", self)
    }
}

impl Cluster {
    /// The settings of a `provider "kubernetes"` block for a reference to this cluster.
    pub async fn connection(self: &Arc<Self>, reference: &Value) -> Result<Value> {
        let request = field(reference, "kubeconfig").reveal_json();
        if let Ok(request) = KubeconfigRequest::deserialize(request) {
            let credentials = credentials(&self.issue_kubeconfig(&request).await?)?;
            if request.tunnel {
                return self.through_tunnel(&credentials).await;
            }
            if self.endpoint() == BALANCER_ENDPOINT {
                return self.at_gateway(&credentials).await;
            }
            return Ok(self.at_endpoint(&credentials));
        }
        let fetch = || self.fetch_admin_connection();
        self.admin_connection.get_or_try_init(fetch).await.cloned()
    }

    async fn fetch_admin_connection(self: &Arc<Self>) -> Result<Value> {
        let kubeconfig = self.api_within(FETCH_LIMIT, &["admin_kubeconfig"]).await?;
        let credentials = credentials(&kubeconfig)?;
        if self.has_public_endpoint().await {
            return Ok(self.at_endpoint(&credentials));
        }
        self.through_tunnel(&credentials).await
    }

    async fn issue_kubeconfig(&self, request: &KubeconfigRequest) -> Result<String> {
        let Gateway { machine, address } = self.gateway().await?;
        let settings = Settings(self.roster().settings.select(&KUBECONFIG_SETTINGS));
        let documents = Documents {
            settings: &settings,
            node: machine.name(),
            address: address.parse().unwrap_or(Ipv4Addr::UNSPECIFIED.into()),
        };
        let documents = documents.cluster(settings.version(), None);
        let validity = format!("{}s", request.seconds);
        let words = ["issue_kubeconfig", &documents, &request.user, &validity];
        machine.ask(&words).await
    }

    fn endpoint(&self) -> String {
        self.roster().settings.text("endpoint").to_owned()
    }

    /// Whether this machine can connect to the endpoint. A private address is never tried, because
    /// on this network it may belong to some other machine.
    async fn has_public_endpoint(&self) -> bool {
        let endpoint = self.endpoint();
        let Some((host, port)) = split_endpoint(&endpoint) else {
            return false;
        };
        if host.parse().is_ok_and(is_private) {
            return false;
        }
        let attempt = timeout(CONNECT_LIMIT, TcpStream::connect((host, port))).await;
        matches!(attempt, Ok(Ok(_)))
    }

    fn at_endpoint(&self, credentials: &Value) -> Value {
        let host = format!("https://{}", self.endpoint());
        with(credentials, [("host", host.into())])
    }

    /// For a cluster whose endpoint exists only on its nodes.
    async fn at_gateway(&self, credentials: &Value) -> Result<Value> {
        let server = join_endpoint(&self.gateway().await?.address, API_PORT);
        Ok(with(
            credentials,
            [("host", format!("https://{server}").into())],
        ))
    }

    /// Listens on a local port, and forwards it to an API server for as long as the session lasts.
    async fn through_tunnel(self: &Arc<Self>, credentials: &Value) -> Result<Value> {
        let cannot_listen = |error| {
            let detail = format!("Listening on 127.0.0.1: {error}.");
            Diagnostic::error(Code::SystemError, "Cannot open a tunnel", detail)
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
        let listener = listener.map_err(cannot_listen)?;
        let host = format!("https://{}", listener.local_addr().map_err(cannot_listen)?);
        tokio::spawn(accept_connections(listener, Arc::downgrade(self)));
        // Every API server's certificate has this name, and none need have 127.0.0.1.
        let route = [
            ("host", host.into()),
            ("tls_server_name", "kubernetes".into()),
        ];
        Ok(with(credentials, route))
    }
}

fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            address.is_private() || address.is_loopback() || address.is_link_local()
        }
        IpAddr::V6(address) => address.is_unique_local() || address.is_loopback(),
    }
}

async fn accept_connections(listener: TcpListener, cluster: Weak<Cluster>) {
    while let Ok((local, _)) = listener.accept().await
        && let Some(cluster) = cluster.upgrade()
    {
        tokio::spawn(forward(local, cluster));
    }
}

/// Forwards one connection to the gateway's API server. If that fails it looks for another gateway
/// once, since the host may have left the cluster.
async fn forward(mut local: TcpStream, cluster: Arc<Cluster>) {
    local.set_nodelay(true).ok();
    for _ in 0..2 {
        let Ok(Gateway { machine, address }) = cluster.gateway().await else {
            return;
        };
        let tunnel = machine.client.tunnel(&machine.host, &address, API_PORT);
        if let Ok(mut remote) = tunnel.await {
            // The client sees for itself that its connection broke.
            tokio::io::copy_bidirectional(&mut local, &mut remote)
                .await
                .ok();
            return;
        }
        cluster.forget_gateway().await;
    }
}

/// The certificates and the key in a kubeconfig, as settings of a `provider "kubernetes"` block.
fn credentials(kubeconfig: &str) -> Result<Value> {
    let documents = read_yaml("admin.conf", kubeconfig)?;
    let kubeconfig = documents.first().unwrap_or(&Json::Null);
    let cluster = &kubeconfig["clusters"][0]["cluster"];
    let user = &kubeconfig["users"][0]["user"];
    Ok(Value::object([
        (
            "cluster_ca_certificate",
            decode_pem(&cluster["certificate-authority-data"])?,
        ),
        (
            "client_certificate",
            decode_pem(&user["client-certificate-data"])?,
        ),
        (
            "client_key",
            decode_pem(&user["client-key-data"])?.sensitive(),
        ),
    ]))
}

fn decode_pem(encoded: &Json) -> Result<Value, Diagnostic> {
    let bytes = encoded.as_str().and_then(|text| STANDARD.decode(text).ok());
    let pem = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
    let detail =
        "The kubeconfig from the control-plane host does not hold its certificates and key itself.";
    pem.map(Value::from)
        .ok_or_else(|| unexpected_answer(detail))
}

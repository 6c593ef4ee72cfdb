//! The API server that Helm is given while it renders.
//!
//! Helm gets no credentials and can write nothing. The gateway describes the cluster as the chart
//! is to see it, and passes each `lookup` on through our own connection, so that it is known what
//! a rendering rests on.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::Ipv4Addr;

use groundplan_core::Value;
use groundplan_io::random;
use http::{Method, Request, Response, header};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use serde_json::{Value as Json, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::lookups::{self, Lookup};
use crate::api::Cluster;
use crate::lifecycle::Capabilities;

/// A status code and a body.
type Answer = (u16, Json);
/// A path without the gateway's prefix, and where its answer goes.
type Question = (String, oneshot::Sender<Answer>);

pub struct Gateway<'a> {
    cluster: &'a Cluster,
    version: String,
    /// The kinds of each API version.
    kinds: BTreeMap<String, BTreeSet<String>>,
    /// What each lookup has found. It is asked once, so every rendering sees the same.
    pub answers: BTreeMap<Lookup, Vec<Value>>,
    /// Secrets are given out with other values.
    pub disguises_secrets: bool,
    listener: TcpListener,
    /// Any user of this machine can connect, so only paths that start with this are answered.
    prefix: String,
}

impl<'a> Gateway<'a> {
    pub async fn open(cluster: &'a Cluster, capabilities: &Capabilities) -> io::Result<Self> {
        let version = capabilities.version.as_deref().unwrap_or_default();
        let mut gateway = Self {
            cluster,
            version: format!("v{}", version.trim_start_matches('v')),
            kinds: BTreeMap::new(),
            answers: BTreeMap::new(),
            disguises_secrets: false,
            listener: TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
            prefix: format!(
                "/{}",
                random::hex::<16>().map_err(|it| io::Error::other(it.detail))?
            ),
        };
        gateway.serve(&capabilities.apis);
        Ok(gateway)
    }

    /// Adds APIs such as `apps/v1` and `apps/v1/Deployment`. Returns whether any is new.
    pub fn serve<'b>(&mut self, apis: impl IntoIterator<Item = &'b String>) -> bool {
        let mut is_new = false;
        for api in apis {
            let is_kind = |(_, last): &(&str, &str)| last.starts_with(char::is_uppercase);
            let split = api.rsplit_once('/').filter(is_kind);
            let api_version = split.map_or(&**api, |(api_version, _)| api_version);
            let kinds = self.kinds.entry(api_version.to_owned()).or_default();
            is_new |= split.is_some_and(|(_, kind)| kinds.insert(kind.to_owned()));
        }
        is_new
    }

    pub fn kubeconfig(&self) -> io::Result<String> {
        let server = format!("http://{}{}", self.listener.local_addr()?, self.prefix);
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "gateway", "cluster": {"server": server}}],
            "contexts": [{"name": "gateway", "context": {"cluster": "gateway"}}],
            "current-context": "gateway",
        });
        Ok(config.to_string())
    }

    /// Answers requests until `work` is done.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let (sender, mut questions) = mpsc::unbounded_channel::<Question>();
        let mut connections = JoinSet::new();
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                result = &mut work => return result,
                Ok((stream, _)) = self.listener.accept() => {
                    let sender = sender.clone();
                    let prefix = self.prefix.clone();
                    let service = service_fn(move |request| {
                        respond(request, prefix.clone(), sender.clone())
                    });
                    let connection = http1::Builder::new();
                    connections.spawn(connection.serve_connection(TokioIo::new(stream), service));
                }
                Some((path, reply)) = questions.recv() => {
                    reply.send(self.answer(&path).await).ok();
                }
            }
        }
    }

    async fn answer(&mut self, path: &str) -> Answer {
        let decode = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let parts: Vec<String> = path
            .split('/')
            .filter(|it| !it.is_empty())
            .map(decode)
            .collect();
        let parts: Vec<&str> = parts.iter().map(String::as_str).collect();
        let (api_version, rest) = match parts[..] {
            ["version"] => return (200, self.version_info()),
            ["api"] => return (200, json!({"kind": "APIVersions", "versions": ["v1"]})),
            ["apis"] => return (200, self.groups()),
            ["api", version, ref rest @ ..] => (version.to_owned(), rest),
            ["apis", group, version, ref rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return not_found(),
        };
        let Some(kinds) = self.kinds.get(&api_version) else {
            return not_found();
        };
        let (namespace, resource, name) = match *rest {
            [] => return (200, resources(&api_version, kinds)),
            ["namespaces", namespace, resource, ref name @ ..] => (Some(namespace), resource, name),
            [resource, ref name @ ..] => (None, resource, name),
        };
        let Some(kind) = kinds
            .iter()
            .find(|kind| kind.eq_ignore_ascii_case(resource))
        else {
            return not_found();
        };
        let lookup = Lookup {
            kind: kind.clone(),
            api_version,
            namespace: namespace.map(str::to_owned),
            name: name.first().map(|name| (*name).to_owned()),
        };
        self.look_up(lookup).await
    }

    async fn look_up(&mut self, lookup: Lookup) -> Answer {
        if !self.answers.contains_key(&lookup) {
            match lookup.read(self.cluster).await {
                Ok(objects) => self.answers.insert(lookup.clone(), objects),
                Err(failure) => return status(403, "Forbidden", &failure.to_string()),
            };
        }
        let mut objects = self.answers[&lookup].iter().map(|object| {
            if self.disguises_secrets {
                lookups::disguised(object).reveal_json()
            } else {
                object.reveal_json()
            }
        });
        if lookup.name.is_some() {
            return objects
                .next()
                .map_or_else(not_found, |object| (200, object));
        }
        let list = json!({
            "apiVersion": lookup.api_version,
            "kind": format!("{}List", lookup.kind),
            "metadata": {},
            "items": Vec::from_iter(objects),
        });
        (200, list)
    }

    fn version_info(&self) -> Json {
        let mut numbers = self.version[1..].split('.');
        json!({"gitVersion": self.version, "major": numbers.next(), "minor": numbers.next()})
    }

    fn groups(&self) -> Json {
        let mut groups = BTreeMap::<&str, Vec<Json>>::new();
        for api_version in self.kinds.keys() {
            if let Some((group, version)) = api_version.split_once('/') {
                let served = json!({"groupVersion": api_version, "version": version});
                groups.entry(group).or_default().push(served);
            }
        }
        let groups = groups.iter().map(|(name, versions)| {
            json!({"name": name, "versions": versions, "preferredVersion": versions[0]})
        });
        json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": Vec::from_iter(groups)})
    }
}

/// Each resource is named after its kind and has a namespace, so that a path says all of a lookup.
fn resources(api_version: &str, kinds: &BTreeSet<String>) -> Json {
    let resources = kinds.iter().map(|kind| {
        let name = kind.to_lowercase();
        json!({"name": name, "singularName": name, "kind": kind, "namespaced": true, "verbs": ["get", "list"]})
    });
    json!({"kind": "APIResourceList", "groupVersion": api_version, "resources": Vec::from_iter(resources)})
}

fn not_found() -> Answer {
    status(404, "NotFound", "not found")
}

fn status(code: u16, reason: &str, message: &str) -> Answer {
    let status = json!({
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": message,
    });
    (code, status)
}

async fn respond(
    request: Request<Incoming>,
    prefix: String,
    questions: mpsc::UnboundedSender<Question>,
) -> http::Result<Response<String>> {
    let (reply, answer) = oneshot::channel();
    match request.uri().path().strip_prefix(&prefix) {
        Some(path) if request.method() == Method::GET => {
            questions.send((path.to_owned(), reply)).ok();
        }
        _ => drop(reply),
    }
    let (code, body) = answer.await.unwrap_or_else(|_| not_found());
    Response::builder()
        .status(code)
        .header(header::CONTENT_TYPE, "application/json")
        .body(body.to_string())
}

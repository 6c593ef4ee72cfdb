//! The Kubernetes importers, against a real API server.

mod editing;
mod finding;
mod helm;
mod published;
mod single;

use std::ops::{Deref, DerefMut};

use groundplan_lab::{Cluster, eventually};
use serde_json::{Value as Json, json};

use crate::harness::{Project, Run};

const EMPTY_PLAN: &str = "The next plan is empty.";
const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: green}}";
/// With no replicas, it is ready on a cluster that has no nodes.
const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: shop:4
          env: [{name: KEEP, value: a}, {name: DROP, value: b}]
          livenessProbe: {httpGet: {path: /, port: 80}}
";

/// An empty project, with a namespace and a user of its own in the shared cluster.
struct Site {
    project: Project,
    cluster: &'static Cluster,
    /// Also the name of the user.
    namespace: String,
}

impl Deref for Site {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl DerefMut for Site {
    fn deref_mut(&mut self) -> &mut Project {
        &mut self.project
    }
}

impl Site {
    fn new() -> Self {
        let (cluster, namespace) = (Cluster::shared(), format!("i{:08x}", fastrand::u32(..)));
        cluster.api("POST", "/api/v1/namespaces", &json!({"metadata": {"name": namespace}})).success();
        let mut project = Project::new();
        project.env("KUBECONFIG", cluster.admin_kubeconfig_for(&namespace));
        Self { project, cluster, namespace }
    }

    /// Runs kubectl with `words` on the documents.
    #[track_caller]
    fn send(&self, words: &str, documents: &[&str]) -> &Self {
        let line = format!("{words} -f- --validate=false --namespace={}", self.namespace);
        let input = format!("---\n{}", documents.join("\n---\n").replace("NAMESPACE", &self.namespace));
        self.cluster.kubectl_with_input(&line.split(' ').collect::<Vec<_>>(), &input).success();
        self
    }

    fn import(&self, flags: &[&str]) -> Run {
        self.run(&[&["import", "kubernetes", "-auto-approve", "-namespace", &self.namespace], flags].concat())
    }

    fn file(&self, name: &str) -> String {
        format!("kubernetes/{}/{name}.yaml", self.namespace)
    }

    /// `object` is a plural and a name, such as `deployments/web`.
    fn url(&self, object: &str) -> String {
        let group = if object.starts_with("deployments") { "apis/apps/v1" } else { "api/v1" };
        format!("/{group}/namespaces/{}/{object}", self.namespace)
    }

    #[track_caller]
    fn live(&self, object: &str) -> Json {
        self.cluster.get(&self.url(object)).success().json()
    }

    /// Not even a dry run.
    #[track_caller]
    fn assert_only_reads(&self) {
        assert_only_reads(self.cluster, &self.namespace);
    }
}

#[track_caller]
fn assert_only_reads(cluster: &Cluster, user: &str) {
    let requests = cluster.requests_by(user);
    let others: Vec<_> = requests.iter().filter(|it| !matches!(&*it.verb, "get" | "list")).collect();
    assert!(!requests.is_empty() && others.is_empty(), "{others:#?}");
}

fn wait_until_served(cluster: &Cluster, path: &str) {
    eventually(path, || cluster.get(path).status == 200);
}

//! The Kubernetes provider against a real API server.

mod admission;
mod cases;
mod connection;
mod drift;
mod exactness;
mod fairness;
mod generator;
mod imports;
mod incidents;
mod logins;
mod manifest_block;
mod ordering;
mod outages;
mod published;
mod reach;
mod reading;
mod refreshing;
mod requests;
mod reviews;
mod rules;
mod secrets;
mod shapes;
mod stamps;
mod stateful_sets;

use std::ops::{Deref, DerefMut};

use groundplan_lab::{ApiRequest, Cluster, eventually};
use serde_json::{Value as Json, json};

use crate::harness::{Project, Run};
use crate::samples::{SETTINGS, WEB, WIDGETS};
use crate::tenants::create_namespace;

const FILE: &str = "manifests/all.yaml";
/// Spares kubectl the wait for the OpenAPI document, which the server rebuilds for each new CRD.
const UNVALIDATED: &str = "--validate=false";

const WIDGET: &str = "
apiVersion: GROUP/v1
kind: Widget
metadata: {name: main}
spec: {size: 1, rules: [{match: a}]}
";

/// A project with one bundle, and a namespace, an API group and a user of its own in the shared
/// cluster.
pub struct Stage {
    project: Project,
    pub cluster: &'static Cluster,
    /// Also the name of the user.
    pub namespace: String,
}

impl Deref for Stage {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl DerefMut for Stage {
    fn deref_mut(&mut self) -> &mut Project {
        &mut self.project
    }
}

impl Stage {
    fn new(documents: &[&str]) -> Self {
        Self::bare().with_bundle(documents)
    }

    /// A stage with no files yet.
    pub fn bare() -> Self {
        let cluster = Cluster::shared();
        let namespace = format!("k{:08x}", fastrand::u32(..));
        create_namespace(cluster, &namespace);
        Self::in_namespace(namespace)
    }

    fn applied(documents: &[&str]) -> Self {
        let stage = Self::new(documents);
        stage.converge();
        stage
    }

    /// Another project, with a state of its own, in the same namespace.
    fn neighbour(&self, documents: &[&str]) -> Self {
        Self::in_namespace(self.namespace.clone()).with_bundle(documents)
    }

    fn in_namespace(namespace: String) -> Self {
        let mut stage = Self {
            project: Project::new(),
            cluster: Cluster::shared(),
            namespace,
        };
        stage.project.env(
            "KUBECONFIG",
            stage.cluster.admin_kubeconfig_for(&stage.namespace),
        );
        stage
    }

    fn with_bundle(self, documents: &[&str]) -> Self {
        self.bundle("").manifests(documents);
        self
    }

    /// Fills in `NAMESPACE` and `GROUP`.
    pub fn fill(&self, text: &str) -> String {
        text.replace("GROUP", "NAMESPACE.example.test")
            .replace("NAMESPACE", &self.namespace)
    }

    fn configure(&self, configuration: &str) -> &Self {
        self.write("main.tf", self.fill(configuration));
        self
    }

    fn bundle(&self, settings: &str) -> &Self {
        self.configure(&bundle("app", "manifests", settings))
    }

    fn manifests(&self, documents: &[&str]) -> &Self {
        self.write(FILE, self.fill(&documents.join("\n---\n")));
        self
    }

    #[track_caller]
    fn change(&self, from: &str, to: &str) -> &Self {
        self.edit(FILE, from, to);
        self
    }

    /// Applies, after which the plan must be empty.
    #[track_caller]
    fn converge(&self) -> Run {
        let run = self.apply();
        self.assert_in_sync();
        run
    }

    #[track_caller]
    fn refused(&self) -> Run {
        self.run(&["plan"]).failure()
    }

    /// `object` is a plural and a name, such as `deployments/web`, or a whole path.
    pub fn url(&self, object: &str) -> String {
        let group = match object.split('/').next().unwrap() {
            "" => return self.fill(object),
            "deployments" => "apis/apps/v1",
            "jobs" => "apis/batch/v1",
            "horizontalpodautoscalers" => "apis/autoscaling/v2",
            "widgets" => "apis/GROUP/v1",
            _ => "api/v1",
        };
        self.fill(&format!("/{group}/namespaces/NAMESPACE/{object}"))
    }

    #[track_caller]
    pub fn live(&self, object: &str) -> Json {
        self.cluster.get(&self.url(object)).success().json()
    }

    fn exists(&self, object: &str) -> bool {
        self.cluster.get(&self.url(object)).status != 404
    }

    #[track_caller]
    pub fn patch_as(&self, manager: &str, object: &str, patch: Json) {
        self.cluster
            .api(
                "PATCH",
                &format!("{}?fieldManager={manager}", self.url(object)),
                &patch,
            )
            .success();
    }

    #[track_caller]
    fn delete(&self, object: &str) {
        self.cluster
            .api(
                "DELETE",
                &self.url(object),
                &json!({"propagationPolicy": "Background"}),
            )
            .success();
    }

    #[track_caller]
    fn kubectl(&self, line: &str) -> Run {
        let line = self.fill(&format!("--namespace=NAMESPACE {line}"));
        let mut command = self
            .cluster
            .kubectl_command(&line.split(' ').collect::<Vec<_>>());
        if ["apply", "create", "replace"].contains(&line.split(' ').nth(1).unwrap()) {
            command.arg(UNVALIDATED);
        }
        Run::of(command.current_dir(self.path(""))).success()
    }

    /// Installs the CRD of `Widget` outside the project.
    fn install_widgets(&self) {
        self.cluster
            .kubectl_with_input(&["create", UNVALIDATED, "-f-"], &self.fill(WIDGETS))
            .success();
        eventually("the kind to be served", || {
            self.exists("/apis/GROUP/v1") && self.exists("widgets")
        });
    }

    fn web_container(&self) -> Json {
        self.live("deployments/web")["spec"]["template"]["spec"]["containers"][0].take()
    }

    /// What this project asks of the server during `work`.
    fn requests_of<T>(&self, work: impl FnOnce() -> T) -> Vec<ApiRequest> {
        requests_of(self.cluster, &self.namespace, work)
    }
}

fn bundle(name: &str, path: &str, settings: &str) -> String {
    format!(
        "resource \"kubernetes_bundle\" \"{name}\" {{
           paths     = [\"{path}\"]
           namespace = \"NAMESPACE\"
           wait      = false
           {settings}
         }}\n"
    )
}

fn requests_of<T>(cluster: &Cluster, user: &str, work: impl FnOnce() -> T) -> Vec<ApiRequest> {
    let earlier = cluster.requests_by(user).len();
    work();
    cluster.requests_by(user).split_off(earlier)
}

#[track_caller]
fn assert_no_write(requests: &[ApiRequest]) {
    let writes: Vec<_> = requests
        .iter()
        .filter(|request| request.is_write())
        .collect();
    assert!(writes.is_empty(), "{writes:#?}");
}

/// The lines of a plan's diffs that give an old and a new value, without their indentation.
fn changed_values(plan: &Run) -> Vec<&str> {
    let actions = plan
        .stdout
        .split_once("will perform the following actions")
        .map_or("", |parts| parts.1);
    actions
        .lines()
        .map(str::trim)
        .filter(|line| line.contains(" -> "))
        .collect()
}

//! Real pods, on one cluster of two lab hosts that all these tests share.

mod edge_conversion;
mod long;
mod node_jobs;
mod workloads;

use std::sync::OnceLock;

use groundplan_lab::{Host, HostSpec, Lab, NodeArtifacts};

use super::Scene;
use crate::harness::{Project, Run};

const IMAGE: &str = NodeArtifacts::WORKLOAD_IMAGE;

struct Nodes {
    lab: Lab,
    control: Host,
    worker: Host,
    kubeconfig: String,
}

impl Nodes {
    fn shared() -> &'static Self {
        static SHARED: OnceLock<Option<Nodes>> = OnceLock::new();
        let shared = SHARED.get_or_init(|| std::panic::catch_unwind(Self::start).ok());
        shared
            .as_ref()
            .expect("the cluster came up: the first test that failed says why not")
    }

    fn start() -> Self {
        let lab = Lab::start();
        let artifacts = NodeArtifacts::current();
        let boot = |name| {
            lab.boot(
                HostSpec::named(name)
                    .with_cached(&artifacts)
                    .with_pod_network(),
            )
        };
        let control = boot("control");
        let worker = boot("worker");
        let literal = |host: &Host| {
            let name = host.name();
            let address = host.address();
            let private = host.private_address();
            let key = host.host_key();
            format!(
                r#"{{ name = "{name}", address = "{address}", private_address = "{private}", user = "root", host_key = "{key}" }}"#
            )
        };
        let configuration = format!(
            r#"provider "ssh" {{
                 private_key_file = "{}"
                 config_file      = "none"
               }}
               resource "kubeadm_cluster" "lab" {{
                 name                      = "lab"
                 endpoint                  = "{}:6443"
                 control_plane             = [{}]
                 workers                   = [{}]
                 schedule_on_control_plane = true
                 {}
               }}"#,
            lab.key_file().display(),
            control.address(),
            literal(&control),
            literal(&worker),
            artifacts.cluster_arguments(),
        );
        Project::with(&configuration).in_lab(&lab).apply();
        let kubeconfig = control.read("/etc/kubernetes/admin.conf");
        let nodes = Self {
            lab,
            control,
            worker,
            kubeconfig,
        };
        nodes.kubectl("wait --for=condition=Ready node/control node/worker --timeout=240s");
        nodes
    }

    fn project(&self) -> Project {
        self.reached_from(Project::new())
    }

    fn reached_from(&self, project: Project) -> Project {
        let mut project = project.in_lab(&self.lab);
        let kubeconfig = project
            .write("../home/kubeconfig", &self.kubeconfig)
            .path("../home/kubeconfig");
        project.env("KUBECONFIG", kubeconfig);
        project
    }

    fn scene(&self, settings: &str, documents: &[&str]) -> Scene {
        Scene::around(self.project(), settings, documents)
    }

    /// `line` is for a shell.
    #[track_caller]
    fn kubectl(&self, line: &str) -> Run {
        self.control
            .run(&format!(
                "kubectl --kubeconfig=/etc/kubernetes/admin.conf {line}"
            ))
            .success()
    }
}

//! Bundles on several clusters, their sources, and operations on a cluster that exists.

mod charts;
mod destinations;
mod operating;
mod overrides;
mod patches;
mod placement;
mod references;
mod restarts;
mod sources;
mod waves;

use std::sync::OnceLock;

use groundplan_lab::Cluster;
use serde_json::{Value as Json, json};

use crate::harness::{Project, Run, decoded};
use crate::tenants::create_namespace;

const NAMES: [&str; 3] = ["canary", "east", "west"];
const CLUSTERS: &str = r#"
locals {
  canary = { context = "canary", labels = { env = "test" } }
  east   = { context = "east", labels = { env = "prod" } }
  west   = { context = "west", labels = { env = "prod", size = "small" } }
  all    = [local.canary, local.east, local.west]
}
"#;

/// The three clusters, in the order of `NAMES`. The first call starts them all at once.
pub fn clusters() -> [&'static Cluster; 3] {
    static OTHERS: OnceLock<[Cluster; 2]> = OnceLock::new();
    let [east, west] = OTHERS.get_or_init(|| {
        std::thread::scope(|scope| {
            scope.spawn(Cluster::shared);
            let east = scope.spawn(Cluster::start);
            let west = scope.spawn(Cluster::start);
            [east.join().unwrap(), west.join().unwrap()]
        })
    });
    [Cluster::shared(), east, west]
}

/// A project whose kubeconfig has the three clusters and no current context. Each has the
/// namespaces.
fn fleet(configuration: &str, namespaces: &[&str]) -> Project {
    let mut config =
        json!({"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []});
    for (name, cluster) in NAMES.into_iter().zip(clusters()) {
        let labels = json!({"name": "groundplan", "extension": {"labels": {"region": name}}});
        let entries = [
            (
                "cluster",
                json!({"server": cluster.server(), "certificate-authority": cluster.ca_file()}),
            ),
            ("user", json!({"token": cluster.token()})),
            (
                "context",
                json!({"cluster": name, "user": name, "extensions": [labels]}),
            ),
        ];
        for (kind, entry) in entries {
            config[format!("{kind}s")]
                .as_array_mut()
                .unwrap()
                .push(json!({"name": name, kind: entry}));
        }
        for namespace in namespaces {
            create_namespace(cluster, namespace);
        }
    }
    let mut project = Project::with(configuration);
    let kubeconfig = project.path("kubeconfig");
    project
        .write("clusters.tf", CLUSTERS)
        .write("kubeconfig", config.to_string());
    project.env("KUBECONFIG", kubeconfig);
    project
}

/// The object on each cluster; null where there is none.
fn on_each(path: &str) -> [Json; 3] {
    clusters().map(|cluster| {
        let response = cluster.get(path);
        if response.status == 404 {
            Json::Null
        } else {
            response.success().json()
        }
    })
}

fn exists_on_each(path: &str) -> [bool; 3] {
    on_each(path).map(|object| !object.is_null())
}

fn config_map(name: &str, value: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n\
         data: {{value: '{value}'}}\n"
    )
}

fn sha256_of(project: &Project, file: &str) -> String {
    Run::of(&mut project.tool("sha256sum", &[file]))
        .success()
        .stdout[..64]
        .to_owned()
}

//! One chart's life under Helm on one cluster, and under Groundplan on another.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use groundplan_lab::Cluster;
use serde_json::{Value as Json, json};

use super::super::{clusters, fleet};
use crate::harness::Run;

const NAMESPACE: &str = "parity";
const COLLECTIONS: [&str; 5] = [
    "/api/v1/namespaces/parity/configmaps",
    "/api/v1/namespaces/parity/secrets",
    "/api/v1/namespaces/parity/pods",
    "/apis/batch/v1/namespaces/parity/jobs",
    "/apis/parity.example.com/v1/namespaces/parity/parts",
];

/// The data of each object that the chart has made, by its kind and name.
fn objects(cluster: &Cluster) -> BTreeMap<String, Json> {
    let mut objects = BTreeMap::new();
    for collection in COLLECTIONS {
        let list = cluster.get(collection);
        let list = if list.status == 200 {
            list.json()
        } else {
            Json::Null
        };
        for object in list["items"].as_array().into_iter().flatten() {
            let name = object["metadata"]["name"].as_str().unwrap();
            let is_owned = !object["metadata"]["ownerReferences"].is_null();
            if !is_owned && !name.starts_with("sh.helm") && !name.starts_with("kube-") {
                let kind = collection.rsplit('/').next().unwrap();
                objects.insert(format!("{kind}/{name}"), object["data"].clone());
            }
        }
    }
    objects
}

/// Does `work`, and ends each pod as a kubelet would. `outcome` gives the phase for a hook's name.
pub(super) fn with_kubelet<T: Send>(
    cluster: &Cluster,
    namespace: &str,
    mut outcome: impl FnMut(&str) -> &'static str,
    work: impl FnOnce() -> T + Send,
) -> T {
    let pods = format!("/api/v1/namespaces/{namespace}/pods");
    std::thread::scope(|scope| {
        let working = scope.spawn(work);
        while !working.is_finished() {
            let pending = cluster
                .get(&format!("{pods}?fieldSelector=status.phase=Pending"))
                .json();
            for pod in pending["items"].as_array().unwrap() {
                let name = pod["metadata"]["name"].as_str().unwrap();
                let hook = pod["metadata"]["labels"]["job-name"].as_str();
                if hook.is_some() || pod["metadata"]["ownerReferences"].is_null() {
                    let status = json!({"status": {"phase": outcome(hook.unwrap_or(name))}});
                    cluster.api("PATCH", &format!("{pods}/{name}/status"), &status);
                }
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        working.join().unwrap()
    })
}

/// Each hook that ran with the ConfigMaps that it found, and the objects in the end.
type Step = (Vec<String>, BTreeMap<String, Json>);

fn step(cluster: &Cluster, work: impl FnOnce() -> Run + Send) -> Step {
    let mut hooks = Vec::new();
    let note = |hook: &str| {
        let found = objects(cluster);
        let has = |name: &str| found.contains_key(&format!("configmaps/{name}"));
        let version = found
            .get("configmaps/release")
            .map(|it| it["version"].to_string());
        hooks.push(format!("{hook} {version:?} {}", has("for-hooks")));
        "Succeeded"
    };
    with_kubelet(cluster, NAMESPACE, note, work).success();
    (hooks, objects(cluster))
}

#[test]
fn an_install_an_upgrade_and_an_uninstall_go_as_under_helm() {
    let project = fleet(
        r#"resource "kubernetes_bundle" "shop" {
          clusters  = [local.east]
          namespace = "parity"
          chart {
            release = "shop"
            path    = "shop"
            values  = { version = "v1" }
          }
        }"#,
        &[NAMESPACE],
    );
    project.copy_from("tests/e2e/fleets/charts");
    let [_, east, west] = clusters();
    let helm = |words: &[&str]| {
        let mut helm = project.tool("helm", words);
        step(west, move || {
            Run::of(helm.args(["--kube-context=west", "--namespace", NAMESPACE]))
        })
    };
    let (ours, theirs) = std::thread::scope(|scope| {
        let theirs = scope.spawn(|| {
            [
                helm(&["install", "shop", "./shop", "--set=version=v1"]),
                helm(&["upgrade", "shop", "./shop", "--set=version=v2"]),
                helm(&["uninstall", "shop"]),
            ]
        });
        let install = step(east, || {
            project.apply().says("It runs as a pre-install hook")
        });
        project.assert_in_sync();
        project.edit("main.tf", "v1", "v2");
        project
            .run(&["plan", "-out=saved"])
            .success()
            .says("from shop/templates/hooks.yaml");
        let upgrade = step(east, || project.run(&["apply", "saved"]));
        project.assert_in_sync();
        let uninstall = step(east, || {
            project.destroy().says("These run as pre-delete hooks")
        });
        ([install, upgrade, uninstall], theirs.join().unwrap())
    });
    assert_eq!(ours[..2], theirs[..2]);
    assert_eq!(ours[2].0, theirs[2].0);
    let names = |step: &Step| {
        Vec::from_iter(
            step.0
                .iter()
                .map(|it| it.split(' ').next().unwrap().to_owned()),
        )
    };
    assert_eq!(names(&ours[0]), ["prepare", "also", "twice", "twice"]);
    assert_eq!(names(&ours[1]), ["migrate-2", "twice", "announce"]);
    assert_eq!(names(&ours[2]), ["drain", "farewell"]);

    // Helm leaves its hooks behind, and we leave only what asks to be kept.
    let left = |step: &Step| BTreeSet::from_iter(step.1.keys().cloned());
    assert_eq!(
        left(&ours[2]),
        BTreeSet::from(["configmaps/kept".to_owned()])
    );
    assert!(left(&ours[2]).is_subset(&left(&theirs[2])));
}

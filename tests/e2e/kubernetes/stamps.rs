//! Plans that list only metadata, and read whole only the objects that have changed.

use groundplan_lab::{HttpServer, Request, Response, eventually};
use serde_json::{Value as Json, json};

use super::{Stage, bundle};
use crate::samples::{SETTINGS, WEB};

/// Enough of one kind for a plan to list only their metadata.
const MANY: usize = 60;

/// A manifest many times, with a number after each `name`.
fn many(manifest: &str, name: &str) -> String {
    let numbered = |number| manifest.replace(name, &format!("{name}{number}"));
    Vec::from_iter((0..MANY).map(numbered)).join("\n---\n")
}

fn shop() -> Stage {
    let workloads = many(&WEB.replace("replicas: 2", "replicas: 0"), "web");
    Stage::applied(&[&many(SETTINGS, "settings"), &workloads])
}

fn asks_for_metadata(request: &Request) -> bool {
    request.header("Accept").unwrap().contains("protobuf")
}

/// The requests for whole objects: the name that each selects, or else the kind that it lists.
fn whole_reads(proxy: &HttpServer) -> Vec<String> {
    let mut reads = Vec::new();
    for request in proxy.requests() {
        let (scope, kind) = request.path.rsplit_once('/').unwrap();
        if request.method == "GET" && scope.contains("/namespaces/") && !asks_for_metadata(&request)
        {
            let selector = request.parameter("fieldSelector").unwrap_or(kind);
            reads.push(selector.trim_start_matches("metadata.name%3D").to_owned());
        }
    }
    reads.sort();
    reads
}

/// The plan, which must be the same as that of a server which gives out only whole objects.
#[track_caller]
fn plan_both_ways(stage: &Stage) -> String {
    let plan_through = |refuses_metadata: bool| {
        let proxy = stage.cluster.proxy(move |request, pass_on| {
            if refuses_metadata && asks_for_metadata(request) {
                return Response::new(406, "");
            }
            pass_on()
        });
        let plan = stage.through(&proxy, "").run(&["plan"]).success();
        assert!(proxy.requests().iter().any(asks_for_metadata));
        // The digest covers the proxy's address.
        let lines = plan.stdout.lines().filter(|it| !it.contains("igest"));
        Vec::from_iter(lines).join("\n").replace(&proxy.url(), "")
    };
    let plan = plan_through(false);
    assert_eq!(plan, plan_through(true));
    stage.bundle("");
    plan
}

#[test]
fn only_the_objects_that_have_changed_are_read_whole() {
    let stage = shop();
    eventually("the controller to write a status", || {
        stage.live("deployments/web7")["status"]["observedGeneration"] == 1
    });
    let proxy = stage.cluster.proxy(|_, pass_on| pass_on());
    stage.through(&proxy, "").assert_in_sync();
    assert_eq!(whole_reads(&proxy), [""; 0]);

    let edit = json!({"data": {"colour": "red"}});
    stage.patch_as("kubectl-edit", "configmaps/settings3", edit);
    stage.change("{name: web5}\nspec:", "{name: web5}\nspec:\n  paused: true");
    let proxy = stage.cluster.proxy(|_, pass_on| pass_on());
    stage
        .through(&proxy, "")
        .plan()
        .says("0 to add, 2 to change");
    assert_eq!(whole_reads(&proxy), ["settings3", "web5"]);

    // The writes leave new stamps.
    stage.bundle("").converge();
    assert_eq!(
        stage.live("configmaps/settings3")["data"]["colour"],
        "green"
    );
    assert_eq!(stage.live("deployments/web5")["spec"]["paused"], true);
    let proxy = stage.cluster.proxy(|_, pass_on| pass_on());
    stage.through(&proxy, "").assert_in_sync();
    assert_eq!(whole_reads(&proxy), [""; 0]);
}

#[test]
fn metadata_alone_hides_no_change_from_a_plan() {
    let stage = shop();
    let metadata = |field: &str, value: Json| json!({"metadata": {field: value}});
    let note = || json!({"by": "hand"});
    for (manager, object, patch) in [
        ("kubectl", "web1", json!({"spec": {"replicas": 1}})),
        ("groundplan", "web2", json!({"spec": {"replicas": 1}})),
        ("kubectl", "web3", metadata("labels", note())),
        ("kubectl", "web4", metadata("annotations", note())),
        ("kubectl", "web5/scale", json!({"spec": {"replicas": 1}})),
        ("operator", "web6", metadata("finalizers", json!(["a/b"]))),
    ] {
        stage.patch_as(manager, &format!("deployments/{object}"), patch);
    }
    stage.delete("deployments/web6");
    stage.delete("deployments/web7");
    // A person comes to own a default, and no value changes.
    let owned = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web8}, \
                 spec: {revisionHistoryLimit: 10}}";
    stage.write("owned.yaml", format!("---\n{owned}"));
    stage.kubectl("apply --server-side -f owned.yaml");

    stage.delete("configmaps/settings1");
    stage.kubectl("create configmap settings1 --from-literal=colour=green");
    stage.change("{name: settings2}", "{name: renamed}");

    let plan = plan_both_ways(&stage);
    let changed = (1..=8).map(|number| format!("web{number}"));
    for name in changed.chain(["settings1", "settings2"].map(String::from)) {
        assert!(plan.contains(&format!("/{name}\"]")), "{name}\n{plan}");
    }

    stage.patch_as(
        "operator",
        "deployments/web6",
        metadata("finalizers", Json::Null),
    );
    stage.converge();
    assert_eq!(stage.live("deployments/web2")["spec"]["replicas"], 0);

    // A write to the status can change annotations, and does not move the generation.
    let mark = metadata("annotations", json!({"groundplan.dev/lineage": "another"}));
    stage.patch_as("operator", "deployments/web9/status", mark);
    stage.refused().says("belongs to another Groundplan state");
}

#[test]
fn an_edit_is_seen_in_each_kind_that_goes_by_its_generation() {
    let pod = "{metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: shop}]}}";
    let selector = "selector: {matchLabels: {app: a}}";
    let job = pod.replace("{containers", "{restartPolicy: Never, containers");
    let kinds = [
        (
            "apps/v1 StatefulSet statefulsets",
            format!("replicas: 0, minReadySeconds: 1, {selector}, template: {pod}"),
            json!({"minReadySeconds": 2}),
        ),
        (
            "apps/v1 DaemonSet daemonsets",
            format!("minReadySeconds: 1, {selector}, template: {pod}"),
            json!({"minReadySeconds": 2}),
        ),
        (
            "batch/v1 CronJob cronjobs",
            format!("schedule: '@daily', jobTemplate: {{spec: {{template: {job}}}}}"),
            json!({"schedule": "@weekly"}),
        ),
        (
            "policy/v1 PodDisruptionBudget poddisruptionbudgets",
            format!("minAvailable: 1, {selector}"),
            json!({"minAvailable": 2}),
        ),
        (
            "networking.k8s.io/v1 Ingress ingresses",
            "ingressClassName: a, rules: [{host: a.example}]".to_owned(),
            json!({"ingressClassName": "b"}),
        ),
    ];
    let mut manifests = Vec::new();
    let mut edits = Vec::new();
    for (names, spec, edit) in &kinds {
        let [version, kind, plural] = names.split(' ').collect::<Vec<_>>().try_into().unwrap();
        let head = format!("apiVersion: {version}\nkind: {kind}\nmetadata: {{name: item}}");
        manifests.push(many(&format!("{head}\nspec: {{{spec}}}"), "item"));
        let path = format!("/apis/{version}/namespaces/NAMESPACE/{plural}/item1");
        edits.push((path, json!({"spec": edit})));
    }
    let stage = Stage::applied(&Vec::from_iter(manifests.iter().map(String::as_str)));
    for (path, edit) in edits {
        stage.patch_as("groundplan", &path, edit);
    }

    let proxy = stage.cluster.proxy(|_, pass_on| pass_on());
    stage
        .through(&proxy, "")
        .plan()
        .says("0 to add, 5 to change");
    assert_eq!(whole_reads(&proxy), ["item1"; 5]);
    stage.bundle("").converge();
}

#[test]
fn an_unchanged_object_is_read_whole_before_it_is_replaced() {
    let stage = Stage::new(&[&many(SETTINGS, "settings")]);
    let configure = |round: u32| {
        let trigger = "lifecycle { replace_triggered_by = [terraform_data.round] }";
        let round = format!("resource \"terraform_data\" \"round\" {{ input = {round} }}\n");
        stage.configure(&(round + &bundle("app", "manifests", trigger)))
    };
    let uid = || stage.live("configmaps/settings1")["metadata"]["uid"].take();
    configure(1).converge();
    let first = uid();
    configure(2)
        .converge()
        .says("60 added, 1 changed, 60 destroyed");
    assert_ne!(uid(), first);
}

#[test]
fn a_value_that_becomes_a_secret_takes_its_stamp_out_of_the_state() {
    let stage = Stage::new(&[SETTINGS]);
    let state_with = |password: &str| {
        let patch = format!("override {{ patch = {{ data = {{ password = {password} }} }} }}");
        stage.bundle(&patch).converge();
        stage.run(&["state", "pull"]).success()
    };
    state_with("\"hunter2\"").says("\"stamp\"");
    let state = state_with("sensitive(\"hunter2\")");
    state.never_says("hunter2").never_says("\"stamp\"");
    let live = stage.live("configmaps/settings");
    assert_eq!(live["data"]["password"], "hunter2");
}

//! Hooks where the way differs from Helm's, since a plan lists them and an apply can be repeated.

use serde_json::json;

use super::super::{clusters, exists_on_each, on_each};
use super::parity::with_kubelet;
use super::{GADGETS, template, with_chart};
use crate::harness::{Project, Run};

pub(super) const POD: &str = "spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}";

/// Applies, and gives the hooks that ran. The one called `failing` fails.
pub(super) fn apply(project: &Project, namespace: &str, failing: &str) -> (Run, Vec<String>) {
    let mut ran = Vec::new();
    let outcome = |hook: &str| {
        ran.push(hook.to_owned());
        if hook == failing {
            "Failed"
        } else {
            "Succeeded"
        }
    };
    let run = with_kubelet(clusters()[1], namespace, outcome, || {
        project.run(&["apply", "-auto-approve"])
    });
    (run, ran)
}

#[test]
fn a_failed_hook_runs_again_and_an_override_runs_none() {
    let project = with_chart("hooked", "values = { version = \"v1\" }");
    let templates = [
        template(
            "ConfigMap",
            "release",
            "",
            "data: {is: '{{ .Values.version }} {{ .Release.Revision }}' }",
        ),
        template("Job", "first", "helm.sh/hook: pre-install", POD),
        template(
            "Job",
            "second",
            "helm.sh/hook: 'pre-install,pre-upgrade'",
            POD,
        ),
        template(
            "Job",
            "named-{{ randAlpha 6 | lower }}",
            "helm.sh/hook: post-upgrade",
            POD,
        ),
        template("Job", "skipped", "helm.sh/hook: pre-install", POD),
    ];
    project.write("chart/templates/all.yaml", templates.concat());
    project.edit(
        "main.tf",
        "release =",
        "skip_hooks = [\"skip*\"]\nrelease =",
    );
    let (run, ran) = apply(&project, "hooked", "second");
    run.failure().says("runs this hook again");
    assert_eq!(ran, ["first", "second"]);
    assert_eq!(apply(&project, "hooked", "second").1, ["second"]);
    project.edit("main.tf", "\"v1\"", "\"v2\"");
    assert_eq!(apply(&project, "hooked", "").1, ["first", "second"]);
    let release = || on_each("/api/v1/namespaces/hooked/configmaps/release")[1]["data"].take();
    assert_eq!(release(), json!({"is": "v2 1"}));

    let patch = "override {\ntarget = { kind = \"ConfigMap\" }\npatch = { data = { more = \"x\" } }\n}\nchart {";
    project
        .edit("main.tf", "chart {", patch)
        .apply()
        .says("0 added, 1 changed");
    project.edit("main.tf", "\"v2\"", "\"v3\"");
    let (run, ran) = apply(&project, "hooked", "");
    run.success();
    assert!(ran.len() == 2 && ran[1].starts_with("named-"), "{ran:?}");
    assert_eq!(release(), json!({"is": "v3 2", "more": "x"}));
    project
        .run(&["plan", "-detailed-exitcode"])
        .success()
        .never_says("Warning");
}

#[test]
fn a_hook_that_comes_last_does_not_wait_for_a_workload_that_needs_it() {
    let project = with_chart("waiting", "");
    let waits = "wait_for {\ntarget = { name = \"app\" }\nfields = { \"data.migrated\" = \"*\" }\n}\nchart {";
    project.edit("main.tf", "chart {", waits);
    let templates = [
        template("ConfigMap", "app", "", ""),
        template("Job", "migrate", "helm.sh/hook: post-install", POD),
    ];
    project.write("chart/templates/all.yaml", templates.concat());
    let cluster = clusters()[1];
    let migrate = |_: &str| {
        let app = "/api/v1/namespaces/waiting/configmaps/app";
        cluster
            .api("PATCH", app, &json!({"data": {"migrated": "yes"}}))
            .success();
        "Succeeded"
    };
    with_kubelet(cluster, "waiting", migrate, || project.apply());
    project.assert_in_sync();
}

#[test]
fn what_is_described_twice_counts_once_and_a_live_keep_policy_is_heeded() {
    let project = with_chart("twice", "");
    let second = project.read("main.tf").replace("shop", "other");
    let name = "{{ .Release.Name }}";
    let templates = [
        template(
            "ConfigMap",
            name,
            "helm.sh/hook: pre-install",
            "data: {as: hook}",
        ),
        template("ConfigMap", name, "", "data: {as: object}"),
    ];
    project
        .write("other.tf", second)
        .write("chart/templates/all.yaml", templates.concat());
    project.write("chart/crds/all.yaml", GADGETS.replace("charts.", "twice."));
    project.apply().says("3 added");
    project.assert_in_sync();
    let path = |name: &str| format!("/api/v1/namespaces/twice/configmaps/{name}");
    assert_eq!(on_each(&path("shop"))[1]["data"]["as"], "object");

    let keep = json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}});
    clusters()[1].api("PATCH", &path("shop"), &keep).success();
    project.destroy();
    assert_eq!(
        ["shop", "other"].map(|name| exists_on_each(&path(name))[1]),
        [true, false]
    );
}

#[test]
fn an_install_that_is_resumed_keeps_what_its_hooks_were_given_and_gets_to_its_last() {
    let project = with_chart("resumed", "values = { port = 1 }");
    let password = "stringData: {password: {{ $password }} }";
    let templates = [
        "{{ $password := randAlpha 16 }}\n".to_owned(),
        template(
            "Secret",
            "early",
            "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded",
            password,
        ),
        template("Job", "setup", "helm.sh/hook: pre-install", POD),
        template("Secret", "login", "", password),
        template(
            "Service",
            "a",
            "",
            "spec: {type: NodePort, ports: [{port: 1, nodePort: 32701}]}",
        ),
        template(
            "Service",
            "b",
            "",
            "spec: {type: NodePort, ports: [{port: 1, nodePort: 3270{{ .Values.port }} }]}",
        ),
        template("Secret", "late", "helm.sh/hook: post-install", ""),
    ];
    project.write("chart/templates/all.yaml", templates.concat());
    let secret =
        |name: &str| on_each(&format!("/api/v1/namespaces/resumed/secrets/{name}"))[1].take();
    apply(&project, "resumed", "setup").0.failure();
    let given = secret("early")["data"].take();
    apply(&project, "resumed", "")
        .0
        .failure()
        .says("already allocated");
    project.edit("main.tf", "port = 1", "port = 2");
    apply(&project, "resumed", "").0.success();
    assert_eq!(secret("login")["data"], given);
    assert!(secret("early").is_null() && !secret("late").is_null());
    project.assert_in_sync();
}

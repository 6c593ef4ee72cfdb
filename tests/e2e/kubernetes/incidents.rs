//! Hotfixes that are listed, held and written back, and rollouts that are taken back.

use serde_json::json;

use super::{FILE, Stage};
use crate::samples::{SETTINGS, WEB};

const COMMENTED: &str = "\u{feff}# The shop
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2   # enough
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: 'shop:4'
          env:
            # Do not touch
            - name: KEEP
              value: a
            - name: DROP
              value: b
";
const LOGIN: &str =
    "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {key: first-key}}";

#[test]
fn a_hotfix_is_listed_with_its_manager_and_written_into_its_manifest() {
    let stage = Stage::new(&[]);
    stage
        .write(FILE, COMMENTED.replace('\n', "\r\n"))
        .write("manifests/login.yaml", LOGIN)
        .apply();
    stage
        .run(&["drift", "-detailed-exitcode"])
        .success()
        .says("Nothing has changed");
    stage.kubectl("set image deployment/web web=shop:5");
    stage.kubectl("set env deployment/web DROP- NEW=true");
    stage.kubectl("scale deployment/web --replicas=3");
    stage.kubectl("annotate deployment/web team/a=1 team/b=two");
    stage.patch_as(
        "kubectl-edit",
        "secrets/login",
        json!({"stringData": {"key": "second-key"}}),
    );
    stage
        .run(&["hold", "kubernetes_bundle.app", "-reason=hotfix"])
        .success();

    let image = "spec.template.spec.containers[name=\"web\"].image";
    stage
        .run(&["drift", "-detailed-exitcode"])
        .exits(2)
        .says(&format!(
            "~ {image} = \"shop:4\" -> \"shop:5\"\n      by kubectl-set at 20"
        ))
        .says("hotfix")
        .never_says("second-key");
    stage
        .run(&["drift", "-markdown"])
        .success()
        .says("| `\"shop:4\"` | `\"shop:5\"` | `kubectl-set` at");
    let report = stage.run(&["drift", "-json"]).success().json();
    assert_eq!(report["objects"][1]["fields"][0]["manager"], "kubectl-edit");
    assert_eq!(report["objects"][1]["fields"][0]["after"], json!(null));

    stage
        .run(&["drift", "-write", "-detailed-exitcode"])
        .exits(2)
        .says("because it is secret");
    let written = COMMENTED
        .replace(
            "{name: web}",
            "{name: web, annotations: {\"team/a\": \"1\", \"team/b\": \"two\"}}",
        )
        .replace("replicas: 2", "replicas: 3")
        .replace("shop:4", "shop:5")
        .replace(
            "DROP\n              value: b",
            "NEW\n              value: \"true\"",
        );
    assert_eq!(stage.read(FILE), written.replace('\n', "\r\n"));
    stage
        .run(&["drift", "-write"])
        .success()
        .says("has this already")
        .never_says("written to");

    let generation = stage.live("deployments/web")["metadata"]["generation"].clone();
    stage.converge();
    assert_eq!(
        stage.live("deployments/web")["metadata"]["generation"],
        generation
    );
    assert_eq!(stage.held().len(), 1);
}

#[test]
fn a_literal_in_a_block_is_written_and_a_computed_or_shared_one_is_not() {
    let block = |name: &str, meta: &str, data: &str| {
        format!(
            "resource \"kubernetes_manifest\" \"{name}\" {{\n{meta}  manifest = {{\n    apiVersion = \"v1\"\n    \
             kind       = \"ConfigMap\"\n    metadata   = {{ name = \"{name}${{{index}}}\", namespace = \"NAMESPACE\" }}\n    \
             data = {{\n{data}    }}\n  }}\n}}\n",
            index = if meta.is_empty() { "0" } else { "count.index" }
        )
    };
    let data = "      a = \"1\" # one\n      b = lower(\"X\")\n      c = <<-END\n        line\n      END\n";
    let stage = Stage::bare();
    stage
        .configure(
            &(block("own", "", data) + &block("shared", "  count = 2\n", "      a = \"1\"\n")),
        )
        .apply();
    let before = stage.read("main.tf");
    let edit = json!({"data": {"a": "${2}", "b": "y", "c": "line\n  more\n", "d": "new"}});
    stage.patch_as("kubectl-edit", "configmaps/own0", edit);
    stage.patch_as(
        "kubectl-edit",
        "configmaps/shared1",
        json!({"data": {"a": "2"}}),
    );

    stage
        .run(&["drift", "-write"])
        .success()
        .says("because it is computed, at main.tf:8")
        .says("serves kubernetes_manifest.shared[0] too");
    let wanted = before.replace("\"1\" # one", "\"$${2}\" # one").replace(
        "line\n      END\n",
        "line\n          more\n      END\n      d = \"new\"\n",
    );
    assert_eq!(stage.read("main.tf"), wanted);
}

#[test]
fn a_held_object_keeps_its_namespace_from_being_deleted() {
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE-own}}";
    let settings = SETTINGS.replace(
        "{name: settings}",
        "{name: settings, namespace: NAMESPACE-own}",
    );
    let stage = Stage::applied(&[namespace, &settings, WEB]);
    stage.manifests(&[WEB]);
    let address =
        stage.fill("kubernetes_bundle.app.object[\"default/ConfigMap/NAMESPACE-own/settings\"]");
    stage.run(&["hold", &address, "-reason=needed"]).success();
    stage.refused().says("cannot exist without it");
}

#[test]
fn a_rollback_returns_a_deployment_that_shares_its_file_with_a_secret() {
    let stage = Stage::applied(&[WEB, LOGIN, SETTINGS]);
    stage
        .manifests(&[
            &WEB.replace("shop:4", "shop:5"),
            &LOGIN.replace("first", "second"),
        ])
        .apply();
    stage.remove(FILE).remove("main.tf");

    stage
        .run(&["rollback", "-out=back"])
        .success()
        .says("manifest.data.key has today's value");
    stage
        .run(&["apply", "back"])
        .success()
        .says("1 added, 1 changed");
    assert_eq!(stage.web_container()["image"], "shop:4");
    assert_eq!(
        crate::harness::decoded(&stage.live("secrets/login")["data"]["key"]),
        "second-key"
    );
    stage.assert_no_file_holds("first-key");
    stage.assert_no_file_holds("second-key");

    stage
        .bundle("")
        .manifests(&[WEB, &LOGIN.replace("first", "second"), SETTINGS]);
    stage.apply().says("0 added, 0 changed, 0 destroyed");
    assert_eq!(stage.held(), [""; 0]);
}

#[test]
fn a_failed_rollout_is_put_back_and_the_apply_still_fails() {
    let stage = Stage::applied(&[WEB, SETTINGS, LOGIN]);
    stage.patch_as(
        "kubectl-edit",
        "deployments/web",
        json!({"spec": {"replicas": 7}}),
    );
    let block = "resource \"kubernetes_bundle\" \"app\" {\n  paths = [\"manifests\"]\n  namespace = \"NAMESPACE\"\n  \
                 wait = false\n  on_failure = \"rollback\"\n  timeouts { create = \"1s\" }\n  \
                 wait_for {\n    target = { kind = \"ConfigMap\", name = \"never\" }\n    fields = { \"data.a\" = \"b\" }\n  }\n}\n";
    let never = SETTINGS.replace("settings", "never");
    stage.configure(block).manifests(&[
        &WEB.replace("shop:4", "shop:5"),
        SETTINGS,
        &LOGIN.replace("first", "second"),
        &never,
    ]);

    stage
        .run(&["plan", "-out=saved"])
        .success()
        .says("its objects return to what was last applied");
    stage
        .run(&["apply", "saved"])
        .failure()
        .says("without what was changed outside")
        .says("kubernetes_bundle.app was rolled back");
    assert_eq!(
        crate::harness::decoded(&stage.live("secrets/login")["data"]["key"]),
        "first-key"
    );
    stage.assert_no_file_holds("first-key");
    assert_eq!(stage.web_container()["image"], "shop:4");
    assert!(!stage.exists("configmaps/never"));
    stage
        .run(&["status"])
        .says("failed")
        .says("never")
        .never_says("Unfinished");
    assert_eq!(
        stage.run(&["state", "history", "-json"]).json()["runs"]
            .as_array()
            .unwrap()
            .len(),
        2
    );

    stage
        .bundle("on_failure = \"rolback\"")
        .run(&["validate"])
        .failure()
        .says("\"rollback\"");
    stage
        .bundle("")
        .manifests(&[WEB, SETTINGS, LOGIN])
        .assert_in_sync();
}

/// A Deployment with this image, which takes its environment from `source`.
fn reader(image: &str, source: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{selector: {{matchLabels: {{app: web}}}}, \
         template: {{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: web, image: '{image}', envFrom: [{source}]}}]}}}}}}}}"
    )
}

#[test]
fn a_rollback_leaves_no_deployment_without_its_secret() {
    let release = |name: &str, key: &str| {
        let secret = LOGIN.replace("login", name).replace("first-key", key);
        [
            reader("shop:4", &format!("{{secretRef: {{name: {name}}}}}")),
            secret,
        ]
    };
    let stage = Stage::new(&[]);
    let apply = |name: &str, key: &str| {
        stage
            .manifests(&release(name, key).each_ref().map(String::as_str))
            .apply();
    };
    let used = || stage.web_container()["envFrom"][0]["secretRef"]["name"].clone();
    apply("one", "first-key");
    apply("two", "first-key");
    stage.roll_back();
    assert_eq!(used(), "one");
    assert!(stage.exists("secrets/one") && !stage.exists("secrets/two"));

    apply("three", "third-key");
    assert!(!stage.exists("secrets/one"));
    stage
        .roll_back()
        .says("It is not made again")
        .says("since it would need");
    assert_eq!(used(), "three");
    assert!(stage.exists("secrets/three"));
    stage.assert_in_sync();
}

#[test]
fn a_fix_brings_what_it_needs_and_writing_drift_brings_no_bad_release_back() {
    let stage = Stage::applied(&[&reader("shop:1", "")]);
    let source = "{configMapRef: {name: settings}}";
    stage
        .manifests(&[&reader("shop:2", source), SETTINGS])
        .apply();
    stage.roll_back();
    stage
        .run(&["hold", "kubernetes_bundle.app", "-reason=mine", "-for=2d"])
        .success()
        .says("under the rollback's hold");

    stage.kubectl("set env deployment/web X=1");
    stage
        .run(&["drift", "-write"])
        .success()
        .says("bring back what was rolled back");
    stage.assert_in_sync();

    stage
        .manifests(&[&reader("shop:3", source), SETTINGS])
        .converge();
    assert!(stage.exists("configmaps/settings"));
    assert_eq!(stage.held(), [""; 0]);
}

#[test]
fn a_hotfix_outlasts_a_restart_stamp_and_is_written_whole_or_not_at_all() {
    let web = reader("shop:1", "{configMapRef: {name: settings}}");
    let settings = |value: &str| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: settings}}, data: {{a: &x {value}, b: *x, c: q}}}}"
        )
    };
    let stage = Stage::new(&[&web, &settings("one")]);
    stage.bundle("restart_on_change {}").apply();
    stage.kubectl("set image deployment/web web=shop:hot");
    let address =
        stage.fill("kubernetes_bundle.app.object[\"default/Deployment.apps/NAMESPACE/web\"]");
    stage.run(&["hold", &address, "-reason=hotfix"]).success();
    stage.manifests(&[&web, &settings("two")]).apply();
    assert_eq!(stage.web_container()["image"], "shop:hot");

    stage.patch_as(
        "kubectl-edit",
        "configmaps/settings",
        json!({"data": {"a": "new", "c": "new"}}),
    );
    stage
        .run(&["hold", "kubernetes_bundle.app", "-reason=hotfix"])
        .success();
    stage
        .run(&["drift", "-write"])
        .success()
        .says("would undo what cannot be written");
    assert!(!stage.read(FILE).contains("new"));
}

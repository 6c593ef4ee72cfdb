//! The plugins `kubernetes` and `helm`, beside a bundle.

use groundplan_lab::Cluster;
use serde_json::Value as Json;

use super::twins::{SIDES, Twins};
use crate::harness::{Project, decoded};
use crate::samples::WIDGETS;

const TYPED: &str = r#"
resource "kubernetes_namespace_v1" "shop" {
  metadata {
    name = "typed-SIDE"
  }
}

resource "kubernetes_secret_v1" "db" {
  metadata {
    name      = "db"
    namespace = kubernetes_namespace_v1.shop.metadata[0].name
  }
  data = { password = "canary-typed-4417" }
}

resource "kubernetes_deployment_v1" "web" {
  wait_for_rollout = false

  metadata {
    name      = "web"
    namespace = kubernetes_namespace_v1.shop.id
    labels    = { team = "shop" }
  }
  spec {
    replicas = 2
    selector {
      match_labels = { app = "web" }
    }
    template {
      metadata {
        labels = { app = "web" }
      }
      spec {
        container {
          dynamic "lifecycle" {
            for_each = ["sync"]
            content {
              pre_stop {
                exec { command = [lifecycle.value] }
              }
            }
          }
          name  = "web"
          image = "lab.invalid/web:1"
          dynamic "port" {
            for_each = [80, 443]
            content {
              container_port = port.value
            }
          }
        }
      }
    }
  }

  lifecycle {
    ignore_changes = [spec[0].replicas, metadata[0].labels["owner"]]
  }
}
"#;

const BUNDLE: &str = r#"
resource "kubernetes_bundle" "beside" {
  paths     = ["beside.yaml"]
  namespace = kubernetes_namespace_v1.shop.metadata[0].name
}
"#;

fn kubernetes_block() -> String {
    let kubeconfig = Cluster::shared().kubeconfig();
    format!("provider \"kubernetes\" {{\n  config_path = {kubeconfig:?}\n}}\n")
}

fn get(path: &str) -> Json {
    Cluster::shared().get(path).success().json()
}

/// Runs kubectl in the namespace `PREFIX-SIDE` of each side.
fn on_both_sides(prefix: &str, command: &str) {
    for side in SIDES {
        let command = format!("--namespace={prefix}-{side} {command}");
        let arguments: Vec<&str> = command.split(' ').collect();
        Cluster::shared().kubectl(&arguments).success();
    }
}

#[test]
fn typed_resources_beside_a_bundle_are_planned_as_opentofu_plans_them() {
    let varying = &["uid", "resource_version", "generation"];
    let twins = Twins::new(&["kubernetes"], varying, &(kubernetes_block() + TYPED));
    let ours = &twins.ours;
    ours.write("bundle.tf", BUNDLE);
    let beside = "{apiVersion: v1, kind: ConfigMap, metadata: {name: beside}}";
    ours.write("beside.yaml", beside);
    assert_eq!(twins.apply(&[]).len(), 3);
    get("/api/v1/namespaces/typed-ours/configmaps/beside");
    let secret = get("/api/v1/namespaces/typed-ours/secrets/db");
    assert_eq!(decoded(&secret["data"]["password"]), "canary-typed-4417");
    ours.assert_only_these_hold("canary-typed-4417", &["main.tf"]);
    ours.assert_in_sync();

    on_both_sides("typed", "scale deployment web --replicas=5");
    on_both_sides(
        "typed",
        "label deployment web --overwrite team=other owner=ops",
    );
    on_both_sides("typed", "delete secret db");
    on_both_sides("typed", "create configmap found --from-literal=color=red");
    twins.edit("web:1", "web:2");
    twins.write(
        "imported.tf",
        r#"
        import {
          to = kubernetes_config_map_v1.found
          id = "typed-SIDE/found"
        }
        resource "kubernetes_config_map_v1" "found" {
          metadata {
            name      = "found"
            namespace = kubernetes_namespace_v1.shop.id
          }
          data = { color = "red" }
        }
        "#,
    );
    assert_eq!(
        twins.apply(&[]),
        [
            "kubernetes_config_map_v1.found: import",
            "kubernetes_deployment_v1.web: update",
            "kubernetes_secret_v1.db: create",
        ]
    );
    let web = get("/apis/apps/v1/namespaces/typed-ours/deployments/web");
    let container = &web["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["image"], "lab.invalid/web:2");
    assert_eq!(web["spec"]["replicas"], 5);
    let labels = serde_json::json!({"team": "shop", "owner": "ops"});
    assert_eq!(web["metadata"]["labels"], labels);
    ours.assert_in_sync();

    assert_eq!(twins.apply(&["-destroy"]).len(), 4);
    let gone = Cluster::shared().get("/api/v1/namespaces/typed-ours");
    assert_eq!(gone.status, 404);
}

#[test]
fn an_object_is_imported_by_its_identity_and_gets_a_block() {
    let cluster = Cluster::shared();
    let create = ["create", "configmap", "by-identity", "--from-literal=a=1"];
    cluster.kubectl(&create).success();
    let import = r#"
        import {
          to = kubernetes_config_map_v1.found
          identity = {
            api_version = "v1"
            kind        = "ConfigMap"
            namespace   = "default"
            nane        = "by-identity"
          }
        }
    "#;
    let project = Project::with(&(kubernetes_block() + import)).with_plugins(&["kubernetes"]);
    let generate = ["plan", "-generate-config-out=generated.tf"];
    let misspelt = project.run(&generate).failure();
    misspelt.says("Did you mean \"name\"?");

    project.edit("main.tf", "nane", "name");
    project.run(&generate).success().says("1 to import");
    project.edit("generated.tf", r#"a = "1""#, r#"a = "2""#);
    project.apply();
    let found = get("/api/v1/namespaces/default/configmaps/by-identity");
    assert_eq!(found["data"]["a"], "2");
    project.assert_in_sync();
}

const RELEASE: &str = r#"
resource "helm_release" "shop" {
  name             = "shop"
  namespace        = "release-SIDE"
  create_namespace = true
  chart            = "./chart"
  set              = [{ name = "color", value = "red" }]
}
"#;

#[test]
fn a_helm_release_is_planned_as_opentofu_plans_it() {
    let kubeconfig = Cluster::shared().kubeconfig();
    let block =
        format!("provider \"helm\" {{\n  kubernetes = {{ config_path = {kubeconfig:?} }}\n}}");
    let varying = &["first_deployed", "last_deployed"];
    let twins = Twins::new(&["helm"], varying, &(block + RELEASE));
    twins.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: shop, version: 1.0.0}",
    );
    twins.write(
        "chart/templates/settings.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: shop\ndata:\n  color: {{ .Values.color }}\n",
    );
    let settings = "/api/v1/namespaces/release-ours/configmaps/shop";
    assert_eq!(twins.apply(&[]), ["helm_release.shop: create"]);
    assert_eq!(get(settings)["data"]["color"], "red");
    twins.ours.assert_in_sync();

    twins.edit("\"red\"", "\"blue\"");
    assert_eq!(twins.apply(&[]), ["helm_release.shop: update"]);
    assert_eq!(get(settings)["data"]["color"], "blue");

    on_both_sides("release", "delete secrets,configmaps --all");
    assert_eq!(twins.apply(&[]), ["helm_release.shop: create"]);

    let forget = ["state", "rm", "helm_release.shop"];
    twins.ours.run(&forget).success();
    twins.tofu.tofu(&forget).success();
    let import = "import {\n  to = helm_release.shop\n  id = \"release-SIDE/shop\"\n}\n";
    twins.write("import.tf", import);
    assert_eq!(twins.apply(&[]), ["helm_release.shop: import, update"]);
    assert_eq!(get(settings)["data"]["color"], "blue");
    twins.ours.assert_in_sync();

    assert_eq!(twins.apply(&["-destroy"]), ["helm_release.shop: delete"]);
    assert_eq!(Cluster::shared().get(settings).status, 404);
}

#[test]
fn a_bundle_that_depends_on_a_release_may_use_the_kinds_that_it_installs() {
    let cluster = Cluster::shared();
    let kubeconfig = cluster.kubeconfig();
    let configuration = format!(
        r#"
        provider "helm" {{
          kubernetes = {{ config_path = {kubeconfig:?} }}
        }}
        resource "helm_release" "operator" {{
          name  = "operator"
          chart = "./chart"
        }}
        resource "terraform_data" "between" {{ input = helm_release.operator.status }}
        resource "kubernetes_bundle" "widget" {{
          paths = ["widget.yaml"]
          # ORDER
        }}
        "#
    );
    let project = Project::with(&configuration).with_plugins(&["helm"]);
    let project = project.with_cluster(cluster);
    let widget = "{apiVersion: release.test/v1, kind: Widget, metadata: {name: main}}";
    project
        .write("widget.yaml", widget)
        .write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: operator, version: 1.0.0}",
        )
        .write(
            "chart/templates/crd.yaml",
            WIDGETS.replace("GROUP", "release.test"),
        );
    project.run(&["plan"]).failure().says("Widget");

    project.edit(
        "main.tf",
        "# ORDER",
        "depends_on = [terraform_data.between]",
    );
    project.apply().says("not checked by the server");
    let path = "/apis/release.test/v1/namespaces/default/widgets/main";
    get(path);
    project.assert_in_sync();
    project.destroy();
    assert_eq!(cluster.get(path).status, 404);
}

/// Its pods never run, so with `wait_for_rollout` its create fails.
const AUTOSCALED: &str = r#"
resource "kubernetes_deployment_v1" "web" {
  wait_for_rollout = true
  timeouts { create = "1s" }
  metadata { name = "autoscaled" }
  spec {
    replicas = 1
    selector { match_labels = { app = "autoscaled" } }
    template {
      metadata { labels = { app = "autoscaled" } }
      spec {
        container {
          name  = "web"
          image = "lab.invalid/web:1"
        }
      }
    }
  }
  lifecycle { ignore_changes = [spec[0].replicas] }
}
"#;

#[test]
fn a_failed_create_is_replaced_and_an_autoscaler_does_not_make_a_plan_stale() {
    let project = Project::with(&(kubernetes_block() + AUTOSCALED)).with_plugins(&["kubernetes"]);
    project.run(&["apply", "-auto-approve"]).failure();
    project.edit("main.tf", "rollout = true", "rollout = false");
    project.apply().says("tainted");

    let scale = |replicas| {
        let arguments = ["scale", "deployment", "autoscaled", "--replicas", replicas];
        Cluster::shared().kubectl(&arguments).success();
    };
    scale("2");
    project.edit("main.tf", "web:1", "web:2");
    let plan = project.run(&["plan", "-out=saved"]).success();
    plan.never_says("overwrites").never_says("replicas");
    scale("3");
    project.run(&["apply", "saved"]).success();
    let web = get("/apis/apps/v1/namespaces/default/deployments/autoscaled");
    let containers = &web["spec"]["template"]["spec"]["containers"];
    assert_eq!(containers[0]["image"], "lab.invalid/web:2");
    assert_eq!(web["spec"]["replicas"], 3);
    project.assert_in_sync();
}

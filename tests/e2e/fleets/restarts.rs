//! `restart_on_change` with ConfigMaps and Secrets of other blocks.

use super::{fleet, on_each};

const BLOCKS: &str = r#"
variable "password" { sensitive = true }
resource "kubernetes_bundle" "app" {
  clusters  = [local.east]
  namespace = "rolling"
  paths     = ["app.yaml"]
  wait      = false
  restart_on_change {}
}
resource "terraform_data" "earlier" { input = "first" }
resource "kubernetes_manifest" "settings" {
  cluster = local.east
  manifest = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = "settings", namespace = "rolling" }
    data       = { value = terraform_data.earlier.output, id = terraform_data.earlier.id }
  }
}
resource "kubernetes_manifest" "login" {
  cluster = local.east
  manifest = {
    apiVersion = "v1"
    kind       = "Secret"
    metadata   = { name = "login", namespace = "rolling" }
    stringData = { password = var.password }
  }
}
"#;

const APP: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: 0
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
      - {name: app, image: app, envFrom: [configMapRef: {name: settings}, secretRef: {name: login}]}
";

#[test]
fn a_workload_rolls_once_for_each_change_in_another_block() {
    let mut project = fleet(BLOCKS, &["rolling"]);
    project
        .env("TF_VAR_password", "canary-one")
        .write("app.yaml", APP);
    let generation = || {
        on_each("/apis/apps/v1/namespaces/rolling/deployments/app")[1]["metadata"]["generation"]
            .take()
    };
    project.apply();
    project.assert_in_sync();

    project.edit("main.tf", "first", "second").apply();
    project.assert_in_sync();
    assert_eq!(generation(), 2);

    project.env("TF_VAR_password", "canary-two");
    project
        .run(&["plan", "-out=saved"])
        .success()
        .says("Its pods restart");
    project.run(&["apply", "saved"]).success();
    project.assert_in_sync();
    assert_eq!(generation(), 3);
}

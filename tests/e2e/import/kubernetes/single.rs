//! One object by its id, and the Kubernetes objects of a Terraform state.

use groundplan_lab::program;
use serde_json::json;

use super::{EMPTY_PLAN, SETTINGS, Site, WEB};

const PLUGIN: &str = "terraform-provider-kubernetes_v3.1.0";
const MANIFESTS: &str = r#"
provider "kubernetes" {}
resource "kubernetes_manifest" "settings" {
  for_each = toset(["same", "pending"])
  manifest = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = each.key, namespace = "NAMESPACE" }
    data       = merge({ colour = "green" }, each.key == "pending" ? { extra = "1" } : {})
  }
}
"#;
const TYPED: &str = r#"
resource "kubernetes_service_v1" "web" {
  metadata {
    name      = "web"
    namespace = "NAMESPACE"
  }
  spec {
    port { port = 80 }
  }
}
"#;

impl Site {
    fn id(&self, api_version: &str, kind: &str, name: &str) -> String {
        format!("apiVersion={api_version},kind={kind},namespace={},name={name}", self.namespace)
    }
}

#[test]
fn an_object_is_imported_by_id_and_its_block_is_written() {
    let site = Site::new();
    site.send("apply", &[WEB, SETTINGS]);
    let import = |id: &str| site.run(&["import", "kubernetes_manifest.web", id]);
    import("shop/web").failure().says("apiVersion=apps/v1,kind=Deployment");
    import(&site.id("apps/v1", "Deployment", "other")).failure().says("has no Deployment");
    import(&site.id("apps/v1", "Deployment", "web")).success().says(EMPTY_PLAN);
    let block = site.read("imported.tf");
    assert!(block.contains("\"shop:4\"") && !block.contains("dnsPolicy"), "{block}");

    let id = site.id("v1", "ConfigMap", "settings");
    site.write("main.tf", format!("import {{\n  to = kubernetes_manifest.settings\n  id = {id:?}\n}}\n"));
    site.run(&["plan", "-generate-config-out=new.tf"]).success().says("1 to import, 0 to add, 0 to change");
    site.apply();
    site.assert_in_sync();
    site.assert_only_reads();
}

#[test]
fn the_next_plan_shows_where_a_block_differs_from_its_object() {
    let site = Site::new();
    site.send("create", &[SETTINGS]).write(
        "main.tf",
        format!(
            "resource \"kubernetes_manifest\" \"settings\" {{
               manifest = {{ apiVersion = \"v1\", kind = \"ConfigMap\", data = {{ colour = \"red\" }},
                            metadata = {{ name = \"settings\", namespace = {:?} }} }}
             }}",
            site.namespace
        ),
    );
    let import =
        |name| site.run(&["import", "kubernetes_manifest.settings", &site.id("v1", "ConfigMap", name)]);
    import("other").failure().says("Make the two agree");
    import("settings").success().says("to review 1 change");
    assert_eq!(site.live("configmaps/settings")["data"]["colour"], "green");
    site.apply().says("\"green\" -> \"red\"");
    site.assert_in_sync();
}

#[test]
fn a_state_that_tofu_wrote_is_taken_over_with_its_typed_resources() {
    let mut site = Site::new();
    let directory = site.path("plugins/registry.opentofu.org/hashicorp/kubernetes/3.1.0/linux_amd64");
    std::fs::create_dir_all(&directory).unwrap();
    std::os::unix::fs::symlink(program(PLUGIN), directory.join(PLUGIN)).unwrap();
    site.write("main.tf", MANIFESTS.replace("NAMESPACE", &site.namespace));
    site.write("typed.tf", TYPED.replace("NAMESPACE", &site.namespace));
    let [theirs, ours] = ["tofu", &site.namespace].map(|user| site.cluster.admin_kubeconfig_for(user));
    site.env("KUBE_CONFIG_PATH", theirs).tofu(&["init", "-plugin-dir=plugins"]).success();
    site.tofu(&["apply", "-auto-approve", "-no-color"]).success().says("3 added");

    site.env("KUBE_CONFIG_PATH", ours).remove("typed.tf");
    site.run(&["import", "terraform", "-auto-approve"]).success().says("3 objects imported").says(EMPTY_PLAN);
    assert!(site.read(&site.file("service-web")).ends_with("spec:\n  ports:\n  - port: 80\n"));
    site.assert_in_sync();
    site.assert_only_reads();

    // Again, with an edit that Terraform never applied.
    site.remove(".groundplan").remove("kubernetes").remove("kubernetes.tf").edit(
        "main.tf",
        "extra = \"1\"",
        "",
    );
    site.run(&["import", "terraform", "-auto-approve"]).success().says("to review 1 change");
    site.apply().says("0 to add, 1 to change, 0 to destroy");
    assert_eq!(site.live("configmaps/pending")["data"], json!({"colour": "green"}));
    site.assert_in_sync();
}

//! Kustomizations, downloads and `groundplan render`.

use groundplan_lab::{HttpServer, Response};

use super::{config_map, decoded, exists_on_each, fleet, on_each, sha256_of};

#[test]
fn a_kustomize_overlay_converges_and_its_saved_plan_holds_no_secret() {
    let project = fleet(
        "resource \"kubernetes_bundle\" \"shop\" {\nclusters = [local.east]\n\
         kustomize = \"overlay\"\n}\n",
        &["kustomized"],
    );
    project.write("base/kustomization.yaml", "resources: [settings.yaml]");
    project.write("base/settings.yaml", config_map("settings", "base"));
    project
        .write("overlay/password", "kustomized-password")
        .write(
            "overlay/kustomization.yaml",
            "resources: [../base]\nnamespace: kustomized\nnamePrefix: east-\n\
         patches: [{target: {name: settings}, patch: '- {op: replace, path: /data/value, \
         value: overlay}'}]\n\
         secretGenerator: [{name: login, files: [password], \
         options: {disableNameSuffixHash: true}}]\n",
        );
    project
        .run(&["plan", "-out=saved"])
        .success()
        .says("east/ConfigMap/kustomized/east-settings")
        .says("(from base/settings.yaml)")
        .says("(from overlay/kustomization.yaml)");
    project.assert_only_these_hold("kustomized-password", &["overlay/password"]);

    project.write("overlay/password", "another-password");
    project
        .run(&["apply", "saved"])
        .failure()
        .says("A secret has changed");
    project.write("overlay/password", "kustomized-password");
    project.edit(
        "overlay/kustomization.yaml",
        "value: overlay",
        "value: unreviewed",
    );
    project.run(&["apply", "saved"]).success();
    assert_eq!(
        on_each("/api/v1/namespaces/kustomized/configmaps/east-settings")[1]["data"]["value"],
        "overlay"
    );
    let login = &on_each("/api/v1/namespaces/kustomized/secrets/east-login")[1];
    assert_eq!(decoded(&login["data"]["password"]), "kustomized-password");
    project
        .edit(
            "overlay/kustomization.yaml",
            "value: unreviewed",
            "value: overlay",
        )
        .assert_in_sync();

    project.remove("base/settings.yaml");
    project
        .run(&["plan"])
        .failure()
        .says("kustomize build")
        .says("settings.yaml");
}

#[test]
fn a_download_must_match_its_digest_and_is_not_fetched_again_at_apply() {
    let manifest = config_map("settings", "downloaded");
    let served = manifest.clone();
    let server = HttpServer::start(move |request| match &*request.path {
        "/release.yaml" => Response::new(200, served.clone()),
        _ => Response::new(404, "nothing"),
    });
    let mut project = fleet("", &["downloaded"]);
    let digest = sha256_of(project.write("copy", manifest), "copy");
    let wrong = "0".repeat(64);
    let configuration = r#"
resource "terraform_data" "context" { input = "west" }
resource "kubernetes_bundle" "shop" {
  clusters  = [{ name = "late", context = terraform_data.context.output }]
  namespace = "downloaded"
  download {
    url    = "SERVER/missing.yaml"
    sha256 = "DIGEST"
  }
}
"#;
    project.write(
        "main.tf",
        configuration
            .replace("SERVER", &server.url())
            .replace("DIGEST", &wrong),
    );
    project.run(&["plan"]).failure().says("HTTP 404");
    project
        .edit("main.tf", "missing", "release")
        .run(&["plan"])
        .failure()
        .says("does not match")
        .says(&digest);
    project
        .edit("main.tf", &wrong, &digest)
        .run(&["plan", "-out=saved"])
        .success();
    let fetched = server.requests().len();
    project.run(&["apply", "saved"]).success();
    assert_eq!(server.requests().len(), fetched);
    assert_eq!(
        exists_on_each("/api/v1/namespaces/downloaded/configmaps/settings"),
        [false, false, true]
    );
    project.assert_in_sync();

    project.edit(
        "main.tf",
        "  download {",
        "  kustomize = \".\"\n  download {",
    );
    project
        .env("PATH", "")
        .run(&["plan"])
        .failure()
        .says("kustomize, which is not on PATH");
}

#[test]
fn render_prints_what_each_context_of_a_kubeconfig_gets() {
    let project = fleet(
        r#"
data "kubernetes_clusters" "some" {
  contexts = ["*st"]
  labels   = { west = { size = "small" } }
}
resource "kubernetes_bundle" "shop" {
  clusters  = data.kubernetes_clusters.some.clusters
  paths     = ["shop.yaml"]
  namespace = "rendered"
  override {
    cluster_labels = { region = "west", size = "small" }
    target         = { kind = "ConfigMap" }
    patch          = { data = { value = "small" } }
  }
}
"#,
        &[],
    );
    let secret = "---\n\
         {apiVersion: v1, kind: Secret, metadata: {name: login}, \
         stringData: {key: not-to-be-shown}}";
    project.write("shop.yaml", config_map("settings", "plain") + secret);
    project
        .run(&["render"])
        .success()
        .says("# cluster east")
        .says("value: plain")
        .never_says("canary");
    let west = project
        .run(&["render", "-cluster=west", "kubernetes_bundle.shop"])
        .success();
    assert_eq!(
        west.stdout,
        r#"---
# cluster west: kubernetes_bundle.shop.object["west/ConfigMap/rendered/settings"]
apiVersion: v1
data:
  value: small
kind: ConfigMap
metadata:
  name: settings
  namespace: rendered
---
# cluster west: kubernetes_bundle.shop.object["west/Secret/rendered/login"]
apiVersion: v1
data:
  key: "(sensitive value)"
kind: Secret
metadata:
  name: login
  namespace: rendered
"#
    );
    project
        .run(&["render", "-cluster=wets"])
        .failure()
        .says("Did you mean \"west\"");
    project
        .edit("main.tf", "*st", "north")
        .run(&["render"])
        .failure()
        .says("No context");
}

//! Helm charts in a bundle.

mod hooks;
mod parity;
mod random;
mod rollbacks;

use groundplan_lab::{Gitea, HttpServer, Response};

use super::{decoded, exists_on_each, fleet, on_each, sha256_of};
use crate::harness::{Project, Run};

/// A bundle on `east` with the chart in the folder `chart`, which has only its `Chart.yaml`.
fn with_chart(namespace: &str, arguments: &str) -> Project {
    let configuration = format!(
        "resource \"kubernetes_bundle\" \"shop\" {{\nclusters = [local.east]\n\
         namespace = \"{namespace}\"\nchart {{\nrelease = \"shop\"\npath = \"chart\"\n\
         {arguments}\n}}\n}}\n"
    );
    let project = fleet(&configuration, &[namespace]);
    project.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: shop, version: 1.2.3}",
    );
    project
}

fn template(kind: &str, name: &str, annotations: &str, rest: &str) -> String {
    let version = if kind == "Job" { "batch/v1" } else { "v1" };
    format!(
        "---\napiVersion: {version}\nkind: {kind}\n\
         metadata:\n  name: {name}\n  annotations: {{{annotations}}}\n{rest}\n"
    )
}

const GADGETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.charts.example.com}
spec:
  group: charts.example.com
  scope: Namespaced
  names: {plural: gadgets, kind: Gadget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";
const FACTS: &str = r#"data:
  minor: {{ .Capabilities.KubeVersion.Minor | quote }}
  apis: '{{ range list "apps/v1/Deployment" "charts.example.com/v1/Gadget" "no/v1" }}{{ $.Capabilities.APIVersions.Has . }} {{ end }}'
  values: {{ .Values.first }} {{ .Values.second }} {{ .Release.Namespace }}
  login: {{ printf "admin:%s" .Values.token | b64enc }}
  text: |
    a line"#;

#[test]
fn a_chart_is_rendered_for_its_cluster_and_converges() {
    let values = "values_files = [\"a,b.yaml\"]\n\
         values = { second = \"block\", token = var.token, \
         password = \"written-password\" }";
    let mut project = with_chart("charted", values);
    project
        .env("TF_VAR_token", "sensitive-token")
        .write("token.tf", "variable \"token\" { sensitive = true }");
    project
        .write("a,b.yaml", "{first: file, second: file}")
        .write("chart/crds/gadgets.yaml", GADGETS);
    let templates = [
        template("ConfigMap", "facts", "", FACTS),
        template(
            "Secret",
            "login",
            "",
            "stringData: {password: {{ .Values.password }} }",
        ),
        template("ConfigMap", "kept", "helm.sh/resource-policy: keep", ""),
    ];
    project.write("chart/templates/all.yaml", templates.concat());
    project
        .run(&["plan", "-out=saved"])
        .success()
        .never_says("Warning");
    project.run(&["apply", "saved"]).success().says("4 added");
    let facts = on_each("/api/v1/namespaces/charted/configmaps/facts")[1]["data"].clone();
    assert_eq!(
        ["minor", "apis", "values", "text"].map(|key| &facts[key]),
        ["34", "true true false ", "file block charted", "a line\n"]
    );
    assert_eq!(decoded(&facts["login"]), "admin:sensitive-token");
    project.assert_no_file_holds("sensitive-token");
    project.assert_only_these_hold("written-password", &["main.tf"]);
    project.assert_in_sync();

    project.write(
        "chart/templates/broken.yaml",
        "{{ fail (printf \"bad %s\" .Values.token) }}",
    );
    project
        .run(&["plan"])
        .failure()
        .says("broken.yaml")
        .never_says("sensitive-token");
    project.remove("chart/templates/broken.yaml").destroy();
    let left = [
        "/api/v1/namespaces/charted/configmaps/facts",
        "/api/v1/namespaces/charted/configmaps/kept",
        "/apis/charts.example.com/v1",
    ];
    assert_eq!(
        left.map(|path| exists_on_each(path)[1]),
        [false, true, true]
    );
}

#[test]
fn a_hook_with_the_keep_policy_outlives_its_bundle() {
    let project = with_chart("kept-hook", "");
    let templates = [
        template(
            "Secret",
            "key",
            "helm.sh/hook: pre-install, helm.sh/resource-policy: Keep",
            "",
        ),
        template("Secret", "other", "helm.sh/hook: pre-install", ""),
    ];
    project
        .write("chart/templates/all.yaml", templates.concat())
        .apply();
    project.assert_in_sync();
    project.destroy();
    let exists = |name| exists_on_each(&format!("/api/v1/namespaces/kept-hook/secrets/{name}"))[1];
    assert_eq!(["key", "other"].map(exists), [true, false]);
}

#[test]
fn a_values_file_is_searched_for_ciphertext() {
    let project = with_chart("valued", "values_files = [\"values.yaml\"]");
    let login = template(
        "Secret",
        "login",
        "",
        "data: {key: {{ tpl .Values.key . | b64enc }} }",
    );
    project.write("chart/templates/all.yaml", login);
    project.write(
        "values.yaml",
        "key: ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]",
    );
    project
        .run(&["plan"])
        .failure()
        .says("values.yaml is encrypted");
    project
        .write("values.yaml", "key: '{{ randAlphaNum 20 }}'")
        .plan()
        .says("known only after apply");
}

#[test]
fn a_url_with_a_token_in_it_is_refused() {
    let project = Project::with(&format!(
        r#"
resource "kubernetes_bundle" "shop" {{
  namespace = "shop"
  chart {{
    release    = "shop"
    repository = "https://token@charts.invalid"
    name       = "shop"
    version    = "1.2.3"
  }}
  download {{
    url    = "https://token@files.invalid/all.yaml"
    sha256 = "{}"
  }}
}}
"#,
        "0".repeat(64)
    ));
    project
        .run(&["validate"])
        .failure()
        .says("Invalid chart")
        .says("Invalid URL");
}

#[test]
fn charts_come_from_a_repository_or_a_registry_by_exact_version() {
    let project = with_chart("pulled", "");
    project.write(
        "chart/templates/all.yaml",
        template("ConfigMap", "pulled", "", "data: {a: {{ .Chart.Name }} }"),
    );
    let helm = |arguments: &[&str]| Run::of(&mut project.tool("helm", arguments)).success();
    helm(&["package", "chart", "--destination=site"]);
    helm(&["repo", "index", "site"]);
    let site = project.path("site");
    let server = HttpServer::start(move |request| {
        Response::new(200, std::fs::read(site.join(&request.path[1..])).unwrap())
    });
    let remote = format!(
        "repository = \"{}\"\nname = \"shop\"\nversion = \"~1.2\"",
        server.url()
    );
    project
        .remove("chart")
        .edit("main.tf", "path = \"chart\"", &remote);
    project.run(&["plan"]).failure().says("version is exact");
    project.edit("main.tf", "~1.2", "1.2.3").apply();
    assert_eq!(
        on_each("/api/v1/namespaces/pulled/configmaps/pulled")[1]["data"]["a"],
        "shop"
    );

    let gitea = Gitea::start();
    let host = gitea.url().trim_start_matches("http://");
    let login = [
        "registry",
        "login",
        host,
        "--plain-http",
        "--username",
        gitea.user(),
        "--password-stdin",
    ];
    Run::with_input(&mut project.tool("helm", &login), gitea.token()).success();
    let registry = format!("oci://{host}/{}", gitea.user());
    helm(&["push", "site/shop-1.2.3.tgz", &registry, "--plain-http"]);
    let digest = sha256_of(&project, "site/shop-1.2.3.tgz");
    project.edit("main.tf", &server.url(), &registry);
    project
        .edit(
            "main.tf",
            "release =",
            &format!("plain_http = true\nsha256 = \"{digest}\"\nrelease ="),
        )
        .assert_in_sync();
    project
        .edit("main.tf", &digest, &"0".repeat(64))
        .run(&["plan"])
        .failure()
        .says("does not match its digest");
}

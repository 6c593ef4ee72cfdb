//! `import helm`, from a release that the real Helm installed.

use groundplan_lab::{HttpServer, Response};

use super::Stage;
use crate::harness::{Project, Run};

pub const CANARY: &str = "canary-among-helm-values";
const TEMPLATE: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-settings}
data: {colour: {{ .Values.colour | quote }}, size: {{ .Values.size | quote }}}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}-login}
stringData: {url: 'pg://{{ .Values.db.login }}@db', salt: {{ randAlphaNum 12 | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-once
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}
";

/// Installs the release `shop`, with a user whose kubeconfig is not the project's.
pub fn install(
    project: &Project,
    kubeconfig: &std::path::Path,
    namespace: &str,
) -> impl Fn(&[&str]) -> Run {
    project.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: shop\nversion: 1.2.3\n",
    );
    project
        .write("chart/values.yaml", "colour: red\nsize: 1\n")
        .write("chart/templates/all.yaml", TEMPLATE);
    let helm = move |words: &[&str]| {
        Run::of(
            project
                .tool("helm", words)
                .args(["--namespace", namespace])
                .env("KUBECONFIG", kubeconfig),
        )
    };
    helm(&[
        "install",
        "shop",
        "./chart",
        "--set",
        &format!("colour=green,db.login={CANARY}"),
    ])
    .success();
    helm
}

#[test]
fn a_chart_comes_from_its_repository_at_the_version_of_the_release() {
    let mut stage = Stage::bare();
    let helm = install(&stage, stage.cluster.kubeconfig(), &stage.namespace);
    helm(&["package", "chart", "--destination=served"]).success();
    stage.edit("chart/Chart.yaml", "1.2.3", "2.0.0");
    helm(&["package", "chart", "--destination=served"]).success();
    helm(&["repo", "index", "served"]).success();
    drop(helm);
    let folder = stage.path("served");
    let namespace = stage.namespace.clone();
    let repository = HttpServer::start(move |request| {
        let file = std::fs::read(folder.join(request.path.trim_start_matches('/')));
        file.map_or_else(
            |_| Response::new(404, ""),
            |bytes| Response::new(200, bytes),
        )
    });
    stage.env(&format!("TF_VAR_helm_{namespace}_shop_db_login"), CANARY);
    let import = |flags: &[&str]| {
        stage.run(
            &[
                &[
                    "import",
                    "helm",
                    "shop",
                    "-input=false",
                    "-namespace",
                    &namespace,
                ],
                flags,
            ]
            .concat(),
        )
    };
    import(&["-chart=chart"])
        .failure()
        .says("The release is of shop 1.2.3, but chart holds shop 2.0.0");
    let with_password = repository.url().replace("//", "//ops:hunter2@");
    import(&["-repository", &with_password])
        .failure()
        .says("no user, password")
        .never_says("hunter2");

    import(&["-repository", &repository.url(), "-auto-approve"])
        .success()
        .says("to review 1 change");
    assert!(stage.read("shop.tf").contains("\"1.2.3\""));
    stage.apply().says("1 to add, 0 to change, 0 to destroy");
    stage.assert_in_sync();
}

#[test]
fn a_release_becomes_a_bundle_and_the_first_apply_retires_it() {
    let mut stage = Stage::bare();
    let namespace = stage.namespace.clone();
    let kubeconfig = stage.cluster.kubeconfig();
    let import = [
        "import",
        "helm",
        "shop",
        "-auto-approve",
        "-input=false",
        "-namespace",
        &namespace,
        "-chart=./chart",
    ];
    stage.run(&import).failure().says("has no release shop");
    install(&stage, kubeconfig, &namespace)(&[
        "upgrade",
        "shop",
        "./chart",
        "--reuse-values",
        "--set=size=2",
    ])
    .success();
    let login = stage.live("secrets/shop-login")["data"].take();
    let run = stage
        .run(&import)
        .success()
        .says("2 objects imported")
        .says("to review 1 change");
    run.says("kubernetes_helm_retirement")
        .says("TF_VAR_shop_db_login")
        .never_says(CANARY);
    stage.env("TF_VAR_shop_db_login", CANARY);
    stage.run(&import).success().says("Nothing to import.");
    stage.assert_only_reads();

    stage
        .apply()
        .says("1 to add, 0 to change, 0 to destroy")
        .says("helm uninstall");
    stage.assert_in_sync();
    Run::of(&mut stage.tool("helm", &["uninstall", "shop", "--namespace", &namespace]))
        .failure()
        .says("not found");

    stage
        .edit("releases/shop/values.yaml", "green", "blue")
        .apply()
        .says("0 to add, 1 to change, 0 to destroy");
    assert_eq!(
        stage.live("configmaps/shop-settings")["data"],
        serde_json::json!({"colour": "blue", "size": "2"})
    );
    assert_eq!(stage.live("secrets/shop-login")["data"], login);
    stage.assert_in_sync();
    stage.assert_no_file_holds(CANARY);
}

const APP: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: 0
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      hostNetwork: false
      containers: [{name: app, image: app, resources: {limits: {}}, env: {{ toJson .Values.env }} }]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: {{ .Values.colour }}, revision: "{{ .Release.Revision }}"}
---
apiVersion: v1
kind: Pod
metadata:
  name: test-{{ randAlpha 5 | lower }}
  annotations: {helm.sh/hook: test}
spec: {containers: [{name: test, image: test}]}
"#;

#[test]
fn one_command_takes_a_namespace_with_its_release_and_the_chart_that_helm_stored() {
    let mut stage = Stage::bare();
    let namespace = format!("{}-own", stage.namespace);
    let cluster = stage.cluster;
    stage
        .write(
            "source/Chart.yaml",
            "apiVersion: v2\nname: app\nversion: 1.0.0\n",
        )
        .write("source/templates/all.yaml", APP);
    let values = format!("--set=colour=green,env[0].name=API_TOKEN,env[0].value={CANARY}");
    let install = [
        "install",
        "app",
        "./source",
        "--create-namespace",
        "-n",
        &namespace,
        &values,
    ];
    Run::of(
        stage
            .tool("helm", &install)
            .env("KUBECONFIG", cluster.kubeconfig()),
    )
    .success();
    stage.remove("source");
    let kubectl = |words: &[&str]| {
        cluster
            .kubectl(&[words, &["-n", &namespace]].concat())
            .success()
    };
    kubectl(&[
        "patch",
        "configmap",
        "settings",
        "-p",
        r#"{"data":{"colour":"hotfix"}}"#,
    ]);
    kubectl(&[
        "create",
        "deployment",
        "plain",
        "--image=plain",
        "--replicas=0",
    ]);
    kubectl(&[
        "set",
        "env",
        "deployment/plain",
        &format!("DB_PASSWORD=${CANARY}"),
        "MODE=a",
    ]);

    stage
        .run(&[
            "import",
            "kubernetes",
            "-namespace",
            &namespace,
            "-auto-approve",
            "-input=false",
        ])
        .success()
        .says("4 objects imported")
        .says("settings, by kubectl-patch: data.colour")
        .says("DB_PASSWORD of Deployment");
    assert_eq!(stage.read("releases/app/values.yaml"), "colour: green\n");
    assert_eq!(stage.read("releases/app/chart/templates/all.yaml"), APP);
    assert!(stage.read("app.tf").contains("value = var.app_env_0_value"));
    assert!(stage.read("providers.tf").contains("config_context"));
    assert_eq!(stage.read(".gitignore"), ".groundplan/\n");

    stage.env("TF_VAR_app_env_0_value", CANARY);
    stage.env("TF_VAR_plain_db_password", format!("${CANARY}"));
    stage
        .apply()
        .says("1 to add, 1 to change, 0 to destroy")
        .never_says("Warning");
    stage.assert_in_sync();
    stage.edit("releases/app/values.yaml", "green", "blue");
    stage.edit(
        &format!("kubernetes/{namespace}/deployment-plain.yaml"),
        "image: plain",
        "image: other",
    );
    stage.apply();
    kubectl(&["get", "configmap", "settings", "-o=jsonpath={.data}"])
        .says(r#""blue","revision":"2""#);
    kubectl(&["get", "deployment", "plain", "-o=yaml"]).says(CANARY);
    stage.assert_in_sync();
    stage.assert_no_file_holds(CANARY);
}

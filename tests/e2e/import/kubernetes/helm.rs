//! `import helm`, from a release that the real Helm installed.

use super::Site;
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
pub fn install(project: &Project, kubeconfig: &std::path::Path, namespace: &str) -> impl Fn(&[&str]) -> Run {
    project.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.2.3\n");
    project.write("chart/values.yaml", "colour: red\nsize: 1\n").write("chart/templates/all.yaml", TEMPLATE);
    let helm = move |words: &[&str]| {
        Run::of(project.tool("helm", words).args(["--namespace", namespace]).env("KUBECONFIG", kubeconfig))
    };
    helm(&["install", "shop", "./chart", "--set", &format!("colour=green,db.login={CANARY}")]).success();
    helm
}

#[test]
fn a_release_becomes_a_bundle_and_the_first_apply_retires_it() {
    let mut site = Site::new();
    let (namespace, kubeconfig) = (site.namespace.clone(), site.cluster.kubeconfig());
    let variable = format!("TF_VAR_helm_{namespace}_shop_db_login");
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
    site.run(&import).failure().says("has no release shop");
    install(&site, kubeconfig, &namespace)(&["upgrade", "shop", "./chart", "--reuse-values", "--set=size=2"])
        .success();
    site.run(&import[..7]).failure().says("shop 1.2.3").says("-repository");
    site.run(&import).failure().says(&variable).never_says(CANARY);

    let login = site.live("secrets/shop-login")["data"].take();
    site.env(&variable, CANARY);
    let run = site.run(&import).success().says("2 objects imported").says("to review 1 change");
    run.says("kubernetes_helm_retirement").never_says(CANARY);
    site.run(&import).success().says("Nothing to import.");
    site.assert_only_reads();

    site.apply().says("1 to add, 0 to change, 0 to destroy").says("helm uninstall");
    site.assert_in_sync();
    Run::of(&mut site.tool("helm", &["uninstall", "shop", "--namespace", &namespace]))
        .failure()
        .says("not found");

    site.edit("helm.tf", "green", "blue").apply().says("0 to add, 1 to change, 0 to destroy");
    assert_eq!(
        site.live("configmaps/shop-settings")["data"],
        serde_json::json!({"colour": "blue", "size": "2"})
    );
    assert_eq!(site.live("secrets/shop-login")["data"], login);
    site.assert_in_sync();
    site.assert_no_file_holds(CANARY);
}

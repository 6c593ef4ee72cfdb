//! Rollbacks and hotfixes of charts, whose hooks must not run again.

use serde_json::json;

use super::super::{clusters, on_each};
use super::hooks::{POD, apply};
use super::{template, with_chart};

#[test]
fn a_release_returns_without_its_chart_and_runs_no_hook_until_it_is_mended() {
    let mut project = with_chart(
        "returned",
        "values = { version = \"v1\", password = var.password }",
    );
    let templates = [
        template(
            "ConfigMap",
            "release",
            "",
            "data: {is: '{{ .Values.version }} {{ .Release.Revision }}' }",
        ),
        template(
            "Secret",
            "login",
            "",
            "stringData: {given: {{ .Values.password }}, drawn: {{ randAlpha 16 }} }",
        ),
        template(
            "Job",
            "migrate",
            "helm.sh/hook: 'pre-install,pre-upgrade'",
            POD,
        ),
        template(
            "Job",
            "after-{{ .Release.Revision }}",
            "helm.sh/hook: post-upgrade",
            POD,
        ),
    ]
    .concat();
    project.env("TF_VAR_password", "the-password");
    project.write("variables.tf", "variable \"password\" { sensitive = true }");
    project.write("chart/templates/all.yaml", &templates);
    let live =
        |object: &str| on_each(&format!("/api/v1/namespaces/returned/{object}"))[1]["data"].clone();
    apply(&project, "returned", "").0.success();
    let login = live("secrets/login");
    project.edit("main.tf", "v1", "v2");
    apply(&project, "returned", "").0.success();

    project.remove("chart/templates/all.yaml");
    project
        .roll_back()
        .says("It ran as a hook")
        .says("0 added, 1 changed, 0 destroyed");
    assert_eq!(live("configmaps/release")["is"], "v1 1");
    project
        .write("chart/templates/all.yaml", &templates)
        .assert_in_sync();
    let (run, ran) = apply(&project, "returned", "");
    run.success();
    assert_eq!(ran, [""; 0]);
    project.assert_no_file_holds("the-password");

    project.edit("main.tf", "v2", "v3");
    let (run, ran) = apply(&project, "returned", "");
    run.success();
    assert_eq!(ran.len(), 2, "{ran:?}");
    assert_eq!(live("configmaps/release")["is"], "v3 4");
    assert_eq!(live("secrets/login")["given"], login["given"]);
    assert_eq!(project.held(), [""; 0]);
    project.assert_in_sync();

    // Reverting the change in the configuration finds all as it wants it.
    project.edit("main.tf", "v3", "v4");
    apply(&project, "returned", "").0.success();
    project.roll_back();
    project.edit("main.tf", "v4", "v3").assert_in_sync();
    project.apply();
    assert_eq!(project.held(), [""; 0]);
}

#[test]
fn a_hotfix_becomes_an_override_for_its_own_cluster_and_no_shared_file_is_changed() {
    let project = with_chart("hotfixed", "");
    project.edit(
        "main.tf",
        "[local.east]",
        "[local.east, local.west]\npaths = [\"plain.yaml\"]",
    );
    project.write(
        "chart/templates/all.yaml",
        template("ConfigMap", "charted", "", "data: {a: '1', b: '1'}"),
    );
    let plain = template("ConfigMap", "plain", "", "data: {a: '1'}");
    project.write("plain.yaml", &plain).apply();
    for name in ["charted", "plain"] {
        let path =
            format!("/api/v1/namespaces/hotfixed/configmaps/{name}?fieldManager=kubectl-edit");
        clusters()[1]
            .api("PATCH", &path, &json!({"data": {"a": "2", "b": null}}))
            .success();
    }

    project
        .run(&["drift", "-write"])
        .success()
        .says("written to main.tf")
        .says("plain.yaml serves");
    assert_eq!(project.read("plain.yaml"), plain);
    project.apply().says("1 changed");
    let charted = on_each("/api/v1/namespaces/hotfixed/configmaps/charted");
    assert_eq!(
        [&charted[1]["data"], &charted[2]["data"]],
        [&json!({"a": "2"}), &json!({"a": "1", "b": "1"})]
    );
    project.assert_in_sync();
}

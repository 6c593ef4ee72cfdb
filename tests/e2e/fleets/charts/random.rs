//! Charts whose output is random, or rests on what they look up.

use serde_json::{Value as Json, json};

use super::super::{clusters, decoded, on_each, sha256_of};
use super::{template, with_chart};

fn live(namespace: &str, object: &str) -> Json {
    on_each(&format!("/api/v1/namespaces/{namespace}/{object}"))[1].take()
}

#[test]
fn random_values_stand_until_an_upgrade_which_says_so_or_keeps_them() {
    let project = with_chart("random", "");
    let templates = [
        "{{ $new := tpl (.Files.Get \"password\") . }}\n".to_owned(),
        template("Secret", "login", "", "stringData: {password: {{ $new }} }"),
        template(
            "Secret",
            "once",
            "helm.sh/hook: pre-install",
            "stringData: {key: {{ randAlpha 9 }} }",
        ),
        template(
            "ConfigMap",
            "sum",
            "",
            "data: {sum: {{ sha256sum $new | quote }}, at: {{ now | quote }} }",
        ),
    ];
    project.write("chart/templates/all.yaml", templates.concat());
    project.write("chart/password", "{{ randAlpha 20 }}");
    project.edit("main.tf", "[local.east]", "[local.east, local.west]");
    project
        .run(&["plan", "-out=saved"])
        .success()
        .never_says("Warning");
    project.run(&["apply", "saved"]).success();
    let passwords = || {
        let [_, east, west] = on_each("/api/v1/namespaces/random/secrets/login");
        [east, west].map(|login| decoded(&login["data"]["password"]))
    };
    let (drawn, once) = (passwords(), live("random", "secrets/once")["data"].take());
    assert_ne!(drawn[0], drawn[1]);
    project.assert_no_file_holds(&drawn[0]);
    let sum = || live("random", "configmaps/sum")["data"]["sum"].take();
    assert_eq!(sum(), sha256_of(project.write("drawn", &drawn[0]), "drawn"));
    let saved_otherwise = templates.concat().trim_end().replace('\n', "\r\n");
    project.write(
        "chart/templates/all.yaml",
        format!("\u{feff}{saved_otherwise}"),
    );
    // An empty plan does not even need Helm.
    let mut without_helm = project.command(&["plan", "-detailed-exitcode"]);
    crate::harness::Run::of(without_helm.env("PATH", "/nowhere")).success();

    project.edit(
        "chart/templates/all.yaml",
        "name: login",
        "name: login\r\n  labels: {new: label}",
    );
    let plan = project.plan();
    assert!(
        plan.stdout
            .trim_start()
            .starts_with("This plan draws new passwords"),
        "{}",
        plan.stdout
    );
    project.edit(
        "main.tf",
        "release =",
        "keep_random_values = true\nallow_lookup = true\nrelease =",
    );
    project
        .run(&["plan", "-out=saved"])
        .success()
        .never_says("draws");
    project.run(&["apply", "saved"]).success().says("2 changed");
    assert_eq!(passwords(), drawn);

    project.edit("main.tf", "keep_random_values = true", "");
    project.edit("chart/Chart.yaml", "1.2.3", "1.2.4").apply();
    assert_ne!(passwords()[0], drawn[0]);
    assert_eq!(
        sum(),
        sha256_of(project.write("drawn", &passwords()[0]), "drawn")
    );
    assert_eq!(live("random", "secrets/once")["data"], once);
    project.assert_in_sync();
}

const TOGETHER: &str = r#"
{{- $ca := genCA "shop" 1 }}
apiVersion: v1
kind: Secret
metadata: {name: authority}
data:
  ca.crt: {{ b64enc $ca.Cert }}
  users: {{ htpasswd "admin" .Values.password | b64enc }}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: app}
template:
  spec:
    containers:
    - name: app
      image: app
      env:
      {{- if .Values.more }}
      - {name: FIRST, value: plain}
      {{- end }}
      - {name: TOKEN, value: {{ randAlpha 12 }} }
{{- if .Values.more }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: trust}
data:
  bundle: {{ b64enc $ca.Cert }}
  {{- if .Values.signed }}
  signed: {{ (genSignedCert "app" nil nil 1 $ca).Cert | b64enc }}
  {{- end }}
{{- end }}
"#;

#[test]
fn a_kept_value_follows_its_field_and_stays_with_what_belongs_to_it() {
    let project = with_chart(
        "together",
        "keep_random_values = true\nvalues = { password = \"one\" }",
    );
    project.write("chart/templates/all.yaml", TOGETHER).apply();
    let token = || {
        let variables =
            live("together", "podtemplates/app")["template"]["spec"]["containers"][0]["env"].take();
        variables.as_array().unwrap().last().unwrap().clone()
    };
    let authority = || live("together", "secrets/authority")["data"].take();
    let before = (token(), authority());

    project
        .edit("main.tf", "\"one\"", "\"two\", more = true")
        .apply();
    assert_eq!(token(), before.0);
    assert_eq!(authority()["ca.crt"], before.1["ca.crt"]);
    assert_eq!(
        live("together", "configmaps/trust")["data"]["bundle"],
        before.1["ca.crt"]
    );
    assert_ne!(authority()["users"], before.1["users"]);
    project.assert_in_sync();

    project.edit("main.tf", "more = true", "more = true, signed = true");
    project
        .run(&["plan"])
        .failure()
        .says("data.signed of ConfigMap trust needs a certificate");
}

#[test]
fn a_saved_plan_rests_on_its_lookups_and_holds_no_secret_that_they_read() {
    let project = with_chart("looking", "");
    let secrets = "/api/v1/namespaces/looking/secrets";
    let change = |patch: Json| {
        clusters()[1]
            .api("PATCH", &format!("{secrets}/db"), &patch)
            .success()
    };
    let secret =
        json!({"metadata": {"name": "db"}, "stringData": {"password": "canary-looked-up"}});
    clusters()[1].api("POST", secrets, &secret).success();
    let url = "data: {url: 'pg://{{ (lookup \"v1\" \"Secret\" \"looking\" \"db\").data.password | b64dec | upper }}@db' }";
    project.write(
        "chart/templates/all.yaml",
        template("ConfigMap", "url", "", url),
    );
    let plan = || {
        project
            .run(&["plan", "-out=saved"])
            .success()
            .never_says("CANARY")
    };

    plan();
    change(json!({"stringData": {"password": "canary-rotated"}}));
    project
        .run(&["apply", "saved"])
        .failure()
        .says("Secret looking/db")
        .says("stale");
    plan();
    change(json!({"metadata": {"labels": {"harmless": "yes"}}}));
    project.run(&["apply", "saved"]).success();
    assert_eq!(
        live("looking", "configmaps/url")["data"]["url"],
        "pg://CANARY-ROTATED@db"
    );
    project.assert_no_file_holds("CANARY-ROTATED");
    project.assert_in_sync();
}

//! Life after an import.

use serde_json::json;

use super::{EMPTY_PLAN, Site, WEB};

const PROBE: &str = "        livenessProbe:\n          httpGet:\n            path: /\n            port: 80\n";

#[test]
fn deleted_lines_really_go_whichever_manager_owned_them() {
    let site = Site::new();
    let ways = [
        ("client", "apply"),
        ("server", "apply --server-side"),
        ("helm", "create --field-manager=helm"),
        ("typed", "create --field-manager=HashiCorp"),
        ("flux", "apply --server-side --field-manager=kustomize-controller"),
        ("nobody", "create"),
    ];
    for (name, way) in ways {
        site.send(way, &[&WEB.replace("web", name)]);
    }
    let untracked = json!({"metadata": {"managedFields": [{}]}});
    site.cluster.api("PATCH", &site.url("deployments/nobody"), &untracked).success();
    site.import(&["-kind", "deployments.apps", "-take-from=helm"]).success().says("6 objects imported");

    for (name, _) in ways {
        let file = site.file(&format!("deployment-{name}"));
        site.edit(&file, "        - name: DROP\n          value: b\n", "").edit(&file, PROBE, "");
    }
    site.apply().says("0 to add, 6 to change, 0 to destroy").says("DROP").says("livenessProbe");
    for (name, _) in ways {
        let container =
            &site.live(&format!("deployments/{name}"))["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(container["env"], json!([{"name": "KEEP", "value": "a"}]), "{name}");
        assert!(container["livenessProbe"].is_null(), "{name}: {container}");
    }
    site.assert_in_sync();
}

#[test]
fn a_secret_keeps_its_values_through_an_edit_until_they_are_supplied() {
    const CANARY: &str = "canary-4417-in-a-secret";
    let mut site = Site::new();
    let secret = |name| {
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: {name}, labels: {{tier: old}}}},
              stringData: {{password: {CANARY}, user: ops}}}}"
        )
    };
    site.send("apply", &[&secret("db")]).send("apply --server-side", &[&secret("queue")]);
    let values = site.live("secrets/db")["data"].take();
    site.import(&["-kind", "secret"]).success().says(EMPTY_PLAN).never_says(CANARY);
    assert!(site.read(&site.file("secret-db")).contains("#   password\n"));

    for name in ["secret-db", "secret-queue"] {
        site.edit(&site.file(name), "tier: old", "tier: new");
    }
    site.apply().says("2 to change").never_says(CANARY);
    for live in ["secrets/db", "secrets/queue"].map(|object| site.live(object)) {
        assert_eq!((&live["data"], &live["metadata"]["labels"]), (&values, &json!({"tier": "new"})));
    }
    site.assert_in_sync();

    let supplied = "override {
      target = { kind = \"Secret\", name = \"db\" }
      patch  = { stringData = { password = var.password } }
    }
    paths";
    site.edit("kubernetes.tf", "paths", supplied)
        .write("main.tf", "variable \"password\" { sensitive = true }");
    site.env("TF_VAR_password", "rotated");
    site.apply().says("1 to change");
    assert_eq!(site.live("secrets/db")["data"], json!({"password": "cm90YXRlZA==", "user": values["user"]}));
    site.assert_in_sync();
    site.assert_no_file_holds(CANARY);
}

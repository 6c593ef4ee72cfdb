//! Manifests that no server can try are held to their schemas.

use crate::harness::Project;
use crate::kubernetes::Stage;
use crate::samples::{WEB, WIDGETS};
use crate::tenants::{grant, on_everything};

const BUNDLE: &str = "resource \"kubernetes_bundle\" \"app\" {\n  paths = [\"all.yaml\"]\n  namespace = \"NAMESPACE\"\n  wait = false\n}\n";
const WIDGET: &str =
    "apiVersion: GROUP/v1\nkind: Widget\nmetadata: {name: main}\nspec:\n  sise: 1\n";

#[test]
fn validate_finds_a_misspelt_field_with_no_cluster() {
    let project = Project::with(&BUNDLE.replace("NAMESPACE", "shop"));
    project.write("all.yaml", WEB).run(&["validate"]).success();
    project.edit("all.yaml", "image:", "imagee:");
    project
        .run(&["validate"])
        .failure()
        .says("all.yaml:13")
        .says("Did you mean \"image\"?");
}

#[test]
fn a_reader_gets_errors_from_the_servers_schemas_and_from_planned_crds() {
    let mut stage = Stage::bare();
    for name in ["platform", "app"] {
        stage.write(&format!("{name}/main.tf"), stage.fill(BUNDLE));
    }
    stage.write("app/reads.tf", super::reads("platform"));
    stage
        .write("platform/all.yaml", stage.fill(WIDGETS))
        .write("app/all.yaml", stage.fill(WIDGET));
    let admin = stage.cluster.admin_kubeconfig_for(&stage.namespace);
    let reader = grant(
        stage.cluster,
        &stage.namespace,
        None,
        &on_everything(&["get", "list"]),
    );
    let assert_refused = |stage: &Stage| {
        stage
            .run(&["plan", "-all"])
            .failure()
            .says("all.yaml:5")
            .says("Did you mean \"size\"?");
    };
    stage.env("KUBECONFIG", &reader);
    assert_refused(&stage);

    stage.env("KUBECONFIG", admin);
    stage
        .edit("app/all.yaml", "sise", "size")
        .run(&["apply", "-all", "-auto-approve"])
        .success();
    assert_eq!(
        stage.live(&stage.fill("/apis/GROUP/v1/namespaces/NAMESPACE/widgets/main"))["spec"]["size"],
        1
    );
    stage.env("KUBECONFIG", reader);
    super::assert_all_in_sync(&stage);
    stage.edit("app/all.yaml", "size", "sise");
    assert_refused(&stage);

    stage.write("app/all.yaml", WEB.replace("shop:4", "4"));
    stage
        .run(&["plan", "-all"])
        .failure()
        .says("image has to be a string");
}

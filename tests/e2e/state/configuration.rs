//! Choosing and changing the backend, Terraform's state in the way, encryption, and reading another
//! state.

use groundplan_lab::{Cluster, HttpServer, Minio, Response, Run};
use serde_json::json;

use super::place::Place;
use crate::harness::Project;

on_each_backend!(terraforms_state_is_refused_but_its_outputs_can_be_read);

const ONE: &str = r#"resource "terraform_data" "d" { input = "plain-4417" }"#;

#[test]
fn the_state_moves_through_every_backend_with_its_workspaces_and_history() {
    let project = Project::with(ONE);
    project.apply();
    project.run(&["workspace", "new", "blue"]).success();
    project.apply();
    let s3 = Place::s3();
    let kubernetes = Place::kubernetes();
    for place in [Some(&s3), Some(&kubernetes), Some(&Place::pg()), None] {
        match place {
            Some(place) => project.write("backend.tf", place.block()),
            None => project.remove("backend.tf"),
        };
        for command in ["plan", "init"] {
            project
                .run(&[command])
                .failure()
                .says("Backend configuration changed")
                .says("init -migrate-state");
        }
        project
            .run(&["init", "-migrate-state"])
            .success()
            .says(r#"Moved workspace "blue""#);
        project.assert_in_sync();
        project
            .run(&["state", "history"])
            .success()
            .says("+ terraform_data.d");
    }
    project.run(&["workspace", "select", "default"]).success();
    project.assert_in_sync();
    s3.project(ONE)
        .run(&["plan"])
        .failure()
        .says("The state has moved")
        .says("kubernetes://");
}

#[test]
fn a_migration_overwrites_nothing_and_reconfigure_leaves_the_old_state() {
    let project = Project::with(ONE);
    let taken = Place::s3();
    project.apply();
    taken
        .project(r#"resource "terraform_data" "other" {}"#)
        .apply();
    project.write("backend.tf", taken.block());
    project
        .run(&["init", "-migrate-state"])
        .failure()
        .says("already holds another state");
    project.run(&["init", "-reconfigure"]).success();
    project
        .run(&["state", "list"])
        .success()
        .says("terraform_data.other");
    project
        .remove("backend.tf")
        .run(&["init", "-reconfigure"])
        .success();
    project.assert_in_sync();
}

#[test]
fn a_changed_key_is_noticed_without_any_init() {
    let place = Place::s3();
    let project = place.project(ONE);
    project.apply();
    project.write("backend.tf", place.with(json!({ "key": "typo" })).block());
    project
        .run(&["plan"])
        .failure()
        .says("still tracks objects");
    project.write("backend.tf", place.block()).assert_in_sync();
}

#[test]
fn backend_config_is_remembered_and_its_credentials_are_not_in_clear() {
    let minio = Minio::shared();
    let project = Project::with(ONE);
    project.write(
        "backend.tf",
        "terraform {\n backend \"s3\" { key = \"overridden\" }\n}",
    );
    project
        .run(&["plan"])
        .failure()
        .says(r#""bucket" of the s3 backend is required"#)
        .says("backend.tf");
    let bucket = minio.new_bucket();
    let secret = format!("-backend-config=secret_key={}", minio.secret_key());
    let file = format!(
        "bucket = \"{bucket}\"\r\nendpoints = {{ s3 = \"{}\" }}\r\nkey = \"k\"",
        minio.endpoint()
    );
    project.write("prod.tfbackend", file);
    let access = format!("access_key={}", minio.access_key());
    let flags = [
        "-backend-config=prod.tfbackend",
        "-backend-config",
        &access,
        &secret,
        "-backend-config=use_path_style=true",
    ];
    project
        .run(
            &[
                &["init", "-input=false", "-upgrade", "-lockfile=readonly"],
                &flags[..],
            ]
            .concat(),
        )
        .success();
    project.run(&["init"]).success();
    project.write("empty.tfbackend", "# nothing\n");
    let with_empty = [&["init", "-backend-config=empty.tfbackend"], &flags[..]].concat();
    project
        .run(&with_empty)
        .success()
        .says("empty.tfbackend sets no argument");
    project.apply();
    project.assert_in_sync();
    assert!(
        minio
            .keys(&bucket)
            .iter()
            .all(|key| key.starts_with("k.groundplan/"))
    );
    project.assert_no_file_holds(minio.secret_key());
}

#[test]
fn s3_credentials_come_from_the_environment_a_profile_or_a_metadata_service_that_is_named() {
    let minio = Minio::shared();
    let place = Place::s3().with(json!({ "access_key": null, "secret_key": null }));
    let mut project = place.project(ONE);
    project.run(&["plan"]).failure().says("No credentials");
    for (name, value) in minio.credentials().environment() {
        project.env(name, value);
    }
    project.apply();

    let keys = minio.read_only_credentials();
    let id = &keys.access_key;
    let secret = &keys.secret_key;
    let token = keys.session_token.as_ref().unwrap();
    let profile = format!(
        "[ops]\naws_access_key_id={id}\naws_secret_access_key={secret}\naws_session_token={token}"
    );
    let project = place
        .with(json!({ "profile": "ops", "shared_credentials_files": ["keys"] }))
        .project(ONE);
    project.write("keys", profile).assert_in_sync();

    let answer = json!({
        "AccessKeyId": id,
        "SecretAccessKey": secret,
        "Token": token,
        "Expiration": "2999-01-01T00:00:00Z",
    });
    let service = HttpServer::start(move |request| {
        if request.path.ends_with("/role") {
            Response::with_json(200, &answer)
        } else {
            Response::new(200, "role")
        }
    });
    place
        .with(json!({ "ec2_metadata_service_endpoint": service.url() }))
        .project(ONE)
        .assert_in_sync();
}

#[test]
fn the_kubernetes_backend_refuses_a_plan_that_deletes_its_namespace() {
    let place = Place::kubernetes();
    let namespace = json!({
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": place.setting("namespace")},
    });
    let project = place.project(&format!(
        "resource \"kubernetes_manifest\" \"home\" {{\n manifest = {namespace}\n}}"
    ));
    let project = project.with_cluster(Cluster::shared());
    project.apply();
    project
        .run(&["destroy", "-auto-approve"])
        .failure()
        .says("kubernetes_manifest.home")
        .says("state");
    project.assert_in_sync();
}

fn terraforms_state_is_refused_but_its_outputs_can_be_read(place: &Place) {
    let source = format!(
        "{ONE}\noutput \"zones\" {{ value = toset([\"b\", \"a\"]) }}\n\
         output \"token\" {{\n value = \"canary-4417\"\n sensitive = true\n}}"
    );
    let checks = json!({
        "skip_credentials_validation": true,
        "skip_requesting_account_id": true,
        "skip_metadata_api_check": true,
    });
    let place = place.with(json!({ "lease_seconds": null }));
    let place = if place.kind == "s3" {
        place.with(checks)
    } else {
        place
    };
    let theirs = place.project(&source);
    theirs.tofu(&["init"]).success();
    theirs.tofu(&["apply", "-auto-approve"]).success();
    theirs
        .run(&["apply", "-auto-approve"])
        .failure()
        .says("import terraform");

    let reader = Project::with(&format!(
        r#"data "terraform_remote_state" "s" {{
             backend  = "{}"
             config   = jsondecode(file("config.json"))
             defaults = {{ zones = [], extra = "default" }}
           }}
           resource "local_file" "token" {{
             filename = "token"
             content  = data.terraform_remote_state.s.outputs.token
           }}
           output "seen" {{ value = "${{join(",", data.terraform_remote_state.s.outputs.zones)}} ${{data.terraform_remote_state.s.outputs.extra}}" }}"#,
        place.kind
    ));
    reader.write("config.json", place.config.to_string());
    reader
        .run(&["plan", "-out=p"])
        .success()
        .never_says("canary");
    reader
        .run(&["apply", "p"])
        .success()
        .says(r#"seen = "a,b default""#);
    assert_eq!(reader.read("token"), "canary-4417");
    reader.assert_only_these_hold("canary-4417", &["token"]);
    reader.assert_only_these_hold(Minio::shared().secret_key(), &["config.json"]);
    reader.assert_in_sync();
}

#[test]
fn terraforms_local_state_is_refused_whatever_the_backend() {
    let project = Project::with(ONE);
    project.tofu(&["apply", "-auto-approve"]).success();
    project
        .run(&["plan"])
        .failure()
        .says("terraform.tfstate holds a Terraform");
    project
        .write("backend.tf", Place::s3().block())
        .run(&["plan"])
        .failure()
        .says("terraform.tfstate holds a Terraform");
}

#[test]
fn the_workspace_that_terraform_has_selected_is_not_planned_again_as_the_default_one() {
    let mut project = Project::with(ONE);
    project.tofu(&["workspace", "new", "prod"]).success();
    project.tofu(&["apply", "-auto-approve"]).success();
    project.run(&["plan"]).failure().says("TF_WORKSPACE=prod");
    project
        .env("TF_WORKSPACE", "default")
        .plan()
        .says("1 to add");
}

#[test]
fn our_outputs_can_be_read_except_the_sensitive_ones() {
    let project = Project::with(
        r#"data "terraform_remote_state" "net" {
             backend = "local"
             config  = { path = "net/terraform.tfstate" }
           }
           resource "local_file" "f" {
             filename = "f"
             content  = data.terraform_remote_state.net.outputs.address
           }"#,
    );
    project
        .run(&["plan"])
        .failure()
        .says("Unable to find remote state");
    let outputs = "output \"address\" { value = \"10.0.0.1\" }\n\
         output \"token\" {\n value = \"canary\"\n sensitive = true\n}";
    project
        .write("net/main.tf", outputs)
        .run(&["-chdir=net", "apply", "-auto-approve"])
        .success();
    project.apply();
    assert_eq!(project.read("f"), "10.0.0.1");
    project.assert_in_sync();
    project
        .edit("main.tf", "outputs.address", "outputs.token")
        .run(&["plan"])
        .failure()
        .says("not kept in state");
}

/// An identity file from the real age-keygen, and the block that encrypts for it.
fn new_key(project: &Project) -> (String, String) {
    let identity = Run::of(&mut project.tool("age-keygen", &[]))
        .success()
        .stdout;
    let recipient = Run::with_input(&mut project.tool("age-keygen", &["-y"]), &identity)
        .success()
        .stdout;
    (
        identity,
        format!(
            "groundplan {{\n encryption {{ recipients = [\"{}\"] }}\n}}",
            recipient.trim()
        ),
    )
}

#[test]
fn encryption_covers_existing_state_and_plans_and_keys_rotate() {
    let mut project = Project::with(ONE);
    project.apply();
    let (old, for_old) = new_key(&project);
    let (new, for_new) = new_key(&project);
    project
        .write("keys.tf", for_old)
        .run(&["apply"])
        .failure()
        .says("you could not read it back");
    project.env("GROUNDPLAN_AGE_KEY", &old).apply();
    project.run(&["plan", "-destroy", "-out=p"]).success();
    project.assert_only_these_hold("plain-4417", &["main.tf"]);
    project.run(&["show", "p"]).success().says("plain-4417");

    project.write("keys.tf", for_new).write("new.key", "");
    project
        .env("GROUNDPLAN_AGE_KEY_FILE", "new.key")
        .run(&["plan"])
        .failure()
        .says("no line of it is a key");
    project
        .write("new.key", format!("\u{feff}{}", new.replace('\n', "\r")))
        .apply();
    project.assert_in_sync();
    project.run(&["apply", "p"]).success().says("1 destroyed");
    project
        .env("GROUNDPLAN_AGE_KEY_FILE", "")
        .run(&["state", "list"])
        .failure()
        .says("none of the age identities");
    project
        .env("GROUNDPLAN_AGE_KEY_FILE", "new.key")
        .env("GROUNDPLAN_AGE_KEY", "")
        .run(&["state", "history"])
        .success();
}

//! The commands and flags that scripts and wrappers use.

use std::os::unix::fs::symlink;

use serde_json::Value as Json;

use crate::harness::{GROUNDPLAN, Project, Run};

const FILES: &str = r#"
resource "local_file" "f" {
  for_each = toset(["a", "b", "c d"])
  filename = each.key
  content  = "text"
}
"#;

const SECRET: &str = r#"
variable "token" { sensitive = true }
resource "terraform_data" "a" { input = var.token }
output "token" {
  value     = var.token
  sensitive = true
}
"#;

#[test]
fn refresh_records_what_is_gone_and_changes_nothing() {
    let project = Project::with(FILES);
    project.apply();
    project
        .remove("a")
        .run(&["refresh", "-input=false"])
        .success();
    assert!(!project.path("a").exists());
    project
        .run(&["state", "list"])
        .success()
        .never_says("\"a\"")
        .says("\"b\"");
    project.run(&["refresh", "-destroy"]).failure();
    assert!(project.path("b").exists());
}

#[test]
fn a_tainted_object_is_replaced_unless_it_is_untainted() {
    let project = Project::with(r#"resource "terraform_data" "a" { count = 2 }"#);
    project.apply();
    project
        .run(&["taint", "terraform_data.a"])
        .failure()
        .says("such as terraform_data.a[0]");
    project.run(&["taint", "terraform_data.b"]).failure();
    project
        .run(&["taint", "-allow-missing", "terraform_data.b"])
        .success();
    project
        .run(&["untaint", "terraform_data.a[0]"])
        .failure()
        .says("not tainted");
    for command in [
        ["taint", "terraform_data.a[0]"],
        ["taint", "terraform_data.a[1]"],
        ["untaint", "terraform_data.a[0]"],
    ] {
        project.run(&command).success();
    }
    project
        .apply()
        .says("terraform_data.a[1]: Creating")
        .says("1 added, 0 changed, 1 destroyed");
    project.assert_in_sync();
}

#[test]
fn addresses_are_read_from_files_as_people_save_them() {
    let project = Project::with(FILES);
    project.write(
        "list",
        "\u{feff}# Two of them\r\n\tlocal_file.f[\"a\"] \r\n\r\nlocal_file.f[\"c d\"]",
    );
    project
        .run(&["plan", "-target-file=list"])
        .success()
        .says("2 to add");
    project
        .run(&["plan", "-exclude-file=list"])
        .success()
        .says("1 to add");
    project.write("list", "local_file.f\nnonsense[\n");
    project
        .run(&["plan", "-target-file=list"])
        .failure()
        .says("list, line 2");
    project.write("list", "# Nothing\n");
    project
        .run(&["apply", "-auto-approve", "-target-file=list"])
        .failure()
        .says("No targets");
    assert!(!project.path("a").exists());
}

#[test]
fn secrets_are_shown_only_with_show_sensitive_and_never_stored() {
    let mut project = Project::with(SECRET);
    project.env("TF_VAR_token", "canary-4417");
    let commands: [&[&str]; 8] = [
        &["plan", "-out=saved"],
        &["show", "saved"],
        &["apply", "-auto-approve"],
        &["show"],
        &["show", "-json"],
        &["state", "show", "terraform_data.a"],
        &["output"],
        &["output", "-json"],
    ];
    for command in commands {
        project
            .run(&[command, &["-show-sensitive"]].concat())
            .success()
            .says("canary-4417");
        project.run(command).success().never_says("canary");
    }
    project
        .run(&["output", "-json"])
        .success()
        .says("Secrets are printed as null");
    project
        .run(&[
            "plan",
            "-replace=terraform_data.a",
            "-show-sensitive",
            "-json-into=events",
        ])
        .success();
    project.assert_no_file_holds("canary-4417");
}

#[test]
fn json_goes_into_a_file_beside_the_text() {
    let project = Project::with(FILES);
    let types = || {
        let events = project.read("events");
        let events = events
            .lines()
            .map(|line| serde_json::from_str::<Json>(line).unwrap());
        Vec::from_iter(events.map(|event| event["type"].as_str().unwrap().to_owned())).join(" ")
    };
    project
        .run(&["apply", "-auto-approve", "-json-into=events"])
        .success()
        .says("Apply complete!")
        .never_says("@level");
    assert_eq!(types().matches("apply_complete").count(), 3);
    project
        .run(&["validate", "-json-into=events"])
        .success()
        .says("Success!");
    assert!(project.read("events").contains("\"valid\":true"));
    project
        .run(&["plan", "-json-into=no/such/place"])
        .failure()
        .says("Cannot write the JSON");

    project.write("main.tf", "nonsense {}");
    project
        .run(&["plan", "-json-into=events"])
        .failure()
        .says("nonsense");
    assert_eq!(types(), "version diagnostic");
}

#[test]
fn the_command_lines_of_atlantis_work_under_the_name_tofu() {
    let project = Project::with(FILES);
    let link = project.path("../tofu1.11.0");
    symlink(GROUNDPLAN, &link).unwrap();
    let run = |line: &str| {
        let words = Vec::from_iter(line.split(' '));
        Run::of(&mut project.tool(link.to_str().unwrap(), &words))
    };
    for line in ["version", "-version"] {
        assert!(run(line).success().stdout.starts_with("OpenTofu v1.11.0\n"));
    }
    project.run(&["version"]).success().never_says("OpenTofu");

    run("init -input=false -upgrade").success();
    assert_eq!(run("workspace show").success().stdout, "default\n");
    run("workspace select staging").failure();
    run("workspace new staging").success();
    run("plan -input=false -refresh -out staging.tfplan -no-color")
        .success()
        .says("Plan: 3 to add, 0 to change, 0 to destroy.");
    assert_eq!(
        run("show -json staging.tfplan").success().json()["resource_changes"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    run("apply -input=false staging.tfplan").success();
    project.assert_in_sync();
    run("state rm local_file.f").success();
}

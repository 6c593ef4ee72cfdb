//! `groundplan test`, beside `tofu test`.

use groundplan_lab::Cluster;
use serde_json::Value as Json;

use crate::harness::{Project, Run};
use crate::state::running::Running;

/// Each file and run with its status, and the exit code.
fn verdicts(run: &Run) -> Vec<String> {
    let mut verdicts = vec![format!("exit {}", run.code)];
    for line in run.stdout.lines() {
        let event: Json = serde_json::from_str(line).unwrap();
        if let Some(kind @ ("test_file" | "test_run" | "test_summary")) = event["type"].as_str() {
            verdicts.push(event[kind].to_string());
        }
    }
    verdicts
}

fn sample() -> Project {
    let project = Project::new().with_plugins(&["random"]);
    project.copy_from("tests/e2e/testing");
    project
}

#[test]
fn verdicts_are_those_of_opentofu() {
    let theirs = sample();
    theirs.tofu(&["init"]).success();
    let theirs = theirs.tofu(&["test", "-json"]);
    let project = sample();
    let ours = project.run(&["test", "-json"]);
    assert_eq!(verdicts(&ours), verdicts(&theirs), "{}", ours.stdout);

    // Whatever a test made is gone again, and the real state was never touched.
    assert_eq!(
        project.read("log").matches("made").count(),
        project.read("log").matches("gone").count()
    );
    project.run(&["status"]).success().says("none yet");

    project
        .run(&["test", "-filter=tests/failing.tftest.hcl"])
        .failure()
        .says("run \"a_false_assertion\"... fail")
        .says("The size is 2.")
        .says("Failure! 1 passed, 2 failed, 1 skipped.");
    project
        .run(&["test", "-filter=tests/mocks.tftest.hcl"])
        .success()
        .says("Success!");
    project
        .run(&["test", "-filter=tests/mock.tftest.hcl"])
        .failure()
        .says("Did you mean");
}

const BUNDLE: &str = r#"
variable "namespace" { default = "shop" }
variable "colour" { default = "blue" }
resource "kubernetes_bundle" "shop" {
  paths     = ["shop.yaml"]
  namespace = var.namespace
  override {
    target = { kind = "ConfigMap" }
    patch  = { data = { colour = var.colour } }
  }
}
"#;

const SHOP: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: theme\ndata:\n  colour: red\n";

fn colour_test(head: &str) -> String {
    format!(
        r#"{head}
        run "green" {{
          variables {{ colour = "green" }}
          assert {{
            condition     = one(values(kubernetes_bundle.shop.objects)).data.colour == "green"
            error_message = "The override did nothing."
          }}
        }}"#
    )
}

#[test]
fn a_mocked_bundle_shows_its_overrides_with_no_cluster() {
    let project = Project::with(BUNDLE);
    project.write("shop.yaml", SHOP);
    project.write(
        "shop.tftest.hcl",
        colour_test("mock_provider \"kubernetes\" {}"),
    );
    project.run(&["test"]).success().says("1 passed");
    project.edit("main.tf", "colour = var.colour", "color = var.colour");
    project
        .run(&["test"])
        .failure()
        .says("The override did nothing.");
}

#[test]
fn a_real_bundle_is_created_and_destroyed_again() {
    let cluster = Cluster::shared();
    let namespace = format!("tested-{:08x}", fastrand::u32(..));
    crate::tenants::create_namespace(cluster, &namespace);
    let project = Project::with(BUNDLE).with_cluster(cluster);
    project
        .write("shop.yaml", SHOP)
        .write("shop.tftest.hcl", colour_test(""));
    project
        .run(&["test", "-verbose", &format!("-var=namespace={namespace}")])
        .success()
        .says("1 to add");
    cluster
        .kubectl(&["get", "configmap", "theme", "-n", &namespace])
        .failure()
        .says("NotFound");
}

#[test]
fn mistakes_in_a_test_file_stop_it_before_anything_is_applied() {
    let project = Project::with(
        r#"variable "name" { default = "made" }
        variable "other" { default = "x" }
        resource "local_file" "a" {
          filename = var.name
          content  = ""
          provisioner "local-exec" { command = "echo ${var.other} >> log" }
          provisioner "local-exec" {
            when    = destroy
            command = "echo gone >> log"
          }
        }
        output "id" { value = uuid() }"#,
    );
    let test = |text: &str| project.write("a.tftest.hcl", text).run(&["test"]);
    test("override_resource { target = local_file.b }\nrun \"a\" {}")
        .failure()
        .says("Override target not found");
    test("run \"a\" { command = plan }\nrun \"b\" {\nvariables { other = run.a.id }\n}")
        .failure()
        .says("a run that only planned");
    assert!(!project.path("log").exists());

    test(
        r#"mock_provider "local" {
          mock_resource "local_file" { defaults = { file_permission = "0600" } }
        }
        run "a" {
          variables { other = var.name }
        }"#,
    )
    .success();
    assert_eq!(project.read("log"), "made\ngone\n");
}

#[test]
fn what_a_killed_test_left_is_destroyed_in_reverse_order() {
    let logging = |name: &str, command: &str| {
        format!(
            r#"resource "terraform_data" "a" {{
              provisioner "local-exec" {{
                when    = destroy
                command = "echo {name} >> log"
              }}
            }}
            resource "terraform_data" "b" {{
              depends_on = [terraform_data.a]
              provisioner "local-exec" {{ command = "{command}" }}
            }}"#
        )
    };
    // The shell's parent is the test command.
    let project = Project::with(&logging("main", "test -f go || kill -9 $PPID"));
    project.write("setup/main.tf", logging("setup", "true"));
    let runs = "run \"setup\" {\nmodule { source = \"./setup\" }\n}\nrun \"main\" {}";
    project.write("a.tftest.hcl", runs);
    Running::start(&project, &["test"]).finish();
    project.write("go", "").run(&["test"]).success();
    assert_eq!(project.read("log"), "main\nsetup\nmain\nsetup\n");
}

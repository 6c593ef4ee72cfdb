//! `import terraform`, from states that a real `tofu` wrote.

use crate::harness::Project;

const CONFIGURATION: &str = r#"
variable "key" { sensitive = true }
resource "terraform_data" "numbered" {
  count            = 2
  input            = { index = count.index, tags = toset(["a", "b"]), nothing = null }
  triggers_replace = ["v1"]
  lifecycle { prevent_destroy = true }
}
resource "terraform_data" "vault" { input = { user = "ops", key = var.key } }
module "site" {
  source   = "./site"
  for_each = toset(["a\"b", "plain"])
  parent   = terraform_data.numbered[0].id
}
output "parent" { value = module.site["plain"].parent }
"#;
const SITE: &str = r#"
variable "parent" {}
resource "terraform_data" "inner" { input = var.parent }
output "parent" { value = terraform_data.inner.output }
"#;
const CANARY: &str = "canary-in-terraform-state";

fn applied_by_tofu() -> Project {
    let mut project = Project::with(CONFIGURATION);
    project.write("site/main.tf", SITE);
    project.env("TF_VAR_key", CANARY);
    project.tofu(&["init"]).success();
    project.tofu(&["apply", "-auto-approve"]).success();
    project
}

#[test]
fn a_state_is_taken_over_whole_and_left_untouched() {
    let project = applied_by_tofu();
    let original = project.read("terraform.tfstate");
    project
        .run(&["import", "terraform", "-check"])
        .success()
        .says("can take every block");
    project
        .run_with_input(&["import", "terraform"], "no\n")
        .failure()
        .says("Importing 5 objects");
    project
        .run(&["plan"])
        .failure()
        .says("groundplan import terraform");

    project
        .run_with_input(&["import", "terraform"], "yes\n")
        .success()
        .says("The next plan is empty.");
    project.assert_in_sync();
    let parent = project.tofu(&["output", "-raw", "parent"]).success().stdout;
    assert_eq!(
        project.run(&["output", "-raw", "parent"]).success().stdout,
        parent
    );
    assert_eq!(project.read("terraform.tfstate"), original);
    project.assert_only_these_hold(CANARY, &["terraform.tfstate"]);
    project
        .run(&["import", "terraform"])
        .success()
        .says("Nothing to import.");
}

#[test]
fn a_change_that_terraform_had_not_applied_stays_in_the_plan() {
    let project = applied_by_tofu();
    project.edit("main.tf", "\"ops\"", "\"admin\"");
    project
        .run(&["import", "terraform", "-auto-approve"])
        .success()
        .says("review 1 change");
    project
        .plan()
        .says("terraform_data.vault will be updated")
        .says("0 to add, 1 to change");
    project.apply();
    project.assert_in_sync();
    project.assert_only_these_hold(CANARY, &["terraform.tfstate"]);
}

#[test]
fn what_is_left_stays_with_terraform() {
    let old = applied_by_tofu();
    let vault =
        "resource \"terraform_data\" \"vault\" { input = { user = \"ops\", key = var.key } }\n";
    let mut new = Project::with(&format!("variable \"key\" {{ sensitive = true }}\n{vault}"));
    new.env("TF_VAR_key", CANARY);
    new.write(
        "old.tfstate",
        format!(
            "\u{feff}{}",
            old.read("terraform.tfstate").replace('\n', "\r\n")
        ),
    );
    let import = new
        .run(&["import", "terraform", "old.tfstate", "-auto-approve"])
        .success();
    import.says("Skipping 4 objects").says("1 object imported");
    new.assert_in_sync();
    assert_eq!(new.read(".gitignore"), ".groundplan/\n");
    new.run(&["stacks"]).success().never_says("for-terraform");
    // An import made nothing, so deleting is no way back from it.
    new.run(&["rollback"]).failure().never_says("destroy");

    old.edit("main.tf", vault, &new.read("for-terraform/removed.tf"));
    old.tofu(&["apply", "-auto-approve"])
        .success()
        .says("0 destroyed, 1 forgotten");
    old.tofu(&["plan", "-detailed-exitcode"]).success();
}

#[test]
fn the_check_names_each_block_that_cannot_move() {
    let project = Project::with(
        "terraform {\n  backend \"gcs\" {}\n}\nresource \"aws_instance\" \"web\" {}\n\
         resource \"null_resource\" \"setup\" {\n  provisioner \"local-exec\" {}\n}\n",
    );
    let check = project.run(&["import", "terraform", "-check"]).failure();
    check
        .says("main.tf:2")
        .says("main.tf:4")
        .says("main.tf:6")
        .says("3 obstacles");
    project
        .remove("main.tf")
        .run(&["import", "terraform", "-check"])
        .failure()
        .says("no resource blocks");
}

#[test]
fn a_state_that_cannot_be_read_is_refused() {
    let project = Project::with("resource \"terraform_data\" \"a\" {}");
    project
        .run(&["import", "terraform"])
        .failure()
        .says("terraform state pull");
    for text in [
        "",
        "{\"version\": 3}",
        "{\"version\": 4, \"resources\": [{\"mode\": \"managed\", \"instances\": [{}]}]}",
    ] {
        project.write("old.tfstate", text);
        project
            .run(&["import", "terraform", "old.tfstate"])
            .failure()
            .says("not a Terraform state of version 4");
    }
}

//! `local-exec`, and the place of provisioners in an object's life.

use crate::harness::{Project, Run, digest_of};
use crate::state::running::Running;

const APPLY: &[&str] = &["apply", "-auto-approve"];

/// Each step of an object's life leaves a line in `log`.
const LIFE: &str = r#"
variable "release" { default = "1" }
variable "size" { default = 2 }
resource "terraform_data" "first" {
  input            = "first-${var.release}"
  triggers_replace = var.release
  provisioner "local-exec" { command = "echo create ${self.output} >> log" }
  provisioner "local-exec" {
    command    = "echo shaky >> log; exit 3"
    on_failure = continue
  }
  provisioner "local-exec" {
    when    = destroy
    command = "echo destroy ${self.output} >> log"
  }
}
resource "terraform_data" "second" {
  count = var.size
  input = terraform_data.first.output
  provisioner "local-exec" {
    interpreter = ["/bin/sh", "-ec"]
    working_dir = "inner"
    environment = { NAME = "it's $HOME ${count.index}" }
    command     = "test -f ../broken && exit 1; echo \"$NAME\" >> ../log-${count.index}"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "echo gone >> log-${count.index}"
  }
}
"#;

/// The exit code of each step, and what the commands have written after it.
fn live_a_life(run: fn(&Project, &[&str]) -> Run) -> Vec<String> {
    let project = Project::with(LIFE);
    project.write("inner/.keep", "");
    let mut story = Vec::new();
    let mut step = |arguments: &[&str]| {
        let code = run(&project, arguments).code;
        let logs = ["log", "log-0", "log-1", "log-2"]
            .map(|it| std::fs::read_to_string(project.path(it)).unwrap_or_default());
        story.push(format!("{arguments:?} {code} {logs:?}"));
    };
    step(APPLY);
    step(APPLY);
    step(&[APPLY, &["-var=release=2"]].concat());
    step(&[APPLY, &["-var=release=2", "-var=size=1"]].concat());
    project.write("broken", "");
    step(&[APPLY, &["-var=release=2", "-var=size=3"]].concat());
    project.remove("broken");
    step(&[APPLY, &["-var=release=2", "-var=size=3"]].concat());
    step(&[
        "plan",
        "-detailed-exitcode",
        "-var=release=2",
        "-var=size=3",
    ]);
    step(&["taint", "terraform_data.second[0]"]);
    step(&[APPLY, &["-var=release=2", "-var=size=3"]].concat());
    step(&["destroy", "-auto-approve"]);
    story
}

#[test]
fn commands_run_at_the_same_moments_as_under_opentofu() {
    let ours = live_a_life(Project::run);
    assert_eq!(ours, live_a_life(Project::tofu));
    assert!(
        ours[0].contains(r#"0 ["create first-1\nshaky\n", "it's $HOME 0\n""#),
        "{ours:#?}"
    );
}

fn running(command: &str) -> String {
    format!(
        "resource \"terraform_data\" \"a\" {{\n  provisioner \"local-exec\" {{ command = \"{command}\" }}\n}}\n"
    )
}

#[test]
fn the_plan_shows_the_command_and_its_digest_and_a_saved_plan_cover_it() {
    let project = Project::with(&running("echo reviewed > out"));
    let reviewed = project
        .run(&["plan", "-out=saved"])
        .success()
        .says("echo reviewed > out");
    project.write("main.tf", running("echo swapped > out"));
    let digest = format!("-expect-digest={}", digest_of(&reviewed));
    project.run(&["apply", &digest]).failure();
    assert!(!project.path("out").exists());

    project
        .run(&["show", "-markdown", "saved"])
        .success()
        .says("echo reviewed > out");
    project
        .run(&["apply", "saved"])
        .success()
        .says("(local-exec)");
    assert_eq!(project.read("out"), "reviewed\n");
    project.assert_in_sync();
}

#[test]
fn an_object_stays_tainted_if_the_apply_is_killed_during_its_provisioner() {
    let project = Project::with(&running("echo begun; test -f go || sleep 20"));
    let mut apply = Running::start(&project, APPLY);
    apply.wait_for("(local-exec) begun");
    apply.kill();
    project.write("go", "");
    project
        .run(&["status"])
        .success()
        .says("terraform_data.a: tainted");
    project.apply().says("1 added, 0 changed, 1 destroyed");
    project.assert_in_sync();
}

#[test]
fn a_command_that_uses_a_secret_shows_neither_itself_nor_its_output() {
    let mut project = Project::with(&format!(
        "variable \"token\" {{ sensitive = true }}\n{}",
        running("echo ${var.token} > out; echo ${var.token} | rev; test -f go")
    ));
    project.env("TF_VAR_token", "canary-4417");
    project
        .run(&["plan", "-out=saved"])
        .success()
        .never_says("canary");
    project
        .run(&["apply", "saved"])
        .failure()
        .never_says("canary")
        .never_says("yranac");
    assert_eq!(project.read("out"), "canary-4417\n");
    project
        .write("go", "")
        .run(&["apply", "-auto-approve", "-json"])
        .success()
        .says("provision_complete")
        .never_says("yranac");
    project.assert_only_these_hold("canary-4417", &["out"]);
    project.assert_in_sync();
}

#[test]
fn a_destroy_command_that_fails_keeps_the_object_and_one_in_a_removed_block_runs() {
    let on_destroy = "provisioner \"local-exec\" {\n when = destroy\n command = \"test -f go && echo ${self.input} > log\"\n}";
    let project = Project::with(&format!(
        "resource \"terraform_data\" \"a\" {{\n input = \"bye\"\n{on_destroy}\n}}"
    ));
    project.apply();
    project
        .run(&["destroy", "-auto-approve"])
        .failure()
        .says("local-exec provisioner error");
    project.assert_in_sync();

    let removed = format!(
        "removed {{\n from = terraform_data.a\n lifecycle {{ destroy = true }}\n{on_destroy}\n}}"
    );
    project.write("main.tf", removed).write("go", "");
    project.apply().says("echo bye > log").says("1 destroyed");
    assert_eq!(project.read("log"), "bye\n");
    project.assert_in_sync();
}

#[test]
fn the_digest_covers_the_text_around_a_file_that_the_apply_writes() {
    let written = "resource \"local_file\" \"f\" {\n filename = \"a\"\n content = \"x\"\n}\n";
    let command = running("echo reviewed ${file(local_file.f.filename)} > out");
    let project = Project::with(&format!("{written}{command}"));
    let reviewed = project
        .run(&["plan"])
        .success()
        .says("echo reviewed ${file(");
    project.edit("main.tf", "reviewed", "swapped");
    let digest = format!("-expect-digest={}", digest_of(&reviewed));
    project.run(&["apply", &digest]).failure();
    project.apply();
    assert_eq!(project.read("out"), "swapped x\n");

    project.write("main.tf", running("${element([], 0)} ${file(\"late\")}"));
    project
        .run(&["plan", "-replace=terraform_data.a"])
        .failure()
        .says("element");
}

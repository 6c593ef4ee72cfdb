//! Several stacks that are found, planned and applied as one, and the policies that judge them.

mod moving;
mod policies;
mod reviews;
mod schemas;

use crate::harness::Project;

const NETWORK: &str = "resource \"terraform_data\" \"net\" { input = \"one\" }\n\
                       output \"id\" { value = terraform_data.net.id }\n";

/// A data source for the local state of the stack beside this one.
fn reads(stack: &str) -> String {
    format!(
        "data \"terraform_remote_state\" \"{stack}\" {{\n  backend = \"local\"\n  \
         config = {{ path = \"../{stack}/terraform.tfstate\" }}\n}}\n"
    )
}

fn file(content: &str) -> String {
    format!(
        "resource \"local_file\" \"out\" {{\n  filename = \"out.txt\"\n  content = {content}\n}}\n"
    )
}

/// `app` reads `network`, and `other` calls a module.
fn repository() -> Project {
    let project = Project::new();
    project
        .write("network/main.tf", NETWORK)
        .write(
            "app/main.tf",
            reads("network") + &file("data.terraform_remote_state.network.outputs.id"),
        )
        .write(
            "other/main.tf",
            "module \"note\" { source = \"../shared\" }\n",
        )
        .write("shared/main.tf", file("file(\"${path.module}/note.txt\")"))
        .write("shared/note.txt", "first");
    project
}

fn assert_all_in_sync(project: &Project) {
    project
        .run(&["plan", "-all", "-detailed-exitcode"])
        .success();
}

#[test]
fn a_repository_comes_up_from_one_saved_plan_and_goes_down_again() {
    let project = repository();
    project.run(&["validate"]).failure().says("Add -all");
    project.run(&["validate", "-all"]).success();
    project
        .run(&["plan", "-all", "-out=all.plan", "-detailed-exitcode"])
        .exits(2)
        .says("Plan for 3 of 3 stacks: 3 to add");
    let shown = project.run(&["show", "-json", "all.plan"]).success().json();
    let digest = format!("-expect-digest={}", shown["digest"].as_str().unwrap());
    project
        .run(&["apply", &digest, "all.plan"])
        .success()
        .says("[app] local_file.out");

    let id = project
        .run(&["-stack=network", "output", "-raw", "id"])
        .success()
        .stdout;
    assert_eq!(project.read("app/out.txt"), id);
    assert_all_in_sync(&project);

    project.write("other/out.txt", "edited");
    project
        .run(&["drift", "-all", "-detailed-exitcode"])
        .exits(2)
        .says("module.note.local_file.out");
    project.run_with_input(&["apply", "-all"], "no\n").failure();
    project
        .run_with_input(&["apply", "-all"], "yes\n")
        .success();
    project.run(&["destroy", "-all", "-auto-approve"]).success();
    assert!(!project.path("app/out.txt").exists() && !project.path("other/out.txt").exists());
}

#[test]
fn a_change_selects_the_stacks_that_read_it_and_those_after_them() {
    let project = repository();
    project.git(&["init"]);
    let changed_by = |name: &str| {
        project.git(&["add", "--all"]);
        project.git(&["commit", "--allow-empty", "--message=Change"]);
        project.write(
            name,
            std::fs::read_to_string(project.path(name)).unwrap_or_default() + "\n",
        );
        project.run(&["stacks", "-changed=HEAD"]).success().stdout
    };
    assert_eq!(changed_by("shared/note.txt"), "other\n");
    assert_eq!(changed_by("network/main.tf"), "network\napp\n");
    assert_eq!(changed_by("app/terraform.tfvars"), "app\n");
    assert_eq!(changed_by("README.md"), "");
    for (reader, name, is_exact) in [
        (
            file("templatefile(\"../data/a.txt\", { id = terraform_data.net.id })"),
            "data/a.txt",
            true,
        ),
        (
            file("file(\"../data/${terraform_data.net.output}.txt\")"),
            "data/one.txt",
            false,
        ),
        (
            file("join(\",\", fileset(\"../data\", \"**\"))"),
            "data/deep/new.md",
            true,
        ),
        (
            "data \"local_file\" \"a\" { filename = abspath(\"../data/a.txt\") }".to_owned(),
            "data/a.txt",
            true,
        ),
    ] {
        project
            .write("data/a.txt", "")
            .write("network/reader.tf", &reader);
        assert_eq!(changed_by(name), "network\napp\n", "{reader}");
        assert_eq!(changed_by("unread.txt").is_empty(), is_exact, "{reader}");
    }
    project
        .remove("other")
        .run(&["stacks", "-changed=HEAD"])
        .says("other has no configuration any more");
    project
        .run(&["plan", "-changed=HEAD", "-out=none.plan"])
        .success();
    project
        .run(&["show", "-markdown", "none.plan"])
        .says("no stack is affected");
    project
        .run(&["stacks", "-changed=nowhere"])
        .failure()
        .says("nowhere");
}

#[test]
fn a_cycle_and_an_object_in_two_stacks_are_errors() {
    let project = repository();
    project.write("network/back.tf", reads("app"));
    project
        .run(&["plan", "-all"])
        .failure()
        .says("app")
        .says("network");
    project.remove("network/back.tf").write(
        "network/out.tf",
        file("\"x\"").replace("out.txt", "../app/out.txt"),
    );
    project
        .run(&["apply", "-all", "-auto-approve"])
        .failure()
        .says("local_file.out");
    assert!(!project.path("app/out.txt").exists() && !project.path("other/out.txt").exists());

    project
        .remove("network/out.tf")
        .run(&["apply", "-all", "-auto-approve"])
        .success();
    project.write(".gitignore", "out.txt").git(&["init"]);
    project.git(&["add", "--all"]);
    project.git(&["commit", "--message=Change"]);
    project.write(
        "other/out.tf",
        file("\"x\"").replace("out.txt", "../app/out.txt"),
    );
    project
        .run(&["plan", "-changed=HEAD"])
        .failure()
        .says("Two stacks claim one object");
}

#[test]
fn a_saved_plan_gives_a_secret_the_output_that_is_yet_to_be_written() {
    let project = Project::new();
    let secret = file("data.terraform_remote_state.network.outputs.name")
        .replace("local_file", "local_sensitive_file");
    project.write("app/main.tf", reads("network") + &secret);
    for name in ["first", "second"] {
        project.write(
            "network/main.tf",
            format!("output \"name\" {{ value = \"{name}\" }}"),
        );
        project.run(&["plan", "-all", "-out=all.plan"]).success();
        project.run(&["apply", "all.plan"]).success();
        assert_eq!(project.read("app/out.txt"), name);
    }
    assert_all_in_sync(&project);
    let address = "local_sensitive_file.out";
    project
        .run(&[
            "-stack=app",
            "state",
            "mv",
            "-to-stack=../network",
            address,
            address,
        ])
        .failure()
        .says("names another file");
}

#[test]
fn one_stale_plan_stops_all_and_a_failure_stops_only_what_comes_after_it() {
    let project = repository();
    project.run(&["plan", "-all", "-out=all.plan"]).success();
    project
        .run(&["-stack=other", "apply", "-auto-approve"])
        .success();
    project
        .run(&["apply", "all.plan"])
        .failure()
        .says("No stack was changed");
    assert!(!project.path("app/out.txt").exists());

    let failing = "\n provisioner \"local-exec\" { command = \"false\" }\n}";
    project
        .edit("network/main.tf", "input = \"one\" }", failing)
        .write("shared/note.txt", "second");
    project
        .run(&["apply", "-all", "-auto-approve"])
        .failure()
        .says("It comes after network")
        .says("1 of 3 stacks applied");
    assert_eq!(project.read("other/out.txt"), "second");
    assert!(!project.path("app/out.txt").exists());
}

#[test]
fn production_starts_only_when_staging_is_healthy() {
    let project = Project::with(
        r#"groundplan {
             stack "production" {
               workspace = "production"
               var_files = ["production.tfvars"]
               follows   = ["staging"]
             }
             stack "staging" { workspace = "staging" }
           }
           variable "size" { default = 1 }
           resource "terraform_data" "same" { input = "one" }
           resource "terraform_data" "key" { input = sensitive("key-${var.size}") }
           resource "terraform_data" "sized" {
             input = var.size
             provisioner "local-exec" { command = "test -e healthy && touch ${terraform.workspace}" }
           }"#,
    );
    project.write("production.tfvars", "size = 3");
    assert_eq!(
        project.run(&["stacks"]).success().stdout,
        "staging\nproduction\n"
    );
    project.run(&["plan", "-all", "-out=all.plan"]).success();
    project
        .run(&["show", "-markdown", "all.plan"])
        .says("The same, as shown there: 1 change (`terraform_data.same`)")
        .says("cannot be compared: 1 change (`terraform_data.key`)")
        .says("**Different here**: 1 change (`terraform_data.sized`)");
    project
        .run(&["apply", "all.plan"])
        .failure()
        .says("It comes after staging");
    assert_eq!(
        project.run(&["-stack=production", "state", "list"]).stdout,
        ""
    );

    project
        .write("healthy", "")
        .run(&["apply", "-all", "-auto-approve"])
        .success();
    assert!(project.path("production").exists());
    assert_all_in_sync(&project);

    project.git(&["init"]);
    project.git(&["add", "--all"]);
    project.git(&["commit", "--message=Change"]);
    project.write("production.tfvars", "size = 4");
    assert_eq!(
        project.run(&["stacks", "-changed=HEAD"]).stdout,
        "staging\nproduction\n"
    );
}

#[test]
fn the_lock_is_free_while_a_person_is_asked() {
    use std::io::Write;
    use std::process::Stdio;

    let project = Project::with(NETWORK);
    let mut command = project.command(&["apply"]);
    let mut asking = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(asking.stdout.take().unwrap()));
    assert!(lines.any(|line| line.unwrap().contains("Only 'yes'")));

    project.apply();
    let id = project.run(&["output", "id"]).stdout;
    asking.stdin.take().unwrap().write_all(b"yes\n").unwrap();
    assert!(!asking.wait().unwrap().success());
    assert_eq!(project.run(&["output", "id"]).stdout, id);
    project.assert_in_sync();
}

#[test]
fn the_sample_of_a_file_with_several_plans_applies() {
    let project = Project::new();
    project.copy_from("tests/formats/plans-v1");
    project
        .run(&["show", "all.plan"])
        .success()
        .says("Plan for 2 of 2 stacks");
    project.run(&["apply", "all.plan"]).success();
    assert_eq!(
        project
            .run(&["-stack=app", "output", "-raw", "seen"])
            .stdout,
        "two"
    );
    assert_all_in_sync(&project);
}

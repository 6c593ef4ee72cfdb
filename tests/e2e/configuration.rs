//! Loading a configuration from a real directory: git modules, `validate` and `graph`.

use serde_json::json;

use crate::harness::{Project, Run};

const GREETING: &str = r#"
variable "name" {}
module "words" { source = "../words" }
resource "terraform_data" "this" { input = "${module.words.hello} ${var.name}${file("${path.module}/mark")}" }
output "text" { value = terraform_data.this.output }
"#;

/// A git repository whose tag `v1` says "hello", and whose later branch `main` says "goodbye".
struct Repository(Project);

impl Repository {
    fn new() -> Self {
        let repository = Self(Project::new());
        repository
            .0
            .write("modules/greeting/main.tf", GREETING)
            .write("modules/greeting/mark", "!");
        repository.git(&["init", "--initial-branch=main"]);
        repository.commit("hello");
        repository.git(&["tag", "--annotate", "--message=v1", "v1"]);
        repository.commit("goodbye");
        repository
    }

    fn git(&self, arguments: &[&str]) -> String {
        self.0.git(arguments)
    }

    fn commit(&self, word: &str) {
        self.0.write(
            "modules/words/main.tf",
            format!("output \"hello\" {{ value = {word:?} }}"),
        );
        self.git(&["add", "."]);
        self.git(&["commit", "--message", word]);
    }

    fn configuration(&self, query: &str) -> String {
        let source = format!(
            "git::file://{}//modules/greeting{query}",
            self.0.path("").display()
        );
        let call = format!(
            "module \"greeting\" {{\n  source = {:?}\n  name = \"world\"\n}}\n",
            source.replace("work///", "work//")
        );
        call + "output \"text\" { value = module.greeting.text }\n"
    }
}

fn text(project: &Project) -> String {
    project.run(&["output", "-raw", "text"]).success().stdout
}

#[test]
fn a_git_module_is_fetched_by_tag_commit_or_branch_without_init() {
    let repository = Repository::new();
    let project = Project::new();
    let first = repository.git(&["rev-parse", "v1^{commit}"]);
    for (revision, expected) in [
        ("v1", "hello"),
        ("main", "goodbye"),
        (&first, "hello"),
        (&first[..8], "hello"),
    ] {
        project
            .write(
                "main.tf",
                repository.configuration(&format!("?ref={revision}")),
            )
            .apply();
        assert_eq!(text(&project), format!("{expected} world!"), "{revision}");
    }
    drop(repository);
    project.assert_in_sync();
}

#[test]
fn a_branch_stays_as_fetched_until_init_upgrades_it() {
    let repository = Repository::new();
    let project = Project::with(&repository.configuration("?ref=main"));
    project.apply();
    repository.commit("welcome");
    project.assert_in_sync();
    project.run(&["init", "-upgrade"]).success();
    project.apply();
    assert_eq!(text(&project), "welcome world!");
    project.assert_in_sync();
}

#[test]
fn a_saved_plan_holds_its_git_modules() {
    let repository = Repository::new();
    let project = Project::with(&repository.configuration("?ref=v1"));
    project.run(&["plan", "-out=plan"]).success();
    project.remove(".groundplan");
    std::fs::rename(repository.0.path(".git"), repository.0.path("away")).unwrap();
    project.run(&["apply", "plan"]).success();
    assert_eq!(text(&project), "hello world!");
    std::fs::rename(repository.0.path("away"), repository.0.path(".git")).unwrap();
    project.assert_in_sync();
}

#[test]
fn a_git_source_that_cannot_be_used_says_why_and_leaves_nothing() {
    let repository = Repository::new();
    let project = Project::new();
    for (query, reason) in [
        ("?ref=--help", "name of a tag"),
        ("?ref=v9", "couldn't find remote ref v9"),
    ] {
        project
            .write("main.tf", repository.configuration(query))
            .run(&["plan"])
            .failure()
            .says(reason)
            .says("main.tf");
    }
    assert_eq!(
        std::fs::read_dir(project.path(".groundplan/modules"))
            .unwrap()
            .count(),
        0
    );
    project.write("main.tf", repository.configuration("/missing?ref=v1"));
    project
        .run(&["plan"])
        .failure()
        .says("Unreadable module directory");
}

#[test]
fn fetching_from_a_git_hook_leaves_the_users_repository_alone() {
    let repository = Repository::new();
    let own = Repository::new();
    let mut project = Project::with(&repository.configuration("?ref=v1"));
    project
        .env("GIT_DIR", own.0.path(".git"))
        .env("GIT_INDEX_FILE", own.0.path(".git/index"));
    project.run(&["validate"]).success();
    assert_eq!(own.git(&["status", "--short", "--branch"]), "## main");
    assert_eq!(own.git(&["remote"]), "");
}

#[test]
fn validate_needs_no_values_state_or_backend() {
    let project = Project::with(
        r#"
terraform {
  backend "s3" {}
}
variable "names" { type = set(string) }
resource "terraform_data" "each" {
  for_each = var.names
  input    = file(each.key)
}
"#,
    );
    project
        .run(&["validate"])
        .success()
        .says("Success! The configuration is valid.");
    let verdict = json!({
        "format_version": "1.0",
        "valid": true,
        "error_count": 0,
        "warning_count": 0,
        "diagnostics": [],
    });
    assert_eq!(
        project.run(&["validate", "-json"]).success().json(),
        verdict
    );
    assert!(!project.path(".groundplan").exists());
}

#[test]
fn validate_reports_what_opentofu_does() {
    for configuration in [
        "output \"a\" { value = var.missing }\noutput \"b\" { value = local.missing }",
        "resource \"terraform_data\" \"a\" {\n  inptu = 1\n}",
        "resource \"terraform_data\" \"a\" {}\noutput \"a\" { value = terraform_data.a.idd }",
        "resource \"terraform_data\" \"a\" {\n  count = 0\n  input = 1 + \"one\"\n}",
        "resource \"terraform_data\" \"a\" {\n  for_each = [\"a\"]\n}",
        "variable \"a\" {\n  type    = number\n  default = \"one\"\n}",
        "variable \"a\" { sensitive = true }\noutput \"a\" { value = var.a }",
        "variable \"a\" { type = object({ b = string }) }\noutput \"a\" { value = var.a.c }",
    ] {
        let project = Project::with(configuration);
        let summarize = |run: Run| {
            let diagnostics = run.failure().json()["diagnostics"]
                .as_array()
                .unwrap()
                .clone();
            let mut lines: Vec<String> = diagnostics
                .iter()
                .map(|each| format!("{} {}", each["range"]["start"]["line"], each["summary"]))
                .collect();
            lines.sort();
            lines
        };
        let arguments = ["validate", "-json"];
        assert_eq!(
            summarize(project.run(&arguments)),
            summarize(project.tofu(&arguments)),
            "{configuration}"
        );
    }
}

#[test]
fn the_configuration_in_a_json_plan_is_opentofus() {
    let project = Project::with(
        r#"
variable "size" {
  type        = number
  default     = 2
  description = "How many."
}
resource "terraform_data" "base" { input = { a = [1, "b"] } }
module "part" {
  source     = "./part"
  count      = var.size
  name       = terraform_data.base.output.a[1]
  depends_on = [terraform_data.base]
}
output "names" { value = module.part[0].name }
"#,
    );
    let part = "variable \"name\" {}\noutput \"name\" { value = upper(var.name) }\n\
         resource \"terraform_data\" \"each\" {\n  for_each = { a = 1 }\n  input = \
         each.value\n}";
    project.write("part/main.tf", part);
    project.run(&["plan", "-out=ours"]).success();
    let ours = project.run(&["show", "-json", "ours"]).json();
    project.tofu(&["get"]).success();
    project.tofu(&["plan", "-out=theirs"]).success();
    assert_eq!(
        ours["configuration"],
        project.tofu(&["show", "-json", "theirs"]).json()["configuration"]
    );
}

#[test]
fn graph_draws_references_and_order() {
    let project = Project::with(
        r#"
variable "name" {}
resource "terraform_data" "a" { input = var.name }
resource "terraform_data" "b" { depends_on = [terraform_data.a] }
"#,
    );
    let dot = project
        .run(&["graph"])
        .success()
        .says("digraph G {")
        .never_says("provider null");
    dot.says(r#""terraform_data.a" -> "var.name";"#)
        .says(r#""terraform_data.b" -> "terraform_data.a" [style = "dashed"];"#);
    let mermaid = project.run(&["graph", "-type=mermaid"]).success();
    let node = |label: &str| {
        let line = mermaid
            .stdout
            .lines()
            .find(|line| line.contains(label))
            .unwrap();
        line.trim().split(['[', '(']).next().unwrap().to_owned()
    };
    let name = node("var.name");
    let a = node("terraform_data.a");
    let b = node("terraform_data.b");
    mermaid
        .says("flowchart RL")
        .says(&format!("{a} --> {name}"))
        .says(&format!("{b} -.-> {a}"));
}

#[test]
fn files_work_as_editors_leave_them() {
    let project = Project::new();
    project.write(
        "app/main.tf",
        "\u{feff}variable \"a\" {}\r\noutput \"text\" {\r\n\tvalue = \"${var.a} ${path.cwd}\"\r\n}",
    );
    project.write(
        "app/terraform.tfvars",
        "\u{feff}a = <<EOT\r\nline\r\nEOT\r\n",
    );
    project
        .write("app/main.tf~", "{")
        .write("app/#main.tf#", "{")
        .write("app/folder.tf/note", "{");
    std::os::unix::fs::symlink("tester@host.1234", project.path("app/.#main.tf")).unwrap();
    project
        .run(&["-chdir=app", "apply", "-auto-approve"])
        .success();
    let text = project
        .run(&["-chdir=app", "output", "-raw", "text"])
        .stdout;
    assert_eq!(
        text,
        format!(
            "line\n {}",
            project.path("").canonicalize().unwrap().display()
        )
    );
    project
        .run(&["-chdir=app", "plan", "-detailed-exitcode"])
        .success();
}

#[test]
fn a_broken_link_is_an_error_and_not_a_deleted_file() {
    let project = Project::with("");
    std::os::unix::fs::symlink("../shared/common.tf", project.path("common.tf")).unwrap();
    project.run(&["plan"]).failure().says("common.tf");
}

/// OpenTofu refuses this plan, with a cycle between the two deletions.
#[test]
fn two_resources_can_swap_their_dependency_while_both_are_replaced() {
    let pair = |first: &str, second: &str| {
        format!(
            "resource \"terraform_data\" \"{first}\" {{ triggers_replace = 1 }}\n\
             resource \"terraform_data\" \"{second}\" {{ triggers_replace = \
             terraform_data.{first}.id }}"
        )
    };
    let project = Project::with(&pair("a", "b"));
    project.apply();
    project
        .write("main.tf", pair("b", "a"))
        .apply()
        .says("2 added, 0 changed, 2 destroyed");
    project.assert_in_sync();
}

#[test]
fn a_command_or_flag_that_we_lack_says_what_to_use() {
    let project = Project::with("");
    project
        .run(&["metadata"])
        .failure()
        .says("no metadata command")
        .says("`schema`");
    project
        .run(&["plan", "-state=old.tfstate"])
        .failure()
        .says("no -state flag")
        .says("backend \"local\"");
    project.run(&["plna"]).failure().says("'plan'");
}

#[test]
fn prevent_destroy_outlives_its_block_until_a_removed_block_releases_it() {
    let project = Project::with("resource \"terraform_data\" \"a\" {\n}");
    project.apply();
    project.edit(
        "main.tf",
        "{\n",
        "{\n  lifecycle { prevent_destroy = true }\n",
    );
    project
        .run(&["plan", "-detailed-exitcode"])
        .exits(2)
        .says("prevent_destroy");
    project.apply();
    project
        .write("main.tf", "")
        .run(&["plan"])
        .failure()
        .says("prevent_destroy")
        .says("removed");
    project
        .run(&["destroy", "-auto-approve"])
        .failure()
        .says("prevent_destroy");
    project.write(
        "main.tf",
        "removed {\n  from = terraform_data.a\n  lifecycle { destroy = true }\n}",
    );
    project.apply().says("1 destroyed");
    project.assert_in_sync();
}

#[test]
fn a_data_source_that_fails_inside_a_check_only_warns() {
    let project = Project::with(
        r#"
resource "terraform_data" "a" {}
check "present" {
  data "local_file" "report" { filename = "report.txt" }
  assert {
    condition     = data.local_file.report.content == "fine"
    error_message = "The report is bad."
  }
}
"#,
    );
    project
        .run(&["plan", "-out=plan"])
        .success()
        .says("Warning")
        .says("report.txt");
    project.run(&["apply", "plan"]).success().says("1 added");
    project.assert_in_sync();
    project
        .write("report.txt", "bad")
        .plan()
        .says("The report is bad.");
}

#[test]
fn flags_from_the_environment_rank_as_in_opentofu() {
    let mut project = Project::with("variable \"a\" {}\noutput \"a\" { value = var.a }");
    project
        .env("TF_CLI_ARGS", "-no-color -var a=general")
        .env("TF_CLI_ARGS_plan", "-var a=specific");
    for run in [Project::run, Project::tofu] {
        run(&project, &["plan"]).success().says("a = \"general\"");
        run(&project, &["plan", "-var", "a=typed"])
            .success()
            .says("a = \"typed\"");
    }
}

#[test]
fn a_plan_with_a_target_needs_no_other_provider() {
    let project = Project::with(
        r#"
provider "kubernetes" { config_path = "missing-kubeconfig" }
resource "kubernetes_manifest" "a" {
  manifest = { apiVersion = "v1", kind = "Namespace", metadata = { name = "a" } }
}
resource "terraform_data" "a" {}
"#,
    );
    project.run(&["plan"]).failure().says("missing-kubeconfig");
    project
        .run(&["apply", "-auto-approve", "-target=terraform_data.a"])
        .success()
        .says("1 added");
    project
        .run(&[
            "plan",
            "-detailed-exitcode",
            "-exclude=kubernetes_manifest.a",
        ])
        .success();
}

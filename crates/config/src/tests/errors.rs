//! The errors that loading reports.

use super::{Directory, assert_errors, shown};

#[test]
fn says_what_we_lack_and_the_nearest_thing_that_we_have() {
    assert_errors(
        r#"terraform {
          required_providers { aws = { source = "hashicorp/aws" } }
          cloud {}
        }
        provider "aws" { region = "x" }
        provider "helm" {}
        resource "kubernetes_deployment_v1" "a" { wait = true }
        resource "test_thnig" "b" {}
        resource "test_lookup" "c" {}
        resource "test_thing" "d" {
          provisioner "file" {}
          provisioner "local-exec" {}
          connection {}
        }
        ephemeral "test_thing" "e" {}
        variable "f" { ephemeral = true }
        module "g" { source = "terraform-aws-modules/vpc/aws" }
        resources "test_thing" "h" {}
        output "quiet" { value = [kubernetes_deployment_v1.a.id, module.g.id] }"#,
        &[
            "HCP Terraform",
            "These are built in: kubernetes_manifest",
            "Did you mean \"test_thing\"?",
            "in a data block",
            "\"destination\" is required",
            "\"command\" is required",
            "If a plugin has it",
            "Cannot fetch the module",
            "Did you mean \"resource\"?",
        ],
    );
}

#[test]
fn checks_bodies_against_schemas() {
    assert_errors(
        r#"resource "test_thing" "a" {
          inptu = 1
          id = "x"
          rule = []
          rule { prot = 1 }
          rule {}
          timeouts {}
          timeouts {}
          input {}
          lifecycle { prevent_destory = true }
          dynamic "rules" {}
          dynamic "rule" { for_each = [] }
        }
        resource "test_thing" "b" {
          count = 1
          for_each = {}
          lifecycle {
            ignore_changes = [inupt]
            prevent_destroy = var.x
            replace_triggered_by = [var.x]
          }
        }
        resource "test_thing" {}
        resource "test_thing" "b" {}
        resource "test_thing" "9 lives" {}"#,
        &[
            "main.tf:2 Unsupported argument: test_thing has no argument named \"inptu\". Did you mean \"input\"?",
            "sets \"id\" itself",
            "Write it as a block",
            "Did you mean \"port\"?",
            "main.tf:6 Missing required argument",
            "already a timeouts block at main.tf:7",
            "Write it as an argument",
            "Did you mean \"prevent_destroy\"?",
            "Did you mean \"rule\"?",
            "exactly one content block",
            "only one of count, for_each",
            "Did you mean \"input\"?",
            "var.x is not declared",
            "Invalid replace_triggered_by",
            "two labels",
            "already a block resource \"test_thing\" \"b\" at main.tf:14",
            "Invalid name",
        ],
    );
}

#[test]
fn suggests_what_a_reference_meant() {
    assert_errors(
        r#"variable "region" { default = 1 }
        resource "test_thing" "web" { count = 1 }
        module "net" { source = "./net" }
        locals {
          a = var.regoin
          b = local.region
          c = vra.other
          d = test_thing.wbe
          e = test_thing.web.id
          f = test_thing.web[0].idd
          g = module.net.subent
          h = count.index
          i = each.key
          j = self.id
          k = region
          l = tostrign(1)
          m = path.modul
        }
        output "o" {
          value = 1
          depends_on = [test_thing.web[0].id]
        }
        --- net/main.tf
        output "subnet" { value = var.region }"#,
        &[
            "Did you mean var.region?",
            "Did you mean var.region?",
            "Did you mean var.other?",
            "Did you mean test_thing.web?",
            "test_thing.web[0].id",
            "Did you mean \"id\"?",
            "Did you mean \"subnet\"?",
            "count.index exists only",
            "each.key and each.value exist only",
            "self exists only",
            "Write var.region for a variable",
            "Did you mean \"tostring\"?",
            "path.module, path.root and path.cwd",
            "not their attributes",
            "net/main.tf:1 Reference to undeclared input variable",
        ],
    );
}

#[test]
fn a_file_that_cannot_be_parsed_causes_no_further_errors() {
    assert_errors(
        r#"module "m" {
          source = "./m"
          size = var.size
        }
        output "o" { value = module.m.name }
        resource "test_thing" "a" { wrong = 1 }
        --- variables.tf
        variable "size" {
        --- m/main.tf
        variable "size" { = }"#,
        &["m/main.tf:1", "main.tf:6", "variables.tf:"],
    );
}

#[test]
fn a_cycle_prints_its_path_once() {
    assert_errors(
        r#"locals {
          a = [local.b, local.c]
          b = [test_thing.t.id, local.a]
          c = [local.a, local.b]
          own = local.own
        }
        resource "test_thing" "t" { input = local.a }
        output "o" { value = local.a }"#,
        &[
            "  local.a (main.tf:2:1) needs\n  local.b (main.tf:3:1) needs\n  test_thing.t (main.tf:7:1) needs\n  local.a\n",
            "local.own cannot refer to itself",
        ],
    );
}

#[test]
fn checks_module_calls() {
    assert_errors(
        r#"module "a" {
          source = "./m"
          nmae = 1
        }
        module "b" { source = "./m" }
        module "c" { source = "./nowhere" }
        module "d" { source = "./" }
        module "e" {
          source = "./own"
          count = 1
        }
        module "f" { source = "./aliased" }
        resource "test_thing" "g" { provider = test.wset }
        resource "test_thing" "h" { provider = kubernetes }
        provider "test" { alias = "west" }
        --- m/main.tf
        variable "name" {}
        --- own/main.tf
        provider "test" { host = "h" }
        --- aliased/main.tf
        terraform {
          required_providers { test = { configuration_aliases = [test.east] } }
        }
        resource "test_thing" "a" { provider = test.east }"#,
        &[
            "Did you mean \"name\"?",
            "main.tf:5 Missing required argument",
            "holds no .tf file",
            "Module calls itself",
            "provider block at own/main.tf:1",
            "The module expects test.east",
            "Did you mean \"test.west\"?",
            "belongs to the provider test",
        ],
    );
}

#[test]
fn refuses_counts_and_keys_that_name_no_instances() {
    for (argument, error) in [
        ("count = -1", "whole number"),
        ("count = 1.5", "whole number"),
        ("count = null", "whole number"),
        ("count = 1000000000000", "may have 200000 instances"),
        ("count = test_thing.a.id", "first with -target"),
        (
            "for_each = toset([test_thing.a.id])",
            "map whose keys are written in the configuration",
        ),
        ("for_each = [\"a\"]", "toset()"),
        ("for_each = toset([1])", "holds strings"),
        ("for_each = toset([\"a\", null])", "null in its set"),
        ("for_each = sensitive({ a = 1 })", "cannot be sensitive"),
        ("for_each = null", "cannot be null"),
        ("lifecycle { enabled = 3 }", "true or false"),
    ] {
        assert_errors(
            &format!(
                "resource \"test_thing\" \"a\" {{}}\nresource \"test_thing\" \"b\" {{\n{argument}\n}}"
            ),
            &[error],
        );
    }
}

#[test]
fn validating_finds_mistakes_in_blocks_without_instances() {
    let none = "resource \"test_thing\" \"none\" { for_each = {} }\n";
    assert_errors(
        &format!(
            "{none}output \"o\" {{ value = [for each in test_thing.none : each.idd] }}\n\
        output \"p\" {{ value = test_thing.none[terraform.workspace].idd }}"
        ),
        &["no attribute named \"idd\""],
    );
    assert_errors(
        "resource \"test_thing\" \"a\" {\ncount = 0\nrule { port = \"http\" }\n}",
        &["a number is required"],
    );
}

#[test]
fn only_groundplans_own_version_is_enforced() {
    Directory::new(
        "terraform { required_version = \"~> 0.11\" }\ngroundplan { required_version = \">= 0.1\" }",
    )
    .load();
    assert_errors(
        "terraform { required_version = \"newest\" }",
        &["Invalid version constraint"],
    );
    assert_errors(
        "groundplan { required_version = \">= 99\" }\nfuture {}",
        &["asks for Groundplan \">= 99\""],
    );
}

#[test]
fn settings_load_while_the_rest_is_broken() {
    let backend = "terraform {\nbackend \"kubernetes\" {\nsecret_suffix = \"a\"\nexec { command = \"c\" }\n}\n}\n";
    let settings =
        |more: &str| Directory::new(&format!("{backend}{more}")).with(crate::load_settings);
    let (kind, value, _) = settings("resource \"no\" \"no\" {}\n--- b.tf\nlocals {")
        .unwrap()
        .backend
        .unwrap();
    assert_eq!(
        (kind, value.reveal_json()),
        (
            "kubernetes".into(),
            serde_json::json!({"secret_suffix": "a", "exec": {"command": "c"}})
        )
    );
    assert_eq!(
        settings("--- override.tf\nterraform {\nbackend \"local\" {}\n}")
            .unwrap()
            .backend
            .unwrap()
            .0,
        "local"
    );
    assert!(
        shown(&settings("--- b.tf\nterraform {\nbackend \"s3\" {").unwrap_err()).contains("b.tf:")
    );
    assert!(shown(&settings(backend).unwrap_err()).contains("already a backend block"));
    assert_errors(
        "terraform {\nbackend \"s3\" { key = var.key }\n}",
        &["var.key is not declared"],
    );
}

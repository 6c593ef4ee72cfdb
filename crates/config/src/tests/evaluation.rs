//! The values that items evaluate to.

use serde_json::json;

use super::{Directory, assert_errors, plan, shown};
use crate::ItemKind;

#[test]
fn two_modules_can_feed_each_other() {
    let outcome = plan(
        r#"module "a" {
          source = "./m"
          name = "a"
          peer = module.b.name
        }
        module "b" {
          source = "./m"
          name = "b"
          peer = module.a.name
        }
        output "o" { value = [module.a.pair, module.b] }
        --- m/main.tf
        variable "name" {}
        variable "peer" {}
        output "name" { value = var.name }
        output "pair" { value = "${var.name}+${var.peer} in ${path.module} of ${terraform.workspace}" }"#,
    );
    assert_eq!(
        outcome.json("output.o"),
        json!(["a+b in m of staging", {"name": "b", "pair": "b+a in m of staging"}])
    );
}

#[test]
fn instances_multiply_through_modules() {
    let outcome = plan(
        r#"module "site" {
          source = "./site"
          for_each = { eu = 2, us = 0 }
          size = each.value
        }
        module "off" {
          source = "./site"
          size = 1
          lifecycle { enabled = false }
        }
        output "o" { value = [module.site["eu"].racks, module.site, module.off] }
        --- site/main.tf
        variable "size" { type = number }
        module "rack" {
          source = "../rack"
          count = var.size
          label = "r${count.index}"
        }
        output "racks" { value = module.rack[*].labels }
        --- rack/main.tf
        variable "label" {}
        resource "test_thing" "t" {
          for_each = toset(["x", "y"])
          input = "${var.label}${each.value}"
        }
        output "labels" { value = [for thing in test_thing.t : thing.input] }"#,
    );
    let racks = json!([["r0x", "r0y"], ["r1x", "r1y"]]);
    assert_eq!(
        outcome.json("output.o"),
        json!([racks, {"eu": {"racks": racks}, "us": {"racks": []}}, null])
    );
    assert_eq!(
        outcome.json(r#"module.site["eu"].module.rack[1].test_thing.t["y"]"#)["input"],
        "r1y"
    );
}

#[test]
fn a_body_gets_the_shape_of_its_schema() {
    let outcome = plan(
        r#"resource "test_thing" "a" {
          phrase = 7
          rule { port = "22" }
          dynamic "rule" {
            for_each = { web = 80 }
            iterator = it
            content {
              port = it.value
              dynamic "peer" {
                for_each = ["x", "y"]
                content { name = "${it.key}${peer.key}${peer.value}" }
              }
            }
          }
          timeouts {}
        }
        resource "test_thing" "later" {
          dynamic "rule" {
            for_each = toset([test_thing.a.id])
            content { port = 1 }
          }
        }"#,
    );
    let rules = json!([
        {"port": 22, "key": null, "peer": []},
        {"port": 80, "key": null, "peer": [{"name": "web0x"}, {"name": "web1y"}]},
    ]);
    let expected = json!({"id": null, "input": null, "phrase": "7", "rule": rules, "timeouts": {"create": "5m"}});
    assert_eq!(outcome.json("test_thing.a"), expected);
    assert!(
        outcome.values["test_thing.a"]
            .get("phrase")
            .unwrap()
            .is_sensitive()
    );
    assert!(
        outcome.values["test_thing.later"]
            .get("rule")
            .unwrap()
            .is_unknown()
    );
}

#[test]
fn json_says_what_the_native_syntax_does() {
    let outcome = plan(
        r#"--- main.tf.json
        {"//": "A comment.",
         "variable": {"ports": {"type": "list(number)", "default": ["80"]}, "plain": {"default": "${text}"}},
         "provider": {"test": [{"alias": "west", "host": "w"}]},
         "resource": {"test_thing": {
           "a": {"count": 1},
           "b": {"provider": "test.west", "depends_on": ["test_thing.a"], "input": "${var.plain}",
                 "dynamic": {"rule": {"for_each": "${var.ports}", "content": {"port": "${rule.value}"}}},
                 "lifecycle": {"ignore_changes": "all", "replace_triggered_by": ["test_thing.a[0].id"]}}}},
         "moved": [{"from": "module.m[\"k\"].test_thing.a[\"x\"]", "to": "test_thing.a[0]"}]}"#,
    );
    assert_eq!(outcome.json("test_thing.b")["input"], "${text}");
    assert_eq!(outcome.json("test_thing.b")["rule"][0]["port"], 80);
    assert_eq!(outcome.triggers, ["test_thing.a[0] id"]);
}

#[test]
fn override_files_merge_as_in_terraform() {
    let text = r#"variable "size" {
          type = number
          default = 1
        }
        locals {
          a = 1
          b = 2
        }
        resource "test_thing" "t" {
          input = "old"
          phrase = "kept"
          rule { port = 1 }
          rule { port = 2 }
          lifecycle { prevent_destroy = true }
        }
        --- a_override.tf
        variable "size" { default = "5" }
        locals { b = 3 }
        resource "test_thing" "t" {
          input = [var.size, local.a, local.b]
          rule { port = 9 }
          lifecycle { create_before_destroy = true }
        }"#;
    let thing = plan(text).json("test_thing.t");
    assert_eq!(
        (&thing["input"], &thing["phrase"]),
        (&json!([5, 1, 3]), &json!("kept"))
    );
    assert_eq!(thing["rule"], json!([{"port": 9, "key": null, "peer": []}]));
    let config = Directory::new(text).load();
    let resource = config
        .resource_at(&"test_thing.t".parse().unwrap())
        .unwrap();
    assert!(resource.create_before_destroy);
    assert_eq!(plan(text).protected, ["test_thing.t"]);
    assert_errors(
        "--- override.tf\noutput \"o\" { value = 1 }",
        &["Nothing to override"],
    );
}

#[test]
fn providers_are_inherited_passed_and_renamed() {
    let config = Directory::new(
        r#"provider "test" { alias = "west" }
        module "inherits" { source = "./plain" }
        module "given" {
          source = "./named"
          providers = { mine = test.west, mine.second = test }
        }
        module "own" { source = "./own" }
        --- plain/main.tf
        provider "test" {}
        resource "test_thing" "t" {}
        --- named/main.tf
        terraform {
          required_providers {
            mine = { source = "example/test", version = "~> 2.0", configuration_aliases = [mine.second] }
          }
        }
        resource "test_thing" "t" { provider = mine.second }
        module "inner" { source = "../plain" }
        --- own/main.tf
        provider "test" { host = "h" }
        module "inner" { source = "../plain" }"#,
    )
    .load();
    let mut providers: Vec<String> = (config.items.iter())
        .filter_map(|item| match &item.kind {
            ItemKind::Resource(resource) => Some(format!(
                "{}: {}",
                item.name,
                config.items[resource.providers.items().next().unwrap()].name
            )),
            _ => None,
        })
        .collect();
    providers.sort();
    assert_eq!(
        providers,
        [
            "module.given.module.inner.test_thing.t: test.west",
            "module.given.test_thing.t: test",
            "module.inherits.test_thing.t: test",
            "module.own.module.inner.test_thing.t: module.own.test",
        ]
    );
}

#[test]
fn variables_take_defaults_as_their_types_say() {
    let outcome = plan(
        r#"module "m" {
          source = "./m"
          strict = null
          loose = null
          shaped = [{ name = 1 }]
        }
        output "o" { value = module.m.all }
        --- m/main.tf
        variable "strict" {
          default = "d"
          nullable = false
        }
        variable "loose" { default = "d" }
        variable "shaped" { type = list(object({ name = string, port = optional(number, 80) })) }
        output "all" { value = [var.strict, var.loose, var.shaped] }"#,
    );
    assert_eq!(
        outcome.json("output.o"),
        json!(["d", null, [{"name": "1", "port": 80}]])
    );
}

#[test]
fn validations_can_refer_to_each_others_variables() {
    let bounds = r#"variable "low" {
          validation {
            condition = var.low <= local.high
            error_message = "${var.low} is too high."
          }
        }
        variable "high" {
          validation {
            condition = var.high != var.low
            error_message = "They are equal."
          }
        }
        locals { high = var.high }
        output "span" { value = var.high - var.low }
        --- terraform.tfvars
        high = 5
        "#;
    assert_eq!(plan(&format!("{bounds}low = 2")).json("output.span"), 3);
    assert_errors(
        &format!("{bounds}low = 7"),
        &["terraform.tfvars:2 Invalid value for variable: 7 is too high."],
    );
    assert_errors(&format!("{bounds}low = 5"), &["They are equal."]);
}

#[test]
fn conditions_fail_warn_or_wait() {
    let with = |rule: &str, condition: &str| {
        format!(
            "resource \"test_thing\" \"t\" {{\ncount = 2\ninput = count.index\nlifecycle {{\n{rule} {{\n\
             condition = {condition}\nerror_message = \"Not ${{count.index}}.\"\n}}\n}}\n}}"
        )
    };
    assert_errors(
        &with("precondition", "count.index == 0"),
        &["Resource precondition failed: Not 1."],
    );
    assert_errors(
        &with("postcondition", "self.input == 1"),
        &["Resource postcondition failed: Not 0."],
    );
    assert_errors(&with("precondition", "null"), &["must be true or false"]);
    plan(&with("postcondition", "self.id == \"unknown\""));
    let checked = plan(
        r#"check "c" {
          data "test_lookup" "l" { input = 3 }
          assert {
            condition = data.test_lookup.l.input == 4
            error_message = "It is ${sensitive("canary")}."
          }
        }"#,
    );
    let warning =
        "main.tf:4 Check block assertion failed: The error message holds a sensitive value";
    assert!(
        shown(&checked.warnings).starts_with(warning),
        "{}",
        shown(&checked.warnings)
    );
}

#[test]
fn only_a_root_output_must_own_up_to_a_secret() {
    let module =
        "module \"m\" { source = \"./m\" }\n--- m/main.tf\noutput \"o\" { value = [sensitive(1)] }";
    assert_errors(
        &format!("output \"o\" {{ value = module.m }}\n{module}"),
        &["Add sensitive = true"],
    );
    let outcome = plan(&format!(
        "output \"o\" {{\nvalue = module.m\nsensitive = true\n}}\n{module}"
    ));
    assert!(outcome.values["output.o"].is_sensitive());
}

#[test]
fn triggers_name_blocks_instances_and_attributes() {
    let outcome = plan(
        r#"resource "test_thing" "one" {}
        resource "test_thing" "many" { for_each = { k = 1 } }
        resource "test_thing" "t" {
          for_each = { k = 1 }
          lifecycle {
            replace_triggered_by = [test_thing.one.input["a"], test_thing.many, test_thing.many[each.key].id]
          }
        }"#,
    );
    assert_eq!(
        outcome.triggers,
        [
            "test_thing.one input.a",
            "test_thing.many ",
            "test_thing.many[\"k\"] id"
        ]
    );
}

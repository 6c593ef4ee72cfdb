//! Policies, each of which conftest has to judge in the same way.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::harness::{Project, Run};
use crate::kubernetes::Stage;

const BLOCK: &str =
    "groundplan {\n  policy {\n    paths = [\"policy/\"]\n    timeout = \"20s\"\n  }\n}\n";
const DATA: &str =
    "resource \"terraform_data\" \"a\" { input = { size = 9, tags = [\"x\", \"y\"] } }\n";

/// The policies in the manual.
pub fn examples() -> Vec<&'static str> {
    let parts = include_str!("../../../docs/policies.md")
        .split("```rego\n")
        .skip(1);
    parts
        .map(|part| part.split("```").next().unwrap())
        .collect()
}

/// Plans, and returns the denials once conftest has said the same.
#[track_caller]
fn denials(project: &Project) -> BTreeSet<String> {
    let plan = project.run(&["plan", "-out=saved"]);
    let shown = project.run(&["show", "-json", "saved"]).success();
    project.write("plan.json", &shown.stdout);
    let theirs =
        Run::of(&mut project.tool("conftest", &["test", "--output=json", "plan.json"])).json();
    let texts = |list: &Json| -> BTreeSet<String> {
        let messages = list
            .as_array()
            .into_iter()
            .flatten()
            .map(|it| it.get("msg").unwrap_or(it));
        messages.map(|it| it.as_str().unwrap().to_owned()).collect()
    };
    let ours = &shown.json()["policy"];
    assert_eq!(texts(&ours["warnings"]), texts(&theirs[0]["warnings"]));
    let denials = texts(&ours["denials"]);
    assert_eq!(denials, texts(&theirs[0]["failures"]));
    plan.exits(i32::from(!denials.is_empty()));
    denials
}

#[test]
fn the_manuals_policies_deny_a_privileged_pod_and_a_deleted_claim() {
    let stage = Stage::bare();
    let bundle = "resource \"kubernetes_bundle\" \"app\" {\n  paths = [\"all.yaml\"]\n  namespace = \"NAMESPACE\"\n  wait = false\n}\n";
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, \
                 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n---\n";
    let job = "{apiVersion: batch/v1, kind: CronJob, metadata: {name: sweep}, spec: {schedule: '@daily', jobTemplate: {spec: {template: \
               {spec: {restartPolicy: Never, containers: [{name: broom, image: b, securityContext: {privileged: false}}]}}}}}}";
    stage
        .write("main.tf", stage.fill(bundle) + BLOCK)
        .write("all.yaml", [claim, job].concat());
    for (index, policy) in examples().into_iter().enumerate() {
        stage.write(&format!("policy/{index}.rego"), policy);
    }
    assert!(denials(&stage).is_empty());
    stage.apply().says("Policies: 1 rule passed");

    stage.write("all.yaml", job.replace("false", "true"));
    assert_eq!(denials(&stage).len(), 2);
    stage
        .remove("policy")
        .run(&["apply", "saved"])
        .failure()
        .says("privileged container broom")
        .says("with its data");
    assert!(stage.live("persistentvolumeclaims/data")["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn every_kind_of_rule_is_read_as_conftest_reads_it() {
    let project = Project::with(&[BLOCK, DATA].concat());
    project
        .write(
            "policy/lib/sizes.rego",
            "package lib\n\nis_large(value) if value.size > 5\n",
        )
        .write(
            "policy/main.rego",
            r#"package main
import data.lib

inputs contains it.change.after.input if some it in input.resource_changes
violation contains {"msg": sprintf("size %v of %v", [it.size, it.tags]), "details": {}} if {
	some it in inputs
	lib.is_large(it)
}
deny_tags contains concat(",", it.tags) if { some it in inputs; regex.match(`^x$`, it.tags[0]) }
deny_excepted contains "never" if true
exception contains ["excepted"] if true
warn contains sprintf("%d changes", [count(input.resource_changes)]) if true
denied contains "not a rule" if true
deny_walked contains concat("", ["at ", path[0]]) if { [path, value] := walk(input); value == "y"; path[0] == "planned_values" }
deny_walked contains "pair" if count([pair | pair = walk(input.resource_changes)]) > 9
deny_text contains "glob" if { glob.match("**:{latest,[a-c]?}", ["/"], "a/b/c:latest"); not glob.match("*.io", [], "a.b.io") }
deny_text contains "number" if to_number("010") == 10
deny_text contains "no text" if regex.match("a", input.applyable)
"#,
        );
    project.write(
        "policy/main_test.rego",
        "package main\ntest_it if parse_config(\"yaml\", \"a: 1\")\n",
    );
    assert_eq!(denials(&project).len(), 6);
    project
        .run(&["show", "-markdown", "saved"])
        .says("🔴 Groundplan: denied by policy")
        .says("⚠️ 1 changes");
    project
        .run(&["apply", "-auto-approve"])
        .failure()
        .says("A policy denies this plan");
    assert_eq!(project.run(&["state", "list"]).stdout, "");

    project.write(
        "policy/main.rego",
        "package main\ndeny contains \"x\" if false\n",
    );
    project.run(&["plan", "-out=saved"]).success();
    project
        .edit("main.tf", "paths", "pahts")
        .run(&["apply", "saved"])
        .failure()
        .says("pahts");
}

#[test]
fn a_policy_that_gives_no_answer_is_an_error_and_a_new_one_stops_an_older_plan() {
    let project = Project::with(DATA);
    project.run(&["plan", "-out=saved"]).success();
    project.write("policy.tf", BLOCK.replace("20s", "1s"));
    let endless = "deny contains \"x\" if {\n some a in numbers.range(1, 9999)\n some b in numbers.range(1, 9999)\n \
                   some c in numbers.range(1, 9999)\n a + b + c < 0\n}";
    for (rules, error) in [
        ("deny contains \"x\" if {", "main.rego"),
        ("deny contains \"x\" if { false; no_such(1) }", "no_such"),
        (
            "deny contains \"x\" if http.send({\"url\": \"http://127.0.0.1:1\", \"method\": \"get\"})",
            "http.send",
        ),
        ("deny contains message if input.digest", "message"),
        ("allow := true", "No policy has a deny"),
        (endless, "did not end"),
        (
            "deny contains \"x\" if regex.match(`\\Qa\\E`, \"a\")",
            "regular expression",
        ),
        (
            "deny contains sprintf(\"100% bad %s\", []) if true",
            "100% bad",
        ),
        ("deny[\"old\"] { true }", "A policy denies this plan"),
    ] {
        project.write("policy/main.rego", format!("package main\n{rules}\n"));
        project.run(&["apply", "saved"]).failure().says(error);
    }
    assert_eq!(project.run(&["state", "list"]).stdout, "");
}

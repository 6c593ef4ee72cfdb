//! Who set what, and when.

use serde_json::json;

use crate::harness::Project;

#[test]
fn blame_and_history_follow_an_object_through_its_changes_and_a_move() {
    let mut project = Project::with(
        "resource \"terraform_data\" \"app\" {\n  input = { image = \"v1\", size = 1, key = sensitive(\"first-key\") }\n}\n",
    );
    project.git(&["init"]);
    let mut apply_as = |user: &str, from: &str, to: &str| {
        project.env("GITHUB_ACTOR", user).edit("main.tf", from, to);
        project.git(&["commit", "--allow-empty", "--message=Change"]);
        project.apply();
        project.git(&["rev-parse", "HEAD"])
    };
    apply_as("first", "v1", "v2");
    let commit = apply_as("second", "v2", "v3");
    apply_as("third", "first-key", "second-key");
    project
        .run(&["state", "mv", "terraform_data.app", "terraform_data.shop"])
        .success();

    let blame = project
        .run(&["blame", "terraform_data.shop", "-json"])
        .success()
        .json();
    let run_of = |name: &str| {
        let mut fields = blame["objects"][0]["fields"].as_array().unwrap().iter();
        fields.find(|it| it["field"] == name).unwrap()["run"].clone()
    };
    let who = |name: &str| {
        run_of(name)["who"]
            .as_str()
            .unwrap()
            .split('@')
            .next()
            .unwrap()
            .to_owned()
    };
    assert_eq!(
        ["input.size", "input.image", "input.key"].map(who),
        ["first", "second", "third"]
    );
    assert_eq!(run_of("input.image")["commit"], commit);
    project
        .run(&["blame", "terraform_data.shop"])
        .says("input.image = \"v3\"")
        .never_says("second-key");

    let history = project
        .run(&["state", "history", "terraform_data.shop", "-json"])
        .success()
        .json();
    assert_eq!(history["changes"].as_array().unwrap().len(), 3);
    assert_eq!(
        history["changes"][1]["fields"][0],
        json!({"field": "input.image", "before": "v2", "after": "v3", "sensitive": false})
    );
    project
        .run(&["state", "history", "terraform_data.shop"])
        .says("~ input.image = \"v2\" -> \"v3\"")
        .never_says("-key");
    project
        .run(&["blame", "terraform_data.none"])
        .failure()
        .says("No such object");
}

#[test]
fn a_value_that_has_become_a_secret_is_hidden_in_all_of_its_history() {
    let block =
        |input: &str| format!("resource \"terraform_data\" \"app\" {{ input = {input} }}\n");
    let project = super::after(&[
        &block("\"old\""),
        &block("\"open-key\""),
        &block("sensitive(\"open-key\")"),
    ]);
    for form in ["-no-color", "-json"] {
        project
            .run(&["state", "history", "terraform_data.app", form])
            .success()
            .says("sensitive")
            .never_says("open-key");
    }
}

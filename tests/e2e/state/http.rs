//! What is particular to the `http` backend.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_lab::{GitlabStates, Response, fetch};
use serde_json::json;

use super::place::Place;
use crate::harness::Project;

const ONE: &str = r#"resource "terraform_data" "d" { input = "one" }"#;

fn call(place: &Place, method: &str, address: &str, body: &[u8]) -> Response {
    let login = format!("{}:{}", GitlabStates::MAINTAINER, GitlabStates::TOKEN);
    let login = format!("Basic {}", STANDARD.encode(login));
    fetch(
        method,
        place.setting(address),
        &[("authorization", &login)],
        body,
    )
    .success()
}

#[test]
fn the_state_moves_in_from_a_directory_and_opentofu_leaves_it_alone() {
    let place = Place::http();
    let mut project = Project::with(ONE);
    project.apply();
    project.write("backend.tf", "terraform {\n  backend \"http\" {}\n}\n");
    for (name, value) in place.config.as_object().unwrap() {
        if let Some(text) = value.as_str() {
            project.env(&format!("TF_HTTP_{}", name.to_uppercase()), text);
        }
    }
    project.run(&["init", "-migrate-state"]).success();
    project.assert_in_sync();
    project.assert_no_file_holds(GitlabStates::TOKEN);

    let before = call(&place, "GET", "address", &[]).body;
    let theirs = place.with(json!({ "lease_seconds": null })).project(ONE);
    theirs.tofu(&["init"]);
    theirs.tofu(&["apply", "-auto-approve"]).failure();
    assert_eq!(call(&place, "GET", "address", &[]).body, before);
    place.project(ONE).assert_in_sync();
}

#[test]
fn the_lock_of_another_program_is_never_taken_over() {
    let place = Place::http();
    let lock = json!({ "ID": "theirs", "Operation": "", "Info": "", "Who": "", "Version": "", "Created": "", "Path": "" });
    call(&place, "POST", "lock_address", lock.to_string().as_bytes());
    let project = place.project(ONE);
    project
        .run(&["apply", "-auto-approve", "-lock-timeout=2s"])
        .failure()
        .says("force-unlock theirs");
    project.run(&["force-unlock", "-force", "theirs"]).success();
    project.apply();
    project.assert_in_sync();
}

#[test]
fn a_wrong_password_is_never_an_empty_state() {
    let place = Place::http().with(json!({ "password": "canary-4417" }));
    place
        .project(ONE)
        .run(&["plan"])
        .failure()
        .says("401")
        .never_says("canary");
}

#[test]
fn the_sample_document_opens_and_a_newer_one_is_refused() {
    let sample = include_str!("../../formats/http/v1.json");
    let place = Place::http();
    call(&place, "POST", "address", sample.as_bytes());
    place.project(ONE).assert_in_sync();

    let place = Place::http();
    let newer = sample.replace(r#""version":"1""#, r#""version":"2""#);
    call(&place, "POST", "address", newer.as_bytes());
    place
        .project(ONE)
        .run(&["plan"])
        .failure()
        .says("newer than this release");
}

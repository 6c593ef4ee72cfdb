//! Modules that are fetched: from a registry, from archives and from Git.

use groundplan_lab::{HttpServer, Minio, Registry, Response, Run, zip_of};
use serde_json::json;

use crate::harness::Project;

/// A module whose object and output say which release it is.
fn module(release: &str) -> String {
    format!(
        "resource \"terraform_data\" \"a\" {{ input = file(\"${{path.module}}/note\") }}\noutput \"release\" {{ value = \"{release}\" }}\n"
    )
}

fn archive(release: &str) -> Vec<u8> {
    let inner = "module \"outer\" { source = \"../..\" }\noutput \"release\" { value = \"inner ${module.outer.release}\" }\n";
    zip_of(&[
        ("main.tf", module(release).as_bytes()),
        ("note", release.as_bytes()),
        ("modules/inner/main.tf", inner.as_bytes()),
    ])
}

fn calling(source: &str, more: &str) -> String {
    format!(
        "module \"m\" {{\n source = \"{source}\"\n{more}\n}}\noutput \"release\" {{ value = module.m.release }}\n"
    )
}

/// Serves these versions of `acme/net/any`, as OpenTofu's registry does.
fn publish(registry: &Registry, versions: &[&str]) {
    registry.put(
        "/.well-known/terraform.json",
        json!({ "modules.v1": "/v1/modules/" }).to_string(),
    );
    let listed = Vec::from_iter(versions.iter().map(|it| json!({ "version": it })));
    registry.put(
        "/v1/modules/acme/net/any/versions",
        json!({ "modules": [{ "versions": listed }] }).to_string(),
    );
    for version in versions {
        let location = json!({ "location": format!("/files/{version}.zip") });
        registry.put(
            &format!("/v1/modules/acme/net/any/{version}/download"),
            location.to_string(),
        );
        registry.put(&format!("/files/{version}.zip"), archive(version));
    }
}

fn client_of(registry: &Registry, path: &str, more: &str) -> Project {
    let source = format!("{}/acme/net/any{path}", registry.host());
    let mut project = Project::with(&calling(&source, more));
    project.env("SSL_CERT_FILE", registry.ca_file());
    project
}

#[test]
fn a_registry_gives_the_version_that_opentofu_takes() {
    let registry = Registry::start();
    publish(&registry, &["1.2.0", "1.10.0", "2.0.0", "2.1.0-rc1"]);
    for (path, version, expected) in [
        ("", "", "2.0.0"),
        ("", "version = \"~> 1.2\"", "1.10.0"),
        ("", "version = \"2.1.0-rc1\"", "2.1.0-rc1"),
        (
            "//modules/inner",
            "version = \">= 1.0, < 1.10\"",
            "inner 1.2.0",
        ),
    ] {
        let expected = format!("release = \"{expected}\"");
        let ours = client_of(&registry, path, version);
        ours.apply().says(&expected);
        ours.assert_in_sync();
        let theirs = client_of(&registry, path, version);
        theirs.tofu(&["init"]).success();
        theirs
            .tofu(&["plan", "-no-color"])
            .success()
            .says(&expected);
    }
    client_of(&registry, "", "version = \"3.0\"")
        .run(&["plan"])
        .failure()
        .says("The newest are 2.1.0-rc1, 2.0.0");
}

#[test]
fn a_version_stays_until_it_is_updated_and_a_saved_plan_needs_no_download() {
    let registry = Registry::start();
    publish(&registry, &["1.0.0"]);
    let project = client_of(&registry, "", "version = \"~> 1.0\"");
    project
        .run(&["get"])
        .success()
        .says("acme/net/any 1.0.0 for module.m");
    publish(&registry, &["1.0.0", "1.1.0"]);
    project
        .run(&["plan", "-out=saved"])
        .success()
        .says("\"1.0.0\"");
    project.run(&["get", "-update"]).success().says("1.1.0");

    registry.intercept(|_| Some(Response::new(404, "")));
    let runner = client_of(&registry, "", "version = \"~> 1.0\"");
    runner.write("saved", std::fs::read(project.path("saved")).unwrap());
    runner
        .run(&["apply", "saved"])
        .success()
        .says("release = \"1.0.0\"");
    let failed = runner.run(&["validate", "-json"]).failure().json();
    assert_eq!(failed["diagnostics"][0]["code"], "download_failed");
}

#[test]
fn a_private_registry_takes_the_token_that_login_stores() {
    let registry = Registry::start();
    publish(&registry, &["1.0.0"]);
    registry.intercept(|request| {
        let is_open = !request.path.starts_with("/v1/")
            || request.header("authorization") == Some("Bearer canary-4417");
        (!is_open).then(|| Response::new(401, ""))
    });
    let mut project = client_of(&registry, "", "");
    project.env("TF_CLI_CONFIG_FILE", "");
    project.run(&["get"]).failure().says("401");
    project
        .run_with_input(&["login", &registry.host()], "canary-4417\n")
        .success()
        .never_says("canary");
    assert_eq!(
        project.mode("../home/.terraform.d/credentials.tfrc.json"),
        0o600
    );
    project.run(&["get"]).success();
    project.tofu(&["get"]).success();
    project.run(&["logout", &registry.host()]).success();
    project.assert_no_file_holds("canary-4417");
}

#[test]
fn login_gets_its_token_from_a_browser_where_the_host_offers_that() {
    let registry = Registry::start();
    let service = json!({ "client": "cli", "authz": "/authorize", "token": "/token" });
    registry.put(
        "/.well-known/terraform.json",
        json!({ "login.v1": service }).to_string(),
    );
    registry.put(
        "/token",
        json!({ "access_token": "canary-4417" }).to_string(),
    );
    let project = client_of(&registry, "", "");
    let mut login = crate::state::running::Running::start(&project, &["login", &registry.host()]);
    let page = login.wait_for("/authorize?");
    let parameter = |name: &str| {
        page.split(['?', '&'])
            .find_map(|it| it.strip_prefix(name))
            .unwrap()
            .to_owned()
    };
    let back = parameter("redirect_uri=")
        .replace("%3A", ":")
        .replace("%2F", "/")
        .replace("localhost", "127.0.0.1");
    let come_back = |state: &str| {
        groundplan_lab::fetch(
            "GET",
            &format!("{back}?code=granted&state={state}"),
            &[],
            &[],
        )
    };
    assert_eq!(come_back("guessed").status, 400);
    come_back(&parameter("state=")).success();
    login.finish().success().never_says("canary");

    let redeemed = String::from_utf8(registry.requests().pop().unwrap().body).unwrap();
    assert!(redeemed.contains("code=granted") && redeemed.contains("code_verifier="));
    assert!(
        project
            .read("../home/.terraform.d/credentials.tfrc.json")
            .contains("canary-4417")
    );
}

#[test]
fn archives_come_over_http_and_from_a_bucket() {
    let packer = Project::new();
    packer
        .write("net-1/main.tf", module("tar"))
        .write("net-1/note", "");
    Run::of(&mut packer.tool("tar", &["czf", "net.tgz", "net-1"])).success();
    let tar = std::fs::read(packer.path("net.tgz")).unwrap();
    let server = HttpServer::start(move |request| match request.path.as_str() {
        "/net.tar.gz" => Response::new(200, tar.clone()),
        "/net.zip" | "/download" => Response::new(200, archive("zip")),
        "/vanity" => Response::new(204, "").with_header("X-Terraform-Get", "./net.zip"),
        "/escape.zip" => Response::new(200, zip_of(&[("../../../escaped", b"")])),
        _ => Response::new(404, ""),
    });
    let at = |path: &str| Project::with(&calling(&format!("{}{path}", server.url()), ""));
    for (path, release) in [
        ("/net.tar.gz//*", "tar"),
        ("/net.zip", "zip"),
        ("/download?archive=zip", "zip"),
        ("/vanity", "zip"),
    ] {
        at(path).plan().says(&format!("release = \"{release}\""));
    }
    for path in [
        "/missing.zip",
        "/escape.zip",
        &format!("/net.zip?checksum=md5:{}", "0".repeat(32)),
    ] {
        at(path)
            .run(&["plan", "-json"])
            .failure()
            .says("download_failed");
    }

    let minio = Minio::shared();
    let bucket = minio.new_bucket();
    minio
        .request("PUT", &format!("/{bucket}/net.zip"), &archive("s3"))
        .success();
    let mut project = Project::with(&calling(
        &format!("s3::{}/{bucket}/net.zip", minio.endpoint()),
        "",
    ));
    for (name, value) in minio.credentials().environment() {
        project.env(name, value);
    }
    project.apply().says("release = \"s3\"");
    project.assert_in_sync();
}

#[test]
fn git_gives_its_default_branch_and_variables_choose_the_source_and_the_backend() {
    let repository = Project::with(&module("old"));
    repository
        .write("note", "")
        .git(&["init", "--initial-branch=trunk"]);
    repository.git(&["add", "."]);
    repository.git(&["commit", "-m", "Old"]);
    repository.git(&["tag", "v1"]);
    repository
        .write("main.tf", module("new"))
        .git(&["commit", "-am", "New"]);

    let source = format!(
        "git::file://{}${{local.query}}",
        repository.path("").display()
    );
    let project = Project::with(&calling(&source, ""));
    project.write(
        "early.tf",
        r#"variable "tag" { default = "" }
           locals { query = var.tag == "" ? "" : "?ref=${var.tag}" }
           terraform {
             backend "local" { path = "at-${coalesce(var.tag, "head")}" }
           }"#,
    );
    project
        .run(&["plan", "-var=tag=v1", "-out=saved"])
        .success()
        .says("release = \"old\"");
    project
        .run(&["apply", "saved"])
        .success()
        .says("release = \"old\"");
    assert!(project.path("at-v1.groundplan").exists());
    project
        .run(&["state", "list", "-var=tag=v1"])
        .success()
        .says("module.m.terraform_data.a");
    project
        .run(&["plan"])
        .failure()
        .says("Backend configuration changed");
    project.run(&["init", "-reconfigure"]).success();
    project.apply().says("release = \"new\"");
    project.assert_in_sync();
}

#[test]
fn validate_does_not_hold_a_modules_defaults_against_a_block_that_they_turn_off() {
    let project = Project::with("module \"pause\" { source = \"./pause\" }");
    project.write(
        "pause/main.tf",
        r#"variable "enabled" { default = false }
        variable "length" { default = "" }
        resource "time_sleep" "a" {
          count           = var.enabled ? 1 : 0
          create_duration = var.length
        }"#,
    );
    project.run(&["validate"]).success();
    project.edit("pause/main.tf", "false", "true");
    project.run(&["plan"]).failure().says("Invalid duration");
}

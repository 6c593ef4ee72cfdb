//! Backends' arguments, remembered settings and Terraform's files.

use serde_json::{Value as Json, json};

use super::*;

/// Opening contacts nothing.
async fn open(kind: &str, config: Json, variables: &[(&str, &str)]) -> Result<Backend> {
    #[expect(
        deprecated,
        reason = "it lacks post-quantum key exchange, and the alternative needs cmake"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let kind = kind.to_owned();
    let config = Value::from_json(&config);

    Backend::open(BackendOptions {
        kind,
        config,
        ..BackendOptions::new(&workspace(variables))
    })
    .await
}

#[tokio::test]
async fn local_state_lies_beside_where_terraform_would_put_its_own() {
    let cases = [
        (json!({}), "default", ".groundplan/state/default"),
        (
            json!({ "path": "a.tfstate" }),
            "blue",
            ".groundplan/state/blue",
        ),
        (
            json!({ "path": "./terraform.tfstate" }),
            "default",
            ".groundplan/state/default",
        ),
        (
            json!({ "path": "../net/terraform.tfstate" }),
            "default",
            "../net/.groundplan/state/default",
        ),
        (
            json!({ "path": "states/a.tfstate" }),
            "default",
            "states/a.tfstate.groundplan",
        ),
        (
            json!({ "workspace_dir": "all" }),
            "blue",
            "all/blue/terraform.tfstate.groundplan",
        ),
    ];
    for (config, workspace_name, expected) in cases {
        assert_eq!(
            open("local", config, &[])
                .await
                .unwrap()
                .in_workspace(workspace_name)
                .unwrap()
                .location(),
            expected
        );
    }
    let elsewhere = open("local", json!({}), &[("TF_DATA_DIR", "data")])
        .await
        .unwrap();
    assert_eq!(elsewhere.location(), "data/state/default");
    for name in ["", "..", "a/b", "a b"] {
        assert_fails(elsewhere.in_workspace(name), "Invalid workspace name");
    }
}

#[tokio::test]
async fn wrong_arguments_are_refused_with_the_reason() {
    let keys = [
        ("AWS_ACCESS_KEY_ID", "id"),
        ("AWS_SECRET_ACCESS_KEY", "not-a-real-key"),
    ];
    let s3 = |name: &str, value: Json| {
        let mut config = json!({ "bucket": "b", "key": "k", "endpoint": "http://127.0.0.1:1" });
        config[name] = value;
        config
    };
    let cases = [
        (s3("regoin", json!("x")), "Did you mean \"region\"?"),
        (
            s3("bucket", json!(null)),
            "\"bucket\" of the s3 backend is required",
        ),
        (s3("bucket", json!("a/b")), "may hold only letters"),
        (
            s3("key", json!("a/../b")),
            "cannot start or end with a slash",
        ),
        (
            s3("endpoints", json!({ "s4": "x" })),
            "no argument \"s4\" in endpoints",
        ),
        (
            s3("endpoint", json!("http://user:password@127.0.0.1:1")),
            "with no user",
        ),
        (
            s3("endpoint", json!("http://127.0.0.1:99999")),
            "must be a URL",
        ),
        (
            s3("assume_role", json!({ "role_arn": "x", "duration": "1m" })),
            "from 15m to 12h",
        ),
        (s3("access_key", json!("id")), "must be set together"),
        (s3("profile", json!("absent")), "no AWS profile \"absent\""),
        (s3("lease_seconds", json!(0)), "from 1 to 3600"),
    ];
    for (config, expected) in cases {
        assert_fails(open("s3", config, &keys).await, expected);
    }
    assert_fails(
        open("s3", s3("region", json!("x")), &[]).await,
        "No credentials",
    );
    let config = json!({ "secret_suffix": "A/b", "host": "http://127.0.0.1:1" });
    assert_fails(open("kubernetes", config, &[]).await, "lower-case letters");
    assert_fails(
        open("gcs", json!({}), &[]).await,
        "The backends are local, s3, kubernetes, pg and http",
    );
}

#[test]
fn remembered_credentials_open_only_with_the_key_in_the_home_directory() {
    let project = tempfile::tempdir().unwrap();
    let home = tempfile::tempdir().unwrap();
    let data = ("TF_DATA_DIR", project.path().to_str().unwrap());
    let workdir = Workdir::new(&workspace(&[data, ("HOME", home.path().to_str().unwrap())]));
    let overrides = Value::from_json(&json!({ "key": "k", "secret_key": "canary" }));
    let backend = Remembered {
        kind: "s3".into(),
        config: overrides.clone(),
        overrides,
        location: "l".into(),
    };
    assert!(workdir.remember(&backend).unwrap());
    assert!(workdir.backend().unwrap().unwrap() == backend);
    assert!(
        !std::fs::read_to_string(project.path().join("backend.json"))
            .unwrap()
            .contains("canary")
    );

    let homeless = Workdir::new(&workspace(&[data]));
    assert_eq!(
        homeless.backend().unwrap().unwrap().config.reveal_json(),
        json!({ "key": "k" })
    );
    assert!(!homeless.remember(&backend).unwrap());
}

#[test]
fn terraforms_outputs_keep_their_types_and_marks() {
    let outputs = json!({ "token": { "value": "canary", "type": "string", "sensitive": true } });
    let state = json!({ "version": 4, "outputs": outputs, "resources": [] }).to_string();
    assert!(
        terraform::outputs("x", state.as_bytes()).unwrap()["token"]
            .value
            .is_sensitive()
    );
    assert_fails(
        terraform::outputs("x", br#"{"version": 3}"#),
        "not a Terraform state of version 4",
    );
    assert!(!terraform::tracks_objects(state.as_bytes()) && !terraform::tracks_objects(b""));
    assert!(
        terraform::tracks_objects(br#"{"version": 4, "resources": [{}]}"#)
            && terraform::tracks_objects(b"{")
    );
}

#[test]
fn the_schemas_give_these_credential_arguments() {
    assert_eq!(
        credential_arguments(),
        [
            "access_key",
            "client_key",
            "client_private_key_pem",
            "conn_str",
            "exec",
            "headers",
            "http_proxy",
            "https_proxy",
            "password",
            "proxy_url",
            "secret_key",
            "sse_customer_key",
            "token"
        ]
    );
}

#[tokio::test]
async fn two_workspaces_in_one_process_keep_their_files_under_their_own_roots() {
    let roots = [tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap()];
    let mut locks = Vec::new();
    for root in &roots {
        let workspace = Workspace::new(root, Environment::default());
        let backend = Backend::open(BackendOptions::new(&workspace))
            .await
            .unwrap();
        assert_eq!(backend.location(), ".groundplan/state/default");
        assert!(read(&backend).await.is_empty());
        run(&backend, "apply", vec![put("a", 1)]).await.unwrap();
        Workdir::new(&workspace).select("blue").unwrap();
        locks.push(backend.lock(LockRequest::new("apply")).await.unwrap());

        for file in [
            "environment",
            "state/default/snapshots",
            "state/default/lock",
        ] {
            assert!(
                root.path().join(".groundplan").join(file).exists(),
                "{file}"
            );
        }
    }
}

#[test]
fn a_command_is_stored_as_its_name_and_any_name_is_read() {
    assert_eq!(json!(RunCommand::DESTROY), json!("destroy"));
    let read = |name: &str| serde_json::from_value::<RunCommand>(json!(name)).unwrap();
    assert_eq!(read("destroy"), RunCommand::DESTROY);
    assert_eq!(
        read("from a later release").as_str(),
        "from a later release"
    );
}

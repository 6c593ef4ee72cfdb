//! An empty place for a state, in each backend.

use groundplan_core::Value;
use groundplan_io::{Environment, Workspace};
use groundplan_lab::{Cluster, GitlabStates, Minio, Postgres};
use groundplan_state::{Backend, BackendOptions};
use serde_json::{Value as Json, json};

use crate::harness::Project;
use crate::tenants::{create_namespace, grant};

pub struct Place {
    pub kind: &'static str,
    pub config: Json,
    _directory: Option<tempfile::TempDir>,
}

impl Place {
    pub fn local() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let config = json!({
            "path": directory.path().join("main.tfstate"),
            "workspace_dir": directory.path(),
        });
        Self {
            kind: "local",
            config,
            _directory: Some(directory),
        }
    }

    pub fn s3() -> Self {
        let minio = Minio::shared();
        let config = json!({
            "bucket": minio.new_bucket(), "key": "team a/prod+1.tfstate", "region": minio.region(),
            "endpoints": { "s3": minio.endpoint() }, "use_path_style": true, "lease_seconds": 1,
            "access_key": minio.access_key(), "secret_key": minio.secret_key(),
        });
        Self {
            kind: "s3",
            config,
            _directory: None,
        }
    }

    pub fn kubernetes() -> Self {
        let cluster = Cluster::shared();
        let namespace = format!("state-{:08x}", fastrand::u32(..));
        create_namespace(cluster, &namespace);
        let config = json!({
            "namespace": namespace,
            "secret_suffix": "prod",
            "config_path": cluster.kubeconfig(),
            "lease_seconds": 1,
        });
        Self {
            kind: "kubernetes",
            config,
            _directory: None,
        }
    }

    pub fn pg() -> Self {
        let (user, password) = Postgres::shared().admin();
        let config = json!({
            "conn_str": connection_string(user, password),
            "schema_name": format!("state_{:08x}", fastrand::u32(..)),
            "lease_seconds": 1,
        });
        Self {
            kind: "pg",
            config,
            _directory: None,
        }
    }

    pub fn http() -> Self {
        let address = GitlabStates::shared().new_address();
        let lock = format!("{address}/lock");
        let config = json!({
            "address": address,
            "lock_address": lock,
            "lock_method": "POST",
            "unlock_address": lock,
            "unlock_method": "DELETE",
            "username": GitlabStates::MAINTAINER,
            "password": GitlabStates::TOKEN,
            "retry_wait_min": 0,
            "lease_seconds": 1,
        });
        Self {
            kind: "http",
            config,
            _directory: None,
        }
    }

    pub fn setting(&self, name: &str) -> &str {
        self.config[name].as_str().unwrap()
    }

    /// The same place with some arguments replaced.
    pub fn with(&self, arguments: Json) -> Self {
        let mut config = self.config.clone();
        config
            .as_object_mut()
            .unwrap()
            .extend(arguments.as_object().unwrap().clone());
        config
            .as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
        Self {
            kind: self.kind,
            config,
            _directory: None,
        }
    }

    /// The same place with a longer lease, so that a holder keeps its lock on a busy machine.
    pub fn with_lease(&self, seconds: u16) -> Self {
        self.with(if self.kind == "local" {
            json!({})
        } else {
            json!({ "lease_seconds": seconds })
        })
    }

    pub fn block(&self) -> String {
        let arguments = self
            .config
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, value)| format!("{name} = {value}\n"));
        format!(
            "terraform {{\nbackend \"{}\" {{\n{}}}\n}}\n",
            self.kind,
            String::from_iter(arguments)
        )
    }

    /// A fresh checkout that keeps its state here.
    pub fn project(&self, configuration: &str) -> Project {
        let project = Project::with(configuration);
        project.write("backend.tf", self.block());
        project
    }

    /// The same place, with credentials that can only read. A directory has no such credentials.
    pub fn read_only(&self) -> Self {
        match self.kind {
            "s3" => {
                let keys = Minio::shared().read_only_credentials();
                self.with(json!({
                    "access_key": keys.access_key,
                    "secret_key": keys.secret_key,
                    "token": keys.session_token,
                }))
            }
            "kubernetes" => self.with_rights(
                json!([{ "apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list"] }]),
            ),
            "pg" => {
                let user = format!("reader_{:08x}", fastrand::u32(..));
                let role = format!(
                    "CREATE ROLE {user} LOGIN PASSWORD 'only-reads' IN ROLE pg_read_all_data"
                );
                Postgres::shared().query(&role);
                self.with(json!({ "conn_str": connection_string(&user, "only-reads") }))
            }
            "http" => self.with(json!({ "username": GitlabStates::DEVELOPER })),
            _ => self.with(json!({})),
        }
    }

    /// The same namespace, for a user who has only these rules in it.
    pub fn with_rights(&self, rules: Json) -> Self {
        let user = format!("limited-{:08x}", fastrand::u32(..));
        let kubeconfig = grant(
            Cluster::shared(),
            &user,
            Some(self.setting("namespace")),
            &rules,
        );
        self.with(json!({ "config_path": kubeconfig }))
    }

    pub async fn open(&self) -> Backend {
        #[expect(
            deprecated,
            reason = "it lacks post-quantum key exchange, and the alternative needs cmake"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let kind = self.kind.to_owned();
        let config = Value::from_json(&self.config);
        let workspace = Workspace::new(std::env::temp_dir(), Environment::default());
        let options = BackendOptions {
            kind,
            config,
            ..BackendOptions::new(&workspace)
        };
        Backend::open(options).await.unwrap()
    }
}

fn connection_string(user: &str, password: &str) -> String {
    let port = Postgres::shared().port();
    format!("postgres://{user}:{password}@127.0.0.1:{port}/postgres?sslmode=disable")
}

//! Four pull requests to a repository with four stacks, on a real forge, S3 and two API servers.

use groundplan_lab::{Cluster, Minio};
use serde_json::json;

use super::policies::examples;
use crate::fleets::clusters;
use crate::harness::{Project, Run};
use crate::review::team::{BACKEND, Team};
use crate::tenants::{grant, on_everything};

const ENVIRONMENTS: [&str; 2] = ["staging", "production"];
const PLATFORM: &str = r#"
resource "kubernetes_manifest" "namespace" {
  manifest = { apiVersion = "v1", kind = "Namespace", metadata = { name = "SHOP" } }
}
output "namespace" { value = kubernetes_manifest.namespace.manifest.metadata.name }
"#;
const APPLICATION: &str = r#"
module "shop" {
  source    = "../../modules/shop"
  namespace = data.terraform_remote_state.platform.outputs.namespace
  size      = "SIZE"
}
groundplan {
  follows = [FOLLOWS]
  policy { paths = ["../../policy"] }
}
"#;
const MODULE: &str = r#"
variable "namespace" {}
variable "size" {}
resource "kubernetes_bundle" "shop" {
  paths     = ["${path.module}/shop.yaml"]
  namespace = var.namespace
  wait      = false
}
resource "kubernetes_manifest" "size" {
  manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "size", namespace = var.namespace }, data = { size = var.size } }
}
"#;
const MANIFESTS: &str = "modules/shop/shop.yaml";

fn deployment(name: &str) -> String {
    format!(
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}}}\nspec:\n  selector: {{matchLabels: {{app: {name}}}}}\n  \
         template:\n    metadata: {{labels: {{app: {name}}}}}\n    spec:\n      containers:\n        - name: {name}\n          image: shop:1\n"
    )
}

struct Company {
    team: Team,
    /// The namespace, and the user who may only read.
    shop: String,
    clusters: [&'static Cluster; 2],
}

impl Company {
    fn start() -> Self {
        let team = Team::start("");
        let [_, east, west] = clusters();
        let shop = format!("shop{:08x}", fastrand::u32(..));
        let minio = Minio::shared();
        let backend = BACKEND
            .replace("BUCKET", &minio.new_bucket())
            .replace("ENDPOINT", minio.endpoint());
        let files = team.checkout.remove("main.tf");
        for (name, cluster) in ENVIRONMENTS.into_iter().zip([east, west]) {
            grant(cluster, &shop, None, &on_everything(&["get", "list"]));
            let backend_of =
                |stack: &str| backend.replace("\"shop\"", &format!("\"{name}/{stack}\""));
            let provider = format!("provider \"kubernetes\" {{ config_context = \"{name}\" }}\n");
            let upstream = backend_of("platform").replace(
                "terraform {\n  backend \"s3\" {",
                "data \"terraform_remote_state\" \"platform\" {\n  backend = \"s3\"\n  config = {",
            );
            let follows = if name == "production" {
                "\"../../staging/app\""
            } else {
                ""
            };
            let application = APPLICATION
                .replace("SIZE", name)
                .replace("FOLLOWS", follows);
            files.write(
                &format!("{name}/platform/main.tf"),
                backend_of("platform") + &provider + &PLATFORM.replace("SHOP", &shop),
            );
            files.write(
                &format!("{name}/app/main.tf"),
                backend_of("app") + &provider + &upstream + &application,
            );
        }
        files
            .write("modules/shop/main.tf", MODULE)
            .write("policy/pods.rego", examples()[0]);
        files.write(
            MANIFESTS,
            ["web", "worker", "mailer"].map(deployment).concat(),
        );
        Self {
            team,
            shop,
            clusters: [east, west],
        }
    }

    /// A pull request's job can only read the clusters.
    fn runner(&self, pull_request: Option<u64>) -> Project {
        let mut job = self.team.runner(pull_request);
        let mut config = json!({"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []});
        for (name, cluster) in ENVIRONMENTS.into_iter().zip(self.clusters) {
            let entries = [
                (
                    "cluster",
                    json!({"server": cluster.server(), "certificate-authority": cluster.ca_file()}),
                ),
                (
                    "user",
                    json!({"token": cluster.token(), "as": pull_request.map(|_| &self.shop)}),
                ),
                ("context", json!({"cluster": name, "user": name})),
            ];
            for (kind, entry) in entries {
                config[format!("{kind}s")]
                    .as_array_mut()
                    .unwrap()
                    .push(json!({"name": name, kind: entry}));
            }
        }
        let path = job
            .write(".git/kubeconfig", config.to_string())
            .path(".git/kubeconfig");
        job.env("KUBECONFIG", path);
        job
    }

    /// Runs the action's script, as the templates do.
    fn action(&self, command: &str, pull_request: Option<u64>) -> Run {
        let job = self.runner(pull_request);
        let mut script = job.tool(
            "bash",
            &[concat!(env!("CARGO_MANIFEST_DIR"), "/ci/action.sh"), "run"],
        );
        script.env("RUNNER_TEMP", job.path(".git")).envs([
            ("INPUT_COMMAND", command),
            ("INPUT_BINARY", env!("CARGO_BIN_EXE_groundplan")),
            ("INPUT_DIRECTORY", "."),
            ("INPUT_CHANGED", "HEAD^"),
            ("INPUT_KUBECONFIG", ""),
            ("INPUT_DIGEST", ""),
        ]);
        Run::of(&mut script)
    }

    /// Opens a pull request, and returns its number and its one comment.
    #[track_caller]
    fn propose(&self, branch: &str, exit_code: i32) -> (u64, String) {
        let number = self.team.open(branch);
        self.action("plan", Some(number)).exits(exit_code);
        let [comment] = self.team.bot_comments(number).try_into().unwrap();
        (number, comment)
    }

    #[track_caller]
    fn merge(&self, number: u64, image: &str) {
        self.team.merge(number, "merge");
        self.action("apply", None).success();
        assert!(self.team.bot_comments(number)[1].contains("✅ `production/app`"));
        for cluster in self.clusters {
            let web = cluster
                .get(&format!(
                    "/apis/apps/v1/namespaces/{}/deployments/web",
                    self.shop
                ))
                .success()
                .json();
            assert_eq!(
                web["spec"]["template"]["spec"]["containers"][0]["image"],
                image
            );
        }
        super::assert_all_in_sync(&self.runner(None));
    }
}

#[track_caller]
fn assert_has(comment: &str, parts: &[&str]) {
    for part in parts {
        assert!(comment.contains(part), "{part:?} is not in:\n{comment}");
    }
}

#[test]
fn a_repository_comes_up_from_one_pull_request_and_bad_ones_are_red() {
    let company = Company::start();
    let files = &company.team.checkout;
    let (first, comment) = company.propose("start", 0);
    assert_has(
        &comment,
        &[
            "### 🟢 Groundplan",
            "Plan for 4 of 4 stacks: 10 to add",
            "on cluster `production`",
            "**Different here**: 1 change",
        ],
    );
    company.merge(first, "shop:1");

    let bumped = files.read(MANIFESTS).replace("shop:1", "shop:2");
    files.write(MANIFESTS, &bumped);
    let (second, comment) = company.propose("bump", 0);
    assert_has(
        &comment,
        &[
            "### 🟢 Groundplan",
            "Plan for 2 of 2 stacks",
            "3 rolling updates",
            "The same, as shown there: 3 changes",
        ],
    );
    assert_eq!(comment.matches("<details").count(), 1, "{comment}");
    assert!(!comment.contains("platform"), "{comment}");
    company.merge(second, "shop:2");

    files.write(
        MANIFESTS,
        bumped.clone() + "          imagePullPolicyy: Always\n",
    );
    let (_, comment) = company.propose("typo", 1);
    assert_has(
        &comment,
        &[
            "### ❌",
            "shop.yaml:37",
            "Did you mean \"imagePullPolicy\"?",
        ],
    );

    files.write(
        MANIFESTS,
        bumped + "          securityContext: {privileged: true}\n",
    );
    let (fourth, comment) = company.propose("root", 1);
    assert_has(
        &comment,
        &[
            "### 🔴 Groundplan: denied by policy",
            "privileged container mailer",
        ],
    );
    company.team.merge(fourth, "merge");
    company
        .action("apply", None)
        .failure()
        .says("A policy denies this plan");
}

//! A repository on a real forge, with its state in S3, and the runners that check it out.

use groundplan_lab::{Gitea, Minio, eventually};
use serde_json::{Value as Json, json};

use crate::harness::Project;

pub const BACKEND: &str = r#"
terraform {
  backend "s3" {
    bucket         = "BUCKET"
    key            = "shop"
    region         = "us-east-1"
    endpoints      = { s3 = "ENDPOINT" }
    use_path_style = true
  }
}
"#;

pub struct Team {
    pub gitea: Gitea,
    pub repository: String,
    bot_token: String,
    pub checkout: Project,
}

impl Team {
    pub fn start(configuration: &str) -> Self {
        let gitea = Gitea::start();
        let minio = Minio::shared();
        gitea
            .api(
                "POST",
                "/user/repos",
                &json!({"name": "infra", "default_branch": "main"}),
            )
            .success();
        let checkout = Project::with(
            &format!("{BACKEND}{configuration}")
                .replace("BUCKET", &minio.new_bucket())
                .replace("ENDPOINT", minio.endpoint()),
        );
        let team = Self {
            repository: format!("{}/infra", gitea.user()),
            bot_token: gitea.new_user("bot"),
            gitea,
            checkout,
        };
        team.checkout.git(&["init", "--initial-branch=main"]);
        team.push("main");
        team
    }

    pub fn api(&self, method: &str, path: &str, body: &Json) -> Json {
        self.gitea
            .api(method, &format!("/repos/{}{path}", self.repository), body)
            .success()
            .json()
    }

    pub fn push(&self, branch: &str) {
        self.checkout.git(&["add", "--all"]);
        self.checkout.git(&["commit", "--message=Change"]);
        self.checkout.git(&[
            "push",
            &self.gitea.git_url(&self.repository),
            &format!("HEAD:refs/heads/{branch}"),
        ]);
        let path = format!("/repos/{}/branches/{branch}", self.repository);
        let commit = self.checkout.git(&["rev-parse", "HEAD"]);
        eventually("Gitea has the commit", || {
            // Until it has noticed the first push, it answers with a page of HTML.
            let answer = self.gitea.api("GET", &path, &Json::Null);
            answer.status == 200 && answer.json()["commit"]["id"] == commit
        });
    }

    pub fn open(&self, branch: &str) -> u64 {
        self.push(branch);
        self.api(
            "POST",
            "/pulls",
            &json!({"title": branch, "head": branch, "base": "main"}),
        )["number"]
            .as_u64()
            .unwrap()
    }

    pub fn merge(&self, number: u64, style: &str) {
        let path = format!("/repos/{}/pulls/{number}/merge", self.repository);
        eventually("Gitea merges", || {
            self.gitea.api("POST", &path, &json!({"Do": style})).status == 200
        });
        self.checkout
            .git(&["fetch", &self.gitea.git_url(&self.repository), "main"]);
        self.checkout.git(&["reset", "--hard", "FETCH_HEAD"]);
    }

    /// A fresh runner with a fresh clone. A pull request's job can only read the state.
    pub fn runner(&self, pull_request: Option<u64>) -> Project {
        let mut job = Project::new();
        let minio = Minio::shared();
        job.git(&["clone", self.checkout.path("").to_str().unwrap(), "."]);
        job.env("CI", "true")
            .env("GITHUB_ACTIONS", "true")
            .env("GITEA_ACTIONS", "true")
            .env("GITHUB_TOKEN", &self.bot_token);
        job.env("GITHUB_SERVER_URL", self.gitea.url())
            .env("GITHUB_API_URL", format!("{}/api/v1", self.gitea.url()));
        job.env("GITHUB_REPOSITORY", &self.repository)
            .env("GITHUB_SHA", self.checkout.git(&["rev-parse", "HEAD"]));
        let read_only = minio.read_only_credentials();
        let credentials = if let Some(number) = pull_request {
            job.env("GITHUB_REF", format!("refs/pull/{number}/head"));
            &read_only
        } else {
            job.env("GITHUB_REF", "refs/heads/main");
            minio.credentials()
        };
        for (name, value) in credentials.environment() {
            job.env(name, value);
        }
        job
    }

    pub fn bot_comments(&self, number: u64) -> Vec<String> {
        let comments = self.api("GET", &format!("/issues/{number}/comments"), &Json::Null);
        let own = comments
            .as_array()
            .unwrap()
            .iter()
            .filter(|comment| comment["user"]["login"] == "bot");
        own.map(|comment| comment["body"].as_str().unwrap().to_owned())
            .collect()
    }
}

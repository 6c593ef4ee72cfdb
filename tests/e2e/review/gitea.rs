//! The whole life of a pull request, on a real forge, cluster and state store.

use groundplan_lab::Cluster;
use serde_json::{Value as Json, json};

use super::comment;
use super::team::Team;
use crate::harness::Project;
use crate::tenants::{grant, on_everything};

const CONFIGURATION: &str = r#"
resource "kubernetes_bundle" "shop" {
  paths     = ["shop.yaml"]
  namespace = "reviewed"
  wait      = false
}
"#;

const MANIFESTS: &str = r#"
apiVersion: v1
kind: Namespace
metadata: {name: reviewed}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  colour: red
  notice: "```\n@mallory <img src=x> #1\n"
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: canary-in-review}
"#;

/// A pull request's job can only read the cluster.
fn job(team: &Team, pull_request: Option<u64>) -> Project {
    let mut job = team.runner(pull_request);
    let cluster = Cluster::shared();
    match pull_request {
        Some(_) => job.env("KUBECONFIG", cluster.kubeconfig_for("pull-request-job")),
        None => job.env("KUBECONFIG", cluster.kubeconfig()),
    };
    job
}

fn live_colour() -> Json {
    Cluster::shared()
        .get("/api/v1/namespaces/reviewed/configmaps/settings")
        .json()["data"]["colour"]
        .clone()
}

#[test]
fn what_was_reviewed_is_applied_and_nothing_else() {
    let team = Team::start(CONFIGURATION);
    let reading = on_everything(&["get", "list"]);
    grant(Cluster::shared(), "pull-request-job", None, &reading);
    let mallory = team.gitea.new_user("mallory");
    a_reviewed_change_is_applied(&team);
    a_change_slipped_in_after_the_review_is_refused(&team, &mallory);
}

fn a_reviewed_change_is_applied(team: &Team) {
    team.checkout.write("shop.yaml", MANIFESTS);
    let number = team.open("shop");
    comment(&job(team, Some(number))).success();
    team.checkout
        .edit("shop.yaml", "colour: red", "colour: green");
    team.push("shop");
    comment(&job(team, Some(number))).success();

    let [body] = team.bot_comments(number).try_into().unwrap();
    assert!(
        body.contains("3 to add") && body.contains("\"green\"") && !body.contains("\"red\""),
        "{body}"
    );
    assert!(
        body.contains("Not checked by the server") && !body.contains("canary-in-review"),
        "{body}"
    );
    let request = json!({"Text": body, "Mode": "comment", "Context": team.repository});
    let html = team
        .gitea
        .api("POST", "/markdown", &request)
        .success()
        .text();
    assert!(
        html.contains("@mallory")
            && !["/mallory\"", "<img", "ref-issue"]
                .iter()
                .any(|markup| html.contains(markup)),
        "{html}"
    );

    team.merge(number, "merge");
    let job = job(team, None);
    job.run(&["apply", "-reviewed"]).success().says("3 added");
    job.assert_in_sync();
    assert_eq!(live_colour(), "green");
    assert!(team.bot_comments(number)[1].contains("Apply complete!"));
}

fn a_change_slipped_in_after_the_review_is_refused(team: &Team, mallory: &str) {
    team.checkout
        .edit("shop.yaml", "colour: green", "colour: blue");
    let number = team.open("blue");
    comment(&job(team, Some(number))).success();
    let extra = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: extra}\n";
    team.checkout.write(
        "shop.yaml",
        MANIFESTS.replace("colour: red", "colour: black") + extra,
    );
    team.push("blue");
    let mut planted = job(team, Some(number));
    comment(planted.env("GITHUB_TOKEN", mallory)).success();
    team.merge(number, "squash");

    let job = job(team, None);
    job.run(&["apply", "-reviewed"])
        .failure()
        .says("was not in the reviewed plan");
    assert_eq!(live_colour(), "green");
    let [_, refusal] = team.bot_comments(number).try_into().unwrap();
    assert!(
        refusal.contains("/extra\"]` was not in the reviewed plan"),
        "{refusal}"
    );
    assert!(
        refusal.contains("/settings\"]` changes in another way"),
        "{refusal}"
    );

    let approval = refusal
        .lines()
        .find_map(|line| line.strip_prefix("groundplan "))
        .unwrap();
    job.run(&approval.split(' ').collect::<Vec<_>>()).success();
    job.assert_in_sync();
    assert_eq!(live_colour(), "black");
}

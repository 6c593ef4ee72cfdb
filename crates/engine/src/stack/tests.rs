//! Stacks in directories of their own, driven with no terminal and no process state.

use std::path::Path;

use groundplan_core::{Code, Digest, Result, Value};
use groundplan_io::{Clock, Environment, Workspace};
use groundplan_model::Plan;
use groundplan_state::State;
use jiff::Timestamp;
use tempfile::TempDir;

use super::{Applied, ApplySettings, Approval, Stack, Unattended};
use crate::{PlanOptions, Providers};

const CONFIGURATION: &str = r#"
variable "region" {}
output "place" { value = "${file("name.txt")} in ${var.region}" }
"#;

fn directory(name: &str) -> TempDir {
    let directory = TempDir::new().unwrap();
    std::fs::write(directory.path().join("main.tf"), CONFIGURATION).unwrap();
    std::fs::write(directory.path().join("name.txt"), name).unwrap();
    directory
}

fn workspace(root: &Path, region: &str) -> Workspace {
    Workspace::new(root, Environment::from_iter([("TF_VAR_region", region)]))
}

fn stack(workspace: Workspace) -> Stack {
    Stack::new(workspace, Providers::new([]))
}

fn settings(approval: Approval<'_>) -> ApplySettings<'_> {
    ApplySettings {
        approval,
        ..ApplySettings::default()
    }
}

async fn plan(stack: &Stack) -> Plan {
    let project = stack.load_with_inputs().await.unwrap();
    let view = stack.read(&project.config.settings).await.unwrap();
    let proposal = stack.plan(&project, &view, PlanOptions::default()).await;
    proposal.unwrap().plan
}

async fn apply(stack: &Stack, settings: &ApplySettings<'_>) -> Result<Applied> {
    let project = stack.load_with_inputs().await?;
    let prepared = stack.prepare(project, PlanOptions::default()).await?;
    stack.apply(prepared, settings, &Unattended).await
}

/// The state, which nobody may have locked.
async fn unlocked_state(stack: &Stack) -> State {
    let view = stack.read(&stack.settings().unwrap()).await.unwrap();
    assert!(view.holder.is_none());
    view.state
}

#[tokio::test]
async fn two_stacks_at_once_each_use_their_own_directory_environment_and_clock() {
    let time: Timestamp = "2030-01-02T03:04:05Z".parse().unwrap();
    let shop_directory = directory("shop");
    let blog_directory = directory("blog");
    let shop = stack(Workspace {
        clock: Clock::fixed(time),
        ..workspace(shop_directory.path(), "fra1")
    });
    let blog = stack(workspace(blog_directory.path(), "nyc3"));

    let plans = tokio::join!(plan(&shop), plan(&blog));
    assert_eq!(plans.0.created, time);
    assert_ne!(plans.1.created, time);

    let shop_settings = settings(Approval::Digest(plans.0.digest));
    let blog_settings = settings(Approval::Digest(plans.1.digest));
    let applied = tokio::join!(apply(&shop, &shop_settings), apply(&blog, &blog_settings));
    assert!(applied.0.unwrap().outcome.has_succeeded());
    assert!(applied.1.unwrap().outcome.has_succeeded());

    for (stack, place) in [(&shop, "shop in fra1"), (&blog, "blog in nyc3")] {
        let state = unlocked_state(stack).await;
        assert_eq!(state.outputs["place"].value, Value::from(place));
        assert!(!plan(stack).await.has_changes());
    }
}

#[tokio::test]
async fn an_apply_that_is_refused_records_nothing_and_releases_the_lock() {
    let directory = directory("shop");
    let stack = stack(workspace(directory.path(), "fra1"));
    let another_plan = settings(Approval::Digest(Digest::of(b"another plan")));

    for (settings, code) in [
        (settings(Approval::Ask), Code::ApprovalNeeded),
        (another_plan, Code::NotReviewed),
        (settings(Approval::Given), Code::Cancelled),
    ] {
        if code == Code::Cancelled {
            stack.workspace().interrupt().request();
        }
        let errors = apply(&stack, &settings).await.err().unwrap();
        assert_eq!(errors.0[0].code, code);
        assert!(unlocked_state(&stack).await.outputs.is_empty());
    }
}

#[tokio::test]
async fn a_saved_plan_applies_only_to_the_state_that_it_was_made_for() {
    let shop_directory = directory("shop");
    let blog_directory = directory("blog");
    let shop = stack(workspace(shop_directory.path(), "fra1"));
    let blog = stack(workspace(blog_directory.path(), "fra1"));
    let given = settings(Approval::Given);
    apply(&blog, &given).await.unwrap();

    let project = shop.load_with_inputs().await.unwrap();
    let view = shop.read(&project.config.settings).await.unwrap();
    let proposal = shop.plan(&project, &view, PlanOptions::default()).await;
    let proposal = proposal.unwrap();
    let saving = shop.save_plan(
        "release.plan",
        &project,
        &proposal,
        &view,
        &super::Unattended,
    );
    saving.await.unwrap();
    let apply_to = async |stack: &Stack| {
        let saved = shop.read_plan("release.plan")?;
        let prepared = stack.prepare_saved(saved).await?;
        stack.apply(prepared, &given, &Unattended).await
    };

    let errors = apply_to(&blog).await.err().unwrap();
    assert_eq!(errors.0[0].code, Code::WrongPlan);
    assert!(apply_to(&shop).await.unwrap().outcome.has_succeeded());
}

#[test]
fn an_empty_name_for_a_plan_is_a_missing_file_and_not_the_directory() {
    let directory = directory("shop");
    let stack = stack(workspace(directory.path(), "fra1"));
    let errors = stack.read_plan("").err().unwrap();
    assert!(
        errors.0[0].detail.contains("No such file"),
        "{}",
        errors.unmasked_text()
    );
}

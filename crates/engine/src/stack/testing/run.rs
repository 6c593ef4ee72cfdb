//! Plans or applies the configuration of one `run` block, and destroys it in the end.

use std::mem;
use std::sync::Arc;

use groundplan_config::ItemKind;
use groundplan_config::testing::{Command, Mock, Run, TestSetup};
use groundplan_core::{Code, Diagnostic, Diagnostics, Mode, Result, Value};
use groundplan_model::{Plan, PlanMode};
use groundplan_state::{Backend, DEFAULT_WORKSPACE, LockRequest, Record, State};

use super::states::TestStates;
use super::verdict::{RunReport, weigh};
use crate::probe::Probe;
use crate::stack::applying::with_plain_strings;
use crate::stack::{ApplySettings, Stack, Unattended};
use crate::{PlanOptions, Project, Proposal};
use groundplan_model::Verdict;

pub(super) struct RunOutcome {
    pub report: RunReport,
    /// The root module's outputs, as an object.
    pub outputs: Value,
    /// Its state may track objects that have to be destroyed.
    pub has_applied: bool,
}

/// What a run has come to so far.
#[derive(Default)]
struct Progress {
    diagnostics: Diagnostics,
    plan: Option<Plan>,
    has_applied: bool,
}

pub(super) async fn perform(
    states: &TestStates,
    run: &Arc<Run>,
    setup: &Arc<TestSetup>,
) -> RunOutcome {
    let probe = Arc::new(Probe::new(run.clone()));
    let mut progress = Progress::default();
    let attempt = carry_out(states, run, setup, &probe, &mut progress);
    let errors = attempt.await.err().unwrap_or_default();
    progress.diagnostics.extend(errors);
    let could_not_apply = run.command == Command::Apply && !progress.has_applied;
    let mut diagnostics = weigh(run, progress.diagnostics);
    if could_not_apply && !diagnostics.has_errors() {
        let detail = "The condition that was expected to fail stopped the plan, so nothing could be \
                      applied. Give this run command = plan.";
        let error = Diagnostic::error(
            Code::ConditionFailed,
            "Expected failure while planning",
            detail,
        );
        diagnostics.push(error.at(&run.header));
    }
    let findings = probe.take_findings();
    let verdict = if diagnostics.has_errors() {
        Verdict::Error
    } else {
        let verdict = match (findings.errors.has_errors(), findings.failures.has_errors()) {
            (true, _) => Verdict::Error,
            (false, true) => Verdict::Fail,
            (false, false) => Verdict::Pass,
        };
        diagnostics.extend(findings.errors.into_iter().chain(findings.failures));
        verdict
    };
    RunOutcome {
        report: RunReport {
            plan: progress.plan,
            ..RunReport::new(run, verdict, diagnostics)
        },
        outputs: findings.outputs,
        has_applied: progress.has_applied,
    }
}

async fn carry_out(
    states: &TestStates,
    run: &Run,
    setup: &Arc<TestSetup>,
    probe: &Arc<Probe>,
    progress: &mut Progress,
) -> Result<()> {
    let backend = states.backend(run).await?;
    let state = backend.read().await?.state;
    let (stack, mut project) = load(states, setup, &state).await?;
    project.probe = Some(probe.clone());
    // A mock is never asked what its provider would refuse.
    let mut problems = project.validate().await;
    problems
        .0
        .retain(|it| it.is_error() && it.code != Code::ConditionFailed);
    problems.or(())?;
    let options = PlanOptions {
        mode: if run.is_refresh_only {
            PlanMode::RefreshOnly
        } else {
            PlanMode::Normal
        },
        skip_refresh: !run.refreshes,
        targets: run.targets.clone(),
        replace: run.replace.clone(),
        ..default_options()
    };
    if run.command == Command::Plan {
        let plan = stack
            .workspace
            .interrupt()
            .cancellable(project.plan(&state, &options));
        let mut plan = plan.await?.plan;
        progress.diagnostics.extend(
            mem::take(&mut plan.warnings)
                .into_iter()
                .map(with_plain_strings),
        );
        progress.plan = Some(plan);
        return Ok(());
    }
    states.note_apply(run)?;
    plan_and_apply(&stack, &project, &backend, &options, progress).await
}

/// Destroys what the state of a run's module tracks, and drops that state.
pub(super) async fn destroy(states: &TestStates, run: &Run, setup: &Arc<TestSetup>) -> Result<()> {
    let backend = states.backend(run).await?;
    let state = backend.read().await?.state;
    if !state.records.is_empty() || !state.intents.is_empty() {
        let destruction = async {
            let (stack, project) = load(states, setup, &state).await?;
            let is_mocked = |it: &Record| it.provider.as_str().ends_with(Mock::SUFFIX);
            let is_all_mocked = state.records.values().all(|it| is_mocked(it));
            if is_all_mocked && state.intents.is_empty() && !project.config.has_provisioners() {
                return Ok(());
            }
            let options = PlanOptions {
                mode: PlanMode::Destroy,
                ..default_options()
            };
            let mut progress = Progress::default();
            plan_and_apply(&stack, &project, &backend, &options, &mut progress).await?;
            progress.diagnostics.or(())
        };
        if let Err(mut errors) = destruction.await {
            errors.push(left_behind(&backend).await);
            return Err(errors);
        }
    }
    states.discard(run);
    Ok(())
}

async fn load(
    states: &TestStates,
    setup: &Arc<TestSetup>,
    state: &State,
) -> Result<(Stack, Project)> {
    let stack = Stack {
        test: Some(setup.clone()),
        ..states.stack.clone()
    };
    let mut project = stack.load().await?;
    stack.add_plugins_of(&mut project, state).await?;
    project.inputs = setup.inputs(&project.config);
    Ok((stack, project))
}

fn default_options() -> PlanOptions {
    PlanOptions {
        workspace: DEFAULT_WORKSPACE.to_owned(),
        ..PlanOptions::default()
    }
}

async fn plan_and_apply(
    stack: &Stack,
    project: &Project,
    backend: &Backend,
    options: &PlanOptions,
    progress: &mut Progress,
) -> Result<()> {
    let locked = backend.lock(LockRequest::new("test")).await?;
    let apply = async {
        let state = locked.state();
        let plan = stack
            .workspace
            .interrupt()
            .cancellable(project.plan(state, options));
        let mut proposal = plan.await?;
        if project.probe.is_some() {
            evaluate_all_at_apply(project, &mut proposal);
        }
        // The apply checks these again, with the values that they are to be judged by.
        let warnings = mem::take(&mut proposal.plan.warnings).into_iter();
        let warnings = warnings.filter(|it| it.code != Code::ConditionFailed);
        progress
            .diagnostics
            .extend(warnings.map(with_plain_strings));
        stack.prepare_key(project, &proposal, state, backend, &Unattended)?;
        progress.has_applied = true;
        let settings = ApplySettings::default();
        let outcome = stack
            .execute(project, &proposal, None, &locked, &settings, &Unattended)
            .await?;
        progress
            .diagnostics
            .extend(outcome.diagnostics.into_iter().map(with_plain_strings));
        progress.plan = Some(proposal.plan);
        if outcome.cancelled {
            return Err(
                Diagnostic::error(Code::Cancelled, "Interrupted", "The run was stopped.").into(),
            );
        }
        Ok(())
    };
    let result = apply.await;
    stack.unlock(locked, &Unattended).await;
    result
}

/// An apply evaluates only what it needs, and assertions may refer to anything.
fn evaluate_all_at_apply(project: &Project, proposal: &mut Proposal) {
    for (id, item) in project.config.items.enumerated() {
        let is_wanted = match &item.kind {
            ItemKind::Value(_) | ItemKind::Output { .. } => true,
            ItemKind::Resource(resource) => resource.address.mode != Mode::Ephemeral,
            ItemKind::Provider(_) => false,
        };
        if is_wanted && proposal.evaluated.contains(&id) {
            proposal.work.pending.insert(id);
        }
    }
}

async fn left_behind(backend: &Backend) -> Diagnostic {
    let mut detail = "These could not be destroyed:".to_owned();
    for address in backend
        .read()
        .await
        .iter()
        .flat_map(|it| it.state.records.keys())
    {
        detail += &format!("\n  {address}");
    }
    detail += &format!(
        "\nThe next `groundplan test` tries again first. If you delete them by hand, also delete {}.",
        backend.location()
    );
    Diagnostic::error(Code::LeftBehind, "The test left objects behind", detail)
}

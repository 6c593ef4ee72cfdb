//! Applies a plan: checks that it still holds, then runs its steps in order under the journal.
//!
//! 1. `recheck` reads again all that the plan rests on, and refuses a plan that is stale.
//! 2. `scheduler` runs the `steps` as the order allows. Between them, `resolve` works out the
//!    values that were unknown in the plan.
//! 3. `outputs` records the root outputs, and `taints` takes back the requests that came to nothing.
//!
//! `recheck` and `resolve` both evaluate only a part of the configuration, through `partial`.

mod events;
mod expansion;
mod holds;
mod options;
mod outputs;
mod parallelism;
mod partial;
mod recheck;
mod resolve;
mod scheduler;
mod steps;
mod taints;

use std::mem;

use async_trait::async_trait;
use groundplan_core::{Address, Code, Diagnostic, Diagnostics, Result};
use groundplan_model::{Action, Event, Outcome, PlanMode};
use groundplan_state::{Entry, Journal, Phase, Revision, RunCommand, RunStart, State};

pub use options::ApplyOptions;
use recheck::{Rechecked, recheck};
use steps::Run;

use crate::order::{self, Graph};
use crate::outputs::outputs_of;
use crate::project::Project;
use crate::proposal::Proposal;
use crate::sealing::{SealingJournal, open_records};
use crate::vault::Vault;
use crate::work::RemovalKind;

impl Project {
    /// Makes the changes of a plan. An `Err` means that nothing was changed.
    ///
    /// `state` is the state under the lock that `journal` holds.
    pub async fn apply(
        &self,
        proposal: &Proposal,
        state: &State,
        journal: &dyn Journal,
        options: &ApplyOptions<'_>,
    ) -> Result<Outcome> {
        let outcome = apply(self, proposal, state, journal, options).await;
        outcome.map_err(|errors| self.config.hide_secrets(errors))
    }

    /// Fails if [`Project::apply`] would refuse the plan now. It changes nothing.
    pub(crate) async fn check(
        &self,
        proposal: &Proposal,
        state: &State,
        options: &ApplyOptions<'_>,
    ) -> Result<()> {
        let checked = async {
            let state_vault = vault_of(self, proposal, state)?;
            holds::entry(self, proposal, state, options)?;
            let rechecked = recheck(self, proposal, state, &state_vault).await?;
            rechecked.sessions.close().await;
            Ok(())
        };
        checked
            .await
            .map_err(|errors| self.config.hide_secrets(errors))
    }
}

/// The vault that seals what is stored, with the secrets that `state` has sealed.
fn vault_of(project: &Project, proposal: &Proposal, state: &State) -> Result<Vault> {
    // A plan that was made before there was any state has a key of its own.
    let vault = if proposal.vault.key() == state.secret_key {
        proposal.vault.clone()
    } else {
        Vault::new(state.secret_key, &project.workspace().redactor)
    };
    open_records(state, project.keyring(), &vault)?;
    Ok(vault)
}

async fn apply(
    project: &Project,
    proposal: &Proposal,
    state: &State,
    journal: &dyn Journal,
    options: &ApplyOptions<'_>,
) -> Result<Outcome> {
    let keyring = project.keyring();
    let state_vault = vault_of(project, proposal, state)?;
    let journal = &SealingJournal {
        journal,
        keyring,
        vault: &state_vault,
    };
    let about_holds = holds::entry(project, proposal, state, options)?;
    let mut rechecked = tokio::select! {
        biased;
        () = options.stop_requested() => return Err(interrupted().into()),
        rechecked = recheck(project, proposal, state, &state_vault) => rechecked?,
    };
    rechecked.entries.splice(..0, about_holds);
    let outcome = execute(
        project,
        proposal,
        state,
        journal,
        options,
        &state_vault,
        &mut rechecked,
    )
    .await;
    let warnings = rechecked.sessions.close().await;
    let mut outcome = outcome?;
    let redactor = &project.workspace().redactor;
    outcome.diagnostics.extend(warnings.scrubbed(redactor));
    Ok(outcome)
}

/// Opens the run in the journal, and makes the changes of a plan that still holds.
async fn execute(
    project: &Project,
    proposal: &Proposal,
    state: &State,
    journal: &dyn Journal,
    options: &ApplyOptions<'_>,
    state_vault: &Vault,
    rechecked: &mut Rechecked,
) -> Result<Outcome> {
    let is_recorded = has_anything_to_record(proposal, state, rechecked);
    if !is_recorded && rechecked.pending.is_empty() {
        return Ok(Outcome {
            outputs: outputs_of(state),
            ..Outcome::default()
        });
    }
    // A condition that was unknown in the plan has to be checked even if nothing changes.
    let journal = if is_recorded { journal } else { &Unrecorded };

    let graph = order::build(project, &proposal.work, &rechecked.recovered)?;
    let mut opening = vec![run_started(project, proposal, options)];
    opening.extend(mem::take(&mut rechecked.entries));
    journal.append(opening).await?;
    let unkept = match is_recorded {
        true => keep_revision(project, proposal, state, journal).await.err(),
        false => None,
    };
    for operation in state.intents.keys() {
        let mut still_open = rechecked.recovered.intents.keys();
        if !still_open.any(|open| open.run() == operation.run()) {
            rechecked.sessions.discard_late_results(operation);
        }
    }
    (options.events)(Event::Began {
        steps: count_steps(proposal),
    });

    let run = Run::new(project, proposal, rechecked, state_vault, journal, options)?;
    let mut outcome = complete(run, &graph, &rechecked.recovered).await;
    if let Some(errors) = unkept {
        let detail = format!(
            "No rollback can return to this apply. {}",
            errors.unmasked_text()
        );
        let warning = Diagnostic::warning(Code::NoRevision, "The revision was not stored", detail);
        outcome
            .diagnostics
            .push(warning.scrubbed(&project.workspace().redactor));
    }
    Ok(outcome)
}

async fn keep_revision(
    project: &Project,
    proposal: &Proposal,
    state: &State,
    journal: &dyn Journal,
) -> Result<()> {
    let own_key = Some(proposal.vault.key()).filter(|key| *key != state.secret_key);
    let revision = project.revision_of(proposal);
    let content = revision.map(|it| it.with_own_key(own_key.map(hex::encode)).to_text());
    let revision = Revision {
        content: content.transpose()?,
        summary: serde_json::to_value(&proposal.work.summary).unwrap_or_default(),
    };
    journal.keep_revision(revision).await
}

/// The journal of a run that changes nothing, and so does not belong in the history.
struct Unrecorded;

#[async_trait]
impl Journal for Unrecorded {
    async fn append(&self, _entries: Vec<Entry>) -> Result<()> {
        Ok(())
    }
}

/// Runs the steps, and closes the run in the journal. `initial` is the state before the plan's edits.
async fn complete(run: Run<'_>, graph: &Graph, initial: &State) -> Outcome {
    let project = run.project;
    let proposal = run.proposal;
    let journal = run.journal;
    let report = scheduler::run(&run, graph).await;

    run.resolve
        .lock()
        .await
        .partial()
        .evaluation()
        .show_to_probe();
    let mut edits = outputs::edits(&run, &report).await;
    let outputs = outputs::after(initial, &edits);
    let cancelled = run.options.is_stop_requested() && !report.is_complete;
    let has_lost_journal = run.has_lost_journal();
    run.discard_late_results();
    let mut results = run.into_results();
    let failed = results.failures.iter().filter_map(|it| it.address.as_ref());
    let failed = failed.map(Address::instance).collect();
    if !report.is_complete {
        edits.extend(taints::retractions(
            project,
            proposal,
            initial,
            &results.affected,
        ));
    }
    edits.extend(holds::moves_back(proposal));
    if !has_lost_journal {
        let last_edits = Entry::Commit {
            operation: None,
            edits,
        };
        let run_ended = Entry::RunEnded {
            at: project.workspace().clock.now(),
            phase: final_phase(cancelled, &results.diagnostics),
            failures: results.failures,
        };
        let appended = journal.append(vec![last_edits, run_ended]).await;
        results.diagnostics.absorb(appended);
    }
    let diagnostics = project.config.hide_secrets(results.diagnostics);
    Outcome {
        totals: results.totals,
        skipped: report.skipped,
        cancelled,
        failed,
        rolled_back: Vec::new(),
        outputs,
        diagnostics: diagnostics.scrubbed(&project.workspace().redactor),
    }
}

/// A plan without changes is still recorded after a run that failed, so that `status` clears.
fn has_anything_to_record(proposal: &Proposal, state: &State, rechecked: &Rechecked) -> bool {
    let last_phase = state.last_phase();
    let clears_a_failure = last_phase.is_some_and(|phase| phase != Phase::Succeeded);
    proposal.plan.has_changes() || !rechecked.entries.is_empty() || clears_a_failure
}

fn run_started(project: &Project, proposal: &Proposal, options: &ApplyOptions) -> Entry {
    let plan = &proposal.plan;
    let command = match plan.mode {
        PlanMode::Destroy => RunCommand::DESTROY,
        PlanMode::Normal if plan.rollback.is_some() => RunCommand::ROLLBACK,
        PlanMode::Normal | PlanMode::RefreshOnly => RunCommand::APPLY,
    };
    Entry::RunStarted(RunStart {
        at: project.workspace().clock.now(),
        command,
        who: options.who.clone(),
        commit: options.commit.clone(),
        plan_id: Some(plan.id.clone()),
        plan_digest: Some(plan.digest),
        pull_request: options.pull_request,
        returns_to: plan.rollback.as_ref().map(|it| it.serial),
    })
}

/// How many activities the run will announce, not counting waits.
fn count_steps(proposal: &Proposal) -> usize {
    let puts = proposal.work.puts.iter();
    let removals = proposal.work.removals.iter();
    let changes = proposal.plan.changes.iter();
    let writes = puts.filter(|put| put.kind.is_applied());
    let deletions = removals.filter(|removal| removal.kind != RemovalKind::Forget);
    let reads = changes.filter(|change| change.action == Action::Read);
    writes.count() + deletions.count() + reads.count()
}

fn final_phase(cancelled: bool, diagnostics: &Diagnostics) -> Phase {
    if cancelled {
        Phase::Cancelled
    } else if diagnostics.has_errors() {
        Phase::Failed
    } else {
        Phase::Succeeded
    }
}

fn interrupted() -> Diagnostic {
    Diagnostic::error(Code::Cancelled, "Interrupted", "Nothing was changed.")
}

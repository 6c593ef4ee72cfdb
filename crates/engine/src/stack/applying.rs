//! A whole apply: lock, plan or restore a saved plan, approve, apply and unlock.

use std::sync::Arc;
use std::time::Duration;

use groundplan_core::{Code, Diagnostic, Diagnostics, Digest, Result, Scrubbed};
use groundplan_model::{Base, Event, Outcome, Plan, PlanMode};
use groundplan_state::{Backend, Locked, RunCommand};

use super::Stack;
use super::approval::Approval;
use super::checkout::{git_commit, is_ci};
use super::gates::{Gate, check_gates};
use super::operator::{Operator, Unattended};
use crate::{ApplyOptions, PlanOptions, Project, Proposal, SavedPlan, Secrets};

/// An apply whose backend is open, and which has not taken the lock yet.
pub struct PreparedApply {
    pub(super) backend: Backend,
    source: PlanSource,
}

impl PreparedApply {
    /// What others are told that the lock is held for.
    pub(super) fn command(&self) -> RunCommand {
        match &self.source {
            PlanSource::Configuration(_, options) if options.mode == PlanMode::Destroy => {
                RunCommand::DESTROY
            }
            PlanSource::Configuration(..) | PlanSource::Saved(_) | PlanSource::Made(_) => {
                RunCommand::APPLY
            }
            PlanSource::Rollback(..) => RunCommand::ROLLBACK,
        }
    }
}

/// Where the plan comes from once the lock is held.
enum PlanSource {
    Configuration(Box<Project>, Box<PlanOptions>),
    Saved(Box<SavedPlan>),
    /// It was made and judged without the lock.
    Made(Box<PendingPlan>),
    /// With the serial to return to, unless that is the usual one.
    Rollback(Option<u64>, Box<PlanOptions>),
}

/// How an apply is approved and run.
#[derive(Default)]
pub struct ApplySettings<'a> {
    pub approval: Approval<'a>,
    /// The pull request in which the plan was reviewed, and that plan's digest.
    pub review: Option<(u64, Digest)>,
    /// These hold whatever the approval is.
    pub gates: Vec<Gate>,
    /// How long to wait for another run's lock.
    pub lock_timeout: Duration,
    /// See [`ApplyOptions::parallelism`].
    pub parallelism: Option<u16>,
}

/// An apply that passed its checks. Its outcome says whether every change was made.
pub struct Applied {
    pub plan: Plan,
    pub outcome: Outcome,
    pub secrets: Secrets,
}

/// A plan that is ready to be approved.
pub(super) struct PendingPlan {
    pub project: Project,
    pub proposal: Proposal,
    /// The Git commit that it was made from.
    commit: Option<String>,
    /// What it was made with, unless it is a saved one.
    options: Option<PlanOptions>,
}

impl Stack {
    /// Prepares to plan `project` under the lock, and to apply that plan.
    pub async fn prepare(&self, project: Project, options: PlanOptions) -> Result<PreparedApply> {
        Ok(PreparedApply {
            backend: self.backends().open(&project.config.settings).await?,
            source: PlanSource::Configuration(Box::new(project), Box::new(options)),
        })
    }

    /// Prepares to plan a rollback under the lock, and to apply that. See [`Stack::load_rollback`].
    pub async fn prepare_rollback(
        &self,
        serial: Option<u64>,
        options: PlanOptions,
    ) -> Result<PreparedApply> {
        Ok(PreparedApply {
            // The files here may be no more than it takes to find the state.
            backend: self.open_backend().await?.keeping_encryption(),
            source: PlanSource::Rollback(serial, Box::new(options)),
        })
    }

    /// Prepares to apply a plan that was made without the lock.
    pub(super) async fn prepare_made(
        &self,
        project: Project,
        proposal: Proposal,
        backend: Backend,
    ) -> PreparedApply {
        let pending = PendingPlan {
            project,
            proposal,
            commit: git_commit(&self.workspace).await,
            options: None,
        };
        PreparedApply {
            backend,
            source: PlanSource::Made(Box::new(pending)),
        }
    }

    /// Prepares to apply a saved plan. It takes only its secrets from the stack's variables.
    pub async fn prepare_saved(&self, saved: SavedPlan) -> Result<PreparedApply> {
        let settings =
            self.with_load(&self.disk(), &self.providers, |load| saved.settings(load))?;
        let backend = self.backends().open(&settings).await?;
        check_same_place(&saved.plan.base, &backend)?;
        Ok(PreparedApply {
            backend: backend.keeping_encryption(),
            source: PlanSource::Saved(Box::new(saved)),
        })
    }

    /// Runs a prepared apply under the lock. An `Err` means that no object was changed.
    ///
    /// The lock is given up while a person is asked. The plan is checked again afterwards, as a
    /// saved one is.
    pub async fn apply(
        &self,
        prepared: PreparedApply,
        settings: &ApplySettings<'_>,
        operator: &dyn Operator,
    ) -> Result<Applied> {
        let backend = prepared.backend.clone();
        let command = prepared.command();
        let interrupt = self.workspace.interrupt();
        let lock = || {
            interrupt.cancellable(self.lock(
                &backend,
                command.as_str(),
                settings.lock_timeout,
                operator,
            ))
        };

        let mut locked = lock().await?;
        let pending = match self
            .acceptable_plan(prepared, &locked, settings, operator)
            .await
        {
            Ok(pending) => pending,
            Err(errors) => {
                self.unlock(locked, operator).await;
                return Err(errors);
            }
        };
        let plan = &pending.proposal.plan;
        if settings.approval.waits_for_person(plan) {
            self.unlock(locked, operator).await;
            interrupt
                .cancellable(settings.approval.check(plan, operator))
                .await?;
            locked = lock().await?;
        }
        let result = self
            .carry_out(pending, &backend, &locked, settings, operator)
            .await;
        self.unlock(locked, operator).await;
        result
    }

    /// The plan, if it passes the gates and every approval that needs no person.
    pub(super) async fn acceptable_plan(
        &self,
        prepared: PreparedApply,
        locked: &Locked,
        settings: &ApplySettings<'_>,
        operator: &dyn Operator,
    ) -> Result<PendingPlan> {
        let state = locked.state();
        let starts_local_state = prepared.backend.is_local() && state.created.is_none();
        let pending = self.pending_plan(prepared, locked, operator).await?;
        let plan = &pending.proposal.plan;
        if starts_local_state && is_ci(&self.workspace.environment) && plan.has_changes() {
            operator.warn(&[state_will_be_lost().scrubbed(&self.workspace.redactor)]);
        }

        let approve = async {
            check_gates(&settings.gates, plan)?;
            if settings.approval.waits_for_person(plan) {
                return Ok(());
            }
            if let (Approval::Review(_), Some((_, reviewed)), Some(options)) =
                (settings.approval, settings.review, &pending.options)
                && plan.digest != reviewed
                && pending
                    .project
                    .is_reviewed_but_for_holds(plan, reviewed, state, options)
                    .await
            {
                return Ok(());
            }
            settings.approval.check(plan, operator).await
        };
        self.workspace.interrupt().cancellable(approve).await?;
        Ok(pending)
    }

    /// Fails if the plan no longer holds. It changes nothing.
    pub(super) async fn check(
        &self,
        pending: &PendingPlan,
        locked: &Locked,
        settings: &ApplySettings<'_>,
    ) -> Result<()> {
        let options = self.apply_options(None, settings, &|_| {});
        let checking = pending
            .project
            .check(&pending.proposal, locked.state(), &options);
        self.workspace.interrupt().cancellable(checking).await
    }

    /// Applies a plan that is approved.
    pub(super) async fn carry_out(
        &self,
        pending: PendingPlan,
        backend: &Backend,
        locked: &Locked,
        settings: &ApplySettings<'_>,
        operator: &dyn Operator,
    ) -> Result<Applied> {
        let PendingPlan {
            project,
            proposal,
            commit,
            ..
        } = pending;
        self.prepare_key(&project, &proposal, locked.state(), backend, operator)?;
        let events = operator.events();
        let options = self.apply_options(commit, settings, &events);
        let outcome = if proposal.plan.rolls_back_on_failure.is_empty() {
            project
                .apply(&proposal, locked.state(), locked, &options)
                .await?
        } else {
            self.apply_or_put_back(&project, &proposal, backend, locked, &options)
                .await?
        };
        Ok(Applied {
            secrets: proposal.secrets(),
            plan: proposal.plan,
            outcome,
        })
    }

    /// Makes and shows a new plan, or restores a saved one.
    async fn pending_plan(
        &self,
        prepared: PreparedApply,
        locked: &Locked,
        operator: &dyn Operator,
    ) -> Result<PendingPlan> {
        let state = locked.state();
        let backend = &prepared.backend;
        let plan = async |project: Project, options: PlanOptions, commit: Option<String>| {
            let options = self.complete_options(options, backend, state).await?;
            let mut proposal = project.plan(state, &options).await?;
            match options.rollback {
                Some(_) => self.judge_by_todays(&mut proposal.plan).await?,
                None => {
                    self.judge(&mut proposal.plan, &project.config.settings)
                        .await?
                }
            }
            self.check_key(&proposal, state, backend)?;
            operator.show_plan(&proposal.plan, &proposal.secrets());
            Ok(PendingPlan {
                project,
                proposal,
                commit,
                options: Some(options),
            })
        };
        let interrupt = self.workspace.interrupt();
        match prepared.source {
            PlanSource::Configuration(mut project, options) => {
                let planning = async {
                    self.add_plugins_of(&mut project, state).await?;
                    plan(*project, *options, git_commit(&self.workspace).await).await
                };
                interrupt.cancellable(Box::pin(planning)).await
            }
            PlanSource::Rollback(serial, options) => {
                let planning = async {
                    let (project, options) =
                        self.load_rollback(backend, state, serial, *options).await?;
                    let commit = options.rollback.as_ref().and_then(|it| it.commit());
                    plan(project, options, commit).await
                };
                interrupt.cancellable(Box::pin(planning)).await
            }
            PlanSource::Made(pending) => Ok(*pending),
            PlanSource::Saved(mut saved) => {
                self.judge_by_todays(&mut saved.plan).await?;
                let commit = saved.commit.clone();
                let providers = self.pinned_providers(&saved.plugins).await?;
                let disk = Arc::new(self.disk());
                let (mut project, proposal) = self.with_load(&*disk, &self.providers, |load| {
                    saved.restore(load, providers, state, disk.clone())
                })?;
                project.open_leases = self.open_leases.clone();
                Ok(PendingPlan {
                    project,
                    proposal,
                    commit,
                    options: None,
                })
            }
        }
    }

    /// Records a plan that has only imports, under a lock that the caller holds.
    ///
    /// That is one write, so it has no events and cannot be interrupted. It comes after
    /// [`Stack::prepare_key`].
    pub async fn record_imports(
        &self,
        project: &Project,
        proposal: &Proposal,
        locked: &Locked,
    ) -> Result<()> {
        let commit = git_commit(&self.workspace).await;
        let settings = ApplySettings {
            parallelism: Some(1),
            ..ApplySettings::default()
        };
        let outcome = self
            .execute(project, proposal, commit, locked, &settings, &Unattended)
            .await?;
        let problems: Diagnostics = outcome
            .diagnostics
            .into_iter()
            .map(with_plain_strings)
            .collect();
        problems.or(())
    }

    /// Applies a plan that has no instance to put back if it fails.
    pub(super) async fn execute(
        &self,
        project: &Project,
        proposal: &Proposal,
        commit: Option<String>,
        locked: &Locked,
        settings: &ApplySettings<'_>,
        operator: &dyn Operator,
    ) -> Result<Outcome> {
        let events = operator.events();
        let options = self.apply_options(commit, settings, &events);
        project
            .apply(proposal, locked.state(), locked, &options)
            .await
    }

    fn apply_options<'e>(
        &self,
        commit: Option<String>,
        settings: &ApplySettings<'_>,
        events: &'e (dyn Fn(Event) + Sync),
    ) -> ApplyOptions<'e> {
        ApplyOptions {
            parallelism: settings.parallelism,
            who: groundplan_state::who(&self.workspace.environment),
            commit,
            pull_request: settings.review.map(|(number, _)| number),
            events,
            stop: self.workspace.interrupt().subscribe(),
        }
    }
}

/// Fails if a saved plan was made for another workspace or backend.
fn check_same_place(base: &Base, backend: &Backend) -> Result<()> {
    // A lineage identifies a state wherever it is reached from, and is checked under the lock.
    // A first plan has none, so only the location can tell.
    let is_same_backend = base.lineage.is_some() || base.location == backend.location();
    if is_same_backend && base.workspace == backend.workspace_name() {
        return Ok(());
    }
    let summary = "Saved plan belongs to another state";
    let detail = format!(
        "The plan was made for the workspace {:?} at {}, but this is the workspace {:?} at {}.",
        base.workspace,
        base.location,
        backend.workspace_name(),
        backend.location()
    );
    Err(Diagnostic::error(Code::WrongPlan, summary, detail).into())
}

/// Turns a diagnostic of an outcome back into the type that a `Result` carries.
pub(super) fn with_plain_strings(diagnostic: Diagnostic<Scrubbed>) -> Diagnostic {
    Diagnostic {
        severity: diagnostic.severity,
        code: diagnostic.code,
        summary: diagnostic.summary.to_string(),
        detail: diagnostic.detail.to_string(),
        location: diagnostic.location,
        excerpt: diagnostic.excerpt,
        address: diagnostic.address,
        argument: diagnostic.argument,
    }
}

fn state_will_be_lost() -> Diagnostic {
    let summary = "STATE WILL BE LOST: new local state in CI";
    let detail = "This runs in CI and there is no state yet, so the new one is written to this \
                  machine's disk. When the machine is discarded the state goes with it, and the \
                  next run creates everything again. Configure a backend: s3 or kubernetes.";
    Diagnostic::warning(Code::StateAtRisk, summary, detail)
}

//! Runs the engine towards one configuration, and checks what each run does.

use std::mem;
use std::sync::Arc;

use groundplan_core::{Diagnostic, Identity, Result, Scrubbed};
use groundplan_io::{Environment, Workspace};
use groundplan_model::{Action, Change, Outcome, Plan, PlanMode, Reason};
use groundplan_state::{Backend, LockRequest, State};

use super::cloud;
use super::design::{CANARY, Design, Directory};
use super::universe::{Moment, Universe};
use super::world::{Verb, text};
use crate::{ApplyOptions, PlanOptions, Project, Proposal, Providers, SavedPlan};

/// A configuration, and whether it is to be applied or destroyed.
pub struct Goal {
    universe: Universe,
    directory: Arc<Directory>,
    project: Project,
    options: PlanOptions,
    /// The world once the goal is reached, as `World::describe` gives it.
    expected: Vec<String>,
}

impl Goal {
    pub fn new(universe: &Universe, design: &Design, mode: PlanMode) -> Self {
        let workspace = Workspace::new("/simulation", Environment::default());
        let directory = Arc::new(Directory(design.source()));
        let providers = Providers::new([cloud::provider(universe)]);
        Self {
            universe: universe.clone(),
            project: Project::load(&workspace, providers, directory.clone()).unwrap(),
            directory,
            options: PlanOptions {
                mode,
                ..PlanOptions::default()
            },
            expected: match mode {
                PlanMode::Destroy => Vec::new(),
                PlanMode::Normal | PlanMode::RefreshOnly => design.expected(),
            },
        }
    }

    /// The same goal, with `-replace` for the instance at `address`.
    pub fn replacing(mut self, address: &str) -> Self {
        self.options.replace.push(address.parse().unwrap());
        self
    }

    /// One run from `start`, which may have only injected errors and make only planned changes.
    ///
    /// Returns all that a crash could have left, and last what the run left.
    pub async fn attempt(&self, start: Moment, failure_percent: u8) -> Vec<Moment> {
        let logged = start.world.log.len();
        self.universe.lock().now = start;
        self.universe.lock().failure_percent = failure_percent;

        let mut plan = None;
        let diagnostics = match self.run(&mut plan).await {
            Ok(outcome) => outcome.diagnostics,
            Err(errors) => errors.scrubbed(&self.project.workspace().redactor),
        };
        assert_only_injected_errors(&diagnostics, failure_percent);

        let timeline = &mut *self.universe.lock();
        for (verb, name) in &timeline.now.world.log[logged..] {
            assert!(
                plan.as_ref()
                    .is_some_and(|plan| is_planned(plan, *verb, name)),
                "unplanned: {verb:?} {name}, in {:#?}",
                plan.as_ref().map(outline)
            );
        }
        // A crash after the last change leaves what the run left.
        let mut moments = mem::take(&mut timeline.crashes);
        moments.pop();
        moments.push(timeline.now.clone());
        moments
    }

    /// One undisturbed apply must finish the job.
    pub async fn converge(&self, start: Moment) -> Moment {
        let end = self.attempt(start, 0).await.pop().unwrap();
        let state = self.backend().read().await.unwrap().state;
        assert_tracked(&end, &state);
        assert_eq!(end.world.describe(), self.expected);
        let again = self.plan(&state).await.plan;
        assert!(
            !again.has_changes() && again.drift.is_empty(),
            "{:#?} {:#?}",
            again.changes,
            again.outputs
        );
        end
    }

    /// Whatever a crash leaves, each object has a record or an open intent.
    pub async fn assert_nothing_is_lost(&self, crash: &Moment) {
        self.universe.lock().now = crash.clone();
        let state = self.backend().read().await.unwrap().state;
        for (id, object) in &crash.world.objects {
            let mut identities = state.records.values().map(|it| &it.object.identity);
            let is_recorded = identities.any(|it| it.as_ref().is_some_and(|it| it.as_str() == id));
            let is_pending = state.intents.contains_key(&object.operation);
            assert!(
                is_recorded || is_pending,
                "{id} was forgotten while it existed"
            );
        }
    }

    fn backend(&self) -> Backend {
        Backend::with_store(Arc::new(self.universe.clone()), self.project.workspace())
    }

    async fn plan(&self, state: &State) -> Proposal {
        let proposal = self.project.plan(state, &self.options).await;
        proposal.unwrap_or_else(|errors| panic!("{}", errors.unmasked_text()))
    }

    /// Locks, plans and applies. `plan` is set as soon as there is one, even if the run then fails.
    async fn run(&self, plan: &mut Option<Plan>) -> Result<Outcome> {
        let locked = self.backend().lock(LockRequest::new("apply")).await?;
        let proposal = self.plan(locked.state()).await;
        *plan = Some(proposal.plan.clone());
        let is_saved = self.universe.roll(8) == 0;
        let restored = is_saved.then(|| self.save_and_restore(&proposal, locked.state()));
        let (project, proposal) = match &restored {
            Some((project, proposal)) => (project, proposal),
            None => (&self.project, &proposal),
        };

        let (_keep_going, stop) = tokio::sync::watch::channel(false);
        let options = ApplyOptions {
            parallelism: Some(1 + u16::from(self.universe.roll(6))),
            who: String::new(),
            commit: None,
            pull_request: None,
            events: &|_| {},
            stop,
        };
        let outcome = project
            .apply(proposal, locked.state(), &locked, &options)
            .await?;
        locked.release().await?;
        let has_errors = outcome.diagnostics.iter().any(Diagnostic::is_error);
        assert!(has_errors || outcome.totals == proposal.plan.totals());
        Ok(outcome)
    }

    fn save_and_restore(&self, proposal: &Proposal, state: &State) -> (Project, Proposal) {
        let saved = self.project.save(proposal, None).unwrap();
        assert!(!has_canary(&saved), "the plan holds a secret");
        let saved = SavedPlan::parse("plan", &saved).unwrap();
        let workspace = self.project.workspace();
        let providers = self.project.providers().clone();
        let files = self.directory.clone();
        let schemas = self.project.providers().schemas();
        let load = groundplan_config::Load::new(workspace, &*self.directory, &schemas);
        saved.restore(&load, providers, state, files).unwrap()
    }
}

fn assert_only_injected_errors(diagnostics: &[Diagnostic<Scrubbed>], failure_percent: u8) {
    for error in diagnostics.iter().filter(|each| each.is_error()) {
        assert!(
            failure_percent > 0 && error.detail.contains("The simulation refused"),
            "{error:?}"
        );
    }
}

/// The state records exactly the objects that exist, all of them ready, and holds no secret.
fn assert_tracked(moment: &Moment, state: &State) {
    let world = &moment.world;
    let records = state.records.values();
    let identities = records.filter_map(|record| record.object.identity.as_ref());
    let mut recorded: Vec<&str> = identities.map(Identity::as_str).collect();
    recorded.sort();
    assert_eq!(
        recorded,
        world.objects.keys().collect::<Vec<_>>(),
        "an orphan, or a record of nothing"
    );
    assert!(state.intents.is_empty());
    assert!(
        !world
            .unready
            .iter()
            .any(|id| world.objects.contains_key(id)),
        "never waited for"
    );
    assert!(
        !moment.files.values().any(|file| has_canary(file)),
        "state holds a secret"
    );
}

fn has_canary(bytes: &[u8]) -> bool {
    String::from_utf8_lossy(bytes).contains(CANARY)
}

/// One line for each change, for a failure to print.
fn outline(plan: &Plan) -> Vec<String> {
    let line = |it: &Change| format!("{:?} {} {:?}", it.action, it.address, it.reason);
    plan.changes.iter().map(line).collect()
}

fn is_planned(plan: &Plan, verb: Verb, name: &str) -> bool {
    let is_it = |change: &Change| match verb {
        Verb::Create | Verb::Taint => {
            change.action.creates() && text(&change.after, "name") == name
        }
        Verb::Update => change.action == Action::Update && text(&change.after, "name") == name,
        Verb::Delete => change.action.deletes() && text(&change.before, "name") == name,
        Verb::Vanish => {
            let names = [&change.before, &change.after].map(|side| text(side, "name"));
            change.reason == Some(Reason::Container) && names.contains(&name)
        }
    };
    plan.changes.iter().any(is_it)
}

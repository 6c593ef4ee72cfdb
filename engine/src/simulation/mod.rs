//! Random configurations against a failing provider and store, with a crash at every journal write and every
//! provider call. `SIMULATION_SEEDS=0..10000` runs other seeds than the usual ones.

mod cloud;
mod design;
mod faults;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use cloud::{Cloud, World, text};
use design::{CANARY, Design, Directory};
use faults::{Faults, FaultyStore};
use groundplan_model::{Action, Plan, PlanMode};
use groundplan_sdk::Result;
use groundplan_state::{Backend, LockRequest, MemoryStore, State};

use crate::{ApplyOptions, PlanOptions, Project, Providers, SavedPlan};

/// All that outlives a process.
#[derive(Default)]
struct Universe {
    world: Arc<Mutex<World>>,
    store: Arc<MemoryStore>,
}

#[derive(Clone, Copy)]
struct Goal<'a> {
    design: &'a Design,
    mode: PlanMode,
    through_a_file: bool,
}

impl Universe {
    fn copy(&self) -> Self {
        let copy = Self::default();
        *copy.world.lock().unwrap() = World { log: Vec::new(), ..self.world.lock().unwrap().clone() };
        *copy.store.files() = self.store.files().clone();
        copy
    }

    fn providers(&self, faults: &Arc<Faults>) -> Providers {
        Providers(vec![Arc::new(Cloud { world: self.world.clone(), faults: faults.clone() })])
    }

    /// One process. `None` if it crashed, and otherwise whether it succeeded.
    fn apply(&self, goal: Goal, faults: &Arc<Faults>) -> Option<Result<()>> {
        let (logged, mut plan) = (self.world.lock().unwrap().log.len(), None);
        let result = block_on(faults.survive(self.plan_and_apply(goal, faults, &mut plan)));
        for (verb, name) in &self.world.lock().unwrap().log[logged..] {
            assert!(
                plan.as_ref().is_some_and(|plan| is_planned(plan, verb, name)),
                "unplanned: {verb} {name}"
            );
        }
        result
    }

    async fn plan_and_apply(
        &self,
        goal: Goal<'_>,
        faults: &Arc<Faults>,
        plan: &mut Option<Plan>,
    ) -> Result<()> {
        let directory = Arc::new(Directory(goal.design.source()));
        let mut project = Project::load(self.providers(faults), directory.clone())?;
        let backend =
            Backend::with_store(Arc::new(FaultyStore { files: self.store.clone(), faults: faults.clone() }));
        let options = PlanOptions { mode: goal.mode, ..PlanOptions::default() };
        let mut proposal = project.plan(&backend.read().await?.state, &options).await?;
        *plan = Some(proposal.plan.clone());

        let saved = project.save(&proposal)?;
        assert!(!String::from_utf8_lossy(&saved).contains(CANARY), "the plan holds a secret");
        let locked = backend.lock(LockRequest::new("apply")).await?;
        if goal.through_a_file {
            let saved = SavedPlan::parse("plan", &saved)?;
            (project, proposal) =
                saved.restore(self.providers(faults), locked.state(), directory, &[], &[])?;
        }
        let (_keep_going, stop) = tokio::sync::watch::channel(false);
        let parallelism = 1 + usize::from(faults.roll(4));
        let options = ApplyOptions { parallelism, who: String::new(), commit: None, events: &|_| {}, stop };
        let outcome = project.apply(&proposal, locked.state(), &locked, &options).await?;
        locked.release().await?;
        assert!(outcome.diagnostics.has_errors() || outcome.totals == proposal.plan.totals());
        outcome.diagnostics.or(())
    }

    /// Applies under `faults`, which are the only errors allowed. Answers whether the process crashed.
    fn struggle(&self, goal: Goal, faults: &Arc<Faults>) -> bool {
        let Some(result) = self.apply(goal, faults) else { return true };
        let mut errors = result.err().into_iter().flatten().filter(|each| each.is_error());
        assert!(errors.all(|error| format!("{error:?}").contains("The simulation refused")), "{errors:?}");
        false
    }

    /// One undisturbed apply must finish the job.
    fn converge(&self, goal: Goal) {
        let calm = Faults::new(0, None, 0);
        self.apply(goal, &calm).unwrap().unwrap_or_else(|errors| panic!("{errors}"));
        let state = block_on(Backend::with_store(self.store.clone()).read()).unwrap().state;
        self.assert_tracked(&state);
        let expected = if goal.mode == PlanMode::Destroy { Vec::new() } else { goal.design.expected() };
        assert_eq!(design::describe(&self.world.lock().unwrap()), expected);

        let project =
            Project::load(self.providers(&calm), Arc::new(Directory(goal.design.source()))).unwrap();
        let options = PlanOptions { mode: goal.mode, ..PlanOptions::default() };
        let again = block_on(project.plan(&state, &options)).unwrap_or_else(|errors| panic!("{errors}")).plan;
        assert!(!again.has_changes() && again.drift.is_empty(), "{:#?} {:#?}", again.changes, again.outputs);
    }

    fn assert_tracked(&self, state: &State) {
        let world = self.world.lock().unwrap();
        let mut recorded: Vec<&String> =
            state.records.values().flat_map(|record| &record.object.identity).collect();
        recorded.sort();
        assert_eq!(recorded, world.things.keys().collect::<Vec<_>>(), "an orphan, or a record of nothing");
        assert!(state.intents.is_empty());
        assert!(!world.unready.iter().any(|id| world.things.contains_key(id)), "never waited for");
        assert!(!self.store.files().values().any(|file| String::from_utf8_lossy(file).contains(CANARY)));
    }

    /// On the way to one goal, a server is made a second time only if the first was spoilt.
    fn assert_nothing_was_made_twice(&self) {
        let mut made = BTreeSet::new();
        for (verb, name) in self.world.lock().unwrap().log.iter().filter(|(_, name)| name.contains('.')) {
            match *verb {
                "create" => assert!(made.insert(name.clone()), "{name} was created twice"),
                "spoil" => drop(made.remove(name)),
                _ => {}
            }
        }
    }
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(work)
}

fn is_planned(plan: &Plan, verb: &str, name: &str) -> bool {
    plan.changes.iter().any(|change| match verb {
        "delete" => change.action.deletes() && text(&change.before, "name") == name,
        "update" => change.action == Action::Update && text(&change.after, "name") == name,
        _ => change.action.creates() && text(&change.after, "name") == name,
    })
}

/// Answers with the number of crashes survived.
fn simulate(seed: u64) -> usize {
    let mut dice = fastrand::Rng::with_seed(seed);
    let first = Design::default().next(&mut dice);
    let second = first.next(&mut dice);
    let third = second.next(&mut dice);
    let (through_a_file, failure_percent) = (dice.bool(), [0, 0, 10, 30][dice.usize(..4)]);
    let goal = |design, mode| Goal { design, mode, through_a_file };
    let troubled = goal(&second, if dice.u8(..8) == 0 { PlanMode::Destroy } else { PlanMode::Normal });
    let start = Universe::default();
    if dice.u8(..16) > 0 {
        start.converge(goal(&first, PlanMode::Normal));
    }
    for crash_at in 0.. {
        let universe = start.copy();
        let has_crashed = universe.struggle(troubled, &Faults::new(seed, Some(crash_at), failure_percent));
        // People try again, give up, or have changed their minds; and the recovery may crash too.
        let choice = dice.usize(..4);
        let next =
            [troubled, troubled, goal(&second, PlanMode::Destroy), goal(&third, PlanMode::Normal)][choice];
        if dice.u8(..4) == 0 {
            universe.struggle(next, &Faults::new(dice.u64(..), Some(dice.usize(..24)), failure_percent));
        }
        universe.converge(next);
        if choice < 2 {
            universe.assert_nothing_was_made_twice();
        }
        if !has_crashed {
            return crash_at;
        }
    }
    unreachable!("an apply has finitely many steps")
}

/// Half of the seeds, so that two tests share them.
fn simulate_half(half: u64) {
    let range = std::env::var("SIMULATION_SEEDS").unwrap_or_else(|_| "0..200".to_owned());
    let (from, to) = range.split_once("..").expect("SIMULATION_SEEDS is FROM..TO");
    let seeds = (from.parse::<u64>().unwrap()..to.parse().unwrap()).filter(|seed| seed % 2 == half);
    let survive =
        |seed| std::panic::catch_unwind(|| simulate(seed)).unwrap_or_else(|_| panic!("seed {seed} failed"));
    println!("{} crashes survived", seeds.map(survive).sum::<usize>());
}

#[test]
fn every_crash_is_recovered_from_with_even_seeds() {
    simulate_half(0);
}

#[test]
fn every_crash_is_recovered_from_with_odd_seeds() {
    simulate_half(1);
}

//! Applies several approved plans: all are checked under their locks before any is applied.

use std::cell::RefCell;
use std::collections::BTreeMap;

use futures::future::join_all;
use groundplan_core::{Code, Diagnostic, Diagnostics, Result};
use groundplan_model::PlanMode;
use groundplan_state::{Backend, Locked, Phase, State};

use super::order::side_by_side;
use super::planning::{outputs_after, positions};
use super::{Member, PlannedStacks, StackResult, Stacks, about_stack, blocked};
use crate::stack::applying::PendingPlan;
use crate::stack::{Applied, ApplySettings, Operator, PreparedApply};

/// Gives the operator for the stack with a name.
pub type Operators<'a> = &'a dyn Fn(&str) -> Box<dyn Operator + 'a>;

/// One stack whose lock is held, and whose plan has passed its gates.
struct Ready<'a> {
    member: &'a Member,
    backend: Backend,
    locked: Locked,
    pending: PendingPlan,
}

impl PlannedStacks<'_> {
    /// Applies the plans, which the caller has had approved. An `Err` means that nothing was changed.
    pub async fn apply(
        self,
        settings: &ApplySettings<'_>,
        operators: Operators<'_>,
    ) -> Result<Vec<StackResult<Applied>>> {
        self.errors.or(())?;
        let mut prepared = Vec::new();
        for (member, it) in self.planned {
            let one = member
                .stack
                .prepare_made(it.project, it.proposal, it.view.backend);
            prepared.push((member, one.await));
        }
        self.stacks.apply(prepared, settings, operators).await
    }
}

impl Stacks {
    pub(super) async fn apply(
        &self,
        prepared: Vec<(&Member, PreparedApply)>,
        settings: &ApplySettings<'_>,
        operators: Operators<'_>,
    ) -> Result<Vec<StackResult<Applied>>> {
        let ready = lock_and_check(prepared, settings, operators).await?;
        let is_destroy = ready
            .iter()
            .any(|it| it.pending.proposal.plan.mode == PlanMode::Destroy);
        let members: Vec<&Member> = ready.iter().map(|it| it.member).collect();
        let predecessors = positions(&members, |member| match is_destroy {
            true => members
                .iter()
                .filter(|it| it.reads.contains(&member.name))
                .map(|it| &it.name)
                .collect(),
            false => member.predecessors().collect(),
        });

        let ready: Vec<_> = ready.into_iter().map(|it| RefCell::new(Some(it))).collect();
        let start = |position: usize, results: &[Option<Result<Applied>>]| {
            let has_failed = |before: &&usize| !matches!(&results[**before], Some(Ok(applied)) if applied.outcome.has_succeeded());
            let failed = predecessors[position]
                .iter()
                .find(has_failed)
                .map(|it| &members[*it].name);
            let ready = ready[position].take();
            async move {
                match ready {
                    Some(ready) => self.apply_one(ready, failed, settings, operators).await,
                    None => Err(Diagnostics::new()),
                }
            }
        };
        let results = side_by_side(&predecessors, start).await;
        let named = members.iter().zip(results);
        Ok(named
            .map(|(it, result)| {
                (
                    it.name.clone(),
                    result.map_err(|errors| about_stack(&it.name, errors)),
                )
            })
            .collect())
    }

    /// `failed` is a stack that had to succeed first, and has not.
    async fn apply_one(
        &self,
        ready: Ready<'_>,
        failed: Option<&String>,
        settings: &ApplySettings<'_>,
        operators: Operators<'_>,
    ) -> Result<Applied> {
        let Ready {
            member,
            backend,
            locked,
            pending,
        } = ready;
        let operator = operators(&member.name);
        let applying = async {
            if let Some(name) = failed {
                return Err(blocked(format!(
                    "It comes after {name}, which was not applied."
                )));
            }
            let plan = &pending.proposal.plan;
            if plan.mode == PlanMode::Normal && plan.has_changes() {
                self.check_followed(member).await?;
            }
            member
                .stack
                .carry_out(pending, &backend, &locked, settings, &*operator)
                .await
        };
        let result = applying.await;
        member.stack.unlock(locked, &*operator).await;
        result
    }

    /// Fails unless each stack that `member` follows is healthy, whether it was in this run or not.
    async fn check_followed(&self, member: &Member) -> Result<()> {
        for followed in member.follows.iter().filter_map(|name| self.named(name)) {
            let stack = &followed.stack;
            let state = stack.read(&stack.settings()?).await?.state;
            if let Some(fault) = why_unhealthy(&state) {
                return Err(blocked(format!("It follows {}, {fault}.", followed.name)));
            }
        }
        Ok(())
    }
}

fn why_unhealthy(state: &State) -> Option<&'static str> {
    let is_ready =
        state.intents.is_empty() && state.records.values().all(|it| it.status.is_ready());
    match state.last_phase() {
        None => Some("which has never been applied"),
        Some(Phase::Succeeded) if !is_ready => Some("where some objects have not become ready"),
        Some(Phase::Succeeded) if state.holds.values().any(|it| it.is_from_rollback) => {
            Some("which has been rolled back, and still holds what that undid")
        }
        Some(Phase::Succeeded) => None,
        Some(_) => Some("whose last apply did not succeed"),
    }
}

/// Takes every lock and checks every plan. If any fails, it gives the locks back.
async fn lock_and_check<'m>(
    prepared: Vec<(&'m Member, PreparedApply)>,
    settings: &ApplySettings<'_>,
    operators: Operators<'_>,
) -> Result<Vec<Ready<'m>>> {
    let mut errors = Diagnostics::new();
    let mut ready = Vec::new();
    // Every run takes them in the same order, so two runs cannot each wait for the other.
    for (member, prepared) in prepared {
        let result = lock_one(member, prepared, settings, &*operators(&member.name)).await;
        ready.extend(errors.absorb(result.map_err(|it| about_stack(&member.name, it))));
        if errors.has_errors() {
            break;
        }
    }

    // A stack that is the only one to change anything is checked by its own apply.
    let changing: Vec<&Ready> = ready
        .iter()
        .filter(|it| it.pending.proposal.plan.has_changes())
        .collect();
    if changing.len() > 1 && !errors.has_errors() {
        // A check may read another stack's state, which has not been written yet.
        let mut outputs = BTreeMap::new();
        for Ready {
            member, pending, ..
        } in &changing
        {
            let plan = &pending.proposal.plan;
            let settings = &pending.project.config.settings;
            if plan.mode == PlanMode::Normal
                && let Ok(place) = member.stack.backends().place(settings).await
            {
                outputs.insert(&member.name, (place, outputs_after(plan)));
            }
        }
        let outputs = &outputs;
        let start = |position: usize, _: &[Option<Result<()>>]| {
            let Ready {
                member,
                pending,
                locked,
                ..
            } = changing[position];
            async move {
                let planned_outputs = &member.stack.workspace().planned_outputs;
                let upstream = member.reads.iter().filter_map(|name| outputs.get(name));
                planned_outputs.set(upstream.cloned().collect());
                let checked = member.stack.check(pending, locked, settings).await;
                planned_outputs.set(BTreeMap::new());
                checked.map_err(|it| about_stack(&member.name, it))
            }
        };
        for result in side_by_side(&vec![Vec::new(); changing.len()], start).await {
            errors.absorb(result);
        }
    }
    if !errors.has_errors() {
        return Ok(ready);
    }
    let unlock = async |it: Ready| {
        it.member
            .stack
            .unlock(it.locked, &*operators(&it.member.name))
            .await
    };
    join_all(ready.into_iter().map(unlock)).await;
    let detail = "Every stack's plan has to hold before any is applied.";
    errors.push(Diagnostic::error(
        Code::StackBlocked,
        "No stack was changed",
        detail,
    ));
    Err(errors)
}

async fn lock_one<'m>(
    member: &'m Member,
    prepared: PreparedApply,
    settings: &ApplySettings<'_>,
    operator: &dyn Operator,
) -> Result<Ready<'m>> {
    let stack = &member.stack;
    let backend = prepared.backend.clone();
    let command = prepared.command();
    let locking = stack.lock(&backend, command.as_str(), settings.lock_timeout, operator);
    let locked = stack.workspace().interrupt().cancellable(locking).await?;
    match stack
        .acceptable_plan(prepared, &locked, settings, operator)
        .await
    {
        Ok(pending) => Ok(Ready {
            member,
            backend,
            locked,
            pending,
        }),
        Err(errors) => {
            stack.unlock(locked, operator).await;
            Err(errors)
        }
    }
}

//! Plans several stacks, each from what those before it are planned to be.

use std::collections::BTreeMap;
use std::sync::Arc;

use groundplan_core::{Data, Diagnostics, Digest, Result, Value};
use groundplan_model::{DriftReport, PlanMode, StackPlan};
use groundplan_state::Record;

use super::order::side_by_side;
use super::{Member, StackResult, Stacks, about_stack, blocked, claims};
use crate::stack::holding::is_part_of;
use crate::stack::{Gate, StateView, check_gates};
use crate::{HoldUse, PlanOptions, Project, Proposal, Secrets};

pub(super) struct Planned {
    pub project: Project,
    pub view: StateView,
    pub proposal: Proposal,
    /// What it and the stacks before it are to write.
    written: Vec<Arc<Record>>,
}

/// The plans of the selected stacks, in order.
pub struct PlannedStacks<'s> {
    pub(super) stacks: &'s Stacks,
    pub(super) planned: Vec<(&'s Member, Planned)>,
    /// Why some stacks have no plan, or why the plans do not go together.
    pub errors: Diagnostics,
}

impl Stacks {
    /// Plans the selected stacks, without their locks. A failure stops only what reads its stack.
    pub async fn plan(&self, options: &PlanOptions) -> PlannedStacks<'_> {
        let members: Vec<&Member> = self.selected().collect();
        // Only an ordinary plan says what the outputs will be when the next stack is applied.
        let hands_over = options.mode == PlanMode::Normal;
        let upstream = positions(&members, |member| {
            member.reads.iter().filter(|_| hands_over).collect()
        });

        let start = |position: usize, results: &[Option<Result<Planned>>]| {
            let mut outputs = BTreeMap::new();
            let mut written: Vec<Arc<Record>> = Vec::new();
            let mut failed = None;
            for &before in &upstream[position] {
                match &results[before] {
                    Some(Ok(planned)) => {
                        outputs.insert(
                            members[before].place.clone(),
                            outputs_after(&planned.proposal.plan),
                        );
                        written.extend(planned.written.iter().cloned());
                    }
                    _ => failed = Some(&members[before].name),
                }
            }
            // Two stacks before it may have the same one before them.
            written.sort_by_key(Arc::as_ptr);
            written.dedup_by(|left, right| Arc::ptr_eq(left, right));
            let member = members[position];
            async move {
                match failed {
                    Some(name) => Err(blocked(format!("It reads {name}, which has no plan."))),
                    None => member.plan(options, outputs, written).await,
                }
            }
        };
        let results = side_by_side(&upstream, start).await;

        let mut errors = Diagnostics::new();
        let mut planned = Vec::new();
        for (member, result) in members.iter().zip(results) {
            let result = errors.absorb(result.map_err(|it| about_stack(&member.name, it)));
            planned.extend(result.map(|it| (*member, it)));
        }
        errors.extend(claims::conflicts(self, &planned).await);
        PlannedStacks {
            stacks: self,
            planned,
            errors,
        }
    }

    /// The drift of each selected stack. With `writes`, they take turns, since they may share files.
    pub async fn drift(
        &self,
        options: &PlanOptions,
        writes: bool,
    ) -> Vec<StackResult<DriftReport>> {
        let members: Vec<&Member> = self.selected().collect();
        let before = |position: usize| Vec::from_iter(position.checked_sub(1).filter(|_| writes));
        let predecessors: Vec<_> = (0..members.len()).map(before).collect();
        let find = async |member: &Member| {
            let stack = &member.stack;
            let mut project = stack.load_with_inputs().await?;
            let view = stack.read_for(&mut project).await?;
            if !writes {
                return stack.drift(&project, &view, options.clone()).await;
            }
            let others = self.members.iter().filter(|it| it.name != member.name);
            let others: Vec<_> = others.collect();
            stack
                .write_drift(&project, &view, options.clone(), &others)
                .await
        };
        let start = |position: usize, _: &[Option<_>]| {
            let member = members[position];
            let finding = find(member);
            async move {
                (
                    member.name.clone(),
                    finding.await.map_err(|it| about_stack(&member.name, it)),
                )
            }
        };
        side_by_side(&predecessors, start).await
    }
}

/// For each member, the positions of those among them that `names` gives.
pub(super) fn positions<'m>(
    members: &[&'m Member],
    names: impl Fn(&'m Member) -> Vec<&'m String>,
) -> Vec<Vec<usize>> {
    let position = |name: &String| members.iter().position(|it| it.name == *name);
    let of = |member: &&'m Member| names(member).into_iter().filter_map(position).collect();
    members.iter().map(of).collect()
}

impl Member {
    async fn plan(
        &self,
        options: &PlanOptions,
        outputs: BTreeMap<String, Value>,
        mut written: Vec<Arc<Record>>,
    ) -> Result<Planned> {
        let stack = &self.stack;
        let mut project = stack.load_with_inputs().await?;
        let view = stack.read_for(&mut project).await?;
        let options = PlanOptions {
            upstream: Arc::new(written.clone()),
            ..options.clone()
        };
        // Its apply has to read the real ones.
        let planned_outputs = &stack.workspace().planned_outputs;
        planned_outputs.set(outputs);
        let proposal = stack.plan(&project, &view, options).await;
        planned_outputs.set(BTreeMap::new());

        let mut proposal = proposal?;
        stack
            .judge(&mut proposal.plan, &project.config.settings)
            .await?;
        let puts = proposal
            .work
            .puts
            .iter()
            .filter(|put| put.kind.is_applied());
        written.extend(puts.map(|put| put.record.clone()));
        Ok(Planned {
            project,
            view,
            proposal,
            written,
        })
    }
}

/// A plan's outputs after its apply, as another stack would read them.
pub(super) fn outputs_after(plan: &groundplan_model::Plan) -> Value {
    let outputs = plan.outputs.iter();
    let outputs =
        outputs.filter_map(|it| Some((it.name.as_str(), it.after.as_ref()?.value.clone())));
    // A secret cannot be read from a state, and that should not come out only at the apply.
    let withheld = || Value::new(Data::Withheld(Digest::of(b"unknown")));
    Value::object(outputs)
        .rewrite(&mut |part| (part.is_unknown() && part.is_sensitive()).then(withheld))
}

impl PlannedStacks<'_> {
    pub fn plans(&self) -> Vec<StackPlan<'_>> {
        let planned = self.planned.iter();
        planned
            .map(|(member, it)| member.with_plan(&it.proposal.plan))
            .collect()
    }

    /// The secrets that each of [`PlannedStacks::plans`] has come across.
    pub fn secrets(&self) -> Vec<Secrets> {
        self.planned
            .iter()
            .map(|(_, it)| it.proposal.secrets())
            .collect()
    }

    /// Fails if any plan does not pass the gates, or is denied by a policy.
    pub fn check_gates(&self, gates: &[Gate]) -> Result<()> {
        let mut errors = Diagnostics::new();
        for each in self.plans() {
            errors.absorb(check_gates(gates, each.plan).map_err(|it| about_stack(each.name, it)));
        }
        errors.or(())
    }

    /// Whether these are the plans with the `reviewed` digest, less their changes to held objects.
    pub async fn is_reviewed_but_for_holds(&self, reviewed: Digest, options: &PlanOptions) -> bool {
        let own = self.plans();
        if own
            .iter()
            .flat_map(|it| &it.plan.holds)
            .all(|it| it.end.is_some())
        {
            return false;
        }
        for holds in [HoldUse::IgnoreWithDrift, HoldUse::Ignore] {
            let whole = self
                .stacks
                .plan(&PlanOptions {
                    holds,
                    ..options.clone()
                })
                .await;
            let plans = whole.plans();
            if !whole.errors.has_errors() && StackPlan::digest_of(&plans) == reviewed {
                return own
                    .iter()
                    .zip(plans)
                    .all(|(part, whole)| is_part_of(part.plan, whole.plan));
            }
        }
        false
    }
}

impl Member {
    pub(super) fn with_plan<'a>(&'a self, plan: &'a groundplan_model::Plan) -> StackPlan<'a> {
        StackPlan {
            name: &self.name,
            directory: &self.address.directory,
            follows: &self.follows,
            plan,
        }
    }

    /// Whether it reads the file at this absolute path.
    pub(in crate::stack) fn reads_file(&self, file: &std::path::Path) -> bool {
        self.files.contains(file)
    }
}

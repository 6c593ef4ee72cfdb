//! The one file that holds the plans of several stacks. Each is as it would be in a file of its own.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_core::{Code, Diagnostic, Result};
use groundplan_io::json;
use groundplan_model::StackPlan;
use serde::{Deserialize, Serialize};

use super::{
    Member, Opener, Operators, PlannedStacks, StackAddress, StackResult, Stacks, about_stack,
};
use crate::SavedPlan;
use crate::saved::{open_as, wrap_as};
use crate::stack::{Applied, ApplySettings, Operator, Stack};

const FORMAT: &str = "groundplan-plans";
const VERSION: u32 = 1;

/// The names of the fields are part of the format.
#[derive(Serialize, Deserialize)]
struct SavedMember {
    address: StackAddress,
    reads: Vec<String>,
    follows: Vec<String>,
    /// In base64. A stack that is only followed has none.
    plan: Option<String>,
}

/// What a file of several plans holds.
pub struct SavedStacks {
    stacks: Stacks,
    /// One for each selected stack.
    plans: Vec<SavedPlan>,
}

impl PlannedStacks<'_> {
    /// Saves them at `path`, from the directory of `base`.
    pub async fn save(&self, path: &str, base: &Stack, operator: &dyn Operator) -> Result<()> {
        let mut saved = Vec::new();
        for member in &self.stacks.members {
            let plan = match self.planned.iter().find(|(it, _)| it.name == member.name) {
                Some((_, it)) => Some(
                    member
                        .stack
                        .plan_file(&it.project, &it.proposal, &it.view, operator)
                        .await?,
                ),
                None if self
                    .stacks
                    .selected()
                    .any(|it| it.follows.contains(&member.name)) =>
                {
                    None
                }
                None => continue,
            };
            saved.push(SavedMember {
                address: member.address.clone(),
                reads: member.reads.clone(),
                follows: member.follows.clone(),
                plan: plan.map(|bytes| STANDARD.encode(bytes)),
            });
        }
        let bytes = wrap_as(FORMAT, &saved, VERSION).map_err(|error| {
            Diagnostic::error(
                Code::FileError,
                "Cannot save the plan",
                format!("Encoding it failed: {error}."),
            )
        })?;
        base.write_plan_file(path, &bytes)
    }
}

impl Stack {
    /// The plans in the file at `path`, unless that is the plan of one stack.
    pub fn read_several_plans(&self, path: &str, opener: Opener) -> Result<Option<SavedStacks>> {
        let start = format!("{{\"format\":\"{FORMAT}\"");
        // A pipe can be read only once, and that is left to whoever reads the plan of one stack.
        if !self.disk().resolve(path).is_file() {
            return Ok(None);
        }
        let bytes = self.read_plan_file(path)?;
        if !bytes.starts_with(start.as_bytes()) {
            return Ok(None);
        }
        let damaged = || {
            let detail = format!("{path} was cut short or edited. Make a new plan.");
            Diagnostic::error(Code::DamagedPlan, "Damaged plan file", detail)
        };
        let saved: Vec<SavedMember> =
            json::parse(open_as(FORMAT, VERSION, path, &bytes)?).map_err(|_| damaged())?;

        let mut members: Vec<Member> = Vec::new();
        let mut plans = Vec::new();
        for each in saved {
            let name = each.address.name();
            // They are stored in order, and any other would leave an apply waiting for ever.
            let is_awaited = |it: &Member| it.predecessors().any(|before| *before == name);
            if members.iter().any(is_awaited)
                || each.reads.contains(&name)
                || each.follows.contains(&name)
            {
                return Err(damaged().into());
            }
            if let Some(text) = &each.plan {
                let bytes = STANDARD.decode(text).map_err(|_| damaged())?;
                plans.push(
                    self.parse_plan(path, bytes)
                        .map_err(|it| about_stack(&name, it))?,
                );
            }
            members.push(Member {
                name,
                stack: each.address.open(self, opener)?,
                address: each.address,
                reads: each.reads,
                follows: each.follows,
                is_selected: each.plan.is_some(),
                place: String::new(),
                files: Default::default(),
            });
        }
        let warnings = Vec::new();
        let stacks = Stacks { members, warnings };
        Ok(Some(SavedStacks { stacks, plans }))
    }
}

impl SavedStacks {
    pub fn plans(&self) -> Vec<StackPlan<'_>> {
        let planned = self.stacks.selected().zip(&self.plans);
        planned
            .map(|(member, saved)| member.with_plan(&saved.plan))
            .collect()
    }

    /// See [`PlannedStacks::apply`].
    pub async fn apply(
        self,
        settings: &ApplySettings<'_>,
        operators: Operators<'_>,
    ) -> Result<Vec<StackResult<Applied>>> {
        let mut prepared = Vec::new();
        for (member, saved) in self.stacks.selected().zip(self.plans) {
            let one = member.stack.prepare_saved(saved).await;
            prepared.push((member, one.map_err(|it| about_stack(&member.name, it))?));
        }
        let results = self.stacks.apply(prepared, settings, operators).await;
        self.stacks.wind_down().await;
        results
    }
}

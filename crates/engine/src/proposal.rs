//! A finished plan, with all that saving or applying it needs.

use std::collections::HashSet;
use std::mem;

use groundplan_config::ItemId;
use groundplan_core::{Address, Code, Diagnostic, Path};
use groundplan_model::{Action, Change, Plan};
use groundplan_state::State;

use crate::vault::Vault;
use crate::work::Work;

/// A plan that can be shown, saved or applied.
pub struct Proposal {
    /// What a reviewer sees.
    pub plan: Plan,
    pub(crate) work: Work,
    pub(crate) vault: Vault,
    /// The arguments that providers found to be secret, which saving cuts out of the source.
    pub(crate) secret_arguments: Vec<(ItemId, Path)>,
    /// The arguments that may be secret, of blocks that the plan did not expand.
    pub(crate) unvetted_arguments: Vec<(ItemId, Path)>,
    /// The items that the plan has evaluated. A saved plan does not keep them.
    pub(crate) evaluated: std::collections::BTreeSet<ItemId>,
    /// It comes from a saved plan.
    pub(crate) is_restored: bool,
}

impl Proposal {
    /// The secrets that the plan has come across.
    pub fn secrets(&self) -> crate::Secrets {
        crate::Secrets(self.vault.clone())
    }

    /// Leaves only the imports by id, which change nothing but state. Returns the other changes.
    pub fn keep_only_imports(&mut self) -> Vec<Change> {
        let mut imports = mem::take(&mut self.work.imports);
        // The others are records that move to another type.
        let changes = self.plan.changes.iter();
        let importing = changes.filter(|change| change.importing.is_some());
        let by_id: HashSet<&Address> = importing.map(|change| &change.address).collect();
        imports.retain(|(address, _)| by_id.contains(address));
        let imported: HashSet<&Address> = imports.iter().map(|(address, _)| address).collect();
        let mut rest = Vec::new();
        for change in mem::take(&mut self.plan.changes) {
            if !imported.contains(&change.address) {
                if change.is_visible() {
                    rest.push(change);
                }
            } else if change.action == Action::NoOp {
                self.plan.changes.push(change);
            } else {
                self.plan.changes.push(Change {
                    importing: change.importing.clone(),
                    ..Change::new(change.address.clone(), &change.provider, Action::NoOp)
                });
                rest.push(change);
            }
        }
        // An output may rest on a change that is left out, and would then be recorded too early.
        for output in &mut self.plan.outputs {
            let after = output.after.as_ref();
            let is_known = after.is_some_and(|after| after.value.is_wholly_known());
            if !rest.is_empty() || !is_known {
                output.after = output.before.clone();
            }
        }
        self.plan.drift.clear();
        self.plan.holds.clear();
        self.plan.rolls_back_on_failure.clear();
        self.work = Work {
            imports,
            ..Work::default()
        };
        rest
    }
}

/// Refuses a plan that was made for another state, or that this state has applied already.
pub(crate) fn check_belongs(plan: &Plan, state: &State) -> Result<(), Diagnostic> {
    if state.has_applied(&plan.id) {
        let summary = "Saved plan was already applied";
        let detail = "This plan was applied before, in whole or in part, and no plan applies \
                      twice. Make a new plan.";
        return Err(Diagnostic::error(Code::WrongPlan, summary, detail));
    }
    let is_same_state = match &plan.base.lineage {
        Some(lineage) => state.created.is_some() && *lineage == state.lineage,
        // The plan saw no state, so one that existed before the plan was made is another one.
        None => state.created.is_none_or(|created| created > plan.created),
    };
    if !is_same_state {
        let summary = "Saved plan belongs to another state";
        let detail = format!(
            "The plan was made for the state at {}, and the state found here is not that one. \
             Apply the plan where it was made, or make a new plan.",
            plan.base.location
        );
        return Err(Diagnostic::error(Code::WrongPlan, summary, detail));
    }
    Ok(())
}

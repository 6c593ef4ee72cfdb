//! Works out holds, and whether a plan with holds is a part of the one that was reviewed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use groundplan_core::{Address, Digest, Result, Target};
use groundplan_model::{Plan, PlanMode};
use groundplan_state::State;

use super::Stack;
use crate::vault::Vault;
use crate::{HoldUse, PlanOptions, Project, fingerprint};

/// For each object, the fingerprints that keep its hold standing.
pub type Fingerprints = BTreeMap<Address, BTreeSet<Digest>>;

impl Stack {
    /// The fingerprints of what was last applied for these objects.
    pub fn applied_fingerprints(
        &self,
        state: &State,
        addresses: &BTreeSet<Address>,
    ) -> Fingerprints {
        let vault = Vault::new(state.secret_key, &self.workspace.redactor);
        let records = state
            .records
            .iter()
            .filter(|(at, _)| addresses.contains(at));
        records
            .filter(|(address, _)| address.deposed.is_none())
            .map(|(address, record)| {
                let applied = fingerprint::of_spec(&record.object.spec, &vault);
                (address.clone(), BTreeSet::from([applied]))
            })
            .collect()
    }

    /// The fingerprints of what the configuration here would change among `targets`.
    ///
    /// Without them, a change that is merged and not yet applied would end a new hold at once.
    pub async fn pending_fingerprints(&self, targets: &[Target]) -> Result<Fingerprints> {
        let mut project = self.load_with_inputs().await?;
        if project.config.is_empty() {
            return Ok(Fingerprints::new());
        }
        let view = self.read_for(&mut project).await?;
        let options = PlanOptions {
            targets: targets.to_vec(),
            holds: HoldUse::Ignore,
            ..PlanOptions::default()
        };
        let options = self
            .complete_options(options, &view.backend, &view.state)
            .await?;
        let work = project.plan(&view.state, &options).await?.work;
        let origins: HashMap<_, _> = work.moves.iter().map(|(from, to)| (to, from)).collect();
        let wanted = work.summary.wanted.iter();
        Ok(wanted
            .filter(|(address, _)| targets.iter().any(|it| it.contains(address)))
            .map(|(address, all)| {
                let stored_at = origins.get(address).copied().unwrap_or(address);
                (stored_at.clone(), all.iter().copied().collect())
            })
            .collect())
    }
}

impl Project {
    /// Whether `plan` is the one with the `reviewed` digest, less its changes to held objects.
    pub(super) async fn is_reviewed_but_for_holds(
        &self,
        plan: &Plan,
        reviewed: Digest,
        state: &State,
        options: &PlanOptions,
    ) -> bool {
        if plan.mode != PlanMode::Normal || plan.holds.iter().all(|it| it.end.is_some()) {
            return false;
        }
        // The objects may have been edited after the review, or before it.
        for holds in [HoldUse::IgnoreWithDrift, HoldUse::Ignore] {
            let options = PlanOptions {
                holds,
                ..options.clone()
            };
            if let Ok(whole) = self.plan(state, &options).await
                && whole.plan.digest == reviewed
            {
                return is_part_of(plan, &whole.plan);
            }
        }
        false
    }
}

pub(super) fn is_part_of(part: &Plan, whole: &Plan) -> bool {
    let digests: BTreeSet<Digest> = whole.changes.iter().filter_map(|it| it.digest).collect();
    let mut changes = part.changes.iter().filter_map(|it| it.digest);
    let mut outputs = part.outputs.iter().filter(|it| it.before != it.after);
    changes.all(|it| digests.contains(&it))
        && outputs.all(|output| {
            let mut reviewed = whole.outputs.iter();
            reviewed.any(|it| it.name == output.name && it.after == output.after)
        })
}

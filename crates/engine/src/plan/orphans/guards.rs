//! Refuses a deletion whose reach has an object that must not go.

use std::collections::{BTreeMap, HashMap, HashSet};

use groundplan_core::{Address, Diagnostics, Identity, ProviderAddress, Value};
use groundplan_sdk::Reading;
use groundplan_state::Record;

use super::facts;
use super::reach::{Loss, Reach};
use crate::plan::context::PlanContext;
use crate::plan::decide::occupant::{Objection, OccupantFacts, check_occupant};
use crate::plan::ledger::SlotId;
use crate::plan::observed::Observed;
use crate::plan::walk::Walked;
use crate::project::Through;
use crate::work::{PutKind, Work};

/// A plan whose deletions have all been decided.
pub(super) struct Guards<'a> {
    pub context: &'a PlanContext<'a>,
    pub walked: &'a Walked<'a>,
    pub observed: &'a Observed<'a>,
    pub work: &'a Work,
    pub reach: &'a Reach,
    /// The identities of the objects that the plan creates or replaces.
    pub renewed: &'a HashSet<Identity>,
}

impl Guards<'_> {
    /// One error for each deleted object and each kind of objection to its deletion.
    pub fn check(&self) -> Diagnostics {
        let ledger = self.observed.ledger();
        let mut objections: BTreeMap<(SlotId, Objection), Vec<&Address>> = BTreeMap::new();
        for (cause, objection, address) in self.among_records().into_iter().chain(self.among_new())
        {
            objections
                .entry((cause, objection))
                .or_default()
                .push(address);
        }
        let project = self.context.project;
        let mut errors = Diagnostics::new();
        for ((cause, objection), occupants) in objections {
            let container = &ledger[cause].address;
            let error = objection.explain(container, &occupants);
            errors.push(project.locate_one(error, project.block_of(container), container, None));
        }
        errors
    }

    fn among_records(&self) -> Vec<(SlotId, Objection, &Address)> {
        let observed = self.observed;
        let ledger = observed.ledger();
        let stored = self.work.deleted();
        let deleted: HashSet<SlotId> = stored.filter_map(|at| ledger.stored_at(at)).collect();
        let mut objections = Vec::new();
        if deleted.is_empty() {
            return objections;
        }
        let clusters = self.clusters_of_providers(&deleted);
        let planned = self.planned_records();
        for (id, slot) in ledger.slots() {
            let record = &*slot.record;
            // One that is deleted by itself has met its guards already.
            if deleted.contains(&id) || matches!(observed.reading(id), Reading::Absent) {
                continue;
            }
            let cause = match self.reach.of_record(ledger, id) {
                Some(Loss::Deleted(cause)) => Some(cause),
                None if record.container.is_none() => clusters.get(&record.provider).copied(),
                Some(Loss::Gone) | None => None,
            };
            if let Some(cause) = cause
                && let Err(objection) =
                    check_occupant(&self.facts(id, planned.get(&slot.stored_at)))
            {
                objections.push((cause, objection, &slot.address));
            }
        }
        objections
    }

    /// The objects that would be created in a container that is then deleted for good.
    fn among_new(&self) -> impl Iterator<Item = (SlotId, Objection, &Address)> {
        let creates = self
            .work
            .puts
            .iter()
            .filter(|put| put.kind == PutKind::Create);
        creates.filter_map(|put| {
            let container = put.record.container.as_ref();
            let container = container.filter(|identity| !self.renewed.contains(*identity));
            match self.reach.of_container(self.observed.ledger(), container)? {
                Loss::Deleted(cause) => Some((cause, Objection::Wanted, &put.address)),
                Loss::Gone => None,
            }
        })
    }

    fn facts(&self, id: SlotId, planned: Option<&PlannedRecord>) -> OccupantFacts {
        let observed = self.observed;
        let slot = &observed.ledger()[id];
        let mut facts = OccupantFacts {
            deletion: facts::deletion(self.context, self.walked, observed, id),
            keep: observed.protection(id).keep,
            is_wanted: slot.claimed && slot.record.container.is_some(),
            is_excluded: observed.selection().is_excluded(&slot.address),
            is_held: observed.selection().is_left_alone(&slot.address),
        };
        // As in a replacement, the configuration's marks count where it has the object.
        if let Some(PlannedRecord { record, is_new }) = planned {
            facts.deletion.guard = record.guard;
            facts.keep = record.keep;
            facts.is_wanted &= !is_new && record.container == slot.record.container;
        }
        facts
    }

    /// The records that the plan writes, by where state has the ones that they take the place of.
    fn planned_records(&self) -> HashMap<&Address, PlannedRecord<'_>> {
        let mut planned = HashMap::new();
        for refresh in &self.work.refreshes {
            if let Some(record) = &refresh.record {
                let is_new = false;
                planned.insert(&refresh.stored_at, PlannedRecord { record, is_new });
            }
        }
        for put in self.work.puts.iter() {
            if let Some(stored_at) = self.work.stored_at(put.expectation) {
                let record = &put.record;
                let is_new = put.kind == PutKind::Create;
                planned.insert(stored_at, PlannedRecord { record, is_new });
            }
        }
        planned
    }

    /// The provider blocks that connect to one of the `deleted` clusters, each with that cluster.
    ///
    /// Such a block is given only an address and credentials, so its objects name no container.
    fn clusters_of_providers(&self, deleted: &HashSet<SlotId>) -> HashMap<ProviderAddress, SlotId> {
        let project = self.context.project;
        let walked = self.walked;
        let mut clusters = HashMap::new();
        for (id, slot) in self.observed.ledger().slots() {
            let is_current = slot.stored_at.deposed.is_none();
            if !deleted.contains(&id) || !is_current || slot.record.container.is_some() {
                continue;
            }
            let schema = project.providers().schema_of(&slot.address).ok();
            let Some(url) = schema.and_then(|schema| schema.api_server_url(&slot.record.object))
            else {
                continue;
            };
            let is_url = |part: &Value| {
                part.as_str()
                    .is_some_and(|it| it.trim_end_matches('/') == url)
            };
            let sources = project.nearest_blocks(Through::Values);
            let block = project.block_of(&slot.address);
            for (item, provider) in project.provider_blocks() {
                let connects = if walked.evaluated[item] && !walked.late_providers.contains(&item) {
                    let settings = walked.evaluation.provider_settings(item);
                    settings.is_ok_and(|settings| settings.any(&is_url))
                } else {
                    block.is_some_and(|block| sources[item].contains(&block))
                };
                if connects {
                    clusters.insert(provider, id);
                }
            }
        }
        clusters
    }
}

struct PlannedRecord<'a> {
    record: &'a Record,
    /// Its object is created.
    is_new: bool,
}

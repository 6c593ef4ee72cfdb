//! Works out the values that were unknown in the plan, as the changes that give them are made.

use std::collections::BTreeSet;

use groundplan_config::{Instance, ItemId, ItemKind, PerItem, Resource, Stage};
use groundplan_core::{Address, Diagnostics, Mode, Result, Value};
use groundplan_sdk::Purpose;
use groundplan_state::State;

use super::expansion::BlockExpansion;
use super::partial::{Demand, PartialEvaluation, PlannedObject};
use crate::evaluation::as_warnings;
use crate::project::Project;
use crate::proposal::Proposal;
use crate::sessions::Sessions;

/// The evaluation that runs between the changes of an apply.
///
/// An item is started once all that it uses is finished. A block is finished once its objects have
/// been written.
pub(super) struct Resolve<'a> {
    project: &'a Project,
    proposal: &'a Proposal,
    partial: PartialEvaluation<'a>,
    warnings: Diagnostics,
}

/// What a provider still has to answer before a started item has its values.
///
/// A provider may be slow, so it is asked while the evaluation is free for other items.
pub(super) enum Question<'a> {
    /// The objects of the instances whose specs were unknown in the plan.
    Expand(BlockExpansion<'a>),
    /// The instances of a data source that the plan could not read, or of an ephemeral resource.
    Read(Vec<Instance>),
}

impl<'a> Resolve<'a> {
    /// Prepares to evaluate the `pending` items, and the providers whose settings were unknown.
    pub fn new(
        project: &'a Project,
        proposal: &'a Proposal,
        pending: &BTreeSet<ItemId>,
        sessions: Sessions,
    ) -> Self {
        let wanted = pending | &proposal.work.late_providers;
        Self {
            project,
            proposal,
            partial: PartialEvaluation::new(project, proposal, Stage::Apply, &wanted, sessions),
            warnings: Diagnostics::new(),
        }
    }

    /// For each item, whether it has to be started and finished.
    pub fn needed_items(&self) -> PerItem<bool> {
        self.partial
            .demands()
            .map(|demand| *demand != Demand::Unused)
    }

    /// The value of an output, if it has been evaluated.
    pub fn output(&self, item: ItemId) -> Option<Value> {
        self.partial.output(item)
    }

    /// For what needs the values that have been found so far.
    pub fn partial(&self) -> &PartialEvaluation<'a> {
        &self.partial
    }

    pub fn into_warnings(self) -> Diagnostics {
        self.warnings
    }

    /// Evaluates an item. For a block, returns what its provider has to be asked.
    pub async fn start(&mut self, item: ItemId, state: &'a State) -> Result<Option<Question<'a>>> {
        if self.partial.demands()[item] != Demand::Evaluated {
            return Ok(None);
        }
        let work = &self.proposal.work;
        let project = self.project;
        match &project.config.items[item].kind {
            ItemKind::Value(_) | ItemKind::Output { .. } => {
                let evaluated = self.partial.evaluate_value(item)?;
                // The plan has shown the warnings of any item that it could decide.
                if work.pending.contains(&item) {
                    self.warnings.extend(evaluated.warnings);
                }
            }
            // The recheck has opened the sessions of all other providers.
            ItemKind::Provider(_) => {
                if work.late_providers.contains(&item) {
                    self.partial
                        .configure(item, state, |_| false, Purpose::Apply)?;
                }
            }
            ItemKind::Resource(resource) => {
                let instances = self.partial.open_block(item)?;
                return Ok(Some(match resource.address.mode {
                    Mode::Data => self.deferred_reads(item, &instances).await?,
                    Mode::Ephemeral => Question::Read(instances.to_vec()),
                    Mode::Managed => Question::Expand(self.partial.expansion(
                        item,
                        resource,
                        state,
                        has_unknown_spec,
                    )),
                }));
            }
        }
        Ok(None)
    }

    /// Takes the answer for one instance of a [`Question::Read`].
    pub fn take_answer(
        &mut self,
        item: ItemId,
        instance: &Instance,
        answer: Result<Value>,
    ) -> Result<()> {
        let address = &instance.address;
        let is_in_check = self
            .project
            .resource(item)
            .is_some_and(Resource::is_in_check);
        match answer.map_err(|errors| self.project.locate(errors, Some(item), address, None)) {
            Ok(value) => {
                let value = value.marked_like(&instance.config);
                self.partial.set_attributes(item, address.clone(), value);
            }
            Err(errors) if is_in_check => self.warnings.extend(as_warnings(errors)),
            Err(errors) => return Err(errors),
        }
        Ok(())
    }

    /// Lets references see a block with its `written` objects, and checks its postconditions.
    pub fn finish(&mut self, item: ItemId, written: Vec<(Address, Value)>) -> Result<()> {
        let Some(resource) = self.project.resource(item) else {
            return Ok(());
        };
        for (address, attributes) in written {
            self.partial.set_attributes(item, address, attributes);
        }
        let values = self.partial.close_block(item, resource)?;
        let instances = self.partial.instances(item);
        let evaluation = self.partial.evaluation();
        let mut errors = Diagnostics::new();
        let checked = evaluation.check_postconditions(item, instances, &values, &mut errors);
        self.warnings.extend(checked.warnings);
        errors.or(())
    }

    /// Picks out the instances that the plan left unread, and finds the secrets of the others.
    async fn deferred_reads(
        &mut self,
        item: ItemId,
        instances: &[Instance],
    ) -> Result<Question<'a>> {
        let mut deferred = Vec::new();
        for instance in instances {
            let address = &instance.address;
            if !self.partial.objects(item).contains_key(address) {
                continue;
            }
            if self.partial.is_deferred(address) {
                deferred.push(instance.clone());
            } else {
                self.partial.find_data_secrets(item, instance).await?;
            }
        }
        Ok(Question::Read(deferred))
    }
}

fn has_unknown_spec(object: PlannedObject<'_>) -> bool {
    object.spec.is_some_and(|spec| !spec.is_wholly_known())
}

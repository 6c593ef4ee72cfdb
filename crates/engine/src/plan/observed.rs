//! What exists: the records, and what the live system says about them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use groundplan_core::{Address, Code, Diagnostic, Diagnostics, ProviderAddress, Result};
use groundplan_model::PlanMode;
use groundplan_sdk::{Desired, Purpose, Reading};
use groundplan_state::{Record, State, Status};

use super::context::PlanContext;
use super::ledger::{Ledger, Slot, SlotId};
use super::selection::Selection;
use super::walk::Block;
use crate::observe::{Question, observe};
use crate::recovery::Recovery;

fn question_about(slot: &Slot) -> Question<'_> {
    Question {
        provider: &slot.record.provider,
        address: &slot.stored_at,
        recorded: Some(&slot.record.object),
        spec: None,
    }
}

/// A provider's marks against deleting an object.
#[derive(Clone, Copy)]
pub(super) struct Protection {
    pub guard: bool,
    pub keep: bool,
}

/// The records and readings of one plan.
pub(super) struct Observed<'a> {
    context: PlanContext<'a>,
    /// The state, with what has been recovered and imported so far.
    state: State,
    ledger: Ledger<'a>,
    selection: Selection<'a>,
    /// The readings of the records whose objects no desired object changes.
    readings: HashMap<SlotId, Reading>,
    /// What the configuration says about records that it does not claim, as in a destroy.
    protections: HashMap<SlotId, Protection>,
    /// The provider blocks whose sessions have been shown the state.
    briefed: Vec<ProviderAddress>,
    /// The objects whose interrupted changes were looked up, and those that a plugin upgraded.
    recovered: Vec<Address>,
    /// The objects that were left out as unreachable, under the reason.
    unreachable: BTreeMap<String, Vec<Address>>,
}

impl<'a> Observed<'a> {
    pub fn new(context: &PlanContext<'a>, state: State, selection: Selection<'a>) -> Self {
        Self {
            context: context.clone(),
            ledger: Ledger::new(
                &context.project.config,
                context.rollback().map(|it| &it.returns),
                &state,
            ),
            state,
            selection,
            readings: HashMap::new(),
            protections: HashMap::new(),
            briefed: Vec::new(),
            recovered: Vec::new(),
            unreachable: BTreeMap::new(),
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn ledger(&self) -> &Ledger<'a> {
        &self.ledger
    }

    pub fn selection(&self) -> &Selection<'a> {
        &self.selection
    }

    /// The objects whose interrupted changes were looked up, and those that a plugin upgraded.
    pub fn recovered(&self) -> &[Address] {
        &self.recovered
    }

    /// What `-replace` names, and what an earlier run has left to be replaced.
    pub fn to_replace(&self) -> Vec<Address> {
        let mut addresses = self.context.options.replace.clone();
        for (_, slot) in self.ledger.slots() {
            if slot.record.status == Status::Tainted && slot.address.deposed.is_none() {
                addresses.push(slot.address.clone());
            }
        }
        addresses
    }

    /// Shows a new session the state, and recovers its objects. Returns the warnings.
    pub async fn recover(&mut self, provider: &ProviderAddress) -> Result<Diagnostics> {
        let context = &self.context;
        let selection = &self.selection;
        let session = context.sessions.get(provider)?;
        // A record that has lost its block may be only forgotten, and must then not be contacted.
        let may_read_ahead = |address: &Address| {
            selection.has(address) && context.project.block_of(address).is_some()
        };
        let purpose = Purpose::Plan {
            refreshes: !context.options.skip_refresh,
            may_skim: context.options.mode == PlanMode::Normal
                && context.options.replace.is_empty(),
            skips_unreachable: context.options.skip_unreachable,
        };
        context
            .sessions
            .brief(provider, &self.state, may_read_ahead, purpose);

        let recovery = Recovery {
            project: context.project,
            provider,
            session: &session,
            vault: &context.vault,
        };
        let is_selected = |address: &Address| {
            let moved = || context.project.config.moved(address);
            selection.has(address) || moved().is_some_and(|to| selection.has(&to))
        };
        let mut interrupted = 0;
        let known = self.state.records.len();
        for each in recovery.run(&mut self.state, is_selected).await? {
            let was_interrupted = each.operation.is_some();
            // A plugin may drop its oldest upgrades, so the apply records one even if nothing changes.
            let is_of_plugin = each.record.as_ref().is_some_and(|it| it.plugin.is_some());
            if let Some(record) = each.record {
                self.ledger.put(&each.address, record).recovered = was_interrupted;
            }
            interrupted += usize::from(was_interrupted);
            if was_interrupted || is_of_plugin {
                self.recovered.push(each.address);
            }
        }
        // What a create left behind may be a machine, which the other sessions have yet to hear of.
        if self.state.records.len() > known {
            for other in &self.briefed {
                context
                    .sessions
                    .brief(other, &self.state, |_| false, purpose);
            }
        }
        self.briefed.push(provider.clone());
        if interrupted == 0 {
            return Ok(Diagnostics::new());
        }
        let detail = format!(
            "An earlier apply began {interrupted} change(s) through the {provider} provider and \
             did not record how they ended. This plan goes by what the live system shows."
        );
        Ok(Diagnostic::warning(Code::LeftBehind, "Unfinished changes", detail).into())
    }

    /// Adds the record of an object that is imported by `id`, so that a desired one can claim it.
    pub fn add_import(&mut self, address: &Address, record: Record, id: String) {
        self.ledger.put(address, Arc::new(record)).imported = Some(id);
    }

    /// Gives an imported object the record that apply will store, and counts that as in state.
    pub fn complete_import(&mut self, slot: SlotId, record: Arc<Record>) {
        let stored_at = self.ledger[slot].stored_at.clone();
        self.state.records.insert(stored_at, record.clone());
        self.ledger.set_record(slot, record);
    }

    /// Gives a record that moves to another type its new form, and counts that as in state.
    pub fn convert(&mut self, slot: SlotId, record: Record) {
        let record = Arc::new(record);
        let address = self.ledger[slot].address.clone();
        self.state.records.insert(address, record.clone());
        self.ledger.convert(slot, record);
    }

    /// Finds the record of the desired object at `address`, which no other may then have.
    pub fn claim(&mut self, address: &Address, desired: &Desired) -> Result<Option<SlotId>> {
        let identity = desired.identity.as_ref();
        let Some(slot) = self
            .ledger
            .claim(address, identity, desired.source.as_ref())?
        else {
            return Ok(None);
        };
        let providers = self.context.project.providers();
        let from = &self.ledger[slot].stored_at;
        if providers.name_for(from) != providers.name_for(address) {
            let detail = format!("{from} cannot become {address}, which another provider manages.");
            return Err(Diagnostic::error(Code::InvalidMove, "Unsupported move", detail).into());
        }
        Ok(Some(slot))
    }

    /// Undoes [`Observed::claim`], for a desired object that starts anew.
    pub fn release(&mut self, slot: SlotId) {
        self.ledger.release(slot);
    }

    /// Takes an object or an instance out of the plan. Its record stays as it is.
    pub fn leave_alone(&mut self, address: &Address, slot: Option<SlotId>) {
        if let Some(slot) = slot {
            self.ledger.unclaim(slot);
            self.selection.leave_alone(&self.ledger[slot].address);
        }
        self.selection.leave_alone(address);
    }

    /// Reads the objects that a hold or a rollback leaves out, if references need their secrets.
    ///
    /// If reading fails, the secret stays withheld, and whatever needs it reports that.
    pub async fn find_secrets_of_bystanders(&self, blocks: &[Block<'_>]) {
        let context = &self.context;
        let is_rollback = context.rollback().is_some();
        if context.options.skip_refresh || (self.state.holds.is_empty() && !is_rollback) {
            return;
        }
        let instances = blocks.iter().flat_map(|block| &block.instances);
        let mut slots: Vec<_> = instances
            .flat_map(|it| self.ledger.of_instance(&it.address))
            .collect();
        slots.retain(|(_, slot)| {
            let is_bystander = self.selection.is_left_alone(&slot.address)
                || (is_rollback && !self.selection.has(&slot.address));
            is_bystander
                && context
                    .vault
                    .unseal(&slot.record.object.attributes)
                    .has_withheld()
        });
        let questions: Vec<_> = slots.iter().map(|(_, slot)| question_about(slot)).collect();
        let readings = observe(&context.sessions, &context.vault, &questions).await;
        for ((id, _), reading) in slots.iter().zip(readings) {
            if let Ok(reading) = reading {
                self.renew_credentials(*id, &reading);
            }
        }
    }

    /// Reads the objects with secrets that nothing has claimed yet, only to learn those secrets.
    pub async fn find_secrets_of_unclaimed(&self) {
        let context = &self.context;
        let slots = self.unclaimed().into_iter().map(|id| &self.ledger[id]);
        let with_secrets =
            slots.filter(|it| context.vault.unseal(&it.record.object.spec).has_withheld());
        let questions: Vec<_> = with_secrets.map(question_about).collect();
        observe(&context.sessions, &context.vault, &questions).await;
    }

    /// Takes a desired object's marks for its record, without claiming the record.
    pub fn note_protection(&mut self, address: &Address, desired: &Desired) {
        if let Some(slot) = self.ledger.find(address, desired.identity.as_ref()) {
            let protection = Protection {
                guard: desired.guard,
                keep: desired.keep,
            };
            self.protections.insert(slot, protection);
        }
    }

    /// The marks of an unclaimed record. Those in the configuration outrank the recorded ones.
    pub fn protection(&self, slot: SlotId) -> Protection {
        let record = &self.ledger[slot].record;
        let recorded = Protection {
            guard: record.guard,
            keep: record.keep,
        };
        self.protections.get(&slot).copied().unwrap_or(recorded)
    }

    /// The records that are in the plan, and that no desired object has claimed.
    pub fn unclaimed(&self) -> Vec<SlotId> {
        self.ledger
            .slots()
            .filter(|(_, slot)| !slot.claimed && self.selection.has(&slot.address))
            .map(|(id, _)| id)
            .collect()
    }

    /// Reads the objects of those records that have no reading yet. Returns the errors.
    ///
    /// What lived in a container that is gone cannot be reached, and is absent like the container.
    #[must_use]
    pub async fn read_records(&mut self, slots: &[SlotId]) -> Diagnostics {
        let failures = self.try_to_read(slots.to_vec()).await;
        let failed: BTreeSet<SlotId> = failures.iter().map(|(slot, _)| *slot).collect();
        let containers: BTreeSet<SlotId> = failed
            .iter()
            .flat_map(|slot| self.ledger.containers_of(*slot))
            .collect();
        // If a container cannot be read either, its occupant's own error says enough.
        self.try_to_read(Vec::from_iter(&containers - &failed))
            .await;

        let mut errors = Diagnostics::new();
        for (slot, failure) in failures {
            let address = self.ledger[slot].address.clone();
            if self.has_lost_container(slot) {
                self.keep_reading(slot, Reading::Absent);
            } else if !self.skip_if_unreachable(&address, Some(slot), &failure) {
                errors.extend(self.context.project.locate(failure, None, &address, None));
            }
        }
        errors
    }

    /// Keeps the readings that can be had, and returns the failures.
    pub async fn try_to_read(&mut self, mut slots: Vec<SlotId>) -> Vec<(SlotId, Diagnostics)> {
        let mut failures = Vec::new();
        if self.context.options.skip_refresh {
            return failures;
        }
        slots.retain(|slot| !self.readings.contains_key(slot));
        let (lost, unread): (Vec<_>, Vec<_>) = slots
            .into_iter()
            .partition(|slot| self.has_lost_container(*slot));
        for slot in lost {
            self.keep_reading(slot, Reading::Absent);
        }
        let question = |id: &SlotId| question_about(&self.ledger[*id]);
        let questions: Vec<_> = unread.iter().map(question).collect();
        let readings = observe(&self.context.sessions, &self.context.vault, &questions).await;
        for (slot, reading) in unread.into_iter().zip(readings) {
            match reading {
                Ok(reading) => {
                    self.renew_credentials(slot, &reading);
                    self.keep_reading(slot, reading);
                }
                Err(failure) => failures.push((slot, failure)),
            }
        }
        failures
    }

    /// Keeps the credentials that each read issues anew from counting as a change.
    pub fn renew_credentials(&self, id: SlotId, reading: &Reading) {
        let slot = &self.ledger[id];
        if let Some(live) = reading.live()
            && let Ok(schema) = self.context.project.providers().schema_of(&slot.address)
            && schema
                .block
                .attributes
                .iter()
                .any(|attribute| attribute.reissued)
        {
            let recorded = &slot.record.object.attributes;
            self.context
                .vault
                .renew_credentials(&schema.block, recorded, &live.attributes);
        }
    }

    /// Whether something that a record's object lived in has been found to be gone.
    pub fn has_lost_container(&self, slot: SlotId) -> bool {
        let mut containers = self.ledger.containers_of(slot);
        containers.any(|container| matches!(self.reading(container), Reading::Absent))
    }

    /// Keeps the reading of an object that the plan does not write.
    pub fn keep_reading(&mut self, slot: SlotId, reading: Reading) {
        self.readings.insert(slot, reading);
    }

    /// The reading that was kept for a record, if there is one.
    pub fn kept_reading(&self, slot: SlotId) -> Option<&Reading> {
        self.readings.get(&slot)
    }

    /// Like [`Observed::kept_reading`], where a record without one counts as unread.
    pub fn reading(&self, slot: SlotId) -> &Reading {
        self.kept_reading(slot).unwrap_or(&Reading::Unread)
    }

    /// Under `-skip-unreachable`, leaves out an object whose machine did not answer.
    ///
    /// Its record then stays as it is. Returns whether the object was left out.
    pub fn skip_if_unreachable(
        &mut self,
        address: &Address,
        slot: Option<SlotId>,
        errors: &Diagnostics,
    ) -> bool {
        let Some(first) = errors.0.first() else {
            return false;
        };
        let is_unreachable = errors
            .0
            .iter()
            .all(|error| error.code == Code::HostUnreachable);
        if !self.context.options.skip_unreachable || !is_unreachable {
            return false;
        }
        if let Some(slot) = slot {
            self.ledger.unclaim(slot);
            self.selection.skip(&self.ledger[slot].address);
        }
        self.selection.skip(address);
        // The first line says what happened. The rest is advice on how to go on.
        let detail = self
            .context
            .project
            .workspace()
            .redactor
            .mask(&first.detail);
        let reason = detail.lines().next().unwrap_or_default().to_owned();
        self.unreachable
            .entry(reason)
            .or_default()
            .push(address.clone());
        true
    }

    /// Whether a record was left out as unreachable.
    pub fn is_skipped(&self, slot: SlotId) -> bool {
        self.selection.is_skipped(&self.ledger[slot].address)
    }

    /// One warning for each reason that objects were left out as unreachable.
    pub fn unreachable_warnings(&self) -> impl Iterator<Item = Diagnostic> {
        self.unreachable.iter().map(|(reason, addresses)| {
            let lines: String = addresses.iter().map(|each| format!("\n  {each}")).collect();
            let detail = format!("{reason} These are left untouched:{lines}");
            Diagnostic::warning(Code::PartialResult, "Skipped as unreachable", detail)
        })
    }
}

//! What an apply sets out to do, as far as a rollback of it has to know.
//!
//! Saved plans and revisions store this as it is, so its serialized names must not change.

use std::collections::{BTreeMap, BTreeSet};

use groundplan_core::{Address, Digest, NoteKind, ProviderAddress};
use groundplan_model::{Action, Change, Reason};
use serde::{Deserialize, Serialize};

use crate::fingerprint;
use crate::project::Project;
use crate::work::{PutKind, Work};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Summary {
    /// The fingerprints of what the configuration wants for each object that changes.
    pub wanted: BTreeMap<Address, Vec<Digest>>,
    pub created: BTreeSet<Address>,
    /// Also those that were found to be gone.
    pub deleted: BTreeSet<Address>,
    /// Dropped from state, and left in place.
    pub kept: BTreeSet<Address>,
    pub lasting: BTreeSet<(Address, Lasting)>,
    /// The provider blocks of its new objects, if the configuration spells them out.
    pub provider_blocks: BTreeSet<ProviderAddress>,
}

/// An effect of a change that returning its object does not take back.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Lasting {
    DataLoss,
    /// A plugin does not say whether its object holds data.
    Deletion,
    Hook,
    Provisioner,
}

impl Summary {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Adds all but the fingerprints of the written objects, which only the walk knows.
    pub fn complete<'a>(
        &mut self,
        project: &Project,
        work: &Work,
        changes: impl Iterator<Item = &'a Change<String>>,
    ) {
        for put in work.puts.iter().filter(|put| put.kind == PutKind::Create) {
            self.created.insert(put.address.clone());
            if project.spells_out(&put.record.provider) {
                self.provider_blocks.insert(put.record.provider.clone());
            }
        }
        let gone = work.refreshes.iter().filter(|it| it.record.is_none());
        self.deleted.extend(gone.map(|it| it.stored_at.clone()));

        for change in changes.filter(|change| change.is_visible()) {
            let address = Address {
                deposed: None,
                ..change.address.clone()
            };
            if matches!(change.action, Action::Delete | Action::Forget) {
                let absent = || vec![fingerprint::of_absence()];
                self.wanted.entry(address.clone()).or_insert_with(absent);
            }
            if change.action.deletes() || change.reason == Some(Reason::Container) {
                self.deleted.insert(address.clone());
            } else if change.reason == Some(Reason::Kept) {
                self.kept.insert(address.clone());
            }
            let effects = lasting_effects(project, change);
            self.lasting.extend(effects.map(|it| (address.clone(), it)));
        }
    }

    /// Adds what a later apply did.
    pub fn append(&mut self, later: Self) {
        self.wanted.extend(later.wanted);
        self.created.extend(later.created);
        self.deleted.extend(later.deleted);
        self.kept.extend(later.kept);
        self.provider_blocks.extend(later.provider_blocks);
    }
}

fn lasting_effects(project: &Project, change: &Change<String>) -> impl Iterator<Item = Lasting> {
    let has_note = |kind: NoteKind| change.notes.iter().any(|note| note.kind == kind);
    let schema = project.providers().schema_of(&change.address);
    let is_of_plugin = schema.is_ok_and(|schema| schema.plugin.is_some());
    let effects = [
        (Lasting::DataLoss, has_note(NoteKind::DataLoss)),
        (Lasting::Deletion, is_of_plugin && change.action.deletes()),
        (Lasting::Hook, has_note(NoteKind::Hook)),
        (Lasting::Provisioner, !change.provisioners.is_empty()),
    ];
    effects
        .into_iter()
        .filter_map(|(it, is_so)| is_so.then_some(it))
}

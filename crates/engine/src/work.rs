//! What apply needs beside the plan that people see: the steps, and what they rest on.
//!
//! A saved plan stores these types as they are, so their serialized names must not change.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::ops::{Index, IndexMut, Not};
use std::sync::Arc;

use groundplan_config::ItemId;
use groundplan_core::{Address, Digest, Identity, Location, Path, ProviderAddress, Value};
use groundplan_sdk::Reading;
use groundplan_state::{Record, Status};
use serde::{Deserialize, Serialize};

use crate::precedence::Precedence;
use crate::provisioning::Provisioners;
use crate::summary::Summary;
use crate::vault::Vault;

/// The steps of an apply. Every value in it is sealed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Work {
    /// The records of the objects that are imported by id. They are stored first, and everything
    /// below takes them to be in state.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub imports: Vec<(Address, Arc<Record>)>,
    /// From an address in state to the new one. Puts and removals use the new addresses.
    pub moves: Vec<(Address, Address)>,
    pub puts: List<Put>,
    pub removals: List<Removal>,
    /// The puts and removals that make way for others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub precedences: Vec<Precedence>,
    pub refreshes: Vec<Refresh>,
    pub expectations: List<Expectation>,
    /// The objects whose interrupted changes the plan looked up, and those that a plugin upgraded.
    pub recovered: Vec<Address>,
    /// The records that depended on what the plan deletes.
    pub dependents: BTreeSet<Address>,
    /// The digest of the configuration of each changed instance that uses other objects' values.
    /// `None` if the configuration has no such instance.
    pub inputs: BTreeMap<Address, Option<Digest>>,
    /// The attributes of objects that were left out of the plan, but that references can see.
    #[serde(rename = "bystanders")]
    pub unselected: BTreeMap<Address, Value>,
    /// The items that apply must evaluate: for unknown values, for secrets, or for a condition.
    pub pending: BTreeSet<ItemId>,
    /// The blocks whose specs depend on live objects, which their providers check once more.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub resting_on_live: BTreeSet<Address>,
    /// The provider blocks whose settings are known only during apply.
    pub late_providers: BTreeSet<ItemId>,
    /// The ephemeral blocks that can be opened only after changes.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub late_ephemerals: BTreeSet<ItemId>,
    /// By a change's address, a digest of each cluster, host or account that it reaches.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub destinations: BTreeMap<Address, Vec<Digest>>,
    /// By a change's address, the provisioners that it runs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub provisioners: BTreeMap<Address, Provisioners>,
    /// The holds that a rollback places, by where state has each object, with their fingerprints.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub new_holds: BTreeMap<Address, BTreeSet<Digest>>,
    /// It is empty for a first apply that no rollback can undo.
    #[serde(default, skip_serializing_if = "Summary::is_empty")]
    pub summary: Summary,
}

/// A list that only grows, and whose entries are named by an id type of their own.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct List<T>(Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> List<T> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, T> {
        self.0.iter()
    }
}

/// Defines the id of the entries of a [`List`]. It is stored as the entry's position.
macro_rules! list_id {
    ($id:ident of $entry:ident) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub(crate) struct $id(usize);

        impl fmt::Display for $id {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl List<$entry> {
            pub fn add(&mut self, entry: $entry) -> $id {
                self.0.push(entry);
                $id(self.0.len() - 1)
            }

            pub fn with_ids(&self) -> impl Iterator<Item = ($id, &$entry)> {
                (0..).map($id).zip(&self.0)
            }
        }

        impl Index<$id> for List<$entry> {
            type Output = $entry;

            fn index(&self, id: $id) -> &$entry {
                &self.0[id.0]
            }
        }

        impl IndexMut<$id> for List<$entry> {
            fn index_mut(&mut self, id: $id) -> &mut $entry {
                &mut self.0[id.0]
            }
        }
    };
}

list_id!(PutId of Put);
list_id!(RemovalId of Removal);
list_id!(ExpectationId of Expectation);

impl ExpectationId {
    /// Its position, for a list that runs parallel to the expectations.
    pub fn position(self) -> usize {
        self.0
    }
}

/// An object to create or change.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Put {
    pub address: Address,
    pub item: ItemId,
    pub kind: PutKind,
    /// The record as planned, with unknown parts.
    pub record: Arc<Record>,
    /// Where `ignore_changes` put earlier values into the spec.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<Path>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Location>,
    pub expectation: ExpectationId,
    /// The removal of the object that this one replaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<RemovalId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PutKind {
    /// Also the new half of a replacement.
    Create,
    Update,
    /// It exists as it is wanted, and has no record yet.
    Import,
    ImportAndUpdate,
    /// It was applied earlier and has not been seen ready, so it is only waited for.
    Await,
    /// Only the marks that protect it change, in its record.
    Protect,
}

impl PutKind {
    /// Whether the provider is asked to apply the object.
    pub fn is_applied(self) -> bool {
        match self {
            Self::Create | Self::Update | Self::Import | Self::ImportAndUpdate => true,
            Self::Await | Self::Protect => false,
        }
    }
}

/// An object to delete or forget.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Removal {
    pub address: Address,
    pub kind: RemovalKind,
    pub expectation: ExpectationId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RemovalKind {
    Delete,
    Forget,
    /// It is deleted, and then its replacement is created.
    BeforeReplacement,
    /// It is deleted once its replacement is ready.
    AfterReplacement,
}

/// A record that is brought up to date with no effect on its object.
///
/// The plan does not rest on it. If the record has changed by the time of the apply, the refresh is
/// simply dropped.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Refresh {
    pub stored_at: Address,
    /// The [`record_digest`] of the record that the plan saw.
    pub expected: Digest,
    /// `None` for an object that is gone.
    pub record: Option<Arc<Record>>,
}

/// What the plan saw of one object. Apply refuses the plan if it sees something else.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Expectation {
    /// The address that the plan shows.
    pub address: Address,
    pub provider: ProviderAddress,
    /// Where state had its record, and that record's digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<(Address, Digest)>,
    pub live: ReadingDigest,
    /// The plan only uses the object's values. The object may have changed by the time of the
    /// apply, as long as the changes that use it come out the same.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub input_only: bool,
}

impl Expectation {
    /// Where state had the object's record, if it had one.
    pub fn stored_at(&self) -> Option<&Address> {
        self.record.as_ref().map(|(address, _)| address)
    }
}

/// As much of a [`Reading`] as it takes to tell that the object has changed since.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReadingDigest {
    Unread,
    Absent,
    /// With the digest of the watched values.
    Present(Digest),
}

impl ReadingDigest {
    pub fn of(reading: &Reading, vault: &Vault) -> Self {
        match reading {
            Reading::Unread => Self::Unread,
            Reading::Absent => Self::Absent,
            Reading::Present(live) => Self::Present(vault.digest(&vault.seal(live.watched()))),
        }
    }
}

/// A digest of the parts of a record that a change rests on.
///
/// It leaves out bookkeeping such as dependencies, which any other apply may refresh.
pub(crate) fn record_digest(record: &Record) -> Digest {
    let object = &record.object;
    let identity = object.identity.as_ref().map_or("", Identity::as_str);
    let is_tainted = record.status == Status::Tainted;
    let flags = [
        record.prevent_destroy,
        record.guard,
        record.keep,
        is_tainted,
    ];

    let mut hasher = blake3::Hasher::new();
    Value::from(identity).hash_into(&mut hasher);
    object.spec.hash_into(&mut hasher);
    object.watched().hash_into(&mut hasher);
    // A plugin's object has no identity, so these are what tell it from its replacement.
    if record.plugin.is_some() {
        let attributes = &object.attributes;
        let mut paths = attributes.paths_where(&Value::is_withheld);
        paths.push(Path::keys(["id"]));
        for part in paths.iter().filter_map(|path| attributes.at(path)) {
            part.hash_into(&mut hasher);
        }
    }
    hasher.update(&flags.map(u8::from));
    Digest::finish(&hasher)
}

impl Work {
    /// Where state has the records of the objects that are deleted, and not merely forgotten.
    pub fn deleted(&self) -> impl Iterator<Item = &Address> {
        self.removals
            .iter()
            .filter(|removal| removal.kind != RemovalKind::Forget)
            .filter_map(|removal| self.stored_at(removal.expectation))
    }

    /// Whether the object that a put creates is tainted until its provisioners have succeeded.
    pub fn provisions(&self, put: &Put) -> bool {
        let provisioners = self.provisioners.get(&put.address);
        provisioners.is_some_and(|it| !it.on_create.is_empty())
    }

    /// Whether it holds nothing that the first version of saved plans lacks.
    pub fn fits_first_version(&self) -> bool {
        let refreshed = self.refreshes.iter().filter_map(|it| it.record.as_ref());
        let mut records = self.puts.iter().map(|put| &put.record).chain(refreshed);
        self.provisioners.is_empty() && !records.any(|record| record.needs_second_version())
    }

    /// Whether the object at `address` gets its record before the first change.
    pub fn is_imported(&self, address: &Address) -> bool {
        self.imports.iter().any(|(to, _)| to == address)
    }

    /// Where state had the record of an expectation's object, if it had one.
    pub fn stored_at(&self, expectation: ExpectationId) -> Option<&Address> {
        self.expectations[expectation].stored_at()
    }

    /// Where state has each object that is written or removed, or will have it.
    pub fn changed(&self) -> impl Iterator<Item = &Address> {
        let puts = self.puts.iter().map(|put| put.expectation);
        let all = puts.chain(self.removals.iter().map(|it| it.expectation));
        all.map(|id| self.stored_at(id).unwrap_or(&self.expectations[id].address))
    }

    /// Every address that the plan changes, refreshes or rests on, before and after its moves.
    pub fn touched(&self) -> HashSet<&Address> {
        let mut touched = HashSet::new();
        for expectation in self.expectations.iter() {
            touched.insert(&expectation.address);
            if let Some(stored_at) = expectation.stored_at() {
                touched.insert(stored_at);
            }
        }
        touched.extend(self.refreshes.iter().map(|refresh| &refresh.stored_at));
        touched.extend(&self.recovered);
        touched
    }

    /// Whether every id in it is in range, for a configuration with `item_count` items.
    pub fn is_sound(&self, item_count: usize) -> bool {
        let has_expectation = |id: ExpectationId| id.0 < self.expectations.len();
        let has_removal = |id: RemovalId| id.0 < self.removals.len();
        let is_sound_put = |put: &Put| {
            put.item.index() < item_count
                && has_expectation(put.expectation)
                && put.replaces.is_none_or(has_removal)
        };
        let mut items = self
            .pending
            .iter()
            .chain(&self.late_providers)
            .chain(&self.late_ephemerals);
        self.puts.iter().all(is_sound_put)
            && self
                .removals
                .iter()
                .all(|removal| has_expectation(removal.expectation))
            && items.all(|item| item.index() < item_count)
    }

    /// Gives the items their ids in a newly loaded configuration. `None` if it lacks one of them.
    pub fn renumber(&mut self, new_id: impl Fn(ItemId) -> Option<ItemId>) -> Option<()> {
        for put in &mut self.puts.0 {
            put.item = new_id(put.item)?;
        }
        for items in [
            &mut self.pending,
            &mut self.late_providers,
            &mut self.late_ephemerals,
        ] {
            *items = items
                .iter()
                .map(|item| new_id(*item))
                .collect::<Option<_>>()?;
        }
        Some(())
    }
}

//! The names of a state's files. They say enough to plan a read or a clean-up without opening any.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use groundplan_core::Result;

use crate::store::Store;

pub(crate) const SNAPSHOTS: &str = "snapshots";
pub(crate) const JOURNAL: &str = "journal";
pub(crate) const REVISIONS: &str = "revisions";

/// Written as `FOLDER/SERIAL[-since-BASE][-keyGENERATION].json`. Revisions are named so too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SnapshotName {
    pub folder: &'static str,
    pub serial: u64,
    /// Rises when encryption changes, which gives each rewritten snapshot a free name.
    pub generation: u64,
    /// The serial that its changes start from; `None` for a whole state.
    pub base: Option<u64>,
}

impl SnapshotName {
    fn parse(name: &str, folder: &'static str) -> Option<Self> {
        let stem = stem(name, folder)?;
        let (stem, generation) = stem.split_once("-key").unwrap_or((stem, "0"));
        let (serial, base) = match stem.split_once("-since-") {
            Some((serial, base)) => (serial, Some(base.parse().ok()?)),
            None => (stem, None),
        };
        let parsed = Self {
            folder,
            serial: serial.parse().ok()?,
            generation: generation.parse().ok()?,
            base,
        };
        let has_earlier_base = base.is_none_or(|base| base < parsed.serial);
        (has_earlier_base && parsed.to_string() == name).then_some(parsed)
    }
}

impl fmt::Display for SnapshotName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{:010}", self.folder, self.serial)?;
        if let Some(base) = self.base {
            write!(f, "-since-{base:010}")?;
        }
        if self.generation > 0 {
            write!(f, "-key{}", self.generation)?;
        }
        f.write_str(".json")
    }
}

pub(crate) fn segment_name(serial: u64) -> String {
    format!("{JOURNAL}/{serial:010}.json")
}

fn stem<'a>(name: &'a str, folder: &str) -> Option<&'a str> {
    name.strip_prefix(folder)?
        .strip_prefix('/')?
        .strip_suffix(".json")
}

fn segment_serial(name: &str) -> Option<u64> {
    let serial = stem(name, JOURNAL)?.parse().ok()?;
    (segment_name(serial) == name).then_some(serial)
}

/// Whether a name is that of a segment, a snapshot or a revision. Any other file is left alone.
pub(crate) fn is_ours(name: &str) -> bool {
    let is_in = |folder| SnapshotName::parse(name, folder).is_some();
    segment_serial(name).is_some() || is_in(SNAPSHOTS) || is_in(REVISIONS)
}

/// The serials of the segments, rising.
pub(crate) async fn list_segments(store: &dyn Store) -> Result<Vec<u64>> {
    let names = store.list(JOURNAL).await?;
    let mut serials: Vec<u64> = names.iter().filter_map(|it| segment_serial(it)).collect();
    serials.sort_unstable();
    Ok(serials)
}

/// The snapshots in a store, or its revisions.
#[derive(PartialEq)]
pub(crate) struct Catalog {
    /// By rising serial.
    pub names: Vec<SnapshotName>,
    /// The best snapshot of each serial: the one with the newest key, and a whole one if possible.
    by_serial: BTreeMap<u64, SnapshotName>,
}

impl Catalog {
    pub async fn list(store: &dyn Store) -> Result<Self> {
        Self::of(store, SNAPSHOTS).await
    }

    pub async fn of(store: &dyn Store, folder: &'static str) -> Result<Self> {
        let files = store.list(folder).await?;
        let mut names = Vec::from_iter(
            files
                .iter()
                .filter_map(|it| SnapshotName::parse(it, folder)),
        );
        names.sort_unstable_by_key(|name| {
            (name.serial, name.generation, name.base.is_none(), name.base)
        });
        Ok(Self {
            by_serial: names.iter().map(|name| (name.serial, *name)).collect(),
            names,
        })
    }

    pub fn latest_serial(&self) -> Option<u64> {
        self.names.last().map(|name| name.serial)
    }

    pub fn get(&self, serial: u64) -> Option<SnapshotName> {
        self.by_serial.get(&serial).copied()
    }

    /// The files with these serials, and their bases.
    pub fn with_bases(&self, serials: impl Iterator<Item = u64>) -> BTreeSet<SnapshotName> {
        let mut names = BTreeSet::new();
        for serial in serials {
            let mut next = self.get(serial);
            while let Some(name) = next
                && names.insert(name)
            {
                next = name.base.and_then(|base| self.get(base));
            }
        }
        names
    }

    /// The snapshots that make up the state at `serial`, the whole one first.
    ///
    /// The error is the serial of one that is missing.
    pub fn chain(&self, serial: u64) -> Result<Vec<SnapshotName>, u64> {
        let mut chain = Vec::new();
        let mut next = Some(serial);
        while let Some(serial) = next {
            let name = self.get(serial).ok_or(serial)?;
            chain.push(name);
            next = name.base;
        }
        chain.reverse();
        Ok(chain)
    }
}

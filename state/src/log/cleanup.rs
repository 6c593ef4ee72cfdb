//! Deleting the files that neither the state nor its history needs.

use std::collections::BTreeSet;

use groundplan_core::Result;

use super::catalog::{Catalog, SnapshotName, list_segments, segment_name};
use super::envelope::{self, SNAPSHOT_FORMAT};
use super::write::Writer;

impl Writer {
    /// Deletes old segments and snapshots, and moves those that are kept to the present key.
    pub(super) async fn clean_up(&self) -> Result<()> {
        let store = &*self.log.store;
        let latest = self.snapshot.serial;
        let catalog = Catalog::list(store).await?;
        if catalog.latest_serial() != Some(latest) {
            // Another writer has taken over, and only it knows which files are needed.
            return Ok(());
        }
        let needed = self.needed(&catalog);
        let mut garbage = Vec::new();
        for name in catalog.names.iter().filter(|name| name.serial < latest) {
            let is_needed = needed.contains(name);
            if is_needed && name.generation >= self.generation {
                continue;
            }
            if is_needed {
                self.rewrite(name).await?;
            }
            garbage.push(name.to_string());
        }
        for serial in list_segments(store).await? {
            if serial < latest {
                garbage.push(segment_name(serial));
            }
        }
        if garbage.is_empty() {
            Ok(())
        } else {
            store.delete(&garbage).await
        }
    }

    /// The snapshots of the kept runs, of the archives and of the present state, with their bases.
    fn needed(&self, catalog: &Catalog) -> BTreeSet<SnapshotName> {
        let runs = self.snapshot.runs.iter().rev().take(self.log.kept_states);
        let runs = runs.map(|run| run.serial);
        let archives = self.snapshot.archives.iter().map(|archive| archive.serial);
        let mut needed = BTreeSet::new();
        for serial in runs.chain(archives).chain([self.snapshot.serial]) {
            let mut next = catalog.get(serial);
            while let Some(name) = next
                && needed.insert(name)
            {
                next = name.base.and_then(|base| catalog.get(base));
            }
        }
        needed
    }

    /// Copies a snapshot under the present key.
    async fn rewrite(&self, old: &SnapshotName) -> Result<()> {
        let Some(bytes) = self.log.store.read(&old.to_string()).await? else {
            return Ok(());
        };
        let opened = self.log.open(SNAPSHOT_FORMAT, &old.to_string(), &bytes)?;
        let content = opened.content.into_owned();
        let bytes = envelope::seal(
            SNAPSHOT_FORMAT,
            opened.version,
            content,
            self.key.as_deref(),
        )?;
        let new = SnapshotName {
            generation: self.generation,
            ..*old
        };
        self.log.store.create(&new.to_string(), &bytes).await?;
        Ok(())
    }
}

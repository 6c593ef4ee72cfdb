//! Deleting the files that neither the state nor its history needs.

use std::collections::BTreeSet;

use groundplan_core::Result;

use super::catalog::{Catalog, REVISIONS, SnapshotName, list_segments, segment_name};
use super::envelope::{self, REVISION_FORMAT, SNAPSHOT_FORMAT};
use super::write::Writer;

impl Writer {
    /// Deletes old segments, snapshots and revisions, and moves those that are kept to the present
    /// key.
    pub(super) async fn clean_up(&self) -> Result<()> {
        let store = &*self.log.store;
        let latest = self.snapshot.serial;
        let (snapshots, revisions) =
            tokio::try_join!(Catalog::list(store), Catalog::of(store, REVISIONS))?;
        if snapshots.latest_serial() != Some(latest) {
            // Another writer has taken over, and only it knows which files are needed.
            return Ok(());
        }

        let runs = self.snapshot.runs.iter().rev().take(self.log.kept_states);
        let archives = self.snapshot.archives.iter().map(|archive| archive.serial);
        let serials = runs.clone().map(|run| run.serial).chain(archives);
        let mut needed: BTreeSet<SnapshotName> = snapshots.with_bases(serials.chain([latest]));
        // The newest revision is the base of the next, however many runs have come since.
        let numbers = runs.map(|run| run.number).chain(revisions.latest_serial());
        needed.extend(revisions.with_bases(numbers));

        let last_run = self.snapshot.runs.last().map_or(0, |run| run.number);
        let snapshots = snapshots.names.iter().filter(|it| it.serial < latest);
        let revisions = revisions.names.iter().filter(|it| it.serial <= last_run);
        let mut garbage = Vec::new();
        for name in snapshots.chain(revisions) {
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

    /// Copies a snapshot or a revision under the present key.
    async fn rewrite(&self, old: &SnapshotName) -> Result<()> {
        let Some(bytes) = self.log.store.read(&old.to_string()).await? else {
            return Ok(());
        };
        let format = match old.folder {
            REVISIONS => REVISION_FORMAT,
            _ => SNAPSHOT_FORMAT,
        };
        let opened = self.log.open(format, &old.to_string(), &bytes)?;
        let content = opened.content.into_owned();
        let bytes = envelope::seal(format, opened.version, content, self.key.as_deref())?;
        let new = SnapshotName {
            generation: self.generation,
            ..*old
        };
        self.log.store.create(&new.to_string(), &bytes).await?;
        Ok(())
    }
}

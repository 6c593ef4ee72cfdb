//! The files that hold what each apply was made from.
//!
//! They are named like snapshots, by the number of their run. The content is cut where its own
//! bytes say, so an edit changes only the pieces around it. A file lists all its pieces, and holds
//! those that its base does not list.

use std::collections::{BTreeMap, BTreeSet};

use fastcdc::v2020::FastCDC;
use groundplan_core::{Digest, PlanId, Result};
use groundplan_io::json;
use serde::{Deserialize, Serialize};

use super::Log;
use super::catalog::{Catalog, REVISIONS, SnapshotName};
use super::envelope::{self, REVISION_FORMAT};
use super::write::Writer;
use crate::history::Revision;
use crate::run::Run;
use crate::state::KEPT_RUNS;
use crate::store::claim;

/// The least, the usual and the largest size of a piece.
const PIECE_BYTES: [usize; 3] = [4 << 10, 16 << 10, 32 << 10];

#[derive(Serialize, Deserialize)]
struct RevisionFile {
    /// A run's number is used again after files were moved out by hand, and its plan's id is not.
    plan_id: Option<PlanId>,
    summary: serde_json::Value,
    pieces: Vec<Digest>,
    texts: BTreeMap<Digest, String>,
}

fn pieces_of(content: &str) -> Vec<&str> {
    let [least, usual, largest] = PIECE_BYTES;
    let mut pieces = Vec::new();
    let mut start = 0;
    for chunk in FastCDC::new(content.as_bytes(), least, usual, largest) {
        let end = content.floor_char_boundary(chunk.offset + chunk.length);
        pieces.push(&content[start..end]);
        start = end;
    }
    pieces
}

impl Writer {
    /// Stores the revision of the last run. Only that run's writer has its number.
    pub async fn keep_revision(&self, revision: Revision) -> Result<()> {
        let Some(run) = self.state.runs.last() else {
            return Ok(());
        };
        let store = &*self.log.store;
        let catalog = Catalog::of(store, REVISIONS).await?;
        let stale = catalog.names.iter().filter(|it| it.serial >= run.number);
        let stale: Vec<String> = stale.map(SnapshotName::to_string).collect();
        if !stale.is_empty() {
            store.delete(&stale).await?;
        }

        let previous = catalog.names.iter().rfind(|it| it.serial < run.number);
        let (base, base_pieces) = self.base_among(&catalog, previous).await.unzip();
        let content = match (revision.content, previous) {
            (None, Some(previous)) => self.log.assemble(&catalog, previous.serial).await?,
            (content, _) => content.unwrap_or_default(),
        };

        let mut file = RevisionFile {
            plan_id: run.start.plan_id.clone(),
            summary: revision.summary,
            pieces: Vec::new(),
            texts: BTreeMap::new(),
        };
        for text in pieces_of(&content) {
            let piece = Digest::of(text.as_bytes());
            file.pieces.push(piece);
            if !base_pieces.as_ref().is_some_and(|it| it.contains(&piece)) {
                file.texts.insert(piece, text.to_owned());
            }
        }
        let shares_pieces = file.pieces.iter().any(|it| !file.texts.contains_key(it));
        let name = SnapshotName {
            folder: REVISIONS,
            serial: run.number,
            generation: self.generation,
            base: base.filter(|_| shares_pieces),
        };
        let content = envelope::to_json(&file, false)?;
        let bytes = envelope::seal(REVISION_FORMAT, 1, content, self.key.as_deref())?;
        claim(store, &name.to_string(), &bytes).await.map(drop)
    }

    /// The number and the pieces of `previous`, unless it is damaged or its chain is long enough.
    async fn base_among(
        &self,
        catalog: &Catalog,
        previous: Option<&SnapshotName>,
    ) -> Option<(u64, BTreeSet<Digest>)> {
        let previous = previous?;
        if catalog.chain(previous.serial).ok()?.len() >= self.log.kept_states.min(KEPT_RUNS) {
            return None;
        }
        let file = self.log.revision_file(previous).await.ok()?;
        Some((previous.serial, file.pieces.into_iter().collect()))
    }
}

impl Log {
    pub async fn revision_summary(&self, run: &Run) -> Result<Option<serde_json::Value>> {
        let catalog = Catalog::of(&*self.store, REVISIONS).await?;
        let file = self.revision_of(&catalog, run).await?;
        Ok(file.map(|file| file.summary))
    }

    pub async fn revision_content(&self, run: &Run) -> Result<Option<String>> {
        let catalog = Catalog::of(&*self.store, REVISIONS).await?;
        match self.revision_of(&catalog, run).await? {
            Some(file) if !file.pieces.is_empty() => {
                self.assemble(&catalog, run.number).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    async fn revision_of(&self, catalog: &Catalog, run: &Run) -> Result<Option<RevisionFile>> {
        let Some(name) = catalog.get(run.number) else {
            return Ok(None);
        };
        let file = self.revision_file(&name).await?;
        Ok(Some(file).filter(|file| file.plan_id == run.start.plan_id))
    }

    /// The content of the revision with this number, from its file and those of its bases.
    async fn assemble(&self, catalog: &Catalog, number: u64) -> Result<String> {
        let lost =
            |number: u64| self.lost_revision(&format!("{REVISIONS}/{number:010}"), "is missing");
        let chain = catalog.chain(number).map_err(lost)?;
        let reads: Vec<_> = chain.iter().map(|name| self.revision_file(name)).collect();
        let mut pieces = Vec::new();
        let mut texts = BTreeMap::new();
        for file in futures::future::try_join_all(reads).await? {
            texts.extend(file.texts);
            pieces = file.pieces;
        }
        let content = pieces.iter().map(|it| texts.get(it).map(String::as_str));
        content.collect::<Option<String>>().ok_or_else(|| {
            self.lost_revision(&format!("{REVISIONS}/{number:010}"), "is incomplete")
        })
    }

    async fn revision_file(&self, name: &SnapshotName) -> Result<RevisionFile> {
        let name = name.to_string();
        let bytes = self.store.read(&name).await?;
        let bytes = bytes.ok_or_else(|| self.lost_revision(&name, "is missing"))?;
        let opened = self.open(REVISION_FORMAT, &name, &bytes)?;
        json::parse(&opened.content).map_err(|reason| self.damaged(&name, &reason))
    }
}

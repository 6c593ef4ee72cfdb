//! Saved plans on disk.

use std::io::{self, Write};
use std::path::Path;

use groundplan_core::{Code, Diagnostic, Result};
use groundplan_state::Encryption;

use super::checkout::git_commit;
use super::{Operator, Stack, StateView};
use crate::sealing::secrets_to_save;
use crate::{Project, Proposal, SavedPlan};

impl Stack {
    /// Saves a plan at `path`, encrypted if the backend's state is.
    pub async fn save_plan(
        &self,
        path: &str,
        project: &Project,
        proposal: &Proposal,
        view: &StateView,
        operator: &dyn Operator,
    ) -> Result<()> {
        let bytes = self.plan_file(project, proposal, view, operator).await?;
        self.write_plan_file(path, &bytes)
    }

    /// The content of a plan's file.
    pub(super) async fn plan_file(
        &self,
        project: &Project,
        proposal: &Proposal,
        view: &StateView,
        operator: &dyn Operator,
    ) -> Result<Vec<u8>> {
        let StateView { backend, state, .. } = view;
        if !secrets_to_save(&proposal.work, &proposal.vault).is_empty() {
            self.prepare_key(project, proposal, state, backend, operator)?;
        }
        let commit = match &proposal.plan.rollback {
            Some(rollback) => rollback.commit.clone(),
            None => git_commit(&self.workspace).await,
        };
        let mut bytes = project.save(proposal, commit)?;
        if let Some(encryption) = backend.encryption() {
            bytes = encryption.encrypt(&bytes)?;
        }
        Ok(bytes)
    }

    pub(super) fn write_plan_file(&self, path: &str, bytes: &[u8]) -> Result<()> {
        replace_file(&self.disk().resolve(path), bytes).map_err(|error| {
            let detail = format!("{path}: {}.", error.kind());
            Diagnostic::error(Code::FileError, "Cannot save the plan", detail).into()
        })
    }

    /// Reads what [`Stack::save_plan`] wrote.
    pub fn read_plan(&self, path: &str) -> Result<SavedPlan> {
        self.parse_plan(path, self.read_plan_file(path)?)
    }

    pub(super) fn read_plan_file(&self, path: &str) -> Result<Vec<u8>> {
        std::fs::read(self.disk().resolve(path)).map_err(|error| {
            let detail = format!("{path}: {error}. `groundplan plan -out=FILE` saves one.");
            Diagnostic::error(Code::FileError, "Cannot read the plan", detail).into()
        })
    }

    /// `path` is the file's, for errors.
    pub(super) fn parse_plan(&self, path: &str, mut bytes: Vec<u8>) -> Result<SavedPlan> {
        if Encryption::is_encrypted(&bytes) {
            bytes = Encryption::decrypt(&bytes, &self.workspace)?;
        }
        SavedPlan::parse(path, &bytes)
    }
}

/// Replaces the file whole, with one that only its owner can read.
fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Renaming over a device or a pipe, such as /dev/null, would remove it.
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return std::fs::write(path, bytes);
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().ok_or(io::ErrorKind::NotFound)?)?;
    file.write_all(bytes)?;
    // Some file systems report a full disk only here.
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}

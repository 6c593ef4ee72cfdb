//! Chooses the key that seals the secrets of plugins' objects.

use std::path::Path;

use groundplan_core::{Code, Diagnostic, Result};
use groundplan_state::{Backend, KeyHolder, State};

use super::Stack;
use super::checkout::is_ci;
use super::operator::Operator;
use crate::sealing::needs_key;
use crate::{Project, Proposal};

impl Stack {
    /// Fails if applying the plan would need a key that is missing and cannot be made here.
    pub fn check_key(&self, proposal: &Proposal, state: &State, backend: &Backend) -> Result<()> {
        if state.count_sealed() == 0 && needs_key(&proposal.work, state, &proposal.vault) {
            self.key_holder(backend)?;
        }
        Ok(())
    }

    /// Gives `project` the key to apply the plan with, if it needs one.
    ///
    /// That is the key of the state's sealed records. The first of those gets a new one.
    pub fn prepare_key(
        &self,
        project: &Project,
        proposal: &Proposal,
        state: &State,
        backend: &Backend,
        operator: &dyn Operator,
    ) -> Result<()> {
        let keyring = project.keyring();
        if keyring.use_key_of(state)? || !needs_key(&proposal.work, state, &proposal.vault) {
            return Ok(());
        }
        if let Some(path) = keyring.use_new_key(&self.key_holder(backend)?)? {
            operator.warn(&[key_was_made(&path).scrubbed(&self.workspace.redactor)]);
        }
        Ok(())
    }

    pub(super) fn key_holder(&self, backend: &Backend) -> Result<KeyHolder> {
        let why_not_own = if is_ci(&self.workspace.environment) {
            Some("this runs in CI, and the key would be lost with the machine")
        } else if backend.is_local() {
            None
        } else {
            Some("the state is remote, and all who use it need the same key")
        };
        KeyHolder::find(backend.encryption(), why_not_own, &self.workspace)
    }
}

fn key_was_made(path: &Path) -> Diagnostic {
    let detail = format!(
        "The secrets of plugins' objects are stored encrypted, and Groundplan has made a key for \
         that in {}. Back this file up, apart from the state. Without it, a state that holds such \
         secrets cannot be planned. On another machine, name it in GROUNDPLAN_AGE_KEY_FILE.",
        path.display()
    );
    Diagnostic::warning(Code::StateAtRisk, "Back up your new sealing key", detail)
}

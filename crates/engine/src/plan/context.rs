//! What every part of a plan is given.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use groundplan_core::Address;
use groundplan_state::State;
use jiff::Timestamp;

use super::options::PlanOptions;
use super::rollback::RollbackTarget;
use crate::project::Project;
use crate::sessions::Sessions;
use crate::vault::Vault;

/// The inputs and the services of one plan. Clones share the vault and the sessions.
#[derive(Clone)]
pub(super) struct PlanContext<'a> {
    pub project: &'a Project,
    pub options: &'a PlanOptions,
    pub started: Timestamp,
    pub vault: Vault,
    pub sessions: Sessions,
    pub casualties: Arc<Casualties>,
}

/// The objects that earlier attempts at a plan have found to go with others.
#[derive(Clone, Default)]
pub(super) struct Casualties {
    /// They go with something that someone else has deleted.
    pub vanishing: HashSet<Address>,
    /// Each goes with the replaced object that it is paired with.
    pub replaced: HashMap<Address, Address>,
}

impl<'a> PlanContext<'a> {
    pub fn new(project: &'a Project, state: &State, options: &'a PlanOptions) -> Self {
        let workspace = project.workspace();
        Self {
            project,
            options,
            started: workspace.clock.now(),
            vault: Vault::new(state.secret_key, &workspace.redactor),
            sessions: Sessions::new(project).after(options.upstream.clone()),
            casualties: Arc::default(),
        }
    }

    pub fn rollback(&self) -> Option<&'a RollbackTarget> {
        self.options.rollback.as_deref()
    }
}

//! The plan file: the plan, its work and the configuration behind them, with every secret cut out.
//!
//! The types here are stored as they are, so their serialized names must not change.

mod envelope;
mod files;
mod revision;
mod variables;

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use groundplan_config::{Config, Item, ItemId, Load, SavedSources, Settings};
use groundplan_core::{Code, Diagnostic, Files, NoteKind, Result};
use groundplan_io::json;
use groundplan_io::sealing::Sealed;
use groundplan_model::{Plan, PlanMode};
use groundplan_sdk::Pin;
use groundplan_state::State;
use serde::{Deserialize, Serialize};

pub(crate) use envelope::{open_as, wrap_as};
use files::SavedFiles;
pub(crate) use revision::Revision;
use variables::SavedVariables;

use crate::project::Project;
use crate::proposal::{Proposal, check_belongs};
use crate::providers::Providers;
use crate::sealing::secrets_to_save;
use crate::vault::Vault;
use crate::work::Work;

/// The content of a plan file. It can be shown as it is, and applied once it is restored.
#[derive(Serialize, Deserialize)]
pub struct SavedPlan {
    pub plan: Plan,
    /// The Git commit of the configuration. The checkout that applies the plan may be at another.
    pub commit: Option<String>,
    work: Work,
    sources: SavedSources,
    /// The names of the configuration's items, in the order of the ids that the work uses.
    items: Vec<String>,
    variables: SavedVariables,
    files: SavedFiles,
    /// The key of the secrets' digests, when there was no state to hold one.
    secret_key: Option<String>,
    /// The builds that its apply has to use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) plugins: Vec<Pin>,
    /// The secrets that plugins gave to the plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sealed: Option<Sealed>,
    /// What its apply leaves in the state for a rollback. A rollback's own is loaded from this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    revision: Option<Revision>,
}

impl Project {
    /// What a plan is made from. A destroy and a refresh may lack variables, so they have none.
    pub(crate) fn revision_of(&self, proposal: &Proposal) -> Option<Revision> {
        if proposal.is_restored || proposal.plan.rollback.is_some() {
            return self.revision.clone();
        }
        (proposal.plan.mode == PlanMode::Normal).then(|| Revision::new(self, proposal))
    }

    /// The content of a plan file for `proposal`, which [`SavedPlan::parse`] reads.
    pub fn save(&self, proposal: &Proposal, commit: Option<String>) -> Result<Vec<u8>> {
        let vault = &proposal.vault;
        let secrets = self.config.find_secrets(&proposal.secret_arguments);
        let item_names = self.config.items.iter().map(|item| item.name.clone());
        let has_state = proposal.plan.base.lineage.is_some();
        let of_plugins = secrets_to_save(&proposal.work, vault);
        let sealed = (!of_plugins.is_empty()).then(|| self.keyring().seal_secrets(&of_plugins));
        let secret_key = (!has_state).then(|| hex::encode(vault.key()));
        let revision = self.revision_of(proposal);
        let revision = revision.map(|it| it.with_own_key(secret_key.clone()));
        let mut saved = SavedPlan {
            plan: proposal.plan.clone(),
            commit,
            work: proposal.work.clone(),
            sources: self.config.save(&secrets, &|text| vault.digest_bytes(text)),
            items: item_names.collect(),
            variables: SavedVariables::new(&self.inputs, &secrets, vault),
            files: SavedFiles::new(self, proposal, &secrets),
            secret_key,
            plugins: self.providers().pins().to_vec(),
            sealed: sealed.transpose()?,
            revision,
        };
        if saved.plan.rollback.is_some() {
            saved.variables = SavedVariables::default();
            saved.files = SavedFiles::default();
        }
        let mut items = self.config.items.iter();
        let fits_first_version = saved.plugins.is_empty()
            && !items.any(Item::is_ephemeral)
            && saved.work.fits_first_version()
            && saved.sources.fits_first_version();
        let plan = &saved.plan;
        let needs_third_version = plan.rollback.is_some()
            || !plan.holds.is_empty()
            || plan.policy.is_some()
            || plan
                .changes
                .iter()
                .flat_map(|it| &it.notes)
                .any(|it| matches!(it.kind, NoteKind::Rollout | NoteKind::Replacement))
            || !plan.rolls_back_on_failure.is_empty();
        let version = match (needs_third_version, fits_first_version) {
            (true, _) => 3,
            (false, false) => 2,
            (false, true) => 1,
        };
        envelope::wrap(&saved, version).map_err(|error| {
            let detail = format!("Encoding it failed: {error}.");
            Diagnostic::error(Code::FileError, "Cannot save the plan", detail).into()
        })
    }
}

impl SavedPlan {
    /// Reads what [`Project::save`] made. `name` is the file's, for errors.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        match json::parse::<Self>(envelope::open(name, bytes)?) {
            Ok(saved) if saved.work.is_sound(saved.items.len()) => Ok(saved),
            _ => Err(envelope::damaged(name).into()),
        }
    }

    /// The saved backend and encryption settings, with the credentials that `load` finds.
    pub(crate) fn settings(&self, load: &Load) -> Result<Settings> {
        // The state may have moved since the apply that a rollback returns to.
        if self.plan.rollback.is_some() {
            return groundplan_config::load_settings(load);
        }
        self.sources.settings(&Load {
            workspace_name: &self.plan.base.workspace,
            ..*load
        })
    }

    /// `state`, with the key that this plan's secrets are sealed with.
    pub fn with_its_key(&self, mut state: State) -> Result<State> {
        state.secret_key = self.key(&state)?;
        Ok(state)
    }

    /// Loads the saved configuration, ready to be applied to `state`.
    ///
    /// Only secrets come from `files`, and from the flags and the environment that `load` has.
    pub(crate) fn restore(
        mut self,
        load: &Load,
        providers: Providers,
        state: &State,
        files: Arc<dyn Files>,
    ) -> Result<(Project, Proposal)> {
        let workspace = load.workspace;
        check_belongs(&self.plan, state)?;
        let vault = Vault::new(self.key(state)?, &workspace.redactor);
        for put in self.work.puts.iter() {
            let identity = put.record.object.identity.as_ref();
            workspace.redactor.publish(&put.address, identity);
        }
        let workspace_name = self.plan.base.workspace.clone();
        let load = Load {
            workspace_name: &workspace_name,
            ..*load
        };
        let project = match self.revision.take_if(|_| self.plan.rollback.is_some()) {
            Some(revision) => revision.load(&load, providers, state, files)?,
            None => self.load(&load, providers, state, files, &vault)?,
        };
        // Other programs read a module's files from disk, and not from the plan.
        if !self.plugins.is_empty() || !self.work.provisioners.is_empty() {
            self.sources.fetch_modules(&load)?;
        }
        self.renumber_items(&project.config)?;
        if let Some(sealed) = &self.sealed {
            let subject = "A part of the saved plan";
            vault.learn_stored(project.keyring().open_secrets(sealed, subject)?);
        }
        let proposal = Proposal {
            plan: self.plan,
            work: self.work,
            vault,
            secret_arguments: Vec::new(),
            unvetted_arguments: Vec::new(),
            evaluated: Default::default(),
            is_restored: true,
        };
        Ok((project, proposal))
    }

    fn load(
        &mut self,
        load: &Load,
        providers: Providers,
        state: &State,
        files: Arc<dyn Files>,
        vault: &Vault,
    ) -> Result<Project> {
        let with_plugins = Load {
            schemas: &providers.schemas(),
            ..*load
        };
        let config = self
            .sources
            .load(&with_plugins, &|text| vault.digest_bytes(text))?;
        let environment = &load.workspace.environment;
        let variables = mem::take(&mut self.variables);
        let inputs = variables.restore(&config, &*files, environment, load.assignments, vault)?;
        let files = mem::take(&mut self.files).restore(files, vault);
        let mut project = Project::new(load.workspace, providers, files, config);
        project.inputs = inputs;
        project.follow_records(state);
        project.revision = self.revision.take();
        Ok(project)
    }

    /// The key of the digests in the plan.
    fn key(&self, state: &State) -> Result<[u8; 32], Diagnostic> {
        let Some(own) = &self.secret_key else {
            return Ok(state.secret_key);
        };
        hex::FromHex::from_hex(own).map_err(|_| {
            let detail = "Its key is malformed. Make a new plan.";
            Diagnostic::error(Code::DamagedPlan, "Damaged plan file", detail)
        })
    }

    /// Matches the work's items to those of `config` by name, since their order may differ.
    fn renumber_items(&mut self, config: &Config) -> Result<(), Diagnostic> {
        let mut ids: HashMap<&str, ItemId> = HashMap::new();
        for (id, item) in config.items.enumerated() {
            ids.insert(&item.name, id);
        }
        let new_id = |saved: ItemId| ids.get(self.items[saved.index()].as_str()).copied();
        self.work.renumber(new_id).ok_or_else(|| {
            let detail = "Its configuration no longer loads as it did. Make a new plan.";
            Diagnostic::error(Code::StalePlan, "Cannot apply this plan", detail)
        })
    }
}

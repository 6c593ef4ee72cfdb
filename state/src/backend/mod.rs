//! One state in the place where it is kept: reading it, and locking it to write.

mod arguments;
mod driver;
mod http;
mod kinds;
mod kubernetes;
mod local;
mod manage;
mod names;
mod options;
mod pg;
mod place;
mod s3;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use driver::{ApiServerOf, BareStore, Driver};
use groundplan_core::{Code, Diagnostic, Identity, Result, Value};
use groundplan_io::Workspace;
pub(crate) use kinds::is_credential;
pub use kinds::{backend_schemas, check_backend_kind, credential_arguments};
pub use names::DEFAULT_WORKSPACE;
use names::check_workspace_name;
pub use options::{BackendOptions, Remembered};
pub use place::without_dots;
pub use s3::read_s3_object;

use crate::encryption::Encryption;
use crate::history::History;
use crate::ids::LockId;
use crate::lock::{Hold, Lock, LockInfo, LockRequest};
use crate::locked::Locked;
use crate::log::{Log, Writer};
use crate::record::Output;
use crate::run::Phase;
use crate::sealing::KeyHolder;
use crate::state::State;
use crate::store::Store;
use crate::terraform;

/// What taking the lock does about the state's encryption.
#[derive(Clone, Copy)]
enum Rekey {
    /// Brings it in line with the `encryption` block.
    AsConfigured,
    /// Fails if the state is encrypted. There is no `encryption` block, which is more likely a
    /// mistake than a wish to store the state in clear.
    RefuseEncrypted,
    /// Leaves a stored state as it is.
    Never,
}

/// One state of one backend. Terraform calls each of a backend's named states a workspace.
#[derive(Clone)]
pub struct Backend {
    kind: String,
    /// The arguments that it was opened with.
    config: Value,
    driver: Arc<dyn Driver>,
    workspace_name: String,
    log: Log,
    encryption: Option<Encryption>,
    rekey: Rekey,
    is_taking_over: bool,
}

/// A state as read without the lock.
pub struct View {
    pub state: State,
    pub holder: Option<LockInfo>,
}

impl Backend {
    /// Checks the settings. It reads no state and writes nothing.
    pub async fn open(options: BackendOptions) -> Result<Backend> {
        let BackendOptions {
            kind,
            config,
            workspace_name,
            encryption,
            workspace,
        } = options;
        check_workspace_name(&workspace_name)?;
        let driver = kinds::open(&kind, &config, &workspace).await?;
        driver.check_workspace(&workspace_name)?;
        let backend = Self {
            kind,
            config,
            ..Self::new(driver, &workspace_name, &workspace)
        };
        backend.with_encryption(encryption.as_ref())
    }

    /// `settings` is the body of the `encryption` block, if there is one.
    pub(crate) fn with_encryption(mut self, settings: Option<&Value>) -> Result<Backend> {
        match settings {
            Some(settings) => {
                self.encryption =
                    Encryption::from_settings(settings, &self.log.workspace.redactor)?;
                self.rekey = Rekey::AsConfigured;
            }
            None => self.rekey = Rekey::RefuseEncrypted,
        }
        Ok(self)
    }

    /// A backend with no lock: each call of `lock` succeeds at once, and shuts earlier holders out.
    pub fn with_store(store: Arc<dyn Store>, workspace: &Workspace) -> Backend {
        Self::new(Arc::new(BareStore(store)), DEFAULT_WORKSPACE, workspace)
    }

    fn new(driver: Arc<dyn Driver>, workspace_name: &str, workspace: &Workspace) -> Backend {
        Self {
            kind: String::new(),
            config: Value::NULL,
            log: log_of(&*driver, workspace_name, workspace),
            driver,
            workspace_name: workspace_name.to_owned(),
            encryption: None,
            rekey: Rekey::Never,
            is_taking_over: false,
        }
    }

    /// Another of the same backend's named states.
    pub fn in_workspace(&self, workspace_name: &str) -> Result<Backend> {
        check_workspace_name(workspace_name)?;
        self.driver.check_workspace(workspace_name)?;
        Ok(Self {
            workspace_name: workspace_name.to_owned(),
            log: log_of(&*self.driver, workspace_name, &self.log.workspace),
            ..self.clone()
        })
    }

    /// Leaves a stored state's encryption as it is, since a saved plan's settings may be out of
    /// date.
    #[must_use]
    pub fn keeping_encryption(self) -> Backend {
        Self {
            rekey: Rekey::Never,
            ..self
        }
    }

    /// Accepts that Terraform's state is in the same place, for the import that takes it over.
    #[must_use]
    pub fn taking_over(self) -> Backend {
        Self {
            is_taking_over: true,
            ..self
        }
    }

    pub fn is_taking_over(&self) -> bool {
        self.is_taking_over
    }

    /// Where Terraform keeps its state for this configuration, and that state, if there is one.
    pub async fn terraform_state(&self) -> Result<Option<(String, Vec<u8>)>> {
        self.driver.terraform_state(&self.workspace_name).await
    }

    /// This backend as a working directory remembers it. `overrides` are part of its arguments
    /// already.
    pub fn to_remember(&self, overrides: Value) -> Remembered {
        Remembered {
            kind: self.kind.clone(),
            config: self.config.clone(),
            overrides,
            location: self.driver.location(DEFAULT_WORKSPACE),
        }
    }

    /// Where the state is, for messages and for comparing with a remembered backend.
    pub fn location(&self) -> String {
        self.log.location.clone()
    }

    pub fn is_local(&self) -> bool {
        self.driver.is_local()
    }

    pub fn workspace_name(&self) -> &str {
        &self.workspace_name
    }

    /// The configured recipients, unless encryption is off.
    pub fn encryption(&self) -> Option<&Encryption> {
        self.encryption.as_ref()
    }

    /// The identities of the objects that hold this state, which no plan may delete.
    ///
    /// `api_server_of` gives the URL of a record's API server, if the record is a Kubernetes
    /// cluster.
    pub async fn home(
        &self,
        state: &State,
        api_server_of: ApiServerOf<'_>,
    ) -> Result<Vec<Identity>> {
        self.driver.home(state, api_server_of).await
    }

    /// The names of the backend's workspaces, always with the default one.
    pub async fn workspaces(&self) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::from_iter(self.driver.workspaces().await?);
        names.retain(|name| check_workspace_name(name).is_ok());
        names.insert(DEFAULT_WORKSPACE.to_owned());
        Ok(names)
    }

    /// Reads the state, and who holds its lock. It takes no lock and writes nothing.
    pub async fn read(&self) -> Result<View> {
        let (mut holder, state) = tokio::join!(self.holder(), self.log.state());
        let mut state = state?;
        self.check_usable(&state).await?;
        if let Some(run) = state.open_run()
            && holder.is_none()
        {
            // A run that is open with no holder has died, unless it started after the first look.
            holder = self.holder().await;
            if holder.is_none() {
                run.phase = Phase::Interrupted;
            }
        }
        Ok(View { state, holder })
    }

    /// The state at an earlier serial, if it is still kept.
    pub async fn read_serial(&self, serial: u64) -> Result<Option<State>> {
        self.log.load_serial(serial).await
    }

    pub fn history(&self) -> History {
        History(self.log.clone())
    }

    /// The outputs of our state, or else of Terraform's in the same place.
    pub async fn read_outputs(&self) -> Result<Option<BTreeMap<String, Output>>> {
        let state = self.log.state().await?;
        if state.created.is_some() {
            self.check_usable(&state).await?;
            return Ok(Some(state.outputs));
        }
        match self.terraform_state().await? {
            Some((location, bytes)) => terraform::outputs(&location, &bytes).map(Some),
            None => Ok(None),
        }
    }

    /// Takes the lock, and loads the state for writing.
    pub async fn lock(&self, request: LockRequest<'_>) -> Result<Locked> {
        let hold = self.acquire(request).await?;
        match self.start_writing().await {
            Ok(writer) => Ok(Locked::new(writer, hold)),
            Err(error) => {
                hold.release().await.ok();
                Err(error)
            }
        }
    }

    /// Takes the lock away from the holder with this id.
    pub async fn force_unlock(&self, id: &LockId) -> Result<()> {
        self.state_lock().force_unlock(id).await
    }

    fn state_lock(&self) -> Box<dyn Lock> {
        self.driver.lock(&self.workspace_name)
    }

    async fn acquire(&self, request: LockRequest<'_>) -> Result<Arc<dyn Hold>> {
        let lock = self.state_lock();
        lock.acquire(request, &self.log.workspace).await
    }

    /// A failure is no error here, since a reader may have no right to see the lock.
    async fn holder(&self) -> Option<LockInfo> {
        self.state_lock().holder().await.unwrap_or_else(|error| {
            tracing::debug!("cannot tell who holds the lock: {}", error.unmasked_text());
            None
        })
    }

    async fn start_writing(&self) -> Result<Writer> {
        let mut writer = Writer::take_over(&self.log).await?;
        self.check_usable(&writer.state).await?;
        match self.rekey {
            Rekey::Never if writer.state.created.is_some() => {}
            Rekey::RefuseEncrypted if writer.is_encrypted() => {
                let detail = format!(
                    "The state at {} is encrypted, and the configuration has no encryption block. \
                     Put the block back. To store the state in clear, write `groundplan {{ \
                     encryption {{ recipients = [] }} }}`.",
                    self.log.location
                );
                let summary = "Missing encryption settings";
                return Err(Diagnostic::error(Code::InvalidEncryption, summary, detail).into());
            }
            _ => {
                writer.encrypt_for(self.encryption.as_ref()).await?;
                self.seal_for_recipients(&mut writer).await?;
            }
        }
        Ok(writer)
    }

    /// Lets all who can read an encrypted state open its sealed secrets, and nobody else.
    async fn seal_for_recipients(&self, writer: &mut Writer) -> Result<()> {
        let Some(encryption) = &self.encryption else {
            return Ok(());
        };
        if !writer.state.is_sealed_for_others(encryption) {
            return Ok(());
        }
        let holder = KeyHolder::of_encryption(encryption);
        match writer.state.entries_to_rekey(&holder, &self.log.workspace) {
            Ok(entries) => writer.append(entries).await,
            // A plan reports the missing key. `state rm` has to work without it.
            Err(_) => Ok(()),
        }
    }

    /// Refuses a state that has been migrated away, and an absent one where Terraform has its own.
    /// A plan from either would create what exists already.
    async fn check_usable(&self, state: &State) -> Result<()> {
        if let Some(destination) = &state.migrated_to {
            let detail = format!(
                "The state at {} was migrated to {destination}, and what is left here is only a \
                 backup. Update the backend block to the new place.",
                self.log.location
            );
            let summary = "The state has moved";
            return Err(Diagnostic::error(Code::BackendChanged, summary, detail).into());
        }
        if state.created.is_none() {
            self.driver.check_room().await?;
        }
        if state.created.is_none() && !self.is_taking_over {
            self.refuse_terraform_state().await?;
        }
        Ok(())
    }

    /// Fails if Terraform tracks objects in this place.
    pub async fn refuse_terraform_state(&self) -> Result<()> {
        let found = self.terraform_state().await?;
        let Some((location, _)) = found.filter(|(_, bytes)| terraform::tracks_objects(bytes))
        else {
            return Ok(());
        };
        let detail = format!(
            "{location} holds a Terraform or OpenTofu state, and Groundplan has none here, so a \
             plan would create everything a second time. Run `groundplan import terraform` to \
             take it over, or give Groundplan a directory or a backend key of its own."
        );
        let summary = "This state belongs to Terraform";
        Err(Diagnostic::error(Code::TerraformState, summary, detail).into())
    }
}

fn log_of(driver: &dyn Driver, workspace_name: &str, workspace: &Workspace) -> Log {
    let store = driver.store(workspace_name);
    let location = driver.location(workspace_name);
    let mut log = Log::new(store, location, driver.is_local(), workspace.clone());
    log.kept_states = driver.kept_states();
    log
}

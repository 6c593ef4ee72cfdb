//! A root module with its state: opening the backend, locking, planning, approving and applying.
//!
//! Everything here takes its directory and environment from a [`Workspace`], and reaches a person
//! only through an [`Operator`]. One process can therefore work on several stacks at once.
//!
//! To plan, call [`Stack::load_with_inputs`], [`Stack::read_for`] and [`Stack::plan`]. To apply, call
//! [`Stack::prepare`] or [`Stack::prepare_saved`], and then [`Stack::apply`].

mod applying;
mod approval;
mod backends;
mod checkout;
mod drift;
mod gates;
mod holding;
mod keys;
mod loading;
mod locking;
mod moving;
mod on_failure;
mod operator;
mod plan_file;
mod planning;
mod policies;
mod rollback;
mod several;
mod testing;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use applying::{Applied, ApplySettings, PreparedApply};
pub use approval::{Approval, check_answer, check_digest};
pub use backends::Backends;
pub use checkout::is_ci;
pub use gates::{Gate, check_gates};
use groundplan_config::testing::TestSetup;
use groundplan_config::{Assignment, Fetcher, Inputs, Load, Settings};
use groundplan_core::{Files, Result};
use groundplan_io::Workspace;
use groundplan_sdk::PluginHost;
use groundplan_state::Backend;
pub use holding::Fingerprints;
pub use loading::PartlyLoaded;
pub use operator::{Confirmation, EventSink, Operator, Unattended};
pub use planning::StateView;
pub use policies::Judge;
pub use several::{
    Member, Opener, Operators, PlannedStacks, SavedStacks, StackAddress, StackResult, Stacks,
    about_stack,
};
pub use testing::{FileReport, RunReport, Tests};

use crate::leases::OpenLeases;
use crate::{Disk, Project, Providers};

/// The root module in a workspace's directory, with the state that its backend holds.
///
/// Making one reads nothing.
#[derive(Clone)]
pub struct Stack {
    workspace: Workspace,
    /// Those that are built in.
    providers: Providers,
    plugins: Option<Arc<dyn PluginHost>>,
    open_leases: OpenLeases,
    fetcher: Option<Arc<dyn Fetcher>>,
    judge: Option<Arc<dyn Judge>>,
    /// The `-var` and `-var-file` flags.
    assignments: Vec<Assignment>,
    /// Set while it loads the configuration for one run of a test.
    test: Option<Arc<TestSetup>>,
}

impl Stack {
    /// Providers keep files and connections for one workspace, so each stack needs its own.
    pub fn new(workspace: Workspace, providers: Providers) -> Self {
        Self {
            workspace,
            providers,
            plugins: None,
            open_leases: OpenLeases::default(),
            fetcher: None,
            judge: None,
            assignments: Vec::new(),
            test: None,
        }
    }

    /// Lets its configuration call modules that are somewhere else.
    #[must_use]
    pub fn with_fetcher(self, fetcher: impl Fetcher + 'static) -> Self {
        Self {
            fetcher: Some(Arc::new(fetcher)),
            ..self
        }
    }

    /// Gives values to variables, as the `-var` and `-var-file` flags do.
    #[must_use]
    pub fn with_assignments(self, assignments: Vec<Assignment>) -> Self {
        Self {
            assignments,
            ..self
        }
    }

    pub fn assignments(&self) -> &[Assignment] {
        &self.assignments
    }

    /// Lets its configuration use plugins.
    #[must_use]
    pub fn with_plugins(self, host: Arc<dyn PluginHost>) -> Self {
        Self {
            plugins: Some(host),
            ..self
        }
    }

    /// Waits until the ephemeral resources of work that was cut short are closed. A process calls
    /// this before it ends.
    pub async fn wind_down(&self) {
        self.open_leases.all_closed().await;
    }

    /// The directory, environment, clock and redactor that it works with.
    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// The providers that are built in. A [`Project`] also has its plugins.
    pub fn providers(&self) -> &Providers {
        &self.providers
    }

    /// The backend that is configured here, and the one that was last used.
    pub fn backends(&self) -> Backends {
        Backends::new(&self.workspace)
    }

    /// The values that the environment, the variable files and the flags give to variables.
    pub fn inputs(&self, project: &Project) -> Result<Inputs> {
        let environment = &self.workspace.environment;
        groundplan_config::read_inputs(
            &project.config,
            &self.disk(),
            environment,
            &self.assignments,
        )
    }

    /// Calls `read` with all that it takes to load from `files`, with the types of `providers`.
    fn with_load<T>(
        &self,
        files: &dyn Files,
        providers: &Providers,
        read: impl FnOnce(&Load) -> T,
    ) -> T {
        // Opening the backend reports a selection that cannot be read.
        let workspace_name = self
            .backends()
            .workdir()
            .workspace_name()
            .unwrap_or_default();
        read(&Load {
            backend_credentials: &groundplan_state::credential_arguments(),
            assignments: &self.assignments,
            workspace_name: &workspace_name,
            fetcher: self.fetcher.as_deref(),
            test: self.test.as_ref(),
            ..Load::new(&self.workspace, files, &providers.schemas())
        })
    }

    /// The backend and encryption settings, which can be read even if other blocks are broken.
    pub fn settings(&self) -> Result<Settings> {
        self.with_load(
            &self.disk(),
            &self.providers,
            groundplan_config::load_settings,
        )
    }

    /// The backend that [`Stack::settings`] name, for work that needs nothing but the state.
    pub async fn open_backend(&self) -> Result<Backend> {
        self.backends().open(&self.settings()?).await
    }

    /// The files on disk, with relative paths starting at the stack's directory.
    pub fn disk(&self) -> Disk {
        Disk::new(&self.workspace)
    }
}

//! Installs, locks and mirrors plugins.

mod fetch;
mod install;
mod lock;
mod mirror;
mod options;
mod select;

use std::collections::BTreeMap;
use std::path::PathBuf;

use groundplan_core::{
    Code, Constraints, Diagnostic, Diagnostics, Result, SourceAddress, Span, Version,
};
use groundplan_io::Workspace;

pub use self::options::Options;
use crate::Installed;
use crate::channel::{Channel, Registries};
use crate::cli_config::{self, CliConfig, Method};
use crate::credentials::Credentials;
use crate::store::Store;
use crate::web::Web;

/// How many packages are fetched at once.
const AT_ONCE: usize = 8;

/// Gets plugins through the channels of one user.
pub struct Installer {
    workspace: Workspace,
    methods: Vec<Method>,
    /// No channels were configured, so a plugin in a local directory is not looked for elsewhere.
    prefers_directories: bool,
    overrides: BTreeMap<SourceAddress, PathBuf>,
    registries: Registries,
    web: Web,
    store: Store,
    progress: Box<dyn Fn(Progress) + Send + Sync>,
}

/// A plugin that is wanted.
#[derive(Clone)]
pub struct Request {
    pub source: SourceAddress,
    pub constraints: Constraints,
    /// Where the configuration asks for it.
    pub place: Option<Span>,
}

/// What may happen to the lock file.
#[derive(Clone, Copy, Default)]
pub struct LockPolicy {
    /// Takes the newest versions that are allowed, whatever is locked.
    pub upgrades: bool,
    /// Brings the constraints and hashes of existing entries up to date.
    pub refreshes: bool,
    /// A plugin that would need a new entry is an error.
    pub is_read_only: bool,
}

/// What came of installing several plugins. One that failed has an error and is not listed.
#[derive(Default)]
pub struct Outcome {
    pub installed: Vec<Installed>,
    pub diagnostics: Diagnostics,
}

/// Something for the user to see. A `package` is a source with a version, and perhaps a platform.
pub enum Progress {
    /// Sent for every piece of a download, starting with zero bytes.
    Downloading {
        package: String,
        bytes: u64,
        total: Option<u64>,
    },
    /// A package was fetched and checked. `trust` completes a sentence about it.
    Fetched {
        package: String,
        trust: String,
    },
    LockFileWritten,
}

impl Installer {
    /// Reads the CLI configuration. It contacts nothing.
    pub fn new(
        workspace: &Workspace,
        options: &Options,
        progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Result<Self> {
        let mut config = CliConfig::read(workspace)?;
        let credentials = Credentials::take_from(&mut config, workspace);
        let directories = cli_config::plugin_directories(workspace);
        let given = options.channels(workspace)?;
        let prefers_directories = given.is_empty() && config.installation.is_none();
        let installation = config.installation.unwrap_or_default();
        let methods = if prefers_directories {
            let own = workspace.path("terraform.d/plugins");
            let local = [own].into_iter().chain(directories.iter().cloned());
            let channels = local.filter(|each| each.is_dir()).map(Channel::Directory);
            let channels = channels.chain([Channel::Registry]);
            channels.map(Method::for_all).collect()
        } else if given.is_empty() {
            installation.methods
        } else {
            given.into_iter().map(Method::for_all).collect()
        };

        let enforcement = workspace.environment.get("OPENTOFU_ENFORCE_GPG_VALIDATION");
        Ok(Self {
            workspace: workspace.clone(),
            methods,
            prefers_directories,
            overrides: installation.overrides,
            registries: Registries::new(config.registries, enforcement == Some("true")),
            web: Web::new(workspace, credentials),
            store: Store::new(workspace, config.cache),
            progress: Box::new(progress),
        })
    }
}

impl Request {
    /// A request for one version, with no place in a configuration.
    pub fn exactly(source: &SourceAddress, version: &Version) -> Self {
        Self {
            source: source.clone(),
            constraints: Constraints::exactly(version),
            place: None,
        }
    }

    fn failed(&self, reason: String) -> Diagnostic {
        let summary = format!("Cannot get the plugin {}", self.source);
        self.locate(Diagnostic::error(Code::DownloadFailed, summary, reason))
    }

    fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        match &self.place {
            Some(span) => diagnostic.at(span),
            None => diagnostic,
        }
    }
}

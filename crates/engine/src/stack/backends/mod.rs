//! Opens the backend that a directory works on, and remembers which one that was.

mod guards;

use groundplan_config::Settings;
use groundplan_core::{Code, Diagnostic, Result, Value};
use groundplan_io::Workspace;
use groundplan_state::{Backend, BackendOptions, Remembered, Workdir};

/// The backends of one directory: the one that is configured, and the one that it last used.
pub struct Backends {
    workspace: Workspace,
    workdir: Workdir,
}

impl Backends {
    pub(super) fn new(workspace: &Workspace) -> Self {
        Self {
            workspace: workspace.clone(),
            workdir: Workdir::new(workspace),
        }
    }

    /// What the directory remembers between runs.
    pub fn workdir(&self) -> &Workdir {
        &self.workdir
    }

    /// The configured backend. It is refused if the objects are tracked by a state elsewhere.
    pub async fn open(&self, settings: &Settings) -> Result<Backend> {
        self.open_guarded(settings, |backend| backend).await
    }

    /// Like [`Backends::open`], for the import that takes over Terraform's state in the same place.
    pub async fn open_to_take_over(&self, settings: &Settings) -> Result<Backend> {
        self.open_guarded(settings, Backend::taking_over).await
    }

    async fn open_guarded(
        &self,
        settings: &Settings,
        adapt: fn(Backend) -> Backend,
    ) -> Result<Backend> {
        let last = self.workdir.backend()?;
        let overrides = Self::kept_overrides(last.as_ref(), settings);
        let backend = adapt(self.open_unguarded(settings, &overrides).await?);
        self.refuse_to_leave_state_behind(last.as_ref(), &backend)
            .await?;
        self.refuse_to_miss_terraforms_workspace(&backend).await?;
        Ok(backend)
    }

    /// The arguments from an earlier `init -backend-config`, if they were for this kind of backend.
    pub fn kept_overrides(last: Option<&Remembered>, settings: &Settings) -> Value {
        match (last, &settings.backend) {
            (Some(last), Some((kind, ..))) if last.kind == *kind => last.overrides.clone(),
            _ => Value::NULL,
        }
    }

    /// The configured backend with `overrides` laid over its arguments, whatever was used before.
    pub async fn open_unguarded(&self, settings: &Settings, overrides: &Value) -> Result<Backend> {
        let opened = Backend::open(self.options(settings, overrides)?).await;
        opened.map_err(|errors| errors.map(|error| locate(error, settings)))
    }

    /// See [`BackendOptions::place`].
    pub async fn place(&self, settings: &Settings) -> Result<String> {
        let overrides = Self::kept_overrides(self.workdir.backend()?.as_ref(), settings);
        let options = BackendOptions {
            encryption: None,
            ..self.options(settings, &overrides)?
        };
        options.place().await
    }

    fn options(&self, settings: &Settings, overrides: &Value) -> Result<BackendOptions> {
        settings.missing_variables.clone().or(())?;
        let mut options = self.default_options(settings)?;
        if let Some((kind, block, _)) = &settings.backend {
            let arguments = [block, overrides]
                .into_iter()
                .filter_map(Value::as_fields)
                .flat_map(|fields| fields.iter())
                .map(|(name, value)| (name.clone(), value.clone()));
            options.config = Value::object(arguments);
            options.kind.clone_from(kind);
        }
        Ok(options)
    }

    /// The backend that the directory last used. If none is remembered, that is the default one.
    pub async fn open_last(
        &self,
        last: Option<&Remembered>,
        settings: &Settings,
    ) -> Result<Backend> {
        let defaults = self.default_options(settings)?;
        let Some(last) = last else {
            return Backend::open(defaults).await;
        };
        let options = BackendOptions {
            kind: last.kind.clone(),
            config: last.config.clone(),
            ..defaults
        };
        let backend = Backend::open(options).await?;
        let location = Self::default_location(&backend);
        if location == last.location {
            return Ok(backend);
        }
        let detail = format!(
            "The settings that led to {} now lead to {location}. Set the kubeconfig context and \
             the environment as they were.",
            last.location
        );
        Err(Diagnostic::error(Code::BackendChanged, "Cannot reach the old backend", detail).into())
    }

    /// The local backend, with the selected workspace and the configured encryption.
    fn default_options(&self, settings: &Settings) -> Result<BackendOptions> {
        Ok(BackendOptions {
            workspace_name: self.workdir.workspace_name()?,
            encryption: settings.encryption.as_ref().map(|(body, _)| body.clone()),
            ..BackendOptions::new(&self.workspace)
        })
    }

    /// The location of a backend's default workspace, which identifies the backend as a whole.
    pub fn default_location(backend: &Backend) -> String {
        backend.to_remember(Value::NULL).location
    }

    /// Remembers `current`, unless it is remembered already, or is the default and always was.
    ///
    /// Returns false if its credentials had to be left out.
    pub fn remember(&self, last: Option<&Remembered>, current: &Remembered) -> Result<bool> {
        let is_known = match last {
            Some(last) => last == current,
            None => current.kind == "local" && current.config.children().next().is_none(),
        };
        if is_known {
            return Ok(true);
        }
        self.workdir.remember(current)
    }

    /// Remembers a backend that is written to, so that a later change of backend is noticed.
    pub fn note_in_use(&self, backend: &Backend) {
        // The checkout may be read-only, and a remote state works without this.
        if let Err(error) = self.try_note_in_use(backend) {
            tracing::warn!(
                "the backend in use is not remembered: {}",
                error.unmasked_text()
            );
        }
    }

    fn try_note_in_use(&self, backend: &Backend) -> Result<bool> {
        let last = self.workdir.backend()?;
        let mut current = backend.to_remember(Value::NULL);
        if let Some(last) = &last
            && last.kind == current.kind
        {
            current.overrides = last.overrides.clone();
        }
        self.remember(last.as_ref(), &current)
    }
}

/// Points an error from opening a backend at the block that it is about.
fn locate(error: Diagnostic, settings: &Settings) -> Diagnostic {
    let block = match error.code {
        Code::InvalidWorkspace => None,
        Code::InvalidEncryption => settings.encryption.as_ref().map(|(_, span)| span),
        _ => settings.backend.as_ref().map(|(.., span)| span),
    };
    match block {
        // The block is not quoted, since its first line may hold a key.
        Some(span) => error.near(span.location()),
        None => error,
    }
}

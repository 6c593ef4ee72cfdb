//! The settings that a backend is opened with.

use groundplan_core::{Step, Value};
use groundplan_io::Workspace;

use super::kinds::is_credential;
use super::names::DEFAULT_WORKSPACE;

/// Says which state to open.
#[derive(Clone)]
pub struct BackendOptions {
    /// Such as `local` or `s3`.
    pub kind: String,
    /// The block's arguments, as an object.
    pub config: Value,
    /// Which of the backend's named states, as `groundplan workspace` lists them.
    pub workspace_name: String,
    /// The body of the `encryption` block.
    pub encryption: Option<Value>,
    /// Supplies the environment, and the root that relative paths start from.
    pub workspace: Workspace,
}

impl BackendOptions {
    /// The default workspace of the local backend, with no encryption.
    pub fn new(workspace: &Workspace) -> Self {
        Self {
            kind: "local".to_owned(),
            config: Value::NULL,
            workspace_name: DEFAULT_WORKSPACE.to_owned(),
            encryption: None,
            workspace: workspace.clone(),
        }
    }

    /// `config`, with each argument that holds credentials marked sensitive.
    pub fn config_with_credentials_marked(&self) -> Value {
        self.config.map_children(|step, value| {
            let is_secret = matches!(step, Step::Key(name) if is_credential(&self.kind, &name));
            value.clone().sensitive_if(is_secret)
        })
    }
}

/// A backend as it was configured.
#[derive(Clone, PartialEq)]
pub struct Remembered {
    pub kind: String,
    /// All its arguments.
    pub config: Value,
    /// Those that came from `-backend-config`.
    pub overrides: Value,
    /// The location of its default workspace.
    pub location: String,
}

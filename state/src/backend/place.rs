//! Tells whether two sets of arguments mean the same state, without credentials or a connection.

use std::path::{Component, PathBuf};

use groundplan_core::{Digest, Result, Value};

use groundplan_io::Workspace;

use super::{Backend, BackendOptions, DEFAULT_WORKSPACE};

impl BackendOptions {
    /// The state that the arguments of a `terraform_remote_state` name.
    pub fn of_remote_state(arguments: &Value, workspace: &Workspace) -> Self {
        let text = |name| arguments.get(name).and_then(Value::as_str);
        Self {
            kind: text("backend").unwrap_or_default().to_owned(),
            config: arguments.get("config").cloned().unwrap_or_default(),
            workspace_name: text("workspace").unwrap_or(DEFAULT_WORKSPACE).to_owned(),
            ..Self::new(workspace)
        }
    }

    /// A name that a backend block and a `terraform_remote_state` share if they mean one state.
    ///
    /// It goes by what names a state within its service. The address of the service may come from
    /// the environment on one side only, so it is left out wherever the rest says enough.
    pub async fn place(self) -> Result<String> {
        let arguments: &[(&str, &str)] = match self.kind.as_str() {
            "s3" => &[("bucket", ""), ("key", "")],
            "kubernetes" => &[
                ("namespace", "default"),
                ("secret_suffix", ""),
                ("config_context", ""),
            ],
            "pg" => &[
                ("schema_name", "terraform_remote_state"),
                ("table_name", ""),
            ],
            "http" => &[("address", "")],
            _ => {
                let root = self.workspace.root.clone();
                let location = Backend::open(self).await?.location();
                return Ok(without_dots(&root.join(location)).display().to_string());
            }
        };
        let text = |(name, default): &(&str, &str)| {
            let given = self.config.get(name).and_then(Value::as_str);
            given.unwrap_or(default).to_owned()
        };
        let mut parts = vec![self.kind.clone(), self.workspace_name.clone()];
        parts.extend(arguments.iter().map(text));
        // An address may have a password in it.
        Ok(Digest::of(parts.join("\0").as_bytes()).to_string())
    }
}

/// The path with each `..` taken back. It need not exist.
pub fn without_dots(path: &std::path::Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(result.pop()),
            other => result.push(other),
        }
    }
    result
}

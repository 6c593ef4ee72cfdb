//! Runs the commands of `provisioner` blocks.

use async_trait::async_trait;
use groundplan_core::{Result, Value};
use groundplan_io::Workspace;

/// Runs provisioners of every type.
#[async_trait]
pub trait Provisioner: Send + Sync {
    /// Runs one to its end. Dropping the call stops it, as far as that can be done.
    async fn run(&self, request: ProvisionRequest<'_>) -> Result<()>;
}

/// One provisioner of one object. Its values are wholly known.
#[derive(Clone, Copy)]
pub struct ProvisionRequest<'a> {
    /// `local-exec`, `remote-exec` or `file`.
    pub kind: &'a str,
    pub arguments: &'a Value,
    /// Null for a provisioner that runs on this machine.
    pub connection: &'a Value,
    pub workspace: &'a Workspace,
    /// Takes each line that is to be shown.
    pub output: &'a (dyn Fn(&str) + Sync),
}

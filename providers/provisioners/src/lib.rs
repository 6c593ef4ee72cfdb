//! The provisioners `local-exec`, `remote-exec` and `file`, as Terraform has them.

mod connection;
mod file;
mod local_exec;
mod remote_exec;

use async_trait::async_trait;
use groundplan_core::{Code, Diagnostic, Result, Value};
use groundplan_sdk::{ProvisionRequest, Provisioner};

/// Runs all three.
pub struct Provisioners;

#[async_trait]
impl Provisioner for Provisioners {
    async fn run(&self, request: ProvisionRequest<'_>) -> Result<()> {
        match request.kind {
            "local-exec" => local_exec::run(request).await,
            "remote-exec" => remote_exec::run(request).await,
            _ => file::run(request).await,
        }
    }
}

/// An argument that is a string. As in Terraform, an empty one counts as unset.
fn text<'a>(arguments: &'a Value, name: &str) -> Option<&'a str> {
    arguments
        .get(name)?
        .as_str()
        .filter(|text| !text.is_empty())
}

/// The strings in an argument that is a list.
fn texts<'a>(arguments: &'a Value, name: &str) -> Result<Vec<&'a str>, Diagnostic> {
    let items = arguments
        .get(name)
        .and_then(Value::as_items)
        .unwrap_or_default();
    let texts: Option<Vec<&str>> = items.iter().map(Value::as_str).collect();
    texts.ok_or_else(|| invalid(format!("{name} cannot hold null.")))
}

fn invalid(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::InvalidArgument, "Invalid provisioner", detail)
}

fn failed(kind: &str, detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error(
        Code::CommandFailed,
        format!("{kind} provisioner error"),
        detail,
    )
}

fn unreadable(path: &str, error: impl std::fmt::Display) -> Diagnostic {
    let detail = format!("{path} cannot be read: {error}.");
    Diagnostic::error(Code::FileError, "Unreadable file", detail)
}

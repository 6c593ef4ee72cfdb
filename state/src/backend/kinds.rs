//! The kinds of backend, and what their schemas say.

use std::collections::BTreeSet;
use std::sync::Arc;

use groundplan_core::schema::{BlockSchema, ResourceSchema};
use groundplan_core::{Result, Value};
use groundplan_io::Workspace;

use super::arguments::{Arguments, argument_names, invalid};
use super::driver::Driver;
use super::{http, kubernetes, local, pg, s3};

/// The name, description and arguments of each kind of backend.
pub fn backend_schemas() -> [ResourceSchema; 5] {
    [
        ResourceSchema::new("local", "Keeps state in a directory.", local::schema()),
        ResourceSchema::new(
            "s3",
            "Keeps state in a bucket of S3, or of a store with its API.",
            s3::schema(),
        ),
        ResourceSchema::new(
            "kubernetes",
            "Keeps state in Secrets, and its lock in a Lease.",
            kubernetes::schema(),
        ),
        ResourceSchema::new("pg", "Keeps state in a table of PostgreSQL.", pg::schema()),
        ResourceSchema::new(
            "http",
            "Keeps state on a server such as GitLab.",
            http::schema(),
        ),
    ]
}

/// Checks a backend's arguments, and makes its driver.
pub(super) async fn open(
    kind: &str,
    config: &Value,
    workspace: &Workspace,
) -> Result<Arc<dyn Driver>> {
    let schema = schema(kind)?;
    let arguments = Arguments::check(kind, &schema, config, &workspace.redactor)?;
    Ok(match kind {
        "kubernetes" => Arc::new(kubernetes::KubernetesDriver::new(&arguments, workspace).await?),
        "pg" => Arc::new(pg::PgDriver::new(&arguments, workspace)?),
        "http" => Arc::new(http::HttpDriver::new(&arguments, workspace)?),
        "s3" => Arc::new(s3::S3Driver::new(&arguments, workspace)?),
        _ => Arc::new(local::LocalDriver::new(&arguments, workspace)),
    })
}

/// Fails unless there is such a kind of backend.
pub fn check_backend_kind(kind: &str) -> Result<()> {
    schema(kind).map(drop)
}

fn schema(kind: &str) -> Result<Arc<BlockSchema>> {
    let backends = backend_schemas();
    if let Some(backend) = backends.iter().find(|backend| &*backend.name == kind) {
        return Ok(backend.block.clone());
    }
    let detail = format!(
        "There is no backend {kind:?}. The backends are local, s3, kubernetes, pg and http."
    );
    let names = backends.iter().map(|backend| &*backend.name);
    Err(invalid(detail).suggesting(kind, names).into())
}

/// The names of the arguments that hold credentials in any backend, sorted.
pub fn credential_arguments() -> Vec<String> {
    let mut credentials = BTreeSet::new();
    for backend in backend_schemas() {
        for name in argument_names(&backend.block) {
            if holds_credentials(&backend.block, name) {
                credentials.insert(name.to_owned());
            }
        }
    }
    credentials.into_iter().collect()
}

/// Whether an argument of this kind of backend holds credentials, or can.
pub(crate) fn is_credential(kind: &str, argument: &str) -> bool {
    schema(kind).is_ok_and(|schema| holds_credentials(&schema, argument))
}

/// A nested block counts as a whole if any part of it does, since JSON has it as one value.
fn holds_credentials(schema: &BlockSchema, argument: &str) -> bool {
    if let Some(nested) = schema.nested(argument) {
        return argument_names(&nested.block).any(|name| holds_credentials(&nested.block, name));
    }
    // A proxy's URL is not marked sensitive, but it may have a password in it.
    let is_proxy = matches!(argument, "http_proxy" | "https_proxy" | "proxy_url");
    is_proxy
        || schema
            .attribute(argument)
            .is_some_and(|each| each.sensitive)
}

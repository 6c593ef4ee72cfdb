//! State in an S3 bucket, or in any store that speaks S3 and honours `If-None-Match`.

mod bucket;
mod client;
mod credentials;
mod patience;
mod process;
mod profile;
mod role;
mod schema;
mod settings;
mod temporary;

use std::sync::Arc;

use async_trait::async_trait;
use bucket::{Bucket, PrefixStore};
use groundplan_core::{Result, Value};
use groundplan_io::Workspace;
use object_store::path::Path;
pub(super) use schema::schema;
use settings::S3Settings;

use super::arguments::{Arguments, invalid};
use super::driver::Driver;
use super::names::{DEFAULT_WORKSPACE, SUFFIX};
use crate::lock::{LeaseLock, Lock, NumberedFiles};
use crate::log::SNAPSHOTS;
use crate::store::Store;

pub(super) struct S3Driver {
    bucket: Bucket,
    key: Path,
    workspace_prefix: Path,
    lease_seconds: u16,
}

impl S3Driver {
    pub fn new(arguments: &Arguments, workspace: &Workspace) -> Result<Self> {
        let key = key_argument(arguments, "key", "")?;
        let workspace_prefix = key_argument(arguments, "workspace_key_prefix", "env:")?;
        let settings = S3Settings {
            arguments,
            workspace,
        };
        Ok(Self {
            bucket: client::connect(&settings)?,
            key,
            workspace_prefix,
            lease_seconds: arguments.lease_seconds()?,
        })
    }

    /// The key under which Terraform would keep this state.
    fn terraform_key(&self, workspace_name: &str) -> String {
        if workspace_name == DEFAULT_WORKSPACE {
            self.key.to_string()
        } else if self.workspace_prefix.as_ref().is_empty() {
            format!("{workspace_name}/{}", self.key)
        } else {
            format!("{}/{workspace_name}/{}", self.workspace_prefix, self.key)
        }
    }

    /// The folder in which we keep this state.
    fn folder(&self, workspace_name: &str) -> String {
        format!("{}.{SUFFIX}", self.terraform_key(workspace_name))
    }
}

/// The content of the object at `key`, for the arguments of an s3 backend. `None` if it is absent.
pub async fn read_s3_object(arguments: &Value, workspace: &Workspace) -> Result<Option<Vec<u8>>> {
    let arguments = Arguments::check("s3", &schema(), arguments, &workspace.redactor)?;
    let driver = S3Driver::new(&arguments, workspace)?;
    driver.bucket.get(driver.key.as_ref()).await
}

/// An argument that becomes part of keys. Unlike other arguments, it may be set to be empty.
fn key_argument(arguments: &Arguments, name: &str, default: &str) -> Result<Path> {
    let given = arguments.get(name).and_then(Value::as_str);
    let text = given.unwrap_or(default);
    // The library drops a slash at either end, which would give another key than Terraform's.
    if let Ok(path) = Path::parse(text)
        && path.as_ref() == text
    {
        return Ok(path);
    }
    let detail = format!(
        "The {name} {text:?} cannot start or end with a slash, or hold an empty part, . or .., \
         or a control character."
    );
    Err(invalid(detail).into())
}

#[async_trait]
impl Driver for S3Driver {
    fn location(&self, workspace_name: &str) -> String {
        self.bucket.describe(&self.folder(workspace_name))
    }

    fn store(&self, workspace_name: &str) -> Arc<dyn Store> {
        Arc::new(PrefixStore {
            bucket: self.bucket.clone(),
            prefix: self.folder(workspace_name) + "/",
        })
    }

    fn lock(&self, workspace_name: &str) -> Box<dyn Lock> {
        let files = NumberedFiles::new(self.store(workspace_name), self.location(workspace_name));
        Box::new(LeaseLock {
            store: Arc::new(files),
            seconds: self.lease_seconds,
        })
    }

    async fn workspaces(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        // Other configurations may share the prefix, each with workspaces of its own.
        for name in self.bucket.folders(&self.workspace_prefix).await? {
            if !self.store(&name).list(SNAPSHOTS).await?.is_empty() {
                names.push(name);
            }
        }
        Ok(names)
    }

    async fn terraform_state(&self, workspace_name: &str) -> Result<Option<(String, Vec<u8>)>> {
        let key = self.terraform_key(workspace_name);
        let bytes = self.bucket.get(&key).await?;
        Ok(bytes.map(|bytes| (self.bucket.describe(&key), bytes)))
    }
}

//! State in a directory.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use groundplan_core::schema::{Attribute, BlockSchema};
use groundplan_core::{Result, Type};
use groundplan_io::Workspace;

use super::arguments::Arguments;
use super::driver::Driver;
use super::names::{DEFAULT_WORKSPACE, SUFFIX};
use crate::disk::{self, LocalPath, UNFINISHED, absent_as_none};
use crate::lock::{FileLock, Lock};
use crate::log::{JOURNAL, REVISIONS, SNAPSHOTS};
use crate::store::{Store, unavailable};

const TERRAFORM_FILE: &str = "terraform.tfstate";

pub(super) fn schema() -> BlockSchema {
    let attributes = vec![
        Attribute::optional(
            "path",
            Type::String,
            "Where Terraform would keep the default workspace.",
        ),
        Attribute::optional(
            "workspace_dir",
            Type::String,
            "The directory of the other workspaces.",
        ),
    ];
    BlockSchema::of(attributes)
}

/// Its paths are as the user wrote them, since locations are made of them.
pub(super) struct LocalDriver {
    path: Option<PathBuf>,
    workspace_dir: Option<PathBuf>,
    data_directory: PathBuf,
    workspace: Workspace,
}

impl LocalDriver {
    pub fn new(arguments: &Arguments, workspace: &Workspace) -> Self {
        Self {
            path: arguments.text("path").map(PathBuf::from),
            workspace_dir: arguments.text("workspace_dir").map(PathBuf::from),
            data_directory: workspace.data_directory().to_owned(),
            workspace: workspace.clone(),
        }
    }

    fn resolve(&self, path: PathBuf) -> LocalPath {
        LocalPath::new(&self.workspace, path)
    }

    /// Where Terraform would keep this state.
    fn terraform_file(&self, workspace_name: &str) -> PathBuf {
        if workspace_name == DEFAULT_WORKSPACE {
            return self.path.clone().unwrap_or_else(|| TERRAFORM_FILE.into());
        }
        let parent = self
            .workspace_dir
            .as_deref()
            .unwrap_or(Path::new("terraform.tfstate.d"));
        parent.join(workspace_name).join(TERRAFORM_FILE)
    }

    /// Where we keep this state.
    fn directory(&self, workspace_name: &str) -> PathBuf {
        let is_default = workspace_name == DEFAULT_WORKSPACE;
        let setting = if is_default {
            &self.path
        } else {
            &self.workspace_dir
        };
        if setting.is_none() {
            return self.data_directory.join("state").join(workspace_name);
        }
        let file = self.terraform_file(workspace_name);
        if is_default && file.ends_with(TERRAFORM_FILE) {
            // A path such as `../net/terraform.tfstate` means that directory's default state.
            return file
                .with_file_name(".groundplan/state")
                .join(workspace_name);
        }
        file.with_added_extension(SUFFIX)
    }
}

#[async_trait]
impl Driver for LocalDriver {
    fn location(&self, workspace_name: &str) -> String {
        let directory = self.directory(workspace_name);
        let without_dot = directory.strip_prefix(".").unwrap_or(&directory);
        without_dot.display().to_string()
    }

    fn is_local(&self) -> bool {
        true
    }

    fn store(&self, workspace_name: &str) -> Arc<dyn Store> {
        Arc::new(Directory(self.resolve(self.directory(workspace_name))))
    }

    fn lock(&self, workspace_name: &str) -> Box<dyn Lock> {
        Box::new(FileLock {
            directory: self.resolve(self.directory(workspace_name)),
        })
    }

    async fn workspaces(&self) -> Result<Vec<String>> {
        let parent = self
            .workspace_dir
            .clone()
            .unwrap_or_else(|| self.data_directory.join("state"));
        let mut names = on_disk("list", self.resolve(parent), names_in).await?;
        names.retain(|name| {
            let snapshots = self.directory(name).join(SNAPSHOTS);
            names_in(&self.workspace.path(snapshots)).is_ok_and(|all| !all.is_empty())
        });
        Ok(names)
    }

    async fn terraform_state(&self, workspace_name: &str) -> Result<Option<(String, Vec<u8>)>> {
        let file = self.resolve(self.terraform_file(workspace_name));
        let bytes = on_disk("read", file.clone(), |path| absent_as_none(fs::read(path))).await?;
        Ok(bytes.map(|bytes| (file.to_string(), bytes)))
    }
}

/// One state's directory, as a store.
struct Directory(LocalPath);

#[async_trait]
impl Store for Directory {
    async fn create(&self, name: &str, bytes: &[u8]) -> Result<bool> {
        let bytes = bytes.to_vec();
        on_disk("write", self.0.join(name), move |path| {
            disk::create_file(path, &bytes)
        })
        .await
    }

    async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        on_disk("read", self.0.join(name), |path| {
            absent_as_none(fs::read(path))
        })
        .await
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        let names = on_disk("list", self.0.join(folder), names_in).await?;
        Ok(names
            .iter()
            .map(|name| format!("{folder}/{name}"))
            .collect())
    }

    /// Also deletes the temporary files of killed writers, which may hold the state in clear.
    async fn delete(&self, names: &[String]) -> Result<()> {
        let mut names = names.to_vec();
        for folder in [SNAPSHOTS, JOURNAL, REVISIONS] {
            let files = self.list(folder).await?;
            names.extend(files.into_iter().filter(|name| name.contains(UNFINISHED)));
        }
        on_disk("clean up", self.0.clone(), move |root| {
            for name in names {
                absent_as_none(fs::remove_file(root.join(name)))?;
            }
            // This works only on empty folders, as when a workspace is deleted.
            for folder in [SNAPSHOTS, JOURNAL, REVISIONS] {
                fs::remove_dir(root.join(folder)).ok();
            }
            Ok(())
        })
        .await
    }
}

/// The names in a directory. One that does not exist has none.
fn names_in(directory: &Path) -> io::Result<Vec<String>> {
    let Some(entries) = absent_as_none(fs::read_dir(directory))? else {
        return Ok(Vec::new());
    };
    entries
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
        .collect()
}

/// Runs blocking `work` on another thread. `verb` names the work in an error.
async fn on_disk<T: Send + 'static>(
    verb: &str,
    path: LocalPath,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let shown = path.to_string();
    let outcome = tokio::task::spawn_blocking(move || work(&path.absolute)).await;
    let outcome = outcome.map_err(io::Error::other).flatten();
    outcome.map_err(|error| unavailable(verb, format!("{shown}: {error}.")))
}

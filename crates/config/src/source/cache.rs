//! Keeps fetched modules on disk, at paths that are the same on every machine.
//!
//! `path.module` shows those paths, and they end up in objects. So a module's folder is named after
//! its call, and stays the same when its version changes. A git source with a `ref` is the
//! exception, whose folder is named after the source.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use groundplan_core::{Code, Diagnostic, Digest, Result};
use groundplan_io::Workspace;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::package::{Fetched, Fetcher, Package, Repository};
use super::paths::join;

/// Where fetched modules are kept, from the root module's directory.
const MODULE_CACHE: &str = ".groundplan/modules";
const FILES: &str = "files";
const RECEIPT: &str = "receipt.json";

/// Says what the folder of one module call holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub package: Package,
    pub release: Option<String>,
    subdirectory: String,
    /// The digest of the files as they arrived.
    content: Digest,
}

impl Receipt {
    /// The directory that the package's address leads to, in the folder of the call `key`.
    pub fn directory(&self, key: &str) -> String {
        join(&format!("{}/{FILES}", folder_of(key)), &self.subdirectory)
    }
}

/// The folder of the module call whose names, joined by dots, are `key`.
pub fn folder_of(key: &str) -> String {
    format!("{MODULE_CACHE}/{key}")
}

/// Where a repository with a `ref` is checked out.
pub fn checkout_of(repository: &Repository) -> String {
    let source = format!("{}\n{}", repository.url, repository.revision);
    format!("{MODULE_CACHE}/{}", Digest::of(source.as_bytes()))
}

/// Makes the next load fetch every module again, which takes the newest that each source allows.
pub fn forget_fetched_modules(workspace: &Workspace) -> Result<()> {
    match fs::remove_dir_all(workspace.path(MODULE_CACHE)) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            let summary = "Cannot remove the fetched modules";
            let detail = format!("{MODULE_CACHE}: {error}.");
            Err(Diagnostic::error(Code::FileError, summary, detail).into())
        }
        _ => Ok(()),
    }
}

/// The fetched modules of one directory, for the time of one load.
///
/// A folder appears whole or not at all, even if another run fetches too or this one is killed.
pub struct Cache<'a> {
    workspace: &'a Workspace,
    fetcher: Option<&'a dyn Fetcher>,
    /// The call for which this load has fetched each package, so that other calls can copy it.
    fresh: RefCell<HashMap<Package, (String, Receipt)>>,
}

impl<'a> Cache<'a> {
    pub fn new(workspace: &'a Workspace, fetcher: Option<&'a dyn Fetcher>) -> Self {
        Self {
            workspace,
            fetcher,
            fresh: RefCell::default(),
        }
    }

    /// Checks a repository with a `ref` out, unless that has been done.
    pub fn check_out(&self, repository: &Repository) -> Result<()> {
        let destination = self.workspace.path(checkout_of(repository));
        let package = Package::Git(repository.clone());
        let install = || {
            let scratch = self.scratch()?;
            self.fetch(&package, None, &scratch)?;
            match fs::rename(scratch.path().join(FILES), &destination) {
                Err(error) if !destination.is_dir() => Err(unwritable(error)),
                _ => Ok(()),
            }
        };
        if destination.is_dir() {
            return Ok(());
        }
        install().map_err(|reason| failed(&package, &reason).into())
    }

    /// Gives the call `key` its package, unless it has that already.
    pub fn provide(&self, key: &str, package: &Package) -> Result<Receipt> {
        if let Some(receipt) = self.receipt(key).filter(|it| it.package == *package) {
            return Ok(receipt);
        }
        let installed = self.install(key, package, None);
        installed.map_err(|reason| failed(package, &reason).into())
    }

    /// Gives the call `key` the very files that a saved plan was made with.
    pub fn restore(&self, key: &str, wanted: &Receipt) -> Result<()> {
        if self.receipt(key).as_ref() == Some(wanted) {
            return Ok(());
        }
        let installed = self.install(key, &wanted.package, Some(wanted));
        installed.map_err(|reason| failed(&wanted.package, &reason))?;
        Ok(())
    }

    fn receipt(&self, key: &str) -> Option<Receipt> {
        let path = self.workspace.path(folder_of(key)).join(RECEIPT);
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    fn install(
        &self,
        key: &str,
        package: &Package,
        wanted: Option<&Receipt>,
    ) -> Result<Receipt, String> {
        let scratch = self.scratch()?;
        let files = scratch.path().join(FILES);
        let earlier = self.fresh.borrow().get(package).cloned();
        let receipt = match earlier.filter(|(_, it)| wanted.is_none_or(|wanted| wanted == it)) {
            Some((other, receipt)) => {
                let original = self.workspace.path(folder_of(&other)).join(FILES);
                copy_tree(&original, &files).map_err(unwritable)?;
                receipt
            }
            None => {
                let release = wanted.and_then(|wanted| wanted.release.as_deref());
                let fetched = self.fetch(package, release, &scratch)?;
                Receipt {
                    package: package.clone(),
                    release: fetched.release,
                    subdirectory: fetched.subdirectory,
                    content: digest_of_tree(&files).map_err(unwritable)?,
                }
            }
        };
        if wanted.is_some_and(|wanted| *wanted != receipt) {
            return Err("Its files have changed since the plan. Make a new plan.".to_owned());
        }
        self.put_in_place(key, &receipt, &scratch)?;
        let mut fresh = self.fresh.borrow_mut();
        fresh.insert(package.clone(), (key.to_owned(), receipt.clone()));
        Ok(receipt)
    }

    fn put_in_place(&self, key: &str, receipt: &Receipt, scratch: &TempDir) -> Result<(), String> {
        let text = serde_json::json!(receipt).to_string();
        fs::write(scratch.path().join(RECEIPT), text).map_err(unwritable)?;
        let is_there = || self.receipt(key).as_ref() == Some(receipt);
        // Another run may have been quicker, and be reading its copy by now.
        if is_there() {
            return Ok(());
        }
        let destination = self.workspace.path(folder_of(key));
        let discarded = self.scratch()?;
        fs::rename(&destination, discarded.path().join(FILES)).ok();
        match fs::rename(scratch.path(), &destination) {
            Err(error) if !is_there() => Err(unwritable(error)),
            _ => Ok(()),
        }
    }

    fn fetch(
        &self,
        package: &Package,
        release: Option<&str>,
        scratch: &TempDir,
    ) -> Result<Fetched, String> {
        let fetcher = self.fetcher.ok_or("This stack fetches no modules.")?;
        fetcher.fetch(package, release, &scratch.path().join(FILES))
    }

    /// A folder that is removed when it is dropped, with an empty one for the files in it.
    fn scratch(&self) -> Result<TempDir, String> {
        let cache = self.workspace.path(MODULE_CACHE);
        fs::create_dir_all(&cache).map_err(unwritable)?;
        let mut builder = tempfile::Builder::new();
        let scratch = builder.prefix(".fetch-").tempdir_in(&cache);
        let scratch = scratch.map_err(unwritable)?;
        fs::create_dir(scratch.path().join(FILES)).map_err(unwritable)?;
        Ok(scratch)
    }
}

fn failed(package: &Package, reason: &str) -> Diagnostic {
    let detail = format!("Fetching {package} failed: {reason}");
    Diagnostic::error(Code::DownloadFailed, "Cannot fetch the module", detail)
}

fn unwritable(error: io::Error) -> String {
    format!("{MODULE_CACHE} cannot be written: {error}.")
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    for entry in WalkDir::new(from).min_depth(1) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            fs::create_dir(copy)?;
        } else if entry.file_type().is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(entry.path())?, copy)?;
        } else {
            fs::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}

fn digest_of_tree(root: &Path) -> io::Result<Digest> {
    let mut listing = Vec::new();
    for entry in WalkDir::new(root).sort_by_file_name() {
        let entry = entry?;
        let content = if entry.file_type().is_file() {
            fs::read(entry.path())?
        } else if entry.file_type().is_symlink() {
            fs::read_link(entry.path())?.as_os_str().as_bytes().to_vec()
        } else {
            continue;
        };
        let name = entry.path().strip_prefix(root).map_err(io::Error::other)?;
        listing.extend(Digest::of(name.as_os_str().as_bytes()).as_bytes());
        listing.extend(Digest::of(&content).as_bytes());
    }
    Ok(Digest::of(&listing))
}

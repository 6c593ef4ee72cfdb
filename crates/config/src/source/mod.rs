//! Where the text of modules comes from.

mod cache;
mod origin;
mod package;
mod paths;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use cache::{Cache, Receipt, checkout_of, folder_of, forget_fetched_modules};
use groundplan_core::{Code, Diagnostic, FileKind, Files, Result, SourceFile};
pub use origin::Origin;
pub use package::{Fetched, Fetcher, Package, RegistryModule, Repository};
pub use paths::{ROOT, join};

use crate::limits;

/// The file system, or a saved plan.
pub trait Sources {
    /// The configuration files of a directory, in the order in which they apply.
    fn read(&self, directory: &str) -> Result<Vec<Result<Arc<SourceFile>>>>;

    /// Makes the checkout of a repository with a `ref` readable.
    fn check_out(&self, repository: &Repository) -> Result<()>;

    /// Makes any other package readable, for the call whose names, joined by dots, are `key`.
    fn provide(&self, key: &str, package: &Package) -> Result<Receipt>;

    /// The names of the directories in a directory.
    fn subdirectories(&self, directory: &str) -> Vec<String>;

    /// `path` from `top`, where a `*` stands for the only directory that there is.
    fn resolve_wildcard(&self, top: &str, path: &str) -> Result<String> {
        let mut directory = top.to_owned();
        for part in path.split('/') {
            directory = match part {
                "*" => match &self.subdirectories(&directory)[..] {
                    [only] => join(&directory, only),
                    others => {
                        let count = others.len();
                        let detail = format!("* stands for one directory, and there are {count}.");
                        let summary = "Invalid module source";
                        return Err(Diagnostic::error(Code::InvalidModule, summary, detail).into());
                    }
                },
                name => join(&directory, name),
            };
        }
        Ok(directory)
    }
}

/// The configuration as it is on disk today.
pub struct Disk<'a> {
    pub cache: Cache<'a>,
    pub files: &'a dyn Files,
}

impl Sources for Disk<'_> {
    fn read(&self, directory: &str) -> Result<Vec<Result<Arc<SourceFile>>>> {
        let entries = self.files.list(directory).map_err(|error| {
            let detail = format!("The directory {directory:?} cannot be read: {error}.");
            Diagnostic::error(Code::FileError, "Unreadable module directory", detail)
        })?;
        let files = entries
            .into_iter()
            .filter(|(_, kind)| *kind == FileKind::File)
            .map(|(name, _)| name);
        let names = configuration_files(&files.collect());
        if names.len() > limits::FILES_IN_A_MODULE {
            let detail = format!(
                "{directory:?} holds {} configuration files, and a module may have {}.",
                names.len(),
                limits::FILES_IN_A_MODULE
            );
            return Err(Diagnostic::error(Code::LimitExceeded, "Too many files", detail).into());
        }
        Ok(names
            .iter()
            .map(|name| read_file(self.files, &join(directory, name), false))
            .collect())
    }

    fn check_out(&self, repository: &Repository) -> Result<()> {
        self.cache.check_out(repository)
    }

    fn provide(&self, key: &str, package: &Package) -> Result<Receipt> {
        self.cache.provide(key, package)
    }

    fn subdirectories(&self, directory: &str) -> Vec<String> {
        let mut entries = self.files.list(directory).unwrap_or_default();
        entries.retain(|(_, kind)| *kind == FileKind::Directory);
        entries.into_iter().map(|(name, _)| name).collect()
    }
}

/// Reads and decodes a file. No diagnostic quotes a `confidential` one.
pub fn read_file(files: &dyn Files, path: &str, confidential: bool) -> Result<Arc<SourceFile>> {
    let bytes = files.read(path).map_err(|error| {
        let detail = format!("{path:?} cannot be read: {error}.");
        Diagnostic::error(Code::FileError, "Unreadable file", detail)
    })?;
    groundplan_lang::source_file(path, &bytes, confidential)
}

/// Those of `names` that are configuration, with the override files last.
fn configuration_files(names: &BTreeSet<String>) -> Vec<String> {
    let is_loaded = |name: &&String| match split_name(name) {
        _ if is_editor_file(name) => false,
        // As in OpenTofu, `main.tofu` stands in for `main.tf`.
        Some((stem, ".tf", json)) => !names.contains(&format!("{stem}.tofu{json}")),
        other => other.is_some(),
    };
    let mut loaded: Vec<String> = names.iter().filter(is_loaded).cloned().collect();
    loaded.sort_by_key(|name| is_override(name));
    loaded
}

/// Whether a file is hidden, or is an editor's backup.
pub fn is_editor_file(name: &str) -> bool {
    name.starts_with('.') || name.ends_with('~') || (name.starts_with('#') && name.ends_with('#'))
}

/// `main.tf.json` is `main`, `.tf` and `.json`.
fn split_name(name: &str) -> Option<(&str, &str, &str)> {
    let (native, json) = match name.strip_suffix(".json") {
        Some(native) => (native, ".json"),
        None => (name, ""),
    };
    [".tf", ".tofu"]
        .into_iter()
        .find_map(|extension| Some((native.strip_suffix(extension)?, extension, json)))
}

/// Whether a file changes the blocks of other files, as `override.tf` and `a_override.tf` do.
pub fn is_override(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    split_name(name).is_some_and(|(stem, ..)| stem == "override" || stem.ends_with("_override"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picks_the_files_that_opentofu_does() {
        let names = "a_override.tf b.tf b.tofu c.tf.json .#d.tf d.tf~ #d.tf# e.tfvars f.json z.tf";
        let loaded = configuration_files(&names.split(' ').map(str::to_owned).collect());
        assert_eq!(loaded, ["b.tofu", "c.tf.json", "z.tf", "a_override.tf"]);
    }

    #[test]
    fn joins_paths_lexically() {
        assert_eq!(join(".", "./a/"), "a");
        assert_eq!(join("a/b", "../../../c"), "../c");
        assert_eq!(join("a", ".."), ".");
        assert_eq!(join("a", "/srv/./m"), "/srv/m");
    }
}

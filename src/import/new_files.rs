//! New files, which are first laid over the directory for a plan, and written after that.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::panic::resume_unwind;
use std::path::{Component, Path};
use std::sync::Arc;

use groundplan_core::{Code, Diagnostic, FileKind, Files, Result};
use groundplan_engine::Disk;
use groundplan_io::Workspace;

use super::writing::{create_file, flush_folder};

/// Each file is flushed, which is slow. A disk merges flushes that are asked for at the same time,
/// so many threads write.
const WRITERS: usize = 32;
const OWN_IGNORE_FILE: &str = ".groundplan/.gitignore";

/// The directory as it will be: the files on disk, and those that are yet to be written.
pub struct NewFiles {
    workspace: Workspace,
    disk: Disk,
    contents: BTreeMap<String, Arc<[u8]>>,
}

impl NewFiles {
    pub fn new(workspace: &Workspace) -> Self {
        Self {
            workspace: workspace.clone(),
            disk: Disk::new(workspace),
            contents: BTreeMap::new(),
        }
    }

    /// Fails if the file exists, unless it has this very content, as after an interrupted import.
    pub fn add(&mut self, path: &str, content: &[u8]) -> Result<()> {
        let refuse = |problem: &str| {
            let detail = format!("{path} {problem}.");
            Err(Diagnostic::error(Code::FileError, "Cannot write a file", detail).into())
        };
        let stays_inside = Path::new(path)
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        if !stays_inside || self.contents.contains_key(path) {
            return refuse("cannot be the name of a new file");
        }
        match self.disk.read(path) {
            Ok(present) if *present == *content => Ok(()),
            Ok(_) => refuse("exists, and an import never overwrites a file. Move it away"),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.contents.insert(path.to_owned(), content.into());
                Ok(())
            }
            Err(error) => refuse(&format!("cannot be checked: {error}")),
        }
    }

    pub fn paths(&self) -> impl ExactSizeIterator<Item = &str> {
        self.contents.keys().map(String::as_str)
    }

    /// Keeps the working files out of Git. An ignore file that exists is not touched.
    pub fn ignore_working_files(&mut self) -> Result<()> {
        match self.disk.read(".gitignore") {
            Err(_) => self.add(".gitignore", b".groundplan/\n"),
            Ok(rules) if String::from_utf8_lossy(&rules).contains(".groundplan") => Ok(()),
            Ok(_) if self.disk.read(OWN_IGNORE_FILE).is_ok() => Ok(()),
            Ok(_) => self.add(OWN_IGNORE_FILE, b"*\n"),
        }
    }

    /// Writes the files, other than those that are `left_out`.
    pub fn write_all_except(&self, left_out: &[&str]) -> Result<()> {
        let paths: Vec<&str> = self
            .paths()
            .filter(|path| !left_out.contains(path))
            .collect();
        let batch_size = paths.len().div_ceil(WRITERS).max(1);
        std::thread::scope(|scope| {
            let mut writers = Vec::new();
            for batch in paths.chunks(batch_size) {
                writers.push(scope.spawn(|| self.write(batch)));
            }
            for writer in writers {
                writer.join().unwrap_or_else(|panic| resume_unwind(panic))?;
            }
            Ok(())
        })
    }

    fn write(&self, paths: &[&str]) -> Result<()> {
        for &path in paths {
            create_file(path, &self.contents[path], &self.workspace)?;
        }
        Ok(())
    }

    /// Makes the files' names durable.
    ///
    /// If a power cut kept the state and lost the files, the next plan would delete the objects.
    pub fn flush_folders(&self) -> Result<()> {
        let folders: BTreeSet<&Path> = self
            .paths()
            .flat_map(|path| Path::new(path).ancestors().skip(1))
            .collect();
        for folder in folders {
            flush_folder(&Path::new(".").join(folder), &self.workspace)?;
        }
        Ok(())
    }

    /// The paths of the new files under `directory`, each without that part.
    fn under(&self, directory: &str) -> impl Iterator<Item = &str> {
        let mut prefix = normalised(directory);
        if !prefix.is_empty() {
            prefix.push('/');
        }
        self.contents
            .range(prefix.clone()..)
            .map_while(move |(path, _)| path.strip_prefix(&prefix))
    }
}

/// `path` with no `.` parts, and no doubled or final slash.
fn normalised(path: &str) -> String {
    let mut parts = Vec::new();
    for (position, part) in path.split('/').enumerate() {
        // The first part of an absolute path is empty.
        if part != "." && (position == 0 || !part.is_empty()) {
            parts.push(part);
        }
    }
    parts.join("/")
}

impl Files for NewFiles {
    fn read(&self, path: &str) -> io::Result<Arc<[u8]>> {
        match self.contents.get(&normalised(path)) {
            Some(content) => Ok(content.clone()),
            None => self.disk.read(path),
        }
    }

    fn kind(&self, path: &str) -> io::Result<Option<FileKind>> {
        if self.contents.contains_key(&normalised(path)) {
            Ok(Some(FileKind::File))
        } else if self.under(path).next().is_some() {
            Ok(Some(FileKind::Directory))
        } else {
            self.disk.kind(path)
        }
    }

    fn list(&self, directory: &str) -> io::Result<Vec<(String, FileKind)>> {
        let mut names = BTreeMap::new();
        for rest in self.under(directory) {
            match rest.split_once('/') {
                Some((name, _)) => names.insert(name.to_owned(), FileKind::Directory),
                None => names.insert(rest.to_owned(), FileKind::File),
            };
        }
        match self.disk.list(directory) {
            Ok(present) => names.extend(present),
            // The directory itself may be new.
            Err(error) if error.kind() == ErrorKind::NotFound && !names.is_empty() => {}
            Err(error) => return Err(error),
        }
        Ok(names.into_iter().collect())
    }

    fn withhold(&self, _path: &str) {}
}

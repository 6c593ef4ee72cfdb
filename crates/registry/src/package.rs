//! A plugin's files: in a directory, or in a zip archive.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use zip::ZipArchive;

use crate::files::{self, at};
use crate::{Attempt, hash};

/// The largest public plugin unpacks to less than 2 GiB.
const MAX_UNPACKED_BYTES: u64 = 8 << 30;
const MAX_FILES: usize = 10_000;

/// Whether `file` is named as the program of the plugin `name` must be.
fn is_executable_of(file: &str, name: &str) -> bool {
    let rest = file.strip_prefix("terraform-provider-");
    let rest = rest.and_then(|rest| rest.strip_prefix(name));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']))
}

/// The program of the plugin `name` in an unpacked package.
pub fn executable(directory: &Path, name: &str) -> Attempt<PathBuf> {
    let names = files::names_in(directory)?;
    let candidates = names.iter().filter(|file| is_executable_of(file, name));
    let mut paths = candidates.map(|file| directory.join(file));
    paths.find(|path| path.is_file()).ok_or_else(|| {
        let directory = directory.display();
        format!("{directory} has no file whose name starts with terraform-provider-{name}.")
    })
}

/// The files under a directory, by their names in it.
pub fn files_in(directory: &Path) -> Attempt<BTreeMap<String, PathBuf>> {
    let mut found = BTreeMap::new();
    for entry in walkdir::WalkDir::new(directory).min_depth(1) {
        let entry = entry.map_err(|error| format!("{error}."))?;
        if entry.file_type().is_dir() {
            continue;
        }
        if found.len() == MAX_FILES {
            return Err(format!("A package may have {MAX_FILES} files."));
        }
        let name = entry.path().strip_prefix(directory).unwrap_or(entry.path());
        found.insert(name.to_string_lossy().into_owned(), entry.into_path());
    }
    Ok(found)
}

/// The `h1:` hash of files on disk.
pub fn hash_files(files: &BTreeMap<String, PathBuf>) -> Attempt<String> {
    let mut sums = BTreeMap::new();
    for (name, path) in files {
        sums.insert(name.clone(), sha256_of(path)?);
    }
    Ok(hash::of_content(&sums))
}

pub fn sha256_of(path: &Path) -> Attempt<String> {
    File::open(path).and_then(hash::sha256).map_err(at(path))
}

/// The `h1:` hash that an archive has once it is unpacked.
pub fn hash_archive(archive: &Path) -> Attempt<String> {
    let mut sums = BTreeMap::new();
    for_each_file(archive, |name, _, content| {
        sums.insert(name.to_owned(), hash::sha256(content)?);
        Ok(())
    })?;
    Ok(hash::of_content(&sums))
}

/// Unpacks the archive of the plugin `plugin` into an empty directory.
pub fn unpack(archive: &Path, plugin: &str, directory: &Path) -> Attempt<()> {
    let mut has_program = false;
    unzip(archive, directory, |name| {
        let is_program = is_executable_of(name, plugin) && !name.contains('/');
        has_program |= is_program;
        is_program
    })?;
    if !has_program {
        return Err(format!(
            "Its archive has no file whose name starts with terraform-provider-{plugin}."
        ));
    }
    Ok(())
}

/// Unpacks an archive into an empty directory.
///
/// One that was made on Windows has no permissions, so `is_program` can say that a file must run.
pub fn unzip(
    archive: &Path,
    directory: &Path,
    mut is_program: impl FnMut(&str) -> bool,
) -> Attempt<()> {
    for_each_file(archive, |name, mode, content| {
        let path = directory.join(name);
        fs::create_dir_all(path.parent().unwrap_or(directory))?;
        let can_run = is_program(name) || mode & 0o111 != 0;
        let mut options = OpenOptions::new();
        options.write(true).create_new(true);
        options.mode(if can_run { 0o755 } else { 0o644 });
        io::copy(content, &mut options.open(path)?).map(drop)
    })
}

/// Visits the name, mode and content of each file. It refuses whatever could reach outside the
/// directory that the archive is unpacked in, or fill the disk.
fn for_each_file(
    archive: &Path,
    mut visit: impl FnMut(&str, u32, &mut dyn Read) -> io::Result<()>,
) -> Attempt<()> {
    let damaged = |error| format!("Its archive is not a zip file that can be read: {error}.");
    let file = File::open(archive).map_err(at(archive))?;
    let mut zip = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    if zip.len() > MAX_FILES {
        return Err(format!("A package may have {MAX_FILES} files."));
    }
    let mut room = MAX_UNPACKED_BYTES;
    for index in 0..zip.len() {
        let entry = zip.by_index(index).map_err(damaged)?;
        let written = entry.name().map_err(damaged)?.into_owned();
        if entry.is_dir() {
            continue;
        }
        let Some(name) = inner_name(&written).filter(|_| !entry.is_symlink()) else {
            return Err(format!(
                "Its archive holds {written:?}, which is a link or leads out of its folder."
            ));
        };
        let size = entry.size();
        room = room
            .checked_sub(size)
            .ok_or_else(|| format!("A package may unpack to {} GiB.", MAX_UNPACKED_BYTES >> 30))?;
        let mode = entry.unix_mode().unwrap_or_default();
        // One byte more reaches the end, where the checksum is compared, or shows a false size.
        let mut content = entry.take(size + 1);
        visit(&name, mode, &mut content)
            .map_err(|error| format!("Unpacking {name:?} failed: {error}."))?;
        if content.limit() == 0 {
            return Err(format!("{name:?} is larger than its archive says."));
        }
    }
    Ok(())
}

/// A name in an archive as a plain relative path, if it is one.
fn inner_name(written: &str) -> Option<String> {
    let mut parts = Vec::new();
    for component in Path::new(written).components() {
        match component {
            Component::Normal(part) => parts.push(part.to_str()?),
            Component::CurDir => {}
            Component::ParentDir | Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    (!parts.is_empty() && !written.contains(['\\', '\n'])).then(|| parts.join("/"))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use zip::ZipWriter;
    use zip::write::SimpleFileOptions;

    use super::*;

    const PROGRAM: &str = "terraform-provider-demo_v1.0.0";

    /// Unpacks an archive of the program and of what `add` adds, in `root/out`.
    fn unpacked(root: &Path, add: impl FnOnce(&mut ZipWriter<File>)) -> Attempt<()> {
        let archive = root.join("demo.zip");
        let mut zip = ZipWriter::new(File::create(&archive).unwrap());
        zip.start_file(PROGRAM, SimpleFileOptions::default())
            .unwrap();
        zip.write_all(b"#!/bin/sh\n").unwrap();
        add(&mut zip);
        zip.finish().unwrap();
        unpack(&archive, "demo", &root.join("out"))
    }

    #[test]
    fn an_archive_has_the_hash_of_its_unpacked_files_and_its_program_can_run() {
        let root = tempfile::tempdir().unwrap();
        unpacked(root.path(), |zip| {
            let options = SimpleFileOptions::default();
            zip.add_directory("docs", options).unwrap();
            zip.start_file("docs/README", options).unwrap();
        })
        .unwrap();
        let out = root.path().join("out");
        assert_eq!(
            hash_files(&files_in(&out).unwrap()),
            hash_archive(&root.path().join("demo.zip"))
        );
        let program = executable(&out, "demo").unwrap().metadata().unwrap();
        assert_ne!(std::os::unix::fs::MetadataExt::mode(&program) & 0o100, 0);
    }

    #[test]
    fn an_archive_cannot_write_outside_its_folder() {
        let root = tempfile::tempdir().unwrap();
        let outside = root.path().join("escaped");
        let absolute = outside.to_str().unwrap();
        for name in ["../escaped", "a/../../escaped", absolute, "..\\escaped"] {
            let _ = fs::remove_dir_all(root.path().join("out"));
            let add = |zip: &mut ZipWriter<File>| {
                zip.start_file(name, SimpleFileOptions::default()).unwrap();
            };
            let error = unpacked(root.path(), add).unwrap_err();
            assert!(error.contains("leads out of its folder"), "{name}: {error}");
            assert!(!outside.exists(), "{name}");
        }
    }

    #[test]
    fn an_archive_with_a_link_is_refused() {
        let root = tempfile::tempdir().unwrap();
        let error = unpacked(root.path(), |zip| {
            let options = SimpleFileOptions::default();
            zip.add_symlink("up", "..", options).unwrap();
            zip.start_file("up/escaped", options).unwrap();
        });
        assert!(error.unwrap_err().contains("is a link"));
        assert!(!root.path().join("escaped").exists());
    }

    #[test]
    fn the_program_of_another_plugin_is_not_taken() {
        assert!(is_executable_of("terraform-provider-google", "google"));
        assert!(!is_executable_of(
            "terraform-provider-google-beta_v1",
            "google"
        ));
    }
}

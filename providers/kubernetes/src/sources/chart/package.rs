//! A chart's files, from a folder, an archive or a repository.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use groundplan_core::{Code, Diagnostic, Digest, FileKind, Files, Result, Value};

use super::helmignore::Ignored;
use crate::sources::download;
use crate::sources::program::Runner;
use crate::tree::Tree;

/// Helm itself refuses a chart of more than 100 MiB.
const MAX_BYTES: u64 = 128 << 20;
const MAX_DEPTH: usize = 24;
/// These differ from one checkout to the next, and are there if the chart is a repository's root.
const NEVER_PART: [&str; 3] = [".git", ".groundplan", ".terraform"];

/// The files of a chart, by their paths in it.
#[derive(Default)]
pub struct Package {
    pub files: BTreeMap<String, Arc<[u8]>>,
    size: u64,
}

/// The error for a chart, or a temporary copy of it, that cannot be read or written.
pub fn unreadable(error: impl Into<io::Error>) -> Diagnostic {
    let detail = format!("The chart cannot be read: {}.", error.into());
    Diagnostic::error(Code::CommandFailed, "Cannot render the bundle", detail)
}

impl Package {
    /// Finds the chart of a `chart` block, and downloads it unless it is local.
    pub async fn open(block: &Value, files: &dyn Files, runner: Runner<'_>) -> Result<Self> {
        let mut package = Self::default();
        let read = match block.text("path") {
            Some(path) => package.add_local(path, files),
            None => {
                let archive = pull(block, runner).await?;
                download::verify(block, "the chart's archive", &archive)?;
                package.add_archive(&archive)
            }
        };
        read.map_err(unreadable)?;
        Ok(package)
    }

    fn add_local(&mut self, path: &str, files: &dyn Files) -> io::Result<()> {
        if files.kind(path)? != Some(FileKind::Directory) {
            return self.add_archive(&files.read(path)?);
        }
        let rules = files.read(&format!("{path}/.helmignore"));
        let ignored = Ignored::parse(&String::from_utf8_lossy(&rules.unwrap_or_default()));
        let mut folders = vec![String::new()];
        while let Some(folder) = folders.pop() {
            if folder.matches('/').count() > MAX_DEPTH {
                let reason = format!("it has folders more than {MAX_DEPTH} deep");
                return Err(io::Error::other(reason));
            }
            for (name, kind) in files.list(&format!("{path}/{folder}"))? {
                let inner = format!("{folder}{name}");
                let is_folder = kind == FileKind::Directory;
                if NEVER_PART.contains(&&*name) || ignored.has(&inner, is_folder) {
                    continue;
                }
                if is_folder {
                    folders.push(format!("{inner}/"));
                } else {
                    let content = files.read(&format!("{path}/{inner}"))?;
                    self.add(inner, content)?;
                }
            }
        }
        Ok(())
    }

    fn add_archive(&mut self, bytes: &[u8]) -> io::Result<()> {
        for entry in tar::Archive::new(GzDecoder::new(bytes)).entries()? {
            let entry = entry?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
            // Everything is in one folder, whose name means nothing.
            if let Some((_, inner)) = path.split_once('/')
                && entry.header().entry_type().is_file()
            {
                let mut content = Vec::new();
                entry.take(MAX_BYTES + 1).read_to_end(&mut content)?;
                self.add(inner.to_owned(), content.into())?;
            }
        }
        Ok(())
    }

    fn add(&mut self, path: String, content: Arc<[u8]>) -> io::Result<()> {
        self.size += content.len() as u64;
        if self.size > MAX_BYTES {
            return Err(io::Error::other("it is larger than 128 MiB"));
        }
        self.files.insert(path, content);
        Ok(())
    }

    /// It is the same for a folder and its archive, and for checkouts with either line end.
    pub fn digest(&self) -> Digest {
        let mut hasher = blake3::Hasher::new();
        // The rules have had their effect on which files there are.
        for (path, content) in self.files.iter().filter(|(path, _)| *path != ".helmignore") {
            // Any other file may be read with `.Files`, where its last newline counts.
            let is_source = path.contains("templates/")
                || path.ends_with("values.yaml")
                || path.ends_with("Chart.yaml");
            let content = match std::str::from_utf8(content) {
                Ok(text) if is_source => Digest::of(as_written(text).trim_end().as_bytes()),
                Ok(text) => Digest::of(as_written(text).as_bytes()),
                Err(_) => Digest::of(content),
            };
            hasher
                .update(path.as_bytes())
                .update(&[0])
                .update(content.as_bytes());
        }
        Digest::finish(&hasher)
    }

    /// The chart as an archive, with one more file.
    pub fn archive_with(&self, path: &str, content: &[u8]) -> io::Result<Vec<u8>> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
        let own = self
            .files
            .iter()
            .map(|(path, content)| (&**path, &**content));
        for (path, content) in own.chain([(path, content)]) {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o600);
            archive.append_data(&mut header, format!("chart/{path}"), content)?;
        }
        archive.into_inner()?.finish()
    }
}

/// The text without what an editor or a checkout adds.
pub fn as_written(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// Has Helm download the chart's archive.
async fn pull(block: &Value, runner: Runner<'_>) -> Result<Vec<u8>, Diagnostic> {
    let repository = block.text("repository").unwrap_or_default();
    let name = block.text("name").unwrap_or_default();
    let version = block.text("version").unwrap_or_default();
    let folder = tempfile::Builder::new()
        .prefix("groundplan-chart-")
        .tempdir()
        .map_err(unreadable)?;
    let mut arguments = vec![
        "pull".into(),
        format!("--version={version}"),
        format!("--destination={}", folder.path().display()),
    ];
    if block.is_true("plain_http") {
        arguments.push("--plain-http".into());
    }
    if repository.starts_with("oci://") {
        arguments.extend([
            "--".into(),
            format!("{}/{name}", repository.trim_end_matches('/')),
        ]);
    } else {
        arguments.extend([format!("--repo={repository}"), "--".into(), name.to_owned()]);
    }
    runner.run("helm", &arguments, Vec::new()).await?;
    let file = std::fs::read_dir(folder.path())
        .and_then(|mut files| files.next().ok_or(io::ErrorKind::NotFound)?);
    file.and_then(|file| std::fs::read(file.path()))
        .map_err(unreadable)
}

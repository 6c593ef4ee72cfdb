//! Where a bundle's manifests come from: files, Kustomize, downloads and Helm charts.

pub mod chart;
mod documents;
pub mod download;
mod kustomize;
mod paths;
mod program;
pub mod rendered;

use std::sync::Arc;

use futures::future::try_join_all;
use groundplan_core::schema::{Attribute, NestedBlock};
use groundplan_core::{
    Code, Diagnostic, Diagnostics, Digest, FileKind, Files, Result, Type, Value,
};
use groundplan_io::Workspace;
use groundplan_sdk::ExpandRequest;

use self::documents::FileCache;
use self::program::{ProgramSlots, Runner};
use self::rendered::{digest_of, in_argument, obtain};
use crate::api::Memo;
use crate::arguments::repeated_block;
use crate::tree::{Tree, path};

pub use documents::{Encrypted, SourceManifest};

/// What the provider has parsed, fetched and rendered, so that many clusters cost no more than one.
///
/// It outlives a session, since one run reads each source to validate, to plan and to apply.
#[derive(Default)]
pub struct SourceCache {
    files: FileCache,
    charts: Memo<Digest, Result<Arc<chart::Package>>>,
    renderings: Memo<Digest, Result<Arc<chart::Rendering>>>,
    outcomes: Memo<Digest, Result<chart::Outcome>>,
    results: Memo<Digest, Result<Value>>,
    program_slots: ProgramSlots,
}

/// Reads a bundle's sources in one workspace.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub cache: &'a SourceCache,
    pub workspace: &'a Workspace,
}

/// The nested blocks by which a bundle names a source.
pub fn blocks() -> [NestedBlock; 2] {
    let download = vec![
        Attribute::required(
            "url",
            Type::String,
            "Where a file of YAML or JSON is, over HTTP or HTTPS.",
        ),
        Attribute::required("sha256", Type::String, "The file's SHA-256, in hex."),
    ];
    [
        chart::block(),
        repeated_block("download", "Manifests at a URL.", download),
    ]
}

/// Checks the parts that are known, and runs nothing.
pub fn check(config: &Value, files: &dyn Files) -> Diagnostics {
    let is_given = |name| {
        config
            .get(name)
            .is_some_and(|value| !value.is_null() && value.as_items() != Some(&[]))
    };
    let mut problems = Diagnostics::new();
    if config.get("paths").is_none_or(Value::is_null)
        && !["kustomize", "chart", "download"].into_iter().any(is_given)
    {
        let detail = "A bundle needs `paths`, `kustomize`, a `chart` block or a `download` block.";
        problems.push(Diagnostic::error(
            Code::MissingArgument,
            "Bundle has no source",
            detail,
        ));
    }
    if let Some(folder) = config.text("kustomize")
        && !matches!(files.kind(folder), Ok(Some(FileKind::Directory)))
    {
        let error = Diagnostic::error(
            Code::NothingMatches,
            "Cannot find manifests",
            format!("There is no folder {folder}."),
        );
        problems.push(error.in_argument(path("kustomize")));
    }
    for (index, block) in config.items("download").iter().enumerate() {
        problems.extend(download::check(block, &path("download").join(index)));
    }
    if let Some(block) = config.get("chart") {
        problems.extend(chart::check(block, files));
    }
    problems
}

impl<'a> Sources<'a> {
    /// The manifests of the files that a bundle's `paths` name. Errors and warnings go to `report`.
    pub fn read_paths(
        self,
        config: &Value,
        files: &dyn Files,
        encrypted: Encrypted,
        report: &mut Diagnostics,
    ) -> Vec<SourceManifest> {
        let known = config
            .items("paths")
            .iter()
            .filter(|path| !path.is_unknown());
        let paths: Vec<&str> = known
            .map(|path| path.as_str().unwrap_or_default())
            .collect();
        let names = report
            .absorb(paths::find(&paths, files))
            .unwrap_or_default();
        self.cache
            .files
            .read_all(&names, files, encrypted, self.workspace, report)
    }

    /// The documents of a bundle's kustomization and downloads, which are the same on every
    /// cluster.
    pub async fn documents(self, request: &ExpandRequest<'_>) -> Result<Vec<SourceManifest>> {
        let mut downloads = Vec::new();
        for (index, block) in request.config.items("download").iter().enumerate() {
            downloads.push(self.download(request, index, block));
        }
        let (kustomized, downloaded) =
            tokio::join!(self.kustomized(request), try_join_all(downloads));
        let mut documents = Vec::new();
        for rendered in [kustomized?].into_iter().chain(downloaded?) {
            for (index, value) in rendered.items("documents").iter().enumerate() {
                let file = rendered.items("files").get(index).and_then(Value::as_str);
                documents.push(SourceManifest {
                    value: value.clone(),
                    origin: None,
                    file: file.map(Arc::from),
                });
            }
        }
        Ok(documents)
    }

    async fn download(
        self,
        request: &ExpandRequest<'_>,
        index: usize,
        block: &Value,
    ) -> Result<Value> {
        let fetch = download::fetch(block, self.workspace);
        let fetch = self.cache.results.get(digest_of(&[block]), fetch);
        let rendered = obtain(request, &format!("download {index}"), fetch).await;
        rendered.map_err(|errors| in_argument(errors, &path("download").join(index)))
    }

    /// What Kustomize renders, or null for a bundle without a kustomization.
    async fn kustomized(self, request: &ExpandRequest<'_>) -> Result<Value> {
        let Some(folder) = request.config.text("kustomize") else {
            return Ok(Value::NULL);
        };
        let key = digest_of(&[&"kustomize".into(), &folder.into()]);
        let build = self
            .cache
            .results
            .get(key, kustomize::build(folder, self.runner()));
        let rendered = obtain(request, "kustomize", build).await;
        rendered.map_err(|errors| in_argument(errors, &path("kustomize")))
    }

    fn runner(self) -> Runner<'a> {
        Runner {
            slots: &self.cache.program_slots,
            workspace: self.workspace,
        }
    }
}

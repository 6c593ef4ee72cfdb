//! All that a chart is rendered from, other than its cluster.

use std::sync::Arc;

use groundplan_core::{Code, Diagnostic, Digest, Files, Result, SourceFile, Value};
use groundplan_sdk::ExpandRequest;
use tokio::sync::OnceCell;

use super::package::{Package, as_written};
use crate::health::restarts;
use crate::lifecycle::ChartMemo;
use crate::object::secrets::slow_digest;
use crate::sources::Sources;
use crate::sources::rendered::digest_of;
use crate::tree::{Tree, path};

/// A `chart` block, with the files that it names.
pub struct Inputs<'a> {
    pub block: &'a Value,
    pub release: &'a str,
    pub values: Value,
    /// The name and the content of each.
    pub values_files: Vec<(&'a str, Arc<[u8]>)>,
    pub sources: Sources<'a>,
    config: &'a Value,
    files: &'a dyn Files,
    package: OnceCell<Arc<Package>>,
}

impl<'a> Inputs<'a> {
    /// A saved plan holds what was rendered, and so none of these files.
    pub fn read(
        request: &ExpandRequest<'a>,
        block: &'a Value,
        sources: Sources<'a>,
    ) -> Result<Self> {
        let files = request.files.unrecorded().unwrap_or(request.files);
        let values = block.cloned_at("values").with_marks_on_leaves();
        sources.workspace.redactor.remember_secrets_in(&values);
        let mut values_files = Vec::new();
        for name in block.strings("values_files") {
            values_files.push((name, read_values_file(name, files)?));
        }
        Ok(Self {
            block,
            release: block.text("release").unwrap_or_default(),
            values,
            values_files,
            sources,
            config: request.config,
            files,
            package: OnceCell::new(),
        })
    }

    fn origin(&self) -> Digest {
        let names = ["path", "repository", "name", "version", "sha256"];
        digest_of(&names.map(|name| self.block.get(name).unwrap_or(&Value::NULL)))
    }

    /// The chart, which is downloaded by the first call.
    pub async fn package(&self) -> Result<&Package> {
        let open = || async {
            let open = async {
                let package = Package::open(self.block, self.files, self.sources.runner());
                package.await.map(Arc::new)
            };
            self.sources.cache.charts.get(self.origin(), open).await
        };
        Ok(self.package.get_or_try_init(open).await?)
    }

    /// The digests by which a later plan tells whether anything has changed.
    ///
    /// A published version never changes, so the one that `earlier` names is not downloaded again.
    pub async fn memo(&self, namespace: &str, earlier: Option<&ChartMemo>) -> Result<ChartMemo> {
        let origin = short(self.origin());
        let is_remote = self.block.text("path").is_none();
        let chart = match earlier.filter(|earlier| is_remote && earlier.origin == origin) {
            Some(earlier) => earlier.chart.clone(),
            None => short(self.package().await?.digest()),
        };
        let mut layers = self.layers();
        layers.retain(|layer| layer.children().next().is_some() || layer.as_str().is_some());
        let inputs = self
            .digest_with_secrets(&chart, &Value::tuple(layers))
            .await?;
        Ok(ChartMemo {
            release: self.release.to_owned(),
            namespace: namespace.to_owned(),
            settings: self.settings().await?,
            origin,
            chart,
            inputs,
            ..ChartMemo::default()
        })
    }

    /// The digest of what changes or leaves out rendered objects. It is empty if that is unknown.
    async fn settings(&self) -> Result<String> {
        let names = ["override", restarts::BLOCK, "chart.skip_hooks"];
        let mut settings =
            Vec::from_iter(names.iter().flat_map(|it| self.config.items(it)).cloned());
        if !settings.is_empty() {
            // An override may be for the clusters with some labels.
            let clusters = self.config.items("clusters").iter();
            settings.extend(clusters.filter_map(|it| it.given("labels")).cloned());
        }
        let settings = Value::tuple(settings);
        if !settings.is_wholly_known() {
            return Ok(String::new());
        }
        self.digest_with_secrets("settings", &settings).await
    }

    async fn digest_with_secrets(&self, label: &str, list: &Value) -> Result<String> {
        let salt = format!("{} {label}", self.release);
        if list.items("").is_empty() {
            return Ok(short(Digest::of(salt.as_bytes())));
        }
        let key = digest_of(&[&salt.as_str().into(), list]);
        let digest = async { Ok(slow_digest(list, &salt).into()) };
        let digest = self.sources.cache.results.get(key, digest).await?;
        Ok(digest.as_str().unwrap_or_default().to_owned())
    }

    /// The values of each file and then of the block. A file that only Helm can read is its text.
    fn layers(&self) -> Vec<Value> {
        let files = self.values_files.iter();
        let files = files.map(|(_, content)| parse_values(content));
        files.chain([self.values.clone()]).collect()
    }

    /// All the values, as `helm get values` would show them.
    pub fn merged_values(&self) -> Value {
        let layers = self.layers().into_iter().filter(|layer| !layer.is_null());
        layers.fold(Value::object::<&str>([]), merge)
    }
}

fn short(digest: Digest) -> String {
    digest.to_string()[..16].to_owned()
}

/// The one document of a file of values, or else its text.
pub fn parse_values(content: &[u8]) -> Value {
    let text = as_written(&String::from_utf8_lossy(content));
    match groundplan_yaml::parse(&SourceFile::new("values", text.clone(), true)) {
        Ok(mut parsed) if parsed.documents.len() <= 1 => parsed
            .documents
            .pop()
            .map(|it| it.value)
            .unwrap_or_default(),
        _ => text.into(),
    }
}

fn merge(mut under: Value, over: Value) -> Value {
    let (Some(fields), Some(_)) = (over.as_fields(), under.as_fields()) else {
        return over;
    };
    for (key, value) in fields.iter() {
        let earlier = under.get(key).cloned().unwrap_or_default();
        under.put(&[key], merge(earlier, value.clone()));
    }
    under
}

/// Refuses a file that SOPS has encrypted, since Helm would put the ciphertext into Secrets.
fn read_values_file(name: &str, files: &dyn Files) -> Result<Arc<[u8]>, Diagnostic> {
    let invalid = |detail: String| {
        Diagnostic::error(Code::InvalidManifest, "Invalid chart", detail)
            .in_argument(path("chart.values_files"))
    };
    let bytes = files
        .read(name)
        .map_err(|error| invalid(format!("{name} cannot be read: {error}.")))?;
    if String::from_utf8_lossy(&bytes).contains("ENC[AES256_GCM,data:") {
        return Err(invalid(format!(
            "{name} is encrypted with SOPS, which Helm cannot read. Give its secrets through \
             `values`."
        )));
    }
    Ok(bytes)
}

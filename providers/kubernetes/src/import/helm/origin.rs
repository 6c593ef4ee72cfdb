//! Where the chart of an imported release comes from, which Helm does not record.

use groundplan_core::{Code, Diagnostic, Files, SourceFile, Value};

use crate::object::fields::scalar_text;
use crate::sources::download::has_credentials;
use crate::tree::Tree;

/// The arguments of a `chart` block for the source that the importer's options name, if any.
pub fn named(release: &Value, options: &Value) -> Result<Option<Value>, Diagnostic> {
    let remote = |repository: &str, name: &str| {
        Value::object([
            ("repository", repository.into()),
            ("name", name.into()),
            ("version", release.cloned_at("chart.metadata.version")),
        ])
    };
    let mut addresses = ["chart", "repository"]
        .into_iter()
        .filter_map(|flag| options.text(flag));
    // The bundle would refuse this too, but its error would quote the line with the credentials.
    if addresses.any(|address| reqwest::Url::parse(address).is_ok_and(|url| has_credentials(&url)))
    {
        let detail =
            "The chart's address goes into a file, so it must hold no user, password or token.";
        return Err(Diagnostic::error(
            Code::InvalidManifest,
            "Invalid chart",
            detail,
        ));
    }
    let Some(chart) = options.text("chart") else {
        let name = release.text("chart.metadata.name").unwrap_or_default();
        return Ok(options
            .text("repository")
            .map(|repository| remote(repository, name)));
    };
    Ok(Some(
        match chart
            .rsplit_once('/')
            .filter(|_| chart.starts_with("oci://"))
        {
            Some((repository, name)) => remote(repository, name),
            None => Value::object([("path", chart.into())]),
        },
    ))
}

/// The error for a release whose stored chart is not complete, and whose source is not named.
pub fn unknown(release: &Value) -> Diagnostic {
    let text = |field| release.text(field).unwrap_or_default();
    let detail = format!(
        "Helm stores neither the subcharts of {} {} nor where it came from. Run `groundplan import \
         helm {} -namespace {}` with -repository=URL, or with -chart and a folder, an archive or an \
         oci:// address.",
        text("chart.metadata.name"),
        text("chart.metadata.version"),
        text("name"),
        text("namespace")
    );
    Diagnostic::error(Code::MissingArgument, "Where is the chart?", detail)
}

/// Warns if a local chart is not the one that was installed. A folder often holds a later version.
pub fn other_version(release: &Value, folder: &str, files: &dyn Files) -> Option<Diagnostic> {
    let path = format!("{folder}/Chart.yaml");
    let text = groundplan_yaml::decode_text(&path, &files.read(&path).ok()?).ok()?;
    let local = groundplan_yaml::parse(&SourceFile::new(path, text, false))
        .ok()?
        .documents
        .pop()?
        .value;
    let title = |chart: &Value| {
        Some(format!(
            "{} {}",
            chart.text("name")?,
            scalar_text(chart.get("version")?)?
        ))
    };
    let local = title(&local)?;
    let installed = title(release.dig("chart.metadata")?)?;
    let detail = format!(
        "The release is of {installed}, but {folder} holds {local}. The next plan \
         upgrades it."
    );
    (local != installed).then(|| {
        Diagnostic::warning(
            Code::PartialResult,
            "The chart is not the release's",
            detail,
        )
    })
}

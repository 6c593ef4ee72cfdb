//! Writes the chart that Helm stored with a release back into files.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_core::Value;

use crate::import::text;
use crate::tree::Tree;

/// The chart's files, by their paths in it. It is `None` if it has subcharts, which Helm does not
/// store.
pub fn files(release: &Value) -> Option<Vec<(String, Vec<u8>)>> {
    let chart = release.get("chart")?;
    let is_of_subchart = |path: &str| path.split('/').nth(1) == Some("charts");
    let manifest = release.text("manifest").unwrap_or_default();
    let templates = manifest
        .lines()
        .filter_map(|line| line.strip_prefix("# Source: "));
    let hooks = release
        .items("hooks")
        .iter()
        .filter_map(|hook| hook.text("path"));
    if !chart.items("metadata.dependencies").is_empty()
        || !chart.items("lock.dependencies").is_empty()
        || templates.chain(hooks).any(is_of_subchart)
    {
        return None;
    }
    let mut files = vec![(
        "Chart.yaml".to_owned(),
        text::write(chart.get("metadata")?).into_bytes(),
    )];
    if let Some(values) = chart.given("values") {
        files.push(("values.yaml".to_owned(), text::write(values).into_bytes()));
    }
    if let Some(schema) = chart.text("schema") {
        files.push((
            "values.schema.json".to_owned(),
            STANDARD.decode(schema).ok()?,
        ));
    }
    for file in chart.items("templates").iter().chain(chart.items("files")) {
        let content = STANDARD
            .decode(file.text("data").unwrap_or_default())
            .ok()?;
        files.push((file.text("name")?.to_owned(), content));
    }
    Some(files)
}

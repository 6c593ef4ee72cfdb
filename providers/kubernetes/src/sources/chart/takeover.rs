//! Goes on from a release that Helm installed.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_core::{Result, Value};

use super::helm::{Document, documents_in};
use super::inputs::{Inputs, parse_values};
use super::package::as_written;
use super::rendering::Rendering;
use super::{ChartTarget, helm_records, hooks};
use crate::object::fields::scalar_text;
use crate::tree::Tree;

/// Helm's record of the revision that is deployed.
pub struct HelmRelease(Value);

impl HelmRelease {
    /// Credentials that may not list Secrets find none.
    pub async fn find(target: &ChartTarget<'_>, name: &str) -> Result<Option<Self>> {
        let cluster = target.managed.known_cluster().await?;
        let Some(cluster) = cluster.filter(|_| helm_records::check_name(name).is_ok()) else {
            return Ok(None);
        };
        let revisions = match helm_records::revisions(cluster, &target.namespace, name).await {
            Ok(revisions) => revisions,
            Err(failure) if failure.code == 403 => return Ok(None),
            Err(failure) => return Err(cluster.failed(&failure).into()),
        };
        let deployed = revisions
            .iter()
            .rfind(|it| it.whole.label("status") == Some("deployed"));
        Ok(deployed.and_then(helm_records::unpack).map(Self))
    }

    pub fn revision(&self) -> u32 {
        let revision = self.0.get("version").and_then(Value::as_i64);
        revision.and_then(|it| it.try_into().ok()).unwrap_or(1)
    }

    /// What Helm applied, with the secrets marked that `rendering` has. Helm does not record the
    /// CRDs of `crds` folders, so those are the rendering's.
    pub fn documents(&self, inputs: &Inputs, rendering: &Rendering) -> Result<Vec<Document>> {
        let mut text = self.0.text("manifest").unwrap_or_default().to_owned();
        for hook in self.0.items("hooks") {
            let [path, manifest] = ["path", "manifest"].map(|it| hook.text(it).unwrap_or_default());
            text += &format!("---\n# Source: {path}\n{manifest}\n");
        }
        let mut documents = documents_in(&text, inputs.sources.workspace)?;
        for document in &mut documents {
            let rendered = rendering.documents.iter().map(|it| &it.value);
            let same: Vec<_> = rendered
                .filter(|it| is_namesake(it, &document.value))
                .collect();
            document.value = crate::object::secrets::mark_like(&document.value, &same);
        }
        let definitions = rendering.documents.iter().filter(|it| it.is_from_crds());
        documents.extend(definitions.cloned());
        Ok(documents)
    }

    /// Whether `helm upgrade` would have nothing new to go by.
    pub async fn has_inputs(
        &self,
        inputs: &Inputs<'_>,
        rendering: &Rendering,
        applied: &[Document],
    ) -> Result<bool> {
        let values = self
            .0
            .given("config")
            .cloned()
            .unwrap_or(Value::object::<&str>([]));
        if !fits(&inputs.merged_values(), &values) {
            return Ok(false);
        }
        let steady = rendering.steady();
        let ordinary = || {
            applied
                .iter()
                .map(|it| &it.value)
                .filter(|it| !hooks::is_hook(it))
        };
        let renders_the_same = steady.iter().filter(|it| !hooks::is_hook(it)).count()
            == ordinary().count()
            && ordinary().all(|applied| steady.iter().any(|it| fits(it, applied)));
        Ok(renders_the_same || self.has_chart(inputs).await?)
    }

    /// A chart may render differently now, since its lookups find more.
    async fn has_chart(&self, inputs: &Inputs<'_>) -> Result<bool> {
        let files = &inputs.package().await?.files;
        let parsed = |name: &str| {
            files
                .get(name)
                .map(|it| parse_values(it))
                .unwrap_or_default()
        };
        let text = |bytes: &[u8]| as_written(&String::from_utf8_lossy(bytes));
        let has_template = |template: &Value| {
            let stored = STANDARD.decode(template.text("data").unwrap_or_default());
            let own = files.get(template.text("name").unwrap_or_default());
            own.map(|it| text(it)) == stored.ok().map(|it| text(&it))
        };
        let templates = self.0.items("chart.templates");
        // Helm adds the values of subcharts to those that it stores.
        let defaults = self.0.cloned_at("chart.values");
        let has_default = |(key, value): (&std::sync::Arc<str>, &Value)| {
            let is_subchart = self
                .0
                .items("chart.metadata.dependencies")
                .iter()
                .any(|it| it.text("alias").or(it.text("name")) == Some(key));
            is_subchart || defaults.get(key).is_none_or(|stored| fits(value, stored))
        };
        Ok(fits(
            &parsed("Chart.yaml").cloned_at("version"),
            &self.0.cloned_at("chart.metadata.version"),
        ) && files
            .keys()
            .filter(|it| it.starts_with("templates/"))
            .count()
            == templates.len()
            && templates.iter().all(has_template)
            && parsed("values.yaml").entries("").all(has_default))
    }
}

pub fn is_namesake(left: &Value, right: &Value) -> bool {
    ["kind", "metadata.name"]
        .iter()
        .all(|field| left.text(field) == right.text(field))
}

/// Whether `actual` is `pattern`, in which an unknown part stands for anything. A number is the
/// same as its text, which is how a variable gives it.
pub fn fits(pattern: &Value, actual: &Value) -> bool {
    if pattern.is_unknown() {
        return true;
    }
    if pattern.children().next().is_none() {
        return actual.children().next().is_none()
            && !actual.is_withheld()
            && scalar_text(pattern) == scalar_text(actual);
    }
    pattern.children().count() == actual.children().count()
        && pattern
            .children()
            .all(|(step, part)| actual.child(&step).is_some_and(|it| fits(part, it)))
}

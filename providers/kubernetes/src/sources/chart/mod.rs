//! A Helm chart as a bundle's source. Helm only renders it: there is no release on the cluster.
//!
//! `planning` decides from `inputs` and `history` whether to render. `rendering` runs `helm`, which
//! sees the cluster through `gateway`. `random` and `hooks` turn its output into an `outcome`.

mod capabilities;
mod gateway;
mod helm;
pub mod helm_records;
mod helmignore;
mod history;
mod hooks;
mod inputs;
mod legacy;
mod lookups;
mod outcome;
mod package;
mod planning;
mod probing;
mod random;
mod rendering;
mod role;
mod schema;
mod secret_values;
mod takeover;
mod target;

use groundplan_core::{Code, Diagnostic, Path, Result, Value};
use groundplan_sdk::{ExpandRequest, Phase};

use self::inputs::Inputs;
use self::planning::Planner;
use super::Sources;
use super::rendered::{digest_of, in_argument};
use crate::lifecycle::{ChartMemo, PrivateData};
use crate::tree::{nested, path};

pub use hooks::{is_hook, is_run};
pub use outcome::Outcome;
pub use package::Package;
pub use rendering::Rendering;
pub use role::{Entry, Role};
pub use schema::{block, check};
pub use target::ChartTarget;

/// What a chart comes to for one placement.
#[derive(Default)]
pub struct ChartOutput {
    pub entries: Vec<Entry>,
    /// What each record is to remember of the release.
    pub memo: Option<ChartMemo>,
    pub has_lookups: bool,
    /// The bundle's overrides are those that the release was applied with.
    pub has_same_settings: bool,
    /// Only for a saved plan of version 1: what the specs of its ordinary objects have as `release`.
    pub legacy_release: Option<Value>,
    pub secret_arguments: Vec<Path>,
    pub warnings: Vec<Diagnostic>,
}

/// Works out a bundle's `chart` block for one cluster and namespace.
pub async fn render<'a>(
    request: &ExpandRequest<'a>,
    block: &'a Value,
    target: &ChartTarget<'_>,
    sources: Sources<'a>,
) -> Result<ChartOutput> {
    let output = output(request, block, target, sources).await;
    output.map_err(|errors| in_argument(errors, &path("chart")))
}

async fn output<'a>(
    request: &ExpandRequest<'a>,
    block: &'a Value,
    target: &ChartTarget<'_>,
    sources: Sources<'a>,
) -> Result<ChartOutput> {
    let name = format!(
        "{} chart {}/{}",
        request.address, target.cluster_name, target.namespace
    );
    let inputs = || Inputs::read(request, block, sources);
    let planned = match request.phase {
        Phase::Plan | Phase::Import => None,
        Phase::Apply { .. } => request.artifacts.load(&name),
    };
    let outcome = match planned.as_ref().map(|it| (it, Outcome::from_artifact(it))) {
        None => {
            let is_import = matches!(request.phase, Phase::Import);
            let outcome = Planner::new(&inputs()?, target)
                .await?
                .plan(is_import)
                .await?;
            request.artifacts.store(&name, outcome.to_artifact());
            outcome
        }
        Some((planned, None)) => return legacy::complete(planned, &inputs()?, target).await,
        // The apply asks before its first write and again later, and only the first answer counts.
        Some((planned, Some(outcome))) => {
            let is_known = target.managed.known_cluster().await?.is_some();
            let key = digest_of(&[&name.into(), planned, &is_known.into()]);
            sources
                .cache
                .outcomes
                .get(key, outcome.complete(inputs, target))
                .await?
        }
    };
    let documents: Vec<Value> = outcome
        .entries
        .iter()
        .map(|it| it.manifest.clone())
        .collect();
    let secrets = secret_values::find(block.get("values").unwrap_or(&Value::NULL), &documents);
    Ok(ChartOutput {
        secret_arguments: secrets
            .iter()
            .map(|leaf| nested(&path("chart.values"), leaf))
            .collect(),
        warnings: Vec::from_iter(warning_if_blind(&outcome)),
        has_lookups: outcome.has_lookups(),
        has_same_settings: target.priors.iter().any(|prior| {
            let memo = PrivateData::read(&prior.private).chart;
            memo.is_some_and(|it| it.settings == outcome.memo.settings)
        }),
        legacy_release: None,
        memo: Some(outcome.memo),
        entries: outcome.entries,
    })
}

fn warning_if_blind(outcome: &Outcome) -> Option<Diagnostic> {
    let capabilities = outcome.memo.capabilities.as_ref()?;
    let detail = "A cluster is known only after apply, so the chart is rendered for Helm's idea of \
                  one, and the next plan may differ. Set kube_version, and api_versions if the \
                  chart asks for any.";
    let warning = Diagnostic::warning(
        Code::PartialResult,
        "Chart rendered without its cluster",
        detail,
    );
    (capabilities.version.is_none() && outcome.basis.is_some())
        .then(|| warning.in_argument(path("chart")))
}

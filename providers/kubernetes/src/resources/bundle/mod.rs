//! `kubernetes_bundle`: one object for each document of some sources, on each of some clusters.

mod draft;
mod import;
mod objects;
mod overrides;
mod placement;
mod recall;
mod release;
mod rules;
mod schema;
mod stages;
mod write_back;

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::{join_all, try_join_all};
use groundplan_core::{Code, Diagnostic, Diagnostics, Redactor, Result, Value};
use groundplan_io::Workspace;
use groundplan_kubernetes_schemas::check_built_in;
use groundplan_sdk::{
    Amendment, ExpandRequest, Expansion, ImportRequest, Imported, ResourceDefinition,
    ValidateRequest, WriteBackRequest,
};

use self::draft::BundleDraft;
use self::placement::Placement;
use self::schema::FORM;
use crate::arguments::check_timeouts;
use crate::fleet::{self, BlockOnCluster, ClusterType, Fleet, ManifestType, Placing};
use crate::lifecycle::{Hook, ManagedCluster, ManifestObjects};
use crate::manifest::placing::Placer;
use crate::manifest::spec::SpecForm;
use crate::sources::chart::{self, ChartOutput, ChartTarget};
use crate::sources::{self, Encrypted, SourceCache, SourceManifest, Sources};
use crate::tree::Tree;

pub use import::id_for_additions;
pub use schema::NAME;

/// The resource type, with the sources that it has read so far.
#[derive(Default)]
pub struct Bundles(SourceCache);

/// One placement of a bundle, with the manifests that it gets.
struct PlacementDraft<'a> {
    block: BlockOnCluster<'a>,
    placement: Placement,
    manifests: Vec<SourceManifest>,
    chart: ChartOutput,
}

/// The resource type's schema, checks and behaviour. Validation shares the cache of `bundles` with
/// planning, so that each file is parsed once.
pub fn definition(bundles: Arc<Bundles>) -> ResourceDefinition<Fleet> {
    fleet::definition::<Bundles>(schema::schema(), move |request| bundles.validate(request))
}

impl Bundles {
    fn sources<'a>(&'a self, workspace: &'a Workspace) -> Sources<'a> {
        Sources {
            cache: &self.0,
            workspace,
        }
    }

    /// The warnings of a bundle's files are reported here alone, since this runs before every plan.
    fn validate(&self, request: ValidateRequest<'_>) -> Diagnostics {
        let ValidateRequest {
            config,
            files,
            workspace,
            is_offline,
        } = request;
        let mut report = check_timeouts(config);
        report.extend(placement::check(config));
        report.absorb(draft::rolls_back_on_failure(config));
        report.extend(overrides::check(config));
        report.extend(sources::check(config, files));
        rules::read(config, &mut report);
        let manifests =
            self.sources(workspace)
                .read_paths(config, files, Encrypted::Skip, &mut report);
        for SourceManifest { value, origin, .. } in manifests.iter().filter(|_| is_offline) {
            if let Some(origin) = origin {
                report.extend(check_built_in(value).map(|fault| origin.locate(fault)));
            }
        }
        report
    }
}

#[async_trait]
impl ClusterType for Bundles {
    const NAME: &'static str = NAME;
    const HAS_MANIFESTS: bool = true;

    type Handler = ManifestObjects;

    fn on(managed: Arc<ManagedCluster>) -> ManifestObjects {
        ManifestObjects {
            managed,
            form: FORM,
        }
    }

    fn summarize(config: &Value, objects: &[(&str, &Value)]) -> Value {
        let manifests = objects
            .iter()
            .filter(|(_, attributes)| !Hook::of(attributes).is_some_and(|it| it.is_for_deletion()))
            .map(|(key, attributes)| (*key, attributes.cloned_at("manifest")));
        let placements =
            placement::clusters(config).and_then(|clusters| placement::read(config, &clusters));
        let placements = match placements {
            Ok(all) => Value::tuple(all.iter().map(Placement::summary)),
            Err(_) => Value::UNKNOWN,
        };
        let mut summary = config.clone();
        summary.put(&["objects"], Value::object(manifests));
        summary.put(&["placements"], placements);
        summary
    }

    fn write_back(
        cluster: &ManagedCluster,
        request: WriteBackRequest<'_>,
    ) -> Result<Vec<Amendment>, String> {
        write_back::write_back(cluster, request)
    }

    async fn import(fleet: &Fleet, request: ImportRequest<'_>) -> Result<Vec<Imported>> {
        import::import(fleet, request).await
    }
}

#[async_trait]
impl ManifestType for Bundles {
    fn name(&self) -> &'static str {
        NAME
    }

    fn form(&self) -> SpecForm {
        FORM
    }

    async fn draft<'a>(
        &'a self,
        fleet: &'a Fleet,
        request: &'a ExpandRequest<'a>,
    ) -> Result<Placing<'a>> {
        if let Some(earlier) = request.recalled {
            return Ok(Box::pin(std::future::ready(recall::recall(
                fleet, request, earlier,
            ))));
        }
        let sources = self.sources(&fleet.workspace);
        let mut draft = BundleDraft::read(request, sources).await?;
        let mut placements = Vec::new();
        for placement in &draft.placements {
            placements.push(PlacementDraft {
                block: BlockOnCluster::new(fleet, request, placement.target.clone()),
                placement: placement.clone(),
                manifests: draft.manifests.clone(),
                chart: ChartOutput::default(),
            });
        }
        let charts: Vec<_> = placements.iter().map(|each| each.chart(sources)).collect();
        let charts = try_join_all(charts).await?;
        for (each, chart) in placements.iter_mut().zip(charts) {
            each.chart = chart;
            draft.add_findings(&mut each.chart);
            each.block.learn(&each.values());
        }
        Ok(Box::pin(place(
            draft,
            placements,
            &fleet.workspace.redactor,
        )))
    }
}

impl PlacementDraft<'_> {
    fn values(&self) -> Vec<&Value> {
        let of_chart = self.chart.entries.iter().map(|entry| &entry.manifest);
        let own = self.manifests.iter().map(|manifest| &manifest.value);
        own.chain(of_chart).collect()
    }

    /// What the bundle's chart renders to here, which is nothing if it has no chart.
    async fn chart(&self, sources: Sources<'_>) -> Result<ChartOutput> {
        let request = self.block.request;
        let Some(chart_block) = request.config.given("chart") else {
            return Ok(ChartOutput::default());
        };
        // The context's namespace is no fallback, since it may differ from one machine to the next.
        let Some(namespace) = self.placement.namespace.clone() else {
            let detail = "A bundle with a chart needs a `namespace`, for the release.";
            return Err(Diagnostic::error(Code::MissingArgument, "Invalid chart", detail).into());
        };
        let overridden = |mut manifest: Value| {
            let config = request.config;
            let all = overrides::read(config, &placement::clusters(config).ok()?).ok()?;
            if manifest.dig("metadata.namespace").is_none() {
                manifest.put(
                    &["metadata", "namespace"],
                    self.placement.namespace.clone()?.into(),
                );
            }
            let redactor = &sources.workspace.redactor;
            overrides::apply_all(&all, &self.block.target.name, manifest, redactor).ok()?
        };
        let target = ChartTarget {
            secrets: request.secrets,
            overridden: &overridden,
            cluster_name: &self.block.target.name,
            namespace,
            managed: &self.block.managed,
            priors: &self.block.priors,
        };
        chart::render(request, chart_block, &target, sources).await
    }

    async fn placer(&self) -> Result<Placer> {
        self.block.placer(&self.values()).await
    }
}

/// Asks all clusters at once what placing needs, and then turns each placement into objects.
async fn place(
    draft: BundleDraft,
    placements: Vec<PlacementDraft<'_>>,
    redactor: &Redactor,
) -> Result<Expansion> {
    let placers: Vec<_> = placements.iter().map(PlacementDraft::placer).collect();
    let placers = join_all(placers).await;
    let mut placed = Vec::new();
    let mut errors = Diagnostics::new();
    for (each, placer) in placements.into_iter().zip(placers) {
        if let Some(placer) = errors.absorb(placer) {
            placed.push(objects::place(&draft, each, placer, redactor)?);
        }
    }
    errors.or(())?;
    draft.finish(placed)
}

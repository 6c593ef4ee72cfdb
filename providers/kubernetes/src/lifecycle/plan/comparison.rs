//! Compares an existing object with its manifest and its record.

use groundplan_core::{Result, Value};

use super::context::PlanContext;
use crate::api::Snapshot;
use crate::diff::drift;
use crate::diff::inherited::inherited;
use crate::diff::merge::{LastApplied, Merged, merge};
use crate::diff::owners::Ownership;
use crate::diff::preview::{spelled_like_manifest, with_drift};
use crate::lifecycle::record;
use crate::tree::Tree;

/// An existing object next to its manifest.
pub struct Comparison {
    /// Absent if the object was not read, so that its record stands in for it.
    pub live: Option<Snapshot>,
    pub merged: Merged,
    /// What the plan shows as the old value: the last manifest with the drift since then, or the
    /// whole object in an import.
    pub before: Value,
    /// The new manifest watches a field that the record does not.
    pub watches_more: bool,
}

impl Comparison {
    /// The object as it is, or as its record has it if it was not read.
    pub fn object(&self) -> &Value {
        self.live.as_ref().map_or(&self.before, |live| &live.body)
    }
}

/// Merges the desired manifest into the live object, or into the record if that was not read.
pub async fn compare(context: &PlanContext<'_>) -> Result<Comparison> {
    let spec = &context.spec;
    let live = live_object(context).await?;
    let basis =
        record::basis(context.recorded.as_ref(), Some(spec)).unwrap_or_else(|| spec.clone());
    let recorded = context.request.prior.map(|prior| {
        let mut watched = prior.watched().clone();
        watched.take("metadata", "uid");
        watched
    });
    let (body, ownership, watched) = match &live {
        Some(live) => {
            let ownership = drift::ownership(live.managed_fields(), &basis, spec.field_manager());
            let watched = drift::watched(&live.body, &basis, &ownership);
            (live.body.clone(), ownership, watched)
        }
        None => {
            let watched = recorded.clone().unwrap_or_default();
            let mut body = watched.clone();
            body.put(&["apiVersion"], basis.manifest.cloned_at("apiVersion"));
            (body, Ownership::default(), watched)
        }
    };

    let imported = live.as_ref().filter(|_| recorded.is_none());
    let inherited = imported.and_then(|live| inherited(live, spec, &ownership));
    let earlier = LastApplied {
        manifest: context.recorded.as_ref().map(|old| &old.manifest),
        inherited: inherited.as_ref(),
        watched: recorded.as_ref().unwrap_or(&watched),
    };
    let merged = merge(&body, spec, &earlier, &ownership);

    let before = match earlier.manifest {
        Some(manifest) => {
            with_drift(Some(manifest), Some(earlier.watched), Some(&watched)).unwrap_or_default()
        }
        None => spelled_like_manifest(&merged.object, &body, context.kind().is_built_in()),
    };
    let watches_more =
        drift::watched(&body, spec, &ownership) != drift::watched(&watched, spec, &ownership);
    Ok(Comparison {
        live,
        merged,
        before,
        watches_more,
    })
}

/// The live object, in the version that the manifest asks for if the server serves that yet.
async fn live_object(context: &PlanContext<'_>) -> Result<Option<Snapshot>> {
    let (Some(detail), Some(cluster)) = (context.live_detail(), context.cluster) else {
        return Ok(None);
    };
    let failed = |failure| cluster.failed(&failure);
    let mut live = detail.parse().map_err(failed)?;
    if let Some(reference) = &context.spec.reference
        && !reference.version.is_empty()
        && live.version() != reference.version
    {
        let resource = cluster
            .discovery
            .resolve(&reference.kind, &reference.version)
            .await;
        if let Some(resource) = resource.map_err(failed)? {
            let converted = cluster.fetch(&resource, reference).await.map_err(failed)?;
            live = converted.unwrap_or(live);
        }
    }
    Ok(Some(context.marked(live)))
}

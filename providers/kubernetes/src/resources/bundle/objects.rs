//! Turns the manifests of one placement into objects.

use groundplan_core::{Fields, Location, Redactor, Result, Value};
use groundplan_io::parallel;
use groundplan_sdk::{Desired, ExpandRequest};

use super::draft::{BundleDraft, ObjectInWave};
use super::placement::Placement;
use super::release::{Member, Release};
use super::{PlacementDraft, overrides, rules};
use crate::health::restarts;
use crate::manifest::placing::Placer;
use crate::object::fields::ignored_by_lifecycle;
use crate::object::reference::Reference;
use crate::sources::chart::{Entry, Role};
use crate::tree::Tree;

/// Makes the objects of one placement.
struct Maker<'a> {
    draft: &'a BundleDraft,
    placement: &'a Placement,
    placer: Placer,
    settings: &'a Fields,
    redactor: &'a Redactor,
}

/// Applies the bundle's overrides and rules to the manifests, and gives them to their cluster.
pub fn place(
    draft: &BundleDraft,
    each: PlacementDraft<'_>,
    placer: Placer,
    redactor: &Redactor,
) -> Result<Vec<ObjectInWave>> {
    let PlacementDraft {
        block,
        placement,
        manifests,
        mut chart,
    } = each;
    let settings = &settings(block.request, &placement);
    let scope = stage_scope(
        &draft.address,
        &placement.target.name,
        placement.namespace.as_deref(),
    );
    // The objects that an override left out are not known without rendering.
    if chart.entries.iter().any(|entry| entry.role.is_settled) && chart.has_same_settings {
        for each in &draft.overrides {
            each.mark_used();
        }
    }
    let maker = Maker {
        draft,
        placement: &placement,
        placer,
        settings,
        redactor,
    };
    let mut objects = Vec::with_capacity(manifests.len() + chart.entries.len());
    let mut origins = Vec::with_capacity(manifests.len());
    let made = parallel::map(manifests, |manifest| {
        let object = maker.make(manifest.value, &Role::default());
        (object, manifest.origin, manifest.file)
    });
    for (object, origin, file) in made {
        let Some(mut object) = object? else {
            continue;
        };
        object.source = file.map(|file| Location::whole(&file));
        if let Some(origin) = origin {
            object.source = Some(origin.location());
            origins.push((origin.location(), origin));
        }
        objects.push(object);
    }
    let mut members = Vec::new();
    for Entry { manifest, role } in std::mem::take(&mut chart.entries) {
        if let Some(object) = maker.make(manifest, &role)? {
            members.push(Member::new(object, role, &chart, &maker.placer.tokens));
        }
    }
    let release = Release {
        members,
        block: &block,
        scope,
        settings,
    };
    objects.extend(release.finish(&chart));
    restarts::stamp(&mut objects);
    block.settle(maker.placer, &mut objects);
    block.managed.note_origins(origins);
    let wave = placement.wave;
    Ok(objects
        .into_iter()
        .map(|object| ObjectInWave { wave, object })
        .collect())
}

impl Maker<'_> {
    /// The object for a manifest, unless that is left out.
    fn make(&self, mut manifest: Value, role: &Role) -> Result<Option<Desired>> {
        let cluster = &self.placement.target.name;
        let mut spec = self.settings.clone();
        self.placer.set_namespace(
            &mut manifest,
            self.placement.namespace.as_deref(),
            &mut spec,
        );
        let settled = (role.is_settled || role.is_dormant).then(|| manifest.clone());
        let overridden =
            overrides::apply_all(&self.draft.overrides, cluster, manifest, self.redactor);
        let manifest = match (overridden, settled) {
            (Ok(None), _) => return Ok(None),
            (_, Some(settled)) => settled,
            (overridden, None) => overridden?.unwrap_or_default(),
        };
        let Some(reference) = Reference::of(&manifest) else {
            return Ok(None);
        };
        if role.is_dormant {
            rules::follow(
                &self.draft.rules,
                &reference,
                &mut Desired::default(),
                &mut spec,
            );
            return Ok(None);
        }
        let mut desired = self.placer.desired(&reference, &manifest);
        rules::follow(&self.draft.rules, &reference, &mut desired, &mut spec);
        spec.insert("manifest", manifest);
        desired.key = Some(format!("{cluster}/{}", reference.key()).into());
        desired.spec = spec.into();
        Ok(Some(desired))
    }
}

/// Names the order among one placement's objects.
///
/// Tokens in stored records hold a digest of this text, so its spelling must never change. A
/// namespace has only letters, digits and dashes, so it needs no escapes.
fn stage_scope(address: &str, cluster: &str, namespace: Option<&str>) -> String {
    match namespace {
        Some(namespace) => format!("{address} {cluster}/Some(\"{namespace}\")"),
        None => format!("{address} {cluster}/None"),
    }
}

/// The block's settings that each object's spec repeats. Those at their default are left out.
fn settings(request: &ExpandRequest, placement: &Placement) -> Fields {
    let mut spec = Fields::new();
    spec.insert("cluster", placement.target.stored());
    for (name, default) in [
        ("wait", true),
        ("adopt", false),
        ("rerun_finished_jobs", false),
    ] {
        if let Some(given) = request.config.get(name).and_then(Value::as_bool)
            && given != default
        {
            spec.insert(name, given.into());
        }
    }
    if let Some(timeouts) = request.config.given("timeouts") {
        spec.insert("timeouts", timeouts.clone());
    }
    let ignored = ignored_by_lifecycle(request.ignore_changes);
    if !ignored.is_empty() {
        spec.insert("ignore", Value::tuple(ignored));
    }
    spec
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scope_of_stages_is_spelled_as_in_stored_tokens() {
        let scope = |namespace| stage_scope("kubernetes_bundle.shop", "edge-1", namespace);
        assert_eq!(
            scope(Some("shop-2")),
            r#"kubernetes_bundle.shop edge-1/Some("shop-2")"#
        );
        assert_eq!(scope(None), "kubernetes_bundle.shop edge-1/None");
    }
}

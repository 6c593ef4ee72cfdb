//! `override` blocks: what differs from one cluster to another.

mod json_patch;
pub(super) mod strategic;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use groundplan_core::{Code, Diagnostic, Diagnostics, Path, Redactor, Result, Value};

use super::placement::choose;
use super::rules::Matcher;
use crate::fleet::ClusterTarget;
use crate::manifest::Findings;
use crate::manifest::normalize::{normalize, with_text_in_text_maps};
use crate::object::reference::Reference;
use crate::object::secrets;
use crate::tree::Tree;

/// One `override` block.
pub struct Override {
    place: Path,
    /// The names of the clusters that it is for.
    clusters: Vec<String>,
    matcher: Matcher,
    effect: OverrideEffect,
    is_optional: bool,
    has_matched: AtomicBool,
    has_patched_a_secret: AtomicBool,
}

enum OverrideEffect {
    Merge(Value),
    JsonPatch(Vec<Value>),
    Exclude,
    Only,
}

fn blocks(config: &Value) -> impl Iterator<Item = (Path, &Value)> {
    let blocks = config.items("override").iter().enumerate();
    blocks.map(|(index, block)| (Path::keys(["override"]).join(index), block))
}

/// Checks the parts that are known.
pub fn check(config: &Value) -> Diagnostics {
    let mut problems = Diagnostics::new();
    for (place, block) in blocks(config).filter(|(_, block)| block.is_wholly_known()) {
        problems.absorb(Matcher::read(block, &place));
        problems.absorb(OverrideEffect::read(block, &place));
    }
    problems
}

/// Reads all of a bundle's overrides, in their order.
pub fn read(config: &Value, clusters: &[ClusterTarget]) -> Result<Vec<Override>> {
    let read = |(place, block): (Path, &Value)| {
        Ok(Override {
            clusters: choose(block, &place, clusters)?
                .into_iter()
                .map(|each| each.name.clone())
                .collect(),
            matcher: Matcher::read(block, &place)?,
            effect: OverrideEffect::read(block, &place)?,
            is_optional: block.is_true("optional"),
            has_matched: AtomicBool::new(false),
            has_patched_a_secret: AtomicBool::new(false),
            place,
        })
    };
    blocks(config).map(read).collect()
}

/// The manifest as all overrides leave it on a cluster, or `None` if one of them leaves it out.
pub fn apply_all(
    overrides: &[Override],
    cluster: &str,
    mut manifest: Value,
    redactor: &Redactor,
) -> Result<Option<Value>, Diagnostic> {
    for each in overrides {
        match each.apply(cluster, manifest, redactor)? {
            Some(changed) => manifest = changed,
            None => return Ok(None),
        }
    }
    Ok(Some(manifest))
}

impl OverrideEffect {
    fn read(block: &Value, place: &Path) -> Result<Self, Diagnostic> {
        let invalid = |detail, at: Path| {
            Err(
                Diagnostic::error(Code::InvalidManifest, "Invalid override", detail)
                    .in_argument(at),
            )
        };
        let patch = block
            .get("patch")
            .filter(|patch| !patch.is_null())
            .map(Value::with_marks_on_leaves);
        match (patch, block.is_true("exclude"), block.is_true("only")) {
            (None, true, false) => Ok(Self::Exclude),
            (None, false, true) => Ok(Self::Only),
            (Some(patch), false, false) => match patch.as_items() {
                Some(operations) => Ok(Self::JsonPatch(operations.to_vec())),
                None if patch.as_fields().is_some() => Ok(Self::Merge(patch)),
                None => invalid(
                    "A patch is an object to merge or a list of JSON patch operations, and only \
                     its values may be unknown. Use yamldecode() for one in YAML.",
                    place.join("patch"),
                ),
            },
            _ => invalid(
                "An override has exactly one of `patch`, `exclude = true` and `only = true`.",
                place.clone(),
            ),
        }
    }
}

impl Override {
    /// For an override that is known to have matched, though the objects are not at hand.
    pub fn mark_used(&self) {
        self.has_matched.store(true, Relaxed);
    }

    /// The manifest as this override leaves it on a cluster; `None` if it leaves it out.
    fn apply(
        &self,
        cluster: &str,
        manifest: Value,
        redactor: &Redactor,
    ) -> Result<Option<Value>, Diagnostic> {
        let reference =
            Reference::of(&manifest).filter(|_| self.clusters.iter().any(|name| name == cluster));
        let Some(reference) = reference else {
            return Ok(Some(manifest));
        };
        if !self.matcher.matches(&reference) {
            return Ok((!matches!(self.effect, OverrideEffect::Only)).then_some(manifest));
        }
        self.mark_used();
        let patched = match &self.effect {
            OverrideEffect::Exclude => return Ok(None),
            OverrideEffect::Only => return Ok(Some(manifest)),
            OverrideEffect::Merge(patch) => {
                strategic::merge(&manifest, patch, reference.kind.is_built_in())
            }
            OverrideEffect::JsonPatch(operations) => json_patch::apply(manifest, operations),
        };
        let is_secret = reference.kind.built_in() == "Secret";
        self.has_patched_a_secret.fetch_or(is_secret, Relaxed);
        let outcome = patched.and_then(|manifest| normalized(manifest, redactor));
        outcome.map(Some).map_err(|problem| {
            let detail =
                format!("The patch does not fit {reference} on the cluster {cluster}: {problem}");
            Diagnostic::error(Code::InvalidManifest, "Cannot apply an override", detail)
                .in_argument(self.place.join("patch"))
        })
    }

    /// The patch, if it has become part of a Secret.
    pub fn secret_argument(&self) -> Option<Path> {
        self.has_patched_a_secret
            .load(Relaxed)
            .then(|| self.place.join("patch"))
    }

    /// The error for an override that has matched no object, unless it is optional.
    pub fn error_if_unused(&self) -> Option<Diagnostic> {
        let detail = "No object that the bundle places on this block's clusters matches its \
             target. If that may be so, set `optional = true`.";
        let error = Diagnostic::error(Code::NothingMatches, "Override matches nothing", detail)
            .in_argument(self.place.join("target"));
        (!self.has_matched.load(Relaxed) && !self.is_optional).then_some(error)
    }
}

fn normalized(mut manifest: Value, redactor: &Redactor) -> Result<Value, String> {
    secrets::mark_values(&mut manifest);
    let mut findings = Findings::default();
    let manifest = normalize(&with_text_in_text_maps(&manifest), &mut findings);
    secrets::remember(&manifest, redactor);
    match findings.0.into_iter().find(Diagnostic::is_error) {
        Some(error) => Err(error.detail),
        None if Reference::of(&manifest).is_none() => {
            Err("the object's name must be known to the plan.".into())
        }
        None => Ok(manifest),
    }
}

//! Reads a bundle's configuration and sources, and joins the objects of all its placements.

use std::collections::HashMap;

use groundplan_core::{Code, Diagnostic, Diagnostics, Path, Result, Step, Value};
use groundplan_sdk::{Desired, ExpandRequest, Expansion};

use super::overrides::{self, Override};
use super::placement::{self, Placement};
use super::rules::{self, Rule};
use super::stages;
use crate::object::reference::Reference;
use crate::sources::chart::ChartOutput;
use crate::sources::{Encrypted, SourceManifest, Sources};
use crate::tree::path;

/// A bundle that has been read, and has yet to be placed on its clusters.
pub struct BundleDraft {
    pub address: String,
    pub placements: Vec<Placement>,
    /// The manifests that are the same for every placement.
    pub manifests: Vec<SourceManifest>,
    pub overrides: Vec<Override>,
    pub rules: Vec<Rule>,
    rolls_back_on_failure: bool,
    secret_arguments: Vec<Path>,
    warnings: Vec<Diagnostic>,
}

/// One object, and the wave of the rollout that it is in.
pub struct ObjectInWave {
    pub wave: usize,
    pub object: Desired,
}

impl BundleDraft {
    /// Reads the block, and each source that is the same on every cluster.
    pub async fn read(request: &ExpandRequest<'_>, sources: Sources<'_>) -> Result<Self> {
        let config = request.config;
        refuse_hidden_arguments(config)?;
        let mut report = Diagnostics::new();
        let mut manifests =
            sources.read_paths(config, request.files, Encrypted::Decrypt, &mut report);
        let rules = rules::read(config, &mut report);
        if report.has_errors() {
            return Err(report);
        }
        let clusters = placement::clusters(config)?;
        let placements = placement::read(config, &clusters)?;
        let overrides = overrides::read(config, &clusters)?;
        manifests.extend(sources.documents(request).await?);
        Ok(Self {
            address: request.address.to_string(),
            placements,
            manifests,
            overrides,
            rules,
            rolls_back_on_failure: rolls_back_on_failure(config)?,
            secret_arguments: Vec::new(),
            warnings: Vec::new(),
        })
    }

    /// Takes over what the bundle's chart has to say about one placement.
    pub fn add_findings(&mut self, chart: &mut ChartOutput) {
        self.secret_arguments.append(&mut chart.secret_arguments);
        for warning in chart.warnings.drain(..) {
            if !self
                .warnings
                .iter()
                .any(|known| known.detail == warning.detail)
            {
                self.warnings.push(warning);
            }
        }
    }

    /// Joins the objects of all placements, and orders them by wave.
    pub fn finish(mut self, placements: Vec<Vec<ObjectInWave>>) -> Result<Expansion> {
        let mut errors: Diagnostics = self
            .overrides
            .iter()
            .filter_map(Override::error_if_unused)
            .collect();
        let mut objects = deduplicate(placements, &mut errors);
        let by_wave = objects
            .iter_mut()
            .map(|each| (each.wave as i64, &mut each.object));
        stages::order(&self.address, by_wave.collect());

        let secret_patches = self.overrides.iter().filter_map(Override::secret_argument);
        self.secret_arguments.extend(secret_patches);
        let empty = |argument, detail| {
            Diagnostic::warning(Code::NothingMatches, "Empty bundle", detail)
                .in_argument(path(argument))
        };
        let mut warnings = self.warnings;
        warnings.extend(self.rules.iter().filter_map(Rule::warning_if_unused));
        if self.placements.is_empty() {
            warnings = vec![empty("clusters", "The bundle is placed on no cluster.")];
        } else if objects.is_empty() {
            warnings.push(empty(
                "paths",
                "The bundle's sources hold no Kubernetes object.",
            ));
        }
        errors.or(Expansion {
            objects: objects.into_iter().map(|each| each.object).collect(),
            secret_arguments: self.secret_arguments,
            rolls_back_on_failure: self.rolls_back_on_failure,
            warnings,
        })
    }
}

/// What the block's `on_failure` says.
pub fn rolls_back_on_failure(config: &Value) -> Result<bool, Diagnostic> {
    match config.get("on_failure").and_then(Value::as_str) {
        None | Some("keep") => Ok(false),
        Some("rollback") => Ok(true),
        Some(other) => {
            let detail = "on_failure is \"keep\" or \"rollback\".";
            let error = Diagnostic::error(Code::InvalidArgument, "Invalid bundle argument", detail);
            Err(error
                .suggesting(other, ["keep", "rollback"])
                .in_argument(path("on_failure")))
        }
    }
}

/// Refuses an unknown or secret value in any argument that decides which objects there are.
fn refuse_hidden_arguments(config: &Value) -> Result<(), Diagnostic> {
    let is_available = |value: &Value| value.is_wholly_known() && !value.has_withheld();
    for argument in config.paths_where(&|part| part.is_unknown() || part.is_sensitive()) {
        let value = config.at(&argument);
        let names: Vec<&str> = argument
            .0
            .iter()
            .map(|step| match step {
                Step::Key(key) => &**key,
                Step::Index(_) => "#",
            })
            .collect();
        let is_secret = match names[..] {
            ["objects" | "placements", ..]
            | ["clusters", "#", ..]
            | ["override", "#", "patch", ..] => continue,
            ["chart", "values", ..] if value.is_some_and(is_available) => continue,
            ["chart", "values", ..] => false,
            _ => value.is_some_and(Value::is_sensitive),
        };
        let (code, problem) = if is_secret {
            (
                Code::SecretExposed,
                "is sensitive, but the addresses of a bundle's objects are public. Use \
                 nonsensitive() if it may be shown",
            )
        } else {
            (
                Code::NotKnownYet,
                "is not known until apply, but a plan must list a bundle's objects. Give it a \
                 value that is known, and use depends_on for the order",
            )
        };
        let detail = format!("{argument} {problem}.");
        return Err(
            Diagnostic::error(code, "Invalid bundle argument", detail).in_argument(argument)
        );
    }
    Ok(())
}

/// Joins the objects of all placements, and refuses duplicates.
///
/// Two placements on one cluster may both have an object, such as a ClusterRole. It is kept once,
/// and must be the same in both.
fn deduplicate(placements: Vec<Vec<ObjectInWave>>, errors: &mut Diagnostics) -> Vec<ObjectInWave> {
    let count = placements.iter().map(Vec::len).sum();
    let mut objects: Vec<ObjectInWave> = Vec::with_capacity(count);
    // For each key, the placement that had it first, and the position of that one's object.
    let mut seen = HashMap::new();
    for (placement, placed) in placements.into_iter().enumerate() {
        for each in placed {
            let key = each.object.key.clone();
            let (first_placement, position) =
                *seen.entry(key).or_insert((placement, objects.len()));
            let Some(first) = objects.get(position) else {
                objects.push(each);
                continue;
            };
            if first_placement == placement {
                errors.push(duplicate(&first.object, &each.object));
            } else if first.object.spec.get("manifest") != each.object.spec.get("manifest") {
                let detail = format!(
                    "{} comes out differently for two namespaces of one cluster, and there can \
                     be only one. Use a bundle for each namespace, and give the object a name of \
                     its own in each.",
                    each.object.key.as_deref().unwrap_or_default()
                );
                errors.push(Diagnostic::error(
                    Code::DuplicateObject,
                    "Duplicate object",
                    detail,
                ));
            }
        }
        if errors.has_errors() {
            break;
        }
    }
    objects
}

fn duplicate(first: &Desired, second: &Desired) -> Diagnostic {
    let reference = second.spec.get("manifest").and_then(Reference::of);
    let place = first
        .source
        .as_ref()
        .map_or("by another document".to_owned(), |source| {
            format!("at {source}")
        });
    let detail = format!(
        "{} is also defined {place}. Remove one of the two.",
        reference.unwrap_or_default()
    );
    Diagnostic {
        location: second.source.clone(),
        ..Diagnostic::error(Code::DuplicateObject, "Duplicate object", detail)
    }
}

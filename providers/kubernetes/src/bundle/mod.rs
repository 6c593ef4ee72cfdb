//! `kubernetes_bundle`: one object for each document in some files.

mod documents;
mod paths;
mod rules;

use std::collections::HashMap;

pub use documents::{Library, Origin};
use groundplan_sdk::provider::{Desired, ExpandRequest, Expansion};
use groundplan_sdk::{Diagnostic, Diagnostics, Fields, Files, Location, Path, Result, Value};
pub use rules::check_field_paths;

use self::documents::{Encrypted, Manifest};
use crate::diff::fields::ignored_by_lifecycle;
use crate::manifest::placing::Placer;
use crate::manifest::reference::Reference;
use crate::tree::Tree;

/// What keys and plans call the cluster that the provider block describes.
pub const DEFAULT_CLUSTER: &str = "default";

/// A bundle before the cluster has had its say.
pub struct Draft {
    manifests: Vec<Manifest>,
    rules: Vec<rules::Rule>,
    /// Reported by `validate` alone, which runs before every plan.
    warnings: Diagnostics,
}

pub fn validate(config: &Value, files: &dyn Files, library: &Library) -> Result<Vec<Diagnostic>> {
    read(config, files, library, Encrypted::Skip).map(|draft| draft.warnings.0)
}

pub fn draft(config: &Value, files: &dyn Files, library: &Library) -> Result<Draft> {
    let mut arguments =
        config.as_fields().into_iter().flat_map(Fields::iter).filter(|(name, _)| &***name != "objects");
    match arguments.find(|(_, value)| !value.is_wholly_known() || value.has_secret()) {
        None => read(config, files, library, Encrypted::Decrypt),
        Some((name, value)) => {
            let problem = if value.has_secret() {
                "is sensitive, but the addresses of a bundle's objects are public. Use nonsensitive() if it may be shown"
            } else {
                "is not known until apply, but a plan must list a bundle's objects. Give it a value that is known, \
                 and use depends_on for the order"
            };
            let error = Diagnostic::error("Invalid bundle argument", format!("{name} {problem}."));
            Err(error.in_argument(Path::keys([&**name])).into())
        }
    }
}

fn read(config: &Value, files: &dyn Files, library: &Library, encrypted: Encrypted) -> Result<Draft> {
    let mut report = crate::check_timeouts(config);
    let rules = rules::read(config, &mut report);
    if config.text("namespace").is_some_and(|name| !crate::manifest::normalize::is_namespace(name)) {
        let error =
            Diagnostic::error("Invalid namespace", "A namespace's name has only letters, digits and dashes.");
        report.push(error.in_argument(Path::keys(["namespace"])));
    }
    let paths = config.items("paths").iter().filter(|path| !path.is_unknown());
    let paths: Vec<&str> = paths.map(|path| path.as_str().unwrap_or_default()).collect();
    let names = report.absorb(paths::find(&paths, files)).unwrap_or_default();
    let manifests: Vec<_> =
        names.iter().flat_map(|name| library.read(name, files, encrypted, &mut report)).collect();
    if report.has_errors() {
        return Err(report);
    }
    Ok(Draft { manifests, rules, warnings: report })
}

impl Draft {
    pub fn manifests(&self) -> impl Iterator<Item = &Value> {
        self.manifests.iter().map(|manifest| &manifest.value)
    }

    /// The objects, and where each is written.
    pub fn finish(
        mut self,
        request: &ExpandRequest,
        placer: &Placer,
    ) -> Result<(Expansion, Vec<(Location, Origin)>)> {
        let (mut objects, mut origins, mut errors) = (Vec::new(), Vec::new(), Diagnostics::new());
        let mut seen = HashMap::new();
        for Manifest { value: mut manifest, origin } in std::mem::take(&mut self.manifests) {
            let mut spec = settings(request);
            placer.set_namespace(&mut manifest, request.config.text("namespace"), &mut spec);
            let Some(reference) = Reference::of(&manifest) else { continue };
            let (key, location) = (format!("{DEFAULT_CLUSTER}/{}", reference.key()), origin.location());
            if let Some(first) = seen.insert(key.clone(), location.clone()) {
                let detail = format!("{reference} is also defined at {first}. Remove one of the two.");
                errors.push(origin.locate(Diagnostic::error("Duplicate object", detail)));
            }
            let mut desired = placer.desired(Some(&reference), &manifest);
            self.follow_rules(&reference, &mut desired, &mut spec);
            spec.insert("manifest", manifest);
            objects.push(Desired {
                key: Some(key.into()),
                source: Some(location.clone()),
                spec: spec.into(),
                ..desired
            });
            origins.push((location, origin));
        }
        let mut warnings: Vec<_> = self.rules.iter().filter_map(rules::Rule::warning_if_unused).collect();
        if objects.is_empty() {
            let warning =
                Diagnostic::warning("Empty bundle", "The bundle's paths hold no Kubernetes object.");
            warnings.push(warning.in_argument(Path::keys(["paths"])));
        }
        errors.or((Expansion { objects, secret_arguments: Vec::new(), warnings }, origins))
    }

    fn follow_rules(&mut self, reference: &Reference, desired: &mut Desired, spec: &mut Fields) {
        for rule in &mut self.rules {
            if !rule.applies_to(reference) {
                continue;
            }
            match rule.block {
                "keep" => desired.keep = true,
                "guard" => desired.guard = true,
                "ignore" => {
                    let earlier = spec.get("ignore").map_or(&[][..], |paths| paths.items(""));
                    spec.insert("ignore", Value::tuple([earlier, &rule.fields].concat()));
                }
                consent => spec.insert(consent, true.into()),
            }
        }
    }
}

/// The block's settings that each object's spec repeats. Those at their default are left out.
fn settings(request: &ExpandRequest) -> Fields {
    let mut spec = Fields::new();
    spec.insert("cluster", DEFAULT_CLUSTER.into());
    for (name, default) in [("wait", true), ("adopt", false), ("rerun_finished_jobs", false)] {
        if request.config.get(name).and_then(Value::as_bool).is_some_and(|given| given != default) {
            spec.insert(name, (!default).into());
        }
    }
    if let Some(timeouts) = request.config.get("timeouts").filter(|timeouts| !timeouts.is_null()) {
        spec.insert("timeouts", timeouts.clone());
    }
    let ignored = ignored_by_lifecycle(request.ignore_changes);
    if !ignored.is_empty() {
        spec.insert("ignore", Value::tuple(ignored));
    }
    spec
}

pub fn summarize(config: &Value, objects: &[(&str, &Value)]) -> Value {
    let manifests = objects
        .iter()
        .map(|(key, attributes)| (*key, attributes.get("manifest").cloned().unwrap_or_default()));
    let mut summary = config.clone();
    summary.put(&["objects"], Value::object(manifests));
    summary
}

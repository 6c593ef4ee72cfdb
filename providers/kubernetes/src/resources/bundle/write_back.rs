//! Puts changes from outside into a bundle's manifests, or into an override where it has none.

use groundplan_core::{FieldChange, FieldStep, Value};
use groundplan_sdk::{Amendment, WriteBackRequest};

use super::overrides::strategic;
use super::placement;
use crate::diff::drift::check_writable;
use crate::fleet::ClusterTarget;
use crate::lifecycle::ManagedCluster;
use crate::manifest::spec::Spec;
use crate::object::reference::Reference;
use crate::tree::Tree;

pub fn write_back(
    cluster: &ManagedCluster,
    request: WriteBackRequest<'_>,
) -> Result<Vec<Amendment>, String> {
    request.changes.iter().try_for_each(check_writable)?;
    let spec = Spec::recorded(&request.desired.spec);
    if spec.manifest.text("kind") == Some("Secret")
        && request
            .changes
            .iter()
            .any(|it| it.field.attribute() == Some("data"))
    {
        return Err("it is secret".to_owned());
    }
    let origin = cluster.origin_of(request.desired);
    // Where an override has the last word, editing the file would change nothing.
    let is_as_written = |change: &&FieldChange| {
        let written = origin.as_ref().and_then(|it| it.written());
        written.is_some_and(|written| {
            request.config.items("override").is_empty()
                || change.field.get(written) == change.field.get(&spec.manifest)
        })
    };
    let (in_file, in_override): (Vec<_>, Vec<_>) = request.changes.iter().partition(is_as_written);

    let mut amendments = Vec::new();
    if let Some(origin) = origin.as_ref().filter(|_| !in_file.is_empty()) {
        let file = origin.location().file;
        if origin.written().is_some_and(|it| it.get("sops").is_some()) {
            return Err(format!("{file} is encrypted"));
        }
        let edits = origin.edits_for(&in_file).ok_or_else(|| {
            format!(
                "it cannot be changed in {file} alone, as when other parts repeat it by an alias"
            )
        })?;
        amendments.push(Amendment::Text(edits));
    }
    if !in_override.is_empty() {
        amendments.push(Amendment::Block(override_block(
            request.config,
            &spec,
            &in_override,
        )?));
    }
    Ok(amendments)
}

fn override_block(config: &Value, spec: &Spec, changes: &[&FieldChange]) -> Result<String, String> {
    let no_patch = || "no patch can express it".to_owned();
    let reference = spec.reference.as_ref().ok_or_else(no_patch)?;
    let mut wanted = spec.manifest.clone();
    if !changes.iter().all(|change| change.make_in(&mut wanted)) {
        return Err(no_patch());
    }
    let gives_wanted = |patch: &Value| {
        strategic::merge(&spec.manifest, patch, reference.kind.is_built_in()).as_ref()
            == Ok(&wanted)
    };
    let patches = [true, false].map(|by_items| patch(changes, &wanted, by_items));
    let patch = patches
        .into_iter()
        .find(gives_wanted)
        .ok_or_else(no_patch)?;
    if patch.has_secret() {
        return Err("its list has a secret, which the override would have to repeat".to_owned());
    }

    let mut lines = vec!["override {".to_owned()];
    if placement::clusters(config).is_ok_and(|clusters| clusters.len() > 1) {
        let name = Value::from(ClusterTarget::of(spec.stored).name);
        lines.push(format!(
            "cluster_names = [{}]",
            groundplan_lang::literal(&name)
        ));
    }
    lines.push(format!("target = {{ {} }}", target(reference)));
    lines.push(format!("patch = {}", groundplan_lang::literal(&patch)));
    Ok(lines.join("\n") + "\n}")
}

fn target(reference: &Reference) -> String {
    let criteria = [
        ("kind", Some(reference.kind.name.as_str())),
        ("namespace", reference.namespace.as_deref()),
        ("name", Some(reference.name.as_str())),
    ];
    let written = criteria.into_iter().filter_map(|(name, text)| {
        Some(format!(
            "{name} = {}",
            groundplan_lang::literal(&text?.into())
        ))
    });
    Vec::from_iter(written).join(", ")
}

/// A merge patch that leads to `wanted`. Unless `by_items`, it repeats each list that changes.
fn patch(changes: &[&FieldChange], wanted: &Value, by_items: bool) -> Value {
    let mut patch = Value::NULL;
    for change in changes {
        let mut field = change.field.clone();
        let is_opaque = |step: &FieldStep| match step {
            FieldStep::Key(_) => false,
            FieldStep::Item(..) => !by_items,
            FieldStep::Index(_) => true,
        };
        if let Some(position) = field.0.iter().position(is_opaque) {
            field.0.truncate(position);
        }
        let value = match (field.get(wanted), field.0.last()) {
            (Some(value), _) => value.clone(),
            (None, Some(FieldStep::Item(key, name))) => {
                Value::object([(*key, name.clone()), ("$patch", "delete".into())])
            }
            (None, _) => Value::NULL,
        };
        let part = FieldChange {
            field,
            before: None,
            after: Some(value),
        };
        part.make_in(&mut patch);
    }
    patch
}

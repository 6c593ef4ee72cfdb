//! Reads the records and saved plans of version 1, which rendered every chart as a first install
//! with no cluster, and remembered nothing of its inputs.

use groundplan_core::{Result, Value};

use super::history::History;
use super::hooks::{self, Occasion};
use super::inputs::Inputs;
use super::rendering::{self, Rendering};
use super::role::{Entry, Role};
use super::takeover::fits;
use super::{ChartOutput, ChartTarget};
use crate::health::restarts;
use crate::lifecycle::{Capabilities, ChartMemo, Hook, PrivateData};
use crate::sources::rendered::{digest_of, fill, filled};
use crate::tree::Tree;

/// The annotation by which a hook Job was replaced at each upgrade.
const REVISION: &str = "groundplan.dev/revision";

/// The `release` in the specs of a chart's ordinary objects, if the records are of that version.
pub fn release<'a>(target: &ChartTarget<'a>) -> Option<&'a Value> {
    let releases = target
        .priors
        .iter()
        .filter_map(|object| object.spec.get("release"));
    let own = releases.filter(|release| release.text("namespace") == Some(&target.namespace));
    own.max_by_key(|release| release.is_true("upgraded"))
}

/// Renders the chart as that version did.
pub async fn render(
    inputs: &Inputs<'_>,
    target: &ChartTarget<'_>,
    capabilities: &Capabilities,
) -> Result<std::sync::Arc<Rendering>> {
    let blind = Capabilities {
        is_live: false,
        ..capabilities.clone()
    };
    rendering::render(inputs, target, 1, &blind).await
}

/// Adds the records that have no memo, each with a copy of `memo`.
pub fn add_records(
    history: &mut History,
    target: &ChartTarget<'_>,
    occasion: &Occasion,
    rendering: &Rendering,
    memo: &ChartMemo,
) {
    for prior in target
        .priors
        .iter()
        .filter(|it| PrivateData::read(&it.private).chart.is_none())
    {
        let manifest = prior.spec.cloned_at("manifest");
        let document = rendering
            .documents
            .iter()
            .find(|it| occasion.is_same(&it.value, &manifest));
        if document.is_none() && prior.spec.text("release.namespace") != Some(&target.namespace) {
            continue;
        }
        let mut spec = prior.spec.clone();
        let is_hook = hooks::is_hook(&manifest);
        if is_hook && hooks::is_run(&manifest) {
            spec.put(&["hook"], Hook::new("earlier", 0).to_value());
        }
        let is_from_crds = document.is_some_and(|it| it.is_from_crds());
        let memo = ChartMemo {
            template: document.map(|it| it.template.clone()).unwrap_or_default(),
            keep: is_from_crds
                || (Hook::of(&spec).is_none() && crate::lifecycle::has_keep_policy(&manifest)),
            stage: prior.spec.get("release").map(|_| 0),
            is_from_crds,
            ..memo.clone()
        };
        history.add(&spec, memo);
    }
}

/// Whether that version would have run the upgrade hooks now. It is `None` if the records do not
/// say what it rendered last.
pub fn is_upgrade(
    target: &ChartTarget<'_>,
    occasion: &Occasion,
    rendering: &Rendering,
) -> Option<bool> {
    let mut applied = Vec::new();
    for (document, steady) in rendering.documents.iter().zip(rendering.steady()) {
        let events = ["pre-install", "post-install", "pre-upgrade", "post-upgrade"];
        let is_supported = steady.text("kind") != Some("Pod")
            && events.iter().any(|it| hooks::has_event(&steady, it));
        if !hooks::is_hook(&steady) || (is_supported && !hooks::is_skipped(&steady, occasion.block))
        {
            let marked = steady.marked_like(&document.value);
            applied.push(marked.rewrite(&mut |part| part.is_sensitive().then_some(Value::NULL)));
        }
    }
    let now = digest_of(&Vec::from_iter(&applied)).to_string();
    let manifests = target
        .priors
        .iter()
        .filter_map(|it| it.spec.get("manifest"));
    let mut jobs = manifests.filter(|it| applied.iter().any(|own| occasion.is_same(own, it)));
    let of_job = jobs.find_map(|job| job.dig("spec.template")?.annotation(REVISION));
    let installed = release(target)
        .filter(|it| !it.is_true("upgraded"))
        .and_then(|it| it.text("installed"));
    match of_job.or(installed) {
        Some(last) => Some(!now.starts_with(last)),
        None => applied.iter().any(is_upgrade_job).then_some(true),
    }
}

fn is_upgrade_job(manifest: &Value) -> bool {
    let is_for_upgrade =
        hooks::has_event(manifest, "pre-upgrade") || hooks::has_event(manifest, "post-upgrade");
    is_for_upgrade && manifest.text("kind") == Some("Job")
}

/// Whether that version would have found nothing to change in the chart's ordinary objects.
pub fn is_unchanged(
    history: &History,
    target: &ChartTarget<'_>,
    occasion: &Occasion,
    rendering: &Rendering,
) -> bool {
    let steady = rendering
        .steady()
        .into_iter()
        .filter(|it| !hooks::is_hook(it));
    let wanted: Vec<Value> = steady.filter_map(|it| (target.overridden)(it)).collect();
    let recorded = history.manifests.iter().map(|it| &it.entry.manifest);
    let recorded: Vec<&Value> = recorded.filter(|it| !hooks::is_hook(it)).collect();
    let comparable = |manifest: &Value| {
        let mut manifest = restarts::without_stamps(manifest);
        manifest.take("metadata", "namespace");
        manifest
    };
    let is_recorded = |wanted: &Value| {
        let mut same = recorded.iter().filter(|it| occasion.is_same(it, wanted));
        same.any(|it| {
            fits(
                &comparable(wanted),
                &comparable(&target.secrets.restore(it, wanted)),
            )
        })
    };
    wanted.len() == recorded.len() && wanted.iter().all(is_recorded)
}

/// What a saved plan of that version had rendered, with its secrets and random values filled in.
pub async fn complete(
    planned: &Value,
    inputs: &Inputs<'_>,
    target: &ChartTarget<'_>,
) -> Result<ChartOutput> {
    let capabilities = Capabilities {
        version: planned.text("capabilities.version").map(str::to_owned),
        apis: planned
            .strings("capabilities.apis")
            .map(str::to_owned)
            .collect(),
        is_live: false,
    };
    let mut documents = planned.items("documents").to_vec();
    for document in documents.iter_mut().filter(|it| !it.is_wholly_known()) {
        if let Some(live) = target.live(document).await? {
            *document = fill(document, &live.body, Value::is_unknown);
        }
    }
    let is_hole = |part: &Value| part.is_unknown() || part.is_withheld();
    if documents.iter().any(|it| it.any(&is_hole)) {
        let fresh = rendering::render(inputs, target, 1, &capabilities).await?;
        let fresh = fresh.documents.iter().map(|it| it.value.clone());
        let [own, fresh] =
            [documents, fresh.collect()].map(crate::sources::rendered::with_documents);
        documents = filled(&own, &fresh, is_hole).items("documents").to_vec();
    }
    let revision = planned.cloned_at("revision");
    let install_hooks = documents
        .iter()
        .filter(|it| hooks::has_event(it, "pre-install") || hooks::has_event(it, "post-install"));
    let label = |hook: &Value| {
        ["kind", "metadata.name"]
            .map(|it| hook.text(it).unwrap_or_default())
            .join(" ")
            .into()
    };
    let mut release = release(target).cloned().unwrap_or(Value::object([
        ("namespace", target.namespace.as_str().into()),
        ("installed", revision.clone()),
        ("install_hooks", Value::tuple(install_hooks.map(label))),
    ]));
    if release.get("installed") != Some(&revision) {
        release.put(&["upgraded"], true.into());
    }
    let applied = documents
        .into_iter()
        .filter(|it| hooks::is_ever_applied(it) && !hooks::is_skipped(it, inputs.block));
    Ok(ChartOutput {
        entries: applied.map(|manifest| entry(manifest, &revision)).collect(),
        legacy_release: Some(release),
        ..ChartOutput::default()
    })
}

/// The saved plan has the order already, so a stage says only whether it is a hook.
fn entry(mut manifest: Value, revision: &Value) -> Entry {
    let stage = match manifest.text("kind") {
        _ if hooks::is_hook(&manifest) => Some(-1),
        Some("CustomResourceDefinition" | "Namespace") => None,
        _ => Some(0),
    };
    if is_upgrade_job(&manifest) {
        manifest.put(
            &["spec", "template", "metadata", "annotations", REVISION],
            revision.clone(),
        );
    }
    let role = Role {
        stage,
        ..Role::default()
    };
    Entry { manifest, role }
}

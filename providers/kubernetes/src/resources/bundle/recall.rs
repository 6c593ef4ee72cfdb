//! A bundle's objects in a rollback. They come from records, so no source is read and no hook runs.

use std::collections::{BTreeMap, HashMap};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_core::{Result, Value};
use groundplan_sdk::{Desired, ExpandRequest, Expansion, Object, Phase, Private};

use super::placement;
use crate::fleet::{BlockOnCluster, ClusterTarget, Fleet};
use crate::lifecycle::{ChartMemo, Hook, PrivateData};
use crate::tree::Tree;

/// Brings the earlier objects up to date with their clusters and with their releases' revisions.
pub fn recall(fleet: &Fleet, request: &ExpandRequest, earlier: &[Desired]) -> Result<Expansion> {
    let mut objects = earlier.to_vec();
    if matches!(request.phase, Phase::Plan) {
        keep_hooks_as_they_are(request, &mut objects);
        number_releases(request, &mut objects);
    }

    let today = placement::clusters(request.config).unwrap_or_default();
    let mut by_cluster: HashMap<String, Vec<&mut Desired>> = HashMap::new();
    for object in &mut objects {
        let name = ClusterTarget::of(&object.spec).name;
        by_cluster.entry(name).or_default().push(object);
    }
    for (name, mut objects) in by_cluster {
        let recorded = ClusterTarget::of(&objects[0].spec);
        let target = today
            .iter()
            .find(|it| it.name == name)
            .cloned()
            .unwrap_or(recorded);
        for object in &mut objects {
            object.spec.put(&["cluster"], target.stored());
            object.container = target.container();
        }
        let manifests: Vec<_> = objects
            .iter()
            .filter_map(|it| it.spec.get("manifest"))
            .collect();
        BlockOnCluster::new(fleet, request, target).learn(&manifests);
    }

    // A Secret that has been deleted since may have been made of a value that the block still has.
    request
        .secrets
        .restore(&Value::NULL, &encoded_secrets(request.config));
    Ok(Expansion {
        objects,
        ..Expansion::default()
    })
}

fn is_run(spec: &Value) -> bool {
    Hook::of(spec).is_some_and(|hook| !hook.is_for_deletion())
}

/// The record of a hook says that it has run, which stays true. So today's take the place of those
/// that there were.
fn keep_hooks_as_they_are(request: &ExpandRequest, objects: &mut Vec<Desired>) {
    let release = |private: &Private| {
        PrivateData::read(private)
            .chart
            .map(|it| (it.release, it.namespace))
    };
    let releases: Vec<_> = objects
        .iter()
        .filter_map(|it| release(&it.private))
        .collect();
    objects.retain(|object| !is_run(&object.spec));
    for (key, prior) in &request.prior {
        if is_run(&prior.spec) && release(&prior.private).is_some_and(|it| releases.contains(&it)) {
            objects.push(Desired {
                key: key.map(Into::into),
                identity: prior.identity.clone(),
                private: prior.private.clone(),
                ..Desired::new(prior.spec.clone())
            });
        }
    }
}

/// As under Helm, a rollback is a new revision of each release that it changes.
///
/// It also turns each record's private data into the memo that a desired object has.
fn number_releases(request: &ExpandRequest, objects: &mut [Desired]) {
    let key = |spec: &Value, memo: &ChartMemo| {
        (
            ClusterTarget::of(spec).name,
            memo.namespace.clone(),
            memo.release.clone(),
        )
    };
    let mut newest: HashMap<_, ChartMemo> = HashMap::new();
    let memo_of = |prior: &Object| PrivateData::read(&prior.private).chart;
    for (spec, memo) in request
        .prior
        .iter()
        .filter_map(|(_, it)| Some((&it.spec, memo_of(it)?)))
    {
        let known = newest
            .entry(key(spec, &memo))
            .or_insert_with(|| memo.clone());
        if memo.revision > known.revision {
            *known = memo;
        }
    }

    let mut releases: BTreeMap<_, Vec<(&mut Desired, ChartMemo)>> = BTreeMap::new();
    for object in objects {
        if let Some(memo) = PrivateData::read(&std::mem::take(&mut object.private)).chart {
            releases
                .entry(key(&object.spec, &memo))
                .or_default()
                .push((object, memo));
        }
    }
    for (release, members) in releases {
        let written = members.iter().filter(|(object, _)| !is_run(&object.spec));
        let Some(earlier) = written
            .map(|(_, memo)| memo)
            .max_by_key(|it| it.revision)
            .cloned()
        else {
            continue;
        };
        let (revision, runs) = match newest.get(&release) {
            Some(now) if now.inputs == earlier.inputs => (now.revision, now.runs),
            Some(now) => (now.revision + 1, 0),
            None => (earlier.revision, 0),
        };
        let size = members.len();
        for (object, own) in members {
            // An object that an unfinished apply had not reached keeps the inputs that it came from.
            let source = if is_run(&object.spec) { &earlier } else { &own };
            let memo = ChartMemo {
                revision,
                runs,
                size,
                origin: source.origin.clone(),
                chart: source.chart.clone(),
                inputs: source.inputs.clone(),
                settings: source.settings.clone(),
                lasting_hooks: earlier.lasting_hooks,
                ..own.clone()
            };
            object.made_from = Some(memo.made_from());
            object.private = serde_json::to_value(memo).unwrap_or_default();
        }
    }
}

/// Each secret text in `config`, as a Secret's data would hold it.
fn encoded_secrets(config: &Value) -> Value {
    let config = config.with_marks_on_leaves();
    let paths = config.paths_where(&|part| part.as_str().is_some());
    let texts = paths
        .iter()
        .filter_map(|path| config.at(path).filter(|it| it.is_sensitive())?.as_str());
    Value::tuple(texts.map(|text| Value::from(STANDARD.encode(text)).sensitive()))
}

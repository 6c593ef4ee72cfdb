//! Records the objects of a bundle or a `kubernetes_manifest` as they are, for an import.

use groundplan_core::WriteOnly;
use groundplan_core::{Address, Code, Diagnostic, Mode, ModulePath, Path, Result, Value};
use groundplan_sdk::{
    Desired, ExpandRequest, ImportRequest, Imported, NoArtifacts, NoSecrets, Object, Phase,
    ReadRequest, Reading,
};

use crate::api::Snapshot;
use crate::diff::drift;
use crate::diff::merge::{LastApplied, merge};
use crate::fleet::Fleet;
use crate::lifecycle::{ChartMemo, Hook, PrivateData, Written, detail_of, nulls};
use crate::manifest::Findings;
use crate::manifest::normalize::{normalize, with_text_in_text_maps};
use crate::manifest::nulls::without_nulls;
use crate::manifest::spec::{Spec, SpecForm, set_namespace};
use crate::object::fields::Cursor;
use crate::tree::Tree;

/// The import of one instance.
pub struct Recorder<'a> {
    fleet: &'a Fleet,
    type_name: &'a str,
    form: SpecForm,
    request: ImportRequest<'a>,
    /// The manifest that Terraform applied last, if the import comes from its state.
    pub applied: Option<Value>,
}

/// The error for an import of something that does not exist.
pub fn absent(what: &dyn std::fmt::Display) -> Diagnostic {
    Diagnostic::error(
        Code::ImportFailed,
        "Cannot import",
        format!("The cluster has no {what}."),
    )
}

impl<'a> Recorder<'a> {
    /// Starts the import of one instance of the type `type_name`.
    pub fn new(
        fleet: &'a Fleet,
        type_name: &'a str,
        form: SpecForm,
        request: ImportRequest<'a>,
    ) -> Self {
        let applied = request
            .remembered
            .and_then(|attributes| attributes.get("manifest"))
            .map(|manifest| normalize(&with_text_in_text_maps(manifest), &mut Findings::default()))
            // Terraform sends no null field.
            .map(|manifest| without_nulls(&manifest));
        Self {
            fleet,
            type_name,
            form,
            request,
            applied,
        }
    }

    /// The objects that the instance's configuration describes.
    pub async fn expand(&self) -> Result<Vec<Desired>> {
        // The address only names the order among the objects, which a record does not hold.
        let address = Address::new(
            ModulePath::default(),
            Mode::Managed,
            self.type_name.into(),
            "".into(),
        );
        let requests = [ExpandRequest {
            type_name: self.type_name,
            address: &address,
            config: self.request.config,
            write_only: WriteOnly::NONE,
            ignore_changes: &[],
            replace: &[],
            special_request: None,
            prior: Vec::new(),
            recalled: None,
            phase: Phase::Import,
            secrets: &NoSecrets,
            files: self.request.files,
            artifacts: &NoArtifacts,
            refresh: true,
        }];
        let answer = self.fleet.expand_manifests(&requests).await.pop();
        Ok(answer.transpose()?.unwrap_or_default().objects)
    }

    /// Records those of `objects` that exist. `what` completes "The cluster has no", if none does.
    pub async fn record_all(&self, objects: &[Desired], what: &str) -> Result<Vec<Imported>> {
        let requests: Vec<_> = objects
            .iter()
            .map(|object| ReadRequest {
                type_name: self.type_name,
                prior: None,
                spec: Some(&object.spec),
            })
            .collect();
        let readings = self.fleet.read_manifests(&requests).await;
        let mut imported = Vec::new();
        for (desired, reading) in objects.iter().zip(readings) {
            if let Some(object) = self.record(desired, reading?).await? {
                imported.push(Imported {
                    key: desired.key.clone(),
                    is_shared: desired.is_shared,
                    object,
                });
            }
        }
        // What Terraform's state holds and the cluster has lost is for the next plan to create.
        if imported.is_empty() && self.request.remembered.is_none() {
            return Err(absent(&what).into());
        }
        Ok(imported)
    }

    async fn record(&self, desired: &Desired, reading: Reading) -> Result<Option<Object>> {
        if matches!(reading, Reading::Unread) {
            let detail =
                "The cluster is known only after apply. Import or apply what it comes from first.";
            return Err(Diagnostic::error(Code::ImportFailed, "Cannot import", detail).into());
        }
        let mut chart: Option<ChartMemo> = serde_json::from_value(desired.private.clone()).ok();
        if Hook::of(&desired.spec).is_some() {
            let private = PrivateData {
                chart,
                ..PrivateData::default()
            };
            return Ok(Some(Object {
                spec: desired.spec.clone(),
                attributes: desired.spec.clone(),
                private: private.to_private(),
                ..Object::default()
            }));
        }
        let Some(detail) = reading.live().and_then(detail_of) else {
            return Ok(None);
        };
        let managed = self.fleet.cluster_of(&desired.spec);
        let cluster = managed.cluster().await?;
        let pin = cluster.pin().await?;
        let mut wanted = Spec::read(self.form, &desired.spec);
        nulls::settle(cluster, &mut wanted).await?;
        let manifests: Vec<&Value> = [&wanted.manifest]
            .into_iter()
            .chain(&self.applied)
            .collect();
        let live = detail.parse().map_err(|failure| cluster.failed(&failure))?;
        let live = live.marked_like(&manifests);
        let mut stored = desired.spec.clone();
        if let Some(manifest) =
            manifest_if_different(&live, &wanted, self.applied.as_ref(), chart.is_some())
        {
            stored.put(&["manifest"], manifest);
            // The record is not what the chart made, so it must not stand.
            if let Some(memo) = &mut chart {
                memo.settings.clear();
            }
        }
        let private = PrivateData {
            chart,
            identity: desired.identity.clone(),
            lineage: live.lineage.clone(),
            ..PrivateData::default()
        };
        let written = Written {
            form: self.form,
            spec: &Spec::read(self.form, &stored),
            reference: wanted.known_reference()?,
            live: &live,
            planned_object: None,
        };
        Ok(Some(written.into_object(private, pin)))
    }
}

/// The manifest to record if the object differs from the block's, which has the live values.
///
/// A plan assumes that a recorded manifest has been applied. If the block's own were recorded, the
/// difference would never show. `applied` is what Terraform sent last.
fn manifest_if_different(
    live: &Snapshot,
    wanted: &Spec,
    applied: Option<&Value>,
    is_from_helm: bool,
) -> Option<Value> {
    let spec = Spec {
        ignored: [&wanted.ignored[..], &wanted.computed].concat(),
        ..wanted.clone()
    };
    let ownership = drift::ownership(live.managed_fields(), &spec, spec.field_manager());
    let watched = drift::watched(&live.body, &spec, &ownership);
    let earlier = LastApplied {
        manifest: None,
        inherited: applied,
        watched: &watched,
    };
    let merged = merge(&live.body, &spec, &earlier, &ownership);
    // Helm has sent this very manifest, so an empty value that is missing is one that the server drops.
    let is_dropped = |path: &Path| {
        let is_absent = live.body.at(path).is_none_or(is_empty);
        is_from_helm && is_absent && merged.object.at(path).is_some_and(is_empty)
    };
    if merged
        .changes
        .iter()
        .all(|change| change.is_probably_same || is_dropped(&change.path))
    {
        return None;
    }
    let fields = applied.unwrap_or(&spec.manifest);
    let mut manifest = drift::project(
        &live.body,
        Some(fields),
        ownership.root(),
        0,
        &Cursor::default(),
    )?;
    set_namespace(&mut manifest, live.body.dig("metadata.namespace").cloned());
    Some(normalize(&manifest, &mut Findings::default()))
}

/// Whether it holds nothing but nulls, zeros, empty strings and false.
fn is_empty(value: &Value) -> bool {
    let is_collection = value.as_items().is_some() || value.as_fields().is_some();
    let is_zero =
        value.as_i64() == Some(0) || value.as_str() == Some("") || value.as_bool() == Some(false);
    value.is_null() || is_zero || (is_collection && value.children().all(|(_, it)| is_empty(it)))
}

//! `kubernetes_helm_retirement`: hides a release from Helm, which can then neither upgrade nor
//! uninstall it.
//!
//! Helm finds its records by a label. Changing that one loses nothing, and can be undone.

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use groundplan_core::schema::{Attribute, BlockSchema, ResourceSchema};
use groundplan_core::{Diagnostics, Result, Type, Value};
use groundplan_sdk::{
    ApplyFailure, ApplyRequest, DeleteRequest, ImportRequest, Imported, Live, Note, NoteKind,
    Object, PlanRequest, Planned, PlannedAction, ReadRequest, Reading, RecoverRequest,
    ResourceDefinition, ResourceType,
};
use serde_json::json;

use crate::api::{ApiError, Cluster, Snapshot};
use crate::fleet::{self, ClusterType, Fleet, with_cluster};
use crate::lifecycle::ManagedCluster;
use crate::object::reference::Reference;
use crate::sources::chart::helm_records::{check_name, revisions, secrets};
use crate::tree::{Tree, path};

/// The resource type's name.
pub const NAME: &str = "kubernetes_helm_retirement";

const RETIRED: &str = "helm-retired";

/// The resource type's schema, checks and behaviour.
pub fn definition() -> ResourceDefinition<Fleet> {
    fleet::definition::<Retirements>(schema(), |request| validate(request.config))
}

fn schema() -> ResourceSchema {
    let attributes = vec![
        Attribute::required("release", Type::String, "The release's name."),
        Attribute::required("namespace", Type::String, "The release's namespace."),
    ];
    let description = "Hides a release from Helm, and leaves its objects as they are.";
    with_cluster(ResourceSchema {
        version: 1,
        ..ResourceSchema::new(NAME, description, BlockSchema::of(attributes))
            .with_guide("import.md")
    })
}

fn validate(config: &Value) -> Diagnostics {
    match config.text("release").map(check_name) {
        Some(Err(error)) => error.in_argument(path("release")).into(),
        _ => Diagnostics::new(),
    }
}

struct Retirements {
    managed: Arc<ManagedCluster>,
}

#[async_trait]
impl ClusterType for Retirements {
    const NAME: &'static str = NAME;

    type Handler = Self;

    fn on(managed: Arc<ManagedCluster>) -> Self {
        Self { managed }
    }

    /// Records nothing, since importing must not change the cluster. The first apply retires the
    /// release.
    async fn import(_fleet: &Fleet, _request: ImportRequest<'_>) -> Result<Vec<Imported>> {
        Ok(Vec::new())
    }
}

/// The records of the release that Helm can still see.
async fn visible(cluster: &Cluster, spec: &Value) -> Result<Vec<Snapshot>, ApiError> {
    let namespace = spec.text("namespace").unwrap_or_default();
    let name = spec.text("release").unwrap_or_default();
    revisions(cluster, namespace, name).await
}

async fn retire(cluster: &Cluster, spec: &Value) -> Result<(), ApiError> {
    let resource = secrets(cluster).await?;
    let patch = json!({"metadata": {"labels": {"owner": RETIRED}}});
    let references: Vec<_> = visible(cluster, spec)
        .await?
        .iter()
        .filter_map(|revision| Reference::of(&revision.body))
        .collect();
    for reference in references {
        cluster
            .merge_patch(resource.object_path(&reference), &patch)
            .await?;
    }
    Ok(())
}

impl Retirements {
    /// A retirement exists for as long as Helm sees nothing of the release.
    async fn read_one(&self, request: &ReadRequest<'_>) -> Result<Reading> {
        let Some(cluster) = self.managed.known_cluster().await? else {
            return Ok(Reading::Unread);
        };
        let Some(prior) = request.prior else {
            return Ok(Reading::Absent);
        };
        let left = visible(cluster, &prior.spec)
            .await
            .map_err(|failure| cluster.failed(&failure))?;
        let live = Live {
            attributes: prior.attributes.clone(),
            ..Live::default()
        };
        Ok(if left.is_empty() {
            Reading::Present(live)
        } else {
            Reading::Absent
        })
    }
}

#[async_trait]
impl ResourceType for Retirements {
    async fn read(&self, requests: &[ReadRequest<'_>]) -> Vec<Result<Reading>> {
        let answers: Vec<_> = requests
            .iter()
            .map(|request| self.read_one(request))
            .collect();
        join_all(answers).await
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Result<Planned> {
        let spec = &request.desired.spec;
        let is_same = |prior: &Object| {
            ["release", "namespace"]
                .iter()
                .all(|name| prior.spec.get(name) == spec.get(name))
        };
        let action = match request.prior.filter(|_| !request.replace) {
            Some(prior) if is_same(prior) => {
                return Ok(Planned {
                    attributes: spec.clone(),
                    ..Planned::default()
                });
            }
            Some(_) => PlannedAction::Update,
            None => PlannedAction::Create,
        };
        let text = format!(
            "Helm's records of the release get the label owner={RETIRED}, so `helm uninstall` \
             no longer finds it."
        );
        let notes = vec![Note {
            kind: NoteKind::Information,
            text,
        }];
        Ok(Planned {
            action,
            attributes: spec.clone(),
            notes,
            ..Planned::default()
        })
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Result<Object, ApplyFailure> {
        let cluster = self.managed.cluster().await?;
        let spec = request.spec;
        retire(cluster, spec)
            .await
            .map_err(|failure| cluster.failed(&failure))?;
        Ok(Object {
            spec: spec.clone(),
            attributes: spec.clone(),
            found: true,
            ..Object::default()
        })
    }

    /// The release stays retired.
    async fn delete(&self, _request: DeleteRequest<'_>) -> Result<(), ApplyFailure> {
        Ok(())
    }

    /// There is nothing to find, since retiring a release again does no harm.
    async fn recover(&self, _request: RecoverRequest<'_>) -> Result<Option<Object>> {
        Ok(None)
    }
}

//! Turns a resource type that is written for one cluster into one that works on any.
//!
//! The adapter sends each request to the cluster that its spec names, takes that cluster's Lease
//! before a write, and fills in the container and the place. It also plans a replacement when a
//! block has come to name another cluster.

use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use groundplan_core::schema::ResourceSchema;
use groundplan_core::{Code, Diagnostic, Diagnostics, Field, Path, Result, Value};
use groundplan_sdk::{
    Amendment, ApplyContext, ApplyFailure, ApplyRequest, DeleteRequest, Destination, Editor,
    ExpandRequest, Expansion, ImportRequest, Importable, Imported, Live, Object, Occupant,
    OutsideChanges, Place, PlanRequest, Planned, PlannedAction, PlannedDelete, ReadRequest,
    Readiness, Reading, RecoverRequest, ResourceDefinition, ResourceType, ValidateRequest,
    WriteBackRequest, in_batches,
};

use super::Fleet;
use super::target::ClusterTarget;
use crate::diff::editors;
use crate::lifecycle::{ManagedCluster, detail_of};
use crate::tree::Tree;

/// A resource type of this provider.
#[async_trait]
pub trait ClusterType: Send + Sync + 'static {
    const NAME: &'static str;

    /// Set if the objects are manifests. The type then has a `ManifestType` too, which expands it.
    const HAS_MANIFESTS: bool = false;

    /// The type's behaviour on one cluster.
    type Handler: ResourceType;

    /// It is called for each request, so it should do no more than keep the cluster.
    fn on(cluster: Arc<ManagedCluster>) -> Self::Handler;

    /// See [`ResourceType::summarize`]. An instance's objects may be on many clusters.
    fn summarize(config: &Value, _objects: &[(&str, &Value)]) -> Value {
        config.clone()
    }

    /// See [`ResourceType::write_back`].
    fn write_back(
        _cluster: &ManagedCluster,
        _request: WriteBackRequest<'_>,
    ) -> Result<Vec<Amendment>, String> {
        Err(format!(
            "a {} does not describe the whole object",
            Self::NAME
        ))
    }

    /// See [`Importable::import`].
    async fn import(_fleet: &Fleet, _request: ImportRequest<'_>) -> Result<Vec<Imported>> {
        let detail = format!("A {} has no import.", Self::NAME);
        Err(Diagnostic::error(Code::ImportFailed, "Cannot import", detail).into())
    }

    /// See [`Importable::describe`].
    async fn describe(_fleet: &Fleet, _id: &str) -> Result<Value> {
        let detail = format!(
            "No block is written for a {}. Import one object to a kubernetes_manifest, or run \
             `groundplan import kubernetes`.",
            Self::NAME
        );
        Err(Diagnostic::error(Code::ImportFailed, "Cannot write the block", detail).into())
    }
}

/// The definition of the type `T`. Its `cluster` argument, if it has one, is checked after
/// `validate`.
pub fn definition<T: ClusterType>(
    schema: ResourceSchema,
    validate: impl Fn(ValidateRequest<'_>) -> Diagnostics + Send + Sync + 'static,
) -> ResourceDefinition<Fleet> {
    let bind = |fleet| PerCluster::<T> {
        fleet,
        resource_type: PhantomData,
    };
    ResourceDefinition::new(schema, bind).validated_by(move |request| {
        let mut problems = validate(request);
        problems.extend(ClusterTarget::check_block(request));
        problems
    })
}

/// Whether two specs differ at most in `cluster`, whose connection and labels may change freely.
pub fn is_same_but_for_cluster(left: &Value, right: &Value) -> bool {
    let without_cluster = |spec: &Value| {
        let mut spec = spec.clone();
        spec.take("", "cluster");
        spec
    };
    without_cluster(left) == without_cluster(right)
}

/// The desired spec of a request, or else the recorded one.
pub(super) fn newest_spec<'a>(request: &ReadRequest<'a>) -> &'a Value {
    let recorded = request.prior.map(|prior| &prior.spec);
    request.spec.or(recorded).unwrap_or(const { &Value::NULL })
}

struct PerCluster<T> {
    fleet: Arc<Fleet>,
    resource_type: PhantomData<fn() -> T>,
}

impl<T: ClusterType> PerCluster<T> {
    fn handler(&self, spec: &Value) -> T::Handler {
        T::on(self.fleet.cluster_of(spec))
    }

    /// Whether the block names another cluster than its record does.
    ///
    /// A manifest's identity holds its cluster, so the engine sees such a move by itself.
    fn has_moved(prior: &Object, spec: &Value) -> bool {
        !T::HAS_MANIFESTS && !ClusterTarget::of(&prior.spec).continues_as(&ClusterTarget::of(spec))
    }

    /// The cluster to read from. An object that is to move is still on its old one.
    fn target_to_read(request: &ReadRequest<'_>) -> ClusterTarget {
        match (request.prior, request.spec) {
            (Some(prior), Some(spec)) if Self::has_moved(prior, spec) => {
                ClusterTarget::of(&prior.spec)
            }
            _ => ClusterTarget::of(newest_spec(request)),
        }
    }

    async fn expand_one(&self, request: &ExpandRequest<'_>) -> Result<Expansion> {
        let target = ClusterTarget::in_block(request.config)?;
        let handler = T::on(self.fleet.cluster(&target));
        let answer = handler.expand(std::slice::from_ref(request)).await.pop();
        let mut expansion = answer.transpose()?.unwrap_or_default();
        for object in &mut expansion.objects {
            object.container = target.container();
            // Only the spec of an object without a key is the block itself, which has `cluster`.
            if object.key.is_some() {
                object.spec.put(&["cluster"], target.stored());
            }
        }
        Ok(expansion)
    }
}

fn place(target: &ClusterTarget, cluster: &ManagedCluster) -> Place {
    Place {
        kind: "cluster".into(),
        name: target.name.clone(),
        label: cluster.context().filter(|_| target.name == "default"),
        description: cluster.description(),
    }
}

#[async_trait]
impl<T: ClusterType> ResourceType for PerCluster<T> {
    async fn expand(&self, requests: &[ExpandRequest<'_>]) -> Vec<Result<Expansion>> {
        if T::HAS_MANIFESTS {
            return self.fleet.expand_manifests(requests).await;
        }
        let expansions: Vec<_> = requests
            .iter()
            .map(|request| self.expand_one(request))
            .collect();
        join_all(expansions).await
    }

    fn summarize(&self, config: &Value, objects: &[(&str, &Value)]) -> Value {
        T::summarize(config, objects)
    }

    async fn read(&self, requests: &[ReadRequest<'_>]) -> Vec<Result<Reading>> {
        let by_cluster = |request: &ReadRequest| Self::target_to_read(request).connection_digest();
        in_batches(requests.to_vec(), by_cluster, |_, batch| async move {
            let cluster = self.fleet.cluster(&Self::target_to_read(&batch[0]));
            T::on(cluster).read(&batch).await
        })
        .await
    }

    async fn plan(&self, mut request: PlanRequest<'_>) -> Result<Planned> {
        let spec = &request.desired.spec;
        let prior = request.prior;
        let target = ClusterTarget::of(spec);
        let cluster = self.fleet.cluster(&target);
        // A cluster that is being made anew is not contacted, even if its address stays the same.
        let is_new_cluster = prior.is_none()
            && matches!(request.reading, Reading::Unread)
            && target.container().is_some();
        let handler = if is_new_cluster {
            T::on(Arc::new(cluster.offline()))
        } else {
            T::on(cluster.clone())
        };

        let is_moving = prior.is_some_and(|prior| Self::has_moved(prior, spec));
        if is_moving {
            request.prior = None;
            request.reading = const { &Reading::Absent };
        }
        let mut planned = handler.plan(request).await?;
        if is_moving {
            planned.action = PlannedAction::Replace(vec![Path::keys(["cluster"])]);
        }
        // No apply follows a no-op, so an unknown part of `cluster` would stay unknown for good.
        if planned.action == PlannedAction::NoOp
            && let Some(attribute) = planned.attributes.dig_mut("cluster")
            && !attribute.is_wholly_known()
            && let Some(recorded) = prior.and_then(|prior| prior.attributes.get("cluster"))
        {
            *attribute = recorded.clone();
        }
        planned.place = Some(place(&target, &cluster));
        Ok(planned)
    }

    async fn plan_delete(&self, prior: &Object, live: Option<&Live>) -> Result<PlannedDelete> {
        let target = ClusterTarget::of(&prior.spec);
        let cluster = self.fleet.cluster(&target);
        if T::HAS_MANIFESTS {
            self.fleet.refuse_to_delete_desired(&cluster, prior).await?;
        }
        let mut planned = T::on(cluster.clone()).plan_delete(prior, live).await?;
        planned.place = Some(place(&target, &cluster));
        Ok(planned)
    }

    async fn destination(&self, spec: &Value) -> Result<Option<Destination>> {
        self.fleet.cluster_of(spec).destination().await
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Result<Object, ApplyFailure> {
        self.fleet.hold_lease(request.spec, request.context).await?;
        self.fleet.hand_over_tokens(request.spec).await?;
        self.handler(request.spec).apply(request).await
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> Result<(), ApplyFailure> {
        let spec = &request.prior.spec;
        self.fleet.hold_lease(spec, request.context).await?;
        self.handler(spec).delete(request).await
    }

    async fn recover(&self, request: RecoverRequest<'_>) -> Result<Option<Object>> {
        self.handler(request.spec).recover(request).await
    }

    fn write_back(&self, request: WriteBackRequest<'_>) -> Result<Vec<Amendment>, String> {
        T::write_back(&self.fleet.cluster_of(&request.desired.spec), request)
    }

    fn editor_of(&self, live: &Live, field: &Field) -> Option<Editor> {
        let object = detail_of(live)?.parse().ok()?;
        editors::last_editor(&object.body, object.managed_fields(), field)
    }

    async fn upgrade(&self, from_version: u32, object: Object) -> Result<Object> {
        self.handler(&object.spec)
            .upgrade(from_version, object)
            .await
    }

    fn readiness(&self) -> Option<&dyn Readiness> {
        Some(self)
    }

    fn occupant(&self) -> Option<&dyn Occupant> {
        Some(self)
    }

    fn importable(&self) -> Option<&dyn Importable> {
        Some(self)
    }

    fn outside_changes(&self) -> Option<&dyn OutsideChanges> {
        T::HAS_MANIFESTS.then_some(self)
    }
}

#[async_trait]
impl<T: ClusterType> Readiness for PerCluster<T> {
    fn must_wait(&self, object: &Object) -> bool {
        self.handler(&object.spec)
            .readiness()
            .is_some_and(|readiness| readiness.must_wait(object))
    }

    async fn wait(&self, object: &Object, context: &dyn ApplyContext) -> Result<(), ApplyFailure> {
        match self.handler(&object.spec).readiness() {
            Some(readiness) => readiness.wait(object, context).await,
            None => Ok(()),
        }
    }
}

/// A cluster is never suspended, so only `reaches_outside` is passed on.
impl<T: ClusterType> Occupant for PerCluster<T> {
    fn reaches_outside(&self, object: &Object) -> bool {
        self.handler(&object.spec)
            .occupant()
            .is_some_and(|occupant| occupant.reaches_outside(object))
    }
}

#[async_trait]
impl<T: ClusterType> Importable for PerCluster<T> {
    async fn import(&self, request: ImportRequest<'_>) -> Result<Vec<Imported>> {
        T::import(&self.fleet, request).await
    }

    async fn describe(&self, id: &str) -> Result<Value> {
        T::describe(&self.fleet, id).await
    }
}

impl<T: ClusterType> OutsideChanges for PerCluster<T> {
    fn accept(&self, prior: &Object, live: &Live) -> Value {
        self.fleet.cluster_of(&prior.spec).accept(prior, live)
    }

    fn new_owner(&self, prior: &Object) -> Option<String> {
        self.fleet.cluster_of(&prior.spec).new_owner(prior)
    }
}

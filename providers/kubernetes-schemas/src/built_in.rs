//! Checks the kinds that Kubernetes itself has, as the `k8s-openapi` crate knows them.

use groundplan_core::{Diagnostics, Path, Value};
use k8s_openapi::Resource;
use k8s_openapi::api::{
    admissionregistration, apps, autoscaling, batch, coordination, core, discovery, flowcontrol,
    networking, node, policy, rbac, scheduling, storage,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration;
use serde::de::DeserializeOwned;

use crate::reader::read;

struct Kind {
    api_version: &'static str,
    name: &'static str,
    check: fn(&Value, Path) -> Diagnostics,
}

const fn kind<T: Resource + DeserializeOwned>() -> Kind {
    Kind {
        api_version: T::API_VERSION,
        name: T::KIND,
        check: read::<T>,
    }
}

/// The stable kinds that people write manifests for.
const KINDS: &[Kind] = &[
    kind::<admissionregistration::v1::MutatingWebhookConfiguration>(),
    kind::<admissionregistration::v1::ValidatingAdmissionPolicy>(),
    kind::<admissionregistration::v1::ValidatingAdmissionPolicyBinding>(),
    kind::<admissionregistration::v1::ValidatingWebhookConfiguration>(),
    kind::<apiextensions::v1::CustomResourceDefinition>(),
    kind::<apiregistration::v1::APIService>(),
    kind::<apps::v1::DaemonSet>(),
    kind::<apps::v1::Deployment>(),
    kind::<apps::v1::ReplicaSet>(),
    kind::<apps::v1::StatefulSet>(),
    kind::<autoscaling::v1::HorizontalPodAutoscaler>(),
    kind::<autoscaling::v2::HorizontalPodAutoscaler>(),
    kind::<batch::v1::CronJob>(),
    kind::<batch::v1::Job>(),
    kind::<coordination::v1::Lease>(),
    kind::<core::v1::ConfigMap>(),
    kind::<core::v1::Endpoints>(),
    kind::<core::v1::LimitRange>(),
    kind::<core::v1::Namespace>(),
    kind::<core::v1::PersistentVolume>(),
    kind::<core::v1::PersistentVolumeClaim>(),
    kind::<core::v1::Pod>(),
    kind::<core::v1::ReplicationController>(),
    kind::<core::v1::ResourceQuota>(),
    kind::<core::v1::Secret>(),
    kind::<core::v1::Service>(),
    kind::<core::v1::ServiceAccount>(),
    kind::<discovery::v1::EndpointSlice>(),
    kind::<flowcontrol::v1::FlowSchema>(),
    kind::<flowcontrol::v1::PriorityLevelConfiguration>(),
    kind::<networking::v1::Ingress>(),
    kind::<networking::v1::IngressClass>(),
    kind::<networking::v1::NetworkPolicy>(),
    kind::<node::v1::RuntimeClass>(),
    kind::<policy::v1::PodDisruptionBudget>(),
    kind::<rbac::v1::ClusterRole>(),
    kind::<rbac::v1::ClusterRoleBinding>(),
    kind::<rbac::v1::Role>(),
    kind::<rbac::v1::RoleBinding>(),
    kind::<scheduling::v1::PriorityClass>(),
    kind::<storage::v1::CSIDriver>(),
    kind::<storage::v1::StorageClass>(),
];

/// The faults of a manifest of a built-in kind. One of any other kind has none.
pub fn check_built_in(manifest: &Value) -> Diagnostics {
    let text = |name| manifest.get(name).and_then(Value::as_str);
    let is_it = |kind: &&Kind| {
        text("apiVersion") == Some(kind.api_version) && text("kind") == Some(kind.name)
    };
    let found = KINDS.iter().find(is_it);
    found
        .map(|kind| (kind.check)(manifest, Path::default()))
        .unwrap_or_default()
}

pub(crate) fn check_metadata(metadata: &Value, path: Path) -> Diagnostics {
    read::<ObjectMeta>(metadata, path)
}

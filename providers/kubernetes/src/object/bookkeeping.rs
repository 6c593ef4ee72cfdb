//! The fields that the server and other tools keep in an object for themselves.

use groundplan_core::Value;

use crate::tree::{Tree, is_empty_collection};

/// The annotation that says which state manages an object.
pub const LINEAGE: &str = "groundplan.dev/lineage";

/// The annotation of a bootstrap token's hand-over Secret, which says what token is wanted.
pub const TOKEN_SETTINGS: &str = "groundplan.dev/bootstrap-token";

/// The annotation in which `kubectl apply` keeps the manifest that it sent.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

const SERVER_METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Annotations that tools and controllers write for their own use.
const BOOKKEEPING: [&str; 12] = [
    LINEAGE,
    LAST_APPLIED,
    "batch.kubernetes.io/job-tracking",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "kapp.k14s.io/original",
    "kubernetes.io/service-account.uid",
    "objectset.rio.cattle.io/applied",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/storage-provisioner",
];

/// Whether tools or controllers write this annotation for their own use.
pub fn is_bookkeeping(annotation: &str) -> bool {
    BOOKKEEPING.contains(&annotation)
}

/// Removes the status, the server's metadata and the annotations of tools.
pub fn strip_bookkeeping(object: &mut Value) {
    object.take("", "status");
    for key in SERVER_METADATA {
        object.take("metadata", key);
    }
    for key in BOOKKEEPING {
        object.take("metadata.annotations", key);
    }
    drop_empty(object, "metadata", &["annotations"]);
}

/// Removes each of `keys` from the object at `parent`, if it holds an empty value or zero.
pub fn drop_empty(manifest: &mut Value, parent: &str, keys: &[&str]) {
    let is_empty = |value: &Value| {
        is_empty_collection(value) || value.as_str() == Some("") || value.as_i64() == Some(0)
    };
    for key in keys {
        if manifest
            .dig(parent)
            .and_then(|parent| parent.get(key))
            .is_some_and(is_empty)
        {
            manifest.take(parent, key);
        }
    }
}

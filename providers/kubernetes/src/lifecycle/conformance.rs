//! Checks a manifest against its schema, where the server cannot try the change.

use groundplan_core::{Diagnostic, Diagnostics, Severity, Value};
use groundplan_kubernetes_schemas::{check_against, check_built_in};

use super::ManagedCluster;
use crate::api::Cluster;
use crate::object::reference::GroupKind;
use crate::tree::Tree;

/// The faults of a manifest.
#[derive(Default)]
pub struct Conformance {
    pub faults: Diagnostics,
    /// They go by a CRD on the server, which another change in the plan may replace.
    pub is_provisional: bool,
}

impl ManagedCluster {
    /// `cluster` is absent if it may not be asked.
    pub(super) async fn conformance(
        &self,
        cluster: Option<&Cluster>,
        manifest: &Value,
    ) -> Conformance {
        let Some((kind, version)) = GroupKind::of(manifest) else {
            return Conformance::default();
        };
        let final_word = |faults| Conformance {
            faults,
            is_provisional: false,
        };
        let definition = self
            .facts
            .lock()
            .definitions
            .get(&kind)
            .cloned()
            .unwrap_or_default();
        let mut versions = definition.items("spec.versions").iter();
        if let Some(planned) = versions.find(|it| it.text("name") == Some(version)) {
            let schema = planned.cloned_at("schema.openAPIV3Schema");
            return final_word(check_against(manifest, &schema, &Value::NULL));
        }
        if let Some(cluster) = cluster
            && let Ok(Some(resource)) = cluster.discovery.resolve(&kind, version).await
            && let Ok((schema, named)) = cluster.discovery.schemas(&resource).await
        {
            return Conformance {
                faults: check_against(manifest, &schema, &named),
                is_provisional: !kind.is_built_in(),
            };
        }
        // The cluster may be of a newer release than the types that are built in.
        final_word(check_built_in(manifest).map(|fault| Diagnostic {
            severity: Severity::Warning,
            ..fault
        }))
    }
}

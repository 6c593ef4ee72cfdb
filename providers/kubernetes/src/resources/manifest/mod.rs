//! `kubernetes_manifest`: one object, written in the configuration as for Terraform's provider.

mod draft;
mod import;
mod schema;

use std::sync::Arc;

use async_trait::async_trait;
use groundplan_core::{Diagnostics, Result, Value};
use groundplan_sdk::{
    Amendment, ExpandRequest, ImportRequest, Imported, ResourceDefinition, ValidateRequest,
    WriteBackRequest,
};

use self::draft::ManifestDraft;
use self::schema::FORM;
use crate::fleet::{
    self, BlockOnCluster, ClusterTarget, ClusterType, Fleet, ManifestType, Placing,
};
use crate::lifecycle::{ManagedCluster, ManifestObjects};
use crate::manifest::spec::SpecForm;

/// The resource type.
pub struct Manifests;

/// The resource type's schema, checks and behaviour.
pub fn definition() -> ResourceDefinition<Fleet> {
    fleet::definition::<Manifests>(schema::schema(), validate)
}

fn validate(request: ValidateRequest<'_>) -> Diagnostics {
    match ManifestDraft::read(request.config, &request.workspace.redactor) {
        Ok(mut draft) => {
            if request.is_offline {
                let faults = groundplan_kubernetes_schemas::check_built_in(&draft.manifest);
                draft
                    .warnings
                    .extend(faults.map(crate::manifest::origin::locate_in_block));
            }
            draft.warnings
        }
        Err(errors) => errors,
    }
}

#[async_trait]
impl ClusterType for Manifests {
    const NAME: &'static str = schema::NAME;
    const HAS_MANIFESTS: bool = true;

    type Handler = ManifestObjects;

    fn on(managed: Arc<ManagedCluster>) -> ManifestObjects {
        ManifestObjects {
            managed,
            form: FORM,
        }
    }

    fn write_back(
        _: &ManagedCluster,
        request: WriteBackRequest<'_>,
    ) -> Result<Vec<Amendment>, String> {
        request
            .changes
            .iter()
            .try_for_each(crate::diff::drift::check_writable)?;
        let mut changes = request.changes.to_vec();
        for change in &mut changes {
            change.field = change.field.inside(&crate::tree::path("manifest"));
        }
        Ok(vec![Amendment::Arguments(changes)])
    }

    async fn import(fleet: &Fleet, request: ImportRequest<'_>) -> Result<Vec<Imported>> {
        import::import(fleet, request).await
    }

    async fn describe(fleet: &Fleet, id: &str) -> Result<Value> {
        import::describe(fleet, id).await
    }
}

#[async_trait]
impl ManifestType for Manifests {
    fn name(&self) -> &'static str {
        schema::NAME
    }

    fn form(&self) -> SpecForm {
        FORM
    }

    async fn draft<'a>(
        &'a self,
        fleet: &'a Fleet,
        request: &'a ExpandRequest<'a>,
    ) -> Result<Placing<'a>> {
        let target = ClusterTarget::in_block(request.config)?;
        let block = BlockOnCluster::new(fleet, request, target);
        let draft = ManifestDraft::read(request.config, &fleet.workspace.redactor)?;
        block.learn(&[&draft.manifest]);
        Ok(Box::pin(async move {
            let placer = block.placer(&[&draft.manifest]).await?;
            let mut expansion = draft.place(request, &placer);
            block.settle(placer, &mut expansion.objects);
            Ok(expansion)
        }))
    }
}

//! `digitalocean_droplet_pool`: numbered droplets that are alike, each an object of its own.
//!
//! The pool decides only which members there are. The droplets' adapter reads, plans and writes
//! each one. An empty pool has one record that is not a droplet; see [`numbering`].

mod expand;
mod fields;
mod import;
mod member;
mod numbering;

use async_trait::async_trait;
use groundplan_core::schema::{HostRole, Recall, ResourceSchema};
use groundplan_core::{Address, Result, Value};
use groundplan_sdk::{
    ApplyFailure, ApplyRequest, DeleteRequest, Destination, ExpandRequest, Expansion,
    ImportRequest, Importable, Imported, Live, Object, PlanRequest, Planned, PlannedDelete,
    ReadRequest, Reading, RecoverRequest, ResourceDefinition, ResourceType, plain_name,
};

pub use self::import::config_for_members;
pub use self::member::{NAME, ordinal_of, pool_of};
use super::droplet::Droplets;
use crate::adapter::{ApiResource, Definition, ResourceAdapter, all_fields};
use crate::fields::block_schema;

const DESCRIPTION: &str = "Droplets that are alike, which scale and roll together.";

pub fn definition() -> Definition {
    let droplet_fields = all_fields::<Droplets>();
    let pool_fields = fields::all(&droplet_fields);
    let schema = ResourceSchema {
        expands: true,
        recall: Recall::Configuration,
        can_overlap: true,
        unstored_arguments: &["user_data"],
        host: Some(HostRole::Machine),
        ..ResourceSchema::new(NAME, DESCRIPTION, block_schema(&pool_fields))
    };
    let bind = move |account| DropletPool {
        droplets: ResourceAdapter::new(account, droplet_fields.clone()),
    };
    Definition {
        name: NAME,
        resource: ResourceDefinition::new(schema, bind)
            .validated_by(move |request| fields::validate(&pool_fields, request.config)),
        finder: None,
        terraform_import,
    }
}

/// The type of the objects that a block of `type_name` has. Those of a pool are droplets.
pub fn object_type(type_name: &str) -> &str {
    if type_name == NAME {
        Droplets::NAME
    } else {
        type_name
    }
}

/// Terraform has no pools, so each member becomes a droplet of its own.
fn terraform_import(address: &Address, attributes: &Value) -> Option<(Address, String)> {
    let id = Definition::terraform_id::<Droplets>(attributes)?;
    let member = address.object.as_ref()?;
    let droplet = Address {
        type_name: Droplets::NAME.into(),
        name: plain_name(&format!("{}_{member}", address.name)).into(),
        ..address.instance()
    };
    Some((droplet, id))
}

struct DropletPool {
    droplets: ResourceAdapter<Droplets>,
}

#[async_trait]
impl ResourceType for DropletPool {
    async fn expand(&self, requests: &[ExpandRequest<'_>]) -> Vec<Result<Expansion>> {
        let mut expansions = Vec::new();
        for request in requests {
            expansions.push(expand::expand(&self.droplets, request).await);
        }
        expansions
    }

    fn summarize(&self, config: &Value, objects: &[(&str, &Value)]) -> Value {
        fields::summarize(config, objects)
    }

    async fn read(&self, requests: &[ReadRequest<'_>]) -> Vec<Result<Reading>> {
        let mut readings = Vec::new();
        for request in requests {
            readings.push(match request.prior {
                Some(prior) if numbering::is_placeholder(&prior.spec) => Ok(numbering::read(prior)),
                prior => self.droplets.read_one(prior).await,
            });
        }
        readings
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Result<Planned> {
        if numbering::is_placeholder(&request.desired.spec) {
            return Ok(numbering::plan(&request));
        }
        self.droplets.plan(request).await
    }

    async fn plan_delete(&self, prior: &Object, live: Option<&Live>) -> Result<PlannedDelete> {
        if numbering::is_placeholder(&prior.spec) {
            return Ok(PlannedDelete::default());
        }
        self.droplets.plan_delete(prior, live).await
    }

    async fn destination(&self, spec: &Value) -> Result<Option<Destination>> {
        self.droplets.destination(spec).await
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Result<Object, ApplyFailure> {
        if numbering::is_placeholder(request.spec) {
            return Ok(numbering::record(request.spec));
        }
        self.droplets.apply(request).await
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> Result<(), ApplyFailure> {
        if numbering::is_placeholder(&request.prior.spec) {
            return Ok(());
        }
        self.droplets.delete(request).await
    }

    async fn recover(&self, request: RecoverRequest<'_>) -> Result<Option<Object>> {
        self.droplets.recover(request).await
    }

    fn importable(&self) -> Option<&dyn Importable> {
        Some(self)
    }
}

#[async_trait]
impl Importable for DropletPool {
    async fn import(&self, request: ImportRequest<'_>) -> Result<Vec<Imported>> {
        import::import(&self.droplets, request).await
    }

    async fn describe(&self, id: &str) -> Result<Value> {
        import::describe(&self.droplets, id).await
    }
}

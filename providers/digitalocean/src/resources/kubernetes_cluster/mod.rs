//! `digitalocean_kubernetes_cluster`.

pub mod credentials;
mod fields;
mod upgrade;
mod versions;

use async_trait::async_trait;
use groundplan_core::schema::{ApiServer, ResourceSchema};
use groundplan_core::{Code, ProviderAddress, Result, Value};
use groundplan_sdk::{CredentialUse, NoteKind, PlannedDelete};
use reqwest::Method;
use serde_json::{Value as Json, json};

use super::shared::fields::known_texts;
use super::shared::node_pool;
use crate::adapter::{
    ApiResource, Definition, IdentityKind, ReadyState, Review, Update, deletion_with_note,
};
use crate::api::models::{Cluster, NodePool};
use crate::api::{ApiResult, Client, Resend, Service, unless_forbidden, unless_missing};
use crate::fields::Field;
use crate::json::{merged, pick, slug, text};
use crate::operation::Operation;
use crate::values::{argument_error, attribute_items, set_attribute};

/// The tag by which Terraform marks the pool that the cluster's own block describes.
const OWN_POOL_TAG: &str = "terraform:default-node-pool";
/// The arguments that one request updates together with `SETTING_BLOCKS`.
const SETTING_ARGUMENTS: [&str; 5] = ["name", "tags", "ha", "auto_upgrade", "surge_upgrade"];
const SETTING_BLOCKS: [&str; 4] = [
    "maintenance_policy",
    "control_plane_firewall",
    "cluster_autoscaler_configuration",
    "routing_agent",
];

pub fn definition() -> Definition {
    Definition::of::<Clusters>()
}

pub struct Clusters;

#[async_trait]
impl ApiResource for Clusters {
    type Model = Cluster;

    const NAME: &'static str = "digitalocean_kubernetes_cluster";
    const ONE_WAY: &'static [&'static str] = &["version"];
    const DESCRIPTION: &'static str = "A Kubernetes cluster that DigitalOcean runs.";
    const IDENTITY: IdentityKind = IdentityKind::Container;

    fn fields() -> Vec<Field> {
        fields::all()
    }

    fn adjust_schema(schema: &mut ResourceSchema) {
        schema.api_server = Some(ApiServer {
            attribute: "endpoint".into(),
            default_port: 443,
        });
    }

    fn validate(config: &Value) -> Result<()> {
        for pool in attribute_items(config, "node_pool") {
            node_pool::validate(pool)?;
        }
        Ok(())
    }

    fn service<'a>(api: &'a Client, _: &Json) -> Service<'a, Cluster> {
        api.clusters()
    }

    async fn issue_credentials(
        api: &Client,
        cluster: &mut Cluster,
        spec: &Json,
        purpose: CredentialUse,
    ) -> ApiResult<()> {
        if !cluster.endpoint.is_empty() && cluster.status.state != "deleting" {
            let seconds = credentials::lifetime(spec, purpose);
            let issued = api.cluster_credentials(&cluster.id, seconds).await;
            cluster.credentials = unless_forbidden(unless_missing(issued))?.flatten();
        }
        Ok(())
    }

    fn attributes(cluster: &Cluster, spec: &Json) -> Json {
        let pool_spec = &spec["node_pool"][0];
        let pool = own_pool(cluster, spec).map(|pool| node_pool::attributes(pool, pool_spec));
        let converted = json!({
            "node_pool": pool,
            "tags": node_pool::own_tags(&cluster.tags),
            "status": cluster.status.state,
            "ipv4_address": cluster.ipv4,
            "registry_integration": cluster.registry_enabled,
            "urn": format!("do:kubernetes:{}", cluster.id),
            "kube_config": credentials::kube_config(cluster),
        });
        merged(json!(cluster), converted)
    }

    fn derive_attributes(attributes: &mut Value, identity: &Value, block: &ProviderAddress) {
        credentials::mark_secrets(attributes);
        let reference = credentials::reference(attributes, identity, block);
        set_attribute(attributes, "cluster", reference);
    }

    fn ready_state(cluster: &Cluster, spec: &Json) -> ReadyState {
        let state = cluster.status.state.as_str();
        match state {
            "running" | "degraded" if !cluster.endpoint.is_empty() => {
                own_pool(cluster, spec).map_or(ReadyState::Ready, node_pool::ready_state)
            }
            "error" | "invalid" | "deleting" | "deleted" => {
                let message = &cluster.status.message;
                ReadyState::Failed(format!("has the status {state}. {message}"))
            }
            _ => ReadyState::Pending("to be running"),
        }
    }

    fn unique_names(spec: &Json) -> Vec<String> {
        known_texts(spec, &["name"])
    }

    async fn review(review: &mut Review<'_>) -> Result<()> {
        let Review { before, after, .. } = *review;
        if review.changes("version")
            && let Some(version) = after["version"].as_str()
        {
            upgrade::review(review, version).await?;
        }
        if before["ha"] == true && after["ha"] == false {
            let detail = "High availability cannot be turned off again.";
            return Err(argument_error(
                Code::ChangeRefused,
                "ha",
                "Invalid ha",
                detail,
            ));
        }
        if before["ha"] == false && after["ha"] == true {
            let note = "High availability costs extra, and cannot be turned off again.";
            review.note(NoteKind::Information, note);
        }
        if review.changes("node_pool") {
            node_pool::review(review, &before["node_pool"][0], &after["node_pool"][0]).await?;
        }
        Ok(())
    }

    async fn review_deletion(api: &Client, attributes: &Json) -> Result<PlannedDelete> {
        let note = if attributes["destroy_all_associated_resources"] == true {
            "The cluster is destroyed with everything in it, and with its volumes and load \
             balancers."
        } else {
            "The cluster is destroyed with everything in it. Volumes and load balancers that it \
             made stay."
        };
        let pool = &attributes["node_pool"][0];
        Ok(PlannedDelete {
            monthly_cents: node_pool::monthly_cents_of_deletion(api, pool).await,
            ..deletion_with_note(NoteKind::DataLoss, note)
        })
    }

    async fn create(operation: &Operation<'_>, spec: &Json) -> ApiResult<String> {
        let mut body = settings_body(spec);
        for name in ["version", "vpc_uuid", "cluster_subnet", "service_subnet"] {
            body[name] = spec[name].clone();
        }
        let pool = node_pool::create_body(&spec["node_pool"][0], Some(OWN_POOL_TAG));
        body["region"] = json!(slug(&spec["region"]));
        body["node_pools"] = json!([pool]);
        operation.api.clusters().create(body).await
    }

    async fn update(update: &Update<'_, Cluster>) -> ApiResult<()> {
        let Update {
            operation,
            id,
            after,
            ..
        } = *update;
        let api = operation.api;
        let mut settings = SETTING_ARGUMENTS.iter().chain(&SETTING_BLOCKS);
        if settings.any(|name| update.changes(name)) {
            api.clusters().update(id, settings_body(after)).await?;
        }
        if update.changes("registry_integration") {
            let method = if after["registry_integration"] == true {
                Method::POST
            } else {
                Method::DELETE
            };
            let body = json!({"cluster_uuids": [id]});
            api.send(method, "kubernetes/registry", body, Resend::Safe)
                .await?;
        }
        if update.changes("node_pool") {
            update_own_pool(update).await?;
        }
        if update.changes("version") {
            upgrade::run(operation, id, text(&after["version"])).await?;
        }
        Ok(())
    }

    async fn delete(operation: &Operation<'_>, cluster: &Cluster, spec: &Json) -> ApiResult<()> {
        let api = operation.api;
        let clusters = api.clusters();
        if spec["destroy_all_associated_resources"] != true {
            return operation.delete(&clusters, &cluster.id, &[]).await;
        }
        let cluster_path = clusters.path_of(&cluster.id);
        let path = format!("{cluster_path}/destroy_with_associated_resources/dangerous");
        let request = api.send(Method::DELETE, &path, Json::Null, Resend::Safe);
        unless_missing(request.await)?;
        operation.wait_until_gone(&clusters, &cluster.id).await
    }

    fn matches_spec(cluster: &Cluster, spec: &Json) -> bool {
        spec["name"] == cluster.name
    }
}

/// The pool that the cluster's own block describes.
///
/// A cluster that was made by hand has no tagged pool. Its pool is found by the name in the spec,
/// and where there is no spec yet, it is the first.
fn own_pool<'a>(cluster: &'a Cluster, spec: &Json) -> Option<&'a NodePool> {
    let pools = &cluster.node_pools;
    let is_tagged = |pool: &&NodePool| pool.tags.iter().any(|tag| tag == OWN_POOL_TAG);
    if let Some(tagged) = pools.iter().find(is_tagged) {
        return Some(tagged);
    }
    if spec.is_null() {
        return pools.first();
    }
    pools
        .iter()
        .find(|pool| spec["node_pool"][0]["name"] == pool.name)
}

fn settings_body(spec: &Json) -> Json {
    let mut body = pick(spec, &SETTING_ARGUMENTS);
    for name in SETTING_BLOCKS {
        // The duration of the maintenance window is computed, so it is not sent.
        body[name] = merged(spec[name][0].clone(), json!({"duration": null}));
    }
    body
}

/// Updates the cluster's own pool, or creates it again if it is gone.
async fn update_own_pool(update: &Update<'_, Cluster>) -> ApiResult<()> {
    let pools = update.operation.api.node_pools(update.id);
    let wanted = &update.after["node_pool"][0];
    if let Some(pool_id) = update.before["node_pool"][0]["id"].as_str() {
        let body = node_pool::update_body(wanted, Some(OWN_POOL_TAG));
        pools.update(pool_id, body).await?;
    } else {
        let body = node_pool::create_body(wanted, Some(OWN_POOL_TAG));
        pools.create(body).await?;
    }
    Ok(())
}

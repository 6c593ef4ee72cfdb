//! `digitalocean_droplet`.

mod actions;
mod create_marker;
mod fields;
mod review;

use async_trait::async_trait;
use groundplan_core::schema::{HostRole, ResourceSchema};
use groundplan_core::{OperationId, ProviderAddress, Result, Value};
use groundplan_sdk::PlannedDelete;
use serde_json::{Value as Json, json};

pub use self::create_marker::is_create_marker;
use crate::adapter::{
    ApiResource, CreateLookup, Definition, IdentityKind, ReadyState, Review, Update,
};
use crate::api::models::Droplet;
use crate::api::{ApiResult, Client, Model, Service};
use crate::fields::Field;
use crate::json::{number_or_text, slug, text, texts};
use crate::operation::Operation;
use crate::values::{attribute, set_attribute};

pub fn definition() -> Definition {
    Definition::of::<Droplets>()
}

pub struct Droplets;

#[async_trait]
impl ApiResource for Droplets {
    type Model = Droplet;

    const NAME: &'static str = "digitalocean_droplet";
    const DESCRIPTION: &'static str = "A virtual machine.";
    const IDENTITY: IdentityKind = IdentityKind::Container;
    const CREATE_LOOKUP: CreateLookup = CreateLookup::AnyCandidate;

    fn fields() -> Vec<Field> {
        fields::all()
    }

    fn adjust_schema(schema: &mut ResourceSchema) {
        schema.host = Some(HostRole::Machine);
        schema.unstored_arguments = &["user_data"];
    }

    fn validate(config: &Value) -> Result<()> {
        fields::validate(config)
    }

    fn service<'a>(api: &'a Client, _: &Json) -> Service<'a, Droplet> {
        api.droplets()
    }

    fn attributes(droplet: &Droplet, _: &Json) -> Json {
        let mut tags = droplet.tags.clone();
        tags.retain(|tag| !is_create_marker(tag));
        json!({
            "name": droplet.name,
            "region": droplet.region.slug,
            "size": droplet.size_slug,
            "tags": tags,
            "backups": droplet.has_feature("backups"),
            "ipv6": droplet.has_feature("ipv6"),
            "monitoring": droplet.has_feature("monitoring"),
            "vpc_uuid": droplet.vpc_uuid,
            "volume_ids": droplet.volume_ids,
            "urn": format!("do:droplet:{}", droplet.id),
            "status": droplet.status,
            "locked": droplet.locked,
            "created_at": droplet.created_at,
            "disk": droplet.disk,
            "vcpus": droplet.vcpus,
            "memory": droplet.memory,
            "price_hourly": droplet.size.price_hourly,
            "price_monthly": droplet.size.price_monthly,
            "ipv4_address": droplet.ipv4("public"),
            "ipv4_address_private": droplet.ipv4("private"),
            "ipv6_address": droplet.ipv6("public").to_lowercase(),
        })
    }

    fn derive_attributes(attributes: &mut Value, identity: &Value, _: &ProviderAddress) {
        let value_of = |name| attribute(attributes, name).clone();
        let address = if value_of("public_networking").as_bool() == Some(false) {
            value_of("ipv4_address_private")
        } else {
            value_of("ipv4_address")
        };
        let host = Value::object([
            ("name", value_of("name")),
            ("address", address),
            ("private_address", value_of("ipv4_address_private")),
            ("container", identity.clone()),
            ("instance", value_of("id")),
        ]);
        set_attribute(attributes, "host", host);
    }

    fn ready_state(droplet: &Droplet, spec: &Json) -> ReadyState {
        match droplet.status.as_str() {
            "new" => ReadyState::Pending("to start"),
            "archive" => ReadyState::Failed("has been archived.".into()),
            _ if lacks_an_address(droplet, spec) => ReadyState::Pending("to have its addresses"),
            _ => ReadyState::Ready,
        }
    }

    /// A cloud-config often holds credentials that nobody has marked, so it counts as a secret.
    fn prepare_spec(spec: &mut Value) {
        let user_data = attribute(spec, "user_data").clone();
        if !user_data.is_null() {
            set_attribute(spec, "user_data", user_data.sensitive());
        }
    }

    fn irreversible_change(spec: &Json, before: &Json) -> Option<&'static str> {
        (before["ipv6"] == true && spec["ipv6"] != true).then_some("ipv6")
    }

    /// A resize is over only when the droplet runs again, and what was moved off it is back.
    fn has_work_left(spec: &Json, recorded: &Json, live: &Json) -> bool {
        let changes_size = slug(&spec["size"]) != slug(&recorded["size"]);
        let grows_disk = spec["resize_disk"] == true && recorded["resize_disk"] == false;
        let was_stopped = recorded["status"] == "active" && live["status"] == "off";
        changes_size || grows_disk || was_stopped
    }

    async fn review(review: &mut Review<'_>) -> Result<()> {
        if review.is_create() {
            review::create(review).await
        } else {
            review::update(review).await
        }
    }

    async fn review_deletion(_: &Client, attributes: &Json) -> Result<PlannedDelete> {
        Ok(review::deletion(attributes))
    }

    async fn create(operation: &Operation<'_>, spec: &Json) -> ApiResult<String> {
        let mut tags: Vec<String> = texts(&spec["tags"]).into_iter().map(Into::into).collect();
        if let Some(context) = operation.context {
            tags.push(create_marker::tag_for(context.operation()));
        }
        let keys: Json = texts(&spec["ssh_keys"])
            .into_iter()
            .map(number_or_text)
            .collect();
        let mut body = json!({
            "name": spec["name"],
            "region": slug(&spec["region"]),
            "size": slug(&spec["size"]),
            "image": number_or_text(text(&spec["image"])),
            "ssh_keys": keys,
            "user_data": spec["user_data"],
            "vpc_uuid": spec["vpc_uuid"],
            "tags": tags,
            "volumes": spec["volume_ids"],
            "backups": spec["backups"],
            "backup_policy": spec["backup_policy"][0],
            "ipv6": spec["ipv6"],
            "monitoring": spec["monitoring"],
            "with_droplet_agent": spec["droplet_agent"],
            "gpu_partition_mode": spec["gpu_partition_mode"],
        });
        if spec["public_networking"] == false {
            body["public_networking"] = false.into();
        }
        let created = operation.api.droplets().create(body).await;
        created.map_err(create_marker::explain_refusal)
    }

    async fn update(update: &Update<'_, Droplet>) -> ApiResult<()> {
        actions::update(update).await
    }

    async fn delete(operation: &Operation<'_>, droplet: &Droplet, spec: &Json) -> ApiResult<()> {
        actions::delete(operation, droplet, spec).await
    }

    fn matches_spec(droplet: &Droplet, spec: &Json) -> bool {
        droplet.name.eq_ignore_ascii_case(text(&spec["name"]))
    }

    async fn candidates(
        api: &Client,
        _: &Json,
        operation_id: &OperationId,
    ) -> ApiResult<Vec<String>> {
        let marker = create_marker::tag_for(operation_id);
        let mut tagged = api.droplets().list(&[("tag_name", &marker)]).await?;
        if tagged.is_empty() {
            // GPU droplets are listed only by their type, which does not combine with a tag.
            tagged = api.droplets().list(&[("type", "gpus")]).await?;
            tagged.retain(|droplet| droplet.tags.contains(&marker));
        }
        Ok(tagged.iter().map(Model::id).collect())
    }

    async fn remove_create_marker(api: &Client, droplet: &Droplet) {
        create_marker::remove(api, droplet).await;
    }

    fn why_missing(spec: &Json) -> Option<&'static str> {
        let hint = "Its user_data has characters outside ASCII, such as an emoji, which has been \
                    seen to cause this.";
        (!text(&spec["user_data"]).is_ascii()).then_some(hint)
    }

    /// The plain listing leaves out GPU droplets.
    async fn list_all(api: &Client, _: &Json) -> ApiResult<Vec<Droplet>> {
        let listing = api.droplets().listing().await?;
        let mut all = listing.all.clone();
        for droplet in api.droplets().list(&[("type", "gpus")]).await? {
            if listing.get(&droplet.id()).is_none() {
                all.push(droplet);
            }
        }
        Ok(all)
    }

    fn adjust_config(droplet: &Droplet, config: &mut Value) {
        set_attribute(config, "image", droplet.image.slug_or_id().into());
        // Volumes are attached by blocks of their own.
        set_attribute(config, "volume_ids", Value::NULL);
        if droplet.status != "new" && droplet.ipv4("public").is_empty() {
            set_attribute(config, "public_networking", false.into());
        }
    }
}

/// A droplet can be active a moment before the API shows all its addresses.
fn lacks_an_address(droplet: &Droplet, spec: &Json) -> bool {
    let lacks_public = spec["public_networking"] != false && droplet.ipv4("public").is_empty();
    let lacks_private =
        droplet.has_feature("private_networking") && droplet.ipv4("private").is_empty();
    let lacks_ipv6 = droplet.has_feature("ipv6") && droplet.ipv6("public").is_empty();
    lacks_public || lacks_private || lacks_ipv6
}

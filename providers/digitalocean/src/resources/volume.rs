//! `digitalocean_volume`, and the attaching of one to a droplet.

use async_trait::async_trait;
use groundplan_core::{Code, Result};
use groundplan_sdk::{NoteKind, PlannedDelete};
use serde_json::{Value as Json, json};

use super::shared::fields::{is_made_of, name, region, tags, urn};
use super::tag;
use crate::adapter::{ApiResource, Definition, Review, Update, deletion_with_note};
use crate::api::models::Volume;
use crate::api::{ApiResult, Client, Service, unless_missing};
use crate::fields::{Field, Rule, number, numbers, string};
use crate::json::{merged, slug, text};
use crate::operation::Operation;
use crate::values::argument_error;

const VOLUME_NAME: Rule = Rule::Text(
    is_volume_name,
    "at most 64 small letters, digits and dashes, starting with a letter",
);

pub fn definition() -> Definition {
    Definition::of::<Volumes>()
}

pub struct Volumes;

#[async_trait]
impl ApiResource for Volumes {
    type Model = Volume;

    const NAME: &'static str = "digitalocean_volume";
    const ONE_WAY: &'static [&'static str] = &["size"];
    const DESCRIPTION: &'static str = "Block storage for a droplet.";

    fn fields() -> Vec<Field> {
        let initial = |name, description| string(name, description).replaces().input_only();
        vec![
            name().replaces().check(VOLUME_NAME),
            region(),
            number("size", "In GiB. It can only grow.")
                .required()
                .check(Rule::Between(1, 16384)),
            string("description", "What it is for.").replaces(),
            initial("snapshot_id", "The snapshot that it starts as."),
            initial("initial_filesystem_type", "ext4 or xfs.").check(Rule::OneOf(&["ext4", "xfs"])),
            initial("initial_filesystem_label", "The label of that file system."),
            tags(),
            string("filesystem_type", "The file system that it was given.")
                .filled()
                .replaces(),
            string("filesystem_label", "The label that it was given.").computed(),
            numbers("droplet_ids", "The droplet that it is attached to.")
                .computed()
                .volatile(),
            urn(),
        ]
    }

    fn service<'a>(api: &'a Client, _: &Json) -> Service<'a, Volume> {
        api.volumes()
    }

    fn attributes(volume: &Volume, _: &Json) -> Json {
        let converted = json!({
            "region": volume.region.slug,
            "size": volume.size_gigabytes,
            "urn": format!("do:volume:{}", volume.id),
        });
        merged(json!(volume), converted)
    }

    fn unique_names(spec: &Json) -> Vec<String> {
        match slug(&spec["region"]).zip(spec["name"].as_str()) {
            Some((region, name)) => vec![format!("{region}/{name}")],
            None => Vec::new(),
        }
    }

    async fn review(review: &mut Review<'_>) -> Result<()> {
        let old_size = review.before["size"].as_u64();
        let new_size = review.after["size"].as_u64();
        let Some((old, new)) = old_size.zip(new_size) else {
            return Ok(());
        };
        if new < old {
            let summary = "A volume cannot shrink";
            let detail =
                format!("It has {old} GiB. Keep that size, or copy its data to a new volume.");
            return Err(argument_error(Code::ChangeRefused, "size", summary, detail));
        }
        if new > old {
            let note = "The volume grows, which cannot be undone; its file system does not.";
            review.note(NoteKind::Information, note);
        }
        Ok(())
    }

    async fn review_deletion(_: &Client, attributes: &Json) -> Result<PlannedDelete> {
        let note = match attributes["droplet_ids"][0].as_u64() {
            Some(droplet) => format!(
                "The volume is detached from droplet {droplet} and destroyed, with its data."
            ),
            None => "The volume is destroyed, with its data.".to_owned(),
        };
        Ok(deletion_with_note(NoteKind::DataLoss, note))
    }

    async fn create(operation: &Operation<'_>, spec: &Json) -> ApiResult<String> {
        let initial_type = spec["initial_filesystem_type"].as_str();
        let body = json!({
            "name": spec["name"],
            "region": slug(&spec["region"]),
            "size_gigabytes": spec["size"],
            "description": spec["description"],
            "snapshot_id": spec["snapshot_id"],
            "filesystem_type": initial_type.or(spec["filesystem_type"].as_str()),
            "filesystem_label": spec["initial_filesystem_label"],
            "tags": spec["tags"],
        });
        operation.api.volumes().create(body).await
    }

    async fn update(update: &Update<'_, Volume>) -> ApiResult<()> {
        if update.changes("size") {
            let size = &update.after["size"];
            let body = json!({
                "type": "resize",
                "size_gigabytes": size,
                "region": update.live.region.slug,
            });
            let is_done = |volume: &Volume| *size == volume.size_gigabytes;
            run_action(update.operation, update.id, body, is_done).await?;
        }
        tag::retag("volume", update).await
    }

    /// It detaches the volume first. A droplet that has it in `volume_ids` may not have let go of
    /// it yet, because that update waits for the volume's replacement to exist.
    async fn delete(operation: &Operation<'_>, volume: &Volume, _: &Json) -> ApiResult<()> {
        for droplet_id in &volume.droplet_ids {
            detach(operation, &volume.id, *droplet_id).await?;
        }
        let volumes = operation.api.volumes();
        operation.delete(&volumes, &volume.id, &[409]).await
    }

    fn matches_spec(volume: &Volume, spec: &Json) -> bool {
        let region = text(&spec["region"]);
        spec["name"] == volume.name && volume.region.slug.eq_ignore_ascii_case(region)
    }
}

/// Does nothing if the droplet has the volume already.
pub async fn attach(operation: &Operation<'_>, volume_id: &str, droplet_id: u64) -> ApiResult<()> {
    let body = json!({"type": "attach", "droplet_id": droplet_id});
    let is_done = |volume: &Volume| volume.droplet_ids.contains(&droplet_id);
    run_action(operation, volume_id, body, is_done).await
}

/// A volume that is gone counts as detached.
pub async fn detach(operation: &Operation<'_>, volume_id: &str, droplet_id: u64) -> ApiResult<()> {
    let body = json!({"type": "detach", "droplet_id": droplet_id});
    let is_done = |volume: &Volume| !volume.droplet_ids.contains(&droplet_id);
    unless_missing(run_action(operation, volume_id, body, is_done).await)?;
    Ok(())
}

async fn run_action(
    operation: &Operation<'_>,
    id: &str,
    body: Json,
    is_done: impl Fn(&Volume) -> bool + Send + Sync,
) -> ApiResult<()> {
    let volumes = operation.api.volumes();
    operation.run_action(&volumes, id, body, is_done).await
}

fn is_volume_name(name: &str) -> bool {
    is_made_of(name, 64, "-")
        && name == name.to_lowercase()
        && name.starts_with(|first: char| first.is_ascii_lowercase())
}

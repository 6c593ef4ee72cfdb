//! The listings that data sources read, and their columns.

use serde_json::{Value as Json, json};

use crate::api::models::{Droplet, Image};
use crate::api::{Client, Outcome};
use crate::fields::{Field, decimal, flag, number, string, strings};
use crate::json::{merged, text};
use crate::kinds::droplet::Droplets;
use crate::kinds::kubernetes::Clusters;
use crate::kinds::ssh_key::Keys;
use crate::kinds::vpc::Vpcs;
use crate::lifecycle::Kind;

#[derive(Clone, Copy)]
pub enum Rows {
    Droplets,
    Keys,
    Images,
    Sizes,
    Regions,
    Vpcs,
    Clusters,
    Versions,
}

type Column = fn(&'static str, &'static str) -> Field;

fn columns(groups: &[(Column, &[&'static str])]) -> Vec<Field> {
    groups
        .iter()
        .flat_map(|(column, names)| names.iter().map(|name| column(name, "As the API gives it.")))
        .collect()
}

/// A resource's fields, as far as the API returns them.
fn returned<K: Kind>(id: Column) -> Vec<Field> {
    let fields = K::fields().into_iter().filter(|field| !field.is_input && field.name != "host");
    fields.chain([id("id", "DigitalOcean's id for it.")]).collect()
}

/// The arguments of the cluster resource that also make sense when one is only read.
pub fn cluster_options() -> Vec<Field> {
    Clusters::fields()
        .into_iter()
        .filter(|it| ["labels", "kubeconfig_expire_seconds"].contains(&it.name))
        .collect()
}

impl Rows {
    pub fn columns(self) -> Vec<Field> {
        let all = match self {
            Self::Droplets => {
                let more =
                    columns(&[(string, &["image", "ipv6_address_private"]), (flag, &["private_networking"])]);
                [returned::<Droplets>(number), more].concat()
            }
            Self::Keys => returned::<Keys>(number),
            Self::Vpcs => returned::<Vpcs>(string),
            Self::Clusters => returned::<Clusters>(string),
            Self::Images => columns(&[
                (
                    string,
                    &["name", "slug", "image", "type", "distribution", "description", "created", "status"],
                ),
                (string, &["error_message"]),
                (number, &["id", "min_disk_size"]),
                (decimal, &["size_gigabytes"]),
                (flag, &["private"]),
                (strings, &["regions", "tags"]),
            ]),
            Self::Sizes => columns(&[
                (string, &["slug"]),
                (number, &["memory", "vcpus", "disk"]),
                (decimal, &["transfer", "price_monthly", "price_hourly"]),
                (flag, &["available"]),
                (strings, &["regions"]),
            ]),
            Self::Regions => columns(&[
                (string, &["id", "slug", "name"]),
                (flag, &["available"]),
                (strings, &["sizes", "features"]),
            ]),
            Self::Versions => Vec::new(),
        };
        all.into_iter().map(Field::computed).collect()
    }

    pub async fn read(self, api: &Client, config: &Json) -> Outcome<Vec<Json>> {
        Ok(match self {
            Self::Droplets if config["gpu"] == true || config["gpus"] == true => {
                api.droplets().list(&[("type", "gpus")]).await?.iter().map(droplet).collect()
            }
            Self::Droplets => api.droplets().listing().await?.all.iter().map(droplet).collect(),
            Self::Images => images(api, config).await?.iter().map(image).collect(),
            Self::Keys => api.keys().listing().await?.all.iter().map(|key| json!(key)).collect(),
            Self::Vpcs => api.vpcs().listing().await?.all.iter().map(|vpc| json!(vpc)).collect(),
            Self::Sizes => api.sizes().listing().await?.all.iter().map(|size| json!(size)).collect(),
            Self::Regions => api
                .regions()
                .listing()
                .await?
                .all
                .iter()
                .map(|it| merged(json!(it), json!({"id": it.slug})))
                .collect(),
            Self::Clusters => clusters(api, config).await?,
            Self::Versions => {
                api.cluster_versions().await?.into_iter().map(|version| version.slug.into()).collect()
            }
        })
    }
}

fn droplet(droplet: &Droplet) -> Json {
    let Image { id, slug, .. } = &droplet.image;
    let more = json!({
        "id": droplet.id, "image": if slug.is_empty() { id.to_string() } else { slug.clone() },
        "private_networking": droplet.has("private_networking"), "ipv6_address_private": droplet.ipv6("private"),
    });
    merged(Droplets::attributes(droplet, &Json::Null), more)
}

fn image(image: &Image) -> Json {
    let more = json!({"image": image.id.to_string(), "private": !image.public, "created": image.created_at});
    merged(json!(image), more)
}

async fn images(api: &Client, config: &Json) -> Outcome<Vec<Image>> {
    // An image that has been superseded is still found by its id, though not listed.
    if let Some(id) = config["id"].as_u64() {
        return Ok(api.images().get(&id.to_string()).await?.into_iter().collect());
    }
    match text(&config["source"]) {
        _ if !config["name"].is_string() => Ok(api.images().listing().await?.all.clone()),
        "user" => api.images().list(&[("private", "true")]).await,
        "applications" => api.images().list(&[("type", "application")]).await,
        "distributions" => api.images().list(&[("type", "distribution")]).await,
        _ => api.images().list(&[]).await,
    }
}

async fn clusters(api: &Client, config: &Json) -> Outcome<Vec<Json>> {
    let mut rows = Vec::new();
    for mut cluster in api.clusters().listing().await?.all.clone() {
        if config["name"] == cluster.name {
            Clusters::complete(api, &mut cluster, config).await?;
        }
        rows.push(Clusters::attributes(&cluster, &Json::Null));
    }
    Ok(rows)
}

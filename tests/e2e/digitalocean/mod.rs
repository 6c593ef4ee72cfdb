//! The DigitalOcean provider, against the simulator.

mod checks;
mod clusters;
mod data;
mod destinations;
mod droplets;
mod import;
mod lifecycle;
mod machines;
mod occupants;
mod outages;
mod pool;
mod quirks;
mod rollbacks;
mod scopes;
mod simulator;
mod smoke;

use groundplan_digitalocean_simulator::Simulator;
use groundplan_lab::Request;
use serde_json::Value as Json;

use crate::harness::Project;
use crate::samples::{OTHER_KEY, PUBLIC_KEY};

const DROPLET: &str = r#"
resource "digitalocean_droplet" "web" {
  name   = "web"
  region = "ams3"
  size   = "s-1vcpu-1gb"
  image  = "debian-13-x64"
  # more
}
"#;

/// A fresh account, and a project that reaches only it.
fn account_with(configuration: &str) -> (Simulator, Project) {
    let cloud = Simulator::start();
    let project = project_on(&cloud, configuration);
    (cloud, project)
}

fn project_on(cloud: &Simulator, configuration: &str) -> Project {
    Project::with(configuration).with_cloud(cloud)
}

/// Sorted.
fn names(cloud: &Simulator, kind: &str) -> Vec<String> {
    let mut names: Vec<String> = cloud
        .all(kind)
        .iter()
        .map(|row| text(&row["name"]))
        .collect();
    names.sort();
    names
}

fn text(json: &Json) -> String {
    json.as_str()
        .map_or_else(|| json.to_string(), str::to_owned)
}

fn droplet_path(cloud: &Simulator, name: &str) -> String {
    format!("/v2/droplets/{}", cloud.named("droplets", name)["id"])
}

fn is(request: &Request, method: &str, path: &str) -> bool {
    request.method == method && request.path == path
}

/// What happened to droplets after the first `skipped` exchanges, such as `create web` or
/// `resize 1001`.
fn droplet_events(cloud: &Simulator, skipped: usize) -> Vec<String> {
    let accepted = cloud
        .exchanges()
        .into_iter()
        .skip(skipped)
        .filter(|(_, response)| response.status < 300);
    let events = accepted.filter_map(|(request, _)| {
        let rest = request.path.strip_prefix("/v2/droplets")?;
        match (&*request.method, rest.split('/').nth(1)) {
            ("POST", None) => Some(format!("create {}", text(&request.json()["name"]))),
            ("POST", Some(id)) => Some(format!("{} {id}", text(&request.json()["type"]))),
            ("DELETE", id) => Some(format!("delete {}", id.unwrap_or("by tag"))),
            _ => None,
        }
    });
    events.collect()
}

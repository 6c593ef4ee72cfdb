//! Blocks that each refer to the one before, on a cluster that is far away.

use std::time::Duration;

use groundplan_lab::Cluster;
use serde_json::json;

use crate::measure::{Project, medians};
use crate::report::Baseline;
use crate::{Options, relay};

const BLOCKS: usize = 20;
const ROUND_TRIP: Duration = Duration::from_millis(50);
const KINDS: [&str; 4] = ["ConfigMap", "Secret", "ServiceAccount", "LimitRange"];

/// Each is in a namespace of its own, so that no list has two of them.
fn link(number: usize) -> String {
    let kind = KINDS[number % KINDS.len()];
    let before = match number.checked_sub(1) {
        Some(before) => format!("kubernetes_manifest.link_{before}.object.metadata.uid"),
        None => "\"none\"".to_owned(),
    };
    format!(
        r#"resource "kubernetes_manifest" "link_{number}" {{
  manifest = {{
    apiVersion = "v1"
    kind       = "{kind}"
    metadata   = {{ name = "link", namespace = "link-{number}", labels = {{ after = {before} }} }}
  }}
}}
"#
    )
}

pub fn run(options: &Options) {
    let cluster = Cluster::without_controllers();
    for number in 0..BLOCKS {
        let namespace = json!({"metadata": {"name": format!("link-{number}")}});
        cluster
            .api("POST", "/api/v1/namespaces", &namespace)
            .success();
    }
    let project = Project::on(&cluster);
    project.write("main.tf", String::from_iter((0..BLOCKS).map(link)));
    project.create(BLOCKS);

    let server = cluster.server().trim_start_matches("https://");
    let [near, far] = [Duration::ZERO, ROUND_TRIP].map(|round_trip| {
        let host = format!(
            "https://{}",
            relay::start(server.parse().unwrap(), round_trip)
        );
        let token = cluster.token();
        let authority = cluster.ca_file();
        format!(
            "provider \"kubernetes\" {{\nhost = {host:?}\ntoken = {token:?}\n\
             cluster_ca_certificate = file({authority:?})\n}}\n"
        )
    });
    let plan = |provider| project.write("provider.tf", provider).empty_plan();
    let [near, far] = medians(11, [&|| plan(&near), &|| plan(&far)]);
    let round_trips = (far.seconds - near.seconds) / ROUND_TRIP.as_secs_f64();
    let distance = format!("Groundplan, 50 ms away: {round_trips:.1} round trips");
    Baseline::new(
        "Empty plan, 20 chained blocks",
        "Groundplan, on loopback",
        near,
    )
    .compare(&distance, far);
    options.hold(&project);
}

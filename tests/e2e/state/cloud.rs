//! State and objects whose ids only the cloud knows.

use std::sync::mpsc;

use groundplan_digitalocean_simulator::{ClusterAccess, Fault, Simulator};
use groundplan_lab::{Cluster, Response, eventually};

use super::place::Place;
use super::running::Running;
use crate::harness::Project;

fn checkout(place: &Place, cloud: &Simulator, configuration: &str) -> Project {
    let mut project = place.project(configuration);
    for (name, value) in cloud.environment() {
        project.env(name, value);
    }
    project
}

#[test]
fn a_droplet_whose_id_died_with_the_runner_is_not_created_again() {
    let droplets = r#"resource "digitalocean_droplet" "web" {
                        count  = 5
                        name   = "web-${count.index}"
                        region = "ams3"
                        size   = "s-1vcpu-1gb"
                        image  = "debian-12-x64"
                      }"#;
    let (place, cloud) = (Place::s3(), Simulator::start());
    let (mut creates, (alive, death)) = (0, mpsc::channel::<()>());
    // The third create takes effect unanswered, and nothing else is answered until the runner is dead.
    cloud.intercept(move |request| {
        if creates == 3 {
            death.recv().ok();
            return Some(Fault::Before(Response::HANG_UP));
        }
        creates += usize::from(request.method == "POST" && request.path == "/v2/droplets");
        (creates == 3).then_some(Fault::After(Response::HANG_UP))
    });
    let doomed = checkout(&place, &cloud, droplets);
    let apply = Running::start(&doomed, &["apply", "-auto-approve", "-parallelism=3"]);
    eventually("the third droplet", || cloud.all("droplets").len() == 3);
    apply.kill().exits(137);
    drop(alive);
    cloud.stop_intercepting();

    let project = checkout(&place, &cloud, droplets);
    project.apply().says("2 added").says("0 destroyed");
    assert_eq!(cloud.all("droplets").len(), 5);
    project.assert_in_sync();
}

#[test]
fn the_cluster_that_holds_the_state_is_destroyed_only_after_the_state_has_moved() {
    let managed = r#"resource "digitalocean_kubernetes_cluster" "home" {
                       name    = "home"
                       region  = "ams3"
                       version = "1.34.1-do.0"
                       node_pool {
                         name       = "workers"
                         size       = "s-2vcpu-2gb"
                         node_count = 1
                       }
                     }"#;
    let (cluster, cloud) = (Cluster::shared(), Simulator::start());
    cloud.set_cluster_access(|| ClusterAccess {
        server: cluster.server().to_owned(),
        certificate_authority: std::fs::read_to_string(cluster.ca_file()).unwrap(),
        token: cluster.token().to_owned(),
    });
    let project = checkout(&Place::kubernetes(), &cloud, managed);
    project.apply();
    for command in
        [&["destroy", "-auto-approve"][..], &["plan", "-replace=digitalocean_kubernetes_cluster.home"]]
    {
        project.run(command).failure().says("The plan would destroy its own state");
    }
    project.assert_in_sync();

    project.remove("backend.tf").run(&["init", "-migrate-state"]).success();
    project.destroy().says("1 destroyed");
}

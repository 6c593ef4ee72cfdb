//! Rollbacks of machines, which come back with other addresses.

use std::sync::mpsc;

use groundplan_digitalocean_simulator::Fault;
use groundplan_lab::{Response, eventually};

use super::{DROPLET, account_with, names, text};
use crate::state::running::Running;

const AROUND: &str = r#"
resource "local_file" "address" {
  filename = "address"
  content  = digitalocean_droplet.web.ipv4_address
}
"#;
const VOLUME: &str = r#"
resource "digitalocean_volume" "data" {
  name   = "data"
  region = "ams3"
  size   = 10
}
"#;

#[test]
fn a_killed_rollback_is_taken_up_and_its_new_machine_reaches_what_refers_to_it() {
    let (cloud, project) = account_with(&[DROPLET, AROUND, VOLUME].concat());
    project.apply();
    project.write("main.tf", VOLUME.replace("10", "20")).apply();

    // The create takes effect unanswered, and nothing else is answered until the run is dead.
    let (alive, death) = mpsc::channel::<()>();
    let mut has_created = false;
    cloud.intercept(move |request| {
        if has_created {
            death.recv().ok();
            return None;
        }
        has_created = request.method == "POST" && request.path == "/v2/droplets";
        has_created.then_some(Fault::After(Response::HANG_UP))
    });
    let rollback = Running::start(&project, &["rollback", "-auto-approve"]);
    eventually("the droplet", || cloud.all("droplets").len() == 1);
    rollback
        .kill()
        .exits(137)
        .says("Its size cannot be taken back, and stays 20")
        .says("does not come back");
    drop(alive);

    project
        .run(&["plan", "-detailed-exitcode"])
        .says("Unfinished changes")
        .never_says("will be destroyed");
    project.roll_back();
    assert_eq!(names(&cloud, "droplets"), ["web"]);
    let networks = cloud.named("droplets", "web")["networks"]["v4"].clone();
    assert_eq!(project.read("address"), text(&networks[1]["ip_address"]));
    assert_eq!(cloud.named("volumes", "data")["size_gigabytes"], 20);
    project.assert_in_sync();
}

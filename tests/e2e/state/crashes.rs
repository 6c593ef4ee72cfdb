//! The real binary killed, paused, interrupted, cut off and raced.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use groundplan_lab::{Cluster, Minio, Run};
use serde_json::json;

use super::place::Place;
use super::relay::Relay;
use super::running::Running;
use crate::harness::{GROUNDPLAN, Project};

on_each_backend!(
    fifty_kills_leave_no_orphan,
    sixteen_racing_applies_lose_no_update
);

const APPLY: &[&str] = &["apply", "-auto-approve"];

fn names_in(directory: &Path) -> BTreeSet<String> {
    let entries = fs::read_dir(directory).unwrap();
    entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

/// Twelve files in `world`. Each round drops eight, adds eight and rewrites four.
fn files_of_round(world: &Path, round: usize) -> String {
    format!(
        r#"resource "local_file" "f" {{
             for_each = toset([for n in range(12) : tostring(n + {round} * 8)])
             filename = "{}/${{each.key}}"
             content  = "round {round}"
           }}"#,
        world.display()
    )
}

/// Five workspaces take ten kills each, so that the waits for dead holders' leases overlap.
fn fifty_kills_leave_no_orphan(place: &Place) {
    thread::scope(|scope| {
        for lane in 0..5 {
            scope.spawn(move || match place.kind {
                "http" => ten_kills(&Place::http(), "default", lane),
                _ => ten_kills(place, &format!("lane-{lane}"), lane),
            });
        }
    });
}

fn ten_kills(place: &Place, workspace: &str, lane: u64) {
    let world = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(lane);
    let new_checkout = |round| {
        let mut project = place.project(&files_of_round(world.path(), round));
        project.env("TF_WORKSPACE", workspace);
        project
    };
    let mut round = 0;
    let mut kills = 0;
    while kills < 10 {
        let project = new_checkout(round);
        let mut apply = Running::start(&project, &["apply", "-auto-approve", "-parallelism=3"]);
        run_to_a_random_moment(&mut apply, place, &mut random);
        let killed = apply.kill();
        assert!([0, 137].contains(&killed.code), "{killed:?}");
        kills += usize::from(killed.code == 137 && !killed.stdout.contains("Apply complete"));
        round += 1;
    }
    let project = new_checkout(round);
    project.apply();
    assert_eq!(
        names_in(world.path()),
        (0..12)
            .map(|number| (number + round * 8).to_string())
            .collect()
    );
    project.assert_in_sync();
    project.destroy();
    assert_eq!(names_in(world.path()), BTreeSet::new());
}

/// Returns while the apply takes over from the last dead run, or after any of its changes.
fn run_to_a_random_moment(apply: &mut Running, place: &Place, random: &mut fastrand::Rng) {
    if random.u8(..4) == 0 {
        let lease = Duration::from_secs(place.config["lease_seconds"].as_u64().unwrap_or(0));
        thread::sleep(lease + Duration::from_millis(random.u64(..300)));
        return;
    }
    for _ in 0..random.usize(1..=16) {
        apply.reaches(&["Creating...", "Destroying..."]);
    }
    thread::sleep(Duration::from_micros(random.u64(..8000)));
}

fn sixteen_racing_applies_lose_no_update(place: &Place) {
    let project = place
        .with_lease(8)
        .project(r#"resource "terraform_data" "d" { count = 16 }"#);
    let start = |number| {
        let target = format!("-target=terraform_data.d[{number}]");
        Running::start(
            &project,
            &["apply", "-auto-approve", "-lock-timeout=10m", &target],
        )
    };
    for racer in Vec::from_iter((0..16).map(start)) {
        racer.finish().success().says("1 added");
    }
    project.assert_in_sync();
    assert_eq!(
        project.run(&["state", "history", "-json"]).json()["runs"]
            .as_array()
            .unwrap()
            .len(),
        16
    );
}

/// `first`, then a wait, then `second`.
fn two_files(wait: &str) -> String {
    format!(
        r#"resource "local_file" "first" {{
             filename = "first"
             content  = "1"
           }}
           resource "time_sleep" "wait" {{
             create_duration = "{wait}"
             depends_on      = [local_file.first]
           }}
           resource "local_file" "second" {{
             filename   = "second"
             content    = "2"
             depends_on = [time_sleep.wait]
           }}"#
    )
}

/// An apply that is in its wait, with the intent for it stored.
fn waiting(project: &Project) -> Running {
    let mut apply = Running::start(project, APPLY);
    apply.wait_for("time_sleep.wait: Creating...");
    groundplan_lab::eventually("the intent", || {
        project
            .run(&["status"])
            .stdout
            .contains("time_sleep.wait: create started")
    });
    apply
}

#[test]
fn a_killed_apply_is_reported_and_finished_by_the_next() {
    let project = Project::with(&two_files("1h"));
    let apply = waiting(&project);
    project
        .run(&["status"])
        .success()
        .says("Phase: in progress")
        .says("Lock: held by tester@");
    project
        .run(APPLY)
        .failure()
        .says("Error acquiring the state lock")
        .says("for apply since");
    project.plan().says("2 to add");
    apply.kill();
    project
        .run(&["status"])
        .success()
        .says("Phase: interrupted")
        .says("Lock: free");
    project
        .write("main.tf", two_files("0s"))
        .apply()
        .says("2 added");
    project.assert_in_sync();
    project
        .run(&["state", "history"])
        .success()
        .says(": interrupted")
        .says(": succeeded");
}

#[test]
fn a_paused_holder_stops_and_cannot_overwrite_its_successor() {
    for place in [
        Place::local(),
        Place::s3(),
        Place::kubernetes(),
        Place::pg(),
        Place::http(),
    ] {
        // The wait ends when its holder is asked to stop, at which point it tries to record the
        // run's end.
        let paused = place.project(&two_files("1h"));
        let successor = place.project(&two_files("0s"));
        let apply = waiting(&paused);
        apply.signal("STOP");
        if place.kind == "local" {
            let id = successor.run(&["status", "-json"]).json()["lock"]["id"]
                .as_str()
                .unwrap()
                .to_owned();
            successor
                .run(&["force-unlock", &id])
                .failure()
                .says("cancelled");
            successor.run(&["force-unlock", "-force", &id]).success();
        }
        successor.apply();
        let before = successor.run(&["state", "pull"]).success().stdout;
        apply.signal("INT");
        apply.signal("CONT");
        apply.finish().failure().says("Lost the state lock");
        assert!(!paused.path("second").exists());
        assert_eq!(successor.run(&["state", "pull"]).stdout, before);
        successor.assert_in_sync();
    }
}

#[test]
fn no_change_starts_once_the_backend_is_lost() {
    let minio = Relay::to(Minio::shared().endpoint());
    let cluster = Relay::to(Cluster::shared().server());
    let s3 = Place::s3().with(json!({ "endpoints": { "s3": minio.url }, "max_retries": 1 }));
    let kubernetes = Place::kubernetes().with(json!({ "host": cluster.url }));
    let chain = r#"resource "local_file" "f" {
                     count    = 300
                     filename = "out/${count.index}"
                     content  = "x"
                   }"#;
    for (place, relay) in [(s3, minio), (kubernetes, cluster)] {
        let project = place.project(chain);
        let mut apply = Running::start(&project, &["apply", "-auto-approve", "-parallelism=1"]);
        apply.wait_for("Creation complete");
        relay.cut();
        apply.finish().failure().says("Cannot");
        relay.mend();
        let made = names_in(&project.path("out")).len();
        let status = project.run(&["status", "-json"]).json();
        let known = status["objects"].as_u64().unwrap() as usize
            + status["unfinished"].as_array().unwrap().len();
        assert!(made <= known && made < 300, "{made} files, and {status}");
        project.edit("main.tf", "300", "0").apply();
        assert!(!project.path("out").exists() || names_in(&project.path("out")).is_empty());
        project.assert_in_sync();
    }
}

#[test]
fn a_first_signal_saves_and_unlocks() {
    for signal in ["INT", "TERM", "HUP"] {
        let project = Place::s3().with_lease(600).project(&two_files("1h"));
        let apply = waiting(&project);
        apply.signal(signal);
        apply.finish().failure();
        assert!(!project.path("second").exists());
        project
            .run(&["status"])
            .success()
            .says("Phase: cancelled")
            .says("Lock: free");
        project
            .write("main.tf", two_files("0s"))
            .apply()
            .never_says("local_file.first: Creating");
        project.assert_in_sync();
    }
}

#[test]
fn a_second_signal_exits_at_once_and_loses_nothing() {
    // With the backend cut off, the first signal leaves it retrying its last write for a minute.
    let relay = Relay::to(Minio::shared().endpoint());
    let place = Place::s3().with(json!({ "endpoints": { "s3": relay.url }, "max_retries": 100 }));
    let project = place.project(&two_files("1h"));
    let apply = waiting(&project);
    relay.cut();
    apply.signal("INT");
    apply.signal("TERM");
    apply.finish().failure().says("Stopped at once");
    relay.mend();
    project
        .write("main.tf", two_files("0s"))
        .apply()
        .says("2 added");
    project.assert_in_sync();
}

#[test]
fn a_closed_pipe_loses_nothing() {
    let project = Project::with(&two_files("300ms"));
    let mut apply = Running::start(&project, APPLY);
    apply.wait_for("Creating...");
    apply.close_pipe();
    apply.finish().success();
    project.assert_in_sync();
}

/// A limit on the size of files stands in for a full disk: it cuts a write short in the same way,
/// and needs no root.
#[test]
fn a_write_that_fails_for_lack_of_space_loses_nothing() {
    let project = Project::new();
    let mut failures = 0;
    fs::create_dir(project.path("out")).unwrap();
    for (round, blocks) in ["0", "1", "2", "4", "8", "16"].into_iter().enumerate() {
        project.write("main.tf", files_of_round(&project.path("out"), round));
        let script = r#"trap "" XFSZ; ulimit -f "$1"; exec "$0" apply -auto-approve"#;
        let limited = Run::of(&mut project.tool("sh", &["-c", script, GROUNDPLAN, blocks]));
        if limited.code != 0 {
            limited.failure().says("File too large");
            failures += 1;
        }
        project.plan();
    }
    assert!(failures >= 3);
    project.apply();
    assert_eq!(names_in(&project.path("out")).len(), 12);
    project.assert_in_sync();
}

#[test]
fn an_empty_state_file_is_an_error_and_the_advice_works() {
    let project = Project::with(&two_files("0s"));
    project.apply();
    project.run(&["state", "rm", "local_file.second"]).success();
    let serial = project.run(&["status", "-json"]).json()["serial"]
        .as_u64()
        .unwrap();
    let snapshot = format!(".groundplan/state/default/snapshots/{serial:010}.json");
    let segment = format!(".groundplan/state/default/journal/{serial:010}.json");
    project.write(&snapshot, "");
    for command in [&["plan"], APPLY, &["state", "list"]] {
        project
            .run(command)
            .failure()
            .says("Damaged state")
            .says("it is empty");
    }
    project.remove(&snapshot).remove(&segment).assert_in_sync();
}

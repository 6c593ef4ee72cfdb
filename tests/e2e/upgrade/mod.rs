//! What an earlier release wrote must work with the binary of this checkout.
//!
//! `tests/run upgrade` builds that release and runs these tests.

mod compare;
mod systems;

use serde_json::Value as Json;

use crate::harness::{GROUNDPLAN, Project, Run, digest_of};
use compare::assert_same;
use systems::{PASSWORD, Systems};

const RELEASED_VARIABLE: &str = "GROUNDPLAN_TEST_RELEASED";

/// Attributes that are drawn afresh for each new object, by the record's address.
const RANDOM_ATTRIBUTES: [(&str, &str); 4] = [
    ("digitalocean_kubernetes_cluster.main", "/kube_config"),
    ("digitalocean_kubernetes_cluster.main", "/node_pool/0/nodes"),
    ("digitalocean_kubernetes_node_pool.batch", "/nodes"),
    ("null_resource.web", "/id"),
];

#[derive(Clone, Copy)]
enum Binary {
    Released,
    Current,
}

use Binary::{Current, Released};

impl Binary {
    fn path(self) -> String {
        match self {
            Released => std::env::var(RELEASED_VARIABLE).unwrap_or_else(|_| {
                panic!("{RELEASED_VARIABLE} is not set: use tests/run upgrade")
            }),
            Current => GROUNDPLAN.to_owned(),
        }
    }

    /// Must succeed.
    #[track_caller]
    fn run(self, project: &Project, arguments: &[&str]) -> Run {
        Run::of(&mut project.tool(&self.path(), arguments)).success()
    }

    #[track_caller]
    fn show(self, project: &Project, plan: &str) -> Json {
        self.run(project, &["show", "-json", plan]).json()
    }

    /// Neither the configuration nor the live systems differ from state.
    #[track_caller]
    fn assert_in_sync(self, project: &Project) {
        self.run(project, &["plan", "-detailed-exitcode"])
            .says("No changes.");
        self.run(project, &["plan", "-refresh-only", "-detailed-exitcode"])
            .says("No changes.");
    }
}

/// Saves a plan with each binary, to `released.plan` and `current.plan`, and compares the two.
#[track_caller]
fn plan_with_both(project: &Project, flags: &[&str]) {
    let released = Released.run(project, &[&["plan", "-out=released.plan"], flags].concat());
    let current = Current.run(project, &[&["plan", "-out=current.plan"], flags].concat());
    let expected = Released.show(project, "released.plan");
    assert_same(
        "what the released binary's plan holds",
        &expected,
        &Current.show(project, "released.plan"),
    );
    // The release's digest does not say where a change goes, so it must not approve one that goes
    // to a cluster, a host or an account.
    assert_ne!(digest_of(&released), digest_of(&current));
    let mut shown = Current.show(project, "current.plan");
    shown["digest"] = expected["digest"].clone();
    assert_same("the plan", &expected, &shown);
}

/// A change that reaches no cluster, host or account has the same digest under both binaries.
#[track_caller]
fn plan_what_goes_nowhere(project: &Project) {
    let plan = ["plan", "-target=terraform_data.seed"];
    assert_eq!(
        digest_of(&Released.run(project, &plan)),
        digest_of(&Current.run(project, &plan))
    );
}

#[test]
#[ignore = "needs the released binary: tests/run upgrade"]
fn a_state_and_a_saved_plan_of_the_release_go_to_an_empty_plan() {
    let mut systems = Systems::start();
    Released.run(&systems.project, &["apply", "-auto-approve"]);
    systems.assert_created();
    Current.assert_in_sync(&systems.project);

    systems.edit();
    let project = &systems.project;
    plan_with_both(project, &[]);
    Current
        .run(project, &["show", "released.plan"])
        .says("will be created")
        .says("will be updated in-place")
        .says("must be replaced")
        .says("will be destroyed")
        .says("has moved to")
        .never_says(PASSWORD);
    Current.run(project, &["apply", "released.plan"]);
    systems.assert_edited();
    Current.assert_in_sync(project);
    project.assert_only_these_hold(PASSWORD, &["out/password", "remote/password"]);

    plan_with_both(project, &["-destroy"]);
    Current.run(project, &["apply", "released.plan"]);
    systems.assert_destroyed();
}

#[test]
#[ignore = "needs the released binary: tests/run upgrade"]
fn a_plan_that_the_release_saved_before_there_was_a_state_is_applied() {
    let systems = Systems::start();
    let project = &systems.project;
    plan_what_goes_nowhere(project);
    plan_with_both(project, &[]);
    Current.run(project, &["apply", "released.plan"]);
    systems.assert_created();
    Current.assert_in_sync(project);
    project.destroy();
    systems.assert_destroyed();
}

#[test]
#[ignore = "needs the released binary: tests/run upgrade"]
fn both_binaries_write_the_same_records() {
    let mut systems = Systems::start();
    // Both start from one state, since its lineage and its key for secrets go into records.
    let seed = ["apply", "-auto-approve", "-target=terraform_data.seed"];
    Released.run(&systems.project, &seed);
    let first_state = Released.run(&systems.project, &["state", "pull"]).stdout;
    systems.project.write("first-state.json", first_state);

    let released = records_written_by(Released, &mut systems);
    let current = records_written_by(Current, &mut systems);
    assert_same("the records", &released, &current);
}

/// Applies the project from `first-state.json`, and destroys it again.
fn records_written_by(binary: Binary, systems: &mut Systems) -> Json {
    systems.open_new_account();
    let project = &systems.project;
    Released.run(project, &["state", "push", "-force", "first-state.json"]);
    // With one change at a time, each droplet gets the same id and address in both runs.
    binary.run(project, &["apply", "-auto-approve", "-parallelism=1"]);
    systems.assert_created();
    let mut pulled = binary.run(project, &["state", "pull"]).json();
    binary.run(project, &["destroy", "-auto-approve"]);
    systems.assert_destroyed();

    let mut records = pulled["state"]["records"].take();
    // The order around a chart's hooks has become Helm's.
    let addresses = records.as_object_mut().unwrap().iter_mut();
    for (_, record) in
        addresses.filter(|(address, _)| address.starts_with("kubernetes_bundle.chart"))
    {
        record["provides"] = Json::Null;
        record["needs"] = Json::Null;
    }
    for (address, pointer) in RANDOM_ATTRIBUTES {
        let attributes = &mut records[address]["object"]["attributes"];
        *attributes.pointer_mut(pointer).expect(pointer) = Json::Null;
    }
    records
}

//! Objects that move from one stack's state to another's.

use super::assert_all_in_sync;
use crate::harness::Project;
use crate::kubernetes::Stage;

const BUNDLE: &str = "resource \"kubernetes_bundle\" \"app\" {\n  paths = [\"../all.yaml\"]\n  namespace = \"NAMESPACE\"\n}\n";
const OBJECTS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: one}}\n---\n\
                       {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {key: first-key}}";

#[test]
fn objects_move_to_another_stack_and_none_is_made_again() {
    let stage = Stage::bare();
    stage
        .write("all.yaml", OBJECTS)
        .write("old/app.tf", stage.fill(BUNDLE));
    for name in ["old", "new"] {
        stage.write(
            &format!("{name}/main.tf"),
            "resource \"terraform_data\" \"own\" {}\n",
        );
    }
    stage.run(&["apply", "-all", "-auto-approve"]).success();
    let uids = || {
        ["configmaps/settings", "secrets/login"].map(|it| stage.live(it)["metadata"]["uid"].clone())
    };
    let before = uids();

    stage.write("new/app.tf", stage.fill(BUNDLE));
    stage.run(&["plan", "-all"]).failure().says("settings");
    stage.remove("old/app.tf");
    let command = [
        "-stack=old",
        "state",
        "mv",
        "-to-stack=../new",
        "kubernetes_bundle.app",
        "kubernetes_bundle.app",
    ];
    stage.run(&command).success().says("moved 2 object(s)");
    stage
        .run(&["apply", "-all", "-auto-approve"])
        .success()
        .never_says("will be created")
        .never_says("will be destroyed");
    assert_all_in_sync(&stage);

    stage
        .edit("all.yaml", "a: one", "a: two")
        .run(&["apply", "-all", "-auto-approve"])
        .success();
    assert_eq!(stage.live("configmaps/settings")["data"]["a"], "two");
    assert_eq!(uids(), before);
    assert_eq!(
        stage.run(&["-stack=old", "state", "list"]).stdout,
        "terraform_data.own\n"
    );
    assert_all_in_sync(&stage);
}

#[test]
fn a_move_that_is_killed_after_a_write_loses_nothing_and_can_be_finished() {
    let block = "resource \"terraform_data\" \"app\" { count = 3 }\n";
    let command = [
        "-stack=old",
        "state",
        "mv",
        "-to-stack=../new",
        "terraform_data.app",
        "terraform_data.app",
    ];
    for written in ["old", "new"] {
        let project = Project::new();
        project
            .write("old/main.tf", block)
            .run(&["-stack=old", "apply", "-auto-approve"])
            .success();
        let objects = |stack: &str| {
            project
                .run(&[stack, "state", "show", "terraform_data.app"])
                .stdout
        };
        let before = objects("-stack=old");
        project
            .write("new/main.tf", block)
            .write("old/main.tf", "locals {}");

        let journal = project.path(&format!("{written}/.groundplan/state/default/journal"));
        let newest = || {
            let files = journal
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .map(|it| it.path());
            files
                .filter(|it| it.extension().is_some_and(|it| it == "json"))
                .max()
        };
        let last_write = newest();
        let mut moving = project.command(&command).spawn().unwrap();
        while newest() == last_write && moving.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        moving.kill().unwrap();
        moving.wait().unwrap();

        project
            .run(&["-stack=old", "apply", "-auto-approve"])
            .success()
            .says("0 destroyed");
        if !objects("-stack=old").is_empty() {
            project.run(&command).success();
        }
        assert_eq!(objects("-stack=new"), before);
        assert_eq!(project.run(&["-stack=old", "state", "list"]).stdout, "");
        assert_all_in_sync(&project);
    }
}

//! Holding objects, and the ways in which a hold ends.

use std::time::Duration;

use super::{after, file};
use crate::harness::digest_of;

#[test]
fn a_held_object_is_left_alone_and_named_until_it_is_released() {
    let project = after(&[&(file("a", "\"1\"") + &file("b", "\"1\""))]);
    project.edit("main.tf", &file("b", "\"1\""), &file("b", "\"2\""));
    let reviewed = project.run(&["plan"]).success();
    project.write("out/a", "hotfix");
    project.run(&["plan", "-out=early"]).success();
    project
        .run(&[
            "hold",
            "local_file.a",
            "-reason=see @ops <b>\u{1b}[2J",
            "-for=48h",
        ])
        .success();

    project
        .run(&["apply", "early"])
        .failure()
        .says("has held it since this plan was made");
    let plan = project
        .run(&["plan", "-out=late"])
        .success()
        .says("less than a minute ago")
        .never_says("\u{1b}");
    assert_eq!(digest_of(&plan), digest_of(&reviewed));
    project
        .run(&["show", "-markdown", "late"])
        .says("1 held")
        .says("`@ops`");
    assert_eq!(
        project.run(&["show", "-json", "late"]).json()["holds"][0]["address"],
        "local_file.a"
    );
    project.run(&["apply", "late"]).success();
    project.run(&["refresh"]).success();
    project.run(&["status"]).says("see @ops").says(" more: ");
    project
        .run(&["plan", "-detailed-exitcode"])
        .success()
        .says("All that is not held matches");
    assert_eq!(
        [project.read("out/a"), project.read("out/b")],
        ["hotfix", "2"]
    );

    project
        .run(&["release", "local_file.b"])
        .failure()
        .says("No such hold");
    project.run(&["release", "local_file.a"]).success();
    project.apply();
    assert_eq!(project.read("out/a"), "1");
    project.assert_in_sync();
}

#[test]
fn a_hold_outlasts_a_pending_change_and_a_move_but_not_the_next_change() {
    let project = after(&[&file("a", "\"1\"")]);
    project.write("main.tf", file("a", "\"merged\""));
    project
        .run(&["hold", "local_file.a", "-reason=wait"])
        .success();
    project.assert_in_sync();

    project
        .edit("main.tf", "\"local_file\" \"a\"", "\"local_file\" \"b\"")
        .assert_in_sync();
    project
        .run(&["state", "mv", "local_file.a", "local_file.b"])
        .success();
    assert_eq!(project.held(), ["local_file.b"]);
    project.edit("main.tf", "merged", "mended").apply();
    assert_eq!(project.read("out/a"), "mended");
    assert_eq!(project.held(), [""; 0]);
}

#[test]
fn a_hold_expires_and_ends_with_a_destroy() {
    let project = after(&[&(file("a", "\"1\"") + &file("b", "\"1\""))]);
    project.write("out/a", "hotfix");
    project
        .run(&["hold", "local_file.a", "-reason=brief", "-for=1ms"])
        .success();
    project
        .run(&["hold", "local_file.b", "-reason=long"])
        .success();
    std::thread::sleep(Duration::from_millis(2));
    project.apply().says("Expired");
    assert_eq!(project.read("out/a"), "1");
    project.destroy().says("Ends with this destroy");
    assert_eq!(project.held(), [""; 0]);
    assert_eq!(project.run(&["state", "pull"]).json()["version"], 1);
}

#[test]
fn what_uses_an_object_that_is_held_before_it_exists_waits_for_it() {
    let base = file("a", "\"1\"");
    let bad = base.clone()
        + "resource \"terraform_data\" \"new\" {}\noutput \"id\" { value = terraform_data.new.id }\n";
    let project = after(&[&base, &bad]);
    project.roll_back();
    project.write(
        "main.tf",
        bad + &file("user", "terraform_data.new.id") + &file("other", "\"1\""),
    );
    project.apply().says("Waiting for a hold").says("1 added");
    project.run(&["plan", "-detailed-exitcode"]).success();

    project.run(&["release", "terraform_data.new"]).success();
    project.apply().says("2 added");
    project.assert_in_sync();
}

#[test]
fn a_hold_needs_an_object_a_reason_and_a_real_time() {
    let project = after(&[&file("a", "\"1\"")]);
    project
        .run(&["hold", "local_file.b", "-reason=x"])
        .failure()
        .says("local_file.b");
    project
        .run(&["hold", "local_file.a"])
        .failure()
        .says("reason");
    project
        .run(&["hold", "local_file.a", "-reason= "])
        .failure()
        .says("tells others why");
    project
        .run(&["hold", "local_file.a", "-reason=x", "-for=0"])
        .failure()
        .says("such as 90m");
    assert_eq!(project.held(), [""; 0]);
}

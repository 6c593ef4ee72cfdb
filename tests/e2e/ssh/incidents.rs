//! Files on a host that are edited by hand, or that have to be as they were.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use groundplan_lab::Sshd;

use super::project_on;

const FILES: &str = r#"
resource "ssh_file" "settings" {
  hosts  = local.hosts
  path   = "HERE/etc/settings"
  source = "settings"
  mode   = "644" # readable
}
resource "ssh_file" "binary" {
  hosts  = local.hosts
  path   = "HERE/etc/binary"
  source = "binary"
}
"#;

#[test]
fn an_edit_goes_into_the_source_and_a_rollback_needs_no_source() {
    let sshd = Sshd::start();
    let project = project_on(&[&sshd], FILES);
    project
        .write("settings", "a = 1\r\n")
        .write("binary", "\0first")
        .apply();
    let serial = project.serial();
    project.write("binary", "\0second").apply();

    project
        .write("etc/settings", "a = 2\r\n")
        .write("etc/binary", "\0third");
    fs::set_permissions(
        project.path("etc/settings"),
        fs::Permissions::from_mode(0o600),
    )
    .unwrap();
    project
        .run(&["drift", "-write"])
        .success()
        .says("written to settings")
        .says("binary or over");
    assert_eq!(project.read("settings"), "a = 2\r\n");
    assert!(project.read("main.tf").contains("\"0600\" # readable"));
    project.apply();
    project.assert_in_sync();

    project.remove("settings").remove("binary");
    project
        .run(&["rollback", &format!("-to={serial}"), "-out=back"])
        .success()
        .never_says("cannot be undone");
    project.run(&["apply", "back"]).success();
    assert_eq!(
        [project.read("etc/settings"), project.read("etc/binary")],
        ["a = 1\r\n", "\0first"]
    );
    assert_eq!(project.mode("etc/settings"), 0o644);
}

//! `remote-exec` and `file`, against OpenSSH.

use std::fs;

use groundplan_lab::{Agent, Sshd};

use crate::harness::{Project, Run};

const APPLY: &[&str] = &["apply", "-auto-approve"];

/// An object with `provisioners`, and a connection to `sshd` that also has the arguments `login`.
fn on_host(sshd: &Sshd, login: &str, provisioners: &str) -> Project {
    let Sshd { user, port, .. } = sshd;
    Project::with(&format!(
        "resource \"terraform_data\" \"a\" {{\n input = \"127.0.0.1\"\n connection {{\n host = self.output\n \
         port = {port}\n user = {user:?}\n timeout = \"2s\"\n{login}\n}}\n{provisioners}\n}}"
    ))
}

fn key_of(sshd: &Sshd) -> String {
    format!("file({:?})", sshd.keys.path("user"))
}

fn inline(command: &str) -> String {
    format!("provisioner \"remote-exec\" {{ inline = [{command:?}] }}")
}

#[test]
fn scripts_run_in_order_and_leave_nothing_behind() {
    let sshd = Sshd::start();
    let provisioners = r#"
      provisioner "remote-exec" { inline = ["cd", "false", "echo ${self.output} > log"] }
      provisioner "remote-exec" { scripts = ["first.sh", "second.sh"] }
      provisioner "remote-exec" {
        when   = destroy
        inline = ["echo bye >> ~/log"]
      }"#;
    let login = format!(
        "private_key = {}\nscript_path = \"it's %RAND%\"",
        key_of(&sshd)
    );
    let project = on_host(&sshd, &login, provisioners);
    project
        .write("first.sh", "#!/bin/sh\necho first >> ~/log\n")
        .write("second.sh", "echo second >> ~/log");
    project.run(&["plan", "-out=saved"]).success();
    project
        .edit("second.sh", "second", "edited")
        .run(&["apply", "saved"])
        .failure()
        .says("stale");
    project.apply();
    project.assert_in_sync();
    project.destroy();
    assert_eq!(
        fs::read_to_string(sshd.keys.path("home/log")).unwrap(),
        "127.0.0.1\nfirst\nedited\nbye\n"
    );
    assert_eq!(fs::read_dir(sshd.keys.path("home")).unwrap().count(), 1);
}

#[test]
fn files_arrive_where_opentofu_puts_them() {
    let provisioners = r#"
      provisioner "file" {
        content     = "it's $HOME\n"
        destination = "note"
      }
      provisioner "file" {
        source      = "tree"
        destination = "one"
      }
      provisioner "file" {
        source      = "tree/"
        destination = "two"
      }
      provisioner "file" {
        source      = "first.sh"
        destination = "one/renamed"
      }"#;
    let home_after = |run: fn(&Project, &[&str]) -> Run| {
        let sshd = Sshd::start();
        for name in ["home/one", "home/two"] {
            fs::create_dir(sshd.keys.path(name)).unwrap();
        }
        let project = on_host(
            &sshd,
            &format!("private_key = {}", key_of(&sshd)),
            provisioners,
        );
        project.write("tree/a b.txt", "a").write("tree/deep/c", "c");
        project.write("first.sh", "first");
        run(&project, APPLY).success();
        run(&project, &["plan", "-detailed-exitcode"]).success();
        let mut list = project.tool("sh", &["-c", "cd \"$0\"; grep -r '' . | sort"]);
        Run::of(list.arg(sshd.keys.path("home"))).success().stdout
    };
    let ours = home_after(Project::run);
    assert!(ours.contains("./one/tree/deep/c:c\n"), "{ours}");
    assert_eq!(ours, home_after(Project::tofu));
}

#[test]
fn a_host_key_is_checked_if_it_is_given_and_the_output_says_so_if_not() {
    let sshd = Sshd::start();
    let with_host_key = |name: &str| {
        let login = format!(
            "private_key = {}\nhost_key = {:?}",
            key_of(&sshd),
            sshd.keys.public(name)
        );
        on_host(&sshd, &login, &inline("echo ran >> ~/log"))
    };
    with_host_key("user")
        .run(APPLY)
        .failure()
        .says("Host key not trusted");
    assert!(!sshd.keys.path("home/log").exists());
    with_host_key("host").apply().never_says("without checking");

    let project = on_host(
        &sshd,
        &format!("private_key = {}", key_of(&sshd)),
        &inline("echo hello; exit 7"),
    );
    project
        .run(APPLY)
        .failure()
        .says("without checking its key")
        .says("(remote-exec) hello")
        .says("exit status 7");
    project.plan().says("tainted");
    let key = fs::read_to_string(sshd.keys.path("user")).unwrap();
    project.assert_no_file_holds(key.lines().nth(3).unwrap());
}

#[test]
fn the_agent_logs_in_through_a_bastion() {
    let bastion = Sshd::start();
    let sshd = Sshd::start();
    let agent = Agent::holding(&[bastion.keys.path("user"), sshd.keys.path("user")]);
    let login = format!(
        "bastion_host = \"127.0.0.1\"\nbastion_port = {}\nbastion_host_key = {:?}",
        bastion.port,
        bastion.keys.public("host")
    );
    let mut project = on_host(
        &sshd,
        &login,
        &inline("echo \"agent: $SSH_AUTH_SOCK\" > ~/log"),
    );
    project.env("SSH_AUTH_SOCK", agent.socket()).apply();
    assert_eq!(
        fs::read_to_string(sshd.keys.path("home/log")).unwrap(),
        "agent: \n"
    );
    assert!(bastion.log().contains("Accepted publickey"));
    project.assert_in_sync();

    let forwarding = on_host(&sshd, "agent = true", &inline("test -S \"$SSH_AUTH_SOCK\""));
    project.write("main.tf", forwarding.read("main.tf"));
    project
        .run(&[APPLY, &["-replace=terraform_data.a"]].concat())
        .success();
}

/// Only root can give the server a password, so this is in the tier that needs root.
mod hosts {
    use super::*;

    #[test]
    fn a_password_logs_in_and_is_never_shown() {
        let mut sshd = Sshd::start();
        sshd.ask_for_password("canary-4417");
        let wrong = on_host(&sshd, "password = \"canary-0000\"", &inline("true"));
        wrong
            .run(APPLY)
            .failure()
            .says("the password")
            .never_says("canary");

        let project = on_host(
            &sshd,
            "password = \"canary-4417\"",
            &inline("echo ran > ~/log"),
        );
        project
            .run(&["plan", "-out=saved"])
            .success()
            .never_says("canary");
        project
            .run(&["apply", "saved"])
            .success()
            .never_says("canary");
        assert!(sshd.keys.path("home/log").exists());
        project.assert_only_these_hold("canary-4417", &["main.tf"]);
        project.assert_in_sync();
    }
}

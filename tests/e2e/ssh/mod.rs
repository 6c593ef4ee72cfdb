//! The `ssh` provider and `exec`, against OpenSSH on loopback and, under `hosts`, on systemd hosts.

mod commands;
mod destinations;
mod exec;
mod files;
mod generator;
#[cfg(target_os = "linux")]
mod hosts;
mod incidents;
mod login;
mod outages;
mod overlaps;
mod transport;
mod trust;

use groundplan_lab::Sshd;

use crate::harness::{Project, Run};

/// A project with `local.hosts`, named `a`, `b` and so on, in which `HERE` stands for its own
/// directory.
fn project_on(servers: &[&Sshd], configuration: &str) -> Project {
    let project = Project::new();
    list_hosts(
        &project,
        &servers
            .iter()
            .zip('a'..)
            .map(|(it, name)| it.host(&name.to_string()))
            .collect::<Vec<_>>(),
    );
    configure(&project, configuration);
    project
}

/// The same, with this machine as the one host.
fn local_project(configuration: &str) -> Project {
    let project = project_on(&[], configuration);
    list_hosts(&project, &[r#""local""#.into()]);
    project
}

fn list_hosts(project: &Project, hosts: &[String]) {
    project.write(
        "hosts.tf",
        format!("locals {{\n  hosts = [{}]\n}}\n", hosts.join(", ")),
    );
}

fn configure(project: &Project, configuration: &str) {
    project.write(
        "main.tf",
        configuration.replace("HERE/", project.path("").to_str().unwrap()),
    );
}

fn try_apply(project: &Project) -> Run {
    project.run(&["apply", "-auto-approve"])
}

/// Connects to the host that an expression gives.
fn greet(project: &Project, host: &str) -> Run {
    project.run(&["exec", host, "--", "echo", "hello"])
}

/// A host that says nothing about keys.
fn bare(sshd: &Sshd) -> String {
    format!("{:?}", sshd.address())
}

/// The line of `known_hosts` for one of the server's key pairs.
fn known(sshd: &Sshd, key: &str) -> String {
    format!("[127.0.0.1]:{} {}\n", sshd.port, sshd.keys.public(key))
}

fn logins(sshd: &Sshd) -> usize {
    sshd.log().matches("Accepted publickey").count()
}

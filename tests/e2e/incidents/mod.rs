//! Rollbacks, holds, drift and blame, as far as they are the same for every provider.

mod history;
mod holds;
mod rollbacks;

use crate::harness::Project;

fn file(name: &str, content: &str) -> String {
    format!(
        "resource \"local_file\" \"{name}\" {{\n  filename = \"out/{name}\"\n  content  = {content}\n}}\n"
    )
}

/// A project that has applied each of these configurations in turn.
fn after(releases: &[&str]) -> Project {
    let project = Project::new();
    for release in releases {
        project.write("main.tf", release).apply();
    }
    project
}

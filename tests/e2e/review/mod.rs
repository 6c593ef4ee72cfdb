//! Plan comments, apply after merge, and the gates and formats that other tools rely on.

mod formats;
mod gates;
mod gitea;
mod hosted;
pub mod mock;
pub mod team;

use crate::harness::{Project, Run};

/// Saves a plan, and posts it.
pub fn comment(project: &Project) -> Run {
    project.run(&["plan", "-out=plan.gp"]).success();
    project.run(&["comment", "plan.gp"])
}

//! What Terragrunt and Atlantis need to hear before they will run a program.

use std::os::unix::process::parent_id;
use std::path::Path;

use groundplan_render::TERRAFORM_VERSION;

/// The line that comes before our own version, if the caller takes this program for OpenTofu.
///
/// Such callers read the first line, and refuse a version as low as Groundplan's own.
pub fn version_line() -> Option<String> {
    let called_as = std::env::args_os().next()?;
    let name = Path::new(&called_as).file_name()?.to_str()?;
    let parent = std::fs::read_to_string(format!("/proc/{}/comm", parent_id()));
    let is_wrapped = parent.is_ok_and(|parent| parent.starts_with("terragrunt"));
    let product = if name.starts_with("terraform") {
        "Terraform"
    } else if name.starts_with("tofu") || is_wrapped {
        "OpenTofu"
    } else {
        return None;
    };
    Some(format!("{product} v{TERRAFORM_VERSION}\n"))
}

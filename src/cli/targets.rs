//! The flags that limit a plan to some addresses, and the files that list addresses.

use groundplan_core::{Code, Diagnostic, Diagnostics, Result, Target};
use groundplan_io::Workspace;
use groundplan_lang::source_file;

#[derive(clap::Args)]
pub struct TargetArgs {
    /// Plan only this module, resource or object, and what it depends on; may be repeated
    #[arg(long, value_name = "ADDRESS", conflicts_with_all = ["exclude", "exclude_file"])]
    target: Vec<Target>,
    /// Read targets from a file, one a line; may be repeated
    #[arg(long, value_name = "FILE", conflicts_with_all = ["exclude", "exclude_file"])]
    target_file: Vec<String>,
    /// Leave out this module, resource or object, and what depends on it; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    exclude: Vec<Target>,
    /// Read what to leave out from a file, one address a line; may be repeated
    #[arg(long, value_name = "FILE")]
    exclude_file: Vec<String>,
}

impl TargetArgs {
    pub fn is_empty(&self) -> bool {
        self.target.is_empty()
            && self.target_file.is_empty()
            && self.exclude.is_empty()
            && self.exclude_file.is_empty()
    }

    pub fn targets(&self, workspace: &Workspace) -> Result<Vec<Target>> {
        let targets = together(&self.target, &self.target_file, workspace)?;
        if targets.is_empty() && !self.target_file.is_empty() {
            let detail = "-target-file lists no address, and a plan without targets would cover \
                          everything. Leave the flag out if that is what you want.";
            return Err(Diagnostic::error(Code::InvalidUsage, "No targets", detail).into());
        }
        Ok(targets)
    }

    pub fn excludes(&self, workspace: &Workspace) -> Result<Vec<Target>> {
        together(&self.exclude, &self.exclude_file, workspace)
    }
}

fn together(named: &[Target], files: &[String], workspace: &Workspace) -> Result<Vec<Target>> {
    let mut targets = named.to_vec();
    for path in files {
        targets.extend(read(path, workspace)?);
    }
    Ok(targets)
}

/// Blank lines, and those that start with `#`, are skipped.
fn read(path: &str, workspace: &Workspace) -> Result<Vec<Target>> {
    let bytes = std::fs::read(workspace.path(path)).map_err(|error| {
        let detail = format!("{path}: {error}.");
        Diagnostic::error(Code::FileError, "Cannot read the file of addresses", detail)
    })?;
    let file = source_file(path, &bytes, false)?;
    let mut targets = Vec::new();
    let mut errors = Diagnostics::new();
    for (line, number) in file.text.lines().map(str::trim).zip(1..) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        match line.parse() {
            Ok(target) => targets.push(target),
            Err(reason) => {
                let detail = format!("{path}, line {number}: {reason}");
                errors.push(Diagnostic::error(
                    Code::InvalidUsage,
                    "Invalid address",
                    detail,
                ));
            }
        }
    }
    errors.or(targets)
}

//! Selects the stacks that differ from a Git revision.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use groundplan_core::{Code, Diagnostic, Result};
use groundplan_io::Workspace;
use groundplan_io::program::Program;

use super::survey::Survey;
use super::{Member, invalid};

const GIT_LIMIT: Duration = Duration::from_secs(120);

async fn git(arguments: &[&str], workspace: &Workspace) -> Result<String> {
    let failed = |reason: &str| {
        let detail = format!(
            "`git {}` failed: {}\n-changed needs a Git checkout that has the revision. In CI, \
             fetch its history.",
            arguments.join(" "),
            reason.trim()
        );
        invalid("Cannot tell what has changed", detail)
    };
    let program = Program::new("git", workspace).arguments(arguments.iter().copied());
    let output = program.time_limit(GIT_LIMIT).run().await;
    let output = output.map_err(|error| failed(&error.to_string()))?;
    if !output.status.success() {
        return Err(failed(&String::from_utf8_lossy(&output.stderr)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The files of the whole repository that are not as they are at `revision`, with absolute paths.
pub(super) async fn files_since(revision: &str, workspace: &Workspace) -> Result<Vec<PathBuf>> {
    let top = git(&["rev-parse", "--show-toplevel"], workspace).await?;
    let top = Path::new(top.trim_end_matches('\n'));
    let commit = format!("{revision}^{{commit}}");
    let commit = git(
        &["rev-parse", "--verify", "--end-of-options", &commit],
        workspace,
    )
    .await?;
    let diff = [
        "diff",
        "--name-only",
        "--no-renames",
        "--no-relative",
        "-z",
        commit.trim(),
        "--",
    ];
    let untracked = [
        "ls-files",
        "--others",
        "--exclude-standard",
        "--full-name",
        "-z",
        ":/",
    ];
    let names = git(&diff, workspace).await? + &git(&untracked, workspace).await?;
    let is_ours = |name: &str| {
        name.split('/')
            .any(|part| matches!(part, ".groundplan" | ".terraform"))
    };
    let names = names.split_terminator('\0').filter(|name| !is_ours(name));
    Ok(names.map(|name| top.join(name)).collect())
}

/// `found` is in order.
pub(super) fn select(found: &mut [(Member, Survey)], files: &[PathBuf]) {
    let mut selected = BTreeSet::new();
    for (member, survey) in found.iter_mut() {
        member.is_selected = member.reads.iter().any(|name| selected.contains(name))
            || files.iter().any(|file| survey.is_affected_by(file));
        selected.extend(member.is_selected.then(|| member.name.clone()));
    }
    // Only its plan can show that a followed stack has nothing left to apply.
    for (member, _) in found.iter_mut().rev() {
        member.is_selected |= selected.contains(&member.name);
        selected.extend(
            member
                .follows
                .iter()
                .filter(|_| member.is_selected)
                .cloned(),
        );
    }
}

/// A warning for each directory below `root` that has lost all its configuration.
pub(super) fn removed(files: &[PathBuf], root: &Path) -> Vec<Diagnostic> {
    let is_configuration = |file: &Path| file.extension().is_some_and(|it| it == "tf");
    let has_any = |folder: &Path| {
        folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .any(|it| is_configuration(&it.path()))
    };
    let folders = files
        .iter()
        .filter(|it| is_configuration(it))
        .filter_map(|it| it.parent());
    let emptied: BTreeSet<&Path> = folders
        .filter(|it| !has_any(it))
        .filter_map(|it| it.strip_prefix(root).ok())
        .collect();
    let warning = |folder: &Path| {
        let detail = format!(
            "{} has no configuration any more. If it was a stack, its objects go on existing. To \
             delete them, bring it back and run `destroy` there.",
            folder.display()
        );
        Diagnostic::warning(Code::InvalidStack, "A directory was removed", detail)
    };
    emptied.into_iter().map(warning).collect()
}

impl Survey {
    fn is_affected_by(&self, file: &Path) -> bool {
        // The change may be a submodule, which Git names as one file.
        let mut from_file = self.files.range(file.to_owned()..);
        let is_read = file.ancestors().any(|it| self.files.contains(it))
            || from_file.next().is_some_and(|it| it.starts_with(file));
        // A file that is gone has not been read, but would have been found in a listing.
        let folder = file.ancestors().skip(1).find(|it| it.exists());
        let is_prose = file.extension().is_some_and(|it| it == "md");
        let was_listed =
            !file.exists() && !is_prose && folder.is_some_and(|it| self.listed.contains(it));
        is_read || was_listed || (self.is_incomplete && !is_prose)
    }
}

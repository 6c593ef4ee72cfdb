//! Fetching a module with the user's own git, so that their credentials and proxies apply.

use std::io::ErrorKind;
use std::path::Path;

use groundplan_config::Repository;
use groundplan_io::Workspace;
use groundplan_io::program::Program;

use crate::Attempt;
use crate::files::at;

/// Set while a git hook runs. They would point our commands at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
];

/// Puts the files of `commit`, or else of the repository's revision, in `tree`. Returns the commit.
pub(super) async fn check_out(
    repository: &Repository,
    commit: Option<&str>,
    tree: &Path,
    workspace: &Workspace,
) -> Attempt<String> {
    let url = repository.url.as_str();
    let revision = commit.unwrap_or(&repository.revision);
    let git = Git {
        url,
        tree,
        workspace,
    };
    git.run(&["init", "--quiet"]).await?;
    git.run(&["remote", "add", "--", "origin", url]).await?;
    let fetched = match git
        .run(&["fetch", "--quiet", "--depth=1", "--", "origin", revision])
        .await
    {
        Ok(_) => "FETCH_HEAD",
        // Servers hand out no abbreviated commit id, and some no commit id at all.
        Err(_) if revision.chars().all(|digit| digit.is_ascii_hexdigit()) => {
            git.run(&["fetch", "--quiet", "--tags", "origin"]).await?;
            revision
        }
        Err(reason) => return Err(reason),
    };
    git.run(&["checkout", "--quiet", "--detach", fetched, "--"])
        .await?;
    if tree.join(".gitmodules").exists() {
        git.run(&["submodule", "--quiet", "update", "--init", "--recursive"])
            .await?;
    }
    let commit = git.run(&["rev-parse", "HEAD"]).await?;
    std::fs::remove_dir_all(tree.join(".git")).map_err(at(tree))?;
    Ok(commit)
}

struct Git<'a> {
    url: &'a str,
    tree: &'a Path,
    workspace: &'a Workspace,
}

impl Git<'_> {
    /// What git printed, as the result or as the error.
    async fn run(&self, arguments: &[&str]) -> Attempt<String> {
        let output = Program::new("git", self.workspace)
            // The files must have the same bytes everywhere, or plans would differ between machines.
            .arguments(["-c", "core.autocrlf=false"])
            .arguments(arguments)
            .directory(self.tree)
            .without_variables(&REPOSITORY_VARIABLES)
            .variable("GIT_TERMINAL_PROMPT", "0")
            .purpose(&format!("to fetch {}", self.url))
            .given_up_if_it_hangs()
            .run()
            .await
            .map_err(|error| match error.kind() {
                ErrorKind::TimedOut => format!("git was stopped, because {error}."),
                ErrorKind::NotFound => format!("git could not be run: {error}. Is it on PATH?"),
                _ => format!("git could not be run: {error}."),
            })?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() {
            Ok(text(&output.stdout))
        } else {
            Err(text(&output.stderr))
        }
    }
}

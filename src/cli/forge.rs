//! What `comment` and `apply -reviewed` share: the forge's flags, and what names a plan's comment.

use std::path::PathBuf;

use groundplan_core::{Address, Result};
use groundplan_forge::{Fingerprint, Forge, ForgeKind, ForgeSettings, Marker};
use groundplan_io::Workspace;
use groundplan_model::Change;
use groundplan_render::{MarkdownOptions, Subject};

/// The fingerprints of the changes may take up a comment's size divided by this.
const MARKER_SHARE: usize = 8;

#[derive(clap::Args)]
#[command(next_help_heading = "Pull request (found from the CI system's variables unless given)")]
pub struct ForgeArgs {
    /// github, gitlab, gitea or forgejo. The token comes from GROUNDPLAN_FORGE_TOKEN or the
    /// forge's usual variable
    #[arg(long, value_name = "NAME")]
    forge: Option<ForgeKind>,
    /// The forge's API, such as https://git.example.com/api/v1
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// The repository, or a GitLab project's path or id
    #[arg(long, value_name = "OWNER/NAME")]
    repository: Option<String>,
    /// The number of the pull or merge request
    #[arg(long, value_name = "NUMBER")]
    pull_request: Option<u64>,
    /// The commit by which to find the pull request
    #[arg(long, value_name = "SHA")]
    commit: Option<String>,
    /// The account that posts the plans, if it is not the token's own or the token cannot tell
    #[arg(long, value_name = "LOGIN")]
    author: Option<String>,
    /// What the plan is of; each label and workspace has one comment [default: the directory in the
    /// repository]
    #[arg(long, value_name = "NAME")]
    label: Option<String>,
    /// The longest comment that the forge accepts
    #[arg(long, value_name = "N", default_value = "65536")]
    #[arg(value_parser = clap::value_parser!(u32).range(4096..))]
    max_bytes: u32,
}

impl ForgeArgs {
    pub fn connect(&self, workspace: &Workspace) -> Result<Forge> {
        let settings = ForgeSettings {
            forge: self.forge,
            api_url: self.api_url.clone(),
            repository: self.repository.clone(),
            pull_request: self.pull_request,
            commit: self.commit.clone(),
            author: self.author.clone(),
        };
        Forge::new(settings, workspace)
    }

    pub fn label(&self, workspace: &Workspace) -> String {
        match &self.label {
            Some(label) => label.clone(),
            None => directory_in_repository(workspace),
        }
    }

    /// The marker that names this label's plan comment, and the plan that it shows, if any.
    pub fn marker(
        &self,
        workspace_name: &str,
        subject: Option<Subject>,
        workspace: &Workspace,
    ) -> Marker {
        let marker = Marker::of_plan(&self.label(workspace), workspace_name);
        let Some(subject) = subject else {
            return marker;
        };
        let mut fingerprints = Vec::new();
        for (stack, plan) in subject.plans() {
            let visible = plan.changes.iter().filter(|change| change.is_visible());
            fingerprints.extend(visible.map(|change| fingerprint(stack, change)));
        }
        let room = self.max_bytes as usize / MARKER_SHARE;
        marker.showing(subject.digest(), fingerprints, room)
    }

    /// The options for the text that follows `marker`.
    pub fn markdown_options(
        &self,
        marker: &Marker,
        forge: Option<&Forge>,
        workspace: &Workspace,
    ) -> MarkdownOptions {
        MarkdownOptions {
            max_bytes: self.max_bytes as usize - marker.line().len(),
            title: Some(self.label(workspace)).filter(|label| !label.is_empty()),
            directory: directory_in_repository(workspace),
            source_url: forge.and_then(Forge::source_url),
            commit: forge.and_then(Forge::commit).map(str::to_owned),
        }
    }
}

/// The workspace's path from its repository's root. It is empty there, and outside any repository.
pub fn directory_in_repository(workspace: &Workspace) -> String {
    let repository = repository_root(workspace);
    match repository.and_then(|root| workspace.root.strip_prefix(root).ok()) {
        Some(directory) => directory.to_string_lossy().into_owned(),
        None => String::new(),
    }
}

/// The nearest directory with a `.git`, or else the one that the CI system checked out into.
fn repository_root(workspace: &Workspace) -> Option<PathBuf> {
    let mut ancestors = workspace.root.ancestors();
    if let Some(root) = ancestors.find(|directory| directory.join(".git").exists()) {
        return Some(root.to_owned());
    }
    let checkout = ["GITHUB_WORKSPACE", "CI_PROJECT_DIR"]
        .into_iter()
        .find_map(|name| workspace.environment.get_os(name))?;
    workspace.path(checkout).canonicalize().ok()
}

/// What a comment's marker keeps of a change, so that an apply can tell which changes differ.
pub fn fingerprint(stack: Option<&str>, change: &Change) -> Fingerprint {
    Fingerprint::new(&qualified(stack, &change.address), change.digest)
}

/// An address, after the name of its stack if there are several.
pub fn qualified(stack: Option<&str>, address: &Address) -> String {
    match stack {
        Some(name) => format!("{name}: {address}"),
        None => address.to_string(),
    }
}

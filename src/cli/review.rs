//! What `comment` and `apply -reviewed` share: the forge's flags, and what names a plan's comment.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use groundplan_model::{Change, Outcome, Plan};
use groundplan_render::MarkdownOptions;
use groundplan_render::notices::{self, Differences};
use groundplan_review::{Fingerprint, Forge, ForgeKind, Marker, Reviewed, Settings};
use groundplan_sdk::{Diagnostic, Diagnostics, Result, Severity};
use groundplan_state::{Environment, Workdir};

use super::terminal::Terminal;

/// The fingerprints of the changes may take this share of a comment.
const MARKER_SHARE: usize = 8;

#[derive(clap::Args)]
#[command(next_help_heading = "Pull request (found from the CI system's variables unless given)")]
pub struct ForgeArgs {
    /// github, gitlab, gitea or forgejo. The token comes from GROUNDPLAN_FORGE_TOKEN or the forge's usual variable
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
    /// What the plan is of; each label and workspace has one comment [default: the directory in the repository]
    #[arg(long, value_name = "NAME")]
    label: Option<String>,
    /// The longest comment that the forge accepts
    #[arg(long, value_name = "N", default_value = "65536", value_parser = clap::value_parser!(u32).range(4096..))]
    max_bytes: u32,
}

impl ForgeArgs {
    pub fn connect(&self) -> Result<Forge> {
        let settings = Settings {
            forge: self.forge,
            api_url: self.api_url.clone(),
            repository: self.repository.clone(),
            pull_request: self.pull_request,
            commit: self.commit.clone(),
            author: self.author.clone(),
        };
        Forge::new(settings, &|name| std::env::var(name).ok())
    }

    fn label(&self) -> String {
        self.label.clone().unwrap_or_else(directory_in_repository)
    }

    /// The marker of this label's plan comment, with the plan that the comment shows, if there is one.
    pub fn marker(&self, workspace: &str, plan: Option<&Plan>) -> Marker {
        let marker = Marker::of_plan(&self.label(), workspace);
        let Some(plan) = plan else { return marker };
        let changes = plan.changes.iter().filter(|change| change.is_visible()).map(fingerprint);
        marker.showing(plan.digest, changes.collect(), self.max_bytes as usize / MARKER_SHARE)
    }

    /// For the text that follows `marker`.
    pub fn markdown_options(&self, marker: &Marker, forge: Option<&Forge>) -> MarkdownOptions {
        MarkdownOptions {
            max_bytes: self.max_bytes as usize - marker.line().len(),
            title: Some(self.label()).filter(|label| !label.is_empty()),
            directory: directory_in_repository(),
            source_url: forge.and_then(Forge::source_url),
            commit: forge.and_then(Forge::commit).map(str::to_owned),
        }
    }
}

/// Empty at the repository's root, and outside any repository.
pub fn directory_in_repository() -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let checkout = || ["GITHUB_WORKSPACE", "CI_PROJECT_DIR"].into_iter().find_map(std::env::var_os);
    let root = here.ancestors().find(|directory| directory.join(".git").exists()).map(Path::to_owned);
    let root = root.or_else(|| PathBuf::from(checkout()?).canonicalize().ok());
    root.and_then(|root| Some(here.strip_prefix(root).ok()?.to_string_lossy().into_owned()))
        .unwrap_or_default()
}

pub fn selected_workspace() -> Result<String> {
    Workdir::new(Environment::of_process()).workspace()
}

fn fingerprint(change: &Change) -> Fingerprint {
    Fingerprint::new(&change.address.to_string(), change.digest)
}

/// The review that an apply is held to, and the thread that hears how it went.
pub struct Review {
    forge: Forge,
    workspace: String,
    pull_request: Result<u64>,
    reviewed: Result<Reviewed>,
    marker: Marker,
    options: MarkdownOptions,
    refusal: OnceLock<String>,
}

impl Review {
    /// Asks the forge before the state is locked. That there is no review matters only if the plan has changes.
    pub async fn fetch(args: &ForgeArgs) -> Result<Self> {
        let (forge, workspace) = (args.connect()?, selected_workspace()?);
        let pull_request = forge.merged_pull_request().await;
        let reviewed = match &pull_request {
            Ok(number) => forge.reviewed(*number, &args.marker(&workspace, None)).await,
            Err(errors) => Err(errors.clone()),
        };
        let marker = Marker::of_result(&format!("{} {workspace} {}", args.label(), jiff::Timestamp::now()));
        let options = args.markdown_options(&marker, Some(&forge));
        Ok(Self { forge, workspace, pull_request, reviewed, marker, options, refusal: OnceLock::new() })
    }

    pub fn check(&self, plan: &Plan) -> Result<()> {
        if !plan.has_changes() {
            return Ok(());
        }
        let reviewed = self.reviewed.as_ref().map_err(Diagnostics::clone)?;
        if reviewed.digest == plan.digest {
            return Ok(());
        }
        let differences =
            reviewed.changes.as_deref().map(|changes| differences(changes, plan)).unwrap_or_default();
        self.refusal.get_or_init(|| notices::refused(plan, reviewed.digest, &differences, &self.options));
        let listed: String =
            differences.sentences(str::to_owned).iter().map(|each| format!("  {each}\n")).collect();
        let detail = format!(
            "The reviewed plan was {}. Nothing was changed.\n{listed}If this plan is right, approve it with -expect-digest={}",
            reviewed.digest, plan.digest
        );
        Err(Diagnostic::error("This is not the plan that was reviewed", detail).into())
    }

    /// Failing to tell is only a warning: the exit code is about the infrastructure.
    pub async fn tell(&self, result: &Result<(Plan, Outcome)>, terminal: &Terminal) {
        let Ok(number) = self.pull_request else { return };
        let text = match (result, self.refusal.get()) {
            (_, Some(refusal)) => refusal.clone(),
            (Err(errors), None) => notices::not_applied(&errors.0, &self.workspace, &self.options),
            (Ok((plan, outcome)), None) if !plan.has_changes() && !outcome.diagnostics.has_errors() => return,
            (Ok((plan, outcome)), None) => notices::applied(plan, outcome, &self.options),
        };
        if let Err(errors) = self.forge.post(number, &self.marker, &text).await {
            let summary = |error: &Diagnostic| format!("The result was not posted: {}", error.summary);
            let warnings = errors.map(|error| Diagnostic {
                severity: Severity::Warning,
                summary: summary(&error),
                ..error
            });
            terminal.report(&warnings.0);
        }
    }
}

fn differences<'a>(reviewed: &[Fingerprint], plan: &'a Plan) -> Differences<'a> {
    let mut reviewed: HashMap<u32, u16> = reviewed.iter().map(|each| (each.object, each.content)).collect();
    let mut differences = Differences::default();
    for change in &plan.changes {
        let today = fingerprint(change);
        match (reviewed.remove(&today.object), change.is_visible()) {
            (None, true) => differences.unreviewed.push(change),
            (Some(content), true) if content != today.content => differences.altered.push(change),
            (Some(_), false) => differences.dropped.push(change),
            (Some(_), true) | (None, false) => {}
        }
    }
    Differences { vanished: reviewed.len(), ..differences }
}

//! `comment`: posts a saved plan, or the log of a failed one, to a pull request.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::process::ExitCode;

use crate::cli::opening::opener;
use groundplan_core::{Code, Diagnostic, Diagnostics, Result};
use groundplan_engine::stack::{SavedStacks, Stack};
use groundplan_io::Workspace;
use groundplan_model::Plan;
use groundplan_render::{MarkdownOptions, Subject, notices};
use groundplan_state::Workdir;

use crate::cli::forge::ForgeArgs;
use crate::cli::terminal::Terminal;

/// GitHub drops the whole summary of a step that writes more.
const SUMMARY_BYTES: usize = 1 << 20;

/// Post a saved plan to its pull request, in place of the one posted before
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
                  groundplan comment release.plan\n  \
                  groundplan comment -failed plan.log")]
pub struct CommentArgs {
    /// A plan saved with `plan -out`
    file: String,
    /// The plan failed, and FILE holds what it printed
    #[arg(long)]
    failed: bool,
    #[command(flatten)]
    forge: ForgeArgs,
}

/// What the file holds.
enum Content {
    Plan(Box<Plan>),
    Plans(SavedStacks),
    /// With what the plan printed.
    Failure(String),
}

pub async fn run(args: CommentArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    let workspace = stack.workspace();
    let mut errors = Diagnostics::new();
    // A file that cannot be read is posted as a failure. Otherwise the last good plan would seem to
    // be this commit's.
    let content = errors
        .absorb(read(&args, stack, terminal))
        .unwrap_or_else(|| {
            let redactor = &workspace.redactor;
            let log = groundplan_render::diagnostics(&errors.scrubbed(redactor), redactor);
            Content::Failure(log)
        });
    errors.absorb(post(&args.forge, &content, workspace, terminal).await);
    errors.or(ExitCode::SUCCESS)
}

fn read(args: &CommentArgs, stack: &Stack, terminal: &Terminal) -> Result<Content> {
    if !args.failed {
        if let Some(saved) = stack.read_several_plans(&args.file, &opener(terminal))? {
            return Ok(Content::Plans(saved));
        }
        let saved = stack.read_plan(&args.file)?;
        return Ok(Content::Plan(Box::new(saved.plan)));
    }
    let log = std::fs::read(stack.disk().resolve(&args.file)).map_err(|error| {
        let detail = format!("{}: {error}.", args.file);
        Diagnostic::error(Code::FileError, "Cannot read the log", detail)
    })?;
    Ok(Content::Failure(String::from_utf8_lossy(&log).into_owned()))
}

async fn post(
    args: &ForgeArgs,
    content: &Content,
    workspace: &Workspace,
    terminal: &Terminal,
) -> Result<()> {
    let workspace_name = match content {
        Content::Plan(plan) => plan.base.workspace.clone(),
        Content::Plans(_) | Content::Failure(_) => Workdir::new(workspace).workspace_name()?,
    };
    let plans;
    let subject = match content {
        Content::Plan(plan) => Ok(Subject::One(plan)),
        Content::Plans(saved) => {
            plans = saved.plans();
            Ok(Subject::Several(&plans))
        }
        Content::Failure(log) => Err(log),
    };
    let redactor = &workspace.redactor;
    let text = |options: &MarkdownOptions| match subject {
        Ok(subject) => subject.markdown(options, redactor),
        Err(log) => notices::failed_plan(log, &workspace_name, options, redactor),
    };
    let marker = args.marker(&workspace_name, subject.ok(), workspace);
    let forge = args.connect(workspace);
    let options = args.markdown_options(&marker, forge.as_ref().ok(), workspace);

    // This comes first, so that a job that may not comment, such as a fork's, still shows its plan.
    if let Err(error) = write_job_summary(text, &options, workspace) {
        let summary = "Cannot write the job summary";
        let detail = format!("GITHUB_STEP_SUMMARY: {error}.");
        terminal.report(&[Diagnostic::warning(Code::FileError, summary, detail)]);
    }

    let forge = forge?;
    let number = forge.open_pull_request().await?;
    if forge.is_superseded(number).await? {
        terminal.print(&format!(
            "Pull request {number} has a newer commit, whose job will comment. Nothing was \
             posted.\n"
        ));
        return Ok(());
    }
    let posted = forge.post(number, &marker, &text(&options)).await?;
    let verb = if posted.is_new { "Posted" } else { "Updated" };
    let mut report = format!("{verb} the comment on pull request {number}");
    if let Some(url) = &posted.url {
        report += &format!(": {}", terminal.plain(url));
    }
    terminal.print(&format!("{report}\n"));
    Ok(())
}

/// Adds the text to the summary of a GitHub Actions step, in the room that is left there.
fn write_job_summary(
    text: impl Fn(&MarkdownOptions) -> String,
    options: &MarkdownOptions,
    workspace: &Workspace,
) -> io::Result<()> {
    let path = workspace.environment.get_os("GITHUB_STEP_SUMMARY");
    let Some(path) = path.filter(|path| !path.is_empty()) else {
        return Ok(());
    };
    let mut file = OpenOptions::new()
        .create(true)
        .append(true)
        .open(workspace.path(path))?;
    let used = file.metadata()?.len() as usize;
    let Some(max_bytes) = SUMMARY_BYTES.checked_sub(used + 1) else {
        return Ok(());
    };
    let options = MarkdownOptions {
        max_bytes,
        ..options.clone()
    };
    writeln!(file, "{}", text(&options))
}

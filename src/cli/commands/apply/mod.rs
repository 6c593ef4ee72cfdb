//! `apply` and `destroy`: turns flags into settings for the stack, and is its operator.

mod several;

use std::process::ExitCode;

use async_trait::async_trait;
use groundplan_core::{Code, Diagnostic, Digest, Result, Scrubbed};
use groundplan_engine::Secrets;
use groundplan_engine::stack::{
    Applied, ApplySettings, Approval, Confirmation, EventSink, Operator, PreparedApply, Stack,
};
use groundplan_model::{Event, Plan, PlanMode};
use groundplan_render::{Progress, Subject};
use groundplan_state::LockInfo;

use crate::cli::forge::ForgeArgs;
use crate::cli::planning::PlanningArgs;
use crate::cli::review::Review;
use crate::cli::signals;
use crate::cli::terminal::Terminal;

/// Make the changes of a saved plan, or plan and ask first
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
                  groundplan apply\n  \
                  groundplan apply release.plan\n  \
                  groundplan apply -reviewed")]
#[command(mut_group("ForgeArgs", |flags| flags.requires("reviewed")))]
pub struct ApplyArgs {
    /// A plan saved with `plan -out`; it is applied without asking
    pub file: Option<String>,
    /// Do not ask for approval
    #[arg(long)]
    auto_approve: bool,
    /// Refuse unless the plan has this digest
    #[arg(long, value_name = "DIGEST")]
    expect_digest: Option<Digest>,
    /// Refuse unless the plan is the one posted on the merged pull request, and post the result
    /// there
    #[arg(long)]
    pub reviewed: bool,
    /// Show what commands on hosts print, as they print it
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    pub planning: PlanningArgs,
    #[command(flatten)]
    forge: ForgeArgs,
}

pub async fn destroy(mut args: ApplyArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    if args.file.is_some() {
        let detail = "destroy takes no plan file. Apply a plan from `plan -destroy -out=FILE` with \
                      `groundplan apply FILE`.";
        return Err(Diagnostic::error(Code::InvalidUsage, "Unexpected argument", detail).into());
    }
    args.planning.destroy = true;
    run(args, stack, terminal).await
}

/// The flags of `apply` that make no sense for `refresh`.
pub fn hide_from_refresh(flag: clap::Arg) -> clap::Arg {
    const SHOWN: [&str; 10] = [
        "target",
        "target_file",
        "exclude",
        "exclude_file",
        "skip_unreachable",
        "input",
        "lock_timeout",
        "json",
        "json_into",
        "show_sensitive",
    ];
    let is_hidden = !SHOWN.contains(&flag.get_id().as_str());
    flag.hide(is_hidden)
}

pub async fn refresh(mut args: ApplyArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    if args.file.is_some() || args.planning.destroy || !args.planning.replace.is_empty() {
        let detail = "refresh changes nothing but the state, so it takes no plan file, -destroy or -replace.";
        return Err(Diagnostic::error(Code::InvalidUsage, "Unexpected argument", detail).into());
    }
    args.planning.refresh_only = true;
    args.auto_approve = true;
    run(args, stack, terminal).await
}

/// What an apply without a plan file makes its plan from.
#[derive(Clone, Copy)]
pub enum Source {
    Configuration,
    /// An earlier apply, with its serial unless it is the usual one.
    Rollback(Option<u64>),
}

pub async fn run(args: ApplyArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    run_from(Source::Configuration, args, stack, terminal).await
}

pub async fn run_from(
    source: Source,
    args: ApplyArgs,
    stack: &Stack,
    terminal: &Terminal,
) -> Result<ExitCode> {
    args.planning.start_json_stream(stack, terminal)?;
    let review = if args.reviewed {
        Some(Review::fetch(&args.forge, stack.workspace()).await?)
    } else {
        None
    };
    if let Some(result) = several::run(&args, review.as_ref(), stack, terminal).await {
        return result;
    }
    let result = apply(source, &args, review.as_ref(), stack, terminal).await;
    if let Some(review) = &review {
        review.post_result(&result, terminal).await;
    }

    Ok(exit_code(show_outcome(None, result?, &args, terminal)))
}

fn exit_code(has_succeeded: bool) -> ExitCode {
    if has_succeeded {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// Returns whether the apply has succeeded. `stack` names it, if it is one of several.
fn show_outcome(
    stack: Option<&str>,
    applied: Applied,
    args: &ApplyArgs,
    terminal: &Terminal,
) -> bool {
    let Applied {
        plan,
        mut outcome,
        secrets,
    } = applied;
    terminal.report_scrubbed(&outcome.diagnostics);
    terminal.emit_about(stack, |stream| stream.outcome(&plan, &outcome));
    if !args.planning.json {
        if args.planning.sensitive.show_sensitive {
            secrets.outputs(&mut outcome.outputs);
        }
        let summary = groundplan_render::outcome(&plan, &outcome);
        terminal
            .print(&(stack.map_or("\n".to_owned(), groundplan_render::stack_heading) + &summary));
    }
    outcome.has_succeeded()
}

async fn apply(
    source: Source,
    args: &ApplyArgs,
    review: Option<&Review>,
    stack: &Stack,
    terminal: &Terminal,
) -> Result<Applied> {
    let prepared = prepare(source, args, stack, terminal).await?;
    let check_review = review.map(|review| move |plan: &Plan| review.check(Subject::One(plan)));
    let approval = if let Some(digest) = args.expect_digest {
        Approval::Digest(digest)
    } else if let Some(check) = &check_review {
        Approval::Review(check)
    } else if args.auto_approve || args.file.is_some() {
        Approval::Given
    } else {
        Approval::Ask
    };
    let settings = args.settings(approval, review);
    signals::listen(stack.workspace().interrupt())?;
    let operator = TerminalOperator {
        args,
        stack: None,
        may_ask: args.planning.may_ask(stack),
        terminal,
    };
    stack.apply(prepared, &settings, &operator).await
}

async fn prepare(
    source: Source,
    args: &ApplyArgs,
    stack: &Stack,
    terminal: &Terminal,
) -> Result<PreparedApply> {
    let Some(path) = &args.file else {
        let options = args.planning.options(stack.workspace())?;
        if let Source::Rollback(serial) = source {
            return stack.prepare_rollback(serial, options).await;
        }
        let project = args.planning.load(stack, terminal).await?;
        return stack.prepare(project, options).await;
    };
    args.refuse_planning_flags()?;
    stack.prepare_saved(stack.read_plan(path)?).await
}

impl ApplyArgs {
    fn settings<'a>(&self, approval: Approval<'a>, review: Option<&Review>) -> ApplySettings<'a> {
        ApplySettings {
            approval,
            review: review.and_then(Review::reviewed_plan),
            gates: self.planning.gates(),
            lock_timeout: self.planning.lock.lock_timeout,
            parallelism: self.planning.parallelism,
        }
    }

    fn refuse_planning_flags(&self) -> Result<()> {
        if !self.planning.shapes_the_plan() {
            return Ok(());
        }
        let summary = "Planning flags with a saved plan";
        let detail = "A saved plan is applied as it is. Give -destroy, -target, -all and the like \
                      to `plan` instead.";
        Err(Diagnostic::error(Code::InvalidUsage, summary, detail).into())
    }
}

/// Whoever is at the terminal, with the output that the flags ask for.
struct TerminalOperator<'a> {
    args: &'a ApplyArgs,
    /// The name of its stack, if that is one of several.
    stack: Option<String>,
    may_ask: bool,
    terminal: &'a Terminal,
}

#[async_trait]
impl Operator for TerminalOperator<'_> {
    fn waiting_for_lock(&self, holder: &LockInfo) {
        self.terminal.waiting_for_lock(holder);
    }

    fn warn(&self, warnings: &[Diagnostic<Scrubbed>]) {
        self.terminal.warn(warnings);
    }

    fn show_plan(&self, plan: &Plan, secrets: &Secrets) {
        self.args.planning.show(plan, secrets, self.terminal);
    }

    async fn confirm(&self, plan: &Plan) -> Confirmation {
        if !self.may_ask {
            return Confirmation::CannotAsk;
        }
        let question = match plan.mode {
            PlanMode::Normal => "Do you want to perform these actions?",
            PlanMode::Destroy => "Do you really want to destroy all resources? There is no undo.",
            PlanMode::RefreshOnly => {
                "Would you like to update the state to reflect these detected changes?"
            }
        };
        let question = format!("\n{question}\n  Only 'yes' will be accepted to approve.");
        self.terminal.ask_for_yes(&question).await
    }

    fn events(&self) -> EventSink<'_> {
        let terminal = self.terminal;
        let progress = (!self.args.planning.json).then(|| {
            let streams = terminal.streams().clone();
            let redactor = terminal.redactor().clone();
            match &self.stack {
                Some(name) => Progress::of_stack(name, streams, redactor),
                None => Progress::new(streams, terminal.is_live(), redactor),
            }
        });
        Box::new(move |event| {
            if matches!(event, Event::Output { .. }) && !self.args.verbose {
                return;
            }
            terminal.emit_about(self.stack.as_deref(), |stream| stream.event(&event));
            if let Some(progress) = &progress {
                progress.event(event);
            }
        })
    }
}

//! `plan`: makes a plan without the lock, shows it, and may save it.

mod generate;

use std::process::ExitCode;

use groundplan_core::Result;
use groundplan_engine::stack::{PlannedStacks, Stack, StateView, check_gates};
use groundplan_engine::{Project, Proposal};

use crate::cli::planning::PlanningArgs;
use crate::cli::terminal::Terminal;

const EXIT_CHANGES: u8 = 2;

/// Show what apply would change; takes no lock and changes nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan plan -out=release.plan")]
pub struct PlanArgs {
    /// Save the plan, for `apply FILE`
    #[arg(long, value_name = "FILE")]
    out: Option<String>,
    /// Exit with 2 when there are changes, 0 when there are none and 1 on an error
    #[arg(long)]
    detailed_exitcode: bool,
    /// Write the missing blocks that import blocks name to this new file, and plan with them
    #[arg(long, value_name = "FILE", conflicts_with_all = ["destroy", "refresh_only", "all", "changed"])]
    generate_config_out: Option<String>,
    #[command(flatten)]
    planning: PlanningArgs,
}

pub async fn run(args: PlanArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    let planning = &args.planning;
    planning.start_json_stream(stack, terminal)?;
    let options = planning.options(stack.workspace())?;
    if planning.scope.is_several() {
        let stacks = planning.scope.find(stack, terminal).await?;
        let result = deliver_several(&args, stacks.plan(&options).await, stack, terminal).await;
        stacks.wind_down().await;
        return result;
    }
    let mut project = planning.load(stack, terminal).await?;
    let view = stack.read_for(&mut project).await?;
    if let Some(path) = &args.generate_config_out {
        project = generate::missing_blocks(path, project, &view, stack, terminal).await?;
    }
    let mut proposal = stack.plan(&project, &view, options).await?;
    stack
        .judge(&mut proposal.plan, &project.config.settings)
        .await?;
    let delivery = Delivery {
        planning,
        out: args.out.as_deref(),
        detailed_exitcode: args.detailed_exitcode,
    };
    delivery
        .finish(&project, proposal, view, stack, terminal)
        .await
}

async fn deliver_several(
    args: &PlanArgs,
    planned: PlannedStacks<'_>,
    base: &Stack,
    terminal: &Terminal,
) -> Result<ExitCode> {
    let planning = &args.planning;
    planning.show_several(&planned, terminal);
    planned.errors.clone().or(())?;
    if let Some(path) = &args.out {
        planned.save(path, base, terminal).await?;
        if !planning.json && planned.check_gates(&[]).is_ok() {
            say_how_to_apply(path, terminal);
        }
    }
    planned.check_gates(&planning.gates())?;
    let has_changes = planned.plans().iter().any(|it| it.plan.has_changes());
    Ok(exit_code(args.detailed_exitcode && has_changes))
}

/// What the flags say about a plan that is not applied.
pub struct Delivery<'a> {
    pub planning: &'a PlanningArgs,
    pub out: Option<&'a str>,
    pub detailed_exitcode: bool,
}

impl Delivery<'_> {
    /// Shows the plan, saves it, and gives the exit code.
    pub async fn finish(
        &self,
        project: &Project,
        proposal: Proposal,
        view: StateView,
        stack: &Stack,
        terminal: &Terminal,
    ) -> Result<ExitCode> {
        let planning = self.planning;
        planning.show(&proposal.plan, &proposal.secrets(), terminal);
        if let Some(path) = self.out {
            stack
                .save_plan(path, project, &proposal, &view, terminal)
                .await?;
            if !planning.json && proposal.plan.denials().is_empty() {
                say_how_to_apply(path, terminal);
            }
        }
        check_gates(&planning.gates(), &proposal.plan)?;

        let has_changes = proposal.plan.has_changes();
        // The process ends next, which frees these far faster than dropping them would.
        std::mem::forget((proposal, view.state));
        Ok(exit_code(self.detailed_exitcode && has_changes))
    }
}

/// That of a command that has succeeded, and may have something for `-detailed-exitcode` to report.
pub fn exit_code(reports_changes: bool) -> ExitCode {
    if reports_changes {
        EXIT_CHANGES.into()
    } else {
        ExitCode::SUCCESS
    }
}

fn say_how_to_apply(path: &str, terminal: &Terminal) {
    let quoted = shlex::try_quote(path).unwrap_or_default();
    terminal.print(&format!(
        "\nSaved the plan to: {}\n\nTo perform exactly these actions, run:\n    \
         groundplan apply {}\n",
        terminal.plain(path),
        terminal.plain(&quoted)
    ));
}

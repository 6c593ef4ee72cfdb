//! An apply of several stacks, which one answer or one digest approves.

use std::process::ExitCode;

use groundplan_core::Result;
use groundplan_engine::stack::{
    Applied, Approval, Operator, SavedStacks, Stack, StackResult, Stacks, check_answer,
    check_digest,
};
use groundplan_model::StackPlan;
use groundplan_render::Subject;

use super::{ApplyArgs, TerminalOperator, exit_code, show_outcome};
use crate::cli::opening::opener;
use crate::cli::review::Review;
use crate::cli::signals;
use crate::cli::terminal::Terminal;

type Results = Result<Vec<StackResult<Applied>>>;

struct Run<'a> {
    args: &'a ApplyArgs,
    review: Option<&'a Review>,
    base: &'a Stack,
    terminal: &'a Terminal,
}

/// `None` if the apply is of one stack.
pub(super) async fn run(
    args: &ApplyArgs,
    review: Option<&Review>,
    base: &Stack,
    terminal: &Terminal,
) -> Option<Result<ExitCode>> {
    let run = Run {
        args,
        review,
        base,
        terminal,
    };
    let results = match &args.file {
        Some(path) => match base
            .read_several_plans(path, &opener(terminal))
            .transpose()?
        {
            Ok(saved) => run.apply_saved(saved).await,
            Err(errors) => Err(errors),
        },
        None if args.planning.scope.is_several() => run.find_and_apply().await,
        None => return None,
    };
    if let Some(review) = review {
        review.post_results(&results, terminal).await;
    }
    Some(results.map(|results| run.show(results)))
}

impl<'a> Run<'a> {
    fn operator(&self, name: &str) -> Box<dyn Operator + 'a> {
        Box::new(TerminalOperator {
            args: self.args,
            stack: Some(name.to_owned()),
            may_ask: self.args.planning.may_ask(self.base),
            terminal: self.terminal,
        })
    }

    async fn apply_saved(&self, saved: SavedStacks) -> Results {
        self.args.refuse_planning_flags()?;
        self.approve(&saved.plans()).await?;
        signals::listen(self.base.workspace().interrupt())?;
        let settings = self.args.settings(Approval::Given, self.review);
        saved.apply(&settings, &|name| self.operator(name)).await
    }

    async fn find_and_apply(&self) -> Results {
        let stacks = self
            .args
            .planning
            .scope
            .find(self.base, self.terminal)
            .await?;
        let results = self.plan_and_apply(&stacks).await;
        stacks.wind_down().await;
        results
    }

    async fn plan_and_apply(&self, stacks: &Stacks) -> Results {
        let planning = &self.args.planning;
        let options = planning.options(self.base.workspace())?;
        let planned = stacks.plan(&options).await;
        planning.show_several(&planned, self.terminal);
        planned.errors.clone().or(())?;
        planned.check_gates(&planning.gates())?;

        let plans = planned.plans();
        let reviewed = self
            .review
            .and_then(Review::reviewed_plan)
            .map(|(_, digest)| digest);
        match reviewed
            .filter(|it| *it != StackPlan::digest_of(&plans) && self.args.expect_digest.is_none())
        {
            Some(digest) if planned.is_reviewed_but_for_holds(digest, &options).await => {}
            _ => self.approve(&plans).await?,
        }
        signals::listen(self.base.workspace().interrupt())?;
        let settings = self.args.settings(Approval::Given, self.review);
        planned.apply(&settings, &|name| self.operator(name)).await
    }

    async fn approve(&self, plans: &[StackPlan<'_>]) -> Result<()> {
        if let Some(expected) = self.args.expect_digest {
            return check_digest(StackPlan::digest_of(plans), expected);
        }
        let Some(changing) = plans.iter().find(|it| it.plan.has_changes()) else {
            return Ok(());
        };
        match self.review {
            Some(review) => review.check(Subject::Several(plans)),
            None if self.args.auto_approve || self.args.file.is_some() => Ok(()),
            None => check_answer(self.operator(changing.name).confirm(changing.plan).await),
        }
    }

    fn show(&self, results: Vec<StackResult<Applied>>) -> ExitCode {
        let count = results.len();
        let mut failed = Vec::new();
        for (name, result) in results {
            let has_succeeded = match result {
                Ok(applied) => show_outcome(Some(&name), applied, self.args, self.terminal),
                Err(errors) => {
                    self.terminal.report(&errors.0);
                    false
                }
            };
            failed.extend((!has_succeeded).then_some(name));
        }
        if !self.args.planning.json {
            let mut summary = format!(
                "{} of {} applied.",
                count - failed.len(),
                groundplan_render::counted(count, "stack")
            );
            if !failed.is_empty() {
                summary += &format!(" Not applied in full: {}.", failed.join(", "));
            }
            self.terminal
                .print(&format!("\n{}\n", self.terminal.plain(&summary)));
        }
        exit_code(failed.is_empty())
    }
}

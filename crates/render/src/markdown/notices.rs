//! What a pull request is told besides the plan: that planning failed, and how the apply went.

use groundplan_core::{Diagnostic, Digest, Redactor, Scrubbed};
use groundplan_model::{Outcome, Plan};

use super::inert::{code, fenced};
use super::options::MarkdownOptions;
use super::page::within;
use super::subject::Subject;
use super::verdict::heading;
use crate::diagnostics::diagnostics;
use crate::escape::{clipped, visible};
use crate::style::unstyled;
use crate::wording::{self, counted};

/// Kept free for the sentences around a quoted log.
const FRAME_BYTES: usize = 1500;
const LISTED_DIFFERENCES: usize = 30;
/// How much is quoted of a log that has no error.
const LAST_LINES: usize = 30;

/// Quotes the log of a plan that failed, from its first error on, or else its end.
pub fn failed_plan(
    log: &str,
    workspace: &str,
    options: &MarkdownOptions,
    redactor: &Redactor,
) -> String {
    let log = unstyled(log);
    let log = redactor.mask(&log);
    let lines: Vec<&str> = log.lines().collect();
    // The log is a file of text that another run printed, so there is no code to go by.
    let first_error = lines.iter().position(|line| line.starts_with("Error: "));
    let start = first_error.unwrap_or(lines.len().saturating_sub(LAST_LINES));
    let mut text = heading("❌", "the plan failed", workspace, options);
    text += "There is no reviewed plan for this commit, so `apply -reviewed` refuses it.\n\n";
    text + &quotation(&lines[start..].join("\n"), options, redactor)
}

/// For an apply that passed its checks, however it ended.
pub fn applied(
    plan: &Plan,
    outcome: &Outcome,
    options: &MarkdownOptions,
    redactor: &Redactor,
) -> String {
    let workspace = &plan.base.workspace;
    let (mut text, sentence) = if outcome.has_succeeded() {
        let heading = heading("🚀", "applied", workspace, options);
        (heading, wording::completion(plan.mode, &outcome.totals))
    } else {
        let heading = heading("❌", "the apply did not finish", workspace, options);
        (heading, wording::failure(outcome))
    };
    text += &format!("**{sentence}**\n\n");
    if !outcome.skipped.is_empty() {
        let skipped = counted(outcome.skipped.len(), "change");
        text += &format!("{skipped} did not start.\n\n");
    }
    for instance in &outcome.rolled_back {
        text += &format!("{} was rolled back.\n\n", code(&instance.to_string()));
    }
    text += &quoted_errors(&outcome.diagnostics, options, redactor);
    text + &format!("Plan digest: `{}`\n", plan.digest)
}

/// For an apply of several stacks. Each has its name, and its outcome unless it did not start.
pub fn applied_stacks(
    stacks: &[(&str, Option<(&Plan, &Outcome)>)],
    problems: &[Diagnostic<Scrubbed>],
    options: &MarkdownOptions,
    redactor: &Redactor,
) -> String {
    let mut text = match problems.iter().any(Diagnostic::is_error) {
        true => heading("❌", "the apply did not finish", "default", options),
        false => heading("🚀", "applied", "default", options),
    };
    let lines = stacks.iter().map(|(name, result)| {
        let (icon, sentence) = match result {
            Some((plan, outcome)) if outcome.has_succeeded() => {
                ("✅", wording::completion(plan.mode, &outcome.totals))
            }
            Some((_, outcome)) => ("❌", wording::failure(outcome)),
            None => ("⏸️", "Not applied.".to_owned()),
        };
        format!("- {icon} {}: {sentence}\n", code(name))
    });
    text += &(within(options.max_bytes / 2, lines).concat() + "\n");
    let rest = MarkdownOptions {
        max_bytes: options.max_bytes.saturating_sub(text.len()),
        ..options.clone()
    };
    text + &quoted_errors(problems, &rest, redactor)
}

/// For an apply that stopped before its first change.
pub fn not_applied(
    problems: &[Diagnostic<Scrubbed>],
    workspace: &str,
    options: &MarkdownOptions,
    redactor: &Redactor,
) -> String {
    heading("❌", "not applied", workspace, options) + &quoted_errors(problems, options, redactor)
}

/// How the current plan departs from the reviewed one.
#[derive(Default)]
pub struct Differences {
    /// Changes to objects that the reviewed plan left alone.
    pub unreviewed: Vec<String>,
    /// Changes to objects that the reviewed plan changed in another way.
    pub altered: Vec<String>,
    /// Objects that the reviewed plan changed, and the current one leaves alone.
    pub dropped: Vec<String>,
    /// How many objects the reviewed plan changed that the current one does not know.
    pub vanished: usize,
    /// The command that holds those of the objects which were changed by hand, if any were.
    pub hold_command: Option<String>,
}

impl Differences {
    /// Each difference in words. `quote` sets off an address.
    pub fn sentences(&self, quote: impl Fn(&str) -> String) -> Vec<String> {
        let kinds = [
            (&self.unreviewed, "was not in the reviewed plan"),
            (&self.altered, "changes in another way than was reviewed"),
            (&self.dropped, "no longer changes"),
        ];
        let mut sentences = Vec::new();
        let mut unlisted = 0;
        for (changes, what) in kinds {
            for change in changes {
                if sentences.len() < LISTED_DIFFERENCES {
                    sentences.push(format!("{} {what}.", quote(change)));
                } else {
                    unlisted += 1;
                }
            }
        }
        if unlisted > 0 {
            sentences.push(format!("And {}.", counted(unlisted, "more difference")));
        }
        if self.vanished > 0 {
            let vanished = counted(self.vanished, "reviewed change");
            sentences.push(format!("No longer planned: {vanished}."));
        }
        sentences
    }
}

/// For a plan that is not the reviewed one: what differs, how to approve it, and the plan itself.
pub fn refused(
    plan: Subject,
    reviewed: Digest,
    differences: &Differences,
    options: &MarkdownOptions,
    redactor: &Redactor,
) -> String {
    let verdict = "not applied, because the plan is no longer the reviewed one";
    let workspace = match plan {
        Subject::One(plan) => &plan.base.workspace,
        Subject::Several(_) => "default",
    };
    let mut text = heading("⛔", verdict, workspace, options);
    text += &format!("Nothing was changed. The reviewed plan was `{reviewed}`.\n\n");

    let sentences = differences.sentences(code);
    let items = sentences.iter().map(|sentence| format!("- {sentence}\n"));
    text += &within(options.max_bytes / 4, items).concat();

    if let Some(command) = differences
        .hold_command
        .as_ref()
        .filter(|it| it.len() < options.max_bytes / 4)
    {
        text += "\nTo keep what was changed by hand and let the rest through, hold it and run the \
                 apply again:\n\n";
        text += &fenced("sh", &format!("{}\n", visible(command)));
    }
    let command = format!("groundplan apply -expect-digest={}\n", plan.digest());
    text += "\nIf the plan below is right, approve it by running the apply with its digest:\n\n";
    text += &fenced("sh", &command);
    text += "\n---\n\n";

    let rest = MarkdownOptions {
        max_bytes: options.max_bytes.saturating_sub(text.len()),
        ..options.clone()
    };
    text + &plan.markdown(&rest, redactor)
}

fn quoted_errors(
    problems: &[Diagnostic<Scrubbed>],
    options: &MarkdownOptions,
    redactor: &Redactor,
) -> String {
    let mut errors = problems.to_vec();
    errors.retain(Diagnostic::is_error);
    let text = unstyled(&diagnostics(&errors, redactor));
    quotation(&text, options, redactor)
}

/// As much of `text` as fits, in a code block.
fn quotation(text: &str, options: &MarkdownOptions, redactor: &Redactor) -> String {
    let text = redactor.mask(text);
    let room = options.max_bytes.saturating_sub(FRAME_BYTES);
    let kept = within(room, text.lines().map(quoted_line));
    let mut quotation = String::new();
    if !kept.is_empty() {
        quotation = fenced("text", &kept.concat()) + "\n";
    }
    let cut = text.lines().count() - kept.len();
    if cut > 0 {
        quotation += &format!("The job's log has {}.\n\n", counted(cut, "more line"));
    }
    quotation
}

fn quoted_line(line: &str) -> String {
    let line = visible(&clipped(line, 1000)).replace("```", "``\\u0060");
    // The space keeps a line from being a slash command to a forge that misreads the fence.
    format!(" {line}\n")
}

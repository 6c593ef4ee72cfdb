//! How an apply ended.

use groundplan_model::{Outcome, Plan};

use crate::style::{BOLD, GREEN, RED, paint};
use crate::{values, wording};

const LISTED_SKIPS: usize = 20;

/// The closing sentence, and then the outputs or what was skipped. It leaves out the diagnostics.
pub fn outcome(plan: &Plan, outcome: &Outcome) -> String {
    if !outcome.has_succeeded() {
        return incomplete(outcome);
    }
    let sentence = wording::completion(plan.mode, &outcome.totals);
    let mut out = paint(GREEN.bold(), sentence) + "\n";
    if !outcome.outputs.is_empty() {
        out += &format!("\n{}\n\n", paint(BOLD, "Outputs:"));
        out += &values::outputs(&outcome.outputs);
    }
    out
}

fn incomplete(outcome: &Outcome) -> String {
    let mut out = paint(RED.bold(), wording::failure(outcome)) + "\n";
    if !outcome.skipped.is_empty() {
        let count = wording::counted(outcome.skipped.len(), "change");
        let addresses = outcome.skipped.iter().map(wording::address);
        out += &format!("\n{count} did not start:\n");
        out += &wording::first_few(addresses, LISTED_SKIPS, "  ");
    }
    for instance in &outcome.rolled_back {
        let address = wording::address(instance);
        out += &format!("\n{address} was rolled back to what was last applied.\n");
    }
    out + "\nThe next plan shows what is left to do.\n"
}

/// What goes before the output of one stack among several.
pub fn stack_heading(name: &str) -> String {
    format!(
        "\n{}\n\n",
        paint(BOLD, format_args!("━━ {} ━━", crate::visible(name)))
    )
}

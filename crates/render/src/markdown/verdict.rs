//! The first lines of a comment, which hold every count and are never shortened.

use groundplan_core::NoteKind;
use groundplan_model::{Action, Change, Plan};

use super::inert::code;
use super::options::MarkdownOptions;
use crate::harm::{has_note, leaves_management};
use crate::wording::{self, counted, with_commas};

/// The first line of any comment.
pub fn heading(icon: &str, verdict: &str, workspace: &str, options: &MarkdownOptions) -> String {
    let mut title = match &options.title {
        Some(title) => code(title),
        None => "Groundplan".to_owned(),
    };
    if workspace != "default" {
        title += &format!(" ({})", code(workspace));
    }
    format!("### {icon} {title}: {verdict}\n\n")
}

/// The heading, the counts, and what the plan did not look at.
pub fn opening(plan: &Plan, changes: &[&Change], options: &MarkdownOptions) -> String {
    let (icon, verdict) = verdict(&[plan], changes);

    let mut facts = vec![totals(plan)];
    facts.extend(concerns(&[plan], changes));
    // This is not one of the concerns. Read-only credentials leave every change unchecked, so no
    // plan that is made with them would be green.
    let unchecked = count(changes, |change| change.unchecked.is_some());
    if unchecked > 0 {
        facts.push(format!(
            "{} not checked by the server",
            with_commas(unchecked)
        ));
    }
    let rollouts = count_noted(changes, NoteKind::Rollout);
    if rollouts > 0 {
        facts.push(counted(rollouts, "rolling update"));
    }
    if plan.policy.is_some() && plan.denials().is_empty() {
        facts.push("policies passed".to_owned());
    }
    let held = crate::holds::count_standing(plan);
    if held > 0 {
        facts.push(format!("{} held", with_commas(held)));
    }
    if let Some(cost) = wording::monthly_cost(changes) {
        facts.push(format!("monthly cost {}", code(&cost)));
    }

    let mut text = heading(icon, &verdict, &plan.base.workspace, options);
    text += &facts.join(" · ");
    text += "\n\n";
    for caveat in wording::caveats(plan) {
        text += &format!("> {caveat}\n\n");
    }
    text
}

fn totals(plan: &Plan) -> String {
    if !plan.has_changes() {
        return format!("**No changes.** {}", wording::nothing_to_do(plan));
    }
    let totals = wording::planned_totals(&plan.totals());
    format!("**Plan: {}**", totals.trim_end_matches('.'))
}

fn count(changes: &[&Change], test: impl Fn(&Change) -> bool) -> usize {
    changes.iter().filter(|change| test(change)).count()
}

fn count_noted(changes: &[&Change], kind: NoteKind) -> usize {
    count(changes, |change| has_note(change, kind))
}

/// The icon and the words of the heading.
pub fn verdict(plans: &[&Plan], changes: &[&Change]) -> (&'static str, String) {
    let deleted = count(changes, |change| change.action == Action::Delete);
    let replaced = count(changes, |change| change.action.is_replace());
    let harm = match (deleted, replaced) {
        (0, 0) if !plans.iter().any(|it| it.has_changes()) => "no changes".to_owned(),
        (0, 0) if changes.is_empty() => "only state and outputs change".to_owned(),
        (0, 0) => format!("{}, nothing destroyed", counted(changes.len(), "change")),
        (_, 0) => format!("destroys {}", counted(deleted, "object")),
        (0, _) => format!("replaces {}", counted(replaced, "object")),
        _ => format!(
            "destroys {} and replaces {}",
            counted(deleted, "object"),
            with_commas(replaced)
        ),
    };
    if plans.iter().any(|it| !it.denials().is_empty()) {
        ("🔴", "denied by policy".to_owned())
    } else if count_noted(changes, NoteKind::DataLoss) > 0 {
        ("🔴", format!("{harm}; data is lost"))
    } else if deleted + replaced > 0 {
        ("🔴", harm)
    } else if !concerns(plans, changes).is_empty() {
        ("🟡", harm)
    } else {
        ("🟢", harm)
    }
}

/// What keeps a plan from being green, each with its count.
pub fn concerns(plans: &[&Plan], changes: &[&Change]) -> Vec<String> {
    let overwritten = plans
        .iter()
        .flat_map(|it| &it.drift)
        .filter(|drift| drift.overwritten);
    let counts = [
        (count_noted(changes, NoteKind::DataLoss), "losing data"),
        (
            count_noted(changes, NoteKind::Redrawn),
            "with new credentials",
        ),
        (count_noted(changes, NoteKind::Restart), "restarting"),
        (overwritten.count(), "overwriting drift"),
        (count(changes, leaves_management), "leaving management"),
    ];
    let mut concerns = Vec::new();
    for (count, what) in counts {
        if count > 0 {
            concerns.push(format!("{} {what}", with_commas(count)));
        }
    }
    let of_policies = plans
        .iter()
        .flat_map(|it| &it.policy)
        .flat_map(|it| &it.warnings);
    let warnings = plans.iter().flat_map(|it| &it.warnings).count() + of_policies.count();
    if warnings > 0 {
        concerns.push(counted(warnings, "warning"));
    }
    concerns
}

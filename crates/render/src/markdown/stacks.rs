//! One comment for the plans of several stacks: a verdict on all, a table, and then each one.

use groundplan_core::Redactor;
use groundplan_model::{Change, Plan, StackPlan, Totals};

use super::comment::{OMISSIONS_BYTES, closing, visible_changes, with_omissions, write_harm};
use super::inert::{cell, code};
use super::names::Names;
use super::options::MarkdownOptions;
use super::page::{Page, within};
use super::{diffs, policies, promotion, table, verdict};
use crate::wording::{self, counted, with_commas};

pub fn stacks_markdown(
    stacks: &[StackPlan],
    options: &MarkdownOptions,
    redactor: &Redactor,
) -> String {
    let opening = opening(stacks, options);
    let closing = closing(StackPlan::digest_of(stacks), options);
    let reserved = opening.len() + closing.len() + OMISSIONS_BYTES;
    let Some(room) = options.max_bytes.checked_sub(reserved) else {
        return closing[..closing.floor_char_boundary(options.max_bytes)].to_owned();
    };
    let mut page = Page {
        text: opening,
        room,
        omissions: Vec::new(),
    };
    let named: Vec<_> = stacks.iter().map(|it| (Some(it.name), it.plan)).collect();
    policies::write(&mut page, &named, redactor);

    let shown: Vec<&StackPlan> = stacks
        .iter()
        .filter(|it| is_worth_a_section(it.plan))
        .collect();
    write_table(&mut page, &shown);
    // The smallest goes first, so that what it does not use is left for the others.
    let mut by_size: Vec<usize> = (0..shown.len()).collect();
    by_size.sort_by_key(|it| visible_changes(shown[*it].plan).len());
    let mut sections = vec![None; shown.len()];
    for (done, position) in by_size.into_iter().enumerate() {
        let share = page.room / (shown.len() - done);
        let text = section(shown[position], stacks, share, options, redactor);
        page.room -= text.as_ref().map_or(0, String::len);
        sections[position] = text;
    }
    let left_out = sections.iter().filter(|it| it.is_none()).count();
    if left_out > 0 {
        page.omissions
            .push(format!("the details of {}", counted(left_out, "stack")));
    }
    page.text.extend(sections.into_iter().flatten());
    with_omissions(page) + &closing
}

fn is_worth_a_section(plan: &Plan) -> bool {
    plan.has_changes()
        || !plan.warnings.is_empty()
        || !plan.holds.is_empty()
        || !plan.drift.is_empty()
}

fn opening(stacks: &[StackPlan], options: &MarkdownOptions) -> String {
    if stacks.is_empty() {
        return verdict::heading("🟢", "no stack is affected", "default", options);
    }
    let plans: Vec<&Plan> = stacks.iter().map(|it| it.plan).collect();
    let changes: Vec<&Change> = plans.iter().flat_map(|it| visible_changes(it)).collect();
    let (icon, words) = verdict::verdict(&plans, &changes);
    let mut facts = vec![format!(
        "**{}**",
        wording::stacks_summary(stacks).trim_end_matches('.')
    )];
    facts.extend(verdict::concerns(&plans, &changes));
    if let Some(cost) = wording::monthly_cost(&changes) {
        facts.push(format!("monthly cost {}", code(&cost)));
    }
    verdict::heading(icon, &words, "default", options) + &facts.join(" · ") + "\n\n"
}

fn write_table(page: &mut Page, stacks: &[&StackPlan]) {
    if stacks.len() < 2 {
        return;
    }
    let row = |stack: &&StackPlan| {
        let (icon, _) = verdict::verdict(&[stack.plan], &visible_changes(stack.plan));
        let Totals {
            add,
            change,
            destroy,
            ..
        } = stack.plan.totals();
        let counts = [add, change, destroy].map(|it| {
            if it == 0 {
                String::new()
            } else {
                with_commas(it)
            }
        });
        let follows: Vec<String> = stack.follows.iter().map(|it| cell(it)).collect();
        format!(
            "| {icon} {} | {} | {} |\n",
            cell(stack.name),
            counts.join(" | "),
            follows.join(", ")
        )
    };
    let rows = within(page.room / 4, stacks.iter().map(row));
    let table = format!(
        "| Stack | Add | Change | Destroy | Follows |\n|:--|--:|--:|--:|:--|\n{}\n",
        rows.concat()
    );
    let shown = if page.add(&table) { rows.len() } else { 0 };
    if shown < stacks.len() {
        page.omissions.push(format!(
            "{} of the table",
            counted(stacks.len() - shown, "row")
        ));
    }
}

/// `None` if not even its heading fits in `max_bytes`.
fn section(
    stack: &StackPlan,
    all: &[StackPlan],
    max_bytes: usize,
    options: &MarkdownOptions,
    redactor: &Redactor,
) -> Option<String> {
    let options = MarkdownOptions {
        title: Some(stack.name.to_owned()),
        directory: [&options.directory, stack.directory].join("/"),
        ..options.clone()
    };
    let mut changes = visible_changes(stack.plan);
    let text = format!(
        "---\n\n{}",
        verdict::opening(stack.plan, &changes, &options)
    );
    let room = max_bytes.checked_sub(text.len() + OMISSIONS_BYTES)?;
    let mut page = Page {
        text,
        room,
        omissions: Vec::new(),
    };
    let names = Names::new(&changes, &options, redactor);
    write_harm(&mut page, stack.plan, &changes, &names);
    table::write(&mut page, &changes);
    if let Some(leader) = all
        .iter()
        .find(|it| stack.follows.iter().any(|name| name == it.name))
    {
        changes = promotion::write(&mut page, leader, &changes, &names);
    }
    diffs::write(&mut page, stack.plan, &changes, &names);
    Some(with_omissions(page))
}

//! The sentences that text, Markdown and JSON share.
//!
//! Tools parse Terraform's sentences, so those are kept word for word.

use std::time::Duration;

use groundplan_core::{Address, Mode, Redactor};
use groundplan_model::{Action, Activity, Change, Outcome, Plan, PlanMode, Reason, Totals};

use crate::escape::{plain, quoted, visible};

/// An address that is safe to print.
pub fn address(address: &Address) -> String {
    visible(&address.to_string()).into_owned()
}

/// `resource "TYPE" "NAME"`.
pub fn block_header(address: &Address) -> String {
    let keyword = if address.mode == Mode::Data {
        "data"
    } else {
        "resource"
    };
    format!(
        "{keyword} {} {}",
        quoted(&address.type_name),
        quoted(&address.name)
    )
}

/// `1 object`, `1,200 objects`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", with_commas(count))
}

/// `1,200`.
pub fn with_commas(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", with_commas(number / 1000), number % 1000),
    }
}

/// The change in monthly cost, if any provider prices its changes.
pub fn monthly_cost(changes: &[&Change]) -> Option<String> {
    let cents = changes
        .iter()
        .filter_map(|change| change.monthly_cents)
        .reduce(i64::saturating_add)?;
    let sign = if cents < 0 { '-' } else { '+' };
    let amount = cents.unsigned_abs();
    let dollars = with_commas((amount / 100) as usize);
    Some(format!("{sign}${dollars}.{:02}", amount % 100))
}

/// Such as `1m12s`.
pub fn duration(elapsed: Duration) -> String {
    match elapsed.as_secs() {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{}m{}s", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}

/// What follows `Plan: `.
pub fn planned_totals(totals: &Totals) -> String {
    tally(
        totals,
        [
            "to import",
            "to add",
            "to change",
            "to destroy",
            "to forget",
        ],
    )
}

/// What follows `Resources: `.
fn applied_totals(totals: &Totals) -> String {
    tally(
        totals,
        ["imported", "added", "changed", "destroyed", "forgotten"],
    )
}

fn tally(totals: &Totals, [import, add, change, destroy, forget]: [&str; 5]) -> String {
    let imports = if totals.import > 0 {
        format!("{} {import}, ", totals.import)
    } else {
        String::new()
    };
    let forgets = if totals.forget > 0 {
        format!(", {} {forget}", totals.forget)
    } else {
        String::new()
    };
    format!(
        "{imports}{} {add}, {} {change}, {} {destroy}{forgets}.",
        totals.add, totals.change, totals.destroy
    )
}

/// The sentence that ends an apply that succeeded.
pub fn completion(mode: PlanMode, totals: &Totals) -> String {
    match mode {
        PlanMode::Destroy if totals.forget > 0 => {
            format!(
                "Destroy complete! Resources: {} destroyed, {} forgotten.",
                totals.destroy, totals.forget
            )
        }
        PlanMode::Destroy => format!("Destroy complete! Resources: {} destroyed.", totals.destroy),
        PlanMode::Normal | PlanMode::RefreshOnly => {
            format!("Apply complete! Resources: {}", applied_totals(totals))
        }
    }
}

/// The sentence that ends an apply that failed or was cancelled.
pub fn failure(outcome: &Outcome) -> String {
    let how = if outcome.cancelled {
        "cancelled"
    } else {
        "failed"
    };
    format!(
        "Apply {how}. Resources: {}",
        applied_totals(&outcome.totals)
    )
}

/// One sentence that counts the changes of several stacks.
pub fn stacks_summary(stacks: &[groundplan_model::StackPlan]) -> String {
    let changing = stacks.iter().filter(|it| it.plan.has_changes()).count();
    let all = counted(stacks.len(), "stack");
    if changing == 0 {
        return format!("No changes in {all}.");
    }
    let mut sum = Totals::default();
    for totals in stacks.iter().map(|it| it.plan.totals()) {
        sum.import += totals.import;
        sum.add += totals.add;
        sum.change += totals.change;
        sum.destroy += totals.destroy;
        sum.forget += totals.forget;
    }
    format!("Plan for {changing} of {all}: {}", planned_totals(&sum))
}

/// What follows `No changes. `.
pub fn nothing_to_do(plan: &Plan) -> &'static str {
    match plan.mode {
        PlanMode::Normal if plan.rollback.is_some() => {
            "There is nothing that a rollback could return. To go further back, name a serial of `groundplan state history` with -to."
        }
        PlanMode::Normal if crate::holds::count_standing(plan) > 0 => {
            "All that is not held matches the configuration."
        }
        PlanMode::Normal => "Your infrastructure matches the configuration.",
        PlanMode::Destroy => "No objects need to be destroyed.",
        PlanMode::RefreshOnly => "Your infrastructure still matches the configuration.",
    }
}

/// A sentence for each thing that the plan did not look at.
pub fn caveats(plan: &Plan) -> Vec<&'static str> {
    let mut sentences = Vec::new();
    if plan.partial {
        sentences.push(
            "This plan covers only part of the configuration (-target, -exclude or \
             -skip-unreachable).",
        );
    }
    if !plan.refreshed {
        sentences.push("Live objects were not read (-refresh=false), so drift is not shown.");
    }
    sentences
}

/// Terraform's sign for an action, such as `-/+`.
pub fn symbol(action: Action) -> &'static str {
    match action {
        Action::NoOp => "",
        Action::Create => "+",
        Action::Read => "<=",
        Action::Update => "~",
        Action::DeleteThenCreate => "-/+",
        Action::CreateThenDelete => "+/-",
        Action::Delete => "-",
        Action::Forget => ".",
    }
}

/// What follows the address in a change's heading.
pub fn what_happens(change: &Change) -> &'static str {
    match change.action {
        Action::NoOp => "will be imported",
        Action::Create => "will be created",
        Action::Read => "will be read during apply",
        Action::Update => "will be updated in-place",
        Action::Delete => "will be destroyed",
        Action::Forget if change.reason == Some(Reason::Container) => "will cease to exist",
        Action::Forget => "will be removed from the Groundplan state but will not be destroyed",
        Action::DeleteThenCreate | Action::CreateThenDelete => match change.reason {
            Some(Reason::Tainted) => "is tainted, so must be replaced",
            Some(Reason::Requested) => "will be replaced, as requested",
            Some(Reason::Triggered) => "will be replaced due to changes in replace_triggered_by",
            _ => "must be replaced",
        },
    }
}

/// A clause that can follow "because". It is not escaped.
pub fn reason(change: &Change) -> Option<String> {
    let address = &change.address;
    let key = address
        .key
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    let Some(reason) = change.reason else {
        return address
            .deposed
            .is_some()
            .then(|| "it is left over from a replacement".to_owned());
    };
    Some(match reason {
        Reason::CannotUpdate => format!("{} cannot change in place", forcing_paths(change)),
        Reason::Tainted => "its creation or its replacement was not finished".to_owned(),
        Reason::Requested => "-replace names it".to_owned(),
        Reason::Triggered => "something in its replace_triggered_by changes".to_owned(),
        Reason::NotReady => "it never became ready, so apply waits for it again".to_owned(),
        Reason::Protection => "its protection changes, in state only".to_owned(),
        Reason::NoBlock => format!("{} is not in configuration", address.block()),
        Reason::NoModule => format!("{} is not in configuration", address.module),
        Reason::CountIndex => format!("index {key} is out of range for count"),
        Reason::EachKey => format!("key {key} is not in for_each map"),
        Reason::WrongRepetition if address.key.is_none() => {
            "its block is not enabled, or now has count or for_each".to_owned()
        }
        Reason::WrongRepetition => "its key does not fit the block's count or for_each".to_owned(),
        Reason::NotExpanded => format!("it is no longer part of {}", address.instance()),
        Reason::Removed => "a removed block says so".to_owned(),
        Reason::Kept => "it is marked to be kept, or existed before it was managed".to_owned(),
        Reason::Container if change.action == Action::Forget => {
            "what it lives in is destroyed".to_owned()
        }
        Reason::Container => "what it lives in is new".to_owned(),
        Reason::ConfigUnknown => "its configuration refers to values not yet known".to_owned(),
        Reason::DependencyPending => "it depends on something with changes pending".to_owned(),
    })
}

fn forcing_paths(change: &Change) -> String {
    let paths: Vec<String> = change
        .replace_paths
        .iter()
        .filter(|path| !path.is_empty())
        .map(ToString::to_string)
        .collect();
    if paths.is_empty() {
        "its identity".to_owned()
    } else {
        enumeration(&paths, 4)
    }
}

/// `a, b and c`, or `a, b and 7 more`.
pub fn enumeration(names: &[String], most: usize) -> String {
    if names.len() > most {
        let rest = with_commas(names.len() - most);
        return format!("{} and {rest} more", names[..most].join(", "));
    }
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// A line for each of the first `most` items, and one that counts the rest.
pub fn first_few(
    items: impl ExactSizeIterator<Item = String>,
    most: usize,
    margin: &str,
) -> String {
    let rest = items.len().saturating_sub(most);
    let mut lines = String::new();
    for item in items.take(most) {
        lines += &format!("{margin}{item}\n");
    }
    if rest > 0 {
        lines += &format!("{margin}and {rest} more\n");
    }
    lines
}

/// The words for an activity when it starts, while it goes on, and when it has ended.
pub struct ActivityWords {
    pub starting: &'static str,
    pub ongoing: &'static str,
    noun: &'static str,
}

pub fn activity_words(activity: Activity) -> ActivityWords {
    let (starting, ongoing, noun) = match activity {
        Activity::Create => ("Creating", "creating", "Creation"),
        Activity::Update => ("Modifying", "modifying", "Modifications"),
        Activity::Import => ("Importing", "importing", "Import"),
        Activity::Delete => ("Destroying", "destroying", "Destruction"),
        Activity::Read => ("Reading", "reading", "Read"),
        Activity::Wait => ("Waiting until ready", "waiting", "Wait"),
    };
    ActivityWords {
        starting,
        ongoing,
        noun,
    }
}

/// Such as `Creation complete after 3s [id=7]`.
pub fn finished(
    activity: Activity,
    elapsed: Duration,
    id: Option<&str>,
    redactor: &Redactor,
) -> String {
    let elapsed = duration(elapsed);
    if activity == Activity::Wait {
        return format!("Ready after {elapsed}");
    }
    let mut text = format!("{} complete after {elapsed}", activity_words(activity).noun);
    if let Some(id) = id {
        text += &format!(" [id={}]", plain(id, redactor));
    }
    text
}

/// Such as `Creation errored after 3s`.
pub fn failed(activity: Activity, elapsed: Duration) -> String {
    let noun = activity_words(activity).noun;
    format!("{noun} errored after {}", duration(elapsed))
}

/// What an apply says when it is asked to stop.
pub fn stopping(running: usize) -> String {
    format!(
        "Stopping: nothing new starts, and {} may finish.",
        counted(running, "running change")
    )
}

//! The words for holds and for rollbacks, which the terminal and the comments share.

use groundplan_model::{HeldObject, HoldEnd, Plan, Rollback};
use jiff::Timestamp;
use serde_json::{Value as Json, json};

use crate::escape::head;
use crate::groups::grouped_by;
use crate::wording::{counted, first_few};

const LISTED_OBJECTS: usize = 20;

/// Such as "3 hours". It is rounded down to the one unit that matters.
fn roughly(seconds: i64) -> String {
    let minutes = usize::try_from(seconds / 60).unwrap_or_default();
    match minutes {
        0 => "less than a minute".to_owned(),
        1..120 => counted(minutes, "minute"),
        120..2880 => counted(minutes / 60, "hour"),
        _ => counted(minutes / 1440, "day"),
    }
}

/// The objects that one command has held, and that share their fate, are named together.
pub(crate) fn grouped(holds: &[HeldObject]) -> Vec<Vec<&HeldObject>> {
    grouped_by(holds, |&held| {
        (held.end, held.since, &held.who, &held.reason)
    })
}

/// Such as "3 hours ago, for 2 days more".
pub(crate) fn age(held: &HeldObject, now: Timestamp) -> String {
    let age = format!("{} ago", roughly(now.as_second() - held.since.as_second()));
    match held.until.filter(|until| *until > now) {
        Some(until) => format!(
            "{age}, for {} more",
            roughly(until.as_second() - now.as_second())
        ),
        None => age,
    }
}

/// What starts the sentence about a hold.
pub(crate) fn standing(end: Option<HoldEnd>) -> &'static str {
    match end {
        None => "Held",
        Some(HoldEnd::Expired) => "Expired. It was held",
        Some(HoldEnd::ConfigurationChanged) => {
            "Ends, since the configuration has changed. It was held"
        }
        Some(HoldEnd::Destroyed) => "Ends with this destroy. It was held",
        Some(HoldEnd::RolledBack) => "Ends with this rollback. It was held",
    }
}

pub(crate) fn sentence(held: &HeldObject, now: Timestamp) -> String {
    format!(
        "{} by {}, {}: {}",
        standing(held.end),
        held.who,
        age(held, now),
        held.reason
    )
}

/// Each hold, with its objects below it. The text is not escaped yet.
pub fn hold_lines(holds: &[HeldObject], now: Timestamp, is_full: bool) -> Vec<String> {
    let mut lines = Vec::new();
    for group in grouped(holds) {
        lines.push(format!("  {}", sentence(group[0], now)));
        let addresses = group.iter().map(|held| held.address.to_string());
        let most = if is_full { usize::MAX } else { LISTED_OBJECTS };
        lines.extend(
            first_few(addresses, most, "    ")
                .lines()
                .map(str::to_owned),
        );
    }
    lines
}

pub fn hold_json(held: &HeldObject) -> Json {
    json!({
        "address": held.address,
        "reason": held.reason,
        "who": held.who,
        "since": held.since,
        "until": held.until,
        "end": held.end,
    })
}

pub(crate) fn count_standing(plan: &Plan) -> usize {
    plan.holds.iter().filter(|held| held.end.is_none()).count()
}

/// `quote` sets off the names of people and commits.
pub(crate) fn rollback_sentence(rollback: &Rollback, quote: impl Fn(&str) -> String) -> String {
    let mut text = format!(
        "This rollback returns to serial {}, which {} applied at {:.0}",
        rollback.serial,
        quote(&rollback.who),
        rollback.at
    );
    if let Some(commit) = &rollback.commit {
        text += &format!(" from commit {}", quote(head(commit, 10)));
    }
    let caveat = if rollback.has_succeeded {
        ""
    } else {
        " That run did not succeed."
    };
    format!("{text}.{caveat}")
}

pub(crate) fn held_afterwards(rollback: &Rollback) -> Option<String> {
    (rollback.new_holds > 0).then(|| {
        format!(
            "Afterwards {} held, so that the next apply does not bring back what this undoes. A \
             hold ends when the configuration for its object changes.",
            match rollback.new_holds {
                1 => "1 object is".to_owned(),
                count => format!("{} are", counted(count, "object")),
            }
        )
    })
}

/// `quote` sets off an address.
pub(crate) fn on_failure_sentences(plan: &Plan, quote: impl Fn(&str) -> String) -> Vec<String> {
    let sentence = |address| {
        format!(
            "If a change to {} fails, its objects return to what was last applied, and its new ones \
             are deleted.",
            quote(&ToString::to_string(address))
        )
    };
    plan.rolls_back_on_failure.iter().map(sentence).collect()
}

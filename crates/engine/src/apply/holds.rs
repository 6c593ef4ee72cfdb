//! What an apply does about holds: it heeds the new ones, drops those that end, and places its own.

use std::collections::HashSet;

use groundplan_core::{Address, Code, Diagnostic, Diagnostics, Result};
use groundplan_state::{Edit, Entry, Hold, State};

use super::options::ApplyOptions;
use crate::project::Project;
use crate::proposal::Proposal;

/// The entry that brings the holds up to date, if any changes. It comes before the plan's moves.
///
/// It fails if the plan changes an object that has been held since it was made.
pub(super) fn entry(
    project: &Project,
    proposal: &Proposal,
    state: &State,
    options: &ApplyOptions,
) -> Result<Option<Entry>> {
    let Proposal { plan, work, .. } = proposal;
    let workspace = project.workspace();
    let now = workspace.clock.now();
    let ended = plan.holds.iter().filter(|held| {
        let hold = state.holds.get(&held.address);
        held.end.is_some() && hold.is_some_and(|hold| hold.since == held.since)
    });
    let ended: Vec<&Address> = ended.map(|held| &held.address).collect();

    let is_ended: HashSet<&Address> = ended.iter().copied().collect();
    let mut errors = Diagnostics::new();
    for address in work.changed().chain(work.new_holds.keys()) {
        if let Some(hold) = state.holds.get(address)
            && !hold.has_expired(now)
            && !is_ended.contains(address)
            && !(hold.is_from_rollback && plan.rollback.is_some())
        {
            errors.push(newly_held(address, hold));
        }
    }
    errors
        .0
        .dedup_by(|left, right| left.address == right.address);
    errors.or(())?;

    let ended = ended.into_iter().cloned();
    let mut edits: Vec<Edit> = ended.map(|address| Edit::RemoveHold { address }).collect();
    if let Some(rollback) = &plan.rollback {
        let reason = format!("rolled back to serial {}", rollback.serial);
        let reason = workspace.redactor.scrub(&reason);
        edits.extend(
            work.new_holds
                .iter()
                .map(|(address, wanted)| Edit::SetHold {
                    address: address.clone(),
                    hold: Hold {
                        reason: reason.clone(),
                        who: options.who.clone(),
                        since: now,
                        until: None,
                        is_from_rollback: true,
                        wanted: wanted.clone(),
                    },
                }),
        );
    }
    Ok((!edits.is_empty()).then_some(Entry::Commit {
        operation: None,
        edits,
    }))
}

/// Gives back the addresses that a rollback has borrowed, so that they match the configuration.
pub(super) fn moves_back(proposal: &Proposal) -> Option<Edit> {
    let Proposal { plan, work, .. } = proposal;
    plan.rollback.as_ref()?;
    let borrowed: HashSet<&Address> = work.moves.iter().map(|(_, to)| to).collect();
    let is_taken = |address: &Address| {
        !borrowed.contains(address) && work.puts.iter().any(|put| put.address == *address)
    };
    let moves = work.moves.iter().filter(|(from, _)| !is_taken(from));
    let moves: Vec<_> = moves.map(|(from, to)| (to.clone(), from.clone())).collect();
    (!moves.is_empty()).then_some(Edit::Move { moves })
}

fn newly_held(address: &Address, hold: &Hold) -> Diagnostic {
    let detail = format!(
        "{} has held it since this plan was made: {}. Nothing was changed. Make a new plan, which \
         leaves it alone, or end the hold with `groundplan release`.",
        hold.who, hold.reason
    );
    Diagnostic::error(Code::Held, "The object is held", detail).about(address)
}

//! Before the first write: is everything that the plan rests on still as it was?
//!
//! It changes nothing. Along the way it finds the secrets that the plan withholds, and opens the
//! sessions that the steps use.

mod compare;
mod differences;
mod evaluation;
mod fallout;
mod imports;
mod inputs;
mod providers;
mod reading;
mod secrets;

use std::collections::{BTreeSet, HashSet};

use groundplan_config::ItemId;
use groundplan_core::{Address, Result};
use groundplan_sdk::Purpose;
use groundplan_state::{Edit, Entry, State};

use differences::{Difference, Differences};
use evaluation::Recheck;
pub(super) use reading::Readings;

use crate::destinations;
use crate::project::Project;
use crate::proposal::{Proposal, check_belongs};
use crate::recovery::Recovery;
use crate::sessions::Sessions;
use crate::unsettled;
use crate::vault::Vault;
use crate::work::{Work, record_digest};

/// What the steps need of a plan that still holds.
pub(super) struct Rechecked {
    /// The state with the plan's imports added and its interrupted changes recovered.
    pub recovered: State,
    /// The entries that record those, and the plan's refreshes and moves.
    pub entries: Vec<Entry>,
    /// The state after those entries, which is how the first change finds it.
    pub prepared: State,
    pub readings: Readings,
    /// Fresh sessions, for the providers that are in use.
    pub sessions: Sessions,
    /// The items that have to be evaluated between the changes.
    pub pending: BTreeSet<ItemId>,
}

/// Fails if the plan is stale or lacks a secret. `state_vault` seals what is to be stored.
pub(super) async fn recheck(
    project: &Project,
    proposal: &Proposal,
    state: &State,
    state_vault: &Vault,
) -> Result<Rechecked> {
    let Proposal { plan, work, .. } = proposal;
    check_belongs(plan, state)?;
    let mut recovered = imports::added_to(state, work)?;

    let mut pending = work.pending.clone();
    if proposal.vault.key() != state_vault.key() {
        // Their digests have to be made again, with the state's key.
        pending.extend(secrets::secret_outputs(project, plan));
    }
    let touched = work.touched();
    let is_selected = |address: &Address| !plan.partial || touched.contains(address);
    let providers = providers::in_use(project, work, &recovered, is_selected);
    let mut wanted: BTreeSet<ItemId> = pending.iter().chain(providers.values()).copied().collect();
    if !work.late_ephemerals.is_empty() {
        // The apply opens what these use, and needs the sessions for that.
        wanted.extend(&work.late_providers);
    }
    let mut recheck = Recheck::new(project, proposal, &wanted);
    recheck.evaluate(&recovered).await?;
    destinations::check(work, &recovered, recheck.sessions()).await?;

    let mut entries = Vec::new();
    for provider in providers.keys() {
        let session = recheck.sessions().get(provider)?;
        let recovery = Recovery {
            project,
            provider,
            session: &session,
            vault: state_vault,
        };
        for each in recovery.run(&mut recovered, is_selected).await? {
            entries.push(each.entry());
        }
    }
    entries.extend(settle_creates(project, work, &recovered)?);
    let mut readings =
        reading::read_again(project, proposal, &recovered, recheck.sessions()).await?;
    reading::overlook_ignored(&mut readings, proposal, &recovered);

    let mut differences = Differences::default();
    let changed = compare::objects(proposal, &recovered, &readings, &mut differences);
    compare::dependents(work, &recovered, &mut differences);
    compare::outputs(plan, &recovered, &mut differences);
    let mut prepared = recovered.clone();
    if let Some(entry) = refreshes_and_moves(work, &recovered, &mut differences) {
        prepared.apply(&entry);
        entries.push(entry);
    }
    compare::new_objects(work, &prepared, &mut differences);
    let affecting = inputs::affecting_plan(project, proposal, &recovered, &readings, changed).await;
    for input in affecting {
        let address = &work.expectations[input.expectation].address;
        differences.add(address, input.difference);
    }
    differences.refuse_if_any()?;
    secrets::check_all_found(project, proposal)?;
    recheck.check_provisioners()?;
    fallout::check(project, proposal, &recovered, recheck.sessions()).await?;

    // This entry goes first, but is made last: sealing it for the state takes the secrets of the
    // imported objects, which only reading them has shown.
    if let Some(entry) = imports::entry(proposal, state_vault) {
        entries.insert(0, entry);
    }
    Ok(Rechecked {
        sessions: sessions_for_apply(project, proposal, &recheck, &prepared)?,
        recovered,
        entries,
        prepared,
        readings,
        pending,
    })
}

/// Closes the unsettled creates whose objects the plan imports, and refuses to repeat the others.
fn settle_creates(project: &Project, work: &Work, state: &State) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for intent in unsettled::creates(state) {
        let moved = project.config.moved(&intent.address);
        let address = moved.as_ref().unwrap_or(&intent.address);
        if work.is_imported(address) {
            entries.push(Entry::Commit {
                operation: Some(intent.operation.clone()),
                edits: Vec::new(),
            });
        } else if work.puts.iter().any(|put| put.address == *address) {
            return Err(unsettled::refusal(state, intent).into());
        }
    }
    Ok(entries)
}

/// The entry for the edits that touch no object, if there are any.
fn refreshes_and_moves(work: &Work, state: &State, differences: &mut Differences) -> Option<Entry> {
    let mut vacated: HashSet<&Address> = work.moves.iter().map(|(from, _)| from).collect();
    let mut edits = Vec::new();
    for refresh in &work.refreshes {
        let recorded = state.records.get(&refresh.stored_at);
        if recorded.is_none_or(|record| record_digest(record) != refresh.expected) {
            continue;
        }
        let address = refresh.stored_at.clone();
        if let Some(record) = refresh.record.clone() {
            edits.push(Edit::Put { address, record });
        } else {
            vacated.insert(&refresh.stored_at);
            edits.push(Edit::Remove { address });
        }
    }
    for (_, to) in &work.moves {
        if state.records.contains_key(to) && !vacated.contains(to) {
            differences.add(to, Difference::RecordAdded);
        }
    }
    if !work.moves.is_empty() {
        let moves = work.moves.clone();
        edits.push(Edit::Move { moves });
    }
    if edits.is_empty() {
        return None;
    }
    Some(Entry::Commit {
        operation: None,
        edits,
    })
}

/// A session may keep what it has read, so the changes do not use those of the recheck. They do
/// need the claims that it has found.
fn sessions_for_apply(
    project: &Project,
    proposal: &Proposal,
    recheck: &Recheck,
    state: &State,
) -> Result<Sessions> {
    let sessions = recheck.sessions().afresh();
    for (item, provider) in project.provider_blocks() {
        if recheck.is_needed(item) {
            sessions.configure(project, recheck.evaluation(), item, &proposal.vault)?;
            sessions.brief(&provider, state, |_| false, Purpose::Apply);
        }
    }
    Ok(sessions)
}

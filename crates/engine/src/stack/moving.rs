//! Moves records to another stack's state. A crash at any point loses none, and deletes nothing.
//!
//! 1. The objects are held where they are, whatever the configuration wants.
//! 2. The other state takes their records.
//! 3. This state drops the records and the holds.
//!
//! Between 2 and 3 both states have the objects, and only the new one touches them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use groundplan_core::{Address, Code, Diagnostic, Diagnostics, Result, Target};
use groundplan_state::{Backend, Edit, Entry, Hold, Keyring, Locked, Record, State, without_dots};

use super::{Operator, Stack};
use crate::PlanOptions;
use crate::sealing::{SealingJournal, open_records};
use crate::vault::Vault;

const COMMAND: &str = "state mv";

/// A stack whose lock is held.
struct Side<'a> {
    stack: &'a Stack,
    backend: &'a Backend,
    locked: &'a Locked,
}

impl Stack {
    /// Moves the objects at `from` to `to` in the state of `other`. Returns their addresses.
    pub async fn move_to_stack(
        &self,
        other: &Stack,
        [from, to]: [&Target; 2],
        lock_timeout: Duration,
        operator: &dyn Operator,
    ) -> Result<Vec<(Address, Address)>> {
        if self.backends().place(&self.settings()?).await?
            == other.backends().place(&other.settings()?).await?
        {
            return Err(refused(
                "Both stacks have the same state. Leave -to-stack out.".to_owned(),
            ));
        }
        let backends = [self.open_backend().await?, other.open_backend().await?];
        let source = self
            .lock(&backends[0], COMMAND, lock_timeout, operator)
            .await?;
        let result = async {
            let destination = other
                .lock(&backends[1], COMMAND, lock_timeout, operator)
                .await?;
            let side = |stack, backend, locked| Side {
                stack,
                backend,
                locked,
            };
            let sides = [
                side(self, &backends[0], &source),
                side(other, &backends[1], &destination),
            ];
            let result = transfer(&sides, from, to).await;
            other.unlock(destination, operator).await;
            result
        };
        let result = result.await;
        self.unlock(source, operator).await;
        result
    }
}

async fn transfer(
    [source, destination]: &[Side<'_>; 2],
    from: &Target,
    to: &Target,
) -> Result<Vec<(Address, Address)>> {
    let state = source.locked.state();
    let moves = state.moves_out(from, to)?;
    let mut missing = Vec::new();
    for (old, new) in &moves {
        check_same_file([source, destination], old, &state.records[old])?;
        if !has_arrived(state, old, destination.locked.state(), new)? {
            missing.push((new.clone(), Record::clone(&state.records[old])));
        }
    }
    find_secrets([source, destination], to, &mut missing).await?;

    let workspace = source.stack.workspace();
    let hold = Hold {
        reason: workspace
            .redactor
            .scrub("It is moving to another stack. Run the same `state mv` again to finish"),
        who: groundplan_state::who(&workspace.environment),
        since: workspace.clock.now(),
        until: None,
        is_from_rollback: false,
        wanted: BTreeSet::new(),
    };
    let holds = moves.iter().map(|(address, _)| Edit::SetHold {
        address: address.clone(),
        hold: hold.clone(),
    });
    let arrival = destination.entry_to_store(missing)?;
    source
        .stack
        .record_edit(source.locked, COMMAND, vec![commit(holds)])
        .await?;
    destination
        .stack
        .record_edit(destination.locked, COMMAND, vec![arrival])
        .await?;
    let departure = moves.iter().flat_map(|(address, _)| {
        let address = || address.clone();
        [
            Edit::Remove { address: address() },
            Edit::RemoveHold { address: address() },
        ]
    });
    source
        .stack
        .record_edit(source.locked, COMMAND, vec![commit(departure)])
        .await?;
    Ok(moves)
}

/// Fails for a local file whose relative path would name another file from the other stack.
fn check_same_file(sides: [&Side<'_>; 2], address: &Address, record: &Record) -> Result<()> {
    let schema = sides[0].stack.providers().schema_of(address).ok();
    let path = schema.and_then(|it| record.object.spec.get(it.local_path?)?.as_str());
    let [here, there] =
        sides.map(|side| path.map(|it| without_dots(&side.stack.workspace().path(it))));
    if here == there {
        return Ok(());
    }
    Err(refused(format!(
        "The path of {address} names another file from the other stack. Forget it here with \
         `state rm`, and describe it there."
    )))
}

fn commit(edits: impl Iterator<Item = Edit>) -> Entry {
    Entry::Commit {
        operation: None,
        edits: edits.collect(),
    }
}

/// Whether a move that was cut short has stored the record already. It fails if something is in its way.
fn has_arrived(source: &State, old: &Address, destination: &State, new: &Address) -> Result<bool> {
    let record = &source.records[old];
    let hold = source.holds.get(old);
    if hold.is_some_and(|it| !it.wanted.is_empty()) {
        return Err(refused(format!(
            "{old} is held. Release it first, and hold it again afterwards."
        )));
    }
    let name = record.real_name(old);
    let is_same =
        |address: &Address, other: &Record| name.is_some() && other.real_name(address) == name;
    match destination.records.get(new) {
        Some(found) if hold.is_some() && found.real_name(new) == name => Ok(true),
        Some(_) => Err(refused(format!(
            "The other stack has an object at {new} already."
        ))),
        None => match destination
            .records
            .iter()
            .find(|(address, it)| is_same(address, it))
        {
            Some((address, _)) => Err(refused(format!(
                "The other stack has {old} already, as {address}."
            ))),
            None => Ok(false),
        },
    }
}

/// Puts the secrets back into the records, since the other state's digests have another key.
async fn find_secrets(
    sides: [&Side<'_>; 2],
    to: &Target,
    records: &mut [(Address, Record)],
) -> Result<()> {
    let [source, destination] = sides;
    let workspace = source.stack.workspace();
    let mut arrived = source.locked.state().clone();
    arrived.intents.clear();
    arrived.records = records
        .iter()
        .map(|(at, it)| (at.clone(), Arc::new(it.clone())))
        .collect();
    let sealed = Vault::new(arrived.secret_key, &workspace.redactor);
    open_records(&arrived, &Keyring::new(workspace), &sealed)?;
    unseal(records, &sealed);

    // The block is most likely in the other configuration by now, but may still be in this one.
    arrived
        .records
        .extend(destination.locked.state().records.clone());
    for (side, state, targets) in [
        (destination, &arrived, vec![to.clone()]),
        (source, source.locked.state(), Vec::new()),
    ] {
        if first_lacking(records).is_some()
            && let Ok(project) = side.stack.load_for(state).await
        {
            let options = PlanOptions {
                targets,
                workspace: side.backend.workspace_name().to_owned(),
                ..PlanOptions::default()
            };
            unseal(records, &project.inspect(state, &options).await.secrets().0);
        }
    }
    match first_lacking(records) {
        None => Ok(()),
        Some(address) => Err(refused(format!(
            "{address} has a secret that neither the configurations nor the live object give, so \
             the other stack would take it to have changed. Move its block first, and give the \
             variables that it needs."
        ))),
    }
}

fn unseal(records: &mut [(Address, Record)], vault: &Vault) {
    for (_, record) in records {
        record.object = vault.unseal_object(&record.object);
        record.refreshed = record.refreshed.as_ref().map(|it| vault.unseal(it));
    }
}

/// The first record whose spec lacks a secret. What only the live object had, it shows again.
fn first_lacking(records: &[(Address, Record)]) -> Option<&Address> {
    let lacking = records
        .iter()
        .find(|(_, record)| record.object.spec.has_withheld());
    lacking.map(|(address, _)| address)
}

impl Side<'_> {
    /// The entry that stores records with their secrets in clear, under this state's keys.
    fn entry_to_store(&self, records: Vec<(Address, Record)>) -> Result<Entry> {
        let state = self.locked.state();
        let workspace = self.stack.workspace();
        let vault = Vault::new(state.secret_key, &workspace.redactor);
        let keyring = Keyring::new(workspace);
        if records.iter().any(|(_, it)| it.sealed.is_some()) && !keyring.use_key_of(state)? {
            keyring.use_new_key(&self.stack.key_holder(self.backend)?)?;
        }
        let sealer = SealingJournal {
            journal: self.locked,
            keyring: &keyring,
            vault: &vault,
        };
        let mut edits = Vec::new();
        for (address, mut record) in records {
            record.object = vault.seal_object(&record.object);
            record.refreshed = record.refreshed.map(|it| vault.seal(&it));
            // They name blocks of the other configuration. The next apply records the new ones.
            record.depends_on.clear();
            sealer.seal(&address, &mut record)?;
            let record = Arc::new(record);
            edits.push(Edit::Put { address, record });
        }
        Ok(commit(edits.into_iter()))
    }
}

fn refused(detail: String) -> Diagnostics {
    Diagnostic::error(Code::InvalidMove, "Invalid move", detail).into()
}

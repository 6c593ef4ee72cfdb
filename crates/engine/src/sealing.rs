//! Keeps the secrets of plugins' objects, which nothing else could give again.
//!
//! The vault turns them into digests like any others. Their values are encrypted into each record
//! on its way to the journal, and are given back to the vault before a state is used.

use std::sync::Arc;

use async_trait::async_trait;
use groundplan_core::{Address, Code, Diagnostic, Result, Value};
use groundplan_state::{
    Entry, IntentKind, Journal, Keyring, Record, Revision, SealedSecrets, State,
};

use crate::vault::Vault;
use crate::work::Work;

/// Gives the vault every secret that `state` has sealed. It fails unless each record is then whole.
pub(crate) fn open_records(state: &State, keyring: &Keyring, vault: &Vault) -> Result<()> {
    for (address, record) in state.records_and_intended() {
        if let Some(sealed) = &record.sealed {
            let opened = keyring.open_secrets(sealed, &format!("The record of {address}"));
            vault.learn_stored(opened.map_err(|errors| errors.map(with_advice))?);
        }
        if record.plugin.is_some() && secrets_of(record, vault).is_none() {
            let detail = "Its record has the digest of a secret, and not the sealed secret itself. \
                          If the state was edited, undo that with `groundplan state restore`.";
            let error = Diagnostic::error(Code::DamagedState, "A sealed secret is missing", detail);
            return Err(error.about(address).into());
        }
    }
    Ok(())
}

fn with_advice(mut error: Diagnostic) -> Diagnostic {
    error.detail += " Its plugin needs the secrets that are sealed in it. If Groundplan made the \
                     key, that is in ~/.local/state/groundplan/sealing-key.txt, for the user of \
                     the first apply. If it is lost, forget the object with `groundplan state rm` \
                     and import it again.";
    error
}

/// The secrets behind a record's digests. `None` if the vault lacks any.
fn secrets_of(record: &Record, vault: &Vault) -> Option<SealedSecrets> {
    let mut secrets = SealedSecrets::new();
    let is_complete = values_of(record).all(|value| vault.collect_secrets(value, &mut secrets));
    is_complete.then_some(secrets)
}

fn values_of(record: &Record) -> impl Iterator<Item = &Value> {
    let object = &record.object;
    let always = [&object.spec, &object.attributes, &object.hidden];
    always
        .into_iter()
        .chain(&object.watched)
        .chain(&record.refreshed)
}

/// The records that an apply stores as the plan has them.
fn finished_records(work: &Work) -> impl Iterator<Item = &Arc<Record>> {
    let imports = work.imports.iter().map(|(_, record)| record);
    let refreshes = work.refreshes.iter().filter_map(|it| it.record.as_ref());
    let unapplied = work.puts.iter().filter(|put| !put.kind.is_applied());
    imports
        .chain(refreshes)
        .chain(unapplied.map(|put| &put.record))
}

/// The secrets that plugins gave to a plan, and that a saved plan therefore has to carry.
///
/// Those of the configuration are left out, since its apply evaluates that again.
pub(crate) fn secrets_to_save(work: &Work, vault: &Vault) -> SealedSecrets {
    let mut secrets = SealedSecrets::new();
    for put in work.puts.iter().filter(|put| put.record.plugin.is_some()) {
        let mut configured = SealedSecrets::new();
        vault.collect_secrets(&put.record.object.spec, &mut configured);
        let mut planned = secrets_of(&put.record, vault).unwrap_or_default();
        planned.retain(|digest, _| !configured.contains_key(digest));
        secrets.extend(planned);
    }
    for record in finished_records(work).filter(|record| record.plugin.is_some()) {
        secrets.extend(secrets_of(record, vault).unwrap_or_default());
    }
    secrets
}

/// Whether applying `work` to `state` may have to seal anything.
///
/// Any change to a plugin's object may, since only the plugin's answer shows what is secret.
pub(crate) fn needs_key(work: &Work, state: &State, vault: &Vault) -> bool {
    let is_of_plugin = |address: &Address| {
        let record = state.records.get(address);
        record.is_some_and(|record| record.plugin.is_some())
    };
    let mut interrupted = state.intents.values();
    work.puts.iter().any(|put| put.record.plugin.is_some())
        || work.deleted().any(is_of_plugin)
        || interrupted.any(|intent| match &intent.kind {
            IntentKind::Create(record) => record.plugin.is_some(),
            IntentKind::Update | IntentKind::Delete => is_of_plugin(&intent.address),
        })
        || !secrets_to_save(work, vault).is_empty()
}

/// A journal that adds to each record of a plugin its secrets, encrypted.
pub(crate) struct SealingJournal<'a> {
    pub journal: &'a dyn Journal,
    pub keyring: &'a Keyring,
    /// The one that made the records' digests.
    pub vault: &'a Vault,
}

#[async_trait]
impl Journal for SealingJournal<'_> {
    async fn append(&self, mut entries: Vec<Entry>) -> Result<()> {
        for (address, record) in entries.iter_mut().flat_map(Entry::records_mut) {
            if record.plugin.is_some() || record.sealed.is_some() {
                self.seal(address, Arc::make_mut(record))?;
            }
        }
        self.journal.append(entries).await
    }

    async fn keep_revision(&self, revision: Revision) -> Result<()> {
        self.journal.keep_revision(revision).await
    }
}

impl SealingJournal<'_> {
    pub fn seal(&self, address: &Address, record: &mut Record) -> Result<()> {
        record.sealed = None;
        if record.plugin.is_none() {
            return Ok(());
        }
        let Some(secrets) = secrets_of(record, self.vault) else {
            let detail = "Its record was not stored, since it would have lacked a secret that \
                          its plugin needs. Make a new plan.";
            let error = Diagnostic::error(Code::SecretUnavailable, "A secret is missing", detail);
            return Err(error.about(address).into());
        };
        if !secrets.is_empty() {
            record.sealed = Some(Box::new(self.keyring.seal_secrets(&secrets)?));
        }
        Ok(())
    }
}

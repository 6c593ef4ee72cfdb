//! The versions that objects have gone through, for `blame` and `state history ADDRESS`.

use std::collections::{BTreeMap, HashMap};

use groundplan_core::{Address, Code, Diagnostic, Mode, Result, Target, Value};
use groundplan_engine::Providers;
use groundplan_state::{Backend, Record, Run, State};

/// An object as one run left it.
pub struct Version {
    pub run: Run,
    /// `None` if the run deleted or forgot it. Secrets are withheld.
    pub value: Option<Value>,
    /// The runs before this one are no longer kept, so the value may be older.
    pub is_oldest_kept: bool,
}

/// For each object at `target`, the runs that changed it, oldest first.
///
/// An object is followed through its moves, and listed at its last address.
pub async fn of(
    target: &Target,
    backend: &Backend,
    providers: &Providers,
) -> Result<BTreeMap<Address, Vec<Version>>> {
    let current = backend.read().await?.state;
    let named = current
        .records
        .iter()
        .filter(|(address, _)| target.contains(address));
    let by_name: HashMap<_, &Address> = named
        .filter_map(|(address, record)| Some((record.real_name(address)?, address)))
        .collect();

    let mut versions: BTreeMap<Address, Vec<Version>> = BTreeMap::new();
    let mut is_first = true;
    let visit = |run: &Run, state: &State| {
        let mut values = BTreeMap::new();
        for (address, record) in state.records.iter().filter(|(it, _)| it.deposed.is_none()) {
            let today = record
                .real_name(address)
                .and_then(|name| by_name.get(&name));
            let address = today.copied().unwrap_or(address);
            if target.contains(address) {
                values.insert(address.clone(), shown(address, record, providers));
                versions.entry(address.clone()).or_default();
            }
        }
        for (address, versions) in &mut versions {
            let value = values.remove(address);
            if versions.last().and_then(|it| it.value.as_ref()) != value.as_ref() {
                versions.push(Version {
                    run: run.clone(),
                    value,
                    is_oldest_kept: is_first && run.number > 1,
                });
            }
        }
        is_first = false;
    };
    backend.history().replay(&current, visit).await?;

    if versions.is_empty() {
        let detail = format!(
            "No run that is kept had an object at {target}. `groundplan state list` shows what \
             is there."
        );
        return Err(Diagnostic::error(Code::NothingMatches, "No such object", detail).into());
    }
    Ok(versions)
}

/// A manifest is shown by itself, as a plan shows it.
fn shown(address: &Address, record: &Record, providers: &Providers) -> Value {
    let schema = providers.type_schema(Mode::Managed, &address.type_name);
    let name = schema
        .filter(|_| record.plugin.is_none())
        .and_then(|it| it.document);
    let attributes = &record.object.attributes;
    name.and_then(|it| attributes.get(it))
        .unwrap_or(attributes)
        .clone()
}

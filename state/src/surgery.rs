//! The journal entries behind the subcommands of `state` that edit it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use groundplan_core::{
    Address, Code, Diagnostic, Diagnostics, ModulePath, OperationId, Result, Target,
};

use crate::entry::{Edit, Entry, IntentKind};
use crate::record::{Record, Status};
use crate::state::State;

fn commit(edits: Vec<Edit>) -> Entry {
    Entry::Commit {
        operation: None,
        edits,
    }
}

fn close_intent(operation: &OperationId) -> Entry {
    Entry::Commit {
        operation: Some(operation.clone()),
        edits: Vec::new(),
    }
}

impl State {
    /// The addresses that the targets cover, half-made objects included.
    ///
    /// It fails for each target that covers none.
    pub fn matching(&self, targets: &[Target]) -> Result<BTreeSet<Address>> {
        let mut found = BTreeSet::new();
        let mut errors = Diagnostics::new();
        for target in targets {
            let covered: Vec<_> = self.addresses().filter(|it| target.contains(it)).collect();
            if covered.is_empty() {
                errors.push(self.nothing_matches(target));
            }
            found.extend(covered.into_iter().cloned());
        }
        errors.or(found)
    }

    /// The addresses of the records and of the open intents.
    fn addresses(&self) -> impl Iterator<Item = &Address> {
        let unfinished = self.intents.values().map(|intent| &intent.address);
        self.records.keys().chain(unfinished)
    }

    fn nothing_matches(&self, target: &Target) -> Diagnostic {
        let detail = format!(
            "Nothing in the state matches {target}. `groundplan state list` shows what is there."
        );
        let known: Vec<String> = self.addresses().map(Address::to_string).collect();
        Diagnostic::error(Code::NothingMatches, "No such object", detail)
            .suggesting(&target.to_string(), known.iter().map(String::as_str))
    }

    /// The entries that drop the records and open intents at these addresses.
    pub fn entries_to_forget(&self, addresses: &BTreeSet<Address>) -> Vec<Entry> {
        let mut entries = Vec::new();
        for intent in self.intents.values() {
            if addresses.contains(&intent.address) {
                entries.push(close_intent(&intent.operation));
            }
        }
        let held = addresses.iter().filter(|it| self.holds.contains_key(it));
        let releases = held.cloned().map(|address| Edit::RemoveHold { address });
        let addresses = addresses.iter().cloned();
        let removals = addresses.map(|address| Edit::Remove { address });
        entries.push(commit(removals.chain(releases).collect()));
        entries
    }

    /// The entries that give the record at `address` another status.
    pub fn entries_to_set_status(&self, address: &Address, status: Status) -> Vec<Entry> {
        let address = address.clone();
        vec![commit(vec![Edit::SetStatus { address, status }])]
    }

    /// The entries that close the open creates at `address`, whose object the user found absent.
    pub fn entries_to_abandon_create(&self, address: &Address) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for intent in self.intents.values() {
            if intent.address == *address && matches!(intent.kind, IntentKind::Create(_)) {
                entries.push(close_intent(&intent.operation));
            }
        }
        if entries.is_empty() {
            let detail = format!(
                "No create of {address} was cut short. To forget an object, use `groundplan state \
                 rm`."
            );
            let error = Diagnostic::error(Code::NothingMatches, "Nothing to settle", detail);
            return Err(error.into());
        }
        Ok(entries)
    }

    /// The objects of the plugin `from`, and the entry that gives them to the plugin `to`.
    pub fn entry_to_replace_plugin(&self, from: &str, to: &str) -> Result<(Vec<Address>, Entry)> {
        let mut addresses = Vec::new();
        let mut edits = Vec::new();
        for (address, record) in &self.records {
            if record.is_served_by(Some(from)) {
                addresses.push(address.clone());
                edits.push(Edit::Put {
                    address: address.clone(),
                    record: Arc::new(Record {
                        plugin: Some(to.into()),
                        ..Record::clone(record)
                    }),
                });
            }
        }
        if edits.is_empty() {
            let known = self.records.values().filter_map(|it| it.plugin.as_deref());
            let detail = format!("No object in the state belongs to the plugin {from}.");
            let error = Diagnostic::error(Code::NothingMatches, "No such plugin", detail);
            return Err(error.suggesting(from, known).into());
        }
        Ok((addresses, commit(edits)))
    }

    /// The old and new address of each object that `from` covers.
    pub fn moves(&self, from: &Target, to: &Target) -> Result<Vec<(Address, Address)>> {
        let refuse = |reason: &str| -> Diagnostics {
            let detail = format!("Cannot move {from} to {to}: {reason}.");
            Diagnostic::error(Code::InvalidMove, "Invalid move", detail).into()
        };
        let sources = self.matching(std::slice::from_ref(from))?;
        let unfinished = BTreeSet::from_iter(self.intents.values().map(|intent| &intent.address));
        let mut moves = Vec::new();
        let mut taken = BTreeSet::new();
        for old in sources {
            let new = new_address(&old, from, to).map_err(refuse)?;
            for address in [&old, &new] {
                if unfinished.contains(address) {
                    return Err(refuse(&format!(
                        "a change to {address} was cut short, and an apply must finish it first"
                    )));
                }
            }
            if self.records.contains_key(&new) || !taken.insert(new.clone()) {
                return Err(refuse(&format!("there would be two objects at {new}")));
            }
            moves.push((old, new));
        }
        Ok(moves)
    }

    /// Like [`State::moves`], for objects that go to another state.
    pub fn moves_out(&self, from: &Target, to: &Target) -> Result<Vec<(Address, Address)>> {
        let refuse = |reason: &str| -> Diagnostics {
            let detail = format!("Cannot move {from} to {to}: {reason}.");
            Diagnostic::error(Code::InvalidMove, "Invalid move", detail).into()
        };
        let mut moves = Vec::new();
        for old in self.matching(std::slice::from_ref(from))? {
            if self.intents.values().any(|intent| intent.address == old) {
                return Err(refuse(&format!(
                    "a change to {old} was cut short, and an apply must finish it first"
                )));
            }
            moves.push((old.clone(), new_address(&old, from, to).map_err(refuse)?));
        }
        Ok(moves)
    }

    /// The entries that make these moves.
    ///
    /// They also point the recorded dependencies at the new blocks, so that deletion keeps its
    /// order.
    pub fn entries_to_move(&self, moves: &[(Address, Address)]) -> Vec<Entry> {
        let successors = self.blocks_after(moves);
        let mut edits = Vec::new();
        for (address, record) in &self.records {
            let is_affected = |block| successors.contains_key(block);
            if !record.depends_on.iter().any(is_affected) {
                continue;
            }
            let mut depends_on = BTreeSet::new();
            for block in &record.depends_on {
                if let Some(blocks) = successors.get(block) {
                    depends_on.extend(blocks);
                } else {
                    depends_on.insert(block);
                }
            }
            let record = Arc::new(Record {
                depends_on: depends_on.into_iter().cloned().collect(),
                ..Record::clone(record)
            });
            edits.push(Edit::Put {
                address: address.clone(),
                record,
            });
        }
        edits.push(Edit::Move {
            moves: moves.to_vec(),
        });
        vec![commit(edits)]
    }

    /// For each block that loses an object, the blocks that its objects are in afterwards.
    fn blocks_after(&self, moves: &[(Address, Address)]) -> BTreeMap<Address, BTreeSet<Address>> {
        let mut successors: BTreeMap<Address, BTreeSet<Address>> = BTreeMap::new();
        for (old, new) in moves {
            let blocks = successors.entry(old.block()).or_default();
            blocks.insert(new.block());
        }
        let leaving = BTreeSet::from_iter(moves.iter().map(|(old, _)| old));
        for staying in self.records.keys().filter(|it| !leaving.contains(it)) {
            if let Some(blocks) = successors.get_mut(&staying.block()) {
                blocks.insert(staying.block());
            }
        }
        successors
    }

    /// The entries that give this state the content of `other`.
    ///
    /// Its history stays, and so does the list of the plans that it has applied.
    pub fn entries_to_become(&self, other: &State) -> Vec<Entry> {
        let mut entries = Vec::new();
        if self.lineage != other.lineage || self.secret_key != other.secret_key {
            entries.push(Entry::Adopted {
                lineage: other.lineage.clone(),
                secret_key: other.secret_key,
            });
        }
        entries.extend(removed(&self.intents, &other.intents).map(|id| close_intent(&id)));
        entries.extend(other.intents.values().cloned().map(Entry::Intent));

        let mut edits = Vec::new();
        for address in removed(&self.records, &other.records) {
            edits.push(Edit::Remove { address });
        }
        for (address, record) in changed(&self.records, &other.records) {
            edits.push(Edit::Put { address, record });
        }
        for name in removed(&self.outputs, &other.outputs) {
            edits.push(Edit::RemoveOutput { name });
        }
        for (name, output) in changed(&self.outputs, &other.outputs) {
            edits.push(Edit::SetOutput { name, output });
        }
        for address in removed(&self.holds, &other.holds) {
            edits.push(Edit::RemoveHold { address });
        }
        for (address, hold) in changed(&self.holds, &other.holds) {
            edits.push(Edit::SetHold { address, hold });
        }
        if !edits.is_empty() {
            entries.push(commit(edits));
        }
        entries
    }
}

/// The keys that only `before` has.
fn removed<K: Ord + Clone, V>(
    before: &BTreeMap<K, V>,
    after: &BTreeMap<K, V>,
) -> impl Iterator<Item = K> {
    before
        .keys()
        .filter(|key| !after.contains_key(key))
        .cloned()
}

/// The entries of `after` that are new or differ.
fn changed<K: Ord + Clone, V: PartialEq + Clone>(
    before: &BTreeMap<K, V>,
    after: &BTreeMap<K, V>,
) -> impl Iterator<Item = (K, V)> {
    after
        .iter()
        .filter(|(key, value)| before.get(key) != Some(value))
        .map(|(key, value)| (key.clone(), value.clone()))
}

/// Where the move of `from` to `to` takes an address that `from` covers. The error is a clause.
fn new_address(address: &Address, from: &Target, to: &Target) -> Result<Address, &'static str> {
    match (from, to) {
        (Target::Module(from), Target::Module(to)) => {
            let (outer, inner) = address.module.0.split_at(from.0.len());
            let mut steps = to.0.to_vec();
            if let (Some(own), Some(named), Some(new)) =
                (outer.last(), from.0.last(), steps.last_mut())
            {
                new.key = new_key(&own.key, &named.key, &new.key)?;
            }
            steps.extend_from_slice(inner);
            Ok(Address {
                module: ModulePath(steps.into()),
                ..address.clone()
            })
        }
        (Target::Module(_), Target::Resource(_)) => Err("a module can only move to a module"),
        (Target::Resource(_), Target::Module(to)) => Ok(Address {
            module: to.clone(),
            ..address.clone()
        }),
        (Target::Resource(from), Target::Resource(to)) => {
            if (from.mode, &from.type_name) != (to.mode, &to.type_name) {
                return Err("their types differ");
            }
            if from.object.is_none() && to.object.is_some() {
                return Err("only one object can move to an object's address");
            }
            let key = new_key(&address.key, &from.key, &to.key)?;
            let object = to.object.clone().or(address.object.clone());
            Ok(Address {
                key,
                object,
                deposed: address.deposed.clone(),
                ..to.clone()
            })
        }
    }
}

/// An instance's key after a move. `own` is its key, and `named` and `new` are those of the
/// source and the destination. It keeps its own when the source stands for all instances.
fn new_key<K: Clone>(
    own: &Option<K>,
    named: &Option<K>,
    new: &Option<K>,
) -> Result<Option<K>, &'static str> {
    match (own, named, new) {
        (Some(_), None, Some(_)) => {
            Err("the source stands for all its instances, so name one of them")
        }
        (Some(_), None, None) => Ok(own.clone()),
        _ => Ok(new.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state_of(addresses: &[&str]) -> State {
        let mut state = State::blank();
        for text in addresses {
            state.records.insert(text.parse().unwrap(), Arc::default());
        }
        state
    }

    fn after_move(mut state: State, from: &str, to: &str) -> Result<State, String> {
        let moves = state
            .moves(&from.parse()?, &to.parse()?)
            .map_err(|error| error.unmasked_text())?;
        state.advance(&state.entries_to_move(&moves));
        Ok(state)
    }

    #[test]
    fn moves_follow_terraforms_rules() {
        type Addresses = &'static [&'static str];
        let cases: [(Addresses, _, _, Result<Addresses, &str>); 11] = [
            (
                &["t.a[0]", "t.a[1]"],
                "t.a",
                "t.b",
                Ok(&["t.b[0]", "t.b[1]"]),
            ),
            (&["t.a"], "t.a", "t.a[0]", Ok(&["t.a[0]"])),
            (
                &["t.a[0]", "t.a[1]"],
                "t.a[1]",
                "module.m.t.b",
                Ok(&["t.a[0]", "module.m.t.b"]),
            ),
            (&["t.a"], "t.a", "module.m", Ok(&["module.m.t.a"])),
            (
                &[r#"t.a.object["k"]"#],
                "t.a",
                "t.b",
                Ok(&[r#"t.b.object["k"]"#]),
            ),
            (
                &["module.m[0].module.n.t.a"],
                "module.m",
                "module.o",
                Ok(&["module.o[0].module.n.t.a"]),
            ),
            (
                &["module.m.t.a"],
                "module.m",
                r#"module.m["x"]"#,
                Ok(&[r#"module.m["x"].t.a"#]),
            ),
            (&["t.a", "t.b"], "t.a", "t.b", Err("two objects at t.b")),
            (&["t.a[0]"], "t.a", "t.b[0]", Err("name one of them")),
            (&["t.a"], "t.a", "u.a", Err("types differ")),
            (
                &["t.apple"],
                "t.appel",
                "t.b",
                Err("Did you mean \"t.apple\"?"),
            ),
        ];
        for (before, from, to, expected) in cases {
            match (after_move(state_of(before), from, to), expected) {
                (Ok(state), Ok(after)) => assert_eq!(state.records, state_of(after).records),
                (Err(error), Err(expected)) => assert!(error.contains(expected), "{error}"),
                (outcome, _) => panic!("{from} to {to}: {:?}", outcome.map(|state| state.records)),
            }
        }
    }

    #[test]
    fn dependencies_follow_a_move() {
        let mut state = state_of(&["t.a[0]", "t.a[1]"]);
        let user = "t.user".parse::<Address>().unwrap();
        let depends_on = vec!["t.a".parse().unwrap()];
        state.records.insert(
            user.clone(),
            Arc::new(Record {
                depends_on,
                ..Record::default()
            }),
        );
        let state = after_move(state, "t.a[0]", "t.b[0]").unwrap();
        assert_eq!(
            format!("{:?}", state.records[&user].depends_on),
            "[t.a, t.b]"
        );
        let state = after_move(state, "t.a", "t.b").unwrap();
        assert_eq!(format!("{:?}", state.records[&user].depends_on), "[t.b]");
    }
}

//! The three-way merge of the last manifest, the new one and the live object.
//!
//! Server-side apply removes only what its own manager alone has set. So this works out what else
//! has to go: fields that left the manifest but have another owner, fields added by hand, and
//! leftovers that contradict the new manifest. If there are any, the update starts with a patch to
//! the merged object.

mod exclusive;
mod part;

use std::collections::BTreeSet;

use groundplan_core::{Path, Step, Value};

use self::exclusive::{is_displaced, is_renumbered_port};
use self::part::Part;
use super::accents::spelled_as_live;
use super::drift::{left_to_controllers, project};
use super::equivalence::{FieldContext, Verdict, is_free_form};
use super::outgoing::outgoing;
use super::owners::Ownership;
use crate::manifest::spec::Spec;
use crate::object::fields::Cursor;
use crate::object::pairing::ItemIndex;
use crate::tree::{Tree, is_empty_collection};

/// One field in which the live object has to change.
#[derive(Debug)]
pub struct Change {
    pub path: Path,
    /// The write probably leaves the stored value as it is.
    pub is_probably_same: bool,
    /// A controller that owns the field now.
    pub controller: Option<String>,
}

/// What a merge found, and what to send for it.
#[derive(Default)]
pub struct Merged {
    /// What server-side apply is sent.
    pub sent: Value,
    /// The live object with the changes made, before the server fills in defaults.
    pub object: Value,
    pub changes: Vec<Change>,
    /// One of the changes removes a field or a list item.
    pub removes: bool,
    /// Server-side apply alone would not produce `object`, so a merge patch has to come first.
    pub needs_patch: bool,
    /// In an import: the list items and map entries that people added and the manifest lacks. They
    /// are left in place.
    pub leftovers: Vec<Path>,
}

/// What was recorded at the last write.
pub struct LastApplied<'a> {
    /// Absent for an import.
    pub manifest: Option<&'a Value>,
    /// In an import: the manifest that another tool applied last. The object may have drifted from
    /// it.
    pub inherited: Option<&'a Value>,
    /// The watched values after that write.
    pub watched: &'a Value,
}

/// Works out what has to change for `live` to match the manifest of `spec`.
pub fn merge(live: &Value, spec: &Spec, earlier: &LastApplied, ownership: &Ownership) -> Merged {
    let left_to_controllers = left_to_controllers(spec);
    let ignored = Cursor::new(spec.ignored.iter().chain(&left_to_controllers));
    let mut sent = outgoing(&spec.manifest, live, ownership, &ignored);
    if spec.is_from_block() {
        sent = spelled_as_live(&sent, live);
    }
    let built_in = spec
        .reference
        .as_ref()
        .is_some_and(|reference| reference.kind.is_built_in());
    let root = Part {
        live: Some(live),
        sent: Some(&sent),
        old: earlier.manifest.or(earlier.inherited),
        recorded: Some(earlier.watched),
        owners: ownership.root(),
        place: FieldContext {
            parent: "",
            name: "",
            built_in,
        },
        ignored,
        unwatched: Cursor::new(spec.ignored.iter().chain(&spec.computed)),
    };
    let is_import = earlier.manifest.is_none();
    let mut merger = Merger {
        ownership,
        is_import,
        path: Path::default(),
        merged: Merged::default(),
    };
    let object = merger.part(&root).unwrap_or_default();
    // Server-side apply removes what left the manifest by its path in the old version, where it
    // may be only a part of a field that stays.
    let is_converted = root
        .old
        .is_some_and(|old| old.get("apiVersion") != live.get("apiVersion"));
    merger.merged.needs_patch |= !is_import && is_converted && merger.merged.removes;
    Merged {
        object,
        sent: sent.clone(),
        ..merger.merged
    }
}

/// Walks an object, and collects the changes. Each step returns the merged value at its place, or
/// `None` if there is to be none.
struct Merger<'a> {
    ownership: &'a Ownership,
    is_import: bool,
    path: Path,
    merged: Merged,
}

impl Merger<'_> {
    /// Does `work` one step further down the path.
    fn below(
        &mut self,
        step: Step,
        work: impl FnOnce(&mut Self) -> Option<Value>,
    ) -> Option<Value> {
        self.path.0.push(step);
        let value = work(self);
        self.path.0.pop();
        value
    }

    /// Records a change at the current path, unless the verdict is that there is none.
    fn add_change(&mut self, part: &Part, verdict: Verdict) {
        let (below, is_probably_same) = match verdict {
            Verdict::Same => return,
            Verdict::ProbablySame => (Path::default(), true),
            Verdict::Differs(below) => (below, false),
        };
        let controller = self
            .ownership
            .controller_in(part.owners.within())
            .map(str::to_owned);
        self.merged.changes.push(Change {
            path: Path([&self.path.0[..], &below.0].concat()),
            is_probably_same,
            controller,
        });
    }

    /// Records that the live value goes. That takes a patch unless the manifest's manager is its
    /// only owner.
    fn remove(&mut self, part: &Part) -> Option<Value> {
        let is_default = part.live.is_some_and(|live| part.place.is_default(live));
        let verdict = if is_default {
            Verdict::ProbablySame
        } else {
            Verdict::Differs(Path::default())
        };
        self.add_change(part, verdict);
        let owners = part.owners.within();
        self.merged.removes = true;
        self.merged.needs_patch |= owners == 0 || owners & !self.ownership.ours != 0;
        None
    }

    /// Merges a value of any shape.
    fn part(&mut self, part: &Part) -> Option<Value> {
        if part.ignored.is_here() {
            return part.live.cloned();
        }
        let Some(live) = part.live else {
            return self.replace(part);
        };
        let Some(sent) = part.sent else {
            return self.unlisted(part, live);
        };
        let is_map =
            live.as_fields().is_some() && sent.as_fields().is_some() && !part.owners.is_atomic();
        let merged = match part.owners.keys(live).filter(|_| sent.as_items().is_some()) {
            Some(keys) => self.list(part, &keys),
            None if is_map => self.object(part),
            None => return self.replace(part),
        };
        // Server-side apply leaves a null where it removes the last entry. That can mean something
        // else than the empty collection that the manifest asks for.
        self.merged.needs_patch |= is_empty_collection(&merged) && !is_empty_collection(live);
        Some(merged)
    }

    /// Merges a value that is replaced whole.
    fn replace(&mut self, part: &Part) -> Option<Value> {
        if part.sent != part.live && (self.is_import || !part.is_settled()) {
            match part.place.compare(part.sent, part.live, part.old) {
                Verdict::ProbablySame if self.was_only_filled_in(part) => {}
                verdict => self.add_change(part, verdict),
            }
        }
        // Server-side apply merges a null into a collection that others own, and so keeps that.
        let has_entries = |live: &Value| live.children().next().is_some();
        self.merged.needs_patch |=
            part.sent.is_some_and(Value::is_null) && part.live.is_some_and(has_entries);
        part.sent.cloned()
    }

    /// Whether an unchanged value has merely gained fields, as from a newer CRD's defaults or from
    /// an operator. A person's edit does not count, since it would have made the person an owner.
    fn was_only_filled_in(&self, part: &Part) -> bool {
        let trusted = if part.place.built_in {
            self.ownership.ours
        } else {
            !self.ownership.by_hand
        };
        let owners = part.owners.within();
        !self.is_import && part.is_as_last_sent() && owners != 0 && owners & !trusted == 0
    }

    /// Lists a value that an import leaves in place. Other tools also own the server's defaults, so
    /// only list items and map entries are listed, which cannot be defaults.
    fn note_leftover(&mut self, part: &Part, live: &Value) {
        let is_collection = is_free_form(part.place.name) || part.owners.keys(live).is_some();
        if self.is_at_list_item() || is_collection || is_free_form(part.place.parent) {
            self.merged.leftovers.push(self.path.clone());
        }
    }

    /// Merges a live value that the manifest does not set.
    ///
    /// It goes if it has left the manifest, or if a person has added it since the last write. What
    /// controllers set stays, and so does what people had set before an import.
    fn unlisted(&mut self, part: &Part, live: &Value) -> Option<Value> {
        let by_hand = self.ownership.by_hand;
        let set_by_hand = project(live, None, part.owners, by_hand, &part.unwatched);
        let has_left_manifest =
            part.old.is_some() || part.owners.within() & self.ownership.ours != 0;
        let is_edited = set_by_hand.is_some() && set_by_hand.as_ref() != part.recorded;
        if !has_left_manifest && !is_edited {
            if self.is_import && set_by_hand.is_some() {
                self.note_leftover(part, live);
            }
            return Some(live.clone());
        }

        let must_go = has_left_manifest || part.recorded.is_none();
        let keys = part.owners.keys(live);
        let is_map = live.as_fields().is_some() && !part.owners.is_atomic();
        if keys.is_none() && !is_map {
            return if must_go {
                self.remove(part)
            } else {
                self.restore(part)
            };
        }
        let goes_whole = if self.is_at_list_item() {
            has_left_manifest || part.owners.here() & by_hand != 0
        } else {
            !self.is_shared(part)
        };
        if must_go && is_map && goes_whole {
            return self.remove(part);
        }

        let rest = match keys {
            Some(keys) => self.list(part, &keys),
            None => self.object(part),
        };
        if !must_go || !is_empty_collection(&rest) {
            Some(rest)
        } else if is_empty_collection(live) {
            self.remove(part)
        } else {
            // Each of its entries has been recorded as a change already.
            None
        }
    }

    fn is_at_list_item(&self) -> bool {
        matches!(self.path.0.last(), Some(Step::Index(_)))
    }

    /// Whether a map may hold entries that have to stay, so that it cannot be removed whole.
    fn is_shared(&self, part: &Part) -> bool {
        let is_top_level = self.path.0.len() == 1;
        let other_owners = part.owners.within() & self.ownership.others();
        is_top_level
            || is_free_form(part.place.name)
            || part.place.name == "metadata"
            || !part.unwatched.is_exhausted()
            || other_owners & !part.authors() != 0
    }

    /// Puts back the recorded value of a field that the manifest does not set, but that someone has
    /// edited by hand since the import.
    fn restore(&mut self, part: &Part) -> Option<Value> {
        let Some(recorded) = part.recorded.filter(|recorded| !recorded.has_withheld()) else {
            return part.live.cloned();
        };
        self.add_change(part, Verdict::Differs(Path::default()));
        self.merged.needs_patch = true;
        Some(recorded.clone())
    }

    fn object(&mut self, part: &Part) -> Value {
        let sides = [part.live, part.sent]
            .into_iter()
            .flatten()
            .filter_map(Value::as_fields);
        let keys: BTreeSet<_> = sides.flat_map(|fields| fields.keys()).collect();
        let mut fields = Vec::new();
        for key in keys {
            let field = part.field(key);
            let must_go =
                field.sent.is_none() && !field.ignored.is_here() && is_displaced(part, key);
            let merged = self.below(Step::Key(key.clone()), |merger| {
                if must_go {
                    merger.remove(&field)
                } else {
                    merger.part(&field)
                }
            });
            if let Some(value) = merged {
                fields.push((key.clone(), value));
            }
        }
        Value::object(fields)
    }

    /// Merges a list whose items have `keys`. The manifest's items fill the places of their live
    /// counterparts, in the manifest's order. Other live items stay where they are.
    fn list(&mut self, part: &Part, keys: &[String]) -> Value {
        let live = part.live.map_or(&[][..], |list| list.items(""));
        let sent = part.sent.map_or(&[][..], |list| list.items(""));
        let sent_index = ItemIndex::new(part.sent, keys);
        let old = ItemIndex::new(part.old, keys);
        let recorded = ItemIndex::new(part.recorded, keys);
        let item = |position: usize, named_by, live, sent| Part {
            live,
            sent,
            old: old.find(named_by),
            recorded: recorded.find(named_by),
            owners: part.owners.item(named_by, keys),
            place: part.place,
            ignored: part.ignored.descend(&position.into(), named_by),
            unwatched: part.unwatched.descend(&position.into(), named_by),
        };
        // For each item of the manifest, the live item with its key.
        let mut counterparts = vec![None; sent.len()];
        // The manifest's positions of those items, in their live order.
        let mut order = Vec::new();
        // The merged list, with `None` in each place that an item of the manifest is to fill.
        let mut slots = Vec::new();
        for (position, each) in live.iter().enumerate() {
            let unlisted = || item(position, each, Some(each), None);
            match sent_index.position(each) {
                Some(found) if counterparts[found].is_none() => {
                    counterparts[found] = Some(each);
                    order.push(found);
                    slots.push(None);
                }
                found if found.is_some() || is_renumbered_port(part.place, each, sent) => {
                    self.below(position.into(), |merger| merger.remove(&unlisted()));
                }
                _ => {
                    let kept = self.below(position.into(), |merger| merger.part(&unlisted()));
                    if kept.is_some() {
                        slots.push(kept);
                    }
                }
            }
        }
        if !order.is_sorted() && (self.is_import || !part.server_chose_order(&sent_index, &order)) {
            self.add_change(part, Verdict::Differs(Path::default()));
        }

        let mut listed = Vec::new();
        for (position, (each, live)) in sent.iter().zip(counterparts).enumerate() {
            let item = item(position, live.unwrap_or(each), live, Some(each));
            listed.extend(self.below(position.into(), |merger| merger.part(&item)));
        }
        let mut listed = listed.into_iter();
        let placed: Vec<Value> = slots
            .into_iter()
            .filter_map(|slot| slot.or_else(|| listed.next()))
            .collect();
        Value::tuple(placed.into_iter().chain(listed))
    }
}

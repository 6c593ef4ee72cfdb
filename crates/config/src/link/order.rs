//! Sorts the items so that each follows all that it needs.
//!
//! Nothing here recurses, since chains of references can be very long.

use std::collections::HashMap;

use groundplan_core::Code;

use crate::config::{Config, Definition, Item, ItemKind};
use crate::findings::Findings;
use crate::ids::{ItemId, PerItem};
use crate::limits;
use crate::reference::Symbol;

/// How many steps of a cycle are named before the rest is left out.
const SHOWN_STEPS: usize = 40;

/// Makes whatever uses a variable wait for that variable's validations.
///
/// An item that some validation needs is left as it is, since waiting could close a cycle.
pub fn wait_for_validations(config: &mut Config) {
    let mut validation_of = HashMap::new();
    for (id, item) in config.items.enumerated() {
        if let Definition::Validation(variable) = &item.definition {
            let symbol = Symbol::Variable(variable.name.clone());
            validation_of.insert(config.nodes[item.node].symbols[&symbol], id);
        }
    }

    let mut is_needed = config.items.filled(false);
    let mut pending: Vec<ItemId> = validation_of.values().copied().collect();
    while let Some(id) = pending.pop() {
        if !is_needed[id] {
            is_needed[id] = true;
            pending.extend(&config.items[id].uses);
            pending.extend(&config.items[id].after);
        }
    }

    for id in config.items.ids().filter(|id| !is_needed[*id]) {
        let uses = &mut config.items[id].uses;
        let validations: Vec<ItemId> = uses
            .iter()
            .filter_map(|used| validation_of.get(used).copied())
            .collect();
        uses.extend(validations);
    }
}

/// Sorts the items, and reports cycles.
pub fn sort(config: &mut Config, findings: &mut Findings) {
    let mut search = DepthFirstSearch {
        items: &config.items,
        marks: config.items.filled(Mark::New),
        sorted: Vec::new(),
        cycles: 0,
    };
    for start in config.items.ids() {
        search.visit(start, findings);
    }
    let sorted = search.sorted;
    renumber(config, &sorted);
}

/// Puts the items in the order of `sorted`, and changes every id to match.
fn renumber(config: &mut Config, sorted: &[ItemId]) {
    let mut new_ids: PerItem<ItemId> = config.items.ids().collect();
    for (new, old) in config.items.ids().zip(sorted) {
        new_ids[*old] = new;
    }
    let mut unsorted: PerItem<Option<Item>> = std::mem::take(&mut config.items)
        .into_iter()
        .map(Some)
        .collect();
    config.items = sorted
        .iter()
        .filter_map(|old| unsorted[*old].take())
        .collect();

    for item in config.items.iter_mut() {
        for edges in [&mut item.uses, &mut item.after] {
            for id in edges.iter_mut() {
                *id = new_ids[*id];
            }
            edges.sort_unstable();
            edges.dedup();
        }
        if let ItemKind::Resource(resource) = &mut item.kind {
            for id in resource.providers.items_mut() {
                *id = new_ids[*id];
            }
        }
    }
    for node in config.nodes.iter_mut() {
        for id in node.symbols.values_mut() {
            *id = new_ids[*id];
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    New,
    /// On the current path, at this depth.
    Open(usize),
    Done,
}

struct DepthFirstSearch<'a> {
    items: &'a PerItem<Item>,
    marks: PerItem<Mark>,
    sorted: Vec<ItemId>,
    cycles: usize,
}

/// An item on the current path of the search.
struct Visit {
    id: ItemId,
    /// How many of its edges have been followed.
    followed: usize,
}

impl DepthFirstSearch<'_> {
    fn visit(&mut self, start: ItemId, findings: &mut Findings) {
        if self.marks[start] != Mark::New {
            return;
        }
        let mut path = Vec::new();
        self.enter(start, &mut path);
        // How many items at the start of the path lead to a cycle that was reported. A cycle
        // through any of them is skipped, since items that refer to one another form many cycles
        // and one says enough.
        let mut reported = 0;
        while let Some(visit) = path.last_mut() {
            let Some(next) = self.next_edge(visit) else {
                self.marks[visit.id] = Mark::Done;
                self.sorted.push(visit.id);
                path.pop();
                reported = reported.min(path.len());
                continue;
            };
            match self.marks[next] {
                Mark::New => self.enter(next, &mut path),
                Mark::Open(depth) if depth >= reported => {
                    reported = path.len();
                    self.report(&path[depth..], findings);
                }
                Mark::Open(_) | Mark::Done => {}
            }
        }
    }

    fn enter(&mut self, id: ItemId, path: &mut Vec<Visit>) {
        self.marks[id] = Mark::Open(path.len());
        path.push(Visit { id, followed: 0 });
    }

    fn next_edge(&self, visit: &mut Visit) -> Option<ItemId> {
        let Item { uses, after, .. } = &self.items[visit.id];
        let position = visit.followed;
        visit.followed += 1;
        let next = uses
            .get(position)
            .or_else(|| after.get(position - uses.len()));
        next.copied()
    }

    fn report(&mut self, cycle: &[Visit], findings: &mut Findings) {
        self.cycles += 1;
        if self.cycles > limits::ERRORS_IN_A_BLOCK {
            return;
        }
        let Item { name, span, .. } = &self.items[cycle[0].id];
        if cycle.len() == 1 {
            let detail = format!("{name} cannot refer to itself.");
            return findings.error(span, Code::Cycle, "Self-referential block", detail);
        }
        let mut steps = String::new();
        for visit in cycle.iter().take(SHOWN_STEPS) {
            let item = &self.items[visit.id];
            steps += &format!("  {} ({}) needs\n", item.name, item.span.location());
        }
        if cycle.len() > SHOWN_STEPS {
            let hidden = cycle.len() - SHOWN_STEPS;
            steps += &format!("  {hidden} more, the last of which needs\n");
        }
        let detail = format!(
            "None of these can come first:\n{steps}  {name}\nRemove one of the references."
        );
        findings.error(span, Code::Cycle, "Cycle", detail);
    }
}

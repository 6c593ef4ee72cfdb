//! Which part of the configuration and of state is in a plan.
//!
//! `-target` and `-exclude` decide that at the start, and `-skip-unreachable` as objects are read.

use std::collections::{BTreeMap, HashSet};

use groundplan_config::{ItemId, ItemKind, PerItem};
use groundplan_core::{Address, Identity, ProviderAddress, Target, Token};
use groundplan_model::PlanMode;
use groundplan_state::{Record, State};

use super::options::PlanOptions;
use crate::project::Project;
use crate::recovery::provider_of;
use crate::relations::{container_providers, required_tokens};

/// The items and the objects that are in a plan.
pub(super) struct Selection<'a> {
    options: &'a PlanOptions,
    /// For each item, whether it is evaluated.
    items: PerItem<bool>,
    /// The blocks and objects that count as named by `-target` or `-exclude`, because of how they
    /// are related to those that really are.
    implied: HashSet<Address>,
    /// Objects that turned out to be unreachable. What depends on them stays in.
    skipped: HashSet<Address>,
    /// Objects and instances that are held, or that a rollback cannot return.
    left_alone: HashSet<Address>,
}

impl<'a> Selection<'a> {
    pub fn new(project: &Project, state: &State, options: &'a PlanOptions) -> Self {
        let mut selection = Self {
            options,
            items: project.config.items.filled(true),
            implied: HashSet::new(),
            skipped: HashSet::new(),
            left_alone: HashSet::new(),
        };
        if options.mode == PlanMode::Destroy {
            selection.implied = implied_by_destroy(state, options);
        }
        if !options.targets.is_empty() {
            selection.select_targets(project, state);
        } else if !options.excludes.is_empty() && options.mode != PlanMode::Destroy {
            selection.drop_excluded(project);
        }
        selection
    }

    /// The same selection with only the chosen items, and what they come after.
    pub fn only_items(self, project: &Project, is_chosen: impl Fn(&ItemKind) -> bool) -> Self {
        let mut items = project.config.items.map(|item| is_chosen(&item.kind));
        project.spread_to_predecessors(&mut items);
        Self { items, ..self }
    }

    pub fn has_item(&self, item: ItemId) -> bool {
        self.items[item]
    }

    /// Whether the object, instance or block at `address` is in.
    pub fn has(&self, address: &Address) -> bool {
        if self.is_skipped(address) || self.is_left_alone(address) {
            return false;
        }
        let is_named_by = |targets: &[Target]| {
            targets.iter().any(|target| target.contains(address))
                || self.implied.contains(&address.block())
                || self.implied.contains(address)
        };
        if !self.options.targets.is_empty() {
            return is_named_by(&self.options.targets);
        }
        self.options.excludes.is_empty() || !is_named_by(&self.options.excludes)
    }

    /// Whether `-exclude` itself names the object at `address`.
    pub fn is_excluded(&self, address: &Address) -> bool {
        let mut excludes = self.options.excludes.iter();
        excludes.any(|target| target.contains(address))
    }

    /// Whether any object of an instance may be in.
    pub fn touches(&self, instance: &Address) -> bool {
        let names_its_object = |target: &Target| match target {
            Target::Resource(object) => object.instance() == *instance,
            Target::Module(_) => false,
        };
        self.has(instance) || self.options.targets.iter().any(names_its_object)
    }

    /// Leaves out an object that cannot be reached.
    pub fn skip(&mut self, address: &Address) {
        self.skipped.insert(address.clone());
    }

    pub fn is_skipped(&self, address: &Address) -> bool {
        self.skipped.contains(address)
    }

    /// Leaves out an object or an instance without making the plan a partial one.
    pub fn leave_alone(&mut self, address: &Address) {
        self.left_alone.insert(address.clone());
    }

    pub fn is_left_alone(&self, address: &Address) -> bool {
        !self.left_alone.is_empty()
            && (self.left_alone.contains(address) || self.left_alone.contains(&address.instance()))
    }

    /// Whether anything is left out, on request or as unreachable.
    pub fn is_partial(&self) -> bool {
        self.options.is_partial() || !self.skipped.is_empty()
    }

    fn select_targets(&mut self, project: &Project, state: &State) {
        let providers = self.providers_of_selected(state);
        self.items = self.items.filled(false);
        for (item, address) in project.provider_blocks() {
            self.items[item] = providers.contains(&address);
        }
        for (item, resource) in project.resources() {
            self.items[item] = names_block(&self.options.targets, &resource.address);
        }
        project.spread_to_predecessors(&mut self.items);
        // A target brings in the whole of each block that it depends on. A destroy evaluates those
        // blocks too, but must not destroy them.
        if self.options.mode != PlanMode::Destroy {
            let selected = self.items.ids().filter(|item| self.items[*item]);
            for before in selected.flat_map(|item| project.predecessors(item)) {
                if let Some(resource) = project.resource(before)
                    && !self.is_spared_by_rollback(&resource.address, state)
                {
                    self.implied.insert(resource.address.clone());
                }
            }
        }
        // Values and outputs cost nothing, so those that rest only on what is in are evaluated too.
        for (id, item) in project.config.items.enumerated() {
            if matches!(item.kind, ItemKind::Value(_) | ItemKind::Output { .. }) {
                self.items[id] |= project.predecessors(id).all(|before| self.items[before]);
            }
        }
    }

    /// Returning an application must not return the machines under it, unless they are gone.
    fn is_spared_by_rollback(&self, block: &Address, state: &State) -> bool {
        self.options.rollback.as_ref().is_some_and(|target| {
            let mut addresses = state.records.keys().chain(target.returns.values());
            target.is_automatic || addresses.any(|address| address.block() == *block)
        })
    }

    /// The provider blocks that it takes to reach the selected records, which may have no block.
    fn providers_of_selected<'s>(&self, state: &'s State) -> HashSet<&'s ProviderAddress> {
        let mut providers = HashSet::new();
        for (address, record) in &state.records {
            if self.has(address) {
                providers.insert(&record.provider);
            }
        }
        for intent in state.intents.values() {
            if self.has(&intent.address)
                && let Some(provider) = provider_of(state, intent)
            {
                providers.insert(provider);
            }
        }
        providers.extend(container_providers(state.records.values(), &providers));
        providers
    }

    /// Leaves out what is excluded, and all that comes after a block with an excluded instance.
    fn drop_excluded(&mut self, project: &Project) {
        let mut is_affected = self.items.filled(false);
        for item in self.items.ids() {
            let follows_excluded = project.predecessors(item).any(|before| is_affected[before]);
            let Some(block) = project.resource(item).map(|resource| &resource.address) else {
                is_affected[item] = follows_excluded;
                self.items[item] = !follows_excluded;
                continue;
            };
            is_affected[item] = follows_excluded || names_block(&self.options.excludes, block);
            self.items[item] = !follows_excluded && self.has(block);
            if follows_excluded {
                self.implied.insert(block.clone());
            }
        }
    }
}

/// Whether any of `targets` names `block`, one of its instances, or a module around it.
pub(super) fn names_block(targets: &[Target], block: &Address) -> bool {
    targets.iter().any(|target| match target {
        Target::Module(module) => module.without_keys().contains(&block.module),
        Target::Resource(address) => address.block() == *block,
    })
}

/// Something through which one record depends on another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Link<'a> {
    Block(Address),
    Token(&'a Token),
    Container(&'a Identity),
}

/// Lists the links on one side of a record.
type Links = for<'a> fn(&Address, &'a Record) -> Vec<Link<'a>>;

fn offered_links<'a>(address: &Address, record: &'a Record) -> Vec<Link<'a>> {
    let tokens = record.provides.iter().map(Link::Token);
    let itself = record.object.identity.as_ref().map(Link::Container);
    tokens
        .chain(itself)
        .chain([Link::Block(address.block())])
        .collect()
}

fn needed_links<'a>(_address: &Address, record: &'a Record) -> Vec<Link<'a>> {
    let blocks = record.depends_on.iter().cloned().map(Link::Block);
    blocks
        .chain(required_tokens(&record.needs).map(Link::Token))
        .chain(record.container.as_ref().map(Link::Container))
        .collect()
}

/// A destroy also takes what depends on its targets, and also spares what its exclusions need.
fn implied_by_destroy(state: &State, options: &PlanOptions) -> HashSet<Address> {
    if !options.targets.is_empty() {
        reachable(state, &options.targets, offered_links, needed_links)
    } else if !options.excludes.is_empty() {
        reachable(state, &options.excludes, needed_links, offered_links)
    } else {
        HashSet::new()
    }
}

/// The records that can be reached from those at `starts`.
///
/// One record leads to another if one of its `outward` links is among the other's `inward` links.
fn reachable(state: &State, starts: &[Target], outward: Links, inward: Links) -> HashSet<Address> {
    let mut by_link: BTreeMap<Link, Vec<&Address>> = BTreeMap::new();
    let mut queue = Vec::new();
    for (address, record) in &state.records {
        for link in inward(address, record) {
            by_link.entry(link).or_default().push(address);
        }
        if starts.iter().any(|target| target.contains(address)) {
            queue.push(address);
        }
    }
    let mut reached = HashSet::new();
    while let Some(address) = queue.pop() {
        for link in outward(address, &state.records[address]) {
            for other in by_link.remove(&link).unwrap_or_default() {
                if reached.insert(other.clone()) {
                    queue.push(other);
                }
            }
        }
    }
    reached
}

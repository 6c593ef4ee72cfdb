//! A loaded configuration with its inputs and providers: all that a plan needs besides state.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use groundplan_config::{Config, Inputs, ItemId, ItemKind, PerItem, Requirements, Resource};
use groundplan_core::{Address, Diagnostic, Diagnostics, Files, Location, Mode, ProviderAddress};
use groundplan_io::Workspace;
use groundplan_state::{Keyring, State};

use crate::files::InputFiles;
use crate::leases::OpenLeases;
use crate::probe::Probe;
use crate::providers::Providers;
use crate::saved::Revision;
use crate::vault::Vault;

/// A configuration that is ready to be validated, planned and applied.
pub struct Project {
    pub config: Config,
    /// The values of the root module's variables.
    pub inputs: Inputs,
    workspace: Workspace,
    providers: Providers,
    files: InputFiles,
    keyring: Arc<Keyring>,
    /// What it was loaded from, so that it can be loaded again with more plugins.
    pub(crate) origin: Option<Origin>,
    pub(crate) open_leases: OpenLeases,
    /// Set for a run of a test.
    pub(crate) probe: Option<Arc<Probe>>,
    /// What a rollback has loaded it from, or what its saved plan was made from.
    pub(crate) revision: Option<Revision>,
    /// The item of each resource and data block.
    blocks: HashMap<Address, ItemId>,
}

pub(crate) struct Origin {
    pub files: Arc<dyn Files>,
    pub requirements: Requirements,
}

/// Which of an item's predecessors count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Through {
    /// Those whose values it uses.
    Values,
    /// Also those that only have to come first, as with `depends_on`.
    ValuesAndOrder,
}

impl Project {
    /// Loads the root module from `files`, with no inputs yet and no providers but those given.
    #[cfg(test)]
    pub fn load(
        workspace: &Workspace,
        providers: Providers,
        files: Arc<dyn Files>,
    ) -> groundplan_core::Result<Self> {
        let schemas = providers.schemas();
        let load = groundplan_config::Load::new(workspace, &*files, &schemas);
        let config = groundplan_config::load(&load)?;
        let files = InputFiles::new(files);
        Ok(Self::new(workspace, providers, files, config))
    }

    pub(crate) fn new(
        workspace: &Workspace,
        mut providers: Providers,
        files: InputFiles,
        config: Config,
    ) -> Self {
        let mut blocks = HashMap::new();
        for (item, resource) in config.resources() {
            blocks.insert(resource.address.clone(), item);
            workspace.redactor.publish(&resource.address, None);
            providers.choose(&resource.address, &resource.providers.provider);
        }
        Self {
            config,
            inputs: Inputs::default(),
            workspace: workspace.clone(),
            providers,
            files,
            keyring: Arc::new(Keyring::new(workspace)),
            origin: None,
            open_leases: OpenLeases::default(),
            probe: None,
            revision: None,
            blocks,
        }
    }

    /// Leaves each object that has lost its block to the plugin that recorded it.
    pub(crate) fn follow_records(&mut self, state: &State) {
        for (address, source) in state.plugin_objects() {
            if self.block_of(address).is_none() {
                self.providers.choose(address, source.name());
            }
        }
    }

    /// The directory, environment, clock and redactor of this run.
    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// The providers that the configuration was checked against.
    pub fn providers(&self) -> &Providers {
        &self.providers
    }

    /// Lets `vault` know the secrets among the variables.
    pub(crate) fn show_inputs_to(&self, vault: &Vault) {
        for value in self.inputs.values.values().flatten() {
            vault.learn(&value.with_marks_on_leaves());
        }
    }

    pub(crate) fn keyring(&self) -> &Arc<Keyring> {
        &self.keyring
    }

    pub(crate) fn files(&self) -> &InputFiles {
        &self.files
    }

    /// The item as a resource or data block, if it is one.
    pub(crate) fn resource(&self, item: ItemId) -> Option<&Resource> {
        self.config.resource(item)
    }

    /// Every resource and data block.
    pub(crate) fn resources(&self) -> impl Iterator<Item = (ItemId, &Resource)> {
        self.config.resources()
    }

    /// The block that an address belongs to, if the configuration has it.
    pub(crate) fn block_of(&self, address: &Address) -> Option<ItemId> {
        self.blocks.get(&address.block()).copied()
    }

    /// Where the `moved` blocks put the record at `stored_at`, if they give it another type.
    pub(crate) fn moved_to_other_type(&self, stored_at: &Address) -> Option<Address> {
        if self.config.moves.is_empty() {
            return None;
        }
        let moved = self.config.moved(stored_at);
        moved.filter(|to| to.type_name != stored_at.type_name)
    }

    /// Every output of the root module, with its name.
    pub(crate) fn outputs(&self) -> impl Iterator<Item = (ItemId, &str)> {
        let items = self.config.items.enumerated();
        items.filter_map(|(id, item)| match &item.kind {
            ItemKind::Output { name } => Some((id, name.as_str())),
            ItemKind::Value(_) | ItemKind::Provider(_) | ItemKind::Resource(_) => None,
        })
    }

    /// Every provider block that something can use, with its address.
    pub(crate) fn provider_blocks(&self) -> impl Iterator<Item = (ItemId, ProviderAddress)> {
        let items = self.config.items.enumerated();
        items.filter_map(|(id, item)| match &item.kind {
            ItemKind::Provider(block) => (!block.is_unchecked).then(|| (id, block.address.clone())),
            ItemKind::Value(_) | ItemKind::Output { .. } | ItemKind::Resource(_) => None,
        })
    }

    /// The address of the provider block that `item` is.
    pub(crate) fn provider_address(&self, item: ItemId) -> ProviderAddress {
        match &self.config.items[item].kind {
            ItemKind::Provider(block) => block.address.clone(),
            ItemKind::Value(_) | ItemKind::Output { .. } | ItemKind::Resource(_) => {
                ProviderAddress::default()
            }
        }
    }

    /// Whether the configuration has a block for this provider, and does not leave it to defaults.
    pub(crate) fn spells_out(&self, provider: &ProviderAddress) -> bool {
        self.config.has_provider_block(provider.as_str())
    }

    /// Where an item is declared.
    pub(crate) fn location_of(&self, item: ItemId) -> Location {
        self.config.items[item].span.location()
    }

    /// What an item comes after: for its values, or for order alone.
    pub(crate) fn predecessors(&self, item: ItemId) -> impl Iterator<Item = ItemId> {
        let item = &self.config.items[item];
        item.uses.iter().chain(&item.after).copied()
    }

    /// Sets the flag of everything that a flagged item comes after, directly or not.
    pub(crate) fn spread_to_predecessors(&self, flags: &mut PerItem<bool>) {
        // Items are in dependency order, so one pass from the end reaches them all.
        for item in flags.ids().rev() {
            if flags[item] {
                for before in self.predecessors(item) {
                    flags[before] = true;
                }
            }
        }
    }

    /// For each item, whether its value can affect what a plan changes.
    ///
    /// That is so for all but provider blocks and the values and data sources that only they use.
    /// Those carry credentials, which may differ between a plan and its apply.
    pub(crate) fn shapes_changes(&self) -> PerItem<bool> {
        let mut shapes = self.config.items.filled(false);
        let mut is_used = self.config.items.filled(false);
        for (id, item) in self.config.items.enumerated().rev() {
            shapes[id] = match &item.kind {
                ItemKind::Provider(_) => false,
                ItemKind::Resource(resource) if resource.address.mode == Mode::Managed => true,
                ItemKind::Output { .. } => true,
                ItemKind::Value(_) | ItemKind::Resource(_) => shapes[id] || !is_used[id],
            };
            for &used in &item.uses {
                shapes[used] |= shapes[id];
                is_used[used] = true;
            }
        }
        shapes
    }

    /// For each item, the managed blocks that it reaches without passing through another one.
    pub(crate) fn nearest_blocks(&self, through: Through) -> PerItem<Arc<BTreeSet<ItemId>>> {
        let mut nearest = PerItem::<Arc<BTreeSet<ItemId>>>::default();
        for item in &self.config.items {
            let after = match through {
                Through::Values => &[][..],
                Through::ValuesAndOrder => &item.after,
            };
            // The items in a chain of values share one set, until one of them adds to it.
            let mut blocks = Arc::<BTreeSet<ItemId>>::default();
            for &before in item.uses.iter().chain(after) {
                let resource = self.resource(before);
                if resource.is_some_and(|resource| resource.address.mode == Mode::Managed) {
                    Arc::make_mut(&mut blocks).insert(before);
                } else if blocks.is_empty() {
                    blocks = nearest[before].clone();
                } else if !nearest[before].is_empty() {
                    Arc::make_mut(&mut blocks).extend(nearest[before].iter());
                }
            }
            nearest.push(blocks);
        }
        nearest
    }

    /// Gives a provider's diagnostics an address and a place, where they have none.
    ///
    /// The place is the argument at fault, or else the document at `source`, or else the block.
    pub(crate) fn locate(
        &self,
        diagnostics: Diagnostics,
        item: Option<ItemId>,
        address: &Address,
        source: Option<&Location>,
    ) -> Diagnostics {
        diagnostics.map(|diagnostic| self.locate_one(diagnostic, item, address, source))
    }

    /// [`Project::locate`] for one diagnostic.
    pub(crate) fn locate_one(
        &self,
        mut diagnostic: Diagnostic,
        item: Option<ItemId>,
        address: &Address,
        source: Option<&Location>,
    ) -> Diagnostic {
        if diagnostic.address.is_none() {
            diagnostic = diagnostic.about(address);
        }
        if diagnostic.location.is_some() {
            return diagnostic;
        }
        let argument = diagnostic.argument.as_ref();
        if let Some(span) = argument.and_then(|path| self.resource(item?)?.span_of(path)) {
            diagnostic.at(&span)
        } else if let Some(source) = source {
            diagnostic.near(source.clone())
        } else if let Some(item) = item {
            diagnostic.at(&self.config.items[item].span)
        } else {
            diagnostic
        }
    }
}

//! Which provider block serves a resource, where a block with `for_each` gives several.

use std::sync::Arc;

use groundplan_lang::Expr;

use crate::ids::{ItemId, NodeId};

/// The provider blocks among which the instances of a resource choose. Mostly there is one.
#[derive(Clone)]
pub struct ProviderChoice {
    /// The provider's name.
    pub provider: Arc<str>,
    /// Each item, with its key if the block has `for_each`.
    pub(crate) blocks: Vec<(Option<Arc<str>>, ItemId)>,
    pub(crate) is_repeated: bool,
    pub(crate) selector: Option<Selector>,
    /// The mock that serves the instances which a test overrides.
    pub(crate) double: Option<ItemId>,
}

/// The key in `NAME.ALIAS[KEY]`.
#[derive(Clone)]
pub(crate) struct Selector {
    pub key: Expr,
    /// The module in whose call it is written, unless it is written in the resource.
    pub in_call_of: Option<NodeId>,
}

impl ProviderChoice {
    pub(crate) fn new(provider: &Arc<str>, is_repeated: bool) -> Self {
        Self {
            provider: provider.clone(),
            blocks: Vec::new(),
            is_repeated,
            selector: None,
            double: None,
        }
    }

    /// Every provider block that an instance may choose.
    pub fn items(&self) -> impl Iterator<Item = ItemId> {
        self.blocks.iter().map(|(_, item)| *item).chain(self.double)
    }

    pub(crate) fn items_mut(&mut self) -> impl Iterator<Item = &mut ItemId> {
        let blocks = self.blocks.iter_mut();
        blocks.map(|(_, item)| item).chain(&mut self.double)
    }
}

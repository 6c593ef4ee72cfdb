//! Joins a tree of modules into items, with the edges between them.

mod arguments;
mod declare;
mod order;
mod providers;
mod references;
mod sites;
mod undeclared;

use providers::ProviderTable;
pub use references::{check_assertion, check_expression};
pub use sites::{Site, for_each_site};

use crate::config::Config;
use crate::findings::Findings;
use crate::module::Catalog;

/// Fills `config.items` from `config.nodes`.
pub fn link(config: &mut Config, catalog: &Catalog, findings: &mut Findings) {
    let mut providers = ProviderTable::default();
    for node in config.nodes.ids() {
        declare::module(config, node, &mut providers, catalog, findings);
        arguments::check(config, node, findings);
    }
    // Imports come last, since they name resources in any module.
    declare::imports(config, catalog, findings);

    for item in config.items.ids() {
        let edges = references::edges(config, item, findings);
        config.items[item].uses.extend(edges.uses);
        config.items[item].after.extend(edges.after);
    }
    order::wait_for_validations(config);
    order::sort(config, findings);
}

//! Loads a directory of configuration into a list of items in dependency order, and evaluates them.
//!
//! From the bottom: `source` finds the text, `module` reads one directory's blocks, and `link`
//! joins the modules into the items of a `config`. `secrets` finds the literals that are secret,
//! `load` drives all of these, and `saved` and `evaluate` work on the result.
//!
//! Nothing here knows state or a particular provider. A [`Fetcher`] gets the modules that are
//! somewhere else.

mod amend;
mod config;
mod constant;
mod declarations;
mod early;
mod evaluate;
mod findings;
mod gaps;
mod ids;
mod inputs;
mod limits;
mod link;
mod load;
mod module;
mod moves;
mod plan_json;
mod provider_choice;
mod readers;
mod reference;
mod regions;
mod relocation;
mod requirements;
mod saved;
mod secrets;
mod section;
mod settings;
mod source;
pub mod testing;
#[cfg(test)]
mod tests;

pub use config::{Config, Item, ItemKind, ProviderBlock, Resource, ValueKind};
pub use declarations::{Glance, PolicySettings, StackDeclaration, glance};
pub use evaluate::{Context, Evaluated, Evaluator, Instance, Provisioning, Stage, TestFindings};
pub use ids::{ItemId, PerItem, Table};
pub use inputs::{Assignment, Inputs, Prompt, read_inputs};
pub use load::{FetchedModule, Load, fetch_modules, load, load_settings, load_with_requirements};
pub use module::{Declared, Move, Removal, Repetition};
pub use provider_choice::ProviderChoice;
pub use requirements::Requirements;
pub use saved::SavedSources;
pub use secrets::{ArgumentSources, Secrets};
pub use settings::Settings;
pub use source::{Fetched, Fetcher, Package, RegistryModule, Repository, forget_fetched_modules};

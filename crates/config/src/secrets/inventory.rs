//! Lists the secrets of a configuration, and tells credentials from the rest.

use std::collections::BTreeSet;

use groundplan_core::{Path, Span};

use super::seeds;
use crate::config::{Config, Definition, ItemKind, ValueKind};
use crate::ids::{ItemId, PerItem, ROOT};
use crate::module::provisioner_schemas::CONNECTION;
use crate::reference::Symbol;
use crate::regions::Regions;

/// All in a configuration that a saved plan must not hold.
#[derive(Debug, Default)]
pub struct Secrets {
    /// The items that hold or feed a secret. Files that they read must be withheld.
    pub items: BTreeSet<ItemId>,
    /// The root variables among them.
    pub variables: BTreeSet<String>,
    /// Those of `variables` that are ephemeral, or that only provider blocks and ephemeral items use.
    pub credentials: BTreeSet<String>,
    /// The expressions that spell out a secret.
    pub(crate) literals: Vec<(Span, SecretUse)>,
}

/// What a secret is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretUse {
    /// It is ephemeral, or only configures providers or a backend, so a plan does not depend on it.
    Credential,
    /// It reaches a resource, an output, a check or an import.
    Value,
}

impl Config {
    /// Follows every secret back to the literals, files and root variables that feed it.
    ///
    /// `arguments` are further parts of resources that their providers found to be secret.
    pub fn find_secrets(&self, arguments: &[(ItemId, Path)]) -> Secrets {
        let found = seeds::trace_all(self, arguments);
        let uses = self.secret_uses();
        let mut secrets = Secrets::default();
        for &id in &found.items {
            let item = &self.items[id];
            if let Definition::Variable(variable) = &item.definition
                && item.node == ROOT
            {
                secrets.variables.insert(variable.name.to_string());
                if uses[id] == SecretUse::Credential {
                    secrets.credentials.insert(variable.name.to_string());
                }
            }
        }
        for name in &self.early_credentials.names {
            let item = self.nodes[ROOT].symbols[&Symbol::Variable(name.as_str().into())];
            secrets.variables.insert(name.clone());
            if uses[item] == SecretUse::Credential {
                secrets.credentials.insert(name.clone());
            }
        }
        for span in self.backend_credentials() {
            secrets.literals.push((span, SecretUse::Credential));
        }
        let provisioners = self.removals.iter().flat_map(|it| it.provisioners.iter());
        for written in provisioners.flat_map(|it| &it.connection.attributes) {
            if CONNECTION
                .attribute(&written.name)
                .is_some_and(|it| it.sensitive)
            {
                secrets
                    .literals
                    .push((written.expr.span(), SecretUse::Credential));
            }
        }
        for (span, id) in found.literals {
            secrets.literals.push((span, uses[id]));
        }
        secrets.items = found.items;
        secrets
    }

    /// For each item, what a secret in it would be used for.
    fn secret_uses(&self) -> PerItem<SecretUse> {
        let mut uses = self.items.filled(SecretUse::Credential);
        // Backwards, so that every user of an item is settled before the item itself.
        for (id, item) in self.items.enumerated().rev() {
            uses[id] = match item.kind {
                _ if item.is_ephemeral() => SecretUse::Credential,
                ItemKind::Provider(_) | ItemKind::Value(ValueKind::Validation) => {
                    SecretUse::Credential
                }
                ItemKind::Resource(_)
                | ItemKind::Output { .. }
                | ItemKind::Value(ValueKind::Check | ValueKind::Import) => SecretUse::Value,
                ItemKind::Value(_) => uses[id],
            };
            if uses[id] == SecretUse::Value {
                for &used in &item.uses {
                    uses[used] = SecretUse::Value;
                }
            }
        }
        uses
    }
}

impl Secrets {
    pub(crate) fn regions(&self) -> Regions {
        Regions::new(self.literals.iter().map(|(span, _)| span.clone()))
    }
}

//! All that one provider offers.

use std::sync::Arc;

use super::{BlockSchema, FunctionSchema, ImporterSchema, ResourceSchema};
use crate::Mode;

#[derive(Clone, Debug, Default)]
pub struct ProviderSchema {
    /// The local name: `kubernetes` in `provider "kubernetes"`.
    pub name: Arc<str>,
    /// The full name that Terraform's JSON formats, and so policies, know it by.
    pub source: Arc<str>,
    /// The page of the manual that explains it, such as `ssh.md`.
    pub guide: Option<Arc<str>>,
    /// What its `provider` block accepts.
    pub config: Arc<BlockSchema>,
    /// The plugin that has the types which a built-in provider lacks, if no `source` names one.
    pub default_plugin: Option<Arc<str>>,
    /// Arguments of its block that choose what it connects to, and that no plugin knows.
    pub own_connection_arguments: Vec<Arc<str>>,
    /// The names of all that its plugin has, of which only what is used has a schema below.
    pub plugin_types: Vec<(Mode, Arc<str>)>,
    pub resources: Vec<ResourceSchema>,
    pub data_sources: Vec<ResourceSchema>,
    pub ephemeral_resources: Vec<ResourceSchema>,
    pub functions: Vec<FunctionSchema>,
    pub importers: Vec<ImporterSchema>,
    pub secret_documents: Vec<SecretDocument>,
}

/// A kind of document whose fields are secret wherever a configuration spells one out.
///
/// It lets those literals be kept out of saved plans and error messages without evaluating
/// anything, which matters for a block that has no instance or is not targeted.
#[derive(Clone, Debug)]
pub struct SecretDocument {
    /// The field that says what kind a document is, such as `kind`.
    pub kind_field: Arc<str>,
    /// What that field holds in this kind of document, such as `Secret`.
    pub kind: Arc<str>,
    /// The fields that are secret in a document of this kind.
    pub fields: Vec<Arc<str>>,
    /// Fields that only this kind has. They are secret even where the kind is not spelled out.
    pub distinctive_fields: Vec<Arc<str>>,
}

impl ProviderSchema {
    /// A provider that offers nothing yet, with the source that its name implies.
    pub fn new(name: &str, config: BlockSchema) -> Self {
        Self {
            name: name.into(),
            source: implied_source(name).into(),
            config: Arc::new(config),
            ..Self::default()
        }
    }

    /// The types that blocks of one mode can have.
    pub fn types(&self, mode: Mode) -> &[ResourceSchema] {
        match mode {
            Mode::Managed => &self.resources,
            Mode::Data => &self.data_sources,
            Mode::Ephemeral => &self.ephemeral_resources,
        }
    }

    /// Names the plugin for the types that are not built in.
    #[must_use]
    pub fn with_default_plugin(self, source: &str) -> Self {
        Self {
            default_plugin: Some(source.into()),
            ..self
        }
    }

    /// Names the page of the manual that explains it.
    #[must_use]
    pub fn with_guide(self, page: &str) -> Self {
        Self {
            guide: Some(page.into()),
            ..self
        }
    }
}

/// The source that Terraform assumes for a provider that is given only a local name.
pub fn implied_source(name: &str) -> String {
    format!("registry.terraform.io/hashicorp/{name}")
}

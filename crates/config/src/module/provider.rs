//! `provider` blocks.

use std::sync::Arc;

use groundplan_core::schema::{BlockSchema, implied_source};
use groundplan_core::{Code, SourceFile};

use super::arguments::Arguments;
use super::catalog::Catalog;
use super::inferred;
use super::meta::Repeat;
use super::outline::{NamedBlock, is_name};
use super::provider_names::{Declared, ProviderKey};
use super::reader::ModuleReader;
use crate::settings;
use crate::testing::Mock;

/// A `provider` block, checked against its schema.
pub struct ProviderDeclaration {
    pub key: ProviderKey,
    /// The provider's full name.
    pub source: Arc<str>,
    pub schema: Arc<BlockSchema>,
    pub arguments: Arguments,
    pub version: Option<Declared>,
    /// Its `for_each`, if it has one.
    pub repeat: Repeat,
    /// It is written in a test file, and so sees that file's names in place of the module's.
    pub is_from_test: bool,
    pub mock: Option<Arc<Mock>>,
}

impl ProviderDeclaration {
    /// The configuration of a provider that has no block.
    pub fn implied(provider: Arc<str>, catalog: &Catalog) -> Self {
        let header = SourceFile::new(format!("<provider {provider}>"), "", true).span(0..0);
        let arguments = Arguments::empty(header);
        Self {
            source: source_of(&provider, catalog),
            schema: schema_of(&provider, catalog)
                .unwrap_or_else(|| inferred::schema_of(&[]).into()),
            key: ProviderKey {
                provider,
                alias: None,
            },
            arguments,
            version: None,
            repeat: Repeat::Once,
            is_from_test: false,
            mock: None,
        }
    }

    pub fn read(block: &NamedBlock, reader: &mut ModuleReader) -> Option<Self> {
        let ModuleReader {
            catalog,
            provider_names,
            findings,
            ..
        } = reader;
        let provider = provider_names.provider(&block.name(), &block.header, catalog, findings)?;
        let schema = schema_of(&provider, catalog).unwrap_or_else(|| block.inferred_schema());
        let mut section = block.open(&Arguments::outer_kinds(&schema), findings);
        let alias = section.text("alias").map(Arc::<str>::from);
        if alias.as_ref().is_some_and(|alias| !is_name(alias)) {
            let detail = "An alias starts with a letter, and has only letters, digits, \
                          underscores and dashes.";
            section.findings.error(
                &block.header,
                Code::InvalidArgument,
                "Invalid provider alias",
                detail,
            );
        }
        let version = section.take("version").map(|version| Declared {
            local_name: block.name(),
            name: provider.clone(),
            source: None,
            constraints: settings::read_constraints(&version, section.findings),
            place: version.name_span,
        });
        for name in ["count", "depends_on"] {
            let detail = format!("A provider block cannot have {name}.");
            section.refuse(
                name,
                Code::UnsupportedArgument,
                "Unsupported argument",
                &detail,
            );
        }
        if alias.is_none() {
            let detail = "A provider block with for_each needs an alias, since a provider has only \
                          one default configuration.";
            section.refuse(
                "for_each",
                Code::MissingArgument,
                "Missing provider alias",
                detail,
            );
        }
        let repeat = section
            .expression("for_each")
            .map_or(Repeat::Once, Repeat::ForEach);
        section.unescape();
        let arguments = Arguments::read(section, &schema, &format!("The {provider} provider"));
        Some(Self {
            source: source_of(&provider, catalog),
            key: ProviderKey { provider, alias },
            schema,
            arguments,
            version,
            repeat,
            is_from_test: false,
            mock: None,
        })
    }

    /// An empty block in a child module only says that the caller passes this configuration.
    pub fn is_empty(&self) -> bool {
        self.arguments.attributes.is_empty()
            && self.arguments.blocks.is_empty()
            && self.repeat.expression().is_none()
    }
}

/// `None` if the provider's plugin is not loaded, because nothing uses it or it could not be had.
fn schema_of(provider: &str, catalog: &Catalog) -> Option<Arc<BlockSchema>> {
    let schema = catalog.provider(provider)?;
    (!catalog.is_unavailable(provider)).then(|| schema.config.clone())
}

fn source_of(provider: &str, catalog: &Catalog) -> Arc<str> {
    match catalog.provider(provider) {
        Some(schema) => schema.source.clone(),
        None => implied_source(provider).into(),
    }
}

//! `resource` and `data` blocks.

use std::sync::Arc;

use groundplan_core::schema::{BlockSchema, ResourceSchema};
use groundplan_core::{Code, Mode, Path, Span};
use groundplan_lang::{Expr, Reference};

use super::arguments::Arguments;
use super::deprecation;
use super::lifecycle::Lifecycle;
use super::meta::{Repeat, read_depends_on};
use super::outline::NamedBlock;
use super::provider_names::{ProviderKey, instance_key_in};
use super::provisioner::{self, Provisioner};
use super::reader::ModuleReader;
use crate::reference::Symbol;

/// A `resource` or `data` block, checked against its schema.
pub struct ResourceDeclaration {
    pub mode: Mode,
    pub type_name: Arc<str>,
    pub name: Arc<str>,
    pub schema: Arc<BlockSchema>,
    pub schema_version: u32,
    /// Parts of arguments that the type calls secret.
    pub secret_arguments: Vec<Path>,
    pub provider: ProviderKey,
    /// The `provider` argument, or else the header.
    pub provider_span: Span,
    /// The key in a `provider` argument such as `aws.by_region[each.key]`.
    pub provider_instance: Option<Expr>,
    pub provisioners: Vec<Provisioner>,
    pub repeat: Repeat,
    pub depends_on: Vec<Reference>,
    pub lifecycle: Lifecycle,
    pub arguments: Arguments,
    /// The check block that a data source is declared in.
    pub check: Option<Arc<str>>,
}

impl ResourceDeclaration {
    /// `owner` is from [`ModuleReader::provider_of`].
    pub fn read(
        mode: Mode,
        block: &NamedBlock,
        owner: &Arc<str>,
        reader: &mut ModuleReader,
    ) -> Option<Self> {
        let ModuleReader {
            catalog,
            provider_names,
            findings,
            ..
        } = reader;
        let type_name = block.labels[0].clone();
        let unchecked;
        let known = match catalog.get_of(owner, mode, &type_name) {
            Some(known) => known.schema,
            None if catalog.is_unavailable(owner) => {
                unchecked = ResourceSchema {
                    block: block.inferred_schema(),
                    ..ResourceSchema::default()
                };
                &unchecked
            }
            None => {
                let error = catalog.unknown_type(owner, mode, &type_name, &block.header);
                findings.diagnostics.push(error);
                return None;
            }
        };
        deprecation::check_type(mode, known, &block.header, findings);
        let schema = &known.block;
        let mut kinds = Arguments::outer_kinds(schema);
        kinds.push(("lifecycle", 0));
        // A few types have a block of this name themselves.
        let can_provision = mode == Mode::Managed && schema.nested("connection").is_none();
        if can_provision {
            kinds.extend(provisioner::KINDS);
        }
        let mut section = block.open(&kinds, findings);
        let mut provisioners = Vec::new();
        if known.expands {
            let detail = format!(
                "{type_name} stands for many objects, so it cannot have provisioners. Put them in a \
                 terraform_data resource that refers to it."
            );
            section.refuse(
                "provisioner",
                Code::InvalidBlock,
                "Unsupported provisioner",
                &detail,
            );
        }
        if can_provision {
            provisioners = Provisioner::read_all(&mut section);
        }
        let mut provider_instance = None;

        let mut provider = ProviderKey {
            provider: owner.clone(),
            alias: None,
        };
        let mut provider_span = block.header.clone();
        if let Some(chosen) = section.expression("provider")
            && let Some(key) = provider_names.key(&chosen, catalog, section.findings)
        {
            if key.provider == *owner {
                provider = key;
                provider_span = chosen.span();
                provider_instance = instance_key_in(&chosen);
            } else {
                let detail = format!("{type_name} belongs to the provider {owner}, not to {key}.");
                section.findings.error(
                    &chosen.span(),
                    Code::InvalidArgument,
                    "Wrong provider",
                    detail,
                );
            }
        }
        let (lifecycle, enabled) = Lifecycle::read(&mut section, mode, schema);
        let repeat = Repeat::read(&mut section, enabled);
        let depends_on = read_depends_on(&mut section);
        section.unescape();
        Some(Self {
            mode,
            name: block.name(),
            provider,
            provider_span,
            provider_instance,
            provisioners,
            repeat,
            depends_on,
            lifecycle,
            arguments: Arguments::read(section, schema, &type_name),
            type_name,
            schema: schema.clone(),
            schema_version: known.version,
            secret_arguments: known.secret_arguments.clone(),
            check: None,
        })
    }

    pub fn symbol(&self) -> Symbol {
        Symbol::Resource(self.mode, self.type_name.clone(), self.name.clone())
    }
}

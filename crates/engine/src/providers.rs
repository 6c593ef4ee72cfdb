//! The providers that a run can use, and their types by name.

use std::collections::HashMap;
use std::sync::Arc;

use groundplan_core::schema::{ProviderSchema, ResourceSchema};
use groundplan_core::{Address, Code, Diagnostic, Mode, Result};
use groundplan_sdk::{Exporter, Pin, Provider, Provisioner};

/// The providers that a run can use. It is cheap to clone.
#[derive(Clone)]
pub struct Providers {
    index: Arc<Index>,
    /// The provider of each block whose type an earlier provider has too, as with `google-beta`.
    chosen: Arc<HashMap<Address, usize>>,
    provisioner: Option<Arc<dyn Provisioner>>,
}

#[derive(Default)]
struct Index {
    providers: Vec<Provider>,
    pins: Vec<Pin>,
    by_name: HashMap<Arc<str>, usize>,
    types: HashMap<Mode, HashMap<Arc<str>, TypePosition>>,
}

/// Which provider offers a type, and where the type is in that provider's schema.
#[derive(Clone, Copy)]
struct TypePosition {
    provider: usize,
    schema: usize,
}

impl Providers {
    /// Where two providers offer the same name, the earlier one serves it.
    pub fn new(providers: impl IntoIterator<Item = Provider>) -> Self {
        Self::with_pins(providers, Vec::new())
    }

    /// These built-in providers, with plugins added. One takes the place of another of its name.
    pub(crate) fn with_plugins(&self, plugins: Vec<(Pin, Provider)>) -> Self {
        let mut providers = self.all().to_vec();
        let mut pins = Vec::new();
        for (pin, plugin) in plugins {
            match self.index.by_name.get(&plugin.schema().name) {
                Some(position) => providers[*position] = plugin,
                None => providers.push(plugin),
            }
            pins.push(pin);
        }
        Self {
            provisioner: self.provisioner.clone(),
            ..Self::with_pins(providers, pins)
        }
    }

    /// Lets `provisioner` blocks run.
    #[must_use]
    pub fn with_provisioner(self, provisioner: impl Provisioner + 'static) -> Self {
        Self {
            provisioner: Some(Arc::new(provisioner)),
            ..self
        }
    }

    pub(crate) fn provisioner(&self) -> Result<&dyn Provisioner, Diagnostic> {
        self.provisioner.as_deref().ok_or_else(|| {
            let detail = "This stack runs no provisioners.";
            Diagnostic::error(Code::UnsupportedFeature, "Unsupported provisioner", detail)
        })
    }

    fn with_pins(providers: impl IntoIterator<Item = Provider>, pins: Vec<Pin>) -> Self {
        let mut index = Index {
            pins,
            ..Index::default()
        };
        for (position, provider) in providers.into_iter().enumerate() {
            let schema = provider.schema();
            index.by_name.entry(schema.name.clone()).or_insert(position);
            for mode in Mode::ALL {
                let positions = index.types.entry(mode).or_default();
                add_types(positions, position, schema.types(mode));
            }
            index.providers.push(provider);
        }
        Self {
            index: Arc::new(index),
            chosen: Arc::default(),
            provisioner: None,
        }
    }

    /// Has the provider of this name serve the objects of a block, if another would by default.
    pub(crate) fn choose(&mut self, address: &Address, name: &str) {
        if self.index.pins.len() > 1
            && self.name_for(address) != name
            && let Some(position) = self.index.by_name.get(name)
        {
            Arc::make_mut(&mut self.chosen).insert(address.block(), *position);
        }
    }

    pub(crate) fn all(&self) -> &[Provider] {
        &self.index.providers
    }

    /// The builds of the plugins among them.
    pub(crate) fn pins(&self) -> &[Pin] {
        &self.index.pins
    }

    /// Every provider's schema, in the order in which they were given.
    pub fn schemas(&self) -> Vec<&ProviderSchema> {
        self.index.providers.iter().map(Provider::schema).collect()
    }

    /// The full name of the provider with this local name, as Terraform's JSON formats have it.
    pub fn source(&self, name: &str) -> Option<&str> {
        Some(&self.named(name).ok()?.schema().source)
    }

    /// The schema of a resource type or a data source.
    pub fn type_schema(&self, mode: Mode, type_name: &str) -> Option<&ResourceSchema> {
        self.find(mode, type_name).map(|(_, schema)| schema)
    }

    /// The local name of the provider that offers an address's type, or `unknown`.
    pub fn name_for(&self, address: &Address) -> &str {
        match self.find_for(address) {
            Some((provider, _)) => &provider.schema().name,
            None => "unknown",
        }
    }

    /// The exporters of all providers.
    pub fn exporters(&self) -> impl Iterator<Item = &dyn Exporter> {
        let exporters = self.index.providers.iter().flat_map(Provider::exporters);
        exporters.map(|exporter| &**exporter as &dyn Exporter)
    }

    /// The provider with this local name.
    pub(crate) fn named(&self, name: &str) -> Result<&Provider> {
        let Some(position) = self.index.by_name.get(name) else {
            let detail = format!("This release has no provider {name:?}.");
            let error = Diagnostic::error(Code::UnknownProvider, "Unknown provider", detail);
            return Err(error.into());
        };
        Ok(&self.index.providers[*position])
    }

    /// The provider that offers an address's type, and that type's schema.
    pub(crate) fn of(&self, address: &Address) -> Result<(&Provider, &ResourceSchema)> {
        self.find_for(address).ok_or_else(|| {
            let detail = format!(
                "Neither this release nor its plugins have the type {:?}. Use the versions that \
                 wrote the state, or drop the record with `groundplan state rm`.",
                address.type_name
            );
            let error = Diagnostic::error(Code::UnknownType, "Unknown resource type", detail);
            error.about(address).into()
        })
    }

    /// The schema of an address's type.
    pub(crate) fn schema_of(&self, address: &Address) -> Result<&ResourceSchema> {
        self.of(address).map(|(_, schema)| schema)
    }

    fn find_for(&self, address: &Address) -> Option<(&Provider, &ResourceSchema)> {
        if !self.chosen.is_empty()
            && let Some(position) = self.chosen.get(&address.block())
        {
            let provider = &self.index.providers[*position];
            let mut types = provider.schema().types(address.mode).iter();
            return Some((provider, types.find(|it| it.name == address.type_name)?));
        }
        self.find(address.mode, &address.type_name)
    }

    fn find(&self, mode: Mode, type_name: &str) -> Option<(&Provider, &ResourceSchema)> {
        let position = self.index.types.get(&mode)?.get(type_name)?;
        let provider = &self.index.providers[position.provider];
        Some((provider, &provider.schema().types(mode)[position.schema]))
    }
}

fn add_types(
    positions: &mut HashMap<Arc<str>, TypePosition>,
    provider: usize,
    types: &[ResourceSchema],
) {
    for (schema, each) in types.iter().enumerate() {
        let position = TypePosition { provider, schema };
        positions.entry(each.name.clone()).or_insert(position);
    }
}

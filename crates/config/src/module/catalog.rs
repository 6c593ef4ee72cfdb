//! The providers and their types, and what to say about those that are not among them.

use std::collections::BTreeMap;
use std::sync::Arc;

use groundplan_core::schema::{ProviderSchema, ResourceSchema};
use groundplan_core::{Code, Diagnostic, Mode, Span, is_misspelling, nearest};

/// All that a module's blocks are checked against.
pub struct Catalog<'a> {
    pub providers: &'a [&'a ProviderSchema],
    /// The names of the arguments of backends that hold credentials.
    pub backend_credentials: &'a [String],
    /// The providers whose plugins could not be had.
    pub unavailable: &'a [Arc<str>],
    /// Two plugins may have one type, as `google` and `google-beta` do.
    types: BTreeMap<(Mode, &'a str), Vec<KnownType<'a>>>,
}

/// A resource type or data source, and the provider that offers it.
#[derive(Clone, Copy)]
pub struct KnownType<'a> {
    pub provider: &'a ProviderSchema,
    pub schema: &'a ResourceSchema,
}

impl<'a> Catalog<'a> {
    pub fn new(
        providers: &'a [&'a ProviderSchema],
        unavailable: &'a [Arc<str>],
        backend_credentials: &'a [String],
    ) -> Self {
        let mut types = BTreeMap::<_, Vec<_>>::new();
        for &provider in providers {
            for mode in Mode::ALL {
                for schema in provider.types(mode) {
                    let offers = types.entry((mode, &*schema.name)).or_default();
                    offers.push(KnownType { provider, schema });
                }
            }
        }
        Self {
            providers,
            backend_credentials,
            unavailable,
            types,
        }
    }

    pub fn provider(&self, name: &str) -> Option<&'a ProviderSchema> {
        self.providers
            .iter()
            .copied()
            .find(|provider| &*provider.name == name)
    }

    pub fn is_unavailable(&self, provider: &str) -> bool {
        self.unavailable.iter().any(|name| **name == *provider)
    }

    /// The error for an undeclared provider's name, if it looks like a slip for another's.
    ///
    /// A block for a plugin that nothing uses is ignored, and a misspelt one must not be.
    pub fn misspelt_provider(&self, name: &str, span: &Span) -> Option<Diagnostic> {
        let mut names = self.providers.iter().map(|provider| &*provider.name);
        let meant = names.find(|meant| is_misspelling(name, meant))?;
        let detail = format!(
            "Groundplan has no provider {name:?}. Did you mean {meant:?}? If it is a plugin, \
             declare it in required_providers."
        );
        Some(Diagnostic::error(Code::UnknownProvider, "Unknown provider", detail).at(span))
    }

    /// A type as any provider has it.
    pub fn get(&self, mode: Mode, name: &str) -> Option<KnownType<'a>> {
        self.types.get(&(mode, name))?.first().copied()
    }

    pub fn get_of(&self, provider: &str, mode: Mode, name: &str) -> Option<KnownType<'a>> {
        let mut offers = self.types.get(&(mode, name))?.iter().copied();
        offers.find(|known| *known.provider.name == *provider)
    }

    /// The error for a type that `provider` lacks.
    pub fn unknown_type(&self, provider: &str, mode: Mode, name: &str, span: &Span) -> Diagnostic {
        let noun = mode.noun();
        let plugin = self.provider(provider);
        let plugin = plugin.filter(|provider| !provider.plugin_types.is_empty());
        let advice = self.advice_for_type(provider, mode, name);
        let owner = match plugin {
            Some(plugin) => format!("The plugin {}", plugin.source),
            None => "Groundplan".to_owned(),
        };
        let detail = format!("{owner} has no {noun} {name:?}. {advice}");
        Diagnostic::error(Code::UnknownType, format!("Unknown {noun}"), detail).at(span)
    }

    /// It names only types of the same provider, or of one whose name this looks like a slip for.
    fn advice_for_type(&self, provider: &str, mode: Mode, name: &str) -> String {
        let mut known: Vec<(Mode, &str)> = Vec::new();
        let mut has_plugin = false;
        for schema in self.providers {
            let prefix = format!("{provider}_");
            let types = self.types.keys().copied();
            known.extend(types.filter(|(mode, name)| {
                let is_related = *schema.name == *provider || name.starts_with(&prefix);
                is_related && self.get_of(&schema.name, *mode, name).is_some()
            }));
            if *schema.name == *provider {
                has_plugin = !schema.plugin_types.is_empty();
                known.extend(
                    schema
                        .plugin_types
                        .iter()
                        .map(|(mode, name)| (*mode, &**name)),
                );
            }
        }
        // Someone who only reads an object must not be led to manage it.
        let has_type = |other: &Mode| {
            *other != mode && *other != Mode::Managed && known.contains(&(*other, name))
        };
        if let Some(other) = Mode::ALL.into_iter().find(has_type) {
            let article = if other == Mode::Ephemeral { "an" } else { "a" };
            return format!("It can be declared in {article} {} block.", other.keyword());
        }
        let all = self.types.keys().chain(&known);
        let slips = all.filter(|(each, meant)| *each == mode && is_misspelling(name, meant));
        if let Some(nearest) = nearest(name, slips.map(|(_, meant)| *meant)) {
            return format!("Did you mean {nearest:?}?");
        }
        let of_this_mode = known.iter().filter(|(each, _)| *each == mode);
        let names: Vec<&str> = of_this_mode.map(|(_, name)| *name).collect();
        if has_plugin {
            "`groundplan schema` lists its types. Another version may have more.".into()
        } else if names.is_empty() {
            "If a plugin has it, name that plugin's source in required_providers.".into()
        } else {
            format!("These are built in: {}.", names.join(", "))
        }
    }
}

//! The names by which a module knows providers.

use std::fmt;
use std::sync::Arc;

use groundplan_core::{Code, Constraints, Diagnostic, Span, Type};
use groundplan_lang::{Attribute, Expr};

use super::catalog::Catalog;
use super::meta::static_list;
use super::provider_reference::ProviderReference;
use crate::findings::Findings;
use crate::{constant, settings};

/// One configuration of a provider, whatever a module calls that provider.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ProviderKey {
    pub provider: Arc<str>,
    pub alias: Option<Arc<str>>,
}

impl fmt::Display for ProviderKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.provider)?;
        match &self.alias {
            Some(alias) => write!(f, ".{alias}"),
            None => Ok(()),
        }
    }
}

/// An entry of `required_providers`, or the `version` of a provider block.
#[derive(Clone)]
pub struct Declared {
    pub local_name: Arc<str>,
    /// The last part of its source, by which all modules know it.
    pub name: Arc<str>,
    /// As it is written. It is checked only if a plugin is needed.
    pub source: Option<Arc<str>>,
    pub constraints: Constraints,
    pub place: Span,
}

/// A module's `required_providers`.
#[derive(Default)]
pub struct ProviderNames {
    pub declared: Vec<Declared>,
    /// The `configuration_aliases`, which each caller must pass.
    pub expected: Vec<ProviderKey>,
}

impl ProviderNames {
    pub fn read(requirements: &[Attribute], catalog: &Catalog, findings: &mut Findings) -> Self {
        let mut names = Self::default();
        for requirement in requirements {
            let (declared, aliases) = read_requirement(requirement, findings);
            names.declared.push(declared);
            for alias in aliases {
                if let Some(key) = names.key(&alias, catalog, findings) {
                    names.expected.push(key);
                }
            }
        }
        names
    }

    /// The provider that the module calls `local_name`.
    pub fn resolve(&self, local_name: &str) -> Arc<str> {
        let declared = self.find(local_name);
        declared.map_or_else(|| local_name.into(), |it| it.name.clone())
    }

    fn find(&self, local_name: &str) -> Option<&Declared> {
        let mut declared = self.declared.iter();
        declared.find(|each| *each.local_name == *local_name)
    }

    /// Like [`ProviderNames::resolve`], but a name that is misspelt is reported.
    pub fn provider(
        &self,
        name: &str,
        span: &Span,
        catalog: &Catalog,
        findings: &mut Findings,
    ) -> Option<Arc<str>> {
        let is_known = self.find(name).is_some()
            || catalog.provider(name).is_some()
            || catalog.is_unavailable(name);
        if !is_known && let Some(error) = catalog.misspelt_provider(name, span) {
            findings.diagnostics.push(error);
            return None;
        }
        Some(self.resolve(name))
    }

    /// The configuration that `NAME` or `NAME.ALIAS` stands for. See also [`instance_key_in`].
    pub fn key(
        &self,
        expr: &Expr,
        catalog: &Catalog,
        findings: &mut Findings,
    ) -> Option<ProviderKey> {
        let Some(ProviderReference {
            local_name: name,
            alias,
            ..
        }) = ProviderReference::parse(expr)
        else {
            let detail = "Write a provider's name, or its name and alias, as in kubernetes.west.";
            findings.error(
                &expr.span(),
                Code::InvalidArgument,
                "Invalid provider reference",
                detail,
            );
            return None;
        };
        Some(ProviderKey {
            provider: self.provider(&name, &expr.span(), catalog, findings)?,
            alias,
        })
    }
}

/// The key in `NAME.ALIAS[KEY]`.
pub fn instance_key_in(expr: &Expr) -> Option<Expr> {
    ProviderReference::parse(expr)?.instance
}

/// One entry of `required_providers`, with its `configuration_aliases`.
fn read_requirement(requirement: &Attribute, findings: &mut Findings) -> (Declared, Vec<Expr>) {
    const FIELDS: [&str; 3] = ["source", "version", "configuration_aliases"];
    let mut declared = Declared {
        local_name: requirement.name.clone(),
        name: requirement.name.to_lowercase().into(),
        source: None,
        constraints: Constraints::default(),
        place: requirement.name_span.clone(),
    };
    let mut aliases = Vec::new();
    let Some(entries) = requirement.expr.as_entries() else {
        declared.constraints = settings::read_constraints(requirement, findings);
        return (declared, aliases);
    };
    for (key, expr) in entries {
        let field = Attribute {
            name: constant::text(&key).unwrap_or_default(),
            name_span: key.span(),
            expr,
        };
        match &*field.name {
            "source" => {
                let value = findings
                    .diagnostics
                    .absorb(constant::argument(&field, &Type::String));
                if let Some(source) = value.as_ref().and_then(|value| value.as_str()) {
                    let name = source.rsplit('/').next().unwrap_or_default();
                    declared.name = name.to_lowercase().into();
                    declared.source = Some(source.into());
                }
            }
            "version" => declared.constraints = settings::read_constraints(&field, findings),
            "configuration_aliases" => aliases = static_list(&field.expr, &field.name, findings),
            other => {
                let detail =
                    format!("An entry of required_providers has no argument named {other:?}.");
                let error =
                    Diagnostic::error(Code::UnsupportedArgument, "Unsupported argument", detail)
                        .at(&field.name_span);
                findings.unknown(error, other, FIELDS);
            }
        }
    }
    (declared, aliases)
}

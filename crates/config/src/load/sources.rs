//! Finds the directory that a module call names, and fetches it if it is somewhere else.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use groundplan_core::{Code, Constraints, Diagnostic, Result, Type, Value, convert};
use groundplan_lang::Expr;

use crate::source::{self, Origin, Package, Receipt, Repository, Sources};

/// The packages that the modules of a configuration come from.
#[derive(Default)]
pub struct Packages {
    pub repositories: BTreeSet<Repository>,
    pub receipts: BTreeMap<String, Receipt>,
}

/// The evaluated `source` and `version` of a module call.
pub struct Source {
    pub text: Arc<str>,
    origin: Origin,
}

impl Source {
    pub fn read(
        source: &Expr,
        version: Option<&Expr>,
        evaluate: impl Fn(&Expr) -> Result<Value>,
    ) -> Result<Self> {
        let text = text_of(source, &evaluate)?.unwrap_or_default();
        let mut origin = Origin::parse(&text).map_err(|detail| {
            let error = Diagnostic::error(Code::InvalidModule, "Invalid module source", detail);
            let may_hold_credentials = ["@", "sshkey", "aws_access"]
                .iter()
                .any(|it| text.contains(it));
            if may_hold_credentials {
                error.near(source.span().location())
            } else {
                error.at(&source.span())
            }
        })?;
        if let Some(version) = version
            && let Some(constraints) = text_of(version, &evaluate)?
        {
            constrain(&mut origin, &constraints).map_err(|error| error.at(&version.span()))?;
        }
        Ok(Self { text, origin })
    }

    /// The module's directory. `caller` is that of the calling module, and `key` names the call.
    pub fn locate(
        &self,
        caller: &str,
        key: &str,
        sources: &dyn Sources,
        packages: &mut Packages,
    ) -> Result<String> {
        let (package, subdirectory) = match &self.origin {
            Origin::Local(path) => return Ok(source::join(caller, path)),
            Origin::Remote {
                package,
                subdirectory,
            } => (package, subdirectory),
        };
        let top = match package {
            Package::Git(repository) if repository.revision != Repository::DEFAULT_BRANCH => {
                sources.check_out(repository)?;
                packages.repositories.insert(repository.clone());
                source::checkout_of(repository)
            }
            _ => {
                let receipt = sources.provide(key, package)?;
                let directory = receipt.directory(key);
                packages.receipts.insert(key.to_owned(), receipt);
                directory
            }
        };
        sources.resolve_wildcard(&top, subdirectory)
    }
}

fn text_of(expr: &Expr, evaluate: impl Fn(&Expr) -> Result<Value>) -> Result<Option<Arc<str>>> {
    let (code, detail) = match convert(&evaluate(expr)?, &Type::String) {
        Ok(value) if !value.is_sensitive() => return Ok(value.as_str().map(Arc::from)),
        Ok(_) => (
            Code::SecretExposed,
            "It cannot be sensitive, because the plan holds it.",
        ),
        Err(_) => (Code::WrongType, "It must be a string."),
    };
    let error = Diagnostic::error(code, "Invalid module source", detail);
    Err(error.at(&expr.span()).into())
}

fn constrain(origin: &mut Origin, constraints: &str) -> Result<(), Diagnostic> {
    let Origin::Remote {
        package: Package::Registry(module),
        ..
    } = origin
    else {
        let detail = "Only a registry module has a version. A git source is pinned with ?ref=.";
        return Err(Diagnostic::error(
            Code::UnsupportedArgument,
            "Unsupported argument",
            detail,
        ));
    };
    if Constraints::parse(constraints).is_none() {
        return Err(crate::settings::invalid_constraints());
    }
    module.constraints = Some(constraints.to_owned());
    Ok(())
}

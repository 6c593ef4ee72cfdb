//! What `import` blocks ask for.

use groundplan_core::{
    Address, Code, Data, Diagnostic, Files, InstanceKey, Result, Type, Value, convert,
};
use groundplan_lang::Expr;

use super::errors::gather;
use super::evaluator::Evaluator;
use super::scope::Frame;
use crate::config::Definition;
use crate::ids::{ItemId, ROOT};
use crate::module::Import;

impl Evaluator<'_> {
    /// The instances that an item imports to, each with its id as a string or its identity as an
    /// object. Empty unless it is an import block.
    pub fn imports(&self, item: ItemId, files: &dyn Files) -> Result<Vec<(Address, Value)>> {
        let Definition::Import(import) = &self.config.items[item].definition else {
            return Ok(Vec::new());
        };
        self.frame(ROOT, 0, files)
            .imports(import)
            .map_err(|errors| self.config.hide_secrets(errors))
    }
}

impl Frame<'_> {
    pub(super) fn imports(&self, import: &Import) -> Result<Vec<(Address, Value)>> {
        let instances = self.expand_import(&import.repeat)?;
        let targets = instances
            .iter()
            .map(|each| Frame { each, ..*self }.import(import));
        gather(targets.filter_map(Result::transpose))
    }

    /// The address and id for this frame's `each`. `None` if either is unknown while validating.
    fn import(&self, import: &Import) -> Result<Option<(Address, Value)>> {
        let key = match &import.key {
            Some(key) => self.import_key(key)?,
            None => None,
        };
        let id = if import.is_by_identity {
            self.import_identity(&import.id)?
        } else {
            self.import_id(&import.id)?
        };
        let Some(id) = id else {
            return Ok(None);
        };
        if import.key.is_some() && key.is_none() {
            return Ok(None);
        }
        Ok(Some((import.address(key.as_ref()), id)))
    }

    /// `None` while validating, when it is not known.
    fn import_key(&self, expr: &Expr) -> Result<Option<InstanceKey>> {
        let value = self.evaluate(expr)?;
        let index = value.as_i64().and_then(|index| usize::try_from(index).ok());
        match (value.data(), index) {
            (Data::Unknown(..), _) if self.evaluator.is_validating() => Ok(None),
            (Data::String(name), _) if !value.is_sensitive() => {
                Ok(Some(InstanceKey::Name(name.clone())))
            }
            (_, Some(index)) if !value.is_sensitive() => Ok(Some(InstanceKey::Index(index))),
            _ => Err(unsuitable("The key must be a string or a whole number", expr).into()),
        }
    }

    fn import_identity(&self, expr: &Expr) -> Result<Option<Value>> {
        let identity = self.evaluate(expr)?;
        let is_known = identity.is_wholly_known();
        if !is_known && self.evaluator.is_validating() {
            return Ok(None);
        }
        if !is_known || identity.has_secret() || identity.as_fields().is_none() {
            return Err(unsuitable("The identity must be an object", expr).into());
        }
        Ok(Some(identity))
    }

    fn import_id(&self, expr: &Expr) -> Result<Option<Value>> {
        let id = convert(&self.evaluate(expr)?, &Type::String).unwrap_or_default();
        match id.as_str() {
            _ if id.is_unknown() && self.evaluator.is_validating() => Ok(None),
            Some(text) if !text.is_empty() && !id.is_sensitive() => Ok(Some(text.into())),
            _ => Err(unsuitable("The id must be a string that is not empty", expr).into()),
        }
    }
}

fn unsuitable(requirement: &str, expr: &Expr) -> Diagnostic {
    let detail = format!("{requirement}, known before apply and not sensitive: the plan shows it.");
    Diagnostic::error(Code::InvalidBlock, "Invalid import block", detail).at(&expr.span())
}

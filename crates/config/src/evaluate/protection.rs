//! The value of `prevent_destroy`, which may differ between the instances of a module.

use groundplan_core::{Address, Code, Diagnostic, Files, Result, Type, convert};
use groundplan_lang::Expr;

use super::evaluator::Evaluator;
use super::scope::Frame;
use crate::constant;
use crate::ids::ItemId;

impl Evaluator<'_> {
    /// What the block `item` says about destroying the object at `address`.
    ///
    /// `None` if that cannot be worked out, as when the object's module has lost its instance.
    pub fn prevents_destroy(
        &self,
        item: ItemId,
        address: &Address,
        files: &dyn Files,
    ) -> Option<bool> {
        let lifecycle = &self.config.resource(item)?.declaration.lifecycle;
        let Some(expr) = &lifecycle.prevent_destroy else {
            return Some(false);
        };
        if let Some(value) = constant::value(expr) {
            return Some(
                convert(&value, &Type::Bool)
                    .ok()?
                    .as_bool()
                    .unwrap_or(false),
            );
        }
        let node = self.config.items[item].node;
        let module = *self.modules[node].by_path.get(&address.module)?;
        self.frame(node, module, files).prevents_destroy(expr).ok()
    }
}

impl Frame<'_> {
    pub(super) fn prevents_destroy(&self, expr: &Expr) -> Result<bool> {
        let value = self.evaluate(expr)?;
        let (code, problem) = match convert(&value, &Type::Bool) {
            _ if value.is_sensitive() => (Code::SecretExposed, "cannot be sensitive or ephemeral"),
            Ok(flag) if flag.is_unknown() && !self.evaluator.is_validating() => {
                (Code::NotKnownYet, "must be known before apply")
            }
            Ok(flag) if !flag.is_null() || constant::is_null(expr) => {
                return Ok(flag.as_bool().unwrap_or(false));
            }
            _ => (Code::WrongType, "must be true or false"),
        };
        let detail = format!("prevent_destroy {problem}.");
        let error = Diagnostic::error(code, "Invalid value for prevent_destroy", detail);
        Err(error.at(&expr.span()).into())
    }
}

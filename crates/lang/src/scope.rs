//! What an expression can see while it is evaluated.

use groundplan_core::{Code, Diagnostic, Result, Value};
use groundplan_io::Workspace;
use jiff::Timestamp;

use crate::functions::{NoFiles, Phase, ProviderFunctions, World};
use crate::syntax::Reference;

/// What an expression can see.
pub trait Scope {
    /// The value of a prefix of the reference, and how many steps that prefix took.
    ///
    /// For `var.a.b` that is the value of `var.a`, and 1.
    fn resolve(&self, reference: &Reference) -> Result<(Value, usize)>;

    /// Like [`Scope::resolve`], with the [sketch](crate::Expr::sketch) of the expression that the
    /// reference stands for. `None` if it stands for none, or for one that must not be shown.
    fn sketch(&self, _reference: &Reference) -> Option<(Value, usize)> {
        None
    }

    /// Whether a file may still be written before the expression counts, so that reading it now
    /// gives an unknown value. Its path is made from `sources`.
    fn awaits_file(&self, _sources: &[Reference], _is_unreadable: bool) -> bool {
        false
    }

    /// What functions can see besides their arguments.
    fn world(&self) -> World<'_>;

    /// The functions that can be called besides the built-in ones.
    fn provider_functions(&self) -> &ProviderFunctions;
}

/// The scope of a constant: no names, no files, no workspace and no provider functions.
pub struct NoNames;

impl Scope for NoNames {
    fn resolve(&self, reference: &Reference) -> Result<(Value, usize)> {
        let detail = "Only a constant can stand here.";
        let error = Diagnostic::error(Code::InvalidExpression, "Variables not allowed", detail);
        Err(error.at(&reference.span).into())
    }

    fn world(&self) -> World<'_> {
        World {
            workspace: None,
            files: &NoFiles,
            phase: Phase::Plan,
            plan_time: Timestamp::UNIX_EPOCH,
        }
    }

    fn provider_functions(&self) -> &ProviderFunctions {
        ProviderFunctions::none()
    }
}

/// The scope of a constant that may call any function. It has no names and no files.
#[derive(Clone, Copy)]
pub struct FunctionsOnly<'a> {
    /// Gives the root, the home directory and the clock.
    pub workspace: &'a Workspace,
    /// The functions that can be called besides the built-in ones.
    pub provider_functions: &'a ProviderFunctions,
}

impl Scope for FunctionsOnly<'_> {
    fn resolve(&self, reference: &Reference) -> Result<(Value, usize)> {
        NoNames.resolve(reference)
    }

    fn world(&self) -> World<'_> {
        World {
            workspace: Some(self.workspace),
            ..NoNames.world()
        }
    }

    fn provider_functions(&self) -> &ProviderFunctions {
        self.provider_functions
    }
}

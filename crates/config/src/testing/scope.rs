//! What the expressions of a test file see outside its assertions.

use std::collections::BTreeMap;

use groundplan_core::{Code, Diagnostic, Files, Result, Step, Value};
use groundplan_io::Workspace;
use groundplan_lang::{Phase, ProviderFunctions, Reference, Scope, World};

use crate::inputs::Given;

pub(super) struct FileScope<'a> {
    /// The outputs of the earlier runs, by their names.
    pub runs: &'a Value,
    pub variables: &'a BTreeMap<String, Given>,
    /// Those of the module's variables, once it is loaded.
    pub defaults: &'a BTreeMap<String, Value>,
    pub workspace: &'a Workspace,
    pub files: &'a dyn Files,
}

impl Scope for FileScope<'_> {
    fn resolve(&self, reference: &Reference) -> Result<(Value, usize)> {
        let name = reference.steps.first().and_then(|step| match step {
            Step::Key(name) => Some(&**name),
            Step::Index(_) => None,
        });
        let detail = match (&*reference.root, name) {
            ("run", _) => return Ok((self.runs.clone(), 0)),
            ("var", Some(name)) => match (self.variables.get(name), self.defaults.get(name)) {
                (Some(Given::Text(text)), _) => return Ok((text.as_str().into(), 1)),
                (Some(Given::Value(value)), _) => return Ok((value.clone()?, 1)),
                (None, Some(default)) => return Ok((default.clone(), 1)),
                (None, None) => {
                    format!("No variables block, file or flag gives var.{name} a value.")
                }
            },
            _ => "Only var.NAME and run.NAME.OUTPUT can be used here.".to_owned(),
        };
        let error = Diagnostic::error(Code::InvalidReference, "Invalid reference", detail);
        Err(error.at(&reference.span).into())
    }

    fn world(&self) -> World<'_> {
        World {
            workspace: Some(self.workspace),
            files: self.files,
            phase: Phase::Apply,
            plan_time: self.workspace.clock.now(),
        }
    }

    fn provider_functions(&self) -> &ProviderFunctions {
        ProviderFunctions::none()
    }
}

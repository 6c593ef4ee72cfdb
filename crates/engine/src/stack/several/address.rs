//! Names one stack, and opens it.

use std::collections::BTreeSet;

use groundplan_config::{Assignment, Settings, StackDeclaration};
use groundplan_core::Result;
use groundplan_io::Workspace;
use serde::{Deserialize, Serialize};

use super::invalid;
use crate::stack::Stack;

/// Makes a stack with its own providers and plugins. It has no assignments yet.
pub type Opener<'a> = &'a (dyn Fn(Workspace) -> Stack + Sync);

/// All that it takes to open a stack. Saved plans store it as it is.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StackAddress {
    /// From the directory that it was found below, or `.` for that one.
    pub directory: String,
    /// The label of its `stack` block, if it has one.
    pub label: Option<String>,
    pub workspace: Option<String>,
    pub var_files: Vec<String>,
    /// Its variables may choose its backend, so it must not remember that of another.
    has_own_data: bool,
}

impl StackAddress {
    pub(super) fn of_directory(directory: &str) -> Self {
        Self {
            directory: directory.to_owned(),
            ..Self::default()
        }
    }

    pub(super) fn declared(
        directory: &str,
        declaration: &StackDeclaration,
        settings: &Settings,
    ) -> Self {
        let is_remote = settings
            .backend
            .as_ref()
            .is_some_and(|(kind, ..)| kind != "local");
        Self {
            directory: directory.to_owned(),
            label: Some(declaration.name.clone()),
            workspace: declaration.workspace.clone(),
            var_files: declaration.var_files.clone(),
            has_own_data: is_remote && !declaration.var_files.is_empty(),
        }
    }

    /// Such as `apps/shop`, or `apps/shop:staging` for a declared one.
    pub fn name(&self) -> String {
        match (self.directory.as_str(), &self.label) {
            (directory, None) => directory.to_owned(),
            (".", Some(label)) => label.clone(),
            (directory, Some(label)) => format!("{directory}:{label}"),
        }
    }

    /// The stack that `name` means, seen from the directory of `base`.
    pub fn resolve(name: &str, base: &Stack, opener: Opener) -> Result<Self> {
        let is_declared_here = || {
            base.settings()
                .is_ok_and(|it| it.stacks.iter().any(|it| it.name == name))
        };
        let (directory, label) = match name.rsplit_once(':') {
            Some((directory, label)) => (directory, Some(label)),
            None if is_declared_here() => (".", Some(name)),
            None => (name, None),
        };
        let plain = Self::of_directory(directory);
        let settings = plain.open(base, opener)?.settings()?;
        let declaration = settings.stacks.iter().find(|it| Some(&*it.name) == label);
        match (declaration, label) {
            (Some(declaration), _) => Ok(Self::declared(directory, declaration, &settings)),
            (None, None) if settings.stacks.is_empty() => Ok(plain),
            (None, _) => {
                let names: Vec<&str> = settings.stacks.iter().map(|it| &*it.name).collect();
                let detail = match names.first() {
                    Some(first) => format!(
                        "{directory} declares these stacks: {}. Name one, as in {directory}:{first}.",
                        names.join(", ")
                    ),
                    None => format!("{directory} declares no stack, so its path alone names it."),
                };
                Err(invalid("No such stack", detail))
            }
        }
    }

    /// The stack, below the directory of `base`. It gets those of its flags that it has a use for.
    pub fn open(&self, base: &Stack, opener: Opener) -> Result<Stack> {
        let outer = base.workspace();
        let root = outer
            .path(&self.directory)
            .canonicalize()
            .map_err(|error| {
                let detail = format!(
                    "{}: {error}. `groundplan stacks` lists them.",
                    self.directory
                );
                invalid("No such stack", detail)
            })?;
        let mut environment = outer.environment.clone();
        if let Some(name) = &self.workspace {
            environment = environment.with("TF_WORKSPACE", name);
        }
        if let Some(label) = self.label.as_ref().filter(|_| self.has_own_data) {
            environment = environment.with(
                "TF_DATA_DIR",
                outer.data_directory().join("stacks").join(label),
            );
        }
        let stack = opener(Workspace {
            root: root.into(),
            environment,
            planned_outputs: Default::default(),
            ..outer.clone()
        });

        let mut assignments: Vec<Assignment> = self
            .var_files
            .iter()
            .cloned()
            .map(Assignment::File)
            .collect();
        let mut declared: Option<BTreeSet<String>> = None;
        for assignment in base.assignments() {
            match assignment {
                Assignment::File(path) => {
                    assignments.push(Assignment::File(outer.path(path).display().to_string()));
                }
                Assignment::Var(text) => {
                    let declared = declared.get_or_insert_with(|| stack.glance().variables);
                    if text
                        .split_once('=')
                        .is_none_or(|(name, _)| declared.contains(name))
                    {
                        assignments.push(assignment.clone());
                    }
                }
            }
        }
        Ok(stack.with_assignments(assignments))
    }
}

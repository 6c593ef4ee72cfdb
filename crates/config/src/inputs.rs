//! The values of the root module's variables, from the environment, files and flags.

use std::collections::BTreeMap;
use std::sync::Arc;

use groundplan_core::{
    Code, Diagnostic, Diagnostics, FileKind, Files, Redactor, Result, Severity, SourceFile, Span,
    Value,
};
use groundplan_io::Environment;

use crate::module::Variable;
use crate::{Config, constant, source};

/// One `-var` or `-var-file` flag.
#[derive(Clone)]
pub enum Assignment {
    /// `NAME=VALUE`.
    Var(String),
    /// The path of a variable file.
    File(String),
}

/// The values that the user gave for the root module's variables.
#[derive(Clone, Default)]
pub struct Inputs {
    /// The variables that were given. An error surfaces when its variable is evaluated.
    pub values: BTreeMap<String, Result<Value>>,
    /// About deprecated variables, and undeclared ones in files.
    pub warnings: Vec<Diagnostic>,
    /// Where each value that comes from a file is written.
    pub(crate) spans: BTreeMap<String, Span>,
}

/// A variable to ask the user for.
#[derive(Debug)]
pub struct Prompt {
    /// Without `var.`.
    pub name: String,
    /// From the `variable` block.
    pub description: Option<String>,
    /// The answer must not be echoed.
    pub sensitive: bool,
}

/// Reads the inputs from the weakest to the strongest: the environment, the files that are loaded
/// automatically, then `assignments` in order.
pub fn read_inputs(
    config: &Config,
    files: &dyn Files,
    environment: &Environment,
    assignments: &[Assignment],
) -> Result<Inputs> {
    RootVariables::of(config).read(files, environment, assignments)
}

/// A variable's value before it is known which variable takes it.
#[derive(Clone)]
pub(crate) enum Given {
    /// From the environment or a flag. The variable's type says how it is read.
    Text(String),
    Value(Result<Value>),
}

/// The variables of the root module, as they are given their values.
#[derive(Clone, Copy)]
pub(crate) struct RootVariables<'a> {
    pub declared: &'a BTreeMap<Arc<str>, Arc<Variable>>,
    pub redactor: &'a Redactor,
}

impl<'a> RootVariables<'a> {
    pub fn of(config: &'a Config) -> Self {
        Self {
            declared: &config.root().variables,
            redactor: &config.workspace.redactor,
        }
    }

    /// The inputs for those of `given` that are declared.
    pub fn take(self, given: &BTreeMap<String, Given>) -> Inputs {
        let mut inputs = Inputs::default();
        for (name, variable) in self.declared {
            let value = match given.get(&**name) {
                Some(Given::Text(text)) => parse_text(variable, text, "-var or the environment"),
                Some(Given::Value(value)) => value.clone(),
                None => continue,
            };
            inputs.set(self, variable, value, None);
        }
        inputs
    }

    /// See [`read_inputs`].
    pub fn read(
        self,
        files: &dyn Files,
        environment: &Environment,
        assignments: &[Assignment],
    ) -> Result<Inputs> {
        let root = self;
        let mut inputs = Inputs::default();
        let mut errors = Diagnostics::new();
        let variables = self.declared;
        for (key, text) in environment.texts() {
            if let Some(name) = key.strip_prefix("TF_VAR_")
                && let Some(variable) = variables.get(name)
            {
                inputs.set(root, variable, parse_text(variable, text, key), None);
            }
        }
        for path in errors
            .absorb(automatic_files(files, source::ROOT))
            .unwrap_or_default()
        {
            errors.absorb(inputs.read_file(root, files, &path));
        }
        for assignment in assignments {
            errors.absorb(match assignment {
                Assignment::Var(text) => inputs.read_flag(root, text),
                Assignment::File(path) => inputs.read_file(root, files, path),
            });
        }
        for (name, variable) in variables {
            if let Some(advice) = &variable.deprecated
                && inputs.values.contains_key(&**name)
            {
                let detail = format!("{name:?} is deprecated: {advice}");
                let warning = Diagnostic::warning(Code::Deprecated, "Deprecated variable", detail);
                inputs.warnings.push(warning);
            }
        }
        errors.or(inputs)
    }
}

/// The variable files that are read without a flag: `terraform.tfvars`, then `*.auto.tfvars`.
pub(crate) fn automatic_files(files: &dyn Files, directory: &str) -> Result<Vec<String>> {
    let entries = files.list(directory).map_err(|error| {
        let detail = format!("The directory cannot be listed: {error}.");
        Diagnostic::error(Code::FileError, "Unreadable directory", detail)
    })?;
    let mut standard = Vec::new();
    let mut automatic = Vec::new();
    for (name, kind) in entries {
        let is_ignored = source::is_editor_file(&name) && !name.starts_with(".auto.");
        if kind != FileKind::File || is_ignored {
            continue;
        }
        let native_name = name.strip_suffix(".json").unwrap_or(&name);
        if native_name == "terraform.tfvars" {
            standard.push(name);
        } else if native_name.ends_with(".auto.tfvars") {
            automatic.push(name);
        }
    }
    standard.sort();
    automatic.sort();
    let names = standard.iter().chain(&automatic);
    Ok(names.map(|name| source::join(directory, name)).collect())
}

impl Inputs {
    /// The variables that have neither a value nor a default.
    pub fn missing(&self, config: &Config) -> Vec<Prompt> {
        let variables = config.root().variables.values();
        let missing = variables
            .filter(|each| each.default.is_none() && !self.values.contains_key(&*each.name));
        let prompt = |variable: &Variable| Prompt {
            name: variable.name.to_string(),
            description: variable.description.clone(),
            sensitive: variable.marks().is_secret(),
        };
        missing.map(|variable| prompt(variable)).collect()
    }

    /// Sets a variable from what the user typed.
    pub fn answer(&mut self, config: &Config, name: &str, text: &str) -> Result<()> {
        let root = RootVariables::of(config);
        let variable = declared(root, name, "The answer")?;
        let value = parse_text(variable, text, "the answer")?;
        self.set(root, variable, Ok(value), None);
        Ok(())
    }

    fn set(
        &mut self,
        root: RootVariables,
        variable: &Variable,
        value: Result<Value>,
        span: Option<Span>,
    ) {
        let value = value.map(|value| value.marked(variable.marks()));
        if let Ok(value) = &value {
            root.redactor.remember_secrets_in(value);
        }
        self.values.insert(variable.name.to_string(), value);
        match span {
            Some(span) => self.spans.insert(variable.name.to_string(), span),
            None => self.spans.remove(&*variable.name),
        };
    }

    fn read_flag(&mut self, root: RootVariables, assignment: &str) -> Result<()> {
        let (name, text) = split_assignment(assignment)?;
        let variable = declared(root, name, "A -var option")?;
        self.set(root, variable, parse_text(variable, text, "-var"), None);
        Ok(())
    }

    fn read_file(&mut self, root: RootVariables, files: &dyn Files, path: &str) -> Result<()> {
        files.withhold(path);
        let file = source::read_file(files, path, true)?;
        let content = groundplan_lang::parse_file(&file)?.content(&[])?;
        let mut errors = Diagnostics::new();
        for block in content.blocks {
            let detail = "A variable file holds only lines of the form NAME = VALUE. Variables \
                          are declared in .tf files.";
            errors.push(
                Diagnostic::error(Code::InvalidBlock, "Unexpected block", detail).at(&block.header),
            );
        }
        for attribute in content.attributes {
            let value = constant::evaluate(&attribute.expr, "A value in a variable file");
            match (declared(root, &attribute.name, path), errors.absorb(value)) {
                (Ok(variable), Some(value)) => {
                    self.set(root, variable, Ok(value), Some(attribute.expr.span()));
                }
                (Ok(_), None) => {}
                // One file of variables is often shared by several configurations.
                (Err(mut undeclared), _) => {
                    undeclared.severity = Severity::Warning;
                    self.warnings.push(undeclared.at(&attribute.name_span));
                }
            }
        }
        errors.or(())
    }
}

/// The name and the text in the value of a `-var` flag.
pub(crate) fn split_assignment(assignment: &str) -> Result<(&str, &str), Diagnostic> {
    assignment.split_once('=').ok_or_else(|| {
        let detail =
            "A -var option has no equals sign. Write -var NAME=VALUE, with no space in between.";
        Diagnostic::error(Code::InvalidUsage, "Invalid -var option", detail)
    })
}

/// The root variable `name`. `setter` starts the sentence of the error, as in "A -var option".
fn declared<'a>(
    root: RootVariables<'a>,
    name: &str,
    setter: &str,
) -> Result<&'a Variable, Diagnostic> {
    let variables = root.declared;
    if let Some(variable) = variables.get(name) {
        return Ok(variable);
    }
    let detail = format!("{setter} sets {name:?}, but the root module declares no such variable.");
    let error = Diagnostic::error(
        Code::InvalidVariable,
        "Value for undeclared variable",
        detail,
    );
    Err(error.suggesting(name, variables.keys().map(|name| &**name)))
}

/// A value that was typed, or that is in the environment. `origin` says where, for the error.
fn parse_text(variable: &Variable, text: &str, origin: &str) -> Result<Value> {
    if variable.takes_text() {
        return Ok(text.into());
    }
    let name = &variable.name;
    let file = SourceFile::new(format!("<value for var.{name}>"), text, true);
    if let Ok(expr) = groundplan_lang::parse_expression(&file)
        && let Some(value) = constant::value(&expr)
    {
        return Ok(value);
    }
    // The parser's own words might quote a part of the value.
    let summary = "Invalid value for input variable";
    let detail = format!(
        "The value of {name:?} from {origin} is not a constant expression. Its type is not a \
         plain string, number or bool, so write it as in a .tfvars file, such as [\"a\", \"b\"] \
         or {{ key = \"value\" }}, in single quotes for the shell."
    );
    let error = Diagnostic::error(Code::InvalidVariable, summary, detail);
    Err(error.at(&variable.header).into())
}

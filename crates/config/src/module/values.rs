//! `variable`, `output` and `check` blocks.

use std::sync::Arc;

use groundplan_core::{Code, Diagnostic, Marks, Result, Span, Type, Value, convert};
use groundplan_lang::{Block, Expr, Reference, Scope};

use super::meta::{Condition, read_depends_on};
use super::outline::NamedBlock;
use crate::constant;
use crate::findings::Findings;
use crate::reference::{Referent, Symbol};

/// Arguments of a module block, which therefore cannot be variables.
const RESERVED: [&str; 8] = [
    "source",
    "version",
    "providers",
    "count",
    "for_each",
    "lifecycle",
    "depends_on",
    "locals",
];

/// A `variable` block.
#[derive(Clone)]
pub struct Variable {
    pub name: Arc<str>,
    pub header: Span,
    pub description: Option<String>,
    pub deprecated: Option<String>,
    pub ty: Type,
    pub type_expression: Option<Expr>,
    /// The default as it is written, and its value converted to the type.
    pub default: Option<(Expr, Value)>,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub nullable: bool,
    /// `const = true`: its value must be known before the configuration is loaded.
    pub is_constant: bool,
    pub validations: Vec<Condition>,
}

impl Variable {
    pub fn read(block: &NamedBlock, constants: &dyn Scope, findings: &mut Findings) -> Self {
        let name = block.name();
        if RESERVED.contains(&&*name) {
            let detail = format!(
                "{name:?} has a meaning of its own in a module block. Choose another name."
            );
            findings.error(
                &block.header,
                Code::InvalidBlock,
                "Invalid variable name",
                detail,
            );
        }
        let mut section = block.open(&[("validation", 0)], findings);
        let type_expression = section.expression("type");
        let ty = type_expression
            .as_ref()
            .and_then(|ty| section.findings.diagnostics.absorb(ty.as_type(constants)));
        let mut variable = Self {
            name,
            header: block.header.clone(),
            description: section.text("description"),
            deprecated: section.text("deprecated"),
            ty: ty.unwrap_or(Type::Any),
            type_expression,
            default: None,
            sensitive: section.flag("sensitive").unwrap_or(false),
            ephemeral: section.flag("ephemeral").unwrap_or(false),
            is_constant: section.flag("const").unwrap_or(false),
            nullable: section.flag("nullable").unwrap_or(true),
            validations: Condition::read_all(&mut section, "validation"),
        };
        if let Some(default) = section.expression("default") {
            let value = section
                .findings
                .diagnostics
                .absorb(variable.read_default(&default));
            variable.default = Some((
                default.without_json_templates(),
                value.unwrap_or(Value::UNKNOWN),
            ));
        }
        section.finish("A variable block");
        variable
    }

    /// What its value is marked with, whatever it is given.
    pub fn marks(&self) -> Marks {
        Marks {
            sensitive: self.sensitive,
            ephemeral: self.ephemeral,
        }
    }

    fn read_default(&self, default: &Expr) -> Result<Value> {
        let value = constant::evaluate(default, "A default")?.marked(self.marks());
        let detail = match convert(&value, &self.ty) {
            Ok(value) if self.nullable || !value.is_null() => return Ok(value),
            Ok(_) => "A variable with nullable = false cannot default to null.".to_owned(),
            Err(error) => format!(
                "The default of {:?} does not fit its type: {error}.",
                self.name
            ),
        };
        let summary = "Invalid default value for variable";
        let error = Diagnostic::error(Code::InvalidVariable, summary, detail);
        Err(error.at(&default.span()).into())
    }

    /// Whether a value from the command line or the environment is text, rather than an expression.
    pub fn takes_text(&self) -> bool {
        self.type_expression.is_none()
            || matches!(self.ty, Type::String | Type::Number | Type::Bool)
    }

    /// Whether the validations refer to other variables, locals or resources, and so must wait for
    /// them.
    pub fn validates_against_others(&self) -> bool {
        let own = Symbol::Variable(self.name.clone());
        let is_other = |reference: Reference| match Referent::of(&reference) {
            Ok((Referent::Symbol(symbol), _)) => symbol != own,
            _ => false,
        };
        Condition::expressions(&self.validations)
            .flat_map(Expr::references)
            .any(is_other)
    }
}

/// An `output` block.
#[derive(Clone)]
pub struct Output {
    pub name: Arc<str>,
    pub header: Span,
    pub description: Option<String>,
    pub deprecated: Option<String>,
    /// Absent in a configuration that is refused, and where a test overrides the module.
    pub value: Option<Expr>,
    /// What a test gives it in place of its value.
    pub stand_in: Value,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub depends_on: Vec<Reference>,
    pub preconditions: Vec<Condition>,
}

impl Output {
    pub fn read(block: &NamedBlock, findings: &mut Findings) -> Self {
        let mut section = block.open(&[("precondition", 0)], findings);
        let output = Self {
            name: block.name(),
            header: block.header.clone(),
            description: section.text("description"),
            deprecated: section.text("deprecated"),
            sensitive: section.flag("sensitive").unwrap_or(false),
            ephemeral: section.flag("ephemeral").unwrap_or(false),
            depends_on: read_depends_on(&mut section),
            preconditions: Condition::read_all(&mut section, "precondition"),
            value: section.require("value").map(|value| value.expr),
            stand_in: Value::NULL,
        };
        section.finish("An output block");
        output
    }
}

/// A `check` block.
pub struct Check {
    pub name: Arc<str>,
    pub header: Span,
    pub assertions: Vec<Condition>,
}

impl Check {
    /// The check, and the `data` blocks inside it.
    pub fn read(block: &NamedBlock, findings: &mut Findings) -> (Self, Vec<Block>) {
        let mut section = block.open(&[("assert", 0), ("data", 2)], findings);
        let reported = section.findings.count();
        let assertions = Condition::read_all(&mut section, "assert");
        let data = section.blocks("data");
        section.finish("A check block");
        // An assertion that was reported as malformed is not also missing.
        if assertions.is_empty() && findings.count() == reported {
            findings.error(
                &block.header,
                Code::MissingArgument,
                "Missing assertion",
                "A check block needs at least one assert block.",
            );
        }
        let check = Self {
            name: block.name(),
            header: block.header.clone(),
            assertions,
        };
        (check, data)
    }
}

//! `run` blocks.

use std::sync::Arc;

use groundplan_core::{Address, Code, Diagnostic, Digest, Path, Span, Step, Target};
use groundplan_lang::{Attribute, Block, Expr};

use super::doubles::{OVERRIDE_KINDS, Override};
use crate::constant;
use crate::findings::Findings;
use crate::module::{Condition, parse_target, read_providers, static_list};
use crate::section::Section;

const KINDS: [(&str, usize); 4] = [
    ("plan_options", 0),
    ("variables", 0),
    ("module", 0),
    ("assert", 0),
];

/// How far a run goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Plan,
    Apply,
}

/// One `run` block.
pub struct Run {
    pub name: Arc<str>,
    pub header: Span,
    pub command: Command,
    pub is_refresh_only: bool,
    pub refreshes: bool,
    pub replace: Vec<Address>,
    pub targets: Vec<Target>,
    /// The entries of `expect_failures`.
    pub expected: Vec<Checkable>,
    pub(crate) assertions: Vec<Condition>,
    pub(crate) module: Option<TestModule>,
    pub(super) variables: Vec<Attribute>,
    /// The name in the module, and the name in the test file.
    pub(super) providers: Vec<(Expr, Expr)>,
    pub(super) overrides: Vec<Override>,
}

/// The `module` block of a run.
#[derive(Clone)]
pub(crate) struct TestModule {
    pub source: Expr,
    pub version: Option<Expr>,
}

impl TestModule {
    /// The same for all runs of one module, and fit to be part of a file's name.
    pub fn key(&self) -> String {
        let source = constant::text(&self.source).unwrap_or_default();
        let source = crate::source::join(crate::source::ROOT, &source);
        Digest::of(source.as_bytes()).to_string()[..12].to_owned()
    }
}

/// A block that has conditions.
pub struct Checkable {
    /// As it is written, such as `var.size`.
    pub name: String,
    pub span: Span,
    subject: Subject,
}

enum Subject {
    /// A variable, an output or a check, as in a failure's `argument`.
    Value(Path),
    Resource(Address),
}

impl Checkable {
    /// Whether a diagnostic reports that one of its conditions does not hold.
    pub fn has_failed_in(&self, diagnostic: &Diagnostic) -> bool {
        diagnostic.code == Code::ConditionFailed
            && match &self.subject {
                Subject::Value(path) => diagnostic.argument.as_ref() == Some(path),
                Subject::Resource(own) => {
                    let address = diagnostic.address.as_deref();
                    address.is_some_and(|it| own.contains(it) || *own == it.block())
                }
            }
    }

    fn parse(expr: &Expr) -> Option<Self> {
        let reference = expr.as_reference()?;
        let subject = match (&*reference.root, &reference.steps[..]) {
            (keyword @ ("var" | "output" | "check"), [Step::Key(name), ..]) => {
                Subject::Value(Path::keys([keyword, name]))
            }
            ("local" | "run", _) => return None,
            _ => match parse_target(&reference)? {
                Target::Resource(address) => Subject::Resource(address),
                Target::Module(_) => return None,
            },
        };
        Some(Self {
            name: reference.to_string(),
            span: expr.span(),
            subject,
        })
    }
}

impl Run {
    /// Tells the states of one file apart: the runs of each module share one.
    pub fn state_key(&self) -> String {
        self.module
            .as_ref()
            .map_or_else(|| "root".to_owned(), TestModule::key)
    }

    pub(super) fn read(block: &Block, findings: &mut Findings) -> Self {
        let kinds = [&KINDS[..], &OVERRIDE_KINDS].concat();
        let mut section = Section::open(block, &kinds, findings);
        let command = if section.is_second_keyword("command", ["apply", "plan"]) {
            Command::Plan
        } else {
            Command::Apply
        };
        let mut options = section.merged("plan_options", &[]);
        let is_refresh_only = options.is_second_keyword("mode", ["normal", "refresh-only"]);
        let refreshes = options.flag("refresh").unwrap_or(true);
        let target = |expr: &Expr| parse_target(&expr.as_reference()?);
        let instance = |expr: &Expr| match target(expr)? {
            Target::Resource(address) => Some(address),
            Target::Module(_) => None,
        };
        let replace = read_list(&mut options, "replace", "a resource", instance);
        let targets = read_list(&mut options, "target", "a resource or a module", target);
        options.finish("A plan_options block");
        let checkables = "a variable, an output, a check, a resource or a data source";
        let run = Self {
            name: block.labels[0].clone(),
            header: block.header.clone(),
            command,
            is_refresh_only,
            refreshes,
            replace,
            targets,
            expected: read_list(
                &mut section,
                "expect_failures",
                checkables,
                Checkable::parse,
            ),
            assertions: Condition::read_all(&mut section, "assert"),
            module: read_module(&mut section),
            variables: read_variables(&mut section),
            providers: read_providers(&mut section),
            overrides: Override::read_all(&mut section),
        };
        section.finish("A run block");
        run
    }
}

pub(super) fn read_variables(section: &mut Section) -> Vec<Attribute> {
    let mut block = section.merged("variables", &[]);
    let variables = block.rest();
    block.finish("A variables block");
    variables
}

fn read_module(section: &mut Section) -> Option<TestModule> {
    if !section.has_or_generates_block("module") {
        return None;
    }
    let mut block = section.merged("module", &[]);
    let source = block.require("source");
    let version = block.expression("version");
    block.finish("The module block of a run");
    Some(TestModule {
        source: source?.expr,
        version,
    })
}

/// Takes a list of addresses, each of which must be that of `what`.
fn read_list<T>(
    section: &mut Section,
    name: &'static str,
    what: &str,
    parse: impl Fn(&Expr) -> Option<T>,
) -> Vec<T> {
    let Some(list) = section.expression(name) else {
        return Vec::new();
    };
    let mut parsed = Vec::new();
    for entry in static_list(&list, name, section.findings) {
        match parse(&entry) {
            Some(each) => parsed.push(each),
            None => {
                let detail = format!("Each entry of {name} names {what}, without quotes.");
                section.findings.error(
                    &entry.span(),
                    Code::InvalidArgument,
                    "Invalid address",
                    detail,
                );
            }
        }
    }
    parsed
}

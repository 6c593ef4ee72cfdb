//! The arguments that several kinds of block share.

use groundplan_core::Code;
use groundplan_lang::{Expr, Reference};

use crate::constant;
use crate::findings::Findings;
use crate::section::Section;

/// How the instances of a block are keyed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repetition {
    /// One instance without a key, or none if `lifecycle.enabled` is false.
    Single,
    /// By index, from zero.
    Count,
    /// By the keys of a map or the members of a set.
    ForEach,
}

/// The argument that says how many instances a block has.
pub enum Repeat {
    Once,
    /// OpenTofu's `lifecycle { enabled }`: one or none.
    If(Expr),
    Count(Expr),
    ForEach(Expr),
}

impl Repeat {
    /// Takes `count` and `for_each`. `enabled` is the argument from the `lifecycle` block.
    pub fn read(section: &mut Section, enabled: Option<Expr>) -> Self {
        let count = section.expression("count").map(Self::Count);
        let for_each = section.expression("for_each").map(Self::ForEach);
        let mut given = [count, for_each, enabled.map(Self::If)]
            .into_iter()
            .flatten();
        let repeat = given.next().unwrap_or(Self::Once);
        if let Some(second) = given.next().as_ref().and_then(Self::expression) {
            let detail = "A block can have only one of count, for_each and lifecycle.enabled.";
            section.findings.error(
                &second.span(),
                Code::InvalidArgument,
                "Invalid combination of arguments",
                detail,
            );
        }
        repeat
    }

    pub fn expression(&self) -> Option<&Expr> {
        match self {
            Self::Once => None,
            Self::If(expr) | Self::Count(expr) | Self::ForEach(expr) => Some(expr),
        }
    }

    pub fn kind(&self) -> Repetition {
        match self {
            Self::Once | Self::If(_) => Repetition::Single,
            Self::Count(_) => Repetition::Count,
            Self::ForEach(_) => Repetition::ForEach,
        }
    }
}

/// A `validation`, `precondition`, `postcondition` or `assert` block.
#[derive(Clone)]
pub struct Condition {
    pub test: Expr,
    pub message: Expr,
}

impl Condition {
    /// Takes all the blocks of one kind from `section`.
    pub fn read_all(section: &mut Section, kind: &str) -> Vec<Self> {
        let mut conditions = Vec::new();
        for block in section.blocks(kind) {
            let mut rule = Section::open(&block, &[], section.findings);
            let test = rule.require("condition");
            let message = rule.require("error_message");
            rule.finish(&format!("The {kind} block"));
            if let (Some(test), Some(message)) = (test, message) {
                conditions.push(Self {
                    test: test.expr,
                    message: message.expr,
                });
            }
        }
        conditions
    }

    pub fn expressions(conditions: &[Self]) -> impl Iterator<Item = &Expr> {
        conditions
            .iter()
            .flat_map(|condition| [&condition.test, &condition.message])
    }
}

/// The elements of an argument that must be a list written in place.
pub fn static_list(list: &Expr, name: &str, findings: &mut Findings) -> Vec<Expr> {
    list.as_items().unwrap_or_else(|| {
        let detail = format!(
            "{name} must be a list in square brackets. It is read before anything is evaluated."
        );
        findings.error(
            &list.span(),
            Code::InvalidArgument,
            "Invalid expression",
            detail,
        );
        Vec::new()
    })
}

pub fn read_depends_on(section: &mut Section) -> Vec<Reference> {
    let Some(list) = section.expression("depends_on") else {
        return Vec::new();
    };
    let mut references = Vec::new();
    for entry in static_list(&list, "depends_on", section.findings) {
        if let Some(reference) = constant::reference(&entry) {
            references.push(reference);
        } else {
            let summary = "Invalid depends_on reference";
            let detail = "Each entry of depends_on names one resource or module, as in \
                          terraform_data.example.";
            section
                .findings
                .error(&entry.span(), Code::InvalidArgument, summary, detail);
        }
    }
    references
}

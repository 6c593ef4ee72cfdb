//! Expressions, and what can be learnt from one without evaluating it.

use std::fmt;
use std::sync::Arc;

use groundplan_core::{Result, SourceFile, Span, Step};

use super::ast::{Access, Accessor, Node, NodeKind, Reference, Tree};
use super::json::parse_embedded_expression;
use crate::unicode::normalized;

/// An expression in either syntax. Cheap to clone.
#[derive(Clone)]
pub struct Expr {
    pub(crate) file: Arc<SourceFile>,
    pub(crate) node: Tree,
}

/// A function call that is written in an expression.
#[derive(Clone, Debug)]
pub struct Call {
    /// The function's name, without a `core::` before it.
    pub name: Arc<str>,
    /// The whole call.
    pub span: Span,
    /// As they are written, without expanding a `...`.
    pub arguments: Vec<Expr>,
}

impl Expr {
    pub(crate) fn new(file: &Arc<SourceFile>, node: Tree) -> Self {
        Self {
            file: file.clone(),
            node,
        }
    }

    pub(crate) fn part(&self, node: &Tree) -> Self {
        Self::new(&self.file, node.clone())
    }

    /// Where it is written.
    pub fn span(&self) -> Span {
        self.file.span(self.node.range.clone())
    }

    /// The same expression for a place that takes only constants, such as a variable's default or a
    /// `.tfvars.json` file. There the strings of the JSON syntax are plain text, not templates.
    #[must_use]
    pub fn without_json_templates(&self) -> Expr {
        fn plain(node: &Tree) -> Tree {
            let kind = match &node.kind {
                NodeKind::JsonString(text, Some(_)) => NodeKind::Literal(normalized(text)),
                NodeKind::Tuple(items) => NodeKind::Tuple(items.iter().map(plain).collect()),
                NodeKind::Object(entries) => NodeKind::Object(
                    entries
                        .iter()
                        .map(|(key, value)| (plain(key), plain(value)))
                        .collect(),
                ),
                _ => return node.clone(),
            };
            Arc::new(Node {
                range: node.range.clone(),
                kind,
            })
        }
        Self::new(&self.file, plain(&self.node))
    }

    /// The free variables, in the order of the text.
    pub fn references(&self) -> Vec<Reference> {
        let mut references = Vec::new();
        self.node
            .walk(&mut Vec::new(), &mut |node, bound| match &node.kind {
                NodeKind::Variable(reference, _) if !bound.contains(&&*reference.root) => {
                    references.push((**reference).clone());
                }
                _ => {}
            });
        references
    }

    /// Every function call, outer ones first.
    pub fn calls(&self) -> Vec<Call> {
        let mut calls = Vec::new();
        self.node.walk(&mut Vec::new(), &mut |node, _| {
            if let NodeKind::Call(call) = &node.kind {
                calls.push(Call {
                    name: call.bare_name(),
                    span: self.file.span(node.range.clone()),
                    arguments: call
                        .arguments
                        .iter()
                        .map(|argument| self.part(argument))
                        .collect(),
                });
            }
        });
        calls
    }

    /// This expression; for a string of the JSON syntax, the expression that it spells.
    pub(crate) fn spelled(&self) -> Result<Expr> {
        match &self.node.kind {
            NodeKind::JsonString(text, _) => {
                let tree = parse_embedded_expression(&self.file, self.node.range.clone(), text)?;
                Ok(self.part(&tree))
            }
            _ => Ok(self.clone()),
        }
    }

    /// The reference that the whole expression is. In the JSON syntax, that is a string which holds
    /// one.
    pub fn as_reference(&self) -> Option<Reference> {
        match &self.spelled().ok()?.node.kind {
            NodeKind::Variable(reference, accessors)
                if reference.steps.len() == accessors.len() =>
            {
                Some((**reference).clone())
            }
            _ => None,
        }
    }

    /// The steps after the keyword in `null.name`, which is how the null provider's alias is named.
    pub fn as_steps_after_null(&self) -> Option<Vec<Step>> {
        let is_null = |node: &Node| matches!(&node.kind, NodeKind::Literal(it) if it.is_null());
        let spelled = self.spelled().ok()?;
        match &spelled.node.kind {
            NodeKind::Access(base, accessors) if is_null(base) => {
                accessors.iter().map(Accessor::as_step).collect()
            }
            _ => is_null(&spelled.node).then(Vec::new),
        }
    }

    /// The two parts of `something[key]`, whatever the key is.
    pub fn split_last_index(&self) -> Option<(Expr, Expr)> {
        let spelled = self.spelled().ok()?;
        let (NodeKind::Variable(_, accessors) | NodeKind::Access(_, accessors)) =
            &spelled.node.kind
        else {
            return None;
        };
        let (last, before) = accessors.split_last()?;
        let Access::Index(key) = &last.kind else {
            return None;
        };
        let kind = match &spelled.node.kind {
            NodeKind::Variable(reference, _) => {
                let mut reference = reference.clone();
                reference.steps.truncate(before.len());
                NodeKind::Variable(reference, before.to_vec())
            }
            NodeKind::Access(base, _) => NodeKind::Access(base.clone(), before.to_vec()),
            _ => return None,
        };
        let range = spelled.node.range.clone();
        Some((self.part(&Arc::new(Node { range, kind })), self.part(key)))
    }

    /// The call that the whole expression is.
    pub fn as_call(&self) -> Option<Call> {
        let NodeKind::Call(_) = self.node.kind else {
            return None;
        };
        self.calls().into_iter().next()
    }

    /// The items of a tuple constructor.
    pub fn as_items(&self) -> Option<Vec<Expr>> {
        let NodeKind::Tuple(items) = &self.node.kind else {
            return None;
        };
        Some(items.iter().map(|item| self.part(item)).collect())
    }

    /// The keys and values of an object constructor. A bare key evaluates to its name.
    pub fn as_entries(&self) -> Option<Vec<(Expr, Expr)>> {
        let NodeKind::Object(entries) = &self.node.kind else {
            return None;
        };
        Some(
            entries
                .iter()
                .map(|(key, value)| (self.part(key), self.part(value)))
                .collect(),
        )
    }

    /// The parts of `reference[key].constant.steps`, where the key is not a constant.
    pub fn as_index(&self) -> Option<(Expr, Expr, Vec<Step>)> {
        let spelled = self.spelled().ok()?;
        let NodeKind::Variable(reference, accessors) = &spelled.node.kind else {
            return None;
        };
        let (before, after) = accessors.split_at(reference.steps.len());
        let (computed, after) = after.split_first()?;
        let Access::Index(key) = &computed.kind else {
            return None;
        };
        let steps = after.iter().map(Accessor::as_step).collect::<Option<_>>()?;
        let kind = NodeKind::Variable(reference.clone(), before.to_vec());
        let collection = Arc::new(Node {
            range: reference.span.range.clone(),
            kind,
        });
        Some((self.part(&collection), self.part(key), steps))
    }
}

/// Shows the place and not the text, which may be a secret.
impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Expr({:?})", self.span())
    }
}

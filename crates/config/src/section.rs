//! Reads the body of a block part by part, so that whatever nobody asked for is an error.

use std::collections::HashMap;
use std::sync::Arc;

use groundplan_core::{Code, Diagnostic, Span, Type, Value, nearest};
use groundplan_lang::{Attribute, Block, Body, Expr};

use crate::constant;
use crate::findings::Findings;

/// The kind of block whose content is never the language's own, such as an argument named `count`.
pub const ESCAPE: &str = "_";

/// The parts of a block that have not been taken yet, with those of its overrides merged in.
pub struct Section<'a> {
    pub findings: &'a mut Findings,
    header: Span,
    attributes: Vec<Attribute>,
    blocks: Vec<LayeredBlock>,
    /// The kinds of nested block that it can hold, each with its number of labels.
    kinds: Vec<(&'a str, usize)>,
    /// The names of the arguments that were asked for, which are suggested for a misspelt one.
    asked: Vec<&'a str>,
}

struct LayeredBlock {
    /// Which body it is in: 0 for the block's own, then one for each override.
    layer: usize,
    block: Block,
}

impl<'a> Section<'a> {
    /// A block without overrides. `kinds` has each kind of nested block with its number of labels.
    pub fn open(block: &Block, kinds: &[(&'a str, usize)], findings: &'a mut Findings) -> Self {
        let bodies = std::slice::from_ref(&block.body);
        Self::merge(&block.header, bodies, kinds, findings)
    }

    /// Like [`Section::open`], where `bodies` is the block's own followed by those of its
    /// overrides.
    pub fn merge(
        header: &Span,
        bodies: &[Body],
        kinds: &[(&'a str, usize)],
        findings: &'a mut Findings,
    ) -> Self {
        let mut attributes = Vec::<Attribute>::new();
        let mut blocks = Vec::new();
        let mut positions: HashMap<Arc<str>, usize> = HashMap::new();
        for (layer, body) in bodies.iter().enumerate() {
            let Some(content) = findings.diagnostics.absorb(body.content(kinds)) else {
                continue;
            };
            for block in content.blocks {
                blocks.push(LayeredBlock { layer, block });
            }
            for attribute in content.attributes {
                let position = positions.entry(attribute.name.clone());
                let position = *position.or_insert(attributes.len());
                match attributes.get_mut(position) {
                    Some(old) => override_argument(old, attribute, findings),
                    None => attributes.push(attribute),
                }
            }
        }
        Self {
            findings,
            header: header.clone(),
            attributes,
            blocks,
            kinds: kinds.to_vec(),
            asked: Vec::new(),
        }
    }

    pub fn header(&self) -> &Span {
        &self.header
    }

    /// Whether a block of this kind, or a `dynamic` block for it, is still to be taken.
    pub fn has_or_generates_block(&self, kind: &str) -> bool {
        let mut generated = self.blocks.iter().map(|each| generated_kind(&each.block));
        self.has_block(kind) || generated.any(|each| each == Some(kind))
    }

    /// Takes an optional argument.
    pub fn take(&mut self, name: &'a str) -> Option<Attribute> {
        self.asked.push(name);
        let position = self.position_of(name)?;
        Some(self.attributes.remove(position))
    }

    /// Takes the expression of an optional argument.
    pub fn expression(&mut self, name: &'a str) -> Option<Expr> {
        self.take(name).map(|attribute| attribute.expr)
    }

    /// Takes an argument, and reports it if it is missing.
    pub fn require(&mut self, name: &'a str) -> Option<Attribute> {
        if let Some(attribute) = self.take(name) {
            return Some(attribute);
        }
        // A misspelling, or a block in its place, is reported by `finish`.
        let is_misspelt = nearest(name, self.attributes.iter().map(|each| &*each.name)).is_some();
        if !is_misspelt && !self.has_block(name) {
            let summary = "Missing required argument";
            let detail = format!("The argument {name:?} is required here.");
            self.findings
                .error(&self.header, Code::MissingArgument, summary, detail);
        }
        None
    }

    /// Takes an optional argument that must be a constant bool.
    pub fn flag(&mut self, name: &'a str) -> Option<bool> {
        self.constant(name, &Type::Bool)?.as_bool()
    }

    /// Takes an optional argument that must be a constant string.
    pub fn text(&mut self, name: &'a str) -> Option<String> {
        let value = self.constant(name, &Type::String)?;
        value.as_str().map(str::to_owned)
    }

    /// Takes an optional argument that is one of two keywords, and tells whether it is the second.
    pub fn is_second_keyword(&mut self, name: &'a str, keywords: [&str; 2]) -> bool {
        let Some(expr) = self.expression(name) else {
            return false;
        };
        let reference = constant::reference(&expr).filter(|it| it.steps.is_empty());
        let word = reference.as_ref().map(|it| &*it.root);
        if !word.is_some_and(|word| keywords.contains(&word)) {
            let [first, second] = keywords;
            let detail = format!("Write {name} = {first} or {name} = {second}.");
            self.findings.error(
                &expr.span(),
                Code::InvalidArgument,
                "Invalid keyword",
                detail,
            );
        }
        word == Some(keywords[1])
    }

    /// Adds the content of the `_` block. The language's own arguments must have been taken.
    pub fn unescape(&mut self) {
        for LayeredBlock { layer, block } in self.take_blocks(ESCAPE) {
            let content = self
                .findings
                .diagnostics
                .absorb(block.body.content(&self.kinds));
            let content = content.unwrap_or_default();
            for attribute in content.attributes {
                match self.position_of(&attribute.name) {
                    Some(position) if layer > 0 => {
                        override_argument(&mut self.attributes[position], attribute, self.findings);
                    }
                    Some(position) => {
                        let what = format!("an argument named {:?}", attribute.name);
                        let first = &self.attributes[position].name_span;
                        self.findings.duplicate(&attribute.name_span, &what, first);
                    }
                    None => self.attributes.push(attribute),
                }
            }
            let blocks = content.blocks.into_iter();
            self.blocks
                .extend(blocks.map(|block| LayeredBlock { layer, block }));
        }
    }

    /// Takes every argument that is left.
    pub fn rest(&mut self) -> Vec<Attribute> {
        std::mem::take(&mut self.attributes)
    }

    /// Takes the argument or the blocks named `name`, if there are any, and reports each.
    pub fn refuse(&mut self, name: &str, code: Code, summary: &str, detail: &str) {
        for attribute in self.attributes.extract_if(.., |each| &*each.name == name) {
            self.findings
                .error(&attribute.name_span, code, summary, detail);
        }
        for each in self.blocks.extract_if(.., |each| &*each.block.kind == name) {
            self.findings
                .error(&each.block.header, code, summary, detail);
        }
    }

    /// Takes the blocks of a kind, with the `dynamic` blocks that generate that kind.
    ///
    /// Only those of the last body that has any count, since an override replaces them all.
    pub fn blocks(&mut self, kind: &str) -> Vec<Block> {
        let found = self.take_blocks(kind);
        let last_layer = found.last().map(|each| each.layer);
        let mut blocks = Vec::new();
        for LayeredBlock { layer, block } in found {
            if Some(layer) == last_layer {
                blocks.push(block);
            } else {
                self.findings.override_body(&block.body);
            }
        }
        blocks
    }

    /// Takes a block that may occur once, and whose overrides change it argument by argument.
    pub fn merged<'b>(&'b mut self, kind: &str, kinds: &[(&'b str, usize)]) -> Section<'b> {
        let found = self.take_blocks(kind);
        for (first, second) in found.iter().zip(found.iter().skip(1)) {
            if first.layer == second.layer {
                let what = format!("a {kind} block");
                self.findings
                    .duplicate(&second.block.header, &what, &first.block.header);
            }
        }
        let header = found
            .first()
            .map_or(&self.header, |each| &each.block.header);
        let bodies: Vec<Body> = found.iter().map(|each| each.block.body.clone()).collect();
        Section::merge(header, &bodies, kinds, self.findings)
    }

    /// Reports whatever was not taken. `what` names the block, as in "A variable block".
    pub fn finish(mut self, what: &str) {
        for attribute in self.rest() {
            self.report_argument(&attribute, what);
        }
        for each in std::mem::take(&mut self.blocks) {
            self.report_block(&each.block, what);
        }
    }

    fn position_of(&self, name: &str) -> Option<usize> {
        self.attributes.iter().position(|each| &*each.name == name)
    }

    fn has_block(&self, kind: &str) -> bool {
        self.blocks.iter().any(|each| &*each.block.kind == kind)
    }

    /// How many labels a kind of block takes, if this block can hold that kind.
    fn labels_of(&self, kind: &str) -> Option<usize> {
        let (_, labels) = self.kinds.iter().find(|(each, _)| *each == kind)?;
        Some(*labels)
    }

    fn constant(&mut self, name: &'a str, ty: &Type) -> Option<Value> {
        let value = constant::argument(&self.take(name)?, ty);
        self.findings.diagnostics.absorb(value)
    }

    /// Takes the blocks of a kind from all bodies. One with the wrong labels is reported and
    /// dropped.
    fn take_blocks(&mut self, kind: &str) -> Vec<LayeredBlock> {
        // Further in, a provider may use these names for blocks of its own.
        let is_outermost = self.labels_of(ESCAPE).is_some();
        let is_the_languages =
            is_outermost && matches!(kind, "lifecycle" | "provisioner" | "connection" | ESCAPE);
        let can_be_generated = self.labels_of("dynamic").is_some() && !is_the_languages;
        let is_wanted = |block: &Block| {
            &*block.kind == kind || (can_be_generated && generated_kind(block) == Some(kind))
        };
        let mut found: Vec<_> = self
            .blocks
            .extract_if(.., |each| is_wanted(&each.block))
            .collect();
        found.retain(|each| {
            let labels = self.labels_of(&each.block.kind).unwrap_or(0);
            self.findings.has_labels(&each.block, labels)
        });
        found
    }

    fn report_argument(&mut self, attribute: &Attribute, what: &str) {
        let name = &attribute.name;
        let mut detail = format!("{what} has no argument named {name:?}.");
        if self.labels_of(name).is_some() {
            detail += &format!(" Write it as a block, without the equals sign: {name} {{ … }}.");
        }
        let error = Diagnostic::error(Code::UnsupportedArgument, "Unsupported argument", detail);
        self.report_unknown(error.at(&attribute.name_span), name);
    }

    fn report_block(&mut self, block: &Block, what: &str) {
        let kind = generated_kind(block).unwrap_or(&block.kind);
        let mut detail = format!("{what} cannot hold a {kind:?} block.");
        if self.asked.contains(&kind) {
            detail += &format!(" Write it as an argument, with an equals sign: {kind} = …");
        } else if self.labels_of(kind).is_some() {
            detail = format!("A {kind} block cannot be generated by a dynamic block.");
        }
        let error = Diagnostic::error(Code::InvalidBlock, "Unsupported block type", detail);
        self.report_unknown(error.at(&block.header), kind);
    }

    fn report_unknown(&mut self, error: Diagnostic, name: &str) {
        let kinds = self.kinds.iter().map(|(kind, _)| *kind);
        let known = self.asked.iter().copied().chain(kinds);
        self.findings.unknown(error, name, known);
    }
}

fn override_argument(old: &mut Attribute, new: Attribute, findings: &mut Findings) {
    // A provider's alias says which block is overridden, so a saved plan must keep it in both.
    if &*old.name == "alias" && old.expr.span().text() == new.expr.span().text() {
        return;
    }
    findings.overridden.push(old.expr.span());
    *old = new;
}

/// The kind of block that `block` generates, if it is a `dynamic` block.
fn generated_kind(block: &Block) -> Option<&str> {
    match block.labels.first() {
        Some(label) if &*block.kind == "dynamic" => Some(label),
        _ => None,
    }
}

//! The body of a resource or provider block, checked against its schema.

use std::collections::HashMap;
use std::sync::Arc;

use groundplan_core::schema::{BlockSchema, NestedBlock, Nesting, Presence};
use groundplan_core::{Code, Span, Step};
use groundplan_lang::{Attribute, Block, Expr, Role};

use super::dynamic::Dynamic;
use super::{deprecation, item_limits};
use crate::findings::Findings;
use crate::section::{ESCAPE, Section};

/// The arguments and nested blocks that are written in one block.
pub struct Arguments {
    pub header: Span,
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Nested>,
}

/// A nested block as it is written. For a `dynamic` block, `body` is its `content`.
pub struct Nested {
    pub kind: Arc<str>,
    pub nesting: Nesting,
    /// Set for a block with [`Nesting::Map`] that is not dynamic.
    pub label: Option<Arc<str>>,
    pub dynamic: Option<Dynamic>,
    pub body: Arguments,
}

impl Arguments {
    pub fn empty(header: Span) -> Self {
        Self {
            header,
            attributes: Vec::new(),
            blocks: Vec::new(),
        }
    }

    /// The kinds of block that a body with this schema can hold, each with its number of labels.
    pub fn kinds(schema: &BlockSchema) -> Vec<(&str, usize)> {
        let mut kinds = Vec::new();
        for nested in &schema.blocks {
            let labels = usize::from(nested.nesting == Nesting::Map);
            kinds.push((&*nested.name, labels));
        }
        kinds.push(("dynamic", 1));
        kinds
    }

    /// Like [`Arguments::kinds`], for a block that also has arguments of the language's own.
    pub fn outer_kinds(schema: &BlockSchema) -> Vec<(&str, usize)> {
        [Self::kinds(schema), vec![(ESCAPE, 0)]].concat()
    }

    /// Takes all that is left of `section`. `what` names it in errors.
    pub fn read<'a>(mut section: Section<'a>, schema: &'a BlockSchema, what: &str) -> Self {
        let header = section.header().clone();
        let mut blocks = read_attributes_as_blocks(&mut section, schema);
        let attributes = read_attributes(&mut section, schema, &blocks, what);
        for nested in &schema.blocks {
            blocks.extend(read_blocks(&mut section, nested));
        }
        section.finish(what);
        Self {
            header,
            attributes,
            blocks,
        }
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes
            .iter()
            .find(|attribute| &*attribute.name == name)
    }

    pub fn nested<'a>(&'a self, kind: &str) -> impl Iterator<Item = &'a Nested> {
        self.blocks.iter().filter(move |block| &*block.kind == kind)
    }

    /// Visits every expression, with the `dynamic` blocks around it from the outermost in.
    pub fn walk<'a>(
        &'a self,
        around: &mut Vec<&'a Dynamic>,
        visit: &mut impl FnMut(&'a Expr, &[&'a Dynamic]),
    ) {
        for attribute in &self.attributes {
            visit(&attribute.expr, around);
        }
        for block in &self.blocks {
            let depth = around.len();
            if let Some(dynamic) = &block.dynamic {
                visit(&dynamic.for_each, around);
                around.push(dynamic);
                if let Some(label) = &dynamic.label {
                    visit(label, around);
                }
            }
            block.body.walk(around, visit);
            around.truncate(depth);
        }
    }

    /// The source that comes closest to giving the value at `path`.
    pub fn span_of(&self, path: &[Step]) -> Option<Span> {
        let (Step::Key(name), rest) = path.split_first()? else {
            return None;
        };
        if let Some(attribute) = self.attribute(name) {
            return Some(span_of_part(&attribute.expr, rest));
        }
        let (block, rest) = self.block_at(name, rest)?;
        let inside = block.body.span_of(rest);
        inside.or_else(|| Some(block.body.header.clone()))
    }

    /// The block of this kind that `path` leads into, and the rest of the path.
    fn block_at<'p>(&self, kind: &str, path: &'p [Step]) -> Option<(&Nested, &'p [Step])> {
        let is_map = self.nested(kind).next()?.nesting == Nesting::Map;
        let (position, rest) = match path {
            [Step::Key(label), rest @ ..] if is_map => {
                let written = self
                    .nested(kind)
                    .find(|block| block.label.as_ref() == Some(label));
                let dynamic = || self.nested(kind).find(|block| block.dynamic.is_some());
                return Some((written.or_else(dynamic)?, rest));
            }
            [Step::Index(position), rest @ ..] => (*position, rest),
            _ => (0, path),
        };
        // A dynamic block generates any number of blocks, so it stands for every later position.
        let mut blocks = self.nested(kind).enumerate();
        let (_, block) = blocks.find(|(at, block)| *at == position || block.dynamic.is_some())?;
        Some((block, rest))
    }
}

/// Takes the blocks that are written in place of attributes. The JSON syntax has none.
fn read_attributes_as_blocks(section: &mut Section, schema: &BlockSchema) -> Vec<Nested> {
    let mut blocks = Vec::new();
    for attribute in &schema.attributes {
        if attribute.presence != Presence::Computed
            && section.has_or_generates_block(&attribute.name)
            && let Some(nested) = attribute.as_blocks()
        {
            blocks.extend(read_blocks(section, &nested));
            let name = &attribute.name;
            let detail = format!("{name} is also written as a block. Use only one of the two.");
            section.refuse(
                name,
                Code::DuplicateDeclaration,
                "Duplicate argument",
                &detail,
            );
        }
    }
    blocks
}

/// `blocks` are those that have been written in place of attributes.
fn read_attributes<'a>(
    section: &mut Section<'a>,
    schema: &'a BlockSchema,
    blocks: &[Nested],
    what: &str,
) -> Vec<Attribute> {
    // Required arguments are taken last. A missing one is not reported if an argument with a like
    // name is left, and that must not be a valid optional argument.
    let required = schema
        .attributes
        .iter()
        .filter(|each| each.presence == Presence::Required);
    let others = schema
        .attributes
        .iter()
        .filter(|each| each.presence != Presence::Required);

    let mut attributes = Vec::new();
    for attribute in others.chain(required) {
        let name = &*attribute.name;
        if blocks.iter().any(|block| &*block.kind == name) {
            continue;
        }
        let written = match attribute.presence {
            Presence::Required => section.require(name),
            Presence::Optional => section.take(name),
            Presence::Computed => {
                let detail = format!("{what} sets {name:?} itself. Remove it.");
                section.refuse(
                    name,
                    Code::UnsupportedArgument,
                    "Read-only attribute",
                    &detail,
                );
                None
            }
        };
        if let Some(written) = written {
            deprecation::check_argument(
                attribute,
                &written.expr,
                &written.name_span,
                section.findings,
            );
            attributes.push(written);
        }
    }
    attributes
}

fn read_blocks(section: &mut Section, schema: &NestedBlock) -> Vec<Nested> {
    let reported = section.findings.count();
    let blocks = section.blocks(&schema.name);
    // A block with the wrong labels was reported and dropped, so the count would mislead.
    let has_lost_blocks = section.findings.count() > reported;
    check_duplicates(&blocks, schema, section.findings);

    // With a dynamic block, the number is checked when it has been evaluated.
    if !has_lost_blocks && !blocks.iter().any(is_dynamic) {
        let header = section.header().clone();
        let first_extra = schema.max_items.and_then(|max| blocks.get(max));
        let place = first_extra.map_or(&header, |block| &block.header);
        if let Err(error) = item_limits::check(schema, blocks.len()..=blocks.len()) {
            section.findings.diagnostics.push(error.at(place));
        }
    }
    blocks
        .iter()
        .filter_map(|block| Nested::read(block, schema, section.findings))
        .collect()
}

fn is_dynamic(block: &Block) -> bool {
    &*block.kind == "dynamic"
}

/// Reports a second block where there can be only one, or only one with each label.
fn check_duplicates(blocks: &[Block], schema: &NestedBlock, findings: &mut Findings) {
    let name = &schema.name;
    let mut written = blocks.iter().filter(|block| !is_dynamic(block));
    match schema.nesting {
        Nesting::Single | Nesting::Group => {
            if let (Some(first), Some(second)) = (written.next(), written.next()) {
                findings.duplicate(&second.header, &format!("a {name} block"), &first.header);
            }
        }
        Nesting::Map => {
            let mut headers = HashMap::new();
            for block in written {
                let label = &block.labels[0];
                if let Some(earlier) = headers.insert(label, &block.header) {
                    let what = format!("a {name} block with the label {label:?}");
                    findings.duplicate(&block.header, &what, earlier);
                }
            }
        }
        Nesting::Tuple | Nesting::List | Nesting::Set => {}
    }
}

impl Nested {
    fn read(block: &Block, schema: &NestedBlock, findings: &mut Findings) -> Option<Self> {
        deprecation::check_block(schema, &block.header, findings);
        let (dynamic, content) = if is_dynamic(block) {
            let (dynamic, content) = Dynamic::read(block, schema, findings)?;
            (Some(dynamic), content)
        } else {
            (None, block.clone())
        };
        let section = Section::open(&content, &Arguments::kinds(&schema.block), findings);
        let what = format!("The {} block", schema.name);
        Some(Self {
            kind: schema.name.clone(),
            nesting: schema.nesting,
            label: content.labels.first().cloned(),
            dynamic,
            body: Arguments::read(section, &schema.block, &what),
        })
    }
}

/// The innermost expression in `expr` that is written out on the way to `path`.
fn span_of_part(expr: &Expr, path: &[Step]) -> Span {
    let mut expr = expr.clone();
    for step in path {
        let Some(part) = written_part(&expr, step) else {
            break;
        };
        expr = part;
    }
    expr.span()
}

fn written_part(expr: &Expr, step: &Step) -> Option<Expr> {
    match step {
        Step::Index(index) => expr.as_items()?.into_iter().nth(*index),
        Step::Key(name) => {
            let role = Role::Element(Some(name.clone()));
            let entry = expr
                .operands()
                .into_iter()
                .rfind(|operand| operand.role == role)?;
            Some(entry.expr)
        }
    }
}

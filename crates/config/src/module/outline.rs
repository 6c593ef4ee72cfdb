//! The top-level blocks of a directory, each with the blocks of override files that change it.

use std::collections::BTreeMap;
use std::sync::Arc;

use groundplan_core::schema::BlockSchema;
use groundplan_core::{Code, Diagnostic, Diagnostics, Result, SourceFile, Span};
use groundplan_lang::{Attribute, Block, Body};

use super::inferred;
use super::provider_reference::ProviderReference;
use crate::findings::Findings;
use crate::section::Section;
use crate::{constant, source};

/// Each kind of top-level block, with its number of labels.
pub const KINDS: [(&str, usize); 15] = [
    ("language", 0),
    ("terraform", 0),
    ("groundplan", 0),
    ("provider", 1),
    ("variable", 1),
    ("locals", 0),
    ("output", 1),
    ("module", 1),
    ("resource", 2),
    ("data", 2),
    ("ephemeral", 2),
    ("moved", 0),
    ("removed", 0),
    ("import", 0),
    ("check", 1),
];

/// A top-level block with labels, together with its overrides.
pub struct NamedBlock {
    pub kind: Arc<str>,
    pub labels: Vec<Arc<str>>,
    pub header: Span,
    /// Its own body, then those of its overrides.
    bodies: Vec<Body>,
}

impl NamedBlock {
    pub fn new(block: Block) -> Self {
        Self {
            kind: block.kind,
            labels: block.labels,
            header: block.header,
            bodies: vec![block.body],
        }
    }

    pub fn name(&self) -> Arc<str> {
        self.labels.last().cloned().unwrap_or_default()
    }

    /// A schema that accepts whatever it holds.
    pub fn inferred_schema(&self) -> Arc<BlockSchema> {
        Arc::new(inferred::schema_of(&self.bodies))
    }

    /// The local name in its `provider` argument, which can be read without a schema.
    pub fn chosen_provider(&self) -> Option<Arc<str>> {
        let chosen = self
            .open(&[], &mut Findings::default())
            .expression("provider");
        Some(ProviderReference::parse(&chosen?)?.local_name)
    }

    pub fn open<'a>(&self, kinds: &[(&'a str, usize)], findings: &'a mut Findings) -> Section<'a> {
        Section::merge(&self.header, &self.bodies, kinds, findings)
    }
}

/// A file that could not be read or parsed.
pub struct BrokenFile {
    /// Absent if it could not be read.
    pub file: Option<Arc<SourceFile>>,
    pub errors: Diagnostics,
}

/// The top-level blocks of a directory, sorted by kind but not looked into.
#[derive(Default)]
pub struct Outline {
    /// By [`block_key`], so that moving a block to another file changes nothing.
    pub named: BTreeMap<String, NamedBlock>,
    pub locals: BTreeMap<Arc<str>, Attribute>,
    /// `terraform` and `groundplan` blocks.
    pub settings: Vec<Block>,
    /// `moved`, `removed` and `import` blocks.
    pub statements: Vec<Block>,
    pub files: Vec<Arc<SourceFile>>,
    pub broken: Vec<BrokenFile>,
}

impl Outline {
    pub fn read(files: Vec<Result<Arc<SourceFile>>>, findings: &mut Findings) -> Self {
        let mut outline = Self::default();
        for file in files {
            let (file, added) = match file {
                Ok(file) => (Some(file.clone()), outline.add_file(file, findings)),
                Err(errors) => (None, Err(errors)),
            };
            if let Err(errors) = added {
                outline.broken.push(BrokenFile { file, errors });
            }
        }
        outline
    }

    fn add_file(&mut self, file: Arc<SourceFile>, findings: &mut Findings) -> Result<()> {
        self.files.push(file.clone());
        let content = groundplan_lang::parse_file(&file)?.content(&KINDS)?;
        for stray in &content.attributes {
            refuse_argument(stray, findings);
        }
        for block in content.blocks {
            self.add(block, findings);
        }
        Ok(())
    }

    fn add(&mut self, block: Block, findings: &mut Findings) {
        let Some((kind, labels)) = KINDS.into_iter().find(|(kind, _)| *kind == &*block.kind) else {
            let detail = format!("There is no top-level block of type {:?}.", block.kind);
            let error = Diagnostic::error(Code::InvalidBlock, "Unsupported block type", detail)
                .at(&block.header);
            return findings.unknown(error, &block.kind, KINDS.map(|(kind, _)| kind));
        };
        if !findings.has_labels(&block, labels) {
            return;
        }
        let overrides = source::is_override(&block.header.file.name);
        match kind {
            "terraform" | "groundplan" | "language" => self.settings.push(block),
            "locals" => self.add_locals(&block, overrides, findings),
            "moved" | "removed" | "import" | "check" if overrides => {
                let detail = format!(
                    "An override file cannot hold {kind} blocks. Move this one to another file."
                );
                findings.error(
                    &block.header,
                    Code::InvalidBlock,
                    "Invalid override",
                    detail,
                );
            }
            "moved" | "removed" | "import" => self.statements.push(block),
            _ => self.add_named(block, overrides, findings),
        }
    }

    fn add_named(&mut self, block: Block, overrides: bool, findings: &mut Findings) {
        check_labels(&block, findings);
        let key = block_key(&block);
        match self.named.get_mut(&key) {
            Some(base) if overrides => base.bodies.push(block.body),
            Some(first) => {
                findings.duplicate(&block.header, &format!("a block {key}"), &first.header)
            }
            // A provider's default configuration exists whether or not it is declared.
            None if overrides && (&*block.kind != "provider" || alias(&block).is_some()) => {
                self.missing_base(&block.header, &key, findings);
            }
            None => {
                self.named.insert(key, NamedBlock::new(block));
            }
        }
    }

    fn add_locals(&mut self, block: &Block, overrides: bool, findings: &mut Findings) {
        let mut section = Section::open(block, &[], findings);
        let locals = section.rest();
        section.finish("A locals block");
        for local in locals {
            let what = format!("a local value named {:?}", local.name);
            match self.locals.get_mut(&local.name) {
                Some(base) if overrides => {
                    findings.overridden.push(base.expr.span());
                    *base = local;
                }
                Some(first) => findings.duplicate(&local.name_span, &what, &first.name_span),
                None if overrides => {
                    self.missing_base(&local.name_span, &format!("local.{}", local.name), findings);
                }
                None => {
                    self.locals.insert(local.name.clone(), local);
                }
            }
        }
    }

    /// Reports an override of nothing, unless what it overrides may be in a broken file.
    fn missing_base(&self, span: &Span, what: &str, findings: &mut Findings) {
        if self.broken.is_empty() {
            let detail = format!(
                "An override file can only change what another file declares, and none has {what}."
            );
            findings.error(span, Code::InvalidBlock, "Nothing to override", detail);
        }
    }
}

/// What tells a block from the others, such as `resource "a" "b"` or `provider "a" with alias "b"`.
///
/// Saved plans hold these keys, so their spelling must not change.
pub fn block_key(block: &Block) -> String {
    let mut key = block.kind.to_string();
    for label in &block.labels {
        key += &format!(" {label:?}");
    }
    if let Some(alias) = alias(block) {
        key += &format!(" with alias {alias:?}");
    }
    key
}

fn alias(block: &Block) -> Option<Arc<str>> {
    if &*block.kind != "provider" {
        return None;
    }
    let attributes = block.body.content(&[]).ok()?.attributes;
    let alias = attributes.iter().find(|each| &*each.name == "alias")?;
    constant::text(&alias.expr)
}

/// Whether `text` can be the name of a block. It may hold combining accents.
pub fn is_name(text: &str) -> bool {
    let is_inner = |character: char| {
        character.is_alphanumeric()
            || "_-".contains(character)
            || ('\u{300}'..='\u{36f}').contains(&character)
    };
    text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text.chars().all(is_inner)
}

fn check_labels(block: &Block, findings: &mut Findings) {
    if let Some(label) = block.labels.last().filter(|label| !is_name(label)) {
        let detail = format!(
            "{label:?} is not a name. A name starts with a letter or underscore, and has only \
             letters, digits, underscores and dashes."
        );
        findings.error(&block.header, Code::InvalidBlock, "Invalid name", detail);
    }
}

fn refuse_argument(attribute: &Attribute, findings: &mut Findings) {
    let detail = format!(
        "{:?} is not a kind of block, and only blocks can be at the top of a file. Values of \
         variables go in a .tfvars file, and named values in a locals block.",
        attribute.name
    );
    // It may well be the value of a sensitive variable, in the wrong file.
    let error = Diagnostic::error(Code::UnsupportedArgument, "Unsupported argument", detail)
        .near(attribute.name_span.location());
    findings.unknown(error, &attribute.name, KINDS.map(|(kind, _)| kind));
}

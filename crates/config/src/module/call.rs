//! `module` blocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use groundplan_core::{Code, Span};
use groundplan_lang::{Attribute, Expr, Reference};

use super::meta::{Repeat, read_depends_on};
use super::outline::NamedBlock;
use crate::findings::Findings;
use crate::section::{ESCAPE, Section};

/// A `module` block.
pub struct Call {
    pub name: Arc<str>,
    pub header: Span,
    pub source: Expr,
    pub version: Option<Expr>,
    pub repeat: Repeat,
    pub depends_on: Vec<Reference>,
    /// The entries of `providers`: the name in the called module, and the name here.
    pub providers: Vec<(Expr, Expr)>,
    pub arguments: BTreeMap<Arc<str>, Attribute>,
}

impl Call {
    pub fn read(block: &NamedBlock, findings: &mut Findings) -> Option<Self> {
        let mut section = block.open(&[("lifecycle", 0), (ESCAPE, 0)], findings);
        let source = section.require("source");
        let version = section.expression("version");
        let mut lifecycle = section.merged("lifecycle", &[]);
        let enabled = lifecycle.expression("enabled");
        lifecycle.finish("The lifecycle block of a module");
        let repeat = Repeat::read(&mut section, enabled);
        let depends_on = read_depends_on(&mut section);
        let providers = read_providers(&mut section);
        section.unescape();
        let arguments = section
            .rest()
            .into_iter()
            .map(|each| (each.name.clone(), each))
            .collect();
        section.finish("A module block");

        Some(Self {
            name: block.name(),
            header: block.header.clone(),
            source: source?.expr,
            version,
            repeat,
            depends_on,
            providers,
            arguments,
        })
    }
}

/// Takes the entries of a `providers` argument.
pub fn read_providers(section: &mut Section) -> Vec<(Expr, Expr)> {
    let Some(map) = section.expression("providers") else {
        return Vec::new();
    };
    map.as_entries().unwrap_or_else(|| {
        let detail =
            "Write providers = { NAME = NAME.ALIAS }, with the child module's names on the left.";
        section.findings.error(
            &map.span(),
            Code::InvalidArgument,
            "Invalid providers argument",
            detail,
        );
        Vec::new()
    })
}

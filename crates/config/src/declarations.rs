//! The parts of a `groundplan` block that are about reviews: its policies and its stacks.

use std::collections::BTreeSet;
use std::time::Duration;

use groundplan_core::{Code, Span, Type};
use groundplan_lang::Block;

use crate::findings::Findings;
use crate::load::Load;
use crate::module::KINDS;
use crate::section::Section;
use crate::source::{self, Sources};
use crate::{constant, settings};

/// A `policy` block.
#[derive(Clone, Debug)]
pub struct PolicySettings {
    pub paths: Vec<String>,
    pub data: Vec<String>,
    pub namespaces: Vec<String>,
    pub timeout: Option<Duration>,
    pub span: Span,
}

/// A `stack` block: one of the environments that a directory serves.
#[derive(Clone, Debug)]
pub struct StackDeclaration {
    pub name: String,
    pub workspace: Option<String>,
    pub var_files: Vec<String>,
    /// The stacks that have to be applied and healthy first, as they are written.
    pub follows: Vec<String>,
    pub span: Span,
}

/// The list of strings in an argument, which is empty if that is not written.
pub(crate) fn strings(section: &mut Section, name: &'static str) -> Vec<String> {
    let Some(attribute) = section.take(name) else {
        return Vec::new();
    };
    let list = constant::argument(&attribute, &Type::list(Type::String));
    let list = section
        .findings
        .diagnostics
        .absorb(list)
        .unwrap_or_default();
    let items = list.children().filter_map(|(_, item)| item.as_str());
    items.map(str::to_owned).collect()
}

pub(crate) fn read_policy(block: &Block, findings: &mut Findings) -> PolicySettings {
    let mut section = Section::open(block, &[], findings);
    let paths = strings(&mut section, "paths");
    let data = strings(&mut section, "data");
    let mut namespaces = strings(&mut section, "namespaces");
    let timeout = section
        .text("timeout")
        .map(|it| groundplan_io::duration::parse(&it));
    section.finish("A policy block");

    if namespaces.is_empty() {
        namespaces.push("main".to_owned());
    }
    let fault = match timeout {
        _ if paths.is_empty() => Some("It needs `paths`, such as [\"policy/\"]."),
        Some(None) => Some("Its timeout is a duration, such as \"2m\"."),
        _ => None,
    };
    if let Some(detail) = fault {
        findings.error(
            &block.header,
            Code::InvalidPolicy,
            "Invalid policy block",
            detail,
        );
    }
    PolicySettings {
        paths,
        data,
        namespaces,
        timeout: timeout.flatten(),
        span: block.header.clone(),
    }
}

pub(crate) fn read_stack(
    block: &Block,
    earlier: &[StackDeclaration],
    findings: &mut Findings,
) -> StackDeclaration {
    let name = block
        .labels
        .first()
        .map(ToString::to_string)
        .unwrap_or_default();
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || matches!(it, '-' | '_');
    if name.is_empty() || !name.chars().all(is_allowed) {
        let detail = "A stack's name has only letters, digits, dashes and underscores.";
        findings.error(
            &block.header,
            Code::InvalidStack,
            "Invalid stack name",
            detail,
        );
    }
    if let Some(first) = earlier.iter().find(|it| it.name == name) {
        findings.duplicate(&block.header, &format!("the stack {name:?}"), &first.span);
    }
    let mut section = Section::open(block, &[], findings);
    let declaration = StackDeclaration {
        name,
        workspace: section.text("workspace"),
        var_files: strings(&mut section, "var_files"),
        follows: strings(&mut section, "follows"),
        span: block.header.clone(),
    };
    section.finish("A stack block");
    declaration
}

/// What tells whether a directory is a root module, read without loading it.
#[derive(Default)]
pub struct Glance {
    /// It has a backend or a `groundplan` block, which count only in a root module.
    pub has_root_settings: bool,
    /// The sources of the local modules that it calls.
    pub local_calls: Vec<String>,
    pub variables: BTreeSet<String>,
}

/// Files with errors are left out. Loading the directory reports them.
pub fn glance(load: &Load) -> Glance {
    let mut glance = Glance::default();
    let files = load.disk().read(source::ROOT).unwrap_or_default();
    let bodies = files.iter().flatten().flat_map(groundplan_lang::parse_file);
    for block in bodies.flat_map(|body| body.content(&KINDS).unwrap_or_default().blocks) {
        match &*block.kind {
            "groundplan" => glance.has_root_settings |= is_about_root(&block, &settings::OWN_KINDS),
            "terraform" => {
                glance.has_root_settings |= is_about_root(&block, &settings::TERRAFORM_KINDS)
            }
            "variable" => glance
                .variables
                .extend(block.labels.first().map(ToString::to_string)),
            "module" => {
                let attributes = block.body.content(&[]).unwrap_or_default().attributes;
                let sources = attributes.iter().filter(|it| &*it.name == "source");
                let texts = sources.filter_map(|it| constant::text(&it.expr));
                glance.local_calls.extend(
                    texts
                        .filter(|it| it.starts_with('.'))
                        .map(|it| it.to_string()),
                );
            }
            _ => {}
        }
    }
    glance
}

fn is_about_root(block: &Block, kinds: &[(&str, usize)]) -> bool {
    let content = block.body.content(kinds).unwrap_or_default();
    let mut nested = content.blocks.iter().map(|it| &*it.kind);
    content.attributes.iter().any(|it| &*it.name == "follows")
        || nested.any(|kind| !matches!(kind, "required_providers" | "provider_meta"))
}

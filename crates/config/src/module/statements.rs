//! `moved` and `removed` blocks.

use std::sync::Arc;

use groundplan_core::{Code, Mode, Span, Target};
use groundplan_lang::{Attribute, Block};

use super::catalog::Catalog;
use super::provisioner::{self, Provisioner};
use super::target::parse_target;
use crate::findings::Findings;
use crate::section::Section;

/// A `moved` block. In a `Config`, its addresses start at the root module.
#[derive(Clone, Debug)]
pub struct Move {
    /// The old address.
    pub from: Target,
    /// The new address.
    pub to: Target,
    /// The block's header.
    pub span: Span,
}

/// A `removed` block. In a `Config`, its address starts at the root module.
#[derive(Clone, Debug)]
pub struct Removal {
    /// The resource or module that is gone from the configuration.
    pub from: Target,
    /// Whether the objects are deleted, and not only forgotten.
    pub destroy: bool,
    /// They run before each object is deleted.
    pub(crate) provisioners: Arc<[Provisioner]>,
    /// The block's header.
    pub span: Span,
}

pub fn read_move(block: &Block, catalog: &Catalog, findings: &mut Findings) -> Option<Move> {
    let mut section = Section::open(block, &[], findings);
    let from = section.require("from");
    let to = section.require("to");
    section.finish("A moved block");
    // Both are read before either can fail, so that both errors are reported.
    let from = read_target(&from?, findings);
    let to = read_target(&to?, findings);
    let from = from?;
    let to = to?;
    if is_move_to_successor(&from, &to, catalog) {
        let detail = format!(
            "An object cannot change its type: if {from} exists, it is destroyed and {to} is \
             created."
        );
        findings.warning(
            &block.header,
            Code::InvalidMove,
            "This moved block has no effect",
            detail,
        );
        return None;
    }
    if let Some(problem) = why_invalid(&from, &to, catalog) {
        findings.error(
            &block.header,
            Code::InvalidMove,
            "Invalid moved block",
            problem,
        );
        return None;
    }
    let span = block.header.clone();
    Some(Move { from, to, span })
}

/// Why nothing can be moved from one target to the other, if that is so.
fn why_invalid(from: &Target, to: &Target, catalog: &Catalog) -> Option<String> {
    if from == to {
        return Some("It moves an object to the address that it has already.".to_owned());
    }
    match (from, to) {
        (Target::Module(_), Target::Module(_)) => None,
        (Target::Resource(old), Target::Resource(new)) => {
            if old.mode == new.mode && old.type_name == new.type_name {
                return None;
            }
            let known = catalog.get(Mode::Managed, &new.type_name);
            let is_plugins = known.is_none_or(|known| known.schema.plugin.is_some());
            if is_plugins && old.mode == Mode::Managed && new.mode == Mode::Managed {
                return None;
            }
            Some(format!(
                "An object cannot change its type, unless the new one is a plugin's. Forget {old} \
                 with a removed block, and declare {new} as a new resource."
            ))
        }
        _ => Some("Its from and to must both be resources or both be modules.".to_owned()),
    }
}

/// Whether the move is from a type to the one that succeeds it. See `ResourceSchema::successor_of`.
fn is_move_to_successor(from: &Target, to: &Target, catalog: &Catalog) -> bool {
    let (Target::Resource(old), Target::Resource(new)) = (from, to) else {
        return false;
    };
    let known = catalog.get(Mode::Managed, &new.type_name);
    known.is_some_and(|known| known.schema.successor_of.as_ref() == Some(&old.type_name))
}

pub fn read_removal(block: &Block, findings: &mut Findings) -> Option<Removal> {
    let kinds = [&[("lifecycle", 0)][..], &provisioner::KINDS].concat();
    let mut section = Section::open(block, &kinds, findings);
    let provisioners = Provisioner::read_all(&mut section);
    let from = section.require("from");
    let mut lifecycle = section.merged("lifecycle", &[]);
    let destroy = lifecycle.flag("destroy");
    lifecycle.finish("The lifecycle block of a removed block");
    section.finish("A removed block");

    let from = read_target(&from?, findings)?;
    let is_block = match &from {
        Target::Module(module) => *module == module.without_keys(),
        Target::Resource(address) => *address == address.block() && address.mode == Mode::Managed,
    };
    if !is_block {
        let detail = "A removed block names a whole resource or module, with no instance key, and \
                      no data source.";
        findings.error(
            &block.header,
            Code::InvalidMove,
            "Invalid removed block",
            detail,
        );
        return None;
    }
    for provisioner in &provisioners {
        if !provisioner.runs_on_destroy || matches!(from, Target::Module(_)) {
            let detail = "A removed block can have provisioners only if it names a resource, and \
                          only with when = destroy.";
            let header = &provisioner.arguments.header;
            findings.error(header, Code::InvalidBlock, "Invalid removed block", detail);
        }
    }
    if destroy.is_none() {
        let detail = format!(
            "{from} will be forgotten and left as it is, as in OpenTofu, whereas Terraform would \
             destroy it. Say which you mean with lifecycle {{ destroy = false }} or lifecycle {{ \
             destroy = true }}."
        );
        findings.warning(
            &block.header,
            Code::MissingArgument,
            "Missing lifecycle from the removed block",
            detail,
        );
    }
    Some(Removal {
        from,
        destroy: destroy.unwrap_or(false),
        provisioners: provisioners.into(),
        span: block.header.clone(),
    })
}

fn read_target(attribute: &Attribute, findings: &mut Findings) -> Option<Target> {
    let target = attribute
        .expr
        .as_reference()
        .and_then(|reference| parse_target(&reference));
    if target.is_none() {
        let detail = "Write the address of a resource or module without quotes, as in \
                      terraform_data.example[0] or module.example.";
        findings.error(
            &attribute.expr.span(),
            Code::InvalidArgument,
            "Invalid address",
            detail,
        );
    }
    target
}

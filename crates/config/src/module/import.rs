//! `import` blocks.

use groundplan_core::{
    Address, Code, InstanceKey, Mode, ModulePath, ModuleStep, Span, Step, Target,
};
use groundplan_lang::{Block, Expr};

use super::meta::Repeat;
use super::target::parse_target;
use crate::findings::Findings;
use crate::section::Section;

/// The index that holds the place of the computed key in `Import::to`.
const COMPUTED_KEY: usize = usize::MAX;

/// An `import` block.
pub struct Import {
    pub header: Span,
    to: Address,
    /// The one key in `to` that is not written out.
    pub key: Option<Expr>,
    /// The `id`, or else the `identity`.
    pub id: Expr,
    pub is_by_identity: bool,
    pub repeat: Repeat,
    /// It can only repeat the provider of the resource block.
    pub provider: Option<Expr>,
}

impl Import {
    pub fn read(block: &Block, findings: &mut Findings) -> Option<Self> {
        let mut section = Section::open(block, &[], findings);
        let repeat = section
            .expression("for_each")
            .map_or(Repeat::Once, Repeat::ForEach);
        let identity = section.expression("identity");
        let is_by_identity = identity.is_some();
        if is_by_identity {
            section.refuse(
                "id",
                Code::InvalidArgument,
                "Invalid import block",
                "Give either `id` or `identity`, and not both.",
            );
        }
        let provider = section.expression("provider");
        let to = section.require("to");
        let id = identity.or_else(|| Some(section.require("id")?.expr));
        section.finish("An import block");
        let to = to?.expr;
        let id = id?;
        let Some((address, key)) = read_address(&to) else {
            let detail = "Write the address of a resource instance without quotes, as in \
                          digitalocean_droplet.web or digitalocean_droplet.web[each.key]. One key \
                          in it may be computed.";
            findings.error(
                &to.span(),
                Code::InvalidArgument,
                "Invalid import address",
                detail,
            );
            return None;
        };
        Some(Self {
            header: block.header.clone(),
            to: address,
            key,
            id,
            is_by_identity,
            repeat,
            provider,
        })
    }

    /// The resource block that it imports to.
    pub fn block(&self) -> Address {
        self.to.block()
    }

    /// The instance that it imports to, given the value of [`Import::key`].
    pub fn address(&self, computed: Option<&InstanceKey>) -> Address {
        let fill = |key: &Option<InstanceKey>| match key {
            Some(InstanceKey::Index(COMPUTED_KEY)) => computed.cloned(),
            written => written.clone(),
        };
        let steps = self.to.module.0.iter();
        let module = steps
            .map(|step| ModuleStep {
                name: step.name.clone(),
                key: fill(&step.key),
            })
            .collect();
        Address {
            module: ModulePath(module),
            key: fill(&self.to.key),
            ..self.to.clone()
        }
    }
}

/// The address in `to`, and the expression of its computed key if it has one.
fn read_address(to: &Expr) -> Option<(Address, Option<Expr>)> {
    let (reference, key) = match to.as_index() {
        Some((collection, key, after)) => {
            let mut reference = collection.as_reference()?;
            reference.steps.push(Step::Index(COMPUTED_KEY));
            reference.steps.extend(after);
            reference.span = to.span();
            (reference, Some(key))
        }
        None => (to.as_reference()?, None),
    };
    match parse_target(&reference)? {
        Target::Resource(address) if address.mode == Mode::Managed => Some((address, key)),
        Target::Resource(_) | Target::Module(_) => None,
    }
}

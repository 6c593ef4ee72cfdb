//! `mock_provider` blocks, and the blocks that override one object or one module.

use std::sync::Arc;

use groundplan_core::{Address, Code, Mode, Span, Target, Value};
use groundplan_lang::{Block, Expr};

use crate::findings::Findings;
use crate::module::parse_target;
use crate::section::Section;

/// The kinds of block that [`Override::read_all`] takes, each with its number of labels.
pub const OVERRIDE_KINDS: [(&str, usize); 3] = [
    ("override_resource", 0),
    ("override_data", 0),
    ("override_module", 0),
];

/// What a mock gives the attributes that a provider would fill in.
#[derive(Default)]
pub struct Mock {
    /// By type.
    pub(super) defaults: Vec<(Mode, Arc<str>, Value)>,
    /// By block or instance. Of those that fit an object, the last one counts.
    pub(super) overrides: Vec<(Address, Value)>,
}

impl Mock {
    /// Ends the address of a mock's provider block, and so marks the records that it makes.
    pub const SUFFIX: &str = " (mock)";

    /// The values that are written for an instance, as an object.
    pub fn values_for(&self, instance: &Address) -> Option<&Value> {
        let block = instance.block();
        let mut overrides = self.overrides.iter().rev();
        let own = overrides.find(|(target, _)| target.contains(instance) || *target == block);
        own.map(|(_, values)| values).or_else(|| {
            let mut defaults = self.defaults.iter();
            let found =
                defaults.find(|(mode, name, _)| *mode == block.mode && *name == block.type_name);
            found.map(|(.., values)| values)
        })
    }
}

/// An `override_resource`, `override_data` or `override_module` block.
#[derive(Clone)]
pub(super) struct Override {
    pub target: Target,
    pub place: Span,
    /// Its `values`, or the `outputs` of a module.
    pub values: Option<Expr>,
}

impl Override {
    pub fn read_all(section: &mut Section) -> Vec<Self> {
        let mut overrides = Vec::<Self>::new();
        for (kind, _) in OVERRIDE_KINDS {
            for block in section.blocks(kind) {
                let Some(new) = Self::read(&block, section.findings) else {
                    continue;
                };
                if let Some(first) = overrides.iter().find(|it| it.target == new.target) {
                    let what = format!("an override of {}", new.target);
                    section.findings.duplicate(&new.place, &what, &first.place);
                }
                overrides.push(new);
            }
        }
        overrides
    }

    fn read(block: &Block, findings: &mut Findings) -> Option<Self> {
        let (mode, argument, noun) = match &*block.kind {
            "override_resource" => (Some(Mode::Managed), "values", "resource"),
            "override_data" => (Some(Mode::Data), "values", "data source"),
            _ => (None, "outputs", "module"),
        };
        let mut section = Section::open(block, &[], findings);
        let written = section.require("target");
        let values = section.expression(argument);
        section.finish(&format!("An {} block", block.kind));
        let place = written.as_ref()?.expr.span();
        let target = written?
            .expr
            .as_reference()
            .and_then(|it| parse_target(&it));
        let target = target.filter(|target| match target {
            Target::Resource(address) => Some(address.mode) == mode,
            Target::Module(path) => mode.is_none() && *path == path.without_keys(),
        });
        if target.is_none() {
            let detail = format!("Write the address of a {noun}, without quotes.");
            findings.error(
                &place,
                Code::InvalidArgument,
                "Invalid override target",
                detail,
            );
        }
        Some(Self {
            target: target?,
            place,
            values,
        })
    }
}

/// The body of a `mock_provider` block.
#[derive(Clone)]
pub(super) struct MockProvider {
    pub for_each: Option<Expr>,
    /// The `defaults` of its `mock_resource` and `mock_data` blocks.
    pub defaults: Vec<(Mode, Arc<str>, Expr)>,
    pub overrides: Vec<Override>,
}

impl MockProvider {
    pub fn read(block: &Block, findings: &mut Findings) -> Self {
        let kinds = [
            &[("mock_resource", 1), ("mock_data", 1)][..],
            &OVERRIDE_KINDS,
        ]
        .concat();
        let mut section = Section::open(block, &kinds, findings);
        section.text("alias");
        let mut defaults = Vec::new();
        for (kind, mode) in [("mock_resource", Mode::Managed), ("mock_data", Mode::Data)] {
            for inner in section.blocks(kind) {
                let mut body = Section::open(&inner, &[], section.findings);
                let values = body.expression("defaults");
                body.finish(&format!("A {kind} block"));
                defaults.extend(values.map(|values| (mode, inner.labels[0].clone(), values)));
            }
        }
        let mock = Self {
            for_each: section.expression("for_each"),
            defaults,
            overrides: Override::read_all(&mut section),
        };
        section.finish("A mock_provider block");
        mock
    }
}

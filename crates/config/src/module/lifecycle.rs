//! The `lifecycle` block of a resource, a data source or an ephemeral resource.

use groundplan_core::schema::{BlockSchema, Presence};
use groundplan_core::{Code, Diagnostic, Mode, Path, Span, Step};
use groundplan_lang::{Expr, Reference};

use super::meta::{Condition, static_list};
use crate::constant;
use crate::findings::Findings;
use crate::reference::{Referent, Symbol};
use crate::section::Section;

/// The meta-arguments in a `lifecycle` block.
#[derive(Default)]
pub struct Lifecycle {
    pub prevent_destroy: Option<Expr>,
    /// `destroy = false`.
    pub is_kept: bool,
    pub create_before_destroy: bool,
    pub ignore_changes: Vec<Path>,
    pub triggers: Vec<Trigger>,
    pub preconditions: Vec<Condition>,
    pub postconditions: Vec<Condition>,
}

/// An entry of `replace_triggered_by`.
pub struct Trigger {
    /// The whole entry, or the part before its key if that is computed.
    pub reference: Reference,
    /// A key such as `count.index`, and the steps after it.
    pub computed: Option<(Expr, Vec<Step>)>,
}

impl Lifecycle {
    /// Takes the `lifecycle` block from `block`. Also gives its `enabled` argument.
    pub fn read(block: &mut Section, mode: Mode, schema: &BlockSchema) -> (Self, Option<Expr>) {
        let mut section = block.merged("lifecycle", &[("precondition", 0), ("postcondition", 0)]);
        let mut lifecycle = Self {
            preconditions: Condition::read_all(&mut section, "precondition"),
            postconditions: Condition::read_all(&mut section, "postcondition"),
            ..Self::default()
        };
        let enabled = section.expression("enabled");
        if mode != Mode::Managed {
            section.finish(match mode {
                Mode::Data => "The lifecycle block of a data source",
                _ => "The lifecycle block of an ephemeral resource",
            });
            return (lifecycle, enabled);
        }
        lifecycle.prevent_destroy = section.expression("prevent_destroy");
        lifecycle.is_kept = section.flag("destroy") == Some(false);
        lifecycle.create_before_destroy = section.flag("create_before_destroy").unwrap_or(false);
        if let Some(list) = section.expression("ignore_changes") {
            lifecycle.ignore_changes = read_ignored(&list, schema, section.findings);
        }
        if let Some(list) = section.expression("replace_triggered_by") {
            let entries = static_list(&list, "replace_triggered_by", section.findings);
            lifecycle.triggers = entries
                .iter()
                .filter_map(|each| Trigger::read(each, section.findings))
                .collect();
        }
        section.finish("A lifecycle block");
        (lifecycle, enabled)
    }
}

fn read_ignored(list: &Expr, schema: &BlockSchema, findings: &mut Findings) -> Vec<Path> {
    let is_all = |keyword: Reference| &*keyword.root == "all" && keyword.steps.is_empty();
    if list.as_reference().is_some_and(is_all) {
        return vec![Path::default()];
    }
    let mut paths = Vec::new();
    for entry in static_list(list, "ignore_changes", findings) {
        let Some(Reference { root, steps, span }) = constant::reference(&entry) else {
            let detail = "Each entry names an argument or a part of one, as in input[\"key\"]. To \
                          ignore every change, write ignore_changes = all.";
            findings.error(
                &entry.span(),
                Code::InvalidArgument,
                "Invalid ignore_changes entry",
                detail,
            );
            continue;
        };
        let presence = schema.attribute(&root).map(|attribute| attribute.presence);
        if presence == Some(Presence::Computed) {
            let detail =
                format!("{root:?} is set by the provider alone, so ignoring it has no effect.");
            findings.warning(
                &span,
                Code::InvalidArgument,
                "Redundant ignore_changes element",
                detail,
            );
        } else if has_attribute(schema, &root, &span, findings) {
            paths.push(Path([Step::Key(root)].into_iter().chain(steps).collect()));
        }
    }
    paths
}

/// Whether objects of this schema have the attribute `name`. If not, that is reported.
pub fn has_attribute(
    schema: &BlockSchema,
    name: &str,
    span: &Span,
    findings: &mut Findings,
) -> bool {
    if schema.is_open || schema.attribute(name).is_some() || schema.nested(name).is_some() {
        return true;
    }
    let detail = format!("This resource has no argument or attribute named {name:?}.");
    let error = Diagnostic::error(Code::UndeclaredReference, "Unsupported attribute", detail);
    let attributes = schema.attributes.iter().map(|each| &*each.name);
    let blocks = schema.blocks.iter().map(|each| &*each.name);
    findings.unknown(error.at(span), name, attributes.chain(blocks));
    false
}

impl Trigger {
    fn read(entry: &Expr, findings: &mut Findings) -> Option<Self> {
        let trigger = Self::parse(entry);
        if trigger.is_none() {
            let detail = "Each entry of replace_triggered_by names a managed resource, one of its \
                          instances or an attribute, with count.index or each.key as the only \
                          computed part. To follow another value, give it to a terraform_data \
                          resource and name that.";
            findings.error(
                &entry.span(),
                Code::InvalidArgument,
                "Invalid replace_triggered_by expression",
                detail,
            );
        }
        trigger
    }

    fn parse(entry: &Expr) -> Option<Self> {
        let trigger = match entry.as_reference() {
            Some(reference) => Self {
                reference,
                computed: None,
            },
            None => {
                let (collection, key, steps) = entry.as_index()?;
                let is_own_key = |each: &Reference| matches!(&*each.root, "count" | "each");
                if !key.references().iter().all(is_own_key) {
                    return None;
                }
                Self {
                    reference: collection.as_reference()?,
                    computed: Some((key, steps)),
                }
            }
        };
        match Referent::of(&trigger.reference).ok()? {
            (Referent::Symbol(Symbol::Resource(Mode::Managed, ..)), _) => Some(trigger),
            _ => None,
        }
    }
}

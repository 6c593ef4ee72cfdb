//! `provisioner` and `connection` blocks.

use std::fmt;

use groundplan_core::{Code, Diagnostic};
use groundplan_lang::{Attribute, Block, Expr};

use super::arguments::Arguments;
use super::provisioner_schemas::{CONNECTION, PROVISIONERS, ProvisionerType};
use crate::findings::Findings;
use crate::reference::Referent;
use crate::section::Section;

/// The kinds of block that [`Provisioner::read_all`] takes, each with its number of labels.
pub const KINDS: [(&str, usize); 2] = [("provisioner", 1), ("connection", 0)];

/// A `provisioner` block.
pub struct Provisioner {
    pub kind: &'static ProvisionerType,
    /// `when = destroy`.
    pub runs_on_destroy: bool,
    /// `on_failure = continue`.
    pub may_fail: bool,
    pub arguments: Arguments,
    /// Its own `connection` block, laid over that of its resource.
    pub connection: Arguments,
}

impl fmt::Debug for Provisioner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.name)
    }
}

impl Provisioner {
    /// Takes the provisioners of a `resource` or `removed` block, with its `connection`.
    pub fn read_all(section: &mut Section) -> Vec<Self> {
        let shared = read_connection(section);
        let blocks = section.blocks("provisioner");
        let read = |block| Self::read(block, &shared, section.findings);
        let provisioners: Vec<Self> = blocks.iter().filter_map(read).collect();
        // Nothing evaluates these, so a saved plan need not hold the credentials in them.
        for attribute in &shared {
            let span = attribute.expr.span();
            let mut evaluated = provisioners.iter().flat_map(Self::expressions);
            if !evaluated.any(|it| it.span().location() == span.location()) {
                section.findings.overridden.push(span);
            }
        }
        provisioners
    }

    fn read(block: &Block, shared: &[Attribute], findings: &mut Findings) -> Option<Self> {
        let name = &*block.labels[0];
        let Some(kind) = PROVISIONERS.iter().find(|kind| kind.name == name) else {
            let detail = format!(
                "There is no provisioner {name:?}. The types are local-exec, remote-exec and file."
            );
            let error = Diagnostic::error(Code::UnknownType, "Unknown provisioner", detail);
            let names = PROVISIONERS.iter().map(|kind| kind.name);
            findings.unknown(error.at(&block.header), name, names);
            return None;
        };
        let kinds = [
            Arguments::outer_kinds(&kind.schema),
            vec![("connection", 0)],
        ]
        .concat();
        let mut section = Section::open(block, &kinds, findings);
        let runs_on_destroy = section.is_second_keyword("when", ["create", "destroy"]);
        let may_fail = section.is_second_keyword("on_failure", ["fail", "continue"]);
        let mut connection = Arguments::empty(block.header.clone());
        connection.attributes = read_connection(&mut section);
        for attribute in shared {
            if connection.attribute(&attribute.name).is_none() {
                connection.attributes.push(attribute.clone());
            }
        }
        section.unescape();
        let what = format!("The {name} provisioner");
        let provisioner = Self {
            kind,
            runs_on_destroy,
            may_fail,
            arguments: Arguments::read(section, &kind.schema, &what),
            connection,
        };
        if runs_on_destroy {
            provisioner.refuse_outside_references(findings);
        }
        Some(provisioner)
    }

    /// All its expressions, with those of its connection.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let attributes = self.arguments.attributes.iter();
        attributes
            .chain(&self.connection.attributes)
            .map(|it| &it.expr)
    }

    /// Whatever else it could refer to may be gone by the time that it runs.
    fn refuse_outside_references(&self, findings: &mut Findings) {
        for reference in self.expressions().flat_map(Expr::references) {
            if let Ok((Referent::Symbol(_) | Referent::EachValue, _)) = Referent::of(&reference) {
                let summary = "Invalid reference from destroy provisioner";
                let detail = "A provisioner with when = destroy, and its connection, can refer only \
                              to self, count.index, each.key, path and terraform. Keep the value in \
                              the resource, for example in the input of a terraform_data.";
                findings.error(&reference.span, Code::InvalidReference, summary, detail);
            }
        }
    }
}

fn read_connection(section: &mut Section) -> Vec<Attribute> {
    let connection = section.merged("connection", &[]);
    Arguments::read(connection, &CONNECTION, "A connection block").attributes
}

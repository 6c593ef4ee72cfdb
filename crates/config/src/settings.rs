//! The `terraform` and `groundplan` blocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use groundplan_core::{
    Code, Constraints, Diagnostic, Diagnostics, Result, Span, Type, Value, Version,
    has_url_password,
};
use groundplan_lang::{Attribute, Block, Body, Expr};

use crate::declarations::{self, PolicySettings, StackDeclaration};
use crate::early::lacks_a_variable;
use crate::findings::Findings;
use crate::section::Section;
use crate::{constant, source};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The kinds of block in a `terraform` block, each with its number of labels.
pub const TERRAFORM_KINDS: [(&str, usize); 4] = [
    ("cloud", 0),
    ("backend", 1),
    ("required_providers", 0),
    ("provider_meta", 1),
];

/// The same for a `groundplan` block.
pub const OWN_KINDS: [(&str, usize); 3] = [("encryption", 0), ("policy", 0), ("stack", 1)];

/// For a `cloud` block or a `remote` backend.
pub const HOSTED_STATE_ADVICE: &str = "Groundplan cannot keep its state in HCP Terraform or \
    Terraform Enterprise. To move the state:\n  \
    1. Run `terraform state pull > old.tfstate`.\n  \
    2. Replace this block with a backend block (s3, pg, http, kubernetes or local).\n  \
    3. Run `groundplan import terraform old.tfstate`.\n\
    The variables that the workspace holds have to be given with -var-file or as TF_VAR_NAME.";

const ENCRYPTION_ADVICE: &str =
    "Groundplan encrypts state and plans with age: write groundplan { encryption { … } }.";

/// Where state is kept and how it is encrypted.
///
/// The arguments of each block are one object, in which a nested block is an object too.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The kind of backend, its arguments, and its block's header.
    pub backend: Option<(String, Value, Span)>,
    /// The arguments of the `encryption` block, and its header.
    pub encryption: Option<(Value, Span)>,
    pub policy: Option<PolicySettings>,
    /// The environments that the directory serves, if it names any.
    pub stacks: Vec<StackDeclaration>,
    /// The stacks that all of its own follow.
    pub follows: Vec<String>,
    /// The providers whose plugins also serve the types that are built in.
    pub(crate) plugins: Vec<(Arc<str>, Span)>,
    /// Why the backend cannot be opened, though the rest of the configuration can be checked.
    pub missing_variables: Diagnostics,
    /// The `backend` or `cloud` block, which counts only in the root module.
    pub(crate) state_block: Option<Block>,
}

impl Settings {
    /// Fills in [`Settings::backend`]. `evaluate` gives the value of each of its arguments.
    pub(crate) fn evaluate_backend(
        &mut self,
        evaluate: &dyn Fn(&Attribute) -> Result<Value>,
        findings: &mut Findings,
    ) {
        let Some(block) = &self.state_block else {
            return;
        };
        let Some(kind) = block.labels.first().filter(|kind| &***kind != "remote") else {
            let summary = "State in HCP Terraform";
            return findings.error(
                &block.header,
                Code::UnsupportedFeature,
                summary,
                HOSTED_STATE_ADVICE,
            );
        };
        let arguments = match body_value(&block.body, evaluate) {
            Ok(arguments) => arguments,
            Err(errors) if lacks_a_variable(&errors.0) => {
                self.missing_variables = errors;
                Value::NULL
            }
            Err(errors) => return findings.diagnostics.extend(errors),
        };
        self.backend = Some((kind.to_string(), arguments, block.header.clone()));
    }
}

/// The expressions that give credentials to the backends in `blocks`.
///
/// `names` are the arguments that hold credentials. All the arguments of a nested block count, and
/// so does a URL with a password.
pub fn credentials(blocks: &[Block], names: &[String]) -> Vec<Expr> {
    let mut found = Vec::new();
    for block in blocks {
        let nested = block
            .body
            .content(&TERRAFORM_KINDS)
            .unwrap_or_default()
            .blocks;
        for backend in nested.iter().filter(|each| &*each.kind == "backend") {
            let content = backend.body.content(&[]).unwrap_or_default();
            for attribute in content.attributes {
                if names.iter().any(|name| *name == *attribute.name)
                    || has_url_password(attribute.expr.span().text())
                {
                    found.push(attribute.expr);
                }
            }
            for inner in &content.blocks {
                found.extend(attributes_of(inner).into_iter().map(|each| each.expr));
            }
        }
    }
    found
}

/// The arguments of a block, or none if it is malformed.
fn attributes_of(block: &Block) -> Vec<Attribute> {
    block.body.content(&[]).unwrap_or_default().attributes
}

/// Fails if a `groundplan` block asks for another version. Nothing else is worth reporting then.
pub fn check_version(blocks: &[Block]) -> Result<()> {
    let own_blocks = blocks.iter().filter(|block| &*block.kind == "groundplan");
    let mut errors = Diagnostics::new();
    for attribute in own_blocks.flat_map(attributes_of) {
        if &*attribute.name == "required_version"
            && let Some(constraint) = constant::text(&attribute.expr)
            && let Some(allowed) = Constraints::parse(&constraint)
            && Version::parse(VERSION).is_some_and(|own| !allowed.allow(&own))
        {
            let summary = "Unsupported Groundplan version";
            let detail = format!(
                "This configuration asks for Groundplan {constraint:?}, and this is {VERSION}. \
                 Use a release that fits, or change the constraint."
            );
            let error = Diagnostic::error(Code::UnsupportedVersion, summary, detail);
            errors.push(error.at(&attribute.expr.span()));
        }
    }
    errors.or(())
}

/// The settings, and the entries of `required_providers`.
pub fn read(blocks: &[Block], findings: &mut Findings) -> (Settings, Vec<Attribute>) {
    let mut parts = SettingsParts::default();
    for block in blocks {
        match &*block.kind {
            "terraform" => parts.read_terraform(block, findings),
            "language" => read_language(block, findings),
            _ => parts.read_groundplan(block, findings),
        }
    }
    let mut settings = Settings {
        plugins: parts.plugins,
        state_block: parts.backend,
        policy: parts
            .policy
            .map(|it| declarations::read_policy(&it, findings)),
        stacks: parts.stacks,
        follows: parts.follows,
        ..Settings::default()
    };
    if let Some(block) = parts.encryption {
        let evaluate = |it: &Attribute| constant::evaluate(&it.expr, &format!("{:?}", it.name));
        let arguments = body_value(&block.body, &evaluate);
        if let Some(arguments) = findings.diagnostics.absorb(arguments) {
            settings.encryption = Some((arguments, block.header));
        }
    }
    (settings, parts.requirements.into_values().collect())
}

/// What the settings blocks of one module hold together, after overrides.
#[derive(Default)]
struct SettingsParts {
    backend: Option<Block>,
    encryption: Option<Block>,
    policy: Option<Block>,
    stacks: Vec<StackDeclaration>,
    follows: Vec<String>,
    requirements: BTreeMap<Arc<str>, Attribute>,
    plugins: Vec<(Arc<str>, Span)>,
}

impl SettingsParts {
    fn read_terraform(&mut self, block: &Block, findings: &mut Findings) {
        let mut section = Section::open(block, &TERRAFORM_KINDS, findings);
        if let Some(constraint) = section.take("required_version") {
            read_constraints(&constraint, section.findings);
        }
        for backend in [section.blocks("backend"), section.blocks("cloud")].concat() {
            set_once(&mut self.backend, backend, section.findings);
        }
        for providers in section.blocks("required_providers") {
            self.read_requirements(&providers, section.findings);
        }
        // It only tells a vendor which module made a request, and is not sent.
        section.blocks("provider_meta");
        check_edition(&mut section, "language", "TF2021");
        section.refuse(
            "encryption",
            Code::UnsupportedFeature,
            "Unsupported setting",
            ENCRYPTION_ADVICE,
        );
        section.finish("A terraform block");
    }

    fn read_requirements(&mut self, block: &Block, findings: &mut Findings) {
        let mut section = Section::open(block, &[], findings);
        let entries = section.rest();
        section.finish("A required_providers block");
        for entry in entries {
            let span = entry.name_span.clone();
            let first = self.requirements.insert(entry.name.clone(), entry);
            if let Some(first) = first
                && !source::is_override(&span.file.name)
            {
                let what = format!("a requirement for {:?}", first.name);
                findings.duplicate(&span, &what, &first.name_span);
            }
        }
    }

    fn read_groundplan(&mut self, block: &Block, findings: &mut Findings) {
        let mut section = Section::open(block, &OWN_KINDS, findings);
        if let Some(constraint) = section.take("required_version") {
            read_constraints(&constraint, section.findings);
        }
        if let Some(plugins) = section.take("plugins") {
            let names = constant::argument(&plugins, &Type::list(Type::String));
            let names = section
                .findings
                .diagnostics
                .absorb(names)
                .unwrap_or_default();
            let names = names.children().filter_map(|(_, name)| name.as_str());
            let placed = names.map(|name| (name.into(), plugins.expr.span()));
            self.plugins = placed.collect();
        }
        for encryption in section.blocks("encryption") {
            set_once(&mut self.encryption, encryption, section.findings);
        }
        for policy in section.blocks("policy") {
            set_once(&mut self.policy, policy, section.findings);
        }
        for stack in section.blocks("stack") {
            let declaration = declarations::read_stack(&stack, &self.stacks, section.findings);
            self.stacks.push(declaration);
        }
        self.follows
            .extend(declarations::strings(&mut section, "follows"));
        section.finish("A groundplan block");
    }
}

/// OpenTofu's `language` block. Its constraints are for other programs.
fn read_language(block: &Block, findings: &mut Findings) {
    let mut section = Section::open(block, &[("compatible_with", 0)], findings);
    section.blocks("compatible_with");
    check_edition(&mut section, "edition", "tofu2024");
    section.finish("A language block");
}

/// The language has one edition, which the argument `name` may select, and no experiments.
fn check_edition(section: &mut Section, name: &'static str, edition: &str) {
    let mut problems = Vec::new();
    if let Some(chosen) = section.expression(name)
        && constant::reference(&chosen).is_none_or(|it| *it.root != *edition)
    {
        problems.push((
            chosen,
            format!("The only edition of the language is {edition}."),
        ));
    }
    if let Some(list) = section.expression("experiments")
        && list.as_items().is_none_or(|items| !items.is_empty())
    {
        problems.push((list, "Groundplan has no language experiments.".to_owned()));
    }
    for (expr, detail) in problems {
        let summary = "Unsupported setting";
        section
            .findings
            .error(&expr.span(), Code::UnsupportedFeature, summary, detail);
    }
}

/// Puts `block` in `slot`. Only an override file may replace one that is there.
fn set_once(slot: &mut Option<Block>, block: Block, findings: &mut Findings) {
    let header = block.header.clone();
    match slot.replace(block) {
        Some(first) if source::is_override(&header.file.name) => {
            findings.override_body(&first.body)
        }
        Some(first) => {
            findings.duplicate(&header, &format!("a {} block", first.kind), &first.header)
        }
        None => {}
    }
}

/// Version constraints. Those that are malformed are reported, and then ask for nothing.
pub fn read_constraints(attribute: &Attribute, findings: &mut Findings) -> Constraints {
    let constraints = constant::argument(attribute, &Type::String).and_then(|value| {
        let constraints = value.as_str().and_then(Constraints::parse);
        constraints.ok_or_else(|| invalid_constraints().at(&attribute.expr.span()).into())
    });
    findings.diagnostics.absorb(constraints).unwrap_or_default()
}

pub fn invalid_constraints() -> Diagnostic {
    let detail =
        "Write versions with the operators =, !=, >, >=, <, <= and ~>, as in \">= 1.2, < 2.0\".";
    Diagnostic::error(Code::InvalidArgument, "Invalid version constraint", detail)
}

/// A body as an object, with the value that `evaluate` gives each argument.
fn body_value(body: &Body, evaluate: &dyn Fn(&Attribute) -> Result<Value>) -> Result<Value> {
    let content = body.content(&[])?;
    let mut fields = BTreeMap::new();
    let mut errors = Diagnostics::new();
    for attribute in content.attributes {
        if let Some(value) = errors.absorb(evaluate(&attribute)) {
            fields.insert(attribute.name, value);
        }
    }
    for block in content.blocks {
        let value = errors
            .absorb(body_value(&block.body, evaluate))
            .unwrap_or_default();
        if !block.labels.is_empty() || fields.insert(block.kind.clone(), value).is_some() {
            let detail = format!("There can be one {} block here, with no label.", block.kind);
            errors.push(
                Diagnostic::error(Code::InvalidBlock, "Unsupported block", detail)
                    .at(&block.header),
            );
        }
    }
    errors.or(Value::object(fields))
}

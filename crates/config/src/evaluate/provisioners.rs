//! The provisioners of one object, with `self` as that object is or will be.

use groundplan_core::{Address, Code, Diagnostic, Files, Result, Span, Value};

use super::each::Each;
use super::errors::gather;
use super::evaluator::Evaluator;
use super::marks::mark_block;
use super::resources::Instance;
use super::scope::{Frame, Subject};
use crate::ids::{ItemId, NodeId};
use crate::module::provisioner_schemas::CONNECTION;
use crate::module::{Provisioner, ResourceDeclaration};

/// One provisioner, as it applies to one object.
#[derive(Clone)]
pub struct Provisioning {
    /// `local-exec`, `remote-exec` or `file`.
    pub kind: &'static str,
    /// `on_failure = continue`.
    pub may_fail: bool,
    pub arguments: Value,
    /// Null for a provisioner that runs on this machine.
    pub connection: Value,
    /// The [sketches](groundplan_lang::Expr::sketch) of the arguments that are written, and of
    /// those of the connection that are no credentials.
    pub sketches: Value,
    /// The header of its block.
    pub span: Span,
}

impl Evaluator<'_> {
    /// The provisioners that run once `instance` has been created as `object`.
    pub fn creation_provisioners(
        &self,
        item: ItemId,
        instance: &Instance,
        object: &Value,
        files: &dyn Files,
    ) -> Result<Vec<Provisioning>> {
        let node = self.config.items[item].node;
        let resource = self.config.resource(item);
        let module = self.modules[node].by_path.get(&instance.address.module);
        let (Some(resource), Some(&module)) = (resource, module) else {
            return Ok(Vec::new());
        };
        let frame = Frame {
            each: &instance.each,
            ..self.frame(node, module, files)
        };
        let declaration = &*resource.declaration;
        let provisioners = declaration
            .provisioners
            .iter()
            .filter(|it| !it.runs_on_destroy);
        let result = frame.provision(provisioners, object, Some(declaration));
        self.about(&instance.address, result)
    }

    /// The provisioners that run before the `object` at `address` is deleted.
    ///
    /// They need no other value, so nothing has to be evaluated first.
    pub fn destruction_provisioners(
        &self,
        address: &Address,
        object: &Value,
        files: &dyn Files,
    ) -> Result<Vec<Provisioning>> {
        let Some((node, provisioners, declaration)) = self.provisioners_at(address) else {
            return Ok(Vec::new());
        };
        let each = Each {
            key: address.key.clone(),
            ..Each::NONE
        };
        let frame = Frame {
            each: &each,
            ..self.frame(node, 0, files)
        };
        let provisioners = provisioners.iter().filter(|it| it.runs_on_destroy);
        self.about(address, frame.provision(provisioners, object, declaration))
    }

    /// The provisioners of an object's block, or else of the `removed` block that names it.
    fn provisioners_at(
        &self,
        address: &Address,
    ) -> Option<(NodeId, &[Provisioner], Option<&ResourceDeclaration>)> {
        let config = self.config;
        if let Some(item) = config.item_at(address) {
            let declaration = &*config.resource(item)?.declaration;
            return Some((
                config.items[item].node,
                &declaration.provisioners,
                Some(declaration),
            ));
        }
        let removal = config
            .removals
            .iter()
            .find(|it| it.from.contains(address))?;
        let (node, _) = config.nodes.enumerated().find(|(_, node)| {
            let mut files = node.module.files.iter();
            files.any(|file| file.name == removal.span.file.name)
        })?;
        Some((node, &removal.provisioners, None))
    }

    fn about<T>(&self, address: &Address, result: Result<T>) -> Result<T> {
        result.map_err(|errors| self.config.hide_secrets(errors.map(|it| it.about(address))))
    }
}

impl Frame<'_> {
    pub(super) fn provision<'p>(
        &self,
        provisioners: impl Iterator<Item = &'p Provisioner>,
        object: &Value,
        declaration: Option<&ResourceDeclaration>,
    ) -> Result<Vec<Provisioning>> {
        let mut provisioners = provisioners.peekable();
        if provisioners.peek().is_none() {
            return Ok(Vec::new());
        }
        let object = match declaration {
            Some(declaration) => mark_block(object.clone(), &declaration.schema),
            None => object.clone(),
        };
        let subject = match declaration {
            Some(declaration) => Subject::Provisioned(declaration, &object),
            None => Subject::SelfObject(&object),
        };
        let frame = Frame {
            subject: Some(subject),
            ..*self
        };
        gather(provisioners.map(|provisioner| frame.provisioning(provisioner)))
    }

    fn provisioning(&self, provisioner: &Provisioner) -> Result<Provisioning> {
        let kind = provisioner.kind;
        let span = &provisioner.arguments.header;
        let arguments = self.object(&provisioner.arguments, &kind.schema)?;
        check_alternatives(&arguments, kind.alternatives).map_err(|error| error.at(span))?;
        let mut written = Vec::from_iter(&provisioner.arguments.attributes);
        let mut connection = Value::NULL;
        if kind.needs_connection {
            connection = self.object(&provisioner.connection, &CONNECTION)?;
            // A block that has no instance may well have no host.
            if !self.evaluator.is_validating() {
                check_connection(&connection).map_err(|error| error.at(span))?;
            }
            let is_public = |name: &str| CONNECTION.attribute(name).is_some_and(|it| !it.sensitive);
            let of_connection = provisioner.connection.attributes.iter();
            written.extend(of_connection.filter(|it| is_public(&it.name)));
        }
        let redactor = &self.evaluator.config.workspace.redactor;
        redactor.remember_secrets_in(&arguments);
        redactor.remember_secrets_in(&connection);
        let sketches = written
            .iter()
            .map(|it| (it.name.clone(), it.expr.sketch(self)));
        Ok(Provisioning {
            kind: kind.name,
            may_fail: provisioner.may_fail,
            arguments: arguments.without_refinements(),
            connection: connection.without_refinements(),
            sketches: Value::object(sketches),
            span: span.clone(),
        })
    }
}

fn check_alternatives(arguments: &Value, names: &[&str]) -> Result<(), Diagnostic> {
    let values = || names.iter().filter_map(|name| arguments.get(name));
    let surely_set = values().filter(|value| !value.may_be_null()).count();
    if surely_set > 1 || values().all(Value::is_null) {
        let detail = format!("Set exactly one of these: {}.", names.join(", "));
        return Err(Diagnostic::error(
            Code::InvalidArgument,
            "Invalid provisioner",
            detail,
        ));
    }
    Ok(())
}

fn check_connection(connection: &Value) -> Result<(), Diagnostic> {
    let text = |name| {
        connection
            .get(name)?
            .as_str()
            .filter(|text| !text.is_empty())
    };
    let (code, detail) = if connection.get("host").is_none_or(Value::is_null) {
        (
            Code::MissingArgument,
            "This provisioner needs a connection block with a host.",
        )
    } else if text("type").is_some_and(|it| it != "ssh")
        || text("target_platform").is_some_and(|it| it != "unix")
    {
        (
            Code::UnsupportedFeature,
            "Provisioners reach only Unix hosts, and only over SSH.",
        )
    } else if text("proxy_host").is_some() {
        (
            Code::UnsupportedFeature,
            "Provisioners cannot use a proxy. Use bastion_host.",
        )
    } else {
        return Ok(());
    };
    Err(Diagnostic::error(code, "Invalid connection", detail))
}

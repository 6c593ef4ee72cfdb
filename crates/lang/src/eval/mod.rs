//! Evaluates expressions.
//!
//! A part that fails records its error and stands in as an unknown value, so that the rest is still
//! checked and a conditional can drop the errors of the result that it does not choose.

mod access;
mod call;
mod conditional;
mod loops;
mod operators;
mod sketch;
mod template;

use std::ops::Range;
use std::sync::Arc;

use groundplan_core::{
    Code, Data, Diagnostic, Diagnostics, Marks, Result, SourceFile, Type, Value, convert,
};

use crate::limits::{MAX_EVALUATION_DEPTH, check_new_value};
use crate::scope::Scope;
use crate::syntax::ast::{Accessor, Node, NodeKind, Tree};
use crate::syntax::{Expr, Reference};

struct Evaluator<'a> {
    scope: &'a dyn Scope,
    file: Arc<SourceFile>,
    /// Loop variables, the innermost last.
    locals: Vec<(Arc<str>, Value)>,
    /// While a template file is rendered, its variables, which replace the scope's.
    template_variables: Option<Value>,
    /// The marks of the secret whose parts are being worked on, as in a loop over a sensitive
    /// collection. Those parts carry no mark, so no error may then quote a value.
    handled: Marks,
    errors: Vec<Diagnostic>,
    /// A limit was reached. It stops the evaluation, and nothing catches it.
    fatal: Option<Diagnostic>,
    depth: usize,
    template_depth: usize,
    iterations: usize,
}

impl Expr {
    /// The value, or every error that could be found.
    pub fn evaluate(&self, scope: &dyn Scope) -> Result<Value> {
        let mut evaluator = Evaluator::new(self, scope);
        let value = evaluator.value(&self.node);
        evaluator.within_limit(check_new_value(&value), &self.node.range);
        match evaluator.fatal {
            Some(fatal) => Err(fatal.into()),
            None => Diagnostics(evaluator.errors).or(value),
        }
    }
}

impl<'a> Evaluator<'a> {
    fn new(expr: &Expr, scope: &'a dyn Scope) -> Self {
        Self {
            scope,
            file: expr.file.clone(),
            locals: Vec::new(),
            template_variables: None,
            handled: Marks::NONE,
            errors: Vec::new(),
            fatal: None,
            depth: 0,
            template_depth: 0,
            iterations: 0,
        }
    }

    fn value(&mut self, node: &Node) -> Value {
        if self.depth == MAX_EVALUATION_DEPTH {
            let detail = format!(
                "An expression and its templates may nest at most {MAX_EVALUATION_DEPTH} levels \
                 deep."
            );
            self.within_limit(Err(detail), &node.range);
        }
        if self.fatal.is_some() {
            return Value::UNKNOWN;
        }
        self.depth += 1;
        let value = self.dispatch(node);
        self.depth -= 1;
        value
    }

    fn dispatch(&mut self, node: &Node) -> Value {
        match &node.kind {
            NodeKind::Literal(value) => value.clone(),
            NodeKind::BareKey(text) | NodeKind::JsonString(text, None) => text.clone().into(),
            NodeKind::JsonString(_, Some(Err(errors))) => self.report(errors.clone()),
            NodeKind::Wrapped(inner) | NodeKind::JsonString(_, Some(Ok(inner))) => {
                self.value(inner)
            }
            NodeKind::Variable(reference, accessors) => self.variable(reference, accessors),
            NodeKind::Access(base, accessors) => {
                let base = self.value(base);
                self.access(base, accessors)
            }
            NodeKind::Tuple(items) => self.tuple(items),
            NodeKind::Object(entries) => self.object(entries),
            NodeKind::Template(parts) => self.template(parts),
            NodeKind::Not(operand) => self.not(operand),
            NodeKind::Negate(operand) => self.negate(operand),
            NodeKind::Operations(first, rest) => self.operations(first, rest),
            NodeKind::Conditional(conditional) => self.conditional(conditional, &node.range),
            NodeKind::For(comprehension) => self.comprehension(comprehension),
            NodeKind::Call(call) => self.call(call, &node.range),
        }
    }

    fn variable(&mut self, reference: &Reference, accessors: &[Accessor]) -> Value {
        let local = self
            .locals
            .iter()
            .rev()
            .find(|(name, _)| *name == reference.root);
        let resolved = match (local, &self.template_variables) {
            (Some((_, value)), _) => Ok((value.clone(), 0)),
            (None, Some(variables)) => {
                let value = variables.get(&reference.root).cloned();
                Ok((value.unwrap_or_default(), 0))
            }
            (None, None) => self.scope.resolve(reference),
        };
        match resolved {
            Ok((value, taken)) => self.access(value, accessors.get(taken..).unwrap_or_default()),
            Err(errors) => self.report(errors),
        }
    }

    fn tuple(&mut self, items: &[Tree]) -> Value {
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            values.push(self.value(item));
        }
        Value::tuple(values)
    }

    fn object(&mut self, entries: &[(Tree, Tree)]) -> Value {
        let mut fields = Vec::with_capacity(entries.len());
        let mut marks = Marks::NONE;
        for (key, value) in entries {
            let key = match &key.kind {
                NodeKind::Variable(reference, accessors)
                    if reference.steps.len() == accessors.len() =>
                {
                    let detail = "Put a reference in parentheses, or a name with dots in quotes.";
                    self.fail(&key.range, "Ambiguous attribute key", detail)
                }
                _ => self.object_key(key),
            };
            let value = self.value(value);
            marks |= key.marks();
            if let Data::String(key) = key.data() {
                fields.push((key.clone(), value));
            }
        }
        let has_all_keys = fields.len() == entries.len();
        let object = if has_all_keys {
            Value::object(fields)
        } else {
            Value::UNKNOWN
        };
        object.marked(marks)
    }

    /// Evaluates `node` to a key. Its mark goes to the whole object, so the redactor is told which
    /// key had it.
    fn object_key(&mut self, node: &Node) -> Value {
        let key = self.primitive(node, &Type::String, "Invalid object key");
        if key.is_sensitive()
            && let Some(text) = key.as_str()
            && let Some(workspace) = self.scope.world().workspace
        {
            workspace.redactor.remember_key(text);
        }
        key
    }

    /// Evaluates `node` to a string, number or bool that is not null.
    fn primitive(&mut self, node: &Node, ty: &Type, summary: &str) -> Value {
        let value = self.value(node);
        self.require(&value, ty, &node.range, summary)
    }

    /// `value` as the type `ty`. If it is null or does not convert, that is reported.
    fn require(&mut self, value: &Value, ty: &Type, range: &Range<usize>, summary: &str) -> Value {
        match convert(value, ty) {
            Ok(value) if value.is_withheld() => self.withheld(range),
            Ok(value) if !value.is_null() => return value,
            Ok(_) => self.fail(
                range,
                summary,
                format!("This value is null, but a {} is required.", ty.name()),
            ),
            Err(error) => self.fail_with(
                Code::WrongType,
                range,
                summary,
                format!("Cannot use this value: {error}."),
            ),
        };
        Value::unknown(ty.clone()).marked(value.marks())
    }

    /// Runs `evaluate`, and hands its errors to the caller in place of recording them.
    fn attempt<T>(&mut self, evaluate: impl FnOnce(&mut Self) -> T) -> (T, Vec<Diagnostic>) {
        let before = self.errors.len();
        let result = evaluate(self);
        (result, self.errors.split_off(before))
    }

    fn error(
        &self,
        code: Code,
        range: &Range<usize>,
        summary: &str,
        detail: impl Into<String>,
    ) -> Diagnostic {
        Diagnostic::error(code, summary, detail).at(&self.file.span(range.clone()))
    }

    /// Records errors, and gives the unknown value that takes the place of the failed part.
    fn report(&mut self, errors: impl Into<Diagnostics>) -> Value {
        self.errors.extend(errors.into());
        Value::UNKNOWN
    }

    fn fail(&mut self, range: &Range<usize>, summary: &str, detail: impl Into<String>) -> Value {
        self.fail_with(Code::InvalidExpression, range, summary, detail)
    }

    fn fail_with(
        &mut self,
        code: Code,
        range: &Range<usize>,
        summary: &str,
        detail: impl Into<String>,
    ) -> Value {
        self.report(self.error(code, range, summary, detail))
    }

    fn withheld(&mut self, range: &Range<usize>) -> Value {
        let detail = "This needs the content of a secret, which is not kept in state. Use the \
                      variable or file that the secret comes from, or pass it along unchanged.";
        self.fail_with(
            Code::SecretUnavailable,
            range,
            "Secret not available",
            detail,
        )
        .sensitive()
    }

    /// Stops the evaluation if `check` failed. Returns whether it may go on.
    fn within_limit(&mut self, check: Result<(), String>, range: &Range<usize>) -> bool {
        if let (Err(detail), None) = (check, &self.fatal) {
            self.fatal = Some(self.error(Code::LimitExceeded, range, "Limit exceeded", detail));
        }
        self.fatal.is_none()
    }
}

//! Shows a person what an expression will give, while parts of it are unknown or secret.
//!
//! A command such as `"ping ${self.address}"` is unknown as a whole. Its sketch has all that is
//! known, and the source of each part that is not. A sketch is never used as a value.

use groundplan_core::{MASK, Type, Value, convert};

use super::Evaluator;
use crate::functions;
use crate::scope::Scope;
use crate::syntax::Expr;
use crate::syntax::ast::{FunctionCall, Node, NodeKind, Part};

/// These only put text together, so they make sense of text that has gaps.
const ASSEMBLING_FUNCTIONS: [&str; 9] = [
    "chomp",
    "compact",
    "concat",
    "flatten",
    "format",
    "join",
    "merge",
    "templatefile",
    "trimspace",
];

impl Expr {
    /// The value, with `${source}` in place of each part that is unknown or secret.
    pub fn sketch(&self, scope: &dyn Scope) -> Value {
        Evaluator::new(self, scope).sketch(&self.node)
    }
}

impl Evaluator<'_> {
    fn sketch(&mut self, node: &Node) -> Value {
        let value = self.value(node);
        if value.is_wholly_known() && !value.has_secret() {
            return value;
        }
        let sketched = match &node.kind {
            NodeKind::Wrapped(inner) | NodeKind::JsonString(_, Some(Ok(inner))) => {
                Some(self.sketch(inner))
            }
            NodeKind::Template(parts) => self.sketch_template(parts),
            NodeKind::Tuple(items) => Some(Value::tuple(items.iter().map(|it| self.sketch(it)))),
            NodeKind::Object(entries) => {
                let fields = entries.iter().map(|(key, entry)| {
                    let key = self.sketch(key).as_str()?.to_owned();
                    Some((key, self.sketch(entry)))
                });
                fields.collect::<Option<Vec<_>>>().map(Value::object)
            }
            NodeKind::Conditional(conditional) => {
                let condition = self.value(&conditional.condition);
                match condition.as_bool().filter(|_| !condition.is_sensitive()) {
                    Some(true) => Some(self.sketch(&conditional.if_true)),
                    Some(false) => Some(self.sketch(&conditional.if_false)),
                    None => None,
                }
            }
            NodeKind::Call(call) => self.sketch_call(call),
            NodeKind::Variable(reference, accessors) => {
                self.scope.sketch(reference).and_then(|(whole, taken)| {
                    let rest = accessors.get(taken..).unwrap_or_default();
                    self.unless_it_fails(|evaluator| Some(evaluator.access(whole, rest)))
                })
            }
            _ => None,
        };
        let mut gap =
            |part: &Value| (part.is_unknown() || part.is_sensitive()).then(|| self.gap(node, part));
        sketched.unwrap_or(value).rewrite(&mut gap)
    }

    fn gap(&self, node: &Node, part: &Value) -> Value {
        let span = self.file.span(node.range.clone());
        let source = span.text();
        // Anything but a reference might spell the secret out.
        if part.is_sensitive() && !matches!(node.kind, NodeKind::Variable(..)) {
            return MASK.into();
        }
        format!("${{{}}}", source.replace('\r', "")).into()
    }

    fn sketch_template(&mut self, parts: &[Part]) -> Option<Value> {
        let mut text = String::new();
        for part in parts {
            let piece = match part {
                Part::Text(piece) => piece.as_str().into(),
                Part::Interpolation(node) => self.sketch(node),
                Part::If(condition, if_true, if_false) => {
                    let condition = self.value(condition);
                    let holds = condition.as_bool().filter(|_| !condition.is_sensitive())?;
                    self.sketch_template(if holds { if_true } else { if_false })?
                }
                Part::For(..) => {
                    let rendered = self.template(std::slice::from_ref(part));
                    Some(rendered).filter(|it| !it.is_sensitive())?
                }
            };
            text += convert(&piece, &Type::String).ok()?.as_str()?;
        }
        Some(text.into())
    }

    fn sketch_call(&mut self, call: &FunctionCall) -> Option<Value> {
        if call.expands_last || !ASSEMBLING_FUNCTIONS.contains(&&*call.bare_name()) {
            return None;
        }
        let function = functions::find(&call.name, self.scope.provider_functions())?;
        let arguments = call.arguments.iter().map(|it| self.sketch(it)).collect();
        self.unless_it_fails(|evaluator| function.call(arguments, evaluator).ok())
    }

    /// A gap is a string, which need not fit where it is used.
    fn unless_it_fails(&mut self, work: impl FnOnce(&mut Self) -> Option<Value>) -> Option<Value> {
        let (result, errors) = self.attempt(work);
        result.filter(|_| errors.is_empty())
    }
}

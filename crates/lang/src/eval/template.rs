//! Rendering templates.

use std::ops::Range;
use std::sync::Arc;

use groundplan_core::{Code, Diagnostic, Diagnostics, Refinement, SourceFile, Type, Value};

use super::Evaluator;
use super::loops::Inherited;
use crate::functions::CallError;
use crate::limits::{MAX_TEMPLATE_DEPTH, check_string_length};
use crate::syntax::ast::{Node, Part};
use crate::syntax::{Expr, Text, parse_template};
use crate::unicode::normalized;

#[derive(Default)]
struct Output {
    text: String,
    inherited: Inherited,
    /// The places in `text` of the values that may be secret, each with whether it is marked so.
    insertions: Vec<(Range<usize>, bool)>,
    /// How much of `text` comes before the first part that is unknown.
    certain_bytes: usize,
}

impl Output {
    /// The unknown string, refined by how it starts.
    fn unknown_text(&self) -> Value {
        let mut prefix = self.text[..self.certain_bytes].to_owned();
        // An accent that follows could combine with the last letter.
        if prefix.ends_with(|last: char| !last.is_ascii_punctuation() && last != ' ') {
            prefix.pop();
        }
        let refinement = Refinement {
            prefix: normalized(&prefix).as_str().unwrap_or_default().to_owned(),
            ..Refinement::NOT_NULL
        };
        Value::refined(Type::String, refinement)
    }
}

impl Evaluator<'_> {
    pub(super) fn template(&mut self, parts: &[Part]) -> Value {
        let mut output = Output::default();
        self.render(parts, &mut output);
        if (output.inherited.marks.is_secret() || self.handled.is_secret())
            && !output.inherited.unknown
            && let Some(workspace) = self.scope.world().workspace
        {
            let redactor = &workspace.redactor;
            redactor.remember_template(&output.text, &output.insertions);
        }
        let value = if output.inherited.unknown {
            output.unknown_text()
        } else {
            normalized(&output.text)
        };
        value.marked(output.inherited.marks)
    }

    fn render(&mut self, parts: &[Part], output: &mut Output) {
        for part in parts {
            match part {
                Part::Text(text) => output.text.push_str(text),
                Part::Interpolation(node) => {
                    let value =
                        self.primitive(node, &Type::String, "Invalid template interpolation value");
                    output.inherited.include(&value);
                    let start = output.text.len();
                    output.text.push_str(value.as_str().unwrap_or_default());
                    if value.is_sensitive() || self.handled.is_secret() {
                        let place = start..output.text.len();
                        output.insertions.push((place, value.is_sensitive()));
                    }
                    self.within_limit(check_string_length(output.text.len()), &node.range);
                }
                Part::If(condition, if_true, if_false) => {
                    self.render_choice(condition, [if_false, if_true], output)
                }
                Part::For(head, body) => {
                    let inherited = self.iterate(head, &mut |evaluator| {
                        evaluator.render(body, output);
                        evaluator.within_limit(
                            check_string_length(output.text.len()),
                            &head.collection.range,
                        );
                    });
                    output.inherited.merge(inherited);
                }
            }
            // The body of a loop may run before the loop is known to be unknown.
            if !output.inherited.unknown && self.locals.is_empty() {
                output.certain_bytes = output.text.len();
            }
        }
    }

    /// Renders `%{ if }`. `branches` has the one for false first.
    ///
    /// As in a conditional, the branch that is not taken gives its marks but not its
    /// errors.
    fn render_choice(&mut self, condition: &Node, branches: [&[Part]; 2], output: &mut Output) {
        let condition = self.primitive(condition, &Type::Bool, "Invalid condition");
        output.inherited.include(&condition);
        for (flag, branch) in [false, true].into_iter().zip(branches) {
            if condition.as_bool() == Some(flag) {
                self.render(branch, output);
            } else {
                let mut unused = Output::default();
                self.attempt(|evaluator| evaluator.render(branch, &mut unused));
                output.inherited.marks |= unused.inherited.marks;
            }
        }
    }

    /// Renders `file` as a template that sees `variables` and nothing else.
    pub(super) fn render_file(
        &mut self,
        file: &Arc<SourceFile>,
        variables: &Value,
    ) -> Result<Value, CallError> {
        if self.template_depth == MAX_TEMPLATE_DEPTH {
            return Err(CallError::Limit(format!(
                "Templates may call one another at most {MAX_TEMPLATE_DEPTH} levels deep."
            )));
        }
        let tree = parse_template(&Text::whole(file)).map_err(CallError::Template)?;
        let template = Expr::new(file, tree);
        self.check_variables(&template, variables)
            .map_err(CallError::Template)?;
        let outer_file = std::mem::replace(&mut self.file, file.clone());
        let outer_locals = std::mem::take(&mut self.locals);
        let outer_variables = self.template_variables.replace(variables.clone());
        self.template_depth += 1;
        let (value, errors) = self.attempt(|evaluator| evaluator.value(&template.node));
        self.template_depth -= 1;
        self.file = outer_file;
        self.locals = outer_locals;
        self.template_variables = outer_variables;
        Diagnostics(errors).or(value).map_err(CallError::Template)
    }

    fn check_variables(&self, template: &Expr, variables: &Value) -> Result<(), Diagnostics> {
        let mut errors = Diagnostics::new();
        for reference in template.references() {
            let name = &reference.root;
            if variables.get(name).is_some() {
                continue;
            }
            let summary = "Unknown template variable";
            let detail = format!(
                "The template uses {name:?}, which is not among the variables given to it."
            );
            let mut error = Diagnostic::error(Code::UndeclaredReference, summary, detail);
            if !self.handled.is_secret()
                && let Some(fields) = variables.as_fields()
            {
                error = error.suggesting(name, fields.keys().map(|name| &**name));
            }
            errors.push(error.at(&reference.span));
        }
        errors.or(())
    }
}

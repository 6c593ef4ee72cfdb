//! The assertions of a test's run, which see the root module as it has been evaluated.

use groundplan_core::{Code, Diagnostic, Diagnostics, Files, Result, Value};
use groundplan_lang::{Expr, Scope, literal};

use super::evaluator::Evaluator;
use super::scope::{Binding, Frame};
use crate::ids::ROOT;
use crate::link;
use crate::module::Condition;
use crate::reference::Symbol;
use crate::testing::{Run, TestSetup};

/// What a test finds in an evaluated configuration.
#[derive(Default)]
pub struct TestFindings {
    /// The assertions that are false.
    pub failures: Diagnostics,
    /// The assertions that cannot be evaluated.
    pub errors: Diagnostics,
    /// The root module's outputs, which later runs can refer to.
    pub outputs: Value,
}

impl Evaluator<'_> {
    /// Checks the assertions of `run`, for which the configuration must have been loaded.
    pub fn check_assertions(&self, run: &Run, files: &dyn Files) -> TestFindings {
        let frame = self.frame(ROOT, 0, files);
        let names = frame.node().module.outputs.keys();
        let outputs = names.map(|it| (it.clone(), frame.value_of(&Symbol::Output(it.clone()))));
        let mut findings = TestFindings {
            outputs: Value::object(outputs),
            ..TestFindings::default()
        };
        let Some(test) = &self.config.test else {
            return findings;
        };
        let runs = Binding::new("run", test.runs.clone(), None);
        let variables = Binding::new("var", frame.test_variables(test), Some(&runs));
        let outputs = Binding::new("output", findings.outputs.clone(), Some(&variables));
        let frame = Frame {
            iterator: Some(&outputs),
            ..frame
        };
        for assertion in &run.assertions {
            let failures = findings.errors.absorb(frame.assert(assertion));
            findings.failures.extend(failures.unwrap_or_default());
        }
        findings.errors = self.config.hide_secrets(findings.errors);
        findings.failures = self.config.hide_secrets(findings.failures);
        findings
    }
}

impl Frame<'_> {
    /// What `var` is in a test file: the test's variables, as the root module has converted them.
    pub(super) fn test_variables(&self, test: &TestSetup) -> Value {
        let mut variables = test.variable_values();
        for name in self.node().module.variables.keys() {
            let value = self.value_of(&Symbol::Variable(name.clone()));
            if !value.is_unknown() || !variables.contains_key(&**name) {
                variables.insert(name.to_string(), value);
            }
        }
        Value::object(variables)
    }

    fn assert(&self, assertion: &Condition) -> Result<Diagnostics> {
        for expr in [&assertion.test, &assertion.message] {
            link::check_assertion(self.evaluator.config, expr, &["output", "run", "var"])?;
        }
        let conditions = std::slice::from_ref(assertion);
        let verdict = self.check_conditions(conditions, "Test assertion failed")?;
        if self.evaluate(&assertion.test)?.is_unknown() {
            let detail = "This condition rests on a value that is known only after apply. Use \
                          command = apply, or mock or override the object that gives the value.";
            let error = Diagnostic::error(Code::NotKnownYet, "Unknown condition", detail);
            return Err(error.at(&assertion.test.span()).into());
        }
        Ok(verdict.failures.map(|mut failure| {
            failure.detail += &self.describe_operands(&assertion.test);
            failure
        }))
    }

    /// A line for each reference in `expr` whose value is short, and is no secret.
    fn describe_operands(&self, expr: &Expr) -> String {
        const LONGEST: usize = 200;
        let mut lines = Vec::new();
        for reference in expr.references() {
            let Ok((mut value, taken)) = self.resolve(&reference) else {
                continue;
            };
            for step in &reference.steps[taken.min(reference.steps.len())..] {
                let part = value.child(step).cloned().unwrap_or(Value::UNKNOWN);
                value = part.marked(value.marks());
            }
            if value.has_secret() || !value.is_wholly_known() {
                continue;
            }
            let line = format!(
                "\n  {reference} is {}",
                literal(&value).replace('\n', "\n  ")
            );
            if line.len() <= LONGEST && !lines.contains(&line) {
                lines.push(line);
            }
        }
        lines.concat()
    }
}

//! Validations, preconditions, postconditions and assertions.

use groundplan_core::{Code, Data, Diagnostic, Diagnostics, Result, Type, Value, convert};

use super::scope::Frame;
use crate::module::Condition;

/// The result of checking a list of conditions.
#[derive(Default)]
pub struct Verdict {
    /// At least one condition was unknown, or was ephemeral and so may differ at apply.
    pub undecided: bool,
    pub failures: Diagnostics,
}

impl Verdict {
    /// Fails if a condition did. Otherwise returns whether one is still undecided.
    pub fn enforce(self) -> Result<bool> {
        self.failures.or(self.undecided)
    }
}

impl Frame<'_> {
    /// Checks `conditions`, and gives each failure this `summary`.
    ///
    /// A condition that is false goes into the verdict. One that cannot be evaluated is an error.
    pub fn check_conditions(&self, conditions: &[Condition], summary: &str) -> Result<Verdict> {
        let mut verdict = Verdict::default();
        let mut errors = Diagnostics::new();
        for condition in conditions {
            let Some(outcome) = errors.absorb(self.test(condition)) else {
                continue;
            };
            verdict.undecided |= outcome.is_ephemeral();
            let Some(holds) = outcome.as_bool() else {
                verdict.undecided = true;
                continue;
            };
            if !holds && let Some(message) = errors.absorb(self.message(condition)) {
                let failure = Diagnostic::error(Code::ConditionFailed, summary, message);
                verdict.failures.push(failure.at(&condition.test.span()));
            }
        }
        errors.or(verdict)
    }

    /// Like [`Frame::check_conditions`], except that no condition fails while validating, since the
    /// block may turn out to have no instance.
    pub fn check_instance_conditions(
        &self,
        conditions: &[Condition],
        summary: &str,
    ) -> Result<Verdict> {
        let verdict = self.check_conditions(conditions, summary)?;
        if self.evaluator.is_validating() {
            return Ok(Verdict::default());
        }
        Ok(verdict)
    }

    /// Whether the condition holds: a bool, unless that is not known.
    fn test(&self, condition: &Condition) -> Result<Value> {
        let value = convert(&self.evaluate(&condition.test)?, &Type::Bool).unwrap_or_default();
        match value.data() {
            Data::Bool(_) | Data::Unknown(..) | Data::Withheld(_) => Ok(value),
            _ => {
                let error = Diagnostic::error(
                    Code::WrongType,
                    "Invalid condition result",
                    "A condition must be true or false.",
                );
                Err(error.at(&condition.test.span()).into())
            }
        }
    }

    fn message(&self, condition: &Condition) -> Result<String> {
        let message =
            convert(&self.evaluate(&condition.message)?, &Type::String).unwrap_or_default();
        Ok(match message.data() {
            _ if message.is_ephemeral() => {
                "The error message holds an ephemeral value, so it is not shown.".into()
            }
            _ if message.is_sensitive() => {
                "The error message holds a sensitive value, so it is not shown.".into()
            }
            Data::String(text) => text.trim().to_owned(),
            Data::Unknown(..) => {
                "The error message depends on a value that is not known yet.".to_owned()
            }
            _ => {
                let error = Diagnostic::error(
                    Code::WrongType,
                    "Invalid error message",
                    "An error message must be a string.",
                );
                return Err(error.at(&condition.message.span()).into());
            }
        })
    }
}

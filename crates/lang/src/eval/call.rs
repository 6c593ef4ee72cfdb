//! Calling functions.

use std::ops::Range;
use std::sync::Arc;

use groundplan_core::{Code, Data, Diagnostic, Marks, SourceFile, Type, Value};

use super::Evaluator;
use crate::Expr;
use crate::functions::{self, CallError, Caller, Function, World};
use crate::limits::check_new_value;
use crate::syntax::ast::{FunctionCall, Tree};

/// How many of the failed attempts of a `try` its error tells about.
const MAX_LISTED_ATTEMPTS: usize = 5;

impl Caller for Evaluator<'_> {
    fn world(&self) -> World<'_> {
        self.scope.world()
    }

    fn handled(&self) -> Marks {
        self.handled
    }

    fn render_template(
        &mut self,
        file: &Arc<SourceFile>,
        variables: &Value,
        handled: Marks,
    ) -> Result<Value, CallError> {
        let outer = std::mem::replace(&mut self.handled, handled);
        let rendered = self.render_file(file, variables);
        self.handled = outer;
        rendered
    }
}

impl Evaluator<'_> {
    pub(super) fn call(&mut self, call: &FunctionCall, range: &Range<usize>) -> Value {
        let Some(function) = functions::find(&call.name, self.scope.provider_functions()) else {
            return self.unknown_function(call);
        };
        match (function.name.as_str(), call.arguments.as_slice()) {
            _ if call.expands_last => {}
            ("try", [_, ..]) => return self.first_success(&call.arguments, range),
            ("can", [argument]) => return self.succeeds(argument),
            _ => {}
        }
        let errors = self.errors.len();
        let Some(arguments) = self.arguments(call) else {
            return Value::UNKNOWN;
        };
        if self.errors.len() > errors || self.fatal.is_some() {
            return Value::UNKNOWN.marked(arguments.iter().map(Value::marks).collect());
        }
        if self.awaits_file(function, call, false) {
            return Value::UNKNOWN;
        }
        match function.call(arguments, self) {
            Ok(value) => value,
            Err(CallError::Call(_) | CallError::Argument(0, _))
                if self.awaits_file(function, call, true) =>
            {
                Value::UNKNOWN
            }
            Err(error) => self.report_call_error(function, call, range, error),
        }
    }

    fn awaits_file(&self, function: &Function, call: &FunctionCall, is_unreadable: bool) -> bool {
        let reads_file = function.name.starts_with("file") || function.name == "templatefile";
        let Some(path) = call.arguments.first().filter(|_| reads_file) else {
            return false;
        };
        let sources = Expr::new(&self.file, path.clone()).references();
        self.scope.awaits_file(&sources, is_unreadable)
    }

    fn unknown_function(&mut self, call: &FunctionCall) -> Value {
        let detail = format!("There is no function named {:?}.", call.name);
        let summary = "Call to unknown function";
        let error = self.error(Code::UnknownFunction, &call.name_range, summary, detail);
        let names = functions::function_names(self.scope.provider_functions());
        self.report(error.suggesting(&call.name, names))
    }

    /// `None` when the number of arguments is not known.
    fn arguments(&mut self, call: &FunctionCall) -> Option<Vec<Value>> {
        let mut arguments = Vec::with_capacity(call.arguments.len());
        for node in &call.arguments {
            let value = self.value(node);
            self.within_limit(check_new_value(&value), &node.range);
            arguments.push(value);
        }
        if !call.expands_last {
            return Some(arguments);
        }
        let last = arguments.pop()?;
        let range = &call.arguments.last()?.range;
        match last.data() {
            Data::Tuple(items) | Data::List(_, items) | Data::Set(_, items) => {
                for item in items.iter() {
                    arguments.push(item.clone().marked(last.marks()));
                }
                return Some(arguments);
            }
            Data::Unknown(Type::Any | Type::Tuple(_) | Type::List(_) | Type::Set(_), _) => {
                return None;
            }
            Data::Withheld(_) => self.withheld(range),
            _ => self.fail(
                range,
                "Invalid expanding argument value",
                "Only a list, set or tuple can stand before ...",
            ),
        };
        None
    }

    fn report_call_error(
        &mut self,
        function: &Function,
        call: &FunctionCall,
        range: &Range<usize>,
        error: CallError,
    ) -> Value {
        // An argument that came from `...` is reported at the collection that held it.
        let argument = |index: usize| {
            let written = call.arguments.get(index).or(call.arguments.last());
            written.map_or(range, |node| &node.range)
        };
        let usage = format!("It is called as {}.", function.usage);
        let (place, summary, detail) = match error {
            CallError::TooFew => (range, "Not enough function arguments", usage),
            CallError::TooMany(index) => (argument(index), "Too many function arguments", usage),
            CallError::Argument(index, reason) => {
                let parameter = function.parameter_name(index);
                let detail = format!("Invalid value for {parameter:?} parameter: {reason}.");
                (argument(index), "Invalid function argument", detail)
            }
            CallError::Call(reason) => {
                let detail = format!("Call to function {:?} failed: {reason}.", call.name);
                (range, "Error in function call", detail)
            }
            CallError::Withheld(index) => return self.withheld(argument(index)),
            CallError::Limit(detail) => {
                self.within_limit(Err(detail), range);
                return Value::UNKNOWN;
            }
            CallError::Template(mut errors) => {
                if self.template_depth == 0 {
                    let caller = self.file.locate(range.start);
                    for error in &mut errors.0 {
                        error.detail += &format!(" The template is rendered at {caller}.");
                    }
                }
                return self.report(errors);
            }
        };
        self.fail_with(Code::FunctionFailed, place, summary, detail)
    }

    /// The value of `node`, or the errors that were caught.
    ///
    /// A value with unknown parts is unknown as a whole, since it may still fail once they are
    /// known.
    fn catch(&mut self, node: &Tree) -> Result<Value, Vec<Diagnostic>> {
        let (value, errors) = self.attempt(|evaluator| evaluator.value(node));
        if !errors.iter().all(is_catchable) {
            self.errors.extend(errors);
            return Ok(Value::UNKNOWN);
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        let is_known =
            self.within_limit(check_new_value(&value), &node.range) && value.is_wholly_known();
        if is_known {
            return Ok(value);
        }
        // Keeping this mark lets a plan refuse what its apply would.
        Ok(Value::UNKNOWN.ephemeral_if(value.is_ephemeral()))
    }

    /// `can`
    fn succeeds(&mut self, node: &Tree) -> Value {
        match self.catch(node) {
            Ok(value) if value.is_unknown() => Value::unknown_not_null(Type::Bool),
            outcome => outcome.is_ok().into(),
        }
    }

    /// `try`
    fn first_success(&mut self, attempts: &[Tree], range: &Range<usize>) -> Value {
        let mut caught = Vec::new();
        for attempt in attempts {
            match self.catch(attempt) {
                Ok(value) => return value,
                Err(errors) => caught.extend(errors.into_iter().take(1)),
            }
        }
        let mut detail = "Call to function \"try\" failed: no expression succeeded.".to_owned();
        for error in caught.iter().take(MAX_LISTED_ATTEMPTS) {
            detail += &format!("\n- {}: {}", error.summary, error.detail);
        }
        self.fail_with(
            Code::FunctionFailed,
            range,
            "Error in function call",
            detail,
        )
    }
}

/// Whether `try` and `can` may catch an error.
///
/// Falling back because a secret is withheld would give another result than the secret itself does.
fn is_catchable(error: &Diagnostic) -> bool {
    error.code != Code::SecretUnavailable
}

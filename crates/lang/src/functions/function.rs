//! A function that is ready to call, whether it is built in or comes from a provider.
//!
//! What every call needs is done here, so that no body has to: counting and converting the
//! arguments, and carrying the unknown, sensitive and ephemeral marks to the result.

use std::sync::Arc;

use groundplan_core::schema::{self, FunctionBody, FunctionError, FunctionSchema};
use groundplan_core::{Marks, Type, Value, convert};

use super::arguments::{Arguments, Caller, check_length, text};
use super::definition::{Definition, Unknowns};
use super::error::{CallError, Outcome, failed, invalid};

/// A function with its signature parsed.
pub struct Function {
    /// With its namespace, if it has one.
    pub name: String,
    /// The name with the parameters, as in `abs(number number)`.
    pub usage: String,
    /// The result's type as the reference spells it.
    pub result_name: String,
    pub description: Arc<str>,
    parameters: Vec<Parameter>,
    /// How many arguments a call needs at least.
    required: usize,
    repeats_last: bool,
    result: Type,
    unknowns: Unknowns,
    keeps_marks: bool,
    body: Body,
}

struct Parameter {
    name: Arc<str>,
    ty: Type,
    allows_null: bool,
    /// The argument reaches the body untouched, so it may be withheld, and it keeps its own mark.
    passes_through: bool,
}

enum Body {
    BuiltIn(fn(&mut Arguments) -> Outcome),
    Provider(FunctionBody),
}

impl Function {
    /// Reads the signature of a built-in function.
    pub(super) fn built_in(definition: &Definition) -> Self {
        let (usage, result) = definition.signature.rsplit_once(' ').unwrap_or_default();
        let (name, list) = usage.split_once('(').unwrap_or_default();
        let list = list.strip_suffix(')').unwrap_or(list);

        let mut parameters = Vec::new();
        let mut required = 0;
        let mut repeats_last = false;
        for (name, ty) in list.split(", ").filter_map(|each| each.split_once(' ')) {
            if !name.ends_with(['?', '.']) {
                required += 1;
            }
            repeats_last = name.ends_with("...");
            parameters.push(Parameter {
                name: name.trim_end_matches(['?', '.']).into(),
                ty: parse_type(ty.trim_end_matches('?')),
                allows_null: ty.ends_with('?'),
                passes_through: ty == "T?",
            });
        }
        Self {
            name: name.to_owned(),
            usage: usage.to_owned(),
            result_name: result.to_owned(),
            description: definition.description.into(),
            parameters,
            required,
            repeats_last,
            result: parse_type(result),
            unknowns: definition.unknowns,
            keeps_marks: definition.keeps_marks,
            body: Body::BuiltIn(definition.body),
        }
    }

    /// A function of the provider with the local name `provider`.
    pub(super) fn of_provider(provider: &str, schema: &FunctionSchema) -> Self {
        let name = format!("provider::{provider}::{}", schema.name);
        let fixed = schema
            .parameters
            .iter()
            .map(|each| spell_parameter(each, ""));
        let variadic = schema
            .variadic
            .iter()
            .map(|each| spell_parameter(each, "..."));
        let spellings: Vec<String> = fixed.chain(variadic).collect();

        let declared = schema.parameters.iter().chain(&schema.variadic);
        let parameters = declared.map(|parameter| Parameter {
            name: parameter.name.clone(),
            ty: parameter.ty.clone(),
            allows_null: parameter.allows_null,
            passes_through: false,
        });
        Self {
            usage: format!("{name}({})", spellings.join(", ")),
            name,
            result_name: spell_type(&schema.result),
            description: schema.description.clone(),
            parameters: parameters.collect(),
            required: schema.parameters.len(),
            repeats_last: schema.variadic.is_some(),
            result: schema.result.clone(),
            unknowns: Unknowns::Anywhere,
            keeps_marks: false,
            body: Body::Provider(schema.body.clone()),
        }
    }

    /// The name of the parameter that takes the argument at `index`.
    pub fn parameter_name(&self, index: usize) -> &str {
        self.parameter(index)
            .map_or("", |parameter| &parameter.name)
    }

    pub fn call(&self, mut values: Vec<Value>, caller: &mut dyn Caller) -> Outcome {
        if values.len() < self.required {
            return Err(CallError::TooFew);
        }
        let handled = caller.handled();
        let is_ephemeral_text = |value: &Value| value.is_ephemeral() && value.as_fields().is_none();
        let has_ephemeral_text = handled.ephemeral || values.iter().any(is_ephemeral_text);
        let mut marks = Marks::NONE;
        for (index, value) in values.iter_mut().enumerate() {
            marks |= self.prepare(index, value)?;
        }
        let is_unknown = match self.unknowns {
            Unknowns::Anywhere => !values.iter().all(Value::is_wholly_known),
            Unknowns::Outermost => values.iter().any(Value::is_unknown),
            Unknowns::Handled => false,
        };
        if is_unknown {
            return Ok(self.unknown_result().marked(marks));
        }
        let mut arguments = Arguments {
            values: &values,
            handled: marks | handled,
            has_ephemeral_text,
            caller,
        };
        let result = match &self.body {
            Body::BuiltIn(body) => body(&mut arguments)?,
            Body::Provider(body) => call_provider(body, &arguments)?,
        };
        check_length(result.as_str().map_or(0, str::len))?;
        Ok(result.marked(marks))
    }

    /// Of the built-in functions whose result has a type, only the conversions can give null.
    fn unknown_result(&self) -> Value {
        let ty = self.result.clone();
        if matches!(self.body, Body::Provider(_)) || self.name.starts_with("to") {
            Value::unknown(ty)
        } else {
            Value::unknown_not_null(ty)
        }
    }

    fn parameter(&self, index: usize) -> Option<&Parameter> {
        let repeated = self.parameters.last().filter(|_| self.repeats_last);
        self.parameters.get(index).or(repeated)
    }

    /// Converts an argument, and takes off and returns the marks that go to the result.
    fn prepare(&self, index: usize, value: &mut Value) -> Outcome<Marks> {
        let parameter = self.parameter(index).ok_or(CallError::TooMany(index))?;
        if parameter.passes_through {
            return Ok(Marks::NONE);
        }
        if value.is_null() && !parameter.allows_null {
            return Err(invalid(index, "argument must not be null"));
        }
        let converted =
            convert(value, &parameter.ty).map_err(|error| invalid(index, error.to_string()))?;

        if self.keeps_marks {
            let marks = converted.marks();
            if converted.is_withheld() {
                return Err(CallError::Withheld(index));
            }
            *value = converted.unmarked();
            return Ok(marks);
        }
        if !converted.has_secret() {
            *value = converted;
            return Ok(Marks::NONE);
        }
        if converted.has_withheld() {
            return Err(CallError::Withheld(index));
        }
        *value = converted.without_marks();
        Ok(converted.all_marks())
    }
}

fn call_provider(body: &FunctionBody, call: &Arguments) -> Outcome {
    let result = body(call.values).map_err(|error| provider_error(call, error))?;
    match result.as_str() {
        Some(string) => Ok(text(string)?.marked(result.marks())),
        None => Ok(result),
    }
}

/// Puts the parts of a provider's error together, leaving out those that could show a secret.
fn provider_error(call: &Arguments, error: FunctionError) -> CallError {
    let mut clause = match &error.subject {
        Some(subject) => format!("{} {}", call.quote(subject), error.problem),
        None => error.problem,
    };
    if let Some(reason) = &error.reason {
        clause = call.with_reason(&clause, reason);
    }
    match error.argument {
        Some(index) => invalid(index, clause),
        None => failed(clause),
    }
}

/// Reads a type in a signature. A name that is no type, such as `T`, stands for any.
fn parse_type(text: &str) -> Type {
    match text.strip_suffix(')').and_then(|text| text.split_once('(')) {
        Some(("list", element)) => Type::list(parse_type(element)),
        Some(("set", element)) => Type::set(parse_type(element)),
        Some((_, element)) => Type::map(parse_type(element)),
        None => Type::from_json(&text.into()).unwrap_or(Type::Any),
    }
}

fn spell_type(ty: &Type) -> String {
    match ty {
        Type::Any => "any".to_owned(),
        Type::List(element) => format!("list({})", spell_type(element)),
        Type::Set(element) => format!("set({})", spell_type(element)),
        Type::Map(element) => format!("map({})", spell_type(element)),
        Type::Bool | Type::Number | Type::String | Type::Tuple(_) | Type::Object(_) => ty.name(),
    }
}

fn spell_parameter(parameter: &schema::Parameter, name_suffix: &str) -> String {
    let ty = spell_type(&parameter.ty);
    let type_suffix = if parameter.allows_null { "?" } else { "" };
    format!("{}{name_suffix} {ty}{type_suffix}", parameter.name)
}

//! Finds the instances of a block from its `count`, `for_each` or `enabled`.

use std::sync::Arc;

use groundplan_core::{Code, Data, Diagnostic, InstanceKey, Result, Type, Value, convert};
use groundplan_lang::Expr;

use super::each::Each;
use super::ephemeral;
use super::scope::Frame;
use crate::limits;
use crate::module::Repeat;

const MAKE_IT_KNOWN: &str = "Base it on variables, locals or data that exists already, or apply \
                             what it depends on first with -target.";

impl Frame<'_> {
    /// The instances of a block in this frame's module instance.
    ///
    /// `so_far` counts the block's instances across the instances of its module, for the limit.
    pub fn expand(&self, repeat: &Repeat, so_far: &mut usize) -> Result<Vec<Each>> {
        self.expand_block(repeat, false, so_far)
    }

    /// Like [`Frame::expand`]. Nothing records the instances of a block that `is_ephemeral`, so
    /// their number may be ephemeral too.
    pub fn expand_block(
        &self,
        repeat: &Repeat,
        is_ephemeral: bool,
        so_far: &mut usize,
    ) -> Result<Vec<Each>> {
        let Some(expr) = repeat.expression() else {
            return Ok(vec![Each::NONE]);
        };
        let value = self.evaluate(expr)?;
        let room = limits::INSTANCES.saturating_sub(*so_far);
        let (name, instances) = match repeat {
            Repeat::Count(_) => ("count", count(&value, room)),
            Repeat::ForEach(_) => ("for_each", for_each(&value, room)),
            Repeat::If(_) | Repeat::Once => ("enabled", enabled(&value)),
        };
        let may_be_ephemeral = is_ephemeral && matches!(repeat, Repeat::Count(_));
        if value.is_ephemeral() && !may_be_ephemeral {
            return Err(ephemeral::repetition(name, &expr.span()).into());
        }
        match instances {
            // Its module may have no instance, and then it is never evaluated.
            Err(_)
                if self.evaluator.is_validating() && value.is_unknown() && value.is_sensitive() =>
            {
                Ok(vec![Each::NONE])
            }
            Ok(_) | Err(Problem::Unknown) if self.evaluator.is_validating() => Ok(vec![Each::NONE]),
            Ok(instances) => {
                *so_far += instances.len();
                Ok(instances)
            }
            Err(problem) => Err(problem.explain(name, expr).into()),
        }
    }

    /// An import block has no instances to keep apart, so its `for_each` takes lists too.
    pub fn expand_import(&self, repeat: &Repeat) -> Result<Vec<Each>> {
        let value = match repeat.expression() {
            Some(expr) => self.evaluate(expr)?,
            None => Value::NULL,
        };
        match value.data() {
            Data::List(_, items) | Data::Tuple(items) if !value.is_sensitive() => {
                let each = |(index, value)| Each {
                    key: Some(InstanceKey::Index(index)),
                    value,
                };
                Ok(items.iter().cloned().enumerate().map(each).collect())
            }
            Data::Unknown(..) if self.evaluator.is_validating() && !value.is_ephemeral() => {
                Ok(vec![Each::NONE])
            }
            _ => self.expand(repeat, &mut 0),
        }
    }
}

/// The keys that `value` gives as the `for_each` at `expr`.
pub fn keys_of_for_each(value: &Value, expr: &Expr) -> Result<Vec<Arc<str>>> {
    let instances = for_each(value, limits::INSTANCES);
    let instances = instances.map_err(|problem| problem.explain("for_each", expr))?;
    let names = instances.into_iter().filter_map(|each| match each.key? {
        InstanceKey::Name(name) => Some(name),
        InstanceKey::Index(_) => None,
    });
    Ok(names.collect())
}

/// Why a block cannot be expanded.
enum Problem {
    Unknown,
    TooMany,
    /// The text says what the argument must be, and follows its name.
    Unsuitable(&'static str),
}

impl Problem {
    fn explain(self, name: &str, expr: &Expr) -> Diagnostic {
        let code = match self {
            Self::Unknown => Code::NotKnownYet,
            Self::TooMany => Code::LimitExceeded,
            Self::Unsuitable(_) => Code::InvalidArgument,
        };
        let detail = match self {
            Self::Unknown if name == "for_each" => format!(
                "The keys of for_each depend on values that are known only after apply, so the \
                 plan cannot tell which instances there will be. Use a map whose keys are written \
                 in the configuration, with what is unknown in its values. Or else: \
                 {MAKE_IT_KNOWN}"
            ),
            Self::Unknown => format!(
                "{name} depends on values that are known only after apply, so the plan cannot \
                 tell how many instances there will be. {MAKE_IT_KNOWN}"
            ),
            Self::TooMany => format!(
                "A block may have {} instances, in all instances of its module together.",
                limits::INSTANCES
            ),
            Self::Unsuitable(requirement) => format!("{name} {requirement}"),
        };
        Diagnostic::error(code, format!("Invalid {name} argument"), detail).at(&expr.span())
    }
}

fn enabled(value: &Value) -> Result<Vec<Each>, Problem> {
    match convert(value, &Type::Bool).as_ref().map(Value::data) {
        Ok(Data::Unknown(..)) => Err(Problem::Unknown),
        Ok(Data::Bool(true)) => Ok(vec![Each::NONE]),
        Ok(Data::Bool(false)) => Ok(Vec::new()),
        _ => Err(Problem::Unsuitable("must be true or false.")),
    }
}

fn count(value: &Value, room: usize) -> Result<Vec<Each>, Problem> {
    let number = convert(value, &Type::Number).unwrap_or_default();
    if number.is_unknown() {
        return Err(Problem::Unknown);
    }
    let Some(count) = number.as_number().and_then(|number| number.as_u64()) else {
        return Err(Problem::Unsuitable("must be a whole number, zero or more."));
    };
    if count > room as u64 {
        return Err(Problem::TooMany);
    }
    let instance = |index| Each {
        key: Some(InstanceKey::Index(index)),
        ..Each::NONE
    };
    Ok((0..count as usize).map(instance).collect())
}

fn for_each(value: &Value, room: usize) -> Result<Vec<Each>, Problem> {
    const SENSITIVE: &str = "cannot be sensitive, because its keys appear in addresses. If the \
                             keys are no secret, loop over nonsensitive(toset(keys(…))) and look \
                             the values up by each.key.";
    let member = |member: &Value| match member.data() {
        _ if member.is_sensitive() => Err(Problem::Unsuitable(SENSITIVE)),
        Data::String(key) => Ok(Each {
            key: Some(InstanceKey::Name(key.clone())),
            value: member.clone(),
        }),
        Data::Null(_) => Err(Problem::Unsuitable("cannot have null in its set.")),
        _ => Err(Problem::Unsuitable(
            "takes a set only if it holds strings. Make a map, with a key for each element.",
        )),
    };
    match value.data() {
        _ if value.is_sensitive() => Err(Problem::Unsuitable(SENSITIVE)),
        Data::Map(_, fields) | Data::Object(fields) if fields.len() > room => Err(Problem::TooMany),
        Data::Map(_, fields) | Data::Object(fields) => {
            let instances = fields.iter().map(|(key, value)| Each {
                key: Some(InstanceKey::Name(key.clone())),
                value: value.clone(),
            });
            Ok(instances.collect())
        }
        Data::Set(_, members) if members.len() > room => Err(Problem::TooMany),
        Data::Set(..) if !value.is_wholly_known() => Err(Problem::Unknown),
        Data::Set(_, members) => members.iter().map(member).collect(),
        Data::Unknown(Type::Any | Type::Map(_) | Type::Object(_) | Type::Set(_), _) => {
            Err(Problem::Unknown)
        }
        Data::List(..) | Data::Tuple(_) | Data::Unknown(Type::List(_) | Type::Tuple(_), _) => {
            Err(Problem::Unsuitable(
                "must be a map or a set of strings, not a list. Convert the list with toset().",
            ))
        }
        Data::Null(_) => Err(Problem::Unsuitable(
            "cannot be null. For no instances, give it {}.",
        )),
        _ => Err(Problem::Unsuitable("must be a map or a set of strings.")),
    }
}

//! The built-in functions in which the interpreter would give no value where OPA gives one.
//!
//! A rule without a value denies nothing, so each of these gives OPA's answer, or fails.

use groundplan_core::Result;
use regex::Regex;
use regorus::unstable::{BUILTINS, Expr, Ref};
use regorus::{Engine, Value};

use crate::failed;

/// Each with the position of its pattern.
const REGEX_FUNCTIONS: [(&str, usize); 5] = [
    ("regex.find_all_string_submatch_n", 0),
    ("regex.find_n", 0),
    ("regex.match", 0),
    ("regex.replace", 1),
    ("regex.split", 0),
];

/// What to give when a function has refused these arguments. With `None`, the policy fails.
type Fallback = Box<dyn Fn(&[Value]) -> Option<Value> + Send + Sync>;

/// `anywhere` is any expression, which the interpreter's own functions want for their errors.
pub(crate) fn mend(engine: &mut Engine, anywhere: &Ref<Expr>) -> Result<()> {
    let mut fallbacks: Vec<(&str, Fallback)> = vec![
        ("sprintf", Box::new(rough_message)),
        ("to_number", Box::new(number)),
    ];
    for (name, position) in REGEX_FUNCTIONS {
        let is_unreadable = move |arguments: &[Value]| {
            arguments[position]
                .as_string()
                .is_ok_and(|it| Regex::new(it).is_err())
        };
        fallbacks.push((
            name,
            Box::new(move |arguments| (!is_unreadable(arguments)).then_some(Value::Undefined)),
        ));
    }
    for (name, fallback) in fallbacks {
        let Some(&(function, count)) = BUILTINS.get(name) else {
            continue;
        };
        let (places, fallback) = (
            vec![anywhere.clone(); count.into()],
            std::sync::Arc::new(fallback),
        );
        let mended = move |arguments: Vec<Value>| {
            let span = places[0].span();
            function(span, &places, &arguments, true).or_else(|_| {
                fallback(&arguments).ok_or_else(|| {
                    span.error("a regular expression is not in the syntax of Rust's regex crate")
                })
            })
        };
        engine
            .add_extension(name.to_owned(), count, Box::new(mended))
            .map_err(failed)?;
    }
    let glob =
        |arguments: Vec<Value>| Ok(glob_matches(&arguments).map_or(Value::Undefined, Value::from));
    engine
        .add_extension("glob.match".to_owned(), 3, Box::new(glob))
        .map_err(failed)
}

/// Go prints something for any format, so a slip in a message does not undo its denial.
fn rough_message(arguments: &[Value]) -> Option<Value> {
    Some(match arguments {
        [Value::String(format), values @ Value::Array(_)] => format!("{format} {values}").into(),
        _ => Value::Undefined,
    })
}

/// Go reads more than JSON's numbers, such as `010`.
fn number(arguments: &[Value]) -> Option<Value> {
    let parsed = arguments[0]
        .as_string()
        .ok()
        .and_then(|it| it.parse::<f64>().ok());
    Some(
        parsed
            .filter(|it| it.is_finite())
            .map_or(Value::Undefined, Value::from),
    )
}

fn glob_matches(arguments: &[Value]) -> Option<bool> {
    let [Value::String(glob), delimiters, Value::String(text)] = arguments else {
        return None;
    };
    let listed = delimiters
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|it| it.as_string().ok());
    let undelimited = match (
        delimiters,
        String::from_iter(listed.map(|it| regex::escape(it))),
    ) {
        (Value::Null, _) => ".".to_owned(),
        (_, listed) if listed.is_empty() => "[^.]".to_owned(),
        (_, listed) => format!("[^{listed}]"),
    };
    let mut pattern = String::new();
    let mut open_braces = 0;
    let mut characters = glob.chars().peekable();
    while let Some(character) = characters.next() {
        open_braces += i32::from(character == '{') - i32::from(character == '}');
        pattern += &match character {
            '*' if characters.next_if_eq(&'*').is_some() => ".*".to_owned(),
            '*' => format!("{undelimited}*"),
            '?' => undelimited.clone(),
            '{' => "(".to_owned(),
            '}' => ")".to_owned(),
            ',' if open_braces > 0 => "|".to_owned(),
            '[' => {
                let negation = characters.next_if_eq(&'!').map_or("", |_| "^");
                let members: String = characters.by_ref().take_while(|it| *it != ']').collect();
                format!(
                    "[{negation}{}]",
                    regex::escape(&members).replace("\\-", "-")
                )
            }
            '\\' => regex::escape(&characters.next()?.to_string()),
            other => regex::escape(&other.to_string()),
        };
    }
    Some(
        Regex::new(&format!("(?s)^(?:{pattern})$"))
            .ok()?
            .is_match(text),
    )
}

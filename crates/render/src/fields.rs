//! Single fields of an object, for `drift`, `blame` and an object's history.

use groundplan_core::{Redactor, Value};
use serde_json::{Value as Json, json};

use crate::diff::{self, Layout, Printer};
use crate::escape::{clipped, plain};
use crate::json::known;
use crate::style::{GREEN, RED, YELLOW, paint};
use crate::values;

const LONGEST_VALUE: usize = 100;

/// The value as a plan shows it, if that takes one short line.
fn short(value: &Value) -> Option<String> {
    let text = values::value(value);
    (!text.contains('\n') && text.len() <= LONGEST_VALUE).then_some(text)
}

/// The start of a value, on one line.
pub fn field_value(value: &Value, redactor: &Redactor) -> String {
    let text = short(value).unwrap_or_else(|| known(value).to_string());
    clipped(&plain(&text, redactor), LONGEST_VALUE).into_owned()
}

/// The lines for one field that has changed. A side is `None` where the field is absent.
pub fn field_change(
    name: &str,
    before: Option<&Value>,
    after: Option<&Value>,
    redactor: &Redactor,
) -> String {
    let sign = match (before, after) {
        (None, _) => paint(GREEN, '+'),
        (_, None) => paint(RED, '-'),
        _ => paint(YELLOW, '~'),
    };
    let heading = format!("  {sign} {}", plain(name, redactor));
    let sides: Option<Vec<String>> = before.into_iter().chain(after).map(short).collect();
    if let Some(sides) = sides {
        return format!("{heading} = {}\n", sides.join(" -> "));
    }
    let wrapped = |side: Option<&Value>| Value::object(side.map(|it| ("value", it.clone())));
    let mut nodes = diff::of_objects(&wrapped(before), &wrapped(after));
    diff::shorten(&mut nodes);
    let mut out = format!("{heading}\n");
    Printer::new(&mut out, Layout::Terminal, false).print(&nodes, 6);
    out
}

/// A secret is null, as it is in a JSON plan.
pub fn field_json(name: &str, before: Option<&Value>, after: Option<&Value>) -> Json {
    let mut sides = before.into_iter().chain(after);
    json!({
        "field": name,
        "before": before.map(known),
        "after": after.map(known),
        "sensitive": sides.any(Value::has_secret),
    })
}

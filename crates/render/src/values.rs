//! Values as `output`, `console` and `state show` print them.

use std::collections::{BTreeMap, HashSet};

use groundplan_core::{Address, Data, MASK, Type, Value};
use groundplan_model::OutputValue;

use crate::diff::{self, Layout, Mark, Printer};
use crate::escape::{looks_official, quoted, visible};
use crate::wording::{self, block_header};

/// A value in Terraform's notation, with marked parts masked. It does not end with a newline.
pub fn value(value: &Value) -> String {
    let mut out = String::new();
    write(&mut out, value, 0);
    out
}

/// One `NAME = VALUE` for each output.
pub fn outputs(outputs: &BTreeMap<String, OutputValue>) -> String {
    let line = |(name, output): (&String, &OutputValue)| {
        let shown = if output.sensitive {
            "<sensitive>".to_owned()
        } else {
            value(&output.value)
        };
        format!("{} = {shown}\n", visible(name))
    };
    outputs.iter().map(line).collect()
}

/// A recorded object, whole.
pub fn object(address: &Address, attributes: &Value) -> String {
    let name = wording::address(address);
    let mut out = format!("# {name}:\n{} {{\n", block_header(address));
    let nodes = diff::attributes(Mark::Same, attributes);
    Printer::new(&mut out, Layout::Terminal, true).print(&nodes, 2);
    out + "}\n"
}

fn write(out: &mut String, value: &Value, indent: usize) {
    if value.is_sensitive() {
        out.push_str(MASK);
        return;
    }
    match value.data() {
        Data::Withheld(_) => out.push_str(MASK),
        Data::Unknown(..) => out.push_str("(known after apply)"),
        Data::Null(ty) => out.push_str(&null(ty)),
        Data::Bool(flag) => out.push_str(&flag.to_string()),
        Data::Number(number) => out.push_str(&number.to_string()),
        Data::String(text) => out.push_str(&heredoc(text, indent).unwrap_or_else(|| quoted(text))),
        Data::Tuple(_) => write_collection(out, value, "[", "]", indent),
        Data::List(..) => write_collection(out, value, "tolist([", "])", indent),
        Data::Set(..) => write_collection(out, value, "toset([", "])", indent),
        Data::Object(_) => write_collection(out, value, "{", "}", indent),
        Data::Map(..) => write_collection(out, value, "tomap({", "})", indent),
    }
}

fn write_collection(out: &mut String, value: &Value, open: &str, close: &str, indent: usize) {
    out.push_str(open);
    for item in value.as_items().unwrap_or_default() {
        out.push_str(&new_line(indent + 2));
        write(out, item, indent + 2);
        out.push(',');
    }
    if let Some(fields) = value.as_fields() {
        for (key, entry) in fields.iter() {
            out.extend([&new_line(indent + 2), &quoted(key), " = "]);
            write(out, entry, indent + 2);
        }
    }
    if value.children().next().is_some() {
        out.push_str(&new_line(indent));
    }
    out.push_str(close);
}

fn new_line(indent: usize) -> String {
    format!("\n{:indent$}", "")
}

/// `None` for one line, and for text that could act on a terminal or pass for other output.
fn heredoc(text: &str, indent: usize) -> Option<String> {
    let is_harmless =
        |line: &str| !looks_official(line) && line.split('\t').all(|part| visible(part) == part);
    if !text.contains('\n') || !text.split('\n').all(is_harmless) {
        return None;
    }
    let taken: HashSet<&str> = text.split('\n').map(str::trim).collect();
    let mut delimiter = "EOT".to_owned();
    while taken.contains(delimiter.as_str()) {
        delimiter.push('_');
    }
    let opening = if indent > 0 { "<<-" } else { "<<" };
    let mut out = format!("{opening}{delimiter}");
    for line in text.split('\n').chain([delimiter.as_str()]) {
        out += &new_line(indent);
        out += line;
    }
    Some(out)
}

fn null(ty: &Type) -> String {
    match ty {
        Type::Any => "null".to_owned(),
        Type::Bool | Type::Number | Type::String => format!("to{}(null)", type_name(ty)),
        Type::List(element) => format!("tolist(null) /* of {} */", type_name(element)),
        Type::Set(element) => format!("toset(null) /* of {} */", type_name(element)),
        Type::Map(element) => format!("tomap(null) /* of {} */", type_name(element)),
        Type::Tuple(_) | Type::Object(_) => format!("null /* {} */", type_name(ty)),
    }
}

fn type_name(ty: &Type) -> String {
    match ty {
        Type::Any => "dynamic".to_owned(),
        Type::Bool => "bool".to_owned(),
        Type::Number => "number".to_owned(),
        Type::String => "string".to_owned(),
        Type::List(element) => format!("list of {}", type_name(element)),
        Type::Set(element) => format!("set of {}", type_name(element)),
        Type::Map(element) => format!("map of {}", type_name(element)),
        Type::Tuple(_) => "tuple".to_owned(),
        Type::Object(_) => "object".to_owned(),
    }
}

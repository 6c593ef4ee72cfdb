//! Writes new values into a resource block, where it spells them out as literals.

use std::ops::Range;
use std::sync::Arc;

use groundplan_core::{Replacement, SourceFile, Span, Step, Value, pair_items};
use groundplan_lang::{Body, Expr, Role, key_literal, literal};

use crate::config::Resource;
use crate::constant;
use crate::module::Arguments;

/// The error completes "It is not written, because".
type Edited<T> = Result<T, String>;

impl Resource {
    /// The edits that give the block the configuration `new` in place of `old`.
    pub fn edits_to(&self, old: &Value, new: &Value) -> Edited<Vec<Replacement>> {
        let mut edits = Vec::new();
        edit_body(&self.declaration.arguments, old, new, &mut edits)?;
        Ok(edits)
    }

    /// The edit that adds a nested block at the end.
    pub fn edit_to_add(&self, block: &str) -> Edited<Replacement> {
        append(&self.declaration.arguments.header, &format!("\n{block}"))
    }
}

fn edit_body(
    body: &Arguments,
    old: &Value,
    new: &Value,
    edits: &mut Vec<Replacement>,
) -> Edited<()> {
    if body.header.file.name.ends_with(".json") {
        return Err(format!(
            "{} is JSON, which programs write",
            body.header.file.name
        ));
    }
    for (step, old) in old.children() {
        let new = new.child(&step).unwrap_or(const { &Value::NULL });
        let Step::Key(name) = step else { continue };
        if old == new {
            continue;
        }
        let blocks: Vec<_> = body.nested(&name).collect();
        match body.attribute(&name) {
            Some(attribute) if new.is_null() => {
                check_literal(&attribute.expr)?;
                edits.push(removal(&attribute.name_span, &attribute.expr)?);
            }
            Some(attribute) => edit_expression(&attribute.expr, old, new, edits)?,
            None if blocks.is_empty() => {
                edits.push(append(&body.header, &format!("{name} = {}", literal(new)))?);
            }
            None => {
                let each =
                    |value: &Value| value.as_items().map_or(vec![value.clone()], <[_]>::to_vec);
                let sides: Vec<_> = each(old).into_iter().zip(each(new)).collect();
                let is_dynamic = blocks.iter().any(|block| block.dynamic.is_some());
                if is_dynamic || each(new).len() != blocks.len() || sides.len() != blocks.len() {
                    return Err(format!(
                        "that would add or remove {name} blocks, or they are dynamic"
                    ));
                }
                for (block, (old, new)) in blocks.iter().zip(&sides) {
                    edit_body(&block.body, old, new, edits)?;
                }
            }
        }
    }
    Ok(())
}

fn check_literal(expr: &Expr) -> Edited<()> {
    if expr.references().is_empty() && expr.calls().is_empty() {
        return Ok(());
    }
    let at = expr.span().location();
    Err(format!("it is computed, at {}:{}", at.file, at.line))
}

fn edit_expression(
    expr: &Expr,
    old: &Value,
    new: &Value,
    edits: &mut Vec<Replacement>,
) -> Edited<()> {
    // The value as it is written. The block's has been converted, and sorted if it is a set.
    let written = constant::value(expr);
    let old = written
        .as_ref()
        .filter(|it| it.as_fields().is_none())
        .unwrap_or(old);
    if old == new {
        return Ok(());
    }
    let known = edits.len();
    let in_place = if expr.as_entries().is_some() && new.as_fields().is_some() {
        edit_object(expr, old, new, edits)
    } else if let (Some(items), Some(_)) = (expr.as_items(), new.as_items()) {
        edit_tuple(&items, old, new, edits)
    } else {
        Ok(false)
    };
    if !in_place? {
        edits.truncate(known);
        check_literal(expr)?;
        edits.push(rewritten(&expr.span(), new));
    }
    Ok(())
}

/// Returns false if the object has to be written anew.
fn edit_object(
    expr: &Expr,
    old: &Value,
    new: &Value,
    edits: &mut Vec<Replacement>,
) -> Edited<bool> {
    let entries = expr.as_entries().unwrap_or_default();
    let operands = expr.operands();
    let span = expr.span();
    let mut added = Vec::new();
    let mut names: Vec<Step> = old
        .children()
        .chain(new.children())
        .map(|(step, _)| step)
        .collect();
    names.sort();
    names.dedup();
    for step in names
        .into_iter()
        .filter(|step| old.child(step) != new.child(step))
    {
        let Step::Key(name) = &step else { continue };
        let role = Role::Element(Some(name.clone()));
        let value = operands
            .iter()
            .rfind(|it| it.role == role)
            .map(|it| &it.expr);
        match (value, old.child(&step), new.child(&step)) {
            (Some(value), Some(old), Some(new)) => edit_expression(value, old, new, edits)?,
            (Some(value), _, None) => {
                check_literal(value)?;
                let mut entries = entries.iter();
                let key = entries.find(|(_, it)| it.span().range == value.span().range);
                match key.map(|(key, _)| removal(&key.span(), value)) {
                    Some(Ok(edit)) => edits.push(edit),
                    _ => return Ok(false),
                }
            }
            (None, None, Some(new)) => {
                added.push(format!("{} = {}", key_literal(name), literal(new)))
            }
            _ => return Ok(false),
        }
    }
    if added.is_empty() {
        return Ok(true);
    }
    let Some((_, last)) = entries.last() else {
        return Ok(false);
    };
    let closing = span.range.end - 1;
    if span.file.margin_before(closing).is_some() {
        edits.push(before_closing(&span.file, closing, &added.join("\n")));
    } else {
        let at = last.span().range.end;
        edits.push(laid_out(
            &span.file,
            at..at,
            &format!(", {}", added.join(", ")),
        ));
    }
    Ok(true)
}

/// Returns false if the list has to be written anew.
fn edit_tuple(
    items: &[Expr],
    old: &Value,
    new: &Value,
    edits: &mut Vec<Replacement>,
) -> Edited<bool> {
    let pairs = pair_items(old, new);
    let old_items = old.as_items().unwrap_or_default();
    if old_items.len() != items.len() || pairs.first().is_none_or(Option::is_none) {
        return Ok(false);
    }
    let mut last = &items[0];
    for (item, pair) in new.as_items().unwrap_or_default().iter().zip(&pairs) {
        if let Some(position) = *pair {
            last = &items[position];
            edit_expression(last, &old_items[position], item, edits)?;
            continue;
        }
        let Span { file, range } = last.span();
        let separator = if file.margin_before(range.start).is_some() {
            ",\n"
        } else {
            ", "
        };
        edits.push(laid_out(
            &file,
            range.end..range.end,
            &format!("{separator}{}", literal(item)),
        ));
    }
    for (position, item) in items
        .iter()
        .enumerate()
        .filter(|(it, _)| !pairs.contains(&Some(*it)))
    {
        check_literal(item)?;
        let Span { file, range } = item.span();
        let is_before_first = pairs[0].is_some_and(|first| position < first);
        let gone = match is_before_first {
            true => range.start..items[position + 1].span().range.start,
            false => items[position - 1].span().range.end..range.end,
        };
        edits.push(Replacement::new(&file, gone, ""));
    }
    Ok(true)
}

/// A heredoc stays one, if the new text can be.
fn rewritten(span: &Span, new: &Value) -> Replacement {
    heredoc(span, new).unwrap_or_else(|| laid_out(&span.file, span.range.clone(), &literal(new)))
}

fn heredoc(span: &Span, new: &Value) -> Option<Replacement> {
    let (opening, rest) = span.text().split_once('\n')?;
    let marker = opening.strip_prefix("<<")?.trim_start_matches('-').trim();
    let body = &rest[..rest.trim_end().rfind('\n')? + 1];
    let text = new
        .as_str()
        .filter(|it| it.ends_with('\n') && !it.contains('\r'))?;
    let blanks = |line: &str| line.len() - line.trim_start().len();
    let lines =
        |text: &'_ str| Vec::from_iter(text.lines().filter(|it| !it.trim().is_empty()).map(blanks));
    let is_trimmed = opening.starts_with("<<-");
    if text.lines().any(|it| it.trim() == marker) || (is_trimmed && !lines(text).contains(&0)) {
        return None;
    }
    let first = body.lines().find(|it| !it.trim().is_empty())?;
    let width = lines(body)
        .into_iter()
        .min()
        .filter(|_| is_trimmed)
        .unwrap_or(0);
    let margin = |line: &str| if line.is_empty() { "" } else { &first[..width] };
    let escaped = text.replace("${", "$${").replace("%{", "%%{");
    let text: String = escaped
        .lines()
        .map(|it| format!("{}{it}\n", margin(it)))
        .collect();
    let start = span.range.start + opening.len() + 1;
    Some(Replacement::new(
        &span.file,
        start..start + body.len(),
        &text,
    ))
}

/// The edit that takes out `name = value`, which has to have its lines to itself.
fn removal(name: &Span, value: &Expr) -> Edited<Replacement> {
    let file = &name.file;
    let range = name.range.start..value.span().range.end;
    let rest = file.text[range.end..file.line_end(range.end)].trim_start_matches([',', ' ', '\t']);
    let is_alone = rest.is_empty() || rest.starts_with('#') || rest.starts_with("//");
    match file.margin_before(range.start).filter(|_| is_alone) {
        Some(_) => Ok(Replacement::new(file, file.lines_around(&range), "")),
        None => Err(shares_line(name)),
    }
}

/// The edit that adds lines at the end of the block with this header.
fn append(header: &Span, lines: &str) -> Edited<Replacement> {
    fn closing_in(body: &Body, header: &Span) -> Option<usize> {
        let blocks = body.content(&[]).ok()?.blocks;
        let block = blocks
            .iter()
            .rfind(|it| it.header.range.start <= header.range.start)?;
        if block.header.range.end > header.range.start {
            return Some(block.body.span().range.end - 1);
        }
        closing_in(&block.body, header)
    }
    let file = &header.file;
    let body = groundplan_lang::parse_file(file)
        .ok()
        .filter(|_| !file.name.ends_with(".json"));
    let closing = body.and_then(|body| closing_in(&body, header));
    match closing.filter(|it| file.margin_before(*it).is_some()) {
        Some(closing) => Ok(before_closing(file, closing, lines)),
        None => Err(shares_line(header)),
    }
}

fn shares_line(span: &Span) -> String {
    let at = span.location();
    format!(
        "what is at {}:{} has to be spread over several lines first",
        at.file, at.line
    )
}

/// Inserts `lines` above a closing brace that starts its line.
fn before_closing(file: &Arc<SourceFile>, closing: usize, lines: &str) -> Replacement {
    let margin = file.margin_before(closing).unwrap_or_default();
    let start = file.line_start(closing);
    let text = indent(&format!("\n{lines}"), &format!("{margin}  "));
    Replacement::new(file, start..start, &format!("{}\n", &text[1..]))
}

/// `text` in place of `range`, with its later lines indented like the line that it starts on.
fn laid_out(file: &Arc<SourceFile>, range: Range<usize>, text: &str) -> Replacement {
    let line = &file.text[file.line_start(range.start)..];
    let margin = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
    Replacement::new(file, range, &indent(text, margin))
}

/// Indents each line but the first by `margin`, and by two more for each brace that is open.
fn indent(text: &str, margin: &str) -> String {
    let mut lines = text.split('\n');
    let mut result = lines.next().unwrap_or_default().to_owned();
    let mut depth = usize::from(result.ends_with('{'));
    for line in lines {
        depth = depth.saturating_sub(usize::from(line.starts_with('}')));
        result += "\n";
        if !line.is_empty() {
            result += &format!("{margin}{}{line}", "  ".repeat(depth));
        }
        depth += usize::from(line.ends_with('{'));
    }
    result
}

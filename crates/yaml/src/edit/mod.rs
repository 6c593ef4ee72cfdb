//! Changes the values of a document in its file. Comments, order, quoting and line ends stay.

mod node;
mod spelling;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use groundplan_core::{Replacement, SourceFile, Value, pair_items};

use self::node::{Entry, Node, Shape};
use self::spelling::{flow, indented, key_text, scalar};
use crate::document::{Document, parse};
use crate::emit::to_string;

impl Document {
    /// The edits that give it the value `wanted`.
    ///
    /// `None` if they would change more than that, as they do to an anchor that has aliases.
    pub fn edits_to(&self, wanted: &Value) -> Option<Vec<Replacement>> {
        let file = &self.source.file;
        let mut editor = Editor {
            file,
            edits: Vec::new(),
        };
        let root = Node::read(&self.source)?;
        editor.change(&root, Place::ROOT, &self.value, wanted)?;

        let text = Replacement::apply_all(&file.text, &editor.edits)?;
        let before = parse(file).ok()?.documents;
        let after = parse(&SourceFile::new(file.name.clone(), text, true))
            .ok()?
            .documents;
        let expected = before.iter().map(|it| {
            if it.location == self.location {
                wanted
            } else {
                &it.value
            }
        });
        expected
            .eq(after.iter().map(|it| &it.value))
            .then_some(editor.edits)
    }
}

/// What comes before a node.
#[derive(Clone, Copy)]
struct Place {
    /// Just after the colon of its key, or after its dash.
    after_marker: usize,
    /// The column of that key or dash.
    column: usize,
    is_item: bool,
    is_in_flow: bool,
}

impl Place {
    const ROOT: Self = Self {
        after_marker: 0,
        column: 0,
        is_item: false,
        is_in_flow: false,
    };
}

struct Editor<'a> {
    file: &'a Arc<SourceFile>,
    edits: Vec<Replacement>,
}

impl Editor<'_> {
    fn replace(&mut self, range: Range<usize>, text: &str) {
        self.edits.push(Replacement::new(self.file, range, text));
    }

    fn column(&self, offset: usize) -> usize {
        self.file.text[self.file.line_start(offset)..offset]
            .chars()
            .count()
    }

    fn change(&mut self, node: &Node, place: Place, old: &Value, new: &Value) -> Option<()> {
        if old == new {
            return Some(());
        }
        let known = self.edits.len();
        let in_place = match &node.shape {
            Shape::Mapping(entries) if new.as_fields().is_some() => {
                self.mapping(node, entries, old, new)
            }
            Shape::Sequence(entries) if new.as_items().is_some() => {
                self.sequence(node, entries, old, new)
            }
            _ => None,
        };
        if in_place.is_none() {
            self.edits.truncate(known);
            // The document as a whole is never written anew.
            (place.after_marker > 0 || place.is_in_flow).then(|| self.rewrite(node, place, new))?;
        }
        Some(())
    }

    fn place_of(&self, collection: &Node, entry: &Entry) -> Place {
        Place {
            after_marker: entry.after_marker,
            column: self.column(entry.start),
            is_item: entry.key.is_none(),
            is_in_flow: collection.is_flow,
        }
    }

    fn mapping(&mut self, node: &Node, entries: &[Entry], old: &Value, new: &Value) -> Option<()> {
        let mut kept = Vec::new();
        for entry in entries {
            let key = entry.key.as_deref()?;
            let sides = old.get(key).map(|old| (old, new.get(key)));
            kept.push(!matches!(sides, Some((_, None))));
            if let Some((old, Some(new))) = sides {
                self.change(&entry.value, self.place_of(node, entry), old, new)?;
            }
        }
        // A key that a merge gives is overridden by one of the mapping's own.
        let is_written = |key: &str| entries.iter().any(|it| it.key.as_deref() == Some(key));
        let added = new
            .as_fields()?
            .iter()
            .filter(|(key, it)| !is_written(key) && old.get(key) != Some(it));
        let added: Vec<String> = added
            .map(|(key, value)| match node.is_flow {
                true => format!("{}: {}", key_text(key, self.is_json(entries)), flow(value)),
                false => to_string(&Value::object([(key.clone(), value.clone())])),
            })
            .collect();
        self.rearrange(node, entries, &kept, &[(entries.len(), added)])
    }

    fn is_json(&self, entries: &[Entry]) -> bool {
        entries
            .first()
            .is_none_or(|it| self.file.text[it.start..].starts_with('"'))
    }

    fn sequence(&mut self, node: &Node, entries: &[Entry], old: &Value, new: &Value) -> Option<()> {
        let mut kept = vec![false; entries.len()];
        let mut added: Vec<(usize, Vec<String>)> = vec![(0, Vec::new())];
        for (item, earlier) in new.as_items()?.iter().zip(pair_items(old, new)) {
            let Some(position) = earlier else {
                added.last_mut()?.1.push(match node.is_flow {
                    true => flow(item),
                    false => to_string(&Value::tuple([item.clone()])),
                });
                continue;
            };
            let entry = entries.get(position)?;
            kept[position] = true;
            added.push((position + 1, Vec::new()));
            self.change(
                &entry.value,
                self.place_of(node, entry),
                &old.as_items()?[position],
                item,
            )?;
        }
        self.rearrange(node, entries, &kept, &added)
    }

    /// Removes the entries that are not `kept`, and inserts each group of `added` at its position.
    fn rearrange(
        &mut self,
        node: &Node,
        entries: &[Entry],
        kept: &[bool],
        added: &[(usize, Vec<String>)],
    ) -> Option<()> {
        let first = kept.iter().position(|it| *it)?;
        let file = self.file;
        let margin = " ".repeat(self.column(entries[first].start));
        let separator = match (node.is_flow, file.margin_before(entries[first].start)) {
            (true, Some(margin)) => format!(",\n{margin}"),
            (true, None) => ", ".to_owned(),
            (false, _) => format!("\n{margin}"),
        };
        let spelled = |text: &String| indented(text.trim_end_matches('\n'), &margin);

        for (position, texts) in added.iter().filter(|(_, texts)| !texts.is_empty()) {
            let text = Vec::from_iter(texts.iter().map(spelled)).join(&separator);
            match (0..*position).rfind(|it| kept[*it]) {
                Some(before) => {
                    let end = entries[before].value.range.end;
                    let at = if node.is_flow {
                        end
                    } else {
                        file.line_end(end)
                    };
                    self.replace(at..at, &format!("{separator}{text}"));
                }
                None => {
                    let at = entries[first].start;
                    self.replace(at..at, &format!("{text}{separator}"));
                }
            }
        }
        let is_on_own_lines =
            |entry: &Entry| !node.is_flow && file.margin_before(entry.start).is_some();
        if first > 0 && !is_on_own_lines(&entries[0]) {
            self.replace(entries[0].start..entries[first].start, "");
        }
        for (position, entry) in entries.iter().enumerate().filter(|(it, _)| !kept[*it]) {
            let end = entry.value.range.end;
            if position > first && node.is_flow {
                self.replace(entries[position - 1].value.range.end..end, "");
            } else if position > first {
                // It takes the line break before it, so that the last line of a file can go too.
                let above = file.text[..file.line_start(entry.start)].trim_end_matches('\n');
                self.replace(above.trim_end_matches('\r').len()..file.line_end(end), "");
            } else if is_on_own_lines(&entries[0]) {
                self.replace(file.lines_around(&(entry.start..end)), "");
            }
        }
        Some(())
    }

    /// Writes a node anew, in the old one's style where the new value allows.
    fn rewrite(&mut self, node: &Node, place: Place, new: &Value) {
        let file = self.file;
        let written = &file.text[node.range.clone()];
        if let Some(text) = scalar(written, new, place.is_in_flow).filter(|_| !written.is_empty()) {
            return self.replace(node.range.clone(), &text);
        }
        if place.is_in_flow || node.is_flow {
            return self.replace(node.range.clone(), &flow(new));
        }
        if let Some((lines, text)) = spelling::block_scalar(file, &node.range, new) {
            return self.replace(lines, &text);
        }
        let (wrapped, marker) = match place.is_item {
            true => (Value::tuple([new.clone()]), "-"),
            false => (Value::object([("x", new.clone())]), "x:"),
        };
        let text = to_string(&wrapped);
        let text = text
            .strip_prefix(marker)
            .unwrap_or(&text)
            .trim_end_matches('\n');
        let text = indented(text, &" ".repeat(place.column));
        // A comment after the old value has to stay on the first line.
        let end = node.range.end.max(place.after_marker);
        match text.split_once('\n') {
            Some((first, rest)) => {
                let line_end = file.line_end(end);
                let comment = &file.text[end..line_end];
                self.replace(
                    place.after_marker..line_end,
                    &format!("{first}{comment}\n{rest}"),
                );
            }
            None => self.replace(place.after_marker..end, &text),
        }
    }
}

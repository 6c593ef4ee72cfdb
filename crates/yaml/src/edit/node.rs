//! A document as it is written, with where each part starts and ends.

use std::ops::Range;

use granit_parser::Event;

use crate::events::Source;

pub(super) struct Node {
    /// It ends with its last character that is no blank. A block scalar starts at its header.
    pub range: Range<usize>,
    /// It is in brackets or braces.
    pub is_flow: bool,
    pub shape: Shape,
}

pub(super) enum Shape {
    /// A scalar or an alias.
    Plain,
    Mapping(Vec<Entry>),
    Sequence(Vec<Entry>),
}

pub(super) struct Entry {
    /// An item of a sequence has none.
    pub key: Option<String>,
    /// Where its key or its dash is.
    pub start: usize,
    /// Just after its colon or its dash.
    pub after_marker: usize,
    pub value: Node,
}

type Events<'a, 'text> = dyn Iterator<Item = (Event<'text>, Range<usize>)> + 'a;

impl Node {
    pub fn read(source: &Source) -> Option<Self> {
        let events = source.events().map_while(Result::ok);
        let mut events = events.skip_while(|(event, _)| !event.is_node());
        let (event, range) = events.next()?;
        let after = range.start;
        Self::starting_with(&source.file.text, &event, range, after, &mut events)
    }

    /// `after` is where the marker before the node ends.
    fn starting_with(
        text: &str,
        event: &Event,
        range: Range<usize>,
        after: usize,
        events: &mut Events,
    ) -> Option<Self> {
        let is_sequence = matches!(event, Event::SequenceStart { .. });
        if !is_sequence && !matches!(event, Event::MappingStart { .. }) {
            return Some(Self::plain(text, event, range, after));
        }
        let is_flow = text[range.clone()].starts_with(['[', '{']);
        let mut entries: Vec<Entry> = Vec::new();
        let closing = loop {
            let (event, at) = events.next()?;
            if !event.is_node() {
                break at;
            }
            let from = entries.last().map_or(after, |it| it.value.range.end);
            entries.push(if is_sequence {
                let dash = if is_flow {
                    at.start
                } else {
                    next_token(text, from, '-')?
                };
                let after_marker = dash + usize::from(!is_flow);
                Entry {
                    key: None,
                    start: dash,
                    after_marker,
                    value: Self::starting_with(text, &event, at, after_marker, events)?,
                }
            } else {
                let after_marker = next_token(text, at.end, ':')? + 1;
                let (value, value_at) = events.next()?;
                Entry {
                    key: Some(event.scalar()?.0.to_owned()),
                    start: at.start,
                    after_marker,
                    value: Self::starting_with(text, &value, value_at, after_marker, events)?,
                }
            });
        };
        let range = match is_flow {
            true => range.start..closing.start + 1,
            false => entries.first()?.start..entries.last()?.value.range.end,
        };
        let shape = if is_sequence {
            Shape::Sequence(entries)
        } else {
            Shape::Mapping(entries)
        };
        Some(Self {
            range,
            is_flow,
            shape,
        })
    }

    fn plain(text: &str, event: &Event, range: Range<usize>, after: usize) -> Self {
        let header = text[after..].trim_start_matches([' ', '\t']);
        let is_absent = event
            .scalar()
            .is_some_and(|(value, _)| matches!(value, "" | "~"))
            && !text[range.clone()].starts_with(['"', '\'', '~']);
        let start = match header.starts_with(['|', '>']) {
            true => text.len() - header.len(),
            false if is_absent => after,
            false => range.start,
        };
        let end = match start == after && is_absent {
            true => after,
            false => start + text[start..range.end.max(start + 1)].trim_end().len(),
        };
        Self {
            range: start..end,
            is_flow: false,
            shape: Shape::Plain,
        }
    }
}

/// Where `wanted` next stands outside a comment.
fn next_token(text: &str, from: usize, wanted: char) -> Option<usize> {
    let mut offset = from;
    for line in text[from..].split_inclusive('\n') {
        let code = line.split('#').next().unwrap_or_default();
        if let Some(at) = code.find(wanted) {
            return Some(offset + at);
        }
        offset += line.len();
    }
    None
}

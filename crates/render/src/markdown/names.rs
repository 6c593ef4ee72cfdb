//! What objects, places and source lines are called in a comment.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::hash::Hash;

use groundplan_core::Redactor;
use groundplan_model::Change;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::inert::{self, code};
use super::options::MarkdownOptions;
use crate::escape::clipped;
use crate::groups::grouped_by;
use crate::wording::{counted, enumeration, with_commas};

/// A link takes as many bytes as three lines of a diff, which a large plan has better use for.
const MOST_LINKED_CHANGES: usize = 100;
const LISTED_PLACES: usize = 100;
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');
const IN_URL: &AsciiSet = &IN_PATH.remove(b':').remove(b'%').remove(b'[').remove(b']');

/// Names things and quotes sentences in the way that suits one plan's comment.
pub struct Names<'a> {
    pub redactor: &'a Redactor,
    has_many_places: bool,
    directory: &'a str,
    /// Set if source lines are linked.
    source_url: Option<&'a str>,
}

impl<'a> Names<'a> {
    pub fn new(changes: &[&Change], options: &'a MarkdownOptions, redactor: &'a Redactor) -> Self {
        let has_links = changes.len() <= MOST_LINKED_CHANGES;
        Self {
            redactor,
            has_many_places: places(changes).len() > 1,
            directory: &options.directory,
            source_url: options.source_url.as_deref().filter(|_| has_links),
        }
    }

    /// See [`inert::prose`].
    pub fn prose(&self, text: &str) -> String {
        inert::prose(text, self.redactor)
    }

    /// The name of the change's place, unless the whole plan has just one.
    pub fn place<'c>(&self, change: &'c Change) -> Option<&'c str> {
        let place = change.place.as_ref()?;
        self.has_many_places.then_some(place.title())
    }

    /// One object, with its place.
    pub fn one(&self, change: &Change) -> String {
        let name = code(&short_name(change));
        match self.place(change) {
            Some(place) => format!("{name} on {}", code(place)),
            None => name,
        }
    }

    /// One object, on each of the places that these changes are on.
    pub fn on_each_place(&self, changes: &[&Change]) -> String {
        let first = changes[0];
        match &first.place {
            Some(place) if changes.len() > 1 => {
                let name = code(&short_name(first));
                let count = counted(changes.len(), &self.prose(&place.kind));
                format!("{name} on {count} ({})", place_list(changes))
            }
            _ => self.one(first),
        }
    }

    /// The file and line that cause a change.
    pub fn source(&self, change: &Change) -> Option<String> {
        let source = change.source.as_ref()?;
        let path = from_root(self.directory, &source.file);
        // A template need not be in the repository.
        if source.line == 0 {
            return Some(code(&source.file));
        }
        let label = code(&format!("{path}:{}", source.line));
        match self.source_url {
            Some(url) if is_in_repository(&path) => {
                let url = utf8_percent_encode(url, IN_URL);
                let path = utf8_percent_encode(&path, IN_PATH);
                Some(format!("[{label}]({url}/{path}#L{})", source.line))
            }
            _ => Some(label),
        }
    }

    /// The source, if there is one, for the end of a line.
    pub fn source_suffix(&self, change: &Change) -> String {
        self.source(change)
            .map(|source| format!(" · {source}"))
            .unwrap_or_default()
    }
}

/// An expanded object's key without its place, or any other object's address.
pub fn short_name(change: &Change) -> String {
    let address = &change.address;
    let key = match address.object.as_deref() {
        Some(key) if address.deposed.is_none() => key,
        _ => return address.to_string(),
    };
    let place = change.place.as_ref();
    match place.and_then(|place| key.strip_prefix(&place.name)) {
        Some("") => address.instance().to_string(),
        Some(rest) => rest.strip_prefix('/').unwrap_or(key).to_owned(),
        None => key.to_owned(),
    }
}

/// The first part of a key such as `Deployment.apps/shop/web`, or else the resource type.
pub fn kind(change: &Change) -> String {
    if change.address.object.is_some()
        && let Some((kind, _)) = short_name(change).split_once('/')
    {
        return kind.to_owned();
    }
    change.address.type_name.to_string()
}

/// Such as `12 Service and 3 ConfigMap`. It names at most `most` kinds, each set off by `quote`.
pub fn count_by_kind(changes: &[&Change], most: usize, quote: fn(&str) -> String) -> String {
    let mut groups = grouped_by(changes.iter().copied(), |change| kind(change));
    groups.sort_by_key(|group| Reverse(group.len()));
    let (named, others) = groups.split_at(groups.len().min(most));
    let mut counts = Vec::new();
    for group in named {
        let kind = quote(&clipped(&kind(group[0]), 50));
        counts.push(format!("{} {kind}", with_commas(group.len())));
    }
    let others: usize = others.iter().map(Vec::len).sum();
    if others > 0 {
        counts.push(format!("{} of other kinds", with_commas(others)));
    }
    enumeration(&counts, most + 1)
}

/// A key that is equal for the changes to one object on several places.
pub fn same_object(change: &Change) -> impl Hash + Eq + use<> {
    let own_address = change.place.is_none().then(|| change.address.clone());
    (short_name(change), own_address, change.address.block())
}

/// The names of the places that these changes are on.
pub fn places<'c>(changes: &[&'c Change]) -> BTreeSet<&'c str> {
    changes
        .iter()
        .filter_map(|change| Some(change.place.as_ref()?.title()))
        .collect()
}

/// Those names in a sentence.
pub fn place_list(changes: &[&Change]) -> String {
    let names: Vec<String> = places(changes).into_iter().map(code).collect();
    enumeration(&names, LISTED_PLACES)
}

/// Modules from git are fetched into `.groundplan`, which is not committed.
fn is_in_repository(path: &str) -> bool {
    let leads_outside = |part| matches!(part, ".." | ".groundplan");
    !path.starts_with('/') && !path.split('/').any(leads_outside)
}

/// The path of `file` from the repository's root, where the configuration is in `directory`.
fn from_root(directory: &str, file: &str) -> String {
    if file.starts_with('/') {
        return file.to_owned();
    }
    let mut parts: Vec<&str> = Vec::new();
    for part in directory.split('/').chain(file.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

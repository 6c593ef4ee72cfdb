//! The entries of an object or map.

use std::fmt;
use std::sync::Arc;

use super::Value;
use super::contents::{Contents, KnownContents};

const SMALL: usize = 16;

/// Entries sorted by key. A vector, because most objects are tiny and there are millions of them:
/// collect large ones from an iterator, since each `insert` may shift the rest.
#[derive(Clone, Default)]
pub struct Fields {
    entries: Vec<(Arc<str>, Value)>,
    contents: KnownContents,
}

impl Fields {
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn contents(&self) -> Contents {
        self.contents.get_or(|| Contents::of_all(self.values()))
    }

    /// Every change goes through here, so that what is known of the contents stays true.
    fn entries_mut(&mut self) -> &mut Vec<(Arc<str>, Value)> {
        self.contents.forget();
        &mut self.entries
    }

    fn position(&self, key: &str) -> Result<usize, usize> {
        self.entries.binary_search_by(|(name, _)| (**name).cmp(key))
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        // A scan rules out most keys by their length alone.
        if self.entries.len() <= SMALL {
            return self
                .entries
                .iter()
                .find(|(name, _)| **name == *key)
                .map(|(_, value)| value);
        }
        self.position(key).ok().map(|at| &self.entries[at].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        let at = self.position(key).ok()?;
        Some(&mut self.entries_mut()[at].1)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn insert(&mut self, key: impl Into<Arc<str>>, value: Value) {
        let key = key.into();
        match self.position(&key) {
            Ok(at) => self.entries_mut()[at].1 = value,
            Err(at) => {
                let entries = self.entries_mut();
                // Most objects stay small, and room for twice their entries would be wasted.
                if entries.len() < SMALL {
                    entries.reserve_exact(1);
                }
                entries.insert(at, (key, value));
            }
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        let at = self.position(key).ok()?;
        Some(self.entries_mut().remove(at).1)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn iter(
        &self,
    ) -> impl ExactSizeIterator<Item = (&Arc<str>, &Value)> + DoubleEndedIterator + Clone {
        self.entries.iter().map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &Arc<str>> + Clone {
        self.entries.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl ExactSizeIterator<Item = &Value> + Clone {
        self.entries.iter().map(|(_, value)| value)
    }
}

impl PartialEq for Fields {
    fn eq(&self, other: &Self) -> bool {
        self.entries == other.entries
    }
}

impl fmt::Debug for Fields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fields").field(&self.entries).finish()
    }
}

/// Of entries with one key, the last wins.
impl<K: Into<Arc<str>>> FromIterator<(K, Value)> for Fields {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        let mut entries: Vec<(Arc<str>, Value)> = entries
            .into_iter()
            .map(|(key, value)| (key.into(), value))
            .collect();
        if !entries.is_sorted_by(|left, right| left.0 < right.0) {
            entries.reverse();
            entries.sort_by(|left, right| left.0.cmp(&right.0));
            entries.dedup_by(|later, kept| later.0 == kept.0);
        }
        entries.shrink_to_fit();
        Self {
            entries,
            contents: KnownContents::default(),
        }
    }
}

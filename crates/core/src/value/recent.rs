//! Gives out again the texts that this thread has read lately.
//!
//! Objects repeat a few keys and words very often, and those need no copy each.

use std::cell::RefCell;
use std::sync::Arc;
use std::thread::LocalKey;

/// How many of each sort are remembered. A newcomer takes the place that its hash gives it.
const PLACES: usize = 1024;
/// Longer texts seldom repeat.
const LONGEST_TEXT: usize = 48;

type Places = RefCell<Vec<Option<Arc<str>>>>;

thread_local! {
    /// They are kept apart from other texts, whose many names and ids would push them out.
    static KEYS: Places = RefCell::new(vec![None; PLACES]);
    static TEXTS: Places = RefCell::new(vec![None; PLACES]);
}

/// `text` as the key of an object, without a copy if it was read lately.
pub fn shared_key(text: &str) -> Arc<str> {
    shared_among(&KEYS, text)
}

/// Like [`shared_key`], for any other text.
pub fn shared_text(text: &str) -> Arc<str> {
    shared_among(&TEXTS, text)
}

fn shared_among(recent: &'static LocalKey<Places>, text: &str) -> Arc<str> {
    if text.len() > LONGEST_TEXT {
        return text.into();
    }
    let hash = text.bytes().fold(0_usize, |hash, byte| {
        hash.wrapping_mul(31).wrapping_add(byte.into())
    });
    recent.with_borrow_mut(|recent| match &mut recent[hash % PLACES] {
        Some(known) if **known == *text => known.clone(),
        place => place.insert(text.into()).clone(),
    })
}

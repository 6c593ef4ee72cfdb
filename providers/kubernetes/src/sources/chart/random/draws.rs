//! Finds the random parts of a text by comparing two renderings, and their places in a third.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

/// A shorter match between two random texts may be chance.
const SHORTEST_FIXED_TEXT: usize = 6;
/// A shorter match at their start or end may be.
const SHORTEST_MARGIN: usize = 3;

/// A block of PEM, or else a line.
static UNIT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"-----BEGIN [A-Z0-9 ]+-----[^-]+-----END [A-Z0-9 ]+-----|[^\s](?:[^\n]*[^\s])?";
    Regex::new(pattern).expect("it is valid")
});
static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]+").expect("it is valid"));

/// One random part of a text, as each of two renderings has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Draw {
    pub first: String,
    pub second: String,
    /// The rest of its line.
    before: String,
    after: String,
    /// The line before its own, unless that is random too.
    previous: Option<String>,
    /// The position of its line or block, and how many the text has.
    position: (usize, usize),
}

fn units(text: &str) -> Vec<&str> {
    UNIT.find_iter(text).map(|it| it.as_str()).collect()
}

/// Whether the text is a certificate or a key.
pub fn is_pem(text: &str) -> bool {
    text.starts_with("-----BEGIN ")
}

/// The parts in which two renderings of one field differ.
pub fn draws(first: &str, second: &str) -> Vec<Draw> {
    let mut pairs: Vec<_> = units(first).into_iter().zip(units(second)).collect();
    if units(first).len() != units(second).len() {
        pairs = vec![(first, second)];
    }
    let count = pairs.len();
    let mut draws = Vec::new();
    let mut previous = None;
    for (index, (first, second)) in pairs.into_iter().enumerate() {
        if first != second {
            draws.push(Draw::new(first, second, previous, (index, count)));
        }
        previous = (first == second).then_some(first);
    }
    draws
}

/// Whether `earlier` has a line that is neither in `fresh` nor stands for one of its `draws`.
pub fn has_unexplained_line(fresh: &str, draws: &[Draw], earlier: &str) -> bool {
    let own = units(fresh);
    let gone = units(earlier)
        .into_iter()
        .filter(|unit| !own.contains(unit));
    let found = draws.iter().filter_map(|draw| draw.find_in(earlier));
    gone.count() > found.collect::<HashSet<_>>().len()
}

/// Whether two texts differ only in their numbers, as two times do.
fn has_same_shape(left: &str, right: &str) -> bool {
    NUMBER.replace_all(left, "0") == NUMBER.replace_all(right, "0")
}

/// The length of the whole words that two texts start with.
fn margin(left: impl Iterator<Item = char>, right: impl Iterator<Item = char>) -> usize {
    let mut length = 0;
    let mut words = 0;
    for (letter, _) in left.zip(right).take_while(|(left, right)| left == right) {
        length += letter.len_utf8();
        if !letter.is_alphanumeric() {
            words = length;
        }
    }
    if words < SHORTEST_MARGIN { 0 } else { words }
}

impl Draw {
    fn new(first: &str, second: &str, previous: Option<&str>, position: (usize, usize)) -> Self {
        let mut start = 0;
        let mut end = 0;
        if !is_pem(first) && !has_same_shape(first, second) {
            start = margin(first.chars(), second.chars());
            end = margin(first[start..].chars().rev(), second[start..].chars().rev());
        }
        Self {
            first: first[start..first.len() - end].to_owned(),
            second: second[start..second.len() - end].to_owned(),
            before: first[..start].to_owned(),
            after: first[first.len() - end..].to_owned(),
            previous: previous.map(str::to_owned),
            position,
        }
    }

    /// Whether only numbers differ, as in a time.
    pub fn is_time(&self) -> bool {
        has_same_shape(&self.first, &self.second)
            && !self.first.chars().all(|it| it.is_ascii_digit())
    }

    /// What stands in its place in `earlier`, if that can be told.
    pub fn find_in<'a>(&self, earlier: &'a str) -> Option<&'a str> {
        let (index, count) = self.position;
        let units = units(earlier);
        let found = units.iter().enumerate();
        let mut found: Vec<_> = found
            .filter_map(|(at, unit)| Some((at, self.in_unit(unit)?)))
            .collect();
        if let Some(previous) = self.previous.as_deref().filter(|_| found.len() > 1) {
            found.retain(|(at, _)| *at > 0 && units[at - 1] == previous);
        }
        if found.len() > 1 {
            found.retain(|(at, _)| *at == index && units.len() == count);
        }
        found.pop().map(|(_, value)| value)
    }

    fn in_unit<'a>(&self, unit: &'a str) -> Option<&'a str> {
        if is_pem(&self.first) {
            let label = |text: &str| text.split("-----").nth(1).map(str::to_owned);
            return (label(unit) == label(&self.first)).then_some(unit);
        }
        let middle = unit.strip_prefix(&self.before)?.strip_suffix(&self.after)?;
        if has_same_shape(&self.first, &self.second) {
            let is_number = self.first.chars().all(|it| it.is_ascii_digit());
            return (is_number || has_same_shape(&self.first, middle)).then_some(middle);
        }
        // Between two random parts of one line, something else may have changed.
        self.fixed_parts()
            .iter()
            .all(|part| middle.contains(part))
            .then_some(middle)
    }

    fn fixed_parts(&self) -> Vec<String> {
        let pairs = self.first.chars().zip(self.second.chars());
        let common: String = pairs
            .map(|(left, right)| if left == right { left } else { '\n' })
            .collect();
        let parts = common
            .lines()
            .filter(|part| part.len() >= SHORTEST_FIXED_TEXT);
        // A letter at either end may match by chance.
        let inner = parts.map(|part| {
            let letters: Vec<char> = part.chars().collect();
            String::from_iter(letters.get(1..letters.len() - 1).unwrap_or_default())
        });
        inner.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept<'a>(first: &str, second: &str, earlier: &'a str) -> Vec<Option<&'a str>> {
        draws(first, second)
            .iter()
            .map(|draw| draw.find_in(earlier))
            .collect()
    }

    #[test]
    fn a_random_part_is_found_among_lines_that_have_changed() {
        let earlier = "port: 1\nkey: old\n";
        assert_eq!(
            kept(
                "new: 1\nport: 2\nkey: aXb\n",
                "new: 1\nport: 2\nkey: aYb\n",
                earlier
            ),
            [Some("old")]
        );
        assert_eq!(kept("abc", "abd", "old"), [Some("old")]);
        assert_eq!(
            kept("at 10:00:01", "at 10:00:02", "at 9:15:59"),
            [Some("at 9:15:59")]
        );
    }

    #[test]
    fn lines_that_look_alike_are_told_apart_by_the_line_before() {
        let [first, second] = [
            "db:\nkey: a\nnew: 1\ncache:\nkey: b",
            "db:\nkey: x\nnew: 1\ncache:\nkey: y",
        ];
        assert_eq!(
            kept(first, second, "cache:\nkey: two\ndb:\nkey: one"),
            [Some("one"), Some("two")]
        );
        let draws = draws("new: 1\npg://u:abc@new", "new: 1\npg://u:xyz@new");
        assert!(has_unexplained_line(
            "new: 1\npg://u:abc@new",
            &draws,
            "pg://u:old@old"
        ));
        assert!(!has_unexplained_line(
            "new: 1\npg://u:abc@new",
            &draws,
            "new: 1"
        ));
    }

    #[test]
    fn it_is_not_found_where_its_own_line_has_changed() {
        assert_eq!(
            kept("pg://u:abc@new", "pg://u:xyz@new", "pg://u:old@old"),
            [None]
        );
        assert_eq!(
            kept(
                "abc size=large def",
                "xyz size=large uvw",
                "old size=small old"
            ),
            [None]
        );
    }
}

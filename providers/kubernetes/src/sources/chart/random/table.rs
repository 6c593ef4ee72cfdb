//! The values that take the place of a rendering's random parts, wherever those occur.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::digest::{SHA256, digest};

use super::draws::{Draw, is_pem};
use super::fields::Field;

/// Shorter text occurs inside other text by chance, so it is replaced only in its own field.
const SHORTEST_INSIDE_TEXT: usize = 5;

/// The ways in which templates pass a value on.
const FORMS: [fn(&str) -> String; 4] = [
    str::to_owned,
    |text| STANDARD.encode(text),
    |text| hex::encode(digest(&SHA256, text.as_bytes())),
    |text| text.replace('\n', "\\n"),
];

#[derive(Default)]
pub struct Table(Vec<Replacement>);

struct Replacement {
    draw: Draw,
    value: String,
}

impl Table {
    pub fn get(&self, draw: &Draw) -> Option<&str> {
        let is_same =
            |it: &&Replacement| (&it.draw.first, &it.draw.second) == (&draw.first, &draw.second);
        self.0.iter().find(is_same).map(|it| &*it.value)
    }

    /// The first value for a draw counts.
    pub fn add(&mut self, draw: &Draw, value: &str) {
        if self.get(draw).is_none() {
            self.0.push(Replacement {
                draw: draw.clone(),
                value: value.to_owned(),
            });
            // One draw may be a part of another.
            self.0
                .sort_by_key(|it| std::cmp::Reverse(it.draw.first.len()));
        }
    }

    /// The certificates and keys that have a value, as the first rendering has them.
    pub fn pem_blocks(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .map(|it| &*it.draw.first)
            .filter(|it| is_pem(it))
    }

    pub fn forget_pem_blocks(&mut self) {
        self.0.retain(|it| !is_pem(&it.draw.first));
    }

    /// The field's two texts with the values put in. They are equal if nothing random is left.
    pub fn applied_to(&self, field: &Field, own: &[Draw]) -> (String, String) {
        let mut first = field.first.clone();
        let mut second = field.second.clone();
        for Replacement { draw, value } in &self.0 {
            if draw.first.len() < SHORTEST_INSIDE_TEXT
                && !own.iter().any(|it| it.first == draw.first)
            {
                continue;
            }
            for form in FORMS {
                replace_in_both(
                    &mut first,
                    &mut second,
                    [&draw.first, &draw.second, value].map(|it| form(it)),
                );
            }
        }
        (first, second)
    }
}

/// Replaces a draw only where both texts have it in one place, which rules out a match by chance.
fn replace_in_both(first: &mut String, second: &mut String, [left, right, value]: [String; 3]) {
    if left.is_empty() || right.is_empty() || left == right {
        return;
    }
    if first.matches(&left).count() == second.matches(&right).count() {
        *first = first.replace(&left, &value);
        *second = second.replace(&right, &value);
        return;
    }
    let mut places = first.match_indices(&left).map(|(start, _)| start);
    if let Some(start) = places.find(|start| {
        second
            .get(*start..)
            .is_some_and(|it| it.starts_with(&right))
    }) {
        first.replace_range(start..start + left.len(), &value);
        second.replace_range(start..start + right.len(), &value);
    }
}

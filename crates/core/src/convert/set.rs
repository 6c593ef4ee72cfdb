//! Sets, in the order in which Terraform iterates over them.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::Arc;

use crate::{Data, Marks, Number, Type, Value};

impl Value {
    /// A set of `items`, which already have the type `element`.
    ///
    /// A secret in any member marks the whole set, because the order and number of the members
    /// would give something about it away.
    pub fn set(element: Type, items: impl IntoIterator<Item = Value>) -> Value {
        let mut marks = Marks::NONE;
        let mut seen = HashSet::new();
        let mut members = Vec::new();
        for item in items {
            marks |= item.all_marks();
            let mut hasher = blake3::Hasher::new();
            item.hash_into(&mut hasher);
            if !item.is_wholly_known() || seen.insert(hasher.finalize()) {
                members.push(item.without_marks());
            }
        }
        members.sort_by_cached_key(Rank::of);
        Value::new(Data::Set(element, Arc::new(members))).marked(marks)
    }

    /// With no mark on it or on any part. Withheld parts stay as they are.
    #[must_use]
    pub fn without_marks(&self) -> Value {
        self.rewrite(&mut |part| {
            part.is_sensitive().then(|| {
                part.map_children(|_, child| child.without_marks())
                    .unmarked()
            })
        })
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Number(Number),
    Text(Arc<str>),
    Unknown,
    Null,
}

impl Rank {
    fn of(value: &Value) -> Self {
        match value.data() {
            Data::Null(_) => Self::Null,
            Data::Unknown(..) => Self::Unknown,
            Data::Number(number) => Self::Number(number.clone()),
            Data::String(text) => Self::Text(text.clone()),
            _ => {
                let mut text = String::new();
                spell(value, &mut text);
                Self::Text(text.into())
            }
        }
    }
}

/// Terraform orders structures by this spelling of them, so that `[10]` comes before `[9]`.
fn spell(value: &Value, out: &mut String) {
    let (open, close) = match value.data() {
        Data::Null(_) => return out.push('~'),
        Data::Unknown(..) | Data::Withheld(_) => return out.push('?'),
        Data::Bool(flag) => return out.push(if *flag { 'T' } else { 'F' }),
        Data::Number(number) => return out.push_str(&number.to_string()),
        Data::String(text) => return out.push_str(&format!("{text:?}")),
        Data::Map(..) => ('{', '}'),
        Data::List(..) | Data::Set(..) => ('[', ']'),
        Data::Tuple(_) | Data::Object(_) => ('<', '>'),
    };
    out.push(open);
    for (step, child) in value.children() {
        if let (Data::Map(..), crate::Step::Key(key)) = (value.data(), step) {
            let _ = write!(out, "{key:?}:");
        }
        spell(child, out);
        out.push(';');
    }
    out.push(close);
}

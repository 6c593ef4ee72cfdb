//! `for` expressions, and the iteration that templates share with them.

use std::collections::BTreeMap;
use std::sync::Arc;

use groundplan_core::{Data, Marks, Step, Type, Value};

use super::Evaluator;
use crate::limits::{MAX_ITERATIONS, check_new_value};
use crate::syntax::ast::{For, Loop};

/// What a result takes from the values that went into it.
#[derive(Clone, Copy, Default)]
pub(super) struct Inherited {
    pub unknown: bool,
    pub marks: Marks,
}

impl Inherited {
    pub fn include(&mut self, value: &Value) {
        self.unknown |= value.is_unknown();
        self.marks |= value.marks();
    }

    pub fn merge(&mut self, other: Inherited) {
        self.unknown |= other.unknown;
        self.marks |= other.marks;
    }
}

/// What a `for` expression has produced so far.
#[derive(Default)]
struct Produced {
    items: Vec<Value>,
    groups: BTreeMap<Arc<str>, Vec<Value>>,
    inherited: Inherited,
}

impl Evaluator<'_> {
    /// Runs `body` for each element with the loop's variables bound, until it fails.
    pub(super) fn iterate(&mut self, head: &Loop, body: &mut dyn FnMut(&mut Self)) -> Inherited {
        let collection = self.iterable(head);
        let errors = self.errors.len();
        let locals = self.locals.len();
        let outer = self.handled;
        self.handled |= collection.marks();
        for (step, element) in collection.children() {
            self.iterations += 1;
            if self.iterations > MAX_ITERATIONS {
                let detail = format!(
                    "The loops of one expression may run at most {MAX_ITERATIONS} times in all."
                );
                self.within_limit(Err(detail), &head.collection.range);
            }
            if self.fatal.is_some() || self.errors.len() > errors {
                break;
            }
            if let Some(name) = &head.key {
                let key = match (collection.data(), step) {
                    (Data::Set(..), _) => element.clone(),
                    (_, Step::Key(key)) => key.into(),
                    (_, Step::Index(index)) => Value::from(index as i64),
                };
                self.locals.push((name.clone(), key));
            }
            self.locals.push((head.value.clone(), element.clone()));
            body(self);
            self.locals.truncate(locals);
        }
        self.handled = outer;
        Inherited {
            unknown: collection.is_unknown() || self.errors.len() > errors,
            marks: collection.marks(),
        }
    }

    /// The loop's collection, or an unknown value.
    fn iterable(&mut self, head: &Loop) -> Value {
        let collection = self.value(&head.collection);
        let range = &head.collection.range;
        self.within_limit(check_new_value(&collection), range);
        match collection.data() {
            Data::Withheld(_) => self.withheld(range),
            Data::Null(_) => self.fail(
                range,
                "Iteration over null value",
                "This collection is null.",
            ),
            Data::Bool(_)
            | Data::Number(_)
            | Data::String(_)
            | Data::Unknown(Type::Bool | Type::Number | Type::String, _) => {
                let detail = format!(
                    "A {} has no elements to iterate over.",
                    collection.type_name()
                );
                self.fail(range, "Iteration over non-iterable value", detail)
            }
            _ => collection,
        }
    }

    pub(super) fn comprehension(&mut self, comprehension: &For) -> Value {
        let mut produced = Produced::default();
        let mut inherited = self.iterate(&comprehension.head, &mut |evaluator| {
            evaluator.produce(comprehension, &mut produced)
        });
        inherited.merge(produced.inherited);
        let entry = |(key, mut group): (Arc<str>, Vec<Value>)| {
            if comprehension.grouped {
                (key, Value::tuple(group))
            } else {
                (key, group.pop().unwrap_or_default())
            }
        };
        let result = match comprehension.key {
            _ if inherited.unknown => Value::UNKNOWN,
            Some(_) => Value::object(produced.groups.into_iter().map(entry)),
            None => Value::tuple(produced.items),
        };
        result.marked(inherited.marks)
    }

    fn produce(&mut self, comprehension: &For, produced: &mut Produced) {
        if let Some(filter) = &comprehension.filter {
            let keep = self.primitive(filter, &Type::Bool, "Invalid 'for' condition");
            produced.inherited.include(&keep);
            if keep.as_bool() != Some(true) {
                return;
            }
        }
        let Some(key_node) = &comprehension.key else {
            return produced.items.push(self.value(&comprehension.value));
        };
        let key = self.object_key(key_node);
        produced.inherited.include(&key);
        let Data::String(name) = key.data() else {
            return;
        };
        let group = produced.groups.entry(name.clone()).or_default();
        group.push(self.value(&comprehension.value));
        if group.len() > 1 && !comprehension.grouped {
            let is_secret = (produced.inherited.marks | self.handled).is_secret();
            let key = if is_secret {
                "same key".to_owned()
            } else {
                format!("key {name:?}")
            };
            let detail = format!(
                "Two elements gave the {key}. To group their values, put ... after the value."
            );
            self.fail(&key_node.range, "Duplicate object key", detail);
        }
    }
}

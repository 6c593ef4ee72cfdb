//! Compares a stack's changes with those of the stack that it follows.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use groundplan_core::{Address, FieldChange, Value};
use groundplan_model::{Action, Change, StackPlan};

use super::comment::visible_changes;
use super::entry::{changed_nodes, code_block};
use super::inert::{code, folded, html_code};
use super::names::{Names, kind, short_name};
use super::page::Page;
use crate::diff::{self, Mark};
use crate::groups::grouped_by;
use crate::wording::{counted, enumeration};

const NAMED_OBJECTS: usize = 5;
const LINES_OF_A_COMPARISON: usize = 40;

/// What an object has in common with its counterpart, which may be in another namespace.
fn role(change: &Change) -> (Address, String, String) {
    let name = short_name(change)
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .to_owned();
    (change.address.instance(), kind(change), name)
}

/// Says which `changes` are the `leader`'s too, and returns those whose diffs have yet to be shown.
pub fn write<'c>(
    page: &mut Page,
    leader: &StackPlan,
    changes: &[&'c Change],
    names: &Names,
) -> Vec<&'c Change> {
    // The hash has a random key, so nobody can craft one change to hide behind another.
    let hasher = RandomState::new();
    let appearance = |change: &Change| (change.action, hasher.hash_one(changed_nodes(change)));
    let leading = grouped_by(visible_changes(leader.plan), |it| role(it));
    let mut unmatched: HashMap<_, _> = leading.into_iter().map(|it| (role(it[0]), it)).collect();

    let mut same = Vec::new();
    let mut other = Vec::new();
    let mut own = Vec::new();
    let mut secret = Vec::new();
    for &change in changes {
        match unmatched.get_mut(&role(change)).filter(|it| !it.is_empty()) {
            Some(all) => match all
                .iter()
                .position(|it| appearance(it) == appearance(change))
            {
                Some(position) => {
                    all.remove(position);
                    if changes_a_secret(change) {
                        &mut secret
                    } else {
                        &mut same
                    }
                    .push(change);
                }
                None => other.push((change, all.remove(0))),
            },
            None => own.push(change),
        }
    }
    let mut skipped: Vec<&Change> = unmatched.into_values().flatten().collect();
    skipped.sort_by_key(|it| &it.address);

    let differing: Vec<&Change> = other.iter().map(|(change, _)| *change).collect();
    let mut text = format!("#### Compared with {}\n\n", code(leader.name));
    for (changes, label) in [
        (&same, "The same, as shown there"),
        (
            &secret,
            "As shown there, with secrets that cannot be compared",
        ),
        (&differing, "**Different here**"),
        (&own, "**Only here**"),
        (&skipped, "**Only there**"),
    ] {
        let objects: Vec<String> = changes.iter().map(|it| names.one(it)).collect();
        if !objects.is_empty() {
            text += &format!(
                "- {label}: {} ({}).\n",
                counted(objects.len(), "change"),
                enumeration(&objects, NAMED_OBJECTS)
            );
        }
    }
    if !page.add(&format!("{text}\n")) {
        return changes.to_vec();
    }
    for (change, counterpart) in other {
        let are_new = change.action == Action::Create && counterpart.action == Action::Create;
        if !(are_new && page.add(&comparison(change, counterpart, leader))) {
            own.push(change);
        }
    }
    own
}

fn changes_a_secret(change: &Change) -> bool {
    let (before, after) = change.shown();
    let fields = FieldChange::between(before, after);
    fields
        .iter()
        .flat_map(|it| &it.after)
        .any(Value::has_secret)
}

/// A new object, as its difference from its counterpart.
fn comparison(change: &Change, counterpart: &Change, leader: &StackPlan) -> String {
    let mut nodes = diff::of_objects(counterpart.shown().1, change.shown().1);
    nodes.retain(|node| node.mark != Mark::Same);
    diff::shorten(&mut nodes);
    diff::fit(&mut nodes, LINES_OF_A_COMPARISON);
    let summary = format!(
        "🟢 Add {}, as in {} but for this",
        html_code(&short_name(change)),
        html_code(leader.name)
    );
    folded(&summary, &code_block(&nodes), false)
}

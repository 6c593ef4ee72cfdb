//! The sections of a comment on holds and on rollbacks.

use groundplan_model::Plan;

use super::inert::code;
use super::names::Names;
use super::page::Page;
use super::risks::Section;
use crate::holds::{
    age, grouped, held_afterwards, on_failure_sentences, rollback_sentence, standing,
};
use crate::wording::enumeration;

const LIMITS: Section = Section::new("Cannot be undone", "limits of the rollback");
const HOLDS: Section = Section::new("Holds", "holds");
const ON_FAILURE: Section = Section::new("Rolls back on failure", "bundles that roll back");
const NAMED_OBJECTS: usize = 5;

pub fn write(page: &mut Page, plan: &Plan, names: &Names) {
    if let Some(rollback) = &plan.rollback {
        let afterwards = held_afterwards(rollback).unwrap_or_default();
        page.add(&format!(
            "{} {afterwards}\n\n",
            rollback_sentence(rollback, code)
        ));
        let limits = rollback.limits.iter().map(|limit| {
            format!(
                "- {}: {}.\n",
                code(&limit.address.to_string()),
                names.prose(&limit.text)
            )
        });
        LIMITS.write(page, limits);
    }
    let holds = grouped(&plan.holds).into_iter().map(|group| {
        let held = group[0];
        let addresses: Vec<String> = group
            .iter()
            .map(|it| code(&it.address.to_string()))
            .collect();
        format!(
            "- {}: {} by {}, {}: {}.\n",
            enumeration(&addresses, NAMED_OBJECTS),
            standing(held.end),
            code(&held.who),
            age(held, plan.created),
            names.prose(&held.reason)
        )
    });
    HOLDS.write(page, holds);
    let sentences = on_failure_sentences(plan, code).into_iter();
    ON_FAILURE.write(page, sentences.map(|it| format!("- {it}\n")));
}

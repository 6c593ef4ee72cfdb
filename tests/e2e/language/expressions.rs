//! Values, types, marks and errors, compared with OpenTofu's.

use std::collections::BTreeSet;

use groundplan_lang::{ProviderFunctions, function_names, is_unfinished};

use super::{oracle, random};
use crate::harness::Project;

const CASE_FILES: [&str; 8] = [
    include_str!("cases/operators.txt"),
    include_str!("cases/collections.txt"),
    include_str!("cases/templates.txt"),
    include_str!("cases/numbers.txt"),
    include_str!("cases/strings.txt"),
    include_str!("cases/lists.txt"),
    include_str!("cases/encodings.txt"),
    include_str!("cases/marks.txt"),
];

/// A case is a line, or as many as its brackets and heredocs take.
pub fn written_cases() -> Vec<String> {
    let mut cases: Vec<String> = Vec::new();
    for line in CASE_FILES.iter().flat_map(|file| file.lines()) {
        match cases.last_mut() {
            Some(open) if is_unfinished(&format!("{open}\n")) => *open += &format!("\n{line}"),
            _ if line.starts_with('#') => {}
            _ => cases.push(line.to_owned()),
        }
    }
    cases
}

#[test]
fn written_expressions_give_what_opentofu_gives() {
    let cases = written_cases();
    assert!(cases.len() >= 500, "only {} cases", cases.len());
    println!("{} expressions", cases.len());
    oracle::assert_same(&cases);
}

#[test]
fn random_expressions_give_what_opentofu_gives() {
    let mut rng = random::seeded();
    oracle::assert_same(
        &(0..1000)
            .map(|_| random::expression(&mut rng))
            .collect::<Vec<_>>(),
    );
}

#[test]
fn every_function_of_opentofu_exists_and_has_a_case() {
    let listing = Project::new()
        .tofu(&["metadata", "functions", "-json"])
        .success()
        .json();
    let theirs = listing["function_signatures"].as_object().unwrap().keys();
    let theirs: BTreeSet<&str> = theirs
        .map(|name| name.trim_start_matches("core::"))
        .collect();
    let no_providers = ProviderFunctions::new([]);
    let ours: BTreeSet<&str> = function_names(&no_providers)
        .filter(|name| *name != "deepmerge")
        .collect();
    assert_eq!(ours, theirs);
    let cases = CASE_FILES.concat();
    let words: BTreeSet<&str> = cases
        .split_inclusive('(')
        .filter_map(|part| part.strip_suffix('('))
        .filter_map(|part| part.rsplit(|each: char| !each.is_alphanumeric()).next())
        .collect();
    assert_eq!(
        ours.difference(&words).collect::<Vec<_>>(),
        [] as [&&str; 0]
    );
}

/// Each row of the table is an expression, OpenTofu's result and ours.
#[test]
fn the_documented_differences_are_as_documented() {
    let page = include_str!("../../../docs/differences.md");
    let section = page
        .split("\n## ")
        .find(|section| section.starts_with("Expressions"))
        .unwrap();
    let rows = section.lines().filter(|line| line.starts_with("| `"));
    let rows: Vec<Vec<&str>> = rows
        .map(|row| {
            row[2..]
                .split(" | ")
                .map(|cell| cell.trim_matches('`'))
                .collect()
        })
        .collect();
    assert!(!rows.is_empty());
    let cases: Vec<String> = rows
        .iter()
        .map(|row| row[0].replace("UNKNOWN", "local.later.text"))
        .collect();
    let found = oracle::both(&cases)
        .into_iter()
        .zip(&rows)
        .map(|((ours, theirs), row)| [row[0].to_owned(), theirs.summary(), ours.summary()]);
    let wrong: Vec<_> = found
        .zip(&rows)
        .filter(|(found, row)| found[..] != row[..3] || row[1] == row[2])
        .map(|(found, _)| found)
        .collect();
    assert!(wrong.is_empty(), "the page should say: {wrong:#?}");
}

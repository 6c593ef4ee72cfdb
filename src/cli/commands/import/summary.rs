//! What an import says before it asks, and when it is done.

use std::collections::BTreeMap;

use groundplan_model::{Change, Plan};
use groundplan_render::{counted, plain};
use groundplan_sdk::provider::Skipped;

use crate::import::NewFiles;

/// How many names stand under one heading before the rest is only counted.
const MOST_NAMED: usize = 8;

pub fn before(plan: &Plan, skipped: &[Skipped], files: &NewFiles, other_changes: &[Change]) -> String {
    let mut text = String::new();
    for (reason, names) in grouped(skipped.iter().map(|each| (&each.reason, each.name.clone()))) {
        text += &format!(
            "\nSkipping {}. {}\n{}",
            counted(names.len(), "object"),
            plain(reason),
            listed(&names, 2)
        );
    }
    if plan.changes.is_empty() {
        return text + "\nNothing to import.\n";
    }
    text += &format!("\nImporting {}:\n", counted(plan.changes.len(), "object"));
    let by_instance = plan.changes.iter().map(|change| (change.address.instance(), &change.address.object));
    for (instance, keys) in grouped(by_instance) {
        let keys: Vec<String> = keys.into_iter().flatten().map(ToString::to_string).collect();
        text += &format!("  {}\n{}", plain(&instance.to_string()), listed(&keys, 4));
    }
    let paths: Vec<String> = files.paths().map(str::to_owned).collect();
    if !paths.is_empty() {
        text += &format!("\nWriting {}:\n{}", counted(paths.len(), "file"), listed(&paths, 2));
    }
    if !other_changes.is_empty() {
        let addresses: Vec<String> = other_changes.iter().map(|change| change.address.to_string()).collect();
        text += "\nThe import leaves these as they are, and the next plan will show a change for each:\n";
        text += &listed(&addresses, 2);
    }
    text
}

pub fn after(plan: &Plan, other_changes: &[Change]) -> String {
    let next = match other_changes.len() {
        0 => "The next plan is empty.".to_owned(),
        count => format!("Run `groundplan plan` to review {}.", counted(count, "change")),
    };
    format!(
        "\nImport successful! {} imported, and nothing remote was changed. {next}\n",
        counted(plan.changes.len(), "object")
    )
}

fn grouped<Key: Ord, Item>(pairs: impl Iterator<Item = (Key, Item)>) -> BTreeMap<Key, Vec<Item>> {
    let mut groups: BTreeMap<Key, Vec<Item>> = BTreeMap::new();
    pairs.for_each(|(key, item)| groups.entry(key).or_default().push(item));
    groups
}

fn listed(names: &[String], indent: usize) -> String {
    let more =
        names.len().checked_sub(MOST_NAMED).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    let lines = names.iter().take(MOST_NAMED).chain(&more);
    lines.map(|line| format!("{:indent$}{}\n", "", plain(line))).collect()
}

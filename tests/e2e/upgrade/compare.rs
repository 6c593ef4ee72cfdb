//! Compares JSON that the two binaries wrote.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

/// Members whose values differ from run to run, or from release to release.
const VARYING_MEMBERS: [&str; 2] = ["groundplan_version", "resourceVersion"];
/// What records have gained since the release.
const NEW_PRIVATE_DATA: [&str; 3] = ["/private/chart", "/private/format", "/private/stamp"];

static ID_OR_TIME: LazyLock<Regex> = LazyLock::new(|| {
    let uuid = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}";
    let operation = "[0-9a-f]{16}-w[0-9]+";
    let time = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z";
    Regex::new(&format!("{uuid}|{operation}|{time}")).unwrap()
});

/// Fails with every place where the two differ in more than random ids and times.
#[track_caller]
pub fn assert_same(what: &str, released: &Json, current: &Json) {
    let mut differences = Vec::new();
    find_differences("", released, current, &mut differences);
    assert!(
        differences.is_empty(),
        "the binaries disagree on {what}:\n{}",
        differences.join("\n")
    );
}

fn find_differences(path: &str, released: &Json, current: &Json, found: &mut Vec<String>) {
    match (released, current) {
        (Json::Object(old), Json::Object(new)) => {
            let keys: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
            for key in keys {
                let path = format!("{path}/{key}");
                match (old.get(key), new.get(key)) {
                    (Some(_), Some(_)) if VARYING_MEMBERS.contains(&key.as_str()) => {}
                    (Some(old), Some(new)) => find_differences(&path, old, new, found),
                    // The release remembered a chart's install in the spec, and we do in a memo.
                    (Some(old), None) if key == "release" && old.get("install_hooks").is_some() => {
                    }
                    (None, _) if NEW_PRIVATE_DATA.iter().any(|it| path.ends_with(it)) => {}
                    (Some(old), None) => found.push(format!("{path}: only released has {old}")),
                    (None, _) => found.push(format!("{path}: only current has {}", new[key])),
                }
            }
        }
        (Json::Array(old), Json::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                find_differences(&format!("{path}/{index}"), old, new, found);
            }
        }
        _ if stable_text(released) == stable_text(current) => {}
        _ => found.push(format!("{path}: released {released}, current {current}")),
    }
}

fn stable_text(json: &Json) -> String {
    ID_OR_TIME.replace_all(&json.to_string(), "…").into_owned()
}

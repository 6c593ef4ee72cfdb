//! Whole configurations, sound and faulty, which both programs must accept or refuse alike.
//!
//! `=== NAME` or `=== NAME: FLAGS` starts a case and its `main.tf`, and `--- PATH` another file. A
//! name that starts with `differs` is one that only one program accepts, as
//! `docs/differences.md` says.

use serde_json::Value as Json;

use crate::harness::{Project, Run};

const CASES: &str = include_str!("cases/configurations.txt");

/// How many objects an apply added, and the outputs. `None` if it was refused.
fn outcome(case: &str, run: fn(&Project, &[&str]) -> Run) -> Option<(usize, Json)> {
    let (heading, files) = case.split_once('\n').unwrap();
    let project = Project::new();
    for file in format!("main.tf\n{files}").split("\n--- ") {
        let (name, text) = file.split_once('\n').unwrap_or((file, ""));
        project.write(name, format!("{text}\n"));
    }
    let flags = shlex::split(heading.split_once(": ").unwrap_or_default().1).unwrap();
    let variables = flags
        .iter()
        .map(String::as_str)
        .filter(|it| it.starts_with("-var="));
    let variables = Vec::from_iter(variables);
    if files.contains("\"./") {
        run(&project, &[&["init"], &variables[..]].concat());
    }
    let apply = ["apply", "-auto-approve", "-input=false", "-no-color"].into_iter();
    let applied = run(
        &project,
        &apply
            .chain(flags.iter().map(String::as_str))
            .collect::<Vec<_>>(),
    );
    if applied.code != 0 {
        applied.failure().says("Error");
        return None;
    }
    let added = applied
        .stdout
        .split("Resources: ")
        .nth(1)
        .and_then(|rest| rest.split(' ').next()?.parse().ok());
    let outputs = if files.contains("output") {
        run(&project, &[&["output", "-json"], &variables[..]].concat())
            .success()
            .json()
    } else {
        Json::Null
    };
    Some((added.unwrap_or(0), outputs))
}

#[test]
fn configurations_are_applied_or_refused_as_by_opentofu() {
    let cases: Vec<&str> = CASES.trim_start_matches("=== ").split("\n=== ").collect();
    println!("{} configurations", cases.len());
    let mut report = String::new();
    for case in cases {
        let ours = outcome(case, Project::run);
        let theirs = outcome(case, Project::tofu);
        let is_expected = if case.starts_with("differs") {
            ours.is_some() != theirs.is_some()
        } else {
            ours == theirs
        };
        if !is_expected {
            report += &format!(
                "{}\n  ours: {ours:?}\n  tofu: {theirs:?}\n",
                case.lines().next().unwrap()
            );
        }
    }
    assert!(report.is_empty(), "{report}");
}

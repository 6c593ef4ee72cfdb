//! Tests that load text from memory, against made-up schemas.

mod errors;
mod evaluation;
mod inputs;
mod moves;
mod nesting;
mod scale;
mod schemas;
mod secrets;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use groundplan_core::{Diagnostics, FileKind, Files, Result, Type, Value};
use groundplan_io::{Environment, Workspace};
use schemas::SCHEMAS;
use serde_json::Value as Json;

use crate::{Config, Context, Evaluator, Inputs, ItemKind, Load, Stage};

/// Files by path. In the text that it is made from, a line `--- PATH` starts each file after `main.tf`.
struct Directory(BTreeMap<String, String>);

impl Directory {
    fn new(text: &str) -> Self {
        let mut files = BTreeMap::<String, String>::new();
        let mut name = "main.tf";
        for line in text
            .split_inclusive('\n')
            .map(|line| line.trim_start_matches(' '))
        {
            match line.strip_prefix("--- ") {
                Some(next) => name = next.trim(),
                None => files.entry(name.to_owned()).or_default().push_str(line),
            }
        }
        Self(files)
    }

    fn with<T>(&self, read: impl FnOnce(&Load) -> T) -> T {
        read(&Load {
            backend_credentials: &["secret_key", "https_proxy"].map(str::to_owned),
            ..Load::new(
                &Workspace::new("/srv/infra", Environment::default()),
                self,
                &[&SCHEMAS[0], &SCHEMAS[1]],
            )
        })
    }

    fn load(&self) -> Config {
        self.with(crate::load)
            .unwrap_or_else(|errors| panic!("{}", errors.unmasked_text()))
    }
}

impl Files for Directory {
    fn read(&self, path: &str) -> io::Result<Arc<[u8]>> {
        let text = self.0.get(path.trim_start_matches("./"));
        text.map(|text| text.as_bytes().into())
            .ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn kind(&self, path: &str) -> io::Result<Option<FileKind>> {
        Ok(self.read(path).ok().map(|_| FileKind::File))
    }

    fn list(&self, directory: &str) -> io::Result<Vec<(String, FileKind)>> {
        let paths = self
            .0
            .keys()
            .map(|path| path.rsplit_once('/').unwrap_or((".", path)));
        Ok(paths
            .filter(|path| path.0 == directory)
            .map(|path| (path.1.to_owned(), FileKind::File))
            .collect())
    }

    fn withhold(&self, _path: &str) {}
}

/// Every instance's configuration, provider's configuration and root output, by its address.
#[derive(Default)]
struct Outcome {
    /// The instances that have `prevent_destroy`.
    protected: Vec<String>,
    values: BTreeMap<String, Value>,
    triggers: Vec<String>,
    warnings: Diagnostics,
}

impl Outcome {
    fn json(&self, name: &str) -> Json {
        self.values
            .get(name)
            .unwrap_or_else(|| panic!("no {name} in {:?}", self.values.keys()))
            .reveal_json()
    }
}

/// Evaluates everything as the engine would. A resource is its configuration, with an unknown `id`.
fn evaluate(config: &Config, inputs: &Inputs, files: &Directory, stage: Stage) -> Result<Outcome> {
    let context = Context {
        stage,
        workspace: "staging".to_owned(),
        plan_time: jiff::Timestamp::UNIX_EPOCH,
    };
    let mut evaluator = Evaluator::new(config, inputs, context);
    let mut outcome = Outcome::default();
    for (id, item) in config.items.enumerated() {
        assert!(
            item.uses
                .iter()
                .chain(&item.after)
                .all(|earlier| *earlier < id),
            "{} is too early",
            item.name
        );
        match &item.kind {
            ItemKind::Provider(_) => outcome
                .values
                .extend([(item.name.clone(), evaluator.provider_config(id, files)?)]),
            ItemKind::Resource(_) => {
                let mut values = Vec::new();
                for instance in evaluator.instances(id, files)? {
                    if instance.prevent_destroy {
                        outcome.protected.push(instance.address.to_string());
                    }
                    let mut value = instance.config.clone();
                    value
                        .fields_mut()
                        .unwrap()
                        .insert("id", Value::unknown(Type::String));
                    evaluator.check_postconditions(id, &instance, &value, files)?;
                    outcome.triggers.extend(
                        instance
                            .triggers
                            .iter()
                            .map(|(address, path)| format!("{address} {path}")),
                    );
                    outcome
                        .values
                        .insert(instance.address.to_string(), instance.config);
                    values.push((instance.address, value));
                }
                evaluator.set_resource(id, values);
            }
            ItemKind::Value(_) | ItemKind::Output { .. } => {
                outcome
                    .warnings
                    .extend(evaluator.evaluate(id, files)?.warnings);
                outcome.values.extend(
                    evaluator
                        .output(id)
                        .map(|(value, _)| (item.name.clone(), value)),
                );
            }
        }
    }
    Ok(outcome)
}

/// Loads, validates and plans, with the inputs that the directory holds.
fn try_plan(text: &str) -> Result<Outcome> {
    let files = Directory::new(text);
    let config = files.with(crate::load)?;
    let inputs = crate::read_inputs(&config, &files, &Environment::default(), &[])?;
    evaluate(&config, &inputs, &files, Stage::Validate)?;
    evaluate(&config, &inputs, &files, Stage::Plan)
}

fn plan(text: &str) -> Outcome {
    try_plan(text).unwrap_or_else(|errors| panic!("{}", shown(&errors)))
}

/// All that a user could see of the diagnostics, with nothing scrubbed.
fn shown(diagnostics: &Diagnostics) -> String {
    let show = |each: &groundplan_core::Diagnostic| {
        let place = each
            .location
            .as_ref()
            .map(|at| format!("{}:{} ", at.file, at.line))
            .unwrap_or_default();
        let line = each
            .excerpt
            .as_ref()
            .and_then(|span| span.file.text.lines().nth(span.location().line - 1));
        format!(
            "{place}{}: {} | {}\n",
            each.summary,
            each.detail,
            line.unwrap_or_default()
        )
    };
    diagnostics.0.iter().map(show).collect()
}

/// Asserts that there are exactly as many errors as `expected` has parts, and that each says its part.
#[track_caller]
fn assert_errors(text: &str, expected: &[&str]) {
    let Err(errors) = try_plan(text) else {
        panic!("no error in:\n{text}")
    };
    let errors: Vec<String> = errors
        .into_iter()
        .filter(|each| each.is_error())
        .map(|each| shown(&each.into()))
        .collect();
    let fits = errors.len() == expected.len()
        && errors
            .iter()
            .zip(expected)
            .all(|(error, part)| error.contains(part));
    assert!(fits, "expected {expected:#?}, got {errors:#?}");
}

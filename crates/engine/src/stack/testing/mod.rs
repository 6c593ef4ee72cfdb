//! Runs test files: each `run` block in turn, and then the destruction of what they made.

mod run;
mod states;
mod verdict;

use std::collections::BTreeMap;
use std::sync::Arc;

use groundplan_config::testing::{
    Command, GlobalVariables, Run, TestFile, TestSetup, find_test_files,
};
use groundplan_core::{Code, Diagnostic, Diagnostics, Result, Value};
use groundplan_model::Verdict;
use states::TestStates;
pub use verdict::{FileReport, RunReport};

use super::Stack;

/// The test files of a stack, read and ready to run.
pub struct Tests<'a> {
    stack: &'a Stack,
    variables: GlobalVariables,
    /// By path.
    files: BTreeMap<String, TestFile>,
}

impl Stack {
    /// Reads the test files here and in `directory`, or those of them that `filter` names.
    pub fn tests(&self, directory: &str, filter: &[String]) -> Result<Tests<'_>> {
        let disk = self.disk();
        let mut paths = find_test_files(&disk, directory);
        let mut errors = Diagnostics::new();
        let filter: Vec<&str> = filter
            .iter()
            .map(|it| it.trim_start_matches("./"))
            .collect();
        for wanted in filter
            .iter()
            .filter(|wanted| !paths.iter().any(|it| it == *wanted))
        {
            let detail = format!("There is no test file {wanted:?}.");
            let error = Diagnostic::error(Code::NothingMatches, "Unknown test file", detail);
            errors.push(error.suggesting(wanted, paths.iter().map(String::as_str)));
        }
        paths.retain(|path| filter.is_empty() || filter.contains(&path.as_str()));
        let mut files = BTreeMap::new();
        for path in paths {
            files.extend(
                errors
                    .absorb(TestFile::read(&disk, &path))
                    .map(|file| (path, file)),
            );
        }
        let environment = &self.workspace.environment;
        let variables = GlobalVariables::read(&disk, environment, directory, &self.assignments)?;
        errors.or(Tests {
            stack: self,
            variables,
            files,
        })
    }
}

impl Tests<'_> {
    /// The path of each file, with the names of its runs.
    pub fn outline(&self) -> BTreeMap<&str, Vec<&str>> {
        let files = self.files.iter();
        files
            .map(|(path, file)| (&**path, file.runs.iter().map(|run| &*run.name).collect()))
            .collect()
    }

    /// Runs one file of [`Tests::outline`].
    pub async fn run(&self, path: &str) -> FileReport {
        let mut report = FileReport::default();
        let Some(file) = self.files.get(path) else {
            return report;
        };
        let states = report
            .diagnostics
            .absorb(TestStates::open(self.stack, path));
        if let Some(states) = &states {
            report
                .diagnostics
                .absorb(self.destroy_leftovers(file, states).await);
        }
        let mut outputs = BTreeMap::<Arc<str>, Value>::new();
        // The run that last applied each state, in the order of those runs.
        let mut applied: Vec<(&Arc<Run>, Arc<TestSetup>)> = Vec::new();
        for run in &file.runs {
            let has_stopped = report.verdict() == Verdict::Error || self.is_interrupted();
            let Some(states) = states.as_ref().filter(|_| !has_stopped) else {
                report
                    .runs
                    .push(RunReport::new(run, Verdict::Skip, Diagnostics::new()));
                continue;
            };
            let setup = match self.set_up(file, run, &outputs) {
                Ok(setup) => setup,
                Err(errors) => {
                    report
                        .runs
                        .push(RunReport::new(run, Verdict::Error, errors));
                    continue;
                }
            };
            let mut outcome = run::perform(states, run, &setup).await;
            outputs.insert(run.name.clone(), std::mem::take(&mut outcome.outputs));
            if run.command == Command::Apply && outcome.has_applied {
                applied.retain(|(it, _)| it.state_key() != run.state_key());
                applied.push((run, setup));
            }
            report.runs.push(outcome.report);
        }
        if let Some(states) = states {
            for (run, setup) in applied.iter().rev() {
                report
                    .diagnostics
                    .absorb(run::destroy(&states, run, setup).await);
            }
            states.close();
        }
        report
    }

    /// Destroys what a test that was killed has left, in the order in which it would have.
    async fn destroy_leftovers(&self, file: &TestFile, states: &TestStates) -> Result<()> {
        let mut outputs = BTreeMap::new();
        let mut left: Vec<(&Arc<Run>, Arc<TestSetup>)> = Vec::new();
        for run in &file.runs {
            let Some(last) = states.last_applied(run) else {
                continue;
            };
            // The run that applied last may have been renamed since.
            let is_first = left.iter().all(|(it, _)| it.state_key() != run.state_key());
            if is_first || *run.name == last {
                left.retain(|(it, _)| it.state_key() != run.state_key());
                left.push((run, self.set_up(file, run, &outputs)?));
            }
            let state = states.backend(run).await?.read().await?.state;
            let stored = state
                .outputs
                .iter()
                .map(|(name, it)| (name.clone(), it.value.clone()));
            outputs.insert(run.name.clone(), Value::object(stored));
        }
        for (run, setup) in left.iter().rev() {
            run::destroy(states, run, setup).await?;
        }
        Ok(())
    }

    fn set_up(
        &self,
        file: &TestFile,
        run: &Run,
        outputs: &BTreeMap<Arc<str>, Value>,
    ) -> Result<Arc<TestSetup>> {
        let stack = self.stack;
        let runs = Value::object(outputs.clone());
        let disk = Arc::new(stack.disk());
        TestSetup::new(file, run, &self.variables, runs, &stack.workspace, disk).map(Arc::new)
    }

    /// Whether a signal has cut the tests short.
    pub fn is_interrupted(&self) -> bool {
        *self.stack.workspace.interrupt().subscribe().borrow()
    }
}

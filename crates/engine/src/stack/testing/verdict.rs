//! What comes of a run and of a file, and how `expect_failures` changes that.

use std::sync::Arc;

use groundplan_config::testing::Run;
use groundplan_core::{Code, Diagnostic, Diagnostics, Severity};
use groundplan_model::{Plan, Verdict};

pub struct RunReport {
    pub name: Arc<str>,
    pub verdict: Verdict,
    pub diagnostics: Diagnostics,
    pub plan: Option<Plan>,
}

impl RunReport {
    pub(super) fn new(run: &Run, verdict: Verdict, diagnostics: Diagnostics) -> Self {
        Self {
            name: run.name.clone(),
            verdict,
            diagnostics,
            plan: None,
        }
    }
}

#[derive(Default)]
pub struct FileReport {
    pub runs: Vec<RunReport>,
    /// What went wrong outside the runs, as in destroying what they made.
    pub diagnostics: Diagnostics,
}

impl FileReport {
    pub fn verdict(&self) -> Verdict {
        if self.diagnostics.has_errors() {
            return Verdict::Error;
        }
        let verdicts = self.runs.iter().map(|run| run.verdict);
        verdicts.max().unwrap_or(Verdict::Pass)
    }
}

/// `found` without the failures that the run expects, and with an error for each that is missing.
///
/// A `check` block that fails only warns in a plan, but here it is an error.
pub(super) fn weigh(run: &Run, found: Diagnostics) -> Diagnostics {
    let mut weighed = Diagnostics::new();
    for expected in &run.expected {
        if !found.0.iter().any(|it| expected.has_failed_in(it)) {
            let detail = format!(
                "A condition of {} was expected to fail, and none did.",
                expected.name
            );
            let error =
                Diagnostic::error(Code::ConditionFailed, "Missing expected failure", detail);
            weighed.push(error.at(&expected.span));
        }
    }
    let is_expected = |it: &Diagnostic| run.expected.iter().any(|each| each.has_failed_in(it));
    let mut unexpected: Diagnostics = found.into_iter().filter(|it| !is_expected(it)).collect();
    for diagnostic in &mut unexpected.0 {
        if diagnostic.code == Code::ConditionFailed {
            diagnostic.severity = Severity::Error;
        }
    }
    // After another error, it says nothing that a condition was never reached.
    if !unexpected.has_errors() {
        unexpected.extend(weighed);
    }
    unexpected
}

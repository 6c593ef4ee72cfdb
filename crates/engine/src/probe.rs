//! Checks a test's assertions while a plan or an apply still has its values.

use std::sync::Arc;

use groundplan_config::testing::Run;
use groundplan_config::{Evaluator, TestFindings};
use groundplan_core::Files;
use parking_lot::Mutex;

/// Keeps what the last evaluation of one run's configuration gave.
pub(crate) struct Probe {
    run: Arc<Run>,
    findings: Mutex<Option<TestFindings>>,
}

impl Probe {
    pub fn new(run: Arc<Run>) -> Self {
        Self {
            run,
            findings: Mutex::default(),
        }
    }

    pub fn look(&self, evaluator: &Evaluator, files: &dyn Files) {
        *self.findings.lock() = Some(evaluator.check_assertions(&self.run, files));
    }

    pub fn take_findings(&self) -> TestFindings {
        self.findings.lock().take().unwrap_or_default()
    }
}

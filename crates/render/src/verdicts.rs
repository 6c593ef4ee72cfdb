//! The results of `groundplan test`, as text and as messages of the JSON stream.

use groundplan_model::Verdict;
use serde_json::{Value as Json, json};

use crate::JsonStream;
use crate::style::{FAINT, GREEN, RED, paint};

/// How many runs had each verdict.
#[derive(Default)]
pub struct TestTotals {
    /// The worst of all files.
    pub verdict: Verdict,
    passed: usize,
    failed: usize,
    errored: usize,
    skipped: usize,
}

impl TestTotals {
    pub fn add_file(&mut self, verdict: Verdict, runs: impl IntoIterator<Item = Verdict>) {
        self.verdict = self.verdict.max(verdict);
        for run in runs {
            *match run {
                Verdict::Skip => &mut self.skipped,
                Verdict::Pass => &mut self.passed,
                Verdict::Fail => &mut self.failed,
                Verdict::Error => &mut self.errored,
            } += 1;
        }
    }

    pub fn to_text(&self) -> String {
        let style = if self.verdict > Verdict::Pass {
            RED
        } else {
            GREEN
        };
        format!("{} {}", paint(style.bold(), self.headline()), self.counts())
    }

    fn headline(&self) -> &'static str {
        if self.verdict > Verdict::Pass {
            "Failure!"
        } else {
            "Success!"
        }
    }

    fn counts(&self) -> String {
        let counts = format!(
            "{} passed, {} failed",
            self.passed,
            self.failed + self.errored
        );
        match self.skipped {
            0 => format!("{counts}."),
            skipped => format!("{counts}, {skipped} skipped."),
        }
    }
}

/// The word at the end of the line of a file or a run.
pub fn test_verdict(verdict: Verdict) -> String {
    let style = match verdict {
        Verdict::Skip => FAINT,
        Verdict::Pass => GREEN,
        Verdict::Fail | Verdict::Error => RED,
    };
    paint(style, word(verdict))
}

fn word(verdict: Verdict) -> &'static str {
    status(verdict.min(Verdict::Fail))
}

fn status(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Skip => "skip",
        Verdict::Pass => "pass",
        Verdict::Fail => "fail",
        Verdict::Error => "error",
    }
}

impl JsonStream {
    pub fn test_file(&self, path: &str, verdict: Verdict) -> Json {
        let file = json!({ "path": path, "status": status(verdict) });
        let members = [("@testfile", path.into()), ("test_file", file)];
        self.message("test_file", format!("{path}... {}", word(verdict)), members)
    }

    pub fn test_run(&self, path: &str, name: &str, verdict: Verdict) -> Json {
        let run = json!({ "path": path, "run": name, "status": status(verdict) });
        let members = [
            ("@testfile", path.into()),
            ("@testrun", name.into()),
            ("test_run", run),
        ];
        self.message(
            "test_run",
            format!("  {name:?}... {}", word(verdict)),
            members,
        )
    }

    pub fn test_summary(&self, totals: &TestTotals) -> Json {
        let summary = json!({
            "status": status(totals.verdict.max(Verdict::Pass)),
            "passed": totals.passed,
            "failed": totals.failed,
            "errored": totals.errored,
            "skipped": totals.skipped,
        });
        let text = format!("{} {}", totals.headline(), totals.counts());
        self.message("test_summary", text, [("test_summary", summary)])
    }
}

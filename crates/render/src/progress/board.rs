//! Turns the events of an apply into lines, and keeps track of what is running.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use groundplan_core::{Address, Redactor};
use groundplan_model::{Activity, Event, ProvisionerStage};

use crate::escape::{clipped, plain};
use crate::style::{BOLD, RED, YELLOW, paint};
use crate::wording::{self, activity_words, duration};

/// How often a log says that a change is still running.
const REMINDER: Duration = Duration::from_secs(10);
/// A shorter wait gets no line. Most objects are ready at once, and those lines would be noise.
const NOTABLE_WAIT: Duration = Duration::from_secs(2);
const LIVE_ROWS: usize = 8;

/// What is running, and the lines that are yet to be printed.
#[derive(Default)]
pub struct Board {
    /// The running changes are redrawn in place, so only results get lines.
    is_live: bool,
    redactor: Redactor,
    running: HashMap<Address, Running>,
    pub steps: usize,
    pub done: usize,
    pub lines: String,
}

struct Running {
    activity: Activity,
    since: Instant,
    reminders: u32,
    /// The last progress that it reported.
    message: String,
}

impl Board {
    pub fn new(is_live: bool, redactor: Redactor) -> Self {
        Self {
            is_live,
            redactor,
            ..Self::default()
        }
    }

    pub fn record(&mut self, event: Event, now: Instant) {
        match event {
            Event::Began { steps } => {
                self.steps = steps;
                if steps > 0 {
                    self.lines.push('\n');
                }
            }
            Event::Started { address, activity } => self.start(address, activity, now),
            Event::Progress { address, message } => self.progress(&address, &message),
            Event::Output { address, line } => {
                let line = line.replace('\t', "    ");
                self.say(&address, &plain(&line, &self.redactor));
            }
            Event::Finished {
                address,
                activity,
                elapsed,
                id,
            } => {
                let had_progress = self.end(&address, activity);
                if activity != Activity::Wait || had_progress || elapsed >= NOTABLE_WAIT {
                    let text = wording::finished(activity, elapsed, id.as_deref(), &self.redactor);
                    self.say(&address, &text);
                }
            }
            Event::Failed {
                address,
                activity,
                elapsed,
            } => {
                self.end(&address, activity);
                self.say(&address, &paint(RED, wording::failed(activity, elapsed)));
            }
            Event::Provisioner {
                address,
                kind,
                stage,
            } => {
                let text = match stage {
                    ProvisionerStage::Started => format!("Provisioning with '{kind}'..."),
                    ProvisionerStage::Printed(line) => {
                        let line = line.replace('\t', "    ");
                        format!("({kind}) {}", plain(&line, &self.redactor))
                    }
                    ProvisionerStage::Succeeded => return,
                    ProvisionerStage::Failed => paint(RED, format_args!("({kind}) Failed")),
                };
                self.say(&address, &text);
            }
            Event::Stopping { running } => {
                self.lines += &paint(YELLOW, wording::stopping(running));
                self.lines.push('\n');
            }
        }
    }

    fn start(&mut self, address: Address, activity: Activity, now: Instant) {
        if !self.is_live && activity != Activity::Wait {
            self.say(
                &address,
                &format!("{}...", activity_words(activity).starting),
            );
        }
        let running = Running {
            activity,
            since: now,
            reminders: 0,
            message: String::new(),
        };
        self.running.insert(address, running);
    }

    fn progress(&mut self, address: &Address, message: &str) {
        let message = plain(message, &self.redactor);
        if let Some(running) = self.running.get_mut(address) {
            if running.message == message {
                return;
            }
            running.message = message.to_string();
        }
        if !self.is_live {
            self.say(address, &message);
        }
    }

    /// Returns whether the activity reported any progress.
    fn end(&mut self, address: &Address, activity: Activity) -> bool {
        if activity != Activity::Wait {
            self.done += 1;
        }
        let ended = self.running.remove(address);
        ended.is_some_and(|running| !running.message.is_empty())
    }

    fn say(&mut self, address: &Address, text: &str) {
        self.lines += &format!("{}: {text}\n", paint(BOLD, wording::address(address)));
    }

    /// Shows that a long change is alive, to a reader and to a CI system that ends silent jobs.
    pub fn remind(&mut self, now: Instant) {
        if self.is_live {
            return;
        }
        let mut due = Vec::new();
        for (address, running) in &mut self.running {
            let reminders = (now - running.since).div_duration_f64(REMINDER) as u32;
            if reminders > running.reminders {
                running.reminders = reminders;
                let ongoing = activity_words(running.activity).ongoing;
                let elapsed = duration(REMINDER * reminders);
                let text = format!("Still {ongoing}... [{elapsed} elapsed]");
                due.push((address.clone(), text));
            }
        }
        due.sort();
        for (address, text) in due {
            self.say(&address, &text);
        }
    }

    /// The rows of the live summary: the changes that have run longest.
    pub fn rows(&self, now: Instant) -> String {
        let mut running: Vec<(&Address, &Running)> = self.running.iter().collect();
        // Thousands may be running, so only those that are shown are sorted.
        if running.len() > LIVE_ROWS {
            running.select_nth_unstable_by_key(LIVE_ROWS, |(address, running)| {
                (running.since, *address)
            });
        }
        let shown = running.len().min(LIVE_ROWS);
        running[..shown].sort_by_key(|(address, running)| (running.since, *address));
        let rows = running.iter().map(|(address, each)| each.row(address, now));
        wording::first_few(rows, LIVE_ROWS, "  ")
    }
}

impl Running {
    fn row(&self, address: &Address, now: Instant) -> String {
        let doing = if self.message.is_empty() {
            activity_words(self.activity).starting
        } else {
            &self.message
        };
        let name = wording::address(address);
        let elapsed = duration(now - self.since);
        format!(
            "{}: {} [{elapsed}]",
            clipped(&name, 100),
            clipped(doing, 100)
        )
    }
}

#[cfg(test)]
mod tests {
    use groundplan_core::Scrubbed;

    use super::*;

    const TICK: Duration = Duration::from_millis(100);

    fn log(live: bool) -> String {
        let start = Instant::now();
        let seconds = Duration::from_secs;
        let address: Address = "time_sleep.a".parse().unwrap();
        let started = |activity| Event::Started {
            address: address.clone(),
            activity,
        };
        let progress = || Event::Progress {
            address: address.clone(),
            message: Scrubbed::literal("1 of 2\nError: no"),
        };
        let finished = |activity, elapsed| Event::Finished {
            address: address.clone(),
            activity,
            elapsed,
            id: Some(Scrubbed::literal("7")),
        };
        let mut board = Board::new(live, Redactor::default());
        board.record(started(Activity::Create), start);
        for elapsed in [9, 10, 11, 71] {
            board.remind(start + seconds(elapsed));
        }
        let rest = [
            finished(Activity::Create, seconds(72)),
            started(Activity::Wait),
            finished(Activity::Wait, seconds(0)),
            started(Activity::Wait),
            progress(),
            progress(),
            finished(Activity::Wait, seconds(1)),
        ];
        for event in rest {
            board.record(event, start);
        }
        crate::style::unstyled(&board.lines)
    }

    #[test]
    fn a_log_has_terraforms_lines_and_only_waits_worth_telling() {
        insta::assert_snapshot!(log(false), @r"
        time_sleep.a: Creating...
        time_sleep.a: Still creating... [10s elapsed]
        time_sleep.a: Still creating... [1m10s elapsed]
        time_sleep.a: Creation complete after 1m12s [id=7]
        time_sleep.a: 1 of 2\nError: no
        time_sleep.a: Ready after 1s
        ");
    }

    #[test]
    fn a_terminal_lists_the_changes_that_have_run_longest() {
        let start = Instant::now();
        let mut board = Board::new(true, Redactor::default());
        for age in 0..100 {
            let address = format!("a.b[{age}]").parse().unwrap();
            board.record(
                Event::Started {
                    address,
                    activity: Activity::Create,
                },
                start + TICK * (100 - age),
            );
        }
        let rows = board.rows(start + TICK * 100);
        let expected: String = (92..100)
            .rev()
            .map(|age| format!("  a.b[{age}]: Creating [9s]\n"))
            .collect();
        assert_eq!(rows, expected + "  and 92 more\n");
    }

    #[test]
    fn a_terminal_keeps_only_results() {
        assert_eq!(
            log(true),
            "time_sleep.a: Creation complete after 1m12s [id=7]\ntime_sleep.a: Ready after 1s\n"
        );
    }
}

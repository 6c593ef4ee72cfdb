//! Prints an apply as it happens: a live summary on a terminal, and plain lines elsewhere.

mod board;

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use groundplan_core::Redactor;
use groundplan_model::Event;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use self::board::Board;
use crate::streams::Streams;

/// How often the live summary is redrawn.
const TICK: Duration = Duration::from_millis(100);
/// The pause after each batch of events. A busy apply's lines then share one write, and sending
/// an event wakes no thread.
const PAUSE: Duration = Duration::from_millis(10);
/// Ends a batch even if events come faster than they are read.
const LARGEST_BATCH: usize = 10_000;

/// Prints on a thread of its own, so that a slow or closed output never holds up an apply.
///
/// Dropping it waits until everything is printed and the live summary is gone.
pub struct Progress {
    /// Absent if the system refused a thread.
    printer: Option<(Sender<Event>, JoinHandle<()>)>,
}

impl Progress {
    /// `is_live` redraws the running changes in place, which needs a terminal.
    pub fn new(streams: Streams, is_live: bool, redactor: Redactor) -> Self {
        Self::start(streams, is_live, String::new(), redactor)
    }

    /// For one of several stacks that run side by side. Each line starts with its name.
    pub fn of_stack(name: &str, streams: Streams, redactor: Redactor) -> Self {
        Self::start(
            streams,
            false,
            format!("[{}] ", crate::visible(name)),
            redactor,
        )
    }

    fn start(streams: Streams, is_live: bool, prefix: String, redactor: Redactor) -> Self {
        let (sender, events) = mpsc::channel();
        let thread = thread::Builder::new()
            .name("progress".into())
            .spawn(move || print_all(&events, &streams, is_live, &prefix, redactor));
        Self {
            printer: thread.ok().map(|thread| (sender, thread)),
        }
    }

    pub fn event(&self, event: Event) {
        if let Some((sender, _)) = &self.printer {
            sender.send(event).ok();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.printer.take() {
            drop(sender);
            thread.thread().unpark();
            thread.join().ok();
        }
    }
}

fn print_all(
    events: &Receiver<Event>,
    streams: &Streams,
    is_live: bool,
    prefix: &str,
    redactor: Redactor,
) {
    let bar = progress_bar(is_live);
    let is_live = !bar.is_hidden();
    streams.set_summary(is_live.then(|| bar.clone()));
    let mut board = Board::new(is_live, redactor);
    let mut next_tick = Instant::now();
    let mut is_over = false;
    while !is_over {
        let first = events.recv_timeout(TICK);
        is_over = matches!(first, Err(RecvTimeoutError::Disconnected));
        let batch = first.into_iter().chain(events.try_iter());
        let now = Instant::now();
        let mut recorded = 0;
        for event in batch.take(LARGEST_BATCH) {
            board.record(event, now);
            recorded += 1;
        }

        let is_due = is_over || now >= next_tick;
        if is_due {
            next_tick = now + TICK;
            board.remind(now);
        }
        if is_due && is_live {
            bar.update(|state| {
                state.set_len(board.steps as u64);
                state.set_pos(board.done as u64);
            });
            bar.set_message(board.rows(now));
        }
        if !board.lines.is_empty() && (is_due || !is_live) {
            let lines = std::mem::take(&mut board.lines);
            let prefixed = |line| [if line == "\n" { "" } else { prefix }, line];
            streams.print(&String::from_iter(
                lines.split_inclusive('\n').flat_map(prefixed),
            ));
        }
        if (1..LARGEST_BATCH).contains(&recorded) {
            thread::park_timeout(PAUSE);
        }
    }
    streams.set_summary(None);
    bar.finish_and_clear();
}

fn progress_bar(is_live: bool) -> ProgressBar {
    let target = if is_live {
        ProgressDrawTarget::stdout()
    } else {
        ProgressDrawTarget::hidden()
    };
    let bar = ProgressBar::with_draw_target(None, target);
    let template = "{msg}{spinner} {bar:24} {pos}/{len} done, {elapsed}";
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style);
    }
    bar
}

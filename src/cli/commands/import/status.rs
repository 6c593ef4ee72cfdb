//! What an import is busy with: one line that is redrawn on a terminal, and a line for each message in a log.

use groundplan_render::plain;

use crate::cli::terminal::Terminal;

const ERASE_LINE: &str = "\r\x1b[2K";

/// A terminal's line goes when this is dropped.
pub struct Status<'a>(&'a Terminal);

impl<'a> Status<'a> {
    pub fn new(terminal: &'a Terminal) -> Self {
        Self(terminal)
    }

    pub fn show(&self, message: &str) {
        if !self.0.is_live() {
            return self.0.print_aside(&format!("{}\n", plain(message)));
        }
        // A line that wraps cannot be erased.
        let width = usize::from(console::Term::stdout().size().1).saturating_sub(1);
        let line: String = plain(message).chars().take(width).collect();
        self.0.raw(format!("{ERASE_LINE}{line}").as_bytes());
    }
}

impl Drop for Status<'_> {
    fn drop(&mut self) {
        if self.0.is_live() {
            self.0.raw(ERASE_LINE.as_bytes());
        }
    }
}

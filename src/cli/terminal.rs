//! All that the commands print and ask.

use std::borrow::Cow;
use std::io::{self, BufRead, IsTerminal};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use groundplan_core::{Code, Diagnostic, Diagnostics, Redactor, Scrubbed, Severity};
use groundplan_engine::stack::{Confirmation, Operator, is_ci};
use groundplan_io::Workspace;
use groundplan_render::{JsonStream, Streams};
use groundplan_state::LockInfo;
use serde_json::Value as Json;

use super::json_output::JsonFile;

/// The standard streams. It masks the run's secrets in diagnostics and in [`Terminal::plain`].
pub struct Terminal {
    streams: Streams,
    redactor: Redactor,
    stream: JsonStream,
    streams_json: AtomicBool,
    /// Takes the JSON in place of standard output.
    json_file: OnceLock<JsonFile>,
    is_live: bool,
}

/// Whether an answer is shown as it is typed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Echo {
    On,
    Off,
}

impl Terminal {
    pub fn new(workspace: &Workspace) -> Self {
        let environment = &workspace.environment;
        let can_redraw = environment.get_os("TERM").is_some_and(|it| it != "dumb");
        Self {
            streams: Streams::default(),
            redactor: workspace.redactor.clone(),
            stream: JsonStream::new(workspace.clock.clone(), workspace.redactor.clone()),
            streams_json: AtomicBool::new(false),
            json_file: OnceLock::new(),
            is_live: can_redraw && !is_ci(environment) && io::stdout().is_terminal(),
        }
    }

    pub fn streams(&self) -> &Streams {
        &self.streams
    }

    /// The error for the end of a command whose standard output could not all be written.
    pub fn output_error(&self) -> Option<Diagnostic> {
        if let Some(error) = self.json_file.get().and_then(JsonFile::error) {
            return Some(error);
        }
        let detail = format!(
            "Standard output: {}. What this command printed is incomplete. Any changes that it \
             made still hold.",
            self.streams.failure()?
        );
        Some(Diagnostic::error(
            Code::FileError,
            "Cannot write the output",
            detail,
        ))
    }

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    pub fn send_json_to(&self, file: JsonFile) {
        self.json_file.get_or_init(|| file);
    }

    /// Starts Terraform's `-json` stream. Diagnostics are messages of it from then on.
    pub fn start_json_stream(&self) {
        self.streams_json.store(true, Ordering::Relaxed);
        self.emit(|stream| [stream.version()]);
    }

    /// Adds messages to that stream, if it has been started.
    pub fn emit<T: IntoIterator<Item = Json>>(&self, messages: impl FnOnce(&JsonStream) -> T) {
        if self.streams_json.load(Ordering::Relaxed) {
            self.json(messages(&self.stream));
        }
    }

    /// Like [`Terminal::emit`]. Each message names its stack, if there are several.
    pub fn emit_about<T: IntoIterator<Item = Json>>(
        &self,
        stack: Option<&str>,
        messages: impl FnOnce(&JsonStream) -> T,
    ) {
        self.emit(|stream| {
            messages(stream).into_iter().map(|mut message| {
                if let Some(name) = stack {
                    message["stack"] = name.into();
                }
                message
            })
        });
    }

    /// Whether progress can be redrawn in place.
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    /// Someone else's text as one line that shows no secret and cannot act on a terminal.
    pub fn plain<'a>(&self, text: &'a str) -> Cow<'a, str> {
        groundplan_render::plain(text, &self.redactor)
    }

    /// Each of `lines` made [`Terminal::plain`], and ended with a newline.
    pub fn plain_lines(&self, lines: &[String]) -> String {
        lines
            .iter()
            .map(|line| format!("{}\n", self.plain(line)))
            .collect()
    }

    /// Prints rendered text. Its styles are dropped unless they are wanted.
    pub fn print(&self, text: &str) {
        self.streams.print(text);
    }

    /// Like [`Terminal::print`], to standard error, for what is not the command's result.
    pub fn print_aside(&self, text: &str) {
        self.streams.print_aside(text);
    }

    /// Prints data for another program, byte for byte.
    pub fn raw(&self, bytes: &[u8]) {
        self.streams.print_bytes(bytes);
    }

    /// Prints one document a line.
    pub fn json(&self, documents: impl IntoIterator<Item = Json>) {
        let lines: String = documents
            .into_iter()
            .map(|document| format!("{document}\n"))
            .collect();
        self.json_text(&lines);
    }

    /// Prints JSON that is laid out already.
    pub fn json_text(&self, text: &str) {
        match self.json_file.get() {
            Some(file) => file.write(text.as_bytes()),
            None => self.raw(text.as_bytes()),
        }
    }

    /// Prints errors and warnings: to standard error, or into the JSON stream while that works.
    pub fn report(&self, diagnostics: &[Diagnostic]) {
        let scrubbed = diagnostics.iter().map(|it| it.scrubbed(&self.redactor));
        self.report_scrubbed(&Vec::from_iter(scrubbed));
    }

    /// Reports the diagnostics of a plan or an outcome.
    pub fn report_scrubbed(&self, diagnostics: &[Diagnostic<Scrubbed>]) {
        self.emit(|stream| Vec::from_iter(diagnostics.iter().map(|it| stream.diagnostic(it))));
        let is_reported = self.streams_json.load(Ordering::Relaxed)
            && self.json_file.get().is_none()
            && self.streams.failure().is_none();
        if !is_reported && !diagnostics.is_empty() {
            let text = groundplan_render::diagnostics(diagnostics, &self.redactor);
            self.print_aside(&format!("\n{text}"));
        }
    }

    /// Reports errors that do not stop the command.
    pub fn report_as_warnings(&self, errors: Diagnostics) {
        let warnings = errors.map(|error| Diagnostic {
            severity: Severity::Warning,
            ..error
        });
        self.report(&warnings.0);
    }

    /// Asks for one line of input, and gives `None` if the input has ended.
    pub async fn ask(&self, question: &str, echo: Echo) -> Option<String> {
        self.print(&format!("{question}\n\n  Enter a value: "));
        // Nobody can answer for a plan or a question that was not shown.
        if self.streams.failure().is_some() {
            return None;
        }
        let read = move || {
            if echo == Echo::Off && io::stdin().is_terminal() {
                return console::Term::stderr().read_secure_line().ok();
            }
            io::stdin().lock().lines().next()?.ok()
        };
        let answer = tokio::task::spawn_blocking(read).await.ok().flatten();
        self.print("\n");
        answer
    }

    /// Asks a question where any answer but `yes` is a no.
    pub async fn ask_for_yes(&self, question: &str) -> Confirmation {
        match self.ask(question, Echo::On).await {
            Some(answer) if answer.trim() == "yes" => Confirmation::Yes,
            Some(_) => Confirmation::No,
            None => Confirmation::EndOfInput,
        }
    }
}

/// The operator for commands that take the lock but apply no plan, so it is never asked to confirm.
impl Operator for Terminal {
    fn waiting_for_lock(&self, holder: &LockInfo) {
        let holder = holder.to_string();
        let holder = self.plain(&holder);
        self.print_aside(&format!("Waiting for the state lock, held by {holder}\n"));
    }

    fn warn(&self, warnings: &[Diagnostic<Scrubbed>]) {
        self.report_scrubbed(warnings);
    }
}

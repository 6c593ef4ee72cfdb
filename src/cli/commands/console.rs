//! `console`: reads expressions and prints their values.

use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::process::ExitCode;

use groundplan_core::{Code, Diagnostic, Result, Type};
use groundplan_engine::Inspection;
use groundplan_engine::stack::Stack;
use groundplan_lang::{is_unfinished, parse_expression, source_file};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::cli::terminal::Terminal;

const HELP: &str = "\
Type an expression to see its value, or type(expression) to see its type. \
It can use this directory's
variables, locals, modules and resources. \
An expression with open brackets continues on the next line.
To leave, type exit or press Ctrl-D.
";

/// Evaluate expressions against the configuration and its state
///
/// Takes no lock and changes nothing. With piped input it prints the value of each expression,
/// and stops at the first error.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  echo 'cidrsubnet(\"10.0.0.0/16\", 8, 2)' | groundplan console")]
pub struct ConsoleArgs {}

pub async fn run(stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    let mut project = stack.load_with_inputs().await?;
    let view = stack.read_for(&mut project).await?;
    let options = view.offline_options();
    let inspection = project.inspect(&view.state, &options).await;
    // What cannot be evaluated matters only to the expressions that use it.
    terminal.report_as_warnings(inspection.diagnostics.clone());
    let mut console = Console {
        inspection,
        terminal,
        pending: String::new(),
    };
    if io::stdin().is_terminal() {
        console.read_interactively()?;
    } else {
        console.read_piped()?;
    }
    Ok(ExitCode::SUCCESS)
}

fn unreadable(error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(Code::FileError, "Cannot read input", format!("{error}."))
}

struct Console<'a> {
    inspection: Inspection<'a>,
    terminal: &'a Terminal,
    /// The lines of an expression that is not complete yet.
    pending: String,
}

impl Console<'_> {
    fn read_piped(&mut self) -> Result<()> {
        for line in io::stdin().lines() {
            if self.accept(&line.map_err(unreadable)?)?.is_break() {
                break;
            }
        }
        self.evaluate_pending()
    }

    fn read_interactively(&mut self) -> Result<()> {
        let mut editor = DefaultEditor::new().map_err(unreadable)?;
        loop {
            let prompt = if self.pending.is_empty() { "> " } else { ". " };
            let line = match editor.readline(prompt) {
                Ok(line) => line,
                Err(ReadlineError::Interrupted) if !self.pending.is_empty() => {
                    self.pending.clear();
                    continue;
                }
                Err(ReadlineError::Interrupted | ReadlineError::Eof) => return Ok(()),
                Err(error) => return Err(unreadable(error).into()),
            };
            editor.add_history_entry(&line).map_err(unreadable)?;
            match self.accept(&line) {
                Ok(ControlFlow::Continue(())) => {}
                Ok(ControlFlow::Break(())) => return Ok(()),
                Err(errors) => self.terminal.report(&errors.0),
            }
        }
    }

    /// Takes one line, and evaluates the expression if that completes it.
    fn accept(&mut self, line: &str) -> Result<ControlFlow<()>> {
        match (self.pending.as_str(), line.trim()) {
            ("", "exit") => return Ok(ControlFlow::Break(())),
            ("", "help") => self.terminal.print(HELP),
            ("", comment) if comment.starts_with('#') || comment.starts_with("//") => {}
            _ => self.pending.extend([line, "\n"]),
        }
        if !is_unfinished(&self.pending) {
            self.evaluate_pending()?;
        }
        Ok(ControlFlow::Continue(()))
    }

    fn evaluate_pending(&mut self) -> Result<()> {
        let text = std::mem::take(&mut self.pending);
        if text.trim().is_empty() {
            return Ok(());
        }
        let file = source_file("<console-input>", text.trim_end().as_bytes(), false)?;
        let expression = parse_expression(&file)?;
        let shown = match expression.as_call() {
            Some(call) if &*call.name == "type" && call.arguments.len() == 1 => {
                let value = self.inspection.evaluate(&call.arguments[0])?;
                self.describe(&value.ty(), 0)
            }
            _ => groundplan_render::value(&self.inspection.evaluate(&expression)?),
        };
        self.terminal.print(&format!("{shown}\n"));
        Ok(())
    }

    /// A type as Terraform's console prints it.
    fn describe(&self, ty: &Type, depth: usize) -> String {
        let describe_inner = |ty: &Type| self.describe(ty, depth + 1);
        match ty {
            Type::Any => "dynamic".to_owned(),
            Type::Bool | Type::Number | Type::String => ty.name(),
            Type::List(element) => collection("list", describe_inner(element), depth),
            Type::Set(element) => collection("set", describe_inner(element), depth),
            Type::Map(element) => collection("map", describe_inner(element), depth),
            Type::Tuple(types) => {
                let items = types.iter().map(describe_inner).collect();
                format!("tuple([{}])", rows(items, depth))
            }
            Type::Object(attributes) => {
                let mut fields = Vec::new();
                for (name, attribute) in attributes.iter() {
                    let name = self.terminal.plain(name);
                    fields.push(format!("{name}: {}", describe_inner(&attribute.ty)));
                }
                format!("object({{{}}})", rows(fields, depth))
            }
        }
    }
}

fn collection(kind: &str, element: String, depth: usize) -> String {
    if element.contains('\n') {
        format!("{kind}({})", rows(vec![element], depth))
    } else {
        format!("{kind}({element})")
    }
}

/// What stands between two brackets at `depth`: each row on a line of its own, if there are any.
fn rows(rows: Vec<String>, depth: usize) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let indent = "    ".repeat(depth);
    let mut text = String::new();
    for row in rows {
        text += &format!("\n{indent}    {row},");
    }
    format!("{text}\n{indent}")
}

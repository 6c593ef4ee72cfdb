//! `-json-into`: the file that takes a command's JSON, while the terminal gets its text.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::OnceLock;

use groundplan_core::{Code, Diagnostic, Result};
use groundplan_io::Workspace;

use super::terminal::Terminal;

#[derive(clap::Args)]
pub struct JsonIntoArgs {
    /// Write what -json would print to this file, and print text as usual
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    json_into: Option<String>,
}

impl JsonIntoArgs {
    /// Opens the file, if one is named, and says whether it did.
    pub fn open(&self, workspace: &Workspace, terminal: &Terminal) -> Result<bool> {
        let Some(path) = &self.json_into else {
            return Ok(false);
        };
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(0o600);
        let file = options.open(workspace.path(path));
        terminal.send_json_to(JsonFile {
            file: file.map_err(|error| unwritable(path, &error))?,
            path: path.clone(),
            failure: OnceLock::new(),
        });
        Ok(true)
    }

    /// Starts the stream of events, if this flag or `-json` asks for it.
    pub fn start_stream(
        &self,
        json: bool,
        workspace: &Workspace,
        terminal: &Terminal,
    ) -> Result<()> {
        if self.open(workspace, terminal)? || json {
            terminal.start_json_stream();
        }
        Ok(())
    }
}

/// A write that fails does not stop the command, and is reported at its end.
pub struct JsonFile {
    file: File,
    path: String,
    failure: OnceLock<io::Error>,
}

impl JsonFile {
    pub fn write(&self, bytes: &[u8]) {
        if self.failure.get().is_none()
            && let Err(error) = (&self.file).write_all(bytes)
        {
            self.failure.get_or_init(|| error);
        }
    }

    pub fn error(&self) -> Option<Diagnostic> {
        Some(unwritable(&self.path, self.failure.get()?))
    }
}

fn unwritable(path: &str, error: &io::Error) -> Diagnostic {
    let detail = format!("-json-into={path}: {error}.");
    Diagnostic::error(Code::FileError, "Cannot write the JSON", detail)
}

/// What `show -json` prints for a plan, which is also what policies read.
pub fn plan_json(
    plan: &groundplan_model::Plan,
    providers: &groundplan_engine::Providers,
) -> serde_json::Value {
    let source = |name: &str| match plan.plugins.get(name) {
        Some(source) => source.clone(),
        None => crate::providers::source_of(providers, name),
    };
    groundplan_render::plan_json(plan, &source)
}

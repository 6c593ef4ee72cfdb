//! Runs `helm` and `kustomize`.

use std::io::ErrorKind;

use groundplan_core::{Code, Diagnostic};
use groundplan_io::Workspace;
use groundplan_io::program::Program;
use tokio::sync::Semaphore;

/// How much of a program's standard error is shown, in bytes.
const LONGEST_STDERR: usize = 2000;
const MAX_PROGRAMS: usize = 8;

/// Bounds the number of programs that run at once.
pub struct ProgramSlots(Semaphore);

impl Default for ProgramSlots {
    fn default() -> Self {
        Self(Semaphore::new(MAX_PROGRAMS))
    }
}

/// Runs programs in a workspace.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub slots: &'a ProgramSlots,
    pub workspace: &'a Workspace,
}

/// Spells a path so that no program takes it for a flag, a URL or a repository's name.
pub fn local(path: &str) -> String {
    if path.starts_with('/') {
        path.to_owned()
    } else {
        format!("./{}", path.trim_start_matches("./"))
    }
}

impl Runner<'_> {
    /// What the program prints. Secrets go in `input`, since any user can see a process's
    /// arguments.
    pub async fn run(
        self,
        program: &str,
        arguments: &[String],
        input: Vec<u8>,
    ) -> Result<Vec<u8>, Diagnostic> {
        self.run_with(program, arguments, |it| it.input(input))
            .await
    }

    /// Like [`Runner::run`], where `prepare` gives the program its input and its environment.
    pub async fn run_with(
        self,
        program: &str,
        arguments: &[String],
        prepare: impl FnOnce(Program) -> Program,
    ) -> Result<Vec<u8>, Diagnostic> {
        let _slot = self.slots.0.acquire().await;
        let command = format!("{program} {}", arguments.first().map_or("", String::as_str));
        let outcome = prepare(Program::new(program, self.workspace))
            .arguments(arguments)
            .given_up_if_it_hangs()
            .run()
            .await;
        let detail = match outcome {
            Ok(output) if output.status.success() => return Ok(output.stdout),
            Ok(output) => {
                let stderr = String::from_utf8_lossy(&output.stderr);
                let stderr = self.workspace.redactor.mask(stderr.trim());
                let stderr = &stderr[..stderr.floor_char_boundary(LONGEST_STDERR)];
                format!("`{command}` ended with {}:\n{stderr}", output.status)
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                format!("This source is rendered by {program}, which is not on PATH. Install it.")
            }
            Err(error) if error.kind() == ErrorKind::TimedOut => {
                format!("{program} was stopped, because {error}.")
            }
            Err(error) => format!("`{command}` could not be run: {error}."),
        };
        Err(Diagnostic::error(
            Code::CommandFailed,
            "Cannot render the bundle",
            detail,
        ))
    }
}

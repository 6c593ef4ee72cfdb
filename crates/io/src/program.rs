//! Runs other programs, such as `helm`, `sops` and `git`.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::duration;
use crate::workspace::Workspace;

const DEFAULT_LIMIT: Duration = Duration::from_mins(5);
/// Sets the time limit of every program.
const LIMIT_VARIABLE: &str = "GROUNDPLAN_PROGRAM_TIMEOUT";
const LONGEST_LIMIT: Duration = Duration::from_hours(24);

/// A program to run in a workspace's directory, with that workspace's environment.
///
/// The program is killed if its run is dropped or goes over its time limit.
pub struct Program {
    command: Command,
    name: String,
    /// What the run says that it is waiting for.
    subject: String,
    workspace: Workspace,
    input: Vec<u8>,
    time_limit: Duration,
    is_interactive: bool,
    hangs_alike: bool,
}

impl Program {
    #[expect(
        clippy::disallowed_methods,
        reason = "the one place that starts programs"
    )]
    pub fn new(name: &str, workspace: &Workspace) -> Self {
        let mut command = Command::new(name);
        command
            .current_dir(&workspace.root)
            .env_clear()
            .envs(workspace.environment.iter())
            .kill_on_drop(true);
        Self {
            command,
            name: name.to_owned(),
            subject: name.to_owned(),
            workspace: workspace.clone(),
            input: Vec::new(),
            time_limit: DEFAULT_LIMIT,
            is_interactive: false,
            hangs_alike: false,
        }
    }

    /// Adds arguments. Any user of the machine can see them, so secrets go in [`Program::input`].
    #[must_use]
    pub fn arguments(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    #[must_use]
    pub fn variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    #[must_use]
    pub fn without_variables(mut self, names: &[&str]) -> Self {
        for name in names {
            self.command.env_remove(name);
        }
        self
    }

    /// Runs it in `directory`, which is absolute, and not in the workspace's root.
    #[must_use]
    pub fn directory(mut self, directory: &Path) -> Self {
        self.command.current_dir(directory);
        self
    }

    /// What the program reads from its standard input. By default that is empty.
    #[must_use]
    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    /// Says why it is run, in words such as `to decrypt secrets.yaml`.
    #[must_use]
    pub fn purpose(mut self, purpose: &str) -> Self {
        self.subject = format!("{} {purpose}", self.name);
        self
    }

    /// Lets it talk to the user, through this process's standard input and standard error.
    #[must_use]
    pub fn interactive(mut self) -> Self {
        self.is_interactive = true;
        self
    }

    /// Replaces the default of five minutes. The user's own limit comes before either.
    #[must_use]
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = limit;
        self
    }

    /// Once one such run of this program has timed out, the later ones fail at once. It is for a
    /// program that is run for many files in turn, where each would take the whole limit.
    #[must_use]
    pub fn given_up_if_it_hangs(mut self) -> Self {
        self.hangs_alike = true;
        self
    }

    /// Runs the program to its end, and returns what it printed, whatever its exit status.
    ///
    /// The error's kind is `NotFound` if it is not installed, and `TimedOut` if it took too long.
    pub async fn run(mut self) -> io::Result<Output> {
        let limit = self.limit()?;
        let waits = self.workspace.waits.clone();
        let is_given_up = self.hangs_alike && waits.hung_programs.lock().contains(&self.name);
        if !is_given_up {
            let _wait = waits.begin(&self.subject);
            if let Ok(output) = tokio::time::timeout(limit, self.output()).await {
                return output;
            }
        }
        if self.hangs_alike {
            waits.hung_programs.lock().insert(self.name);
        }
        let reason = format!("it did not end in {limit:?}. {LIMIT_VARIABLE} sets that limit");
        Err(io::Error::new(io::ErrorKind::TimedOut, reason))
    }

    /// Like [`Program::run`], for code that is not async.
    ///
    /// Such a caller cannot be dropped, so this ends by itself when the run is interrupted.
    pub fn run_blocking(self) -> io::Result<Output> {
        let interrupt = self.workspace.interrupt().clone();
        interrupt.block_on(self.run())?
    }

    /// The prepared command, for a caller that talks to the program while it runs.
    pub fn into_command(self) -> Command {
        self.command
    }

    fn limit(&self) -> io::Result<Duration> {
        let Some(text) = self.workspace.environment.get(LIMIT_VARIABLE) else {
            return Ok(self.time_limit);
        };
        duration::parse_limit(text, LONGEST_LIMIT).ok_or_else(|| {
            let reason = format!("{LIMIT_VARIABLE} must be a duration such as 10m, up to 24h");
            io::Error::new(io::ErrorKind::InvalidInput, reason)
        })
    }

    async fn output(&mut self) -> io::Result<Output> {
        let stream = if self.is_interactive {
            Stdio::inherit
        } else {
            Stdio::piped
        };
        let mut child = self
            .command
            .stdin(stream())
            .stdout(Stdio::piped())
            .stderr(stream())
            .spawn()?;
        let stdin = child.stdin.take();
        let feed = async {
            if let Some(mut stdin) = stdin {
                // If the program stops reading, its exit status says why.
                stdin.write_all(&self.input).await.ok();
            }
        };
        let ((), output) = tokio::join!(feed, child.wait_with_output());
        output
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::Environment;

    fn shell(script: &str, root: &Path) -> Program {
        let environment = Environment::from_iter([("PATH", "/usr/bin:/bin"), ("GREETING", "hi")]);
        Program::new("sh", &Workspace::new(root, environment)).arguments(["-c", script])
    }

    #[tokio::test]
    async fn it_sees_the_workspace_and_not_the_process() {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("here"), "file ").unwrap();
        let script = "cat here -; echo \"$GREETING ${CARGO_MANIFEST_DIR-unset}\"";
        let output = shell(script, root.path()).input("input ").run_blocking();
        assert_eq!(output.unwrap().stdout, b"file input hi unset\n");
    }

    #[tokio::test]
    async fn a_program_that_hangs_is_given_up() {
        let hanging = shell("exec sleep 600", Path::new("/")).time_limit(Duration::from_millis(20));
        let error = hanging.run().await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    }
}

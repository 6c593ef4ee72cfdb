//! A command that is still running.

use std::io::{self, BufRead, BufReader, Lines, PipeReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use groundplan_lab::Run;

use crate::harness::Project;

pub struct Running {
    child: Child,
    /// Both streams; `None` once the pipe is closed.
    lines: Option<Lines<BufReader<PipeReader>>>,
    output: String,
}

impl Running {
    pub fn start(project: &Project, arguments: &[&str]) -> Self {
        let (reader, writer) = io::pipe().unwrap();
        let mut command = project.command(arguments);
        let child = command
            .stdin(Stdio::null())
            .stderr(writer.try_clone().unwrap())
            .stdout(writer)
            .spawn()
            .unwrap();
        Self {
            child,
            lines: Some(BufReader::new(reader).lines()),
            output: String::new(),
        }
    }

    /// Reads on to the next line that holds one of `texts`. False if the output ends first.
    pub fn reaches(&mut self, texts: &[&str]) -> bool {
        let Some(lines) = &mut self.lines else {
            return false;
        };
        for line in lines {
            let line = line.unwrap();
            self.output.push_str(&format!("{line}\n"));
            if texts.iter().any(|text| line.contains(text)) {
                return true;
            }
        }
        false
    }

    /// Returns the line that holds `text`.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        assert!(
            self.reaches(&[text]),
            "it never said {text:?}:\n{}",
            self.output
        );
        self.output.lines().last().unwrap().to_owned()
    }

    /// `name` is such as `INT`.
    pub fn signal(&self, name: &str) {
        let arguments = [
            "-c",
            r#"kill -s "$0" "$1""#,
            name,
            &self.child.id().to_string(),
        ];
        Run::of(Command::new("sh").args(arguments)).success();
    }

    pub fn close_pipe(&mut self) {
        self.lines = None;
    }

    pub fn kill(mut self) -> Run {
        self.child.kill().unwrap();
        self.finish()
    }

    pub fn finish(mut self) -> Run {
        self.reaches(&[]);
        let status = self.child.wait().unwrap();
        let code = status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .unwrap();
        Run {
            code,
            stdout: std::mem::take(&mut self.output),
            stderr: String::new(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

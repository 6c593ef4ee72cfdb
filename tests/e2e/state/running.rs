//! A command that is still running, and a connection that can be cut under it.

use std::io::{self, BufRead, BufReader, Lines, PipeReader};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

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
        let child =
            command.stdin(Stdio::null()).stderr(writer.try_clone().unwrap()).stdout(writer).spawn().unwrap();
        Self { child, lines: Some(BufReader::new(reader).lines()), output: String::new() }
    }

    /// Reads on to the next line that holds one of `texts`. False if the output ends first.
    pub fn reaches(&mut self, texts: &[&str]) -> bool {
        self.lines.iter_mut().flatten().map(Result::unwrap).any(|line| {
            self.output.push_str(&format!("{line}\n"));
            texts.iter().any(|text| line.contains(text))
        })
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        assert!(self.reaches(&[text]), "it never said {text:?}:\n{}", self.output);
    }

    /// `name` is such as `INT`.
    pub fn signal(&self, name: &str) {
        let arguments = ["-c", r#"kill -s "$0" "$1""#, name, &self.child.id().to_string()];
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
        let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap();
        Run { code, stdout: std::mem::take(&mut self.output), stderr: String::new() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// Passes TCP on to a server on loopback.
pub struct Relay {
    pub url: String,
    /// `None` while it is cut.
    connections: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Relay {
    pub fn to(server: &str) -> Self {
        let (scheme, address) = server.split_once("://").unwrap();
        let (listener, address) = (TcpListener::bind("127.0.0.1:0").unwrap(), address.to_owned());
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let relay = Self { url, connections: Arc::new(Mutex::new(Some(Vec::new()))) };
        let connections = relay.connections.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                if let Some(open) = connections.lock().unwrap().as_mut() {
                    let far = TcpStream::connect(&address).unwrap();
                    pump(&near, &far);
                    pump(&far, &near);
                    open.push(near);
                }
            }
        });
        relay
    }

    pub fn cut(&self) {
        for connection in self.connections.lock().unwrap().take().into_iter().flatten() {
            connection.shutdown(Shutdown::Both).ok();
        }
    }

    pub fn mend(&self) {
        self.connections.lock().unwrap().get_or_insert_default();
    }
}

fn pump(from: &TcpStream, to: &TcpStream) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || {
        // A reset must be passed on too, or the other side waits for an answer for ever.
        let how = if io::copy(&mut from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both };
        to.shutdown(how)
    });
}

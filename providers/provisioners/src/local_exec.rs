//! `local-exec`: runs a command on this machine.

use std::io;
use std::os::fd::OwnedFd;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use groundplan_core::{Result, Value};
use groundplan_io::program::Program;
use groundplan_sdk::ProvisionRequest;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::process::Command;

use crate::{failed, invalid, text, texts};

/// How long the output is still read after the command has ended. Something that it started in the
/// background may keep the pipe open for good.
const LINGER: Duration = Duration::from_millis(200);
/// A longer line is shown in pieces.
const LONGEST_LINE: u64 = 1 << 20;

pub async fn run(request: ProvisionRequest<'_>) -> Result<()> {
    let arguments = request.arguments;
    let script = text(arguments, "command").ok_or_else(|| invalid("The command is empty."))?;
    let mut words = texts(arguments, "interpreter")?;
    if words.is_empty() {
        words = vec!["/bin/sh", "-c"];
    }
    words.push(script);
    let mut program = Program::new(words[0], request.workspace).arguments(&words[1..]);
    if let Some(directory) = text(arguments, "working_dir") {
        let path = request.workspace.path(directory);
        if !path.is_dir() {
            return Err(
                invalid(format!("The working_dir {directory:?} is not a directory.")).into(),
            );
        }
        program = program.directory(&path);
    }
    let variables = arguments.get("environment").and_then(Value::as_fields);
    for (name, value) in variables.into_iter().flat_map(|it| it.iter()) {
        if let Some(value) = value.as_str() {
            program = program.variable(name, value);
        }
    }
    if arguments.get("quiet").and_then(Value::as_bool) != Some(true) {
        for line in format!("Executing: {}", words.join(" ")).lines() {
            (request.output)(line);
        }
    }
    let detail = match execute(program.into_command(), request.output).await {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => format!("The command ended with {status}."),
        Err(error) => format!("Its interpreter could not be run: {error}."),
    };
    Err(failed(request.kind, detail).into())
}

async fn execute(mut command: Command, output: &(dyn Fn(&str) + Sync)) -> io::Result<ExitStatus> {
    // One pipe for both streams keeps their lines in order.
    let (reader, writer) = io::pipe()?;
    let mut child = command
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    // It holds the writing ends, which would keep the pipe from ever ending.
    drop(command);
    let mut reader = BufReader::new(pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?);
    let mut forward = pin!(async {
        let mut line = Vec::new();
        while (&mut reader)
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut line)
            .await?
            > 0
        {
            output(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']));
            line.clear();
        }
        io::Result::Ok(())
    });
    tokio::select! {
        _ = &mut forward => child.wait().await,
        status = child.wait() => {
            tokio::time::timeout(LINGER, forward).await.ok();
            status
        }
    }
}

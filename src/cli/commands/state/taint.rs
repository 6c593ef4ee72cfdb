//! `taint` and `untaint`: say in the state whether an object must be replaced.

use std::process::ExitCode;

use groundplan_core::{Address, Code, Diagnostic, Result, Target};
use groundplan_engine::stack::Stack;
use groundplan_state::{State, Status};

use super::edit::{Editor, StateEdit};
use crate::cli::locking::LockArgs;
use crate::cli::terminal::Terminal;

#[derive(clap::Args)]
pub struct TaintArgs {
    /// One instance of a resource, or one object of a bundle
    address: Address,
    /// Succeed also if the state has no such object
    #[arg(long)]
    allow_missing: bool,
    #[command(flatten)]
    lock: LockArgs,
    /// Accepted for Terraform's sake
    #[arg(long, hide = true)]
    ignore_remote_version: bool,
}

pub async fn taint(args: &TaintArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    set_status(args, "taint", Status::Tainted, stack, terminal).await
}

pub async fn untaint(args: &TaintArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    set_status(args, "untaint", Status::Ready, stack, terminal).await
}

async fn set_status(
    args: &TaintArgs,
    command: &str,
    status: Status,
    stack: &Stack,
    terminal: &Terminal,
) -> Result<ExitCode> {
    let editor = Editor {
        stack,
        backend: &stack.open_backend().await?,
        terminal,
    };
    let edit = editor.edit(command, &args.lock, async |state| {
        decide(args, status, state)
    });
    match edit.await {
        Err(errors)
            if args.allow_missing && errors.0.iter().all(|it| it.code == Code::NothingMatches) =>
        {
            terminal.report_as_warnings(errors);
        }
        result => result?,
    }
    Ok(ExitCode::SUCCESS)
}

fn decide(args: &TaintArgs, status: Status, state: &State) -> Result<StateEdit> {
    let address = &args.address;
    let Some(record) = state
        .records
        .get(address)
        .filter(|_| address.deposed.is_none())
    else {
        return Err(missing(address, state).into());
    };
    let done = if status == Status::Tainted {
        "has been marked as tainted"
    } else if record.status == Status::Tainted {
        "has been successfully untainted"
    } else {
        let detail = format!("{address} is not tainted, so it cannot be untainted.");
        return Err(Diagnostic::error(
            Code::InvalidUsage,
            "Resource instance is not tainted",
            detail,
        )
        .into());
    };
    Ok(StateEdit {
        entries: state.entries_to_set_status(address, status),
        report: vec![format!("Resource instance {address} {done}.")],
    })
}

fn missing(address: &Address, state: &State) -> Diagnostic {
    let whole = address.to_string().parse::<Target>().ok();
    let mut known = state.records.keys();
    let (code, detail) = match known
        .find(|it| whole.as_ref().is_some_and(|whole| whole.contains(it)))
    {
        Some(part) => (
            Code::InvalidUsage,
            format!("{address} stands for several objects. Name one, such as {part}."),
        ),
        None => (
            Code::NothingMatches,
            format!(
                "The state has no object at {address}. `groundplan state list` shows what is there."
            ),
        ),
    };
    Diagnostic::error(code, "No such resource instance", detail)
}

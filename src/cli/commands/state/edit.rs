//! The subcommands of `state` that write to it, and change nothing else.

use std::io::{self, Read};

use groundplan_core::{Address, Code, Diagnostic, Result, SourceAddress, Target};
use groundplan_engine::stack::{Stack, StackAddress};
use groundplan_state::{Backend, Entry, State};

use super::earlier;
use crate::cli::locking::LockArgs;
use crate::cli::opening::opener;
use crate::cli::terminal::Terminal;

const UNTOUCHED: &str =
    "No infrastructure was changed: run `groundplan plan` to see how it differs from this state.";

/// Make an earlier state the current one. This changes no infrastructure
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan state restore -serial=12")]
pub struct RestoreArgs {
    /// The serial from `state history`
    #[arg(long, value_name = "N")]
    serial: u64,
    #[command(flatten)]
    lock: LockArgs,
}

/// Give a module, resource, instance or object another address
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
                  groundplan state mv -dry-run local_file.motd module.host.local_file.motd")]
pub struct MoveArgs {
    /// The address in state
    source: Target,
    /// The address that it gets
    destination: Target,
    /// Move to the state of this stack, named from this directory, such as ../platform
    #[arg(long, value_name = "NAME")]
    to_stack: Option<String>,
    /// Only say what would move
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    lock: LockArgs,
}

/// Forget objects, which go on existing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan state rm 'digitalocean_droplet.web[2]'")]
pub struct RemoveArgs {
    /// Modules, resources or objects
    #[arg(required = true)]
    addresses: Vec<Target>,
    /// Only say what would be forgotten
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    lock: LockArgs,
}

/// Confirm that a create which was cut short made no object, so that it can be tried again
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan state absent postgresql_role.app")]
pub struct AbsentArgs {
    /// The address that the plan names
    address: Address,
    #[command(flatten)]
    lock: LockArgs,
}

/// Give one plugin's objects to another plugin that continues it, such as a fork
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
                  groundplan state replace-provider hashicorp/postgresql cyrilgdn/postgresql")]
pub struct ReplaceProviderArgs {
    /// The source address in state
    #[arg(value_parser = SourceAddress::parse)]
    from: SourceAddress,
    /// The source address that the objects get
    #[arg(value_parser = SourceAddress::parse)]
    to: SourceAddress,
    #[command(flatten)]
    lock: LockArgs,
}

/// Replace the state with a document from `state pull`
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan state push backup.json")]
pub struct PushArgs {
    /// The document, or - for standard input
    file: String,
    /// Also if it is from another state, or from before the current serial
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    lock: LockArgs,
}

/// What to append to the journal, and the lines to print once that is done.
pub struct StateEdit {
    pub entries: Vec<Entry>,
    pub report: Vec<String>,
}

/// Runs the subcommands that write to one backend's state.
pub struct Editor<'a> {
    pub stack: &'a Stack,
    pub backend: &'a Backend,
    pub terminal: &'a Terminal,
}

fn report_of_moves(moves: &[(Address, Address)]) -> Vec<String> {
    let lines = moves
        .iter()
        .map(|(old, new)| format!("Move \"{old}\" to \"{new}\""));
    lines
        .chain([format!("Successfully moved {} object(s).", moves.len())])
        .collect()
}

impl Editor<'_> {
    pub async fn move_objects(&self, args: &MoveArgs) -> Result<()> {
        if args.dry_run {
            let state = self.backend.read().await?.state;
            let moves = match args.to_stack {
                Some(_) => state.moves_out(&args.source, &args.destination)?,
                None => state.moves(&args.source, &args.destination)?,
            };
            let lines = moves
                .iter()
                .map(|(old, new)| format!("Would move \"{old}\" to \"{new}\""));
            self.print(&Vec::from_iter(lines));
            return Ok(());
        }
        if let Some(name) = &args.to_stack {
            let opener = opener(self.terminal);
            let other =
                StackAddress::resolve(name, self.stack, &opener)?.open(self.stack, &opener)?;
            let addresses = [&args.source, &args.destination];
            let moves = self
                .stack
                .move_to_stack(&other, addresses, args.lock.lock_timeout, self.terminal)
                .await;
            other.wind_down().await;
            let mut report = report_of_moves(&moves?);
            report.push(format!(
                "Move their blocks to {name} before either stack is applied."
            ));
            self.print(&report);
            return Ok(());
        }
        self.edit("state mv", &args.lock, async |state| {
            let moves = state.moves(&args.source, &args.destination)?;
            let entries = state.entries_to_move(&moves);
            Ok(StateEdit {
                entries,
                report: report_of_moves(&moves),
            })
        })
        .await
    }

    pub async fn remove(&self, args: &RemoveArgs) -> Result<()> {
        if args.dry_run {
            let state = self.backend.read().await?.state;
            let addresses = state.matching(&args.addresses)?;
            let lines = addresses.iter().map(|it| format!("Would remove {it}"));
            self.print(&Vec::from_iter(lines));
            return Ok(());
        }
        self.edit("state rm", &args.lock, async |state| {
            let addresses = state.matching(&args.addresses)?;
            let mut report = Vec::new();
            for address in &addresses {
                report.push(format!("Removed {address}"));
            }
            let count = addresses.len();
            report.push(format!(
                "Successfully removed {count} resource instance(s)."
            ));
            let entries = state.entries_to_forget(&addresses);
            Ok(StateEdit { entries, report })
        })
        .await
    }

    pub async fn confirm_absent(&self, args: &AbsentArgs) -> Result<()> {
        let address = &args.address;
        self.edit("state absent", &args.lock, async |state| {
            Ok(StateEdit {
                entries: state.entries_to_abandon_create(address)?,
                report: vec![format!("Recorded that {address} was not created.")],
            })
        })
        .await
    }

    pub async fn replace_provider(&self, args: &ReplaceProviderArgs) -> Result<()> {
        let from = args.from.to_string();
        let to = args.to.to_string();
        self.edit("state replace-provider", &args.lock, async |state| {
            let (addresses, entry) = state.entry_to_replace_plugin(&from, &to)?;
            let mut report = Vec::from_iter(addresses.iter().map(|it| format!("Changed {it}")));
            report.push(format!("{} object(s) now belong to {to}.", addresses.len()));
            let entries = vec![entry];
            Ok(StateEdit { entries, report })
        })
        .await
    }

    pub async fn restore(&self, args: &RestoreArgs) -> Result<()> {
        let serial = args.serial;
        let command = format!("state restore -serial={serial}");
        self.edit(&command, &args.lock, async |state| {
            let earlier = earlier::read(self.backend, Some(serial)).await?;
            let done = format!(
                "Restored serial {serial}. The state before this is serial {}.",
                state.serial
            );
            Ok(self.replacement(state, &earlier, done))
        })
        .await
    }

    pub async fn push(&self, args: &PushArgs) -> Result<()> {
        let pushed = self.read_document(&args.file)?;
        self.edit("state push", &args.lock, async |state| {
            if !args.force && !state.runs.is_empty() {
                check_descent(&pushed, state)?;
            }
            let done = format!("Pushed {} object(s).", pushed.records.len());
            Ok(self.replacement(state, &pushed, done))
        })
        .await
    }

    /// Decides on an edit under the lock, and writes it as one run of `command`.
    pub async fn edit(
        &self,
        command: &str,
        lock: &LockArgs,
        decide: impl AsyncFnOnce(&State) -> Result<StateEdit>,
    ) -> Result<()> {
        let Self {
            stack,
            backend,
            terminal,
        } = *self;
        let locked = stack
            .lock(backend, command, lock.lock_timeout, terminal)
            .await?;
        let result: Result<Vec<String>> = async {
            let edit = decide(locked.state()).await?;
            stack.record_edit(&locked, command, edit.entries).await?;
            Ok(edit.report)
        }
        .await;
        stack.unlock(locked, terminal).await;
        self.print(&result?);
        Ok(())
    }

    /// The edit that turns `current` into `wanted`. It first names the objects that this forgets.
    fn replacement(&self, current: &State, wanted: &State, done: String) -> StateEdit {
        let mut forgotten = Vec::new();
        for address in current.records.keys() {
            if !wanted.records.contains_key(address) {
                forgotten.push(format!("  {address}"));
            }
        }
        if !forgotten.is_empty() {
            self.terminal.print(&format!(
                "That state does not have these objects, so they go on existing unmanaged:\n{}\n",
                self.terminal.plain_lines(&forgotten)
            ));
        }
        StateEdit {
            entries: current.entries_to_become(wanted),
            report: vec![done, UNTOUCHED.to_owned()],
        }
    }

    /// Reads what `state pull` printed, from a file or from standard input.
    fn read_document(&self, file: &str) -> Result<State> {
        let unreadable = |error: io::Error| {
            let detail = format!("{file}: {error}.");
            Diagnostic::error(Code::FileError, "Cannot read the state file", detail)
        };
        if file == "-" {
            let mut bytes = Vec::new();
            io::stdin().read_to_end(&mut bytes).map_err(unreadable)?;
            return State::import("The input", &bytes);
        }
        let bytes = std::fs::read(self.stack.disk().resolve(file)).map_err(unreadable)?;
        State::import(file, &bytes)
    }

    fn print(&self, lines: &[String]) {
        self.terminal.print(&self.terminal.plain_lines(lines));
    }
}

/// Fails unless `pushed` is the same state as `current`, at the same serial or a later one.
fn check_descent(pushed: &State, current: &State) -> Result<()> {
    let reason = if pushed.lineage != current.lineage {
        format!(
            "It is from another state: its lineage is {}, and this one's is {}.",
            pushed.lineage, current.lineage
        )
    } else if pushed.serial < current.serial {
        format!(
            "It has serial {}, and the state has gone on to serial {} since.",
            pushed.serial, current.serial
        )
    } else {
        return Ok(());
    };
    let detail = format!("{reason} Pass -force to overwrite the state anyway.");
    Err(Diagnostic::error(Code::StateAtRisk, "Cannot push this state", detail).into())
}

//! `state`, and its subcommands that only read.

mod earlier;
mod edit;
mod history;
mod object_history;
mod rekey;
mod taint;

use std::process::ExitCode;

use groundplan_core::{Address, Code, Diagnostic, Result, Target};
use groundplan_engine::stack::Stack;
use groundplan_state::{Backend, Record, State};

pub use self::edit::{Editor, StateEdit};
pub use self::taint::{TaintArgs, taint, untaint};
use crate::cli::secrets::{SensitiveArgs, attributes};
use crate::cli::terminal::Terminal;

/// Look at the state and its history, or edit it. None of this changes infrastructure
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:\n  \
                  groundplan state list\n  \
                  groundplan state show -serial=12 local_file.motd")]
pub enum StateCommand {
    /// List the objects
    #[command(after_help = "Example:\n  groundplan state list module.network")]
    List(SelectionArgs),
    /// Show the objects' recorded attributes
    #[command(after_help = "Example:\n  groundplan state show -serial=12 local_file.motd")]
    Show {
        #[command(flatten)]
        selection: SelectionArgs,
        #[command(flatten)]
        sensitive: SensitiveArgs,
    },
    History(history::HistoryArgs),
    Restore(edit::RestoreArgs),
    Mv(edit::MoveArgs),
    Rm(edit::RemoveArgs),
    Absent(edit::AbsentArgs),
    ReplaceProvider(edit::ReplaceProviderArgs),
    /// Print the state as one JSON document, decrypted
    #[command(after_help = "Example:\n  groundplan state pull > backup.json")]
    Pull(SerialArgs),
    Push(edit::PushArgs),
    /// Print a new age key, for encrypting a state or sealing the secrets of plugins
    #[command(after_help = "Example:\n  groundplan state keygen > key.txt")]
    Keygen,
    Rekey(rekey::RekeyArgs),
}

#[derive(clap::Args)]
pub struct SelectionArgs {
    /// Only these modules, resources or objects
    addresses: Vec<Target>,
    #[command(flatten)]
    serial: SerialArgs,
}

#[derive(clap::Args)]
pub struct SerialArgs {
    /// The state at this serial from `state history`, instead of the current one
    #[arg(long, value_name = "N")]
    serial: Option<u64>,
}

pub async fn run(command: StateCommand, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    let backend = &stack.open_backend().await?;
    let editor = Editor {
        stack,
        backend,
        terminal,
    };
    match command {
        StateCommand::List(selection) => {
            let state = earlier::read(backend, selection.serial.serial).await?;
            let addresses = selection.describe(&state, |address, _| address.to_string())?;
            terminal.print(&terminal.plain_lines(&addresses));
        }
        StateCommand::Show {
            selection,
            sensitive,
        } => {
            let state = earlier::read(backend, selection.serial.serial).await?;
            let secrets = sensitive.find(&state, stack, terminal).await?;
            let objects = selection.describe(&state, |address, record| {
                groundplan_render::object(address, &attributes(record, secrets.as_ref()))
            })?;
            terminal.print(&objects.join("\n"));
        }
        StateCommand::Pull(SerialArgs { serial }) => pull(backend, serial, terminal).await?,
        StateCommand::History(args) => history::run(&args, stack, backend, terminal).await?,
        StateCommand::Restore(args) => editor.restore(&args).await?,
        StateCommand::Mv(args) => editor.move_objects(&args).await?,
        StateCommand::Rm(args) => editor.remove(&args).await?,
        StateCommand::Absent(args) => editor.confirm_absent(&args).await?,
        StateCommand::ReplaceProvider(args) => editor.replace_provider(&args).await?,
        StateCommand::Push(args) => editor.push(&args).await?,
        StateCommand::Rekey(args) => rekey::run(&args, &editor).await?,
        StateCommand::Keygen => terminal.raw(groundplan_state::new_age_key().as_bytes()),
    }
    Ok(ExitCode::SUCCESS)
}

impl SelectionArgs {
    /// The text that `describe` gives for each selected object.
    fn describe(
        &self,
        state: &State,
        describe: impl Fn(&Address, &Record) -> String,
    ) -> Result<Vec<String>> {
        let selected = state.matching(&self.addresses)?;
        let mut texts = Vec::new();
        for (address, record) in &state.records {
            if self.addresses.is_empty() || selected.contains(address) {
                texts.push(describe(address, record));
            }
        }
        Ok(texts)
    }
}

async fn pull(backend: &Backend, serial: Option<u64>, terminal: &Terminal) -> Result<()> {
    let state = earlier::read(backend, serial).await?;
    if state.created.is_none() {
        let detail = format!("Nothing is stored at {}.", backend.location());
        return Err(Diagnostic::error(Code::NoState, "There is no state yet", detail).into());
    }
    let mut document = state.export()?;
    document.push(b'\n');
    terminal.raw(&document);
    Ok(())
}

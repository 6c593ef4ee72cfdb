//! The flags that have a command work on every stack below the directory.

use groundplan_core::Result;
use groundplan_engine::stack::{Stack, Stacks};

use super::opening::opener;
use super::terminal::Terminal;

#[derive(clap::Args)]
pub struct ScopeArgs {
    /// Work on every stack at and below this directory
    #[arg(long)]
    all: bool,
    /// Like -all, but only on those that differ from this Git revision, and those that read them
    #[arg(long, value_name = "REF")]
    changed: Option<String>,
}

impl ScopeArgs {
    pub fn is_several(&self) -> bool {
        self.all || self.changed.is_some()
    }

    pub async fn find(&self, base: &Stack, terminal: &Terminal) -> Result<Stacks> {
        let stacks = base
            .find_stacks(self.changed.as_deref(), &opener(terminal))
            .await?;
        terminal.report(&stacks.warnings);
        Ok(stacks)
    }
}

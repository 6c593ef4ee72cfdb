//! The stacks below a directory, which are planned, reviewed and applied as one.
//!
//! - `address` says how to open one stack, and `discovery` finds them all.
//! - `survey` works out what each one reads. That gives their `order`, and which have `changed`.
//! - `planning` hands each plan to the stacks that come after it, and `claims` compares them all.
//! - `applying` checks every plan under its lock before it applies any.
//! - `saved` is the one file that holds them.

mod address;
mod applying;
mod changed;
mod claims;
mod discovery;
mod order;
mod planning;
mod saved;
mod survey;

use std::collections::BTreeSet;
use std::path::PathBuf;

use groundplan_core::{Code, Diagnostic, Diagnostics};

pub use self::address::{Opener, StackAddress};
pub use self::applying::Operators;
pub use self::planning::PlannedStacks;
pub use self::saved::SavedStacks;
use super::Stack;

/// Stacks in an order in which they can be applied.
pub struct Stacks {
    pub members: Vec<Member>,
    pub warnings: Vec<Diagnostic>,
}

/// One stack among several.
pub struct Member {
    pub name: String,
    pub address: StackAddress,
    pub stack: Stack,
    /// The names of the stacks whose outputs it reads.
    pub reads: Vec<String>,
    /// The names of the stacks that have to be applied and healthy before it starts.
    pub follows: Vec<String>,
    /// False if `-changed` leaves it out.
    pub is_selected: bool,
    /// See [`groundplan_state::BackendOptions::place`].
    place: String,
    /// The files that it reads, with absolute paths.
    files: BTreeSet<PathBuf>,
}

/// What came of some work on one stack.
pub type StackResult<T> = (String, Result<T, Diagnostics>);

impl Stacks {
    pub fn selected(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.is_selected)
    }

    /// See [`Stack::wind_down`].
    pub async fn wind_down(&self) {
        for member in &self.members {
            member.stack.wind_down().await;
        }
    }

    fn named(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }
}

/// Says which stack the diagnostics are about.
pub fn about_stack(name: &str, diagnostics: Diagnostics) -> Diagnostics {
    diagnostics.map(|diagnostic| Diagnostic {
        summary: format!("{name}: {}", diagnostic.summary),
        ..diagnostic
    })
}

fn invalid(summary: &str, detail: String) -> Diagnostics {
    Diagnostic::error(Code::InvalidStack, summary, detail).into()
}

fn blocked(detail: String) -> Diagnostics {
    Diagnostic::error(Code::StackBlocked, "Left out", detail).into()
}

//! Who holds a lock, and what a caller says when it asks for one.

use std::fmt;
use std::time::Duration;

use groundplan_core::Result;
use groundplan_io::{Environment, Workspace};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ids::{LockId, random_uuid};

/// A lock's holder, as it describes itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockInfo {
    pub id: LockId,
    /// Such as `apply`.
    pub operation: String,
    pub who: String,
    pub process: u32,
    pub since: Timestamp,
}

impl LockInfo {
    /// This process, with a new id.
    pub(crate) fn new(operation: &str, workspace: &Workspace) -> Result<Self> {
        Ok(Self {
            id: LockId::new(random_uuid()?),
            operation: operation.to_owned(),
            who: who(&workspace.environment),
            process: std::process::id(),
            since: workspace.clock.now(),
        })
    }
}

impl fmt::Display for LockInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            id,
            operation,
            who,
            process,
            since,
        } = self;
        f.write_str(who)?;
        // A server that keeps the lock may not tell the process.
        if *process != 0 {
            write!(f, " (process {process})")?;
        }
        write!(f, " for {operation} since {since:.0}, with lock ID {id}")
    }
}

/// What a lock is wanted for, and how long to wait for it.
#[derive(Clone, Copy)]
pub struct LockRequest<'a> {
    pub operation: &'a str,
    /// How long to wait for a holder that is alive. A dead holder's lease is always waited out.
    pub timeout: Duration,
    /// Called once for each holder that is waited for.
    pub on_wait: &'a (dyn Fn(&LockInfo) + Sync),
}

impl<'a> LockRequest<'a> {
    /// A request that does not wait.
    pub fn new(operation: &'a str) -> Self {
        Self {
            operation,
            timeout: Duration::ZERO,
            on_wait: &|_| {},
        }
    }
}

/// `user@host`. In CI, where every job has the same account, the user is whoever started the job.
pub fn who(environment: &Environment) -> String {
    let names = ["GITHUB_ACTOR", "GITLAB_USER_LOGIN", "USER", "LOGNAME"];
    let user = names.iter().find_map(|name| environment.get(name));
    let host = gethostname::gethostname();
    format!("{}@{}", user.unwrap_or("unknown"), host.to_string_lossy())
}

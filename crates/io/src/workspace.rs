//! What a run takes from its surroundings, as a value.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use groundplan_core::{Redactor, Value};
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::interrupt::Interrupt;
use crate::waits::Waits;

/// The directory, environment, clock, redactor and waits of one run. It is cheap to clone.
///
/// Libraries take these from here and never from the process, so one process can work in several
/// directories at once. This is not one of the named states of `groundplan workspace`.
#[derive(Clone)]
pub struct Workspace {
    /// The root module's directory, as an absolute path without links or `..`. Relative paths
    /// start here.
    pub root: Arc<Path>,
    /// The directory that the user started in, before any `-chdir`. It is `path.cwd`.
    pub started_in: Arc<Path>,
    pub environment: Environment,
    pub clock: Clock,
    pub redactor: Redactor,
    pub waits: Waits,
    pub planned_outputs: PlannedOutputs,
}

impl Workspace {
    /// A workspace in `root`, which is absolute, with the system's clock and no known secrets.
    pub fn new(root: impl AsRef<Path>, environment: Environment) -> Self {
        let root: Arc<Path> = root.as_ref().into();
        Self {
            started_in: root.clone(),
            root,
            environment,
            clock: Clock::system(),
            redactor: Redactor::default(),
            waits: Waits::default(),
            planned_outputs: PlannedOutputs::default(),
        }
    }

    /// The workspace of this process: its working directory and its environment.
    #[expect(
        clippy::disallowed_methods,
        reason = "the one place that asks the process"
    )]
    pub fn of_process() -> io::Result<Self> {
        let environment = std::env::vars_os().collect();
        Ok(Self::new(std::env::current_dir()?, environment))
    }

    /// Asks this run to stop. Before the first change that cancels it. After that, the changes
    /// under way are finished.
    pub fn interrupt(&self) -> &Interrupt {
        &self.waits.interrupt
    }

    /// Where a path that the user wrote leads. Messages should quote it as it was written.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    /// Where local state and this directory's settings are kept, as the user wrote it.
    pub fn data_directory(&self) -> &Path {
        Path::new(self.environment.get("TF_DATA_DIR").unwrap_or(".groundplan"))
    }

    /// The user's own cache, unless there is no home directory.
    pub fn cache_directory(&self) -> Option<PathBuf> {
        let cache_home = match self.environment.get("XDG_CACHE_HOME") {
            Some(directory) => PathBuf::from(directory),
            None => self.environment.home()?.join(".cache"),
        };
        Some(self.path(cache_home.join("groundplan")))
    }

    /// Like [`Workspace::path`], where a leading `~/` stands for the home directory.
    pub fn path_with_home(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/").zip(self.environment.home()) {
            Some((rest, home)) => self.path(home.join(rest)),
            None => self.path(path),
        }
    }
}

/// While several stacks are planned, the outputs that the earlier ones are to have. Clones share them.
#[derive(Clone, Default)]
pub struct PlannedOutputs(Arc<Mutex<BTreeMap<String, Value>>>);

impl PlannedOutputs {
    /// Each is an object of outputs, by the place of its state.
    pub fn set(&self, outputs: BTreeMap<String, Value>) {
        *self.0.lock() = outputs;
    }

    pub fn of(&self, place: &str) -> Option<Value> {
        self.0.lock().get(place).cloned()
    }
}

/// Environment variables. It is cheap to clone.
#[derive(Clone, Default)]
pub struct Environment(Arc<BTreeMap<OsString, OsString>>);

impl Environment {
    /// A variable's text. An empty one counts as unset, because CI systems pass a missing secret
    /// that way.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_os(name)?.to_str().filter(|text| !text.is_empty())
    }

    /// A variable exactly as it is set, even if it is empty or is not UTF-8.
    pub fn get_os(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// The same variables, with one set.
    #[must_use]
    pub fn with(&self, name: &str, value: impl Into<OsString>) -> Self {
        let mut variables = BTreeMap::clone(&self.0);
        variables.insert(name.into(), value.into());
        Self(Arc::new(variables))
    }

    /// The directory in `HOME`.
    pub fn home(&self) -> Option<&Path> {
        let home = self.get_os("HOME").filter(|home| !home.is_empty());
        home.map(Path::new)
    }

    /// The variables that are UTF-8, empty ones included, sorted by name.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.iter()
            .filter_map(|(name, value)| name.to_str().zip(value.to_str()))
    }

    /// Every variable, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }
}

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(variables: I) -> Self {
        let variables = variables.into_iter();
        let variables = variables.map(|(name, value)| (name.into(), value.into()));
        Self(Arc::new(variables.collect()))
    }
}

/// Tells the date and time for whatever is recorded or decided by it.
///
/// Waits and time limits do not use it: they go by the system's monotonic time.
#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> Timestamp + Send + Sync>);

impl Clock {
    #[expect(
        clippy::disallowed_methods,
        reason = "the one place that asks the system"
    )]
    pub fn system() -> Self {
        Self(Arc::new(Timestamp::now))
    }

    /// A clock that stands still.
    pub fn fixed(time: Timestamp) -> Self {
        Self(Arc::new(move || time))
    }

    pub fn now(&self) -> Timestamp {
        (self.0)()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_start_at_the_root_unless_they_say_otherwise() {
        let environment = Environment::from_iter([("HOME", "/home/ops")]);
        let workspace = Workspace::new("/srv/infra", environment);
        for (written, meant) in [
            ("keys/id", "/srv/infra/keys/id"),
            ("/etc/id", "/etc/id"),
            ("~/id", "/home/ops/id"),
        ] {
            assert_eq!(workspace.path_with_home(written), Path::new(meant));
        }
    }

    #[test]
    fn an_empty_variable_is_unset_but_is_still_passed_on() {
        let environment = Environment::from_iter([("TOKEN", "")]);
        assert_eq!(environment.get("TOKEN"), None);
        assert_eq!(Vec::from_iter(environment.texts()), [("TOKEN", "")]);
    }
}

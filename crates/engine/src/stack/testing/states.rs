//! The states of one test file. They are on disk, so that a test that is killed leaves no orphan.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use groundplan_config::testing::Run;
use groundplan_core::{Code, Diagnostic, Digest, Result, Value};
use groundplan_io::Workspace;
use groundplan_state::{Backend, BackendOptions, new_age_key};

use crate::stack::Stack;

const FOLDER: &str = ".groundplan/tests";
const KEY_FILE: &str = "key";
const LAST_RUN_FILE: &str = "run";

/// The folder of one test file's states, which no other process uses meanwhile.
pub(super) struct TestStates {
    /// It has a key of its own for the secrets of plugins, so that a test needs none from the user.
    pub stack: Stack,
    folder: PathBuf,
    _lock: File,
}

impl TestStates {
    pub fn open(stack: &Stack, test_file: &str) -> Result<Self> {
        let name = &Digest::of(test_file.as_bytes()).to_string()[..12];
        let folder = stack.workspace.path(FOLDER).join(name);
        fs::create_dir_all(&folder).map_err(unwritable)?;
        let lock = File::create(folder.with_extension("lock")).map_err(unwritable)?;
        if lock.try_lock().is_err() {
            let detail = format!("Another process is running {test_file} in this directory.");
            return Err(
                Diagnostic::error(Code::Locked, "The test is running already", detail).into(),
            );
        }
        let key_file = folder.join(KEY_FILE);
        if !key_file.exists() {
            let mut key = tempfile::NamedTempFile::new_in(&folder).map_err(unwritable)?;
            io::Write::write_all(&mut key, new_age_key().as_bytes()).map_err(unwritable)?;
            key.persist(&key_file).map_err(|it| unwritable(it.error))?;
        }
        let inherited = stack.workspace.environment.iter();
        let inherited = inherited
            .filter(|(name, _)| *name != "GROUNDPLAN_AGE_KEY" && *name != "GROUNDPLAN_PASSPHRASE");
        let variables = inherited.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let own_key = ("GROUNDPLAN_AGE_KEY_FILE".into(), key_file.into());
        let workspace = Workspace {
            environment: variables.chain([own_key]).collect(),
            ..stack.workspace.clone()
        };
        Ok(Self {
            stack: Stack {
                workspace,
                ..stack.clone()
            },
            folder,
            _lock: lock,
        })
    }

    /// The state of the module that `run` runs.
    pub async fn backend(&self, run: &Run) -> Result<Backend> {
        let path = self.folder.join(run.state_key()).join("state");
        Backend::open(BackendOptions {
            config: Value::object([("path", path.to_string_lossy().as_ref().into())]),
            ..BackendOptions::new(&self.stack.workspace)
        })
        .await
    }

    /// Notes which run is about to apply, since its variables are needed to destroy what it makes.
    pub fn note_apply(&self, run: &Run) -> Result<()> {
        let folder = self.folder.join(run.state_key());
        fs::create_dir_all(&folder).map_err(unwritable)?;
        Ok(fs::write(folder.join(LAST_RUN_FILE), &*run.name).map_err(unwritable)?)
    }

    /// The name of the run that last applied to the state of this run's module, if that is left.
    pub fn last_applied(&self, run: &Run) -> Option<String> {
        fs::read_to_string(self.folder.join(run.state_key()).join(LAST_RUN_FILE)).ok()
    }

    /// Drops a state that tracks nothing real.
    pub fn discard(&self, run: &Run) {
        fs::remove_dir_all(self.folder.join(run.state_key())).ok();
    }

    /// Removes the key too, unless a state is left that needs it.
    pub fn close(self) {
        let mut entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        if entries.all(|entry| entry.file_name() == KEY_FILE) {
            fs::remove_dir_all(&self.folder).ok();
        }
    }
}

fn unwritable(error: impl Into<io::Error>) -> Diagnostic {
    let detail = format!("{FOLDER} cannot be written: {}.", error.into());
    Diagnostic::error(Code::FileError, "Cannot keep the test's state", detail)
}

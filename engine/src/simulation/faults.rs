//! Crashes and failures, for the provider and the store alike.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use groundplan_sdk::{Diagnostic, Result};
use groundplan_state::{MemoryStore, Store};
use tokio::sync::Notify;

pub struct Faults {
    dice: Mutex<fastrand::Rng>,
    /// How many points pass before the crash.
    fuse: Mutex<Option<usize>>,
    failure_percent: u8,
    crashed: Notify,
}

impl Faults {
    pub fn new(seed: u64, crash_at: Option<usize>, failure_percent: u8) -> Arc<Self> {
        let (dice, fuse) = (Mutex::new(fastrand::Rng::with_seed(seed)), Mutex::new(crash_at));
        Arc::new(Self { dice, fuse, failure_percent, crashed: Notify::new() })
    }

    pub fn roll(&self, sides: u8) -> u8 {
        self.dice.lock().unwrap().u8(..sides)
    }

    pub fn fails(&self) -> bool {
        self.roll(100) < self.failure_percent
    }

    /// A place where the process may die. After that, nothing gets past any such place.
    pub async fn point(&self) {
        // Lets concurrent changes overtake one another.
        for _ in 0..self.roll(3) {
            tokio::task::yield_now().await;
        }
        let is_dead = self
            .fuse
            .lock()
            .unwrap()
            .as_mut()
            .is_some_and(|left| left.checked_sub(1).map(|it| *left = it).is_none());
        if is_dead {
            self.crashed.notify_one();
            std::future::pending::<()>().await;
        }
    }

    /// What `work` gives, or `None` if the process died in it.
    pub async fn survive<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.crashed.notified() => None,
            result = work => Some(result),
        }
    }
}

pub fn injected() -> Diagnostic {
    Diagnostic::error("Injected failure", "The simulation refused.")
}

pub struct FaultyStore {
    pub files: Arc<MemoryStore>,
    pub faults: Arc<Faults>,
}

#[async_trait]
impl Store for FaultyStore {
    async fn create(&self, name: &str, bytes: &[u8]) -> Result<bool> {
        self.faults.point().await;
        // A failed write ends the run, so it is rarer than the provider's failures. It may have landed.
        let fails = self.faults.fails() && self.faults.roll(4) == 0;
        if fails && self.faults.roll(2) == 0 {
            return Err(injected().into());
        }
        let created = self.files.create(name, bytes).await;
        self.faults.point().await;
        if fails { Err(injected().into()) } else { created }
    }

    async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.files.read(name).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.files.list(folder).await
    }

    async fn delete(&self, names: &[String]) -> Result<()> {
        for name in names {
            self.faults.point().await;
            self.files.delete(std::slice::from_ref(name)).await?;
        }
        Ok(())
    }
}

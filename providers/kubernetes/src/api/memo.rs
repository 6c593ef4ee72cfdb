//! Asking each question once, however many tasks want the answer.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::OnceCell;

pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub async fn get(&self, key: K, compute: impl Future<Output = V>) -> V {
        let cell = lock(&self.0).entry(key).or_default().clone();
        cell.get_or_init(|| compute).await.clone()
    }

    pub fn forget(&self, key: &K) {
        lock(&self.0).remove(key);
    }
}

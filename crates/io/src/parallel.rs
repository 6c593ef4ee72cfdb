//! Spreads the parsing of many objects over a few cores.

use std::collections::BTreeMap;
use std::iter;
use std::sync::LazyLock;

use parking_lot::Mutex;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Each thread holds megabytes of memory, and more threads than this do not make a plan faster.
const MAX_THREADS: usize = 4;
/// Values are walked recursively, so the stack is large. Pages that are never touched cost nothing.
const STACK_BYTES: usize = 32 << 20;
/// For fewer items than this, starting the threads costs more than it saves.
const MIN_ITEMS: usize = 16;
const ITEMS_IN_A_BATCH: usize = 128;

static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let threads =
        std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(STACK_BYTES)
        .build()
        .ok()
});

/// Like [`map`], for items that take time to come by. The work starts while they still do.
pub fn map_as_they_come<T: Send, U: Send>(
    mut items: impl Iterator<Item = T>,
    work: impl Fn(T) -> U + Send + Sync,
) -> Vec<U> {
    let mut next_batch = || Vec::from_iter(items.by_ref().take(ITEMS_IN_A_BATCH));
    let first = next_batch();
    let is_all = first.len() < ITEMS_IN_A_BATCH;
    if is_all {
        return map(first, work);
    }
    let batches = iter::once(first).chain(iter::repeat_with(next_batch));
    let batches = batches.take_while(|batch| !batch.is_empty());
    let Some(pool) = &*POOL else {
        return batches.flatten().map(work).collect();
    };
    let done = Mutex::new(BTreeMap::new());
    pool.in_place_scope(|scope| {
        for (position, batch) in batches.enumerate() {
            let work = &work;
            let done = &done;
            scope.spawn(move |_| {
                let answers = Vec::from_iter(batch.into_iter().map(work));
                done.lock().insert(position, answers);
            });
        }
    });
    done.into_inner().into_values().flatten().collect()
}

/// Calls `work` on each item, and returns the answers in the order of the items.
pub fn map<T: Send, U: Send>(items: Vec<T>, work: impl Fn(T) -> U + Send + Sync) -> Vec<U> {
    if items.len() >= MIN_ITEMS
        && let Some(pool) = &*POOL
    {
        return pool.install(|| items.into_par_iter().map(work).collect());
    }
    items.into_iter().map(work).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_keep_the_order_of_their_items() {
        for count in [0, 1, ITEMS_IN_A_BATCH, 10 * ITEMS_IN_A_BATCH + 1] {
            let expected = Vec::from_iter((0..count).map(|item| item * 2));
            assert_eq!(map((0..count).collect(), |item| item * 2), expected);
            assert_eq!(map_as_they_come(0..count, |item| item * 2), expected);
        }
    }
}

//! Spreads runs over threads.

use std::{
    num::NonZero,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

/// Answers with each item's result in order, so nothing depends on the number of threads. With no
/// number given, there is one for each core.
pub(crate) fn map<T: Sync, R: Send + Sync>(
    items: impl IntoIterator<Item = T>,
    threads: Option<NonZero<usize>>,
    run: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let results: Vec<_> = items.into_iter().map(|item| (item, OnceLock::new())).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        while let Some((item, result)) = results.get(next.fetch_add(1, Ordering::Relaxed)) {
            result.get_or_init(|| run(item));
        }
    };
    let threads = threads.or(thread::available_parallelism().ok()).map_or(1, NonZero::get);
    thread::scope(|scope| (0..threads.min(results.len())).for_each(|_| _ = scope.spawn(work)));
    results.into_iter().filter_map(|(_, result)| result.into_inner()).collect()
}

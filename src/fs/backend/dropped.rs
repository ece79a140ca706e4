//! Files that were dropped with writes under way. Later requests let those finish first, so that
//! writing, dropping and reopening a file works as it does with `std`.

use std::collections::VecDeque;
use std::fs;
use std::sync::{Arc, Mutex, Weak};

use crate::io::write_queue::{WriteQueue, push_pruning};
use crate::sys::PerProcess;

static DROPPED: PerProcess<Mutex<DroppedFiles>> = PerProcess::new();

#[derive(Default)]
struct DroppedFiles {
    count: u64,
    /// In the order of their numbers.
    unwritten: VecDeque<Dropped>,
}

#[derive(Clone)]
struct Dropped {
    number: u64,
    file: Weak<fs::File>,
    queue: Weak<WriteQueue>,
    batch: u64,
}

/// Notes a file whose handle is being dropped before `batch` has been written.
pub(super) fn add(file: &Arc<fs::File>, queue: &Arc<WriteQueue>, batch: u64) {
    let (file, queue) = (Arc::downgrade(file), Arc::downgrade(queue));
    let DroppedFiles { count, unwritten } = &mut *DROPPED.lock();
    *count += 1;
    let dropped = Dropped { number: *count, file, queue, batch };
    push_pruning(unwritten, dropped, |dropped| dropped.file.strong_count() > 0);
}

/// Whether a file that was dropped may have yet to be written.
pub(in crate::fs) fn has_unwritten_dropped_files() -> bool {
    let unwritten = &mut DROPPED.lock().unwritten;
    while unwritten.front().is_some_and(|dropped| dropped.file.strong_count() == 0) {
        unwritten.pop_front();
    }
    !unwritten.is_empty()
}

/// Returns a call that blocks until the files that have been dropped by now are written.
pub(in crate::fs) fn writes_of_dropped_files() -> impl FnOnce() {
    let last = DROPPED.lock().count;
    let oldest = move || DROPPED.lock().unwritten.front().filter(|old| old.number <= last).cloned();
    move || {
        while let Some(Dropped { number, file, queue, batch }) = oldest() {
            // A write to a pipe may be waiting for the very request that would wait for it.
            if file.upgrade().is_some_and(|file| file.metadata().is_ok_and(|data| data.is_file()))
                && let Some(queue) = queue.upgrade()
            {
                queue.drain_through(batch);
            }
            let unwritten = &mut DROPPED.lock().unwritten;
            if unwritten.front().is_some_and(|front| front.number == number) {
                unwritten.pop_front();
            }
        }
    }
}

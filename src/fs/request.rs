//! Running a file system call on the pool.

use std::io;
use std::panic::Location;
use std::sync::{Arc, Mutex, Weak};

use crate::io::write_queue::WriteQueue;
use crate::runtime::current;
use crate::runtime::observe::Site;
use crate::runtime::task::JoinHandle;
use crate::schedule::start_job;
use crate::util::shim::unpoison;

/// Files that were dropped with writes under way. Later requests let those finish first, so that
/// writing, dropping and reopening a file works as it does with `std`.
static DROPPED: Mutex<Vec<Dropped>> = Mutex::new(Vec::new());

#[derive(Clone)]
struct Dropped {
    file: Weak<std::fs::File>,
    outbox: Weak<WriteQueue>,
}

impl Dropped {
    fn finish(&self) {
        // A write to a pipe may be waiting for the very request that would wait for it.
        let is_regular =
            |file: Arc<std::fs::File>| file.metadata().is_ok_and(|data| data.is_file());
        if self.file.upgrade().is_some_and(is_regular)
            && let Some(outbox) = self.outbox.upgrade()
        {
            outbox.drain();
        }
    }
}

fn with_dropped<R>(f: impl FnOnce(&mut Vec<Dropped>) -> R) -> R {
    let mut dropped = unpoison(DROPPED.lock());
    dropped.retain(|dropped| dropped.file.strong_count() > 0);
    f(&mut dropped)
}

pub(super) fn note_dropped(file: &Arc<std::fs::File>, outbox: &Arc<WriteQueue>) {
    let (file, outbox) = (Arc::downgrade(file), Arc::downgrade(outbox));
    with_dropped(|dropped| dropped.push(Dropped { file, outbox }));
}

/// A `mandatory` call is made even if the loop is dropped first.
pub(super) fn start<T: Send + 'static>(
    site: Site,
    mandatory: bool,
    call: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    let earlier = with_dropped(|dropped| dropped.clone());
    current::with(|core| {
        let core = core.ok_or_else(|| io::Error::other(current::no_loop("a file request")))?;
        if core.tasks.is_closing() && !mandatory {
            return Err(io::Error::other("the event loop is being dropped"));
        }
        start_job(core, site, mandatory, move || {
            earlier.iter().for_each(Dropped::finish);
            call()
        })
    })
}

/// Starts `call` at the first poll.
#[track_caller]
pub(super) fn request<T: Send + 'static>(
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> {
    let site = Location::caller();
    async move { start(site, false, call)?.await? }
}

/// Keeps the caller's `paths` until `request` ends, since one may own its file, as a temporary
/// file's guard does.
pub(super) async fn keeping<T>(paths: impl Sized, request: impl Future<Output = T>) -> T {
    let output = request.await;
    drop(paths);
    output
}

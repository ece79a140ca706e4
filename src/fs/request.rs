//! Running a file system call: on the pool, or at once if the cache has the answer.

use std::io;
use std::panic::Location;
use std::path::Path;
use std::sync::atomic::Ordering::Acquire;

use super::backend::{self, Disk, dropped};
use crate::io::write_queue::PendingWrite;
use crate::runtime::current;
use crate::runtime::observe::Site;
use crate::runtime::task::JoinHandle;
use crate::schedule::{finished_job, start_job};
use crate::util::shim;

/// A `mandatory` call is a write, and is made even if the loop is dropped first.
pub(super) fn start<T: Send + 'static>(
    site: Site,
    mandatory: bool,
    call: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    let finish_earlier_writes = dropped::writes_of_dropped_files();
    current::with(|core| {
        let core = core.ok_or_else(|| io::Error::other(current::no_loop("a file request")))?;
        if core.tasks.is_closing() && !mandatory {
            return Err(io::Error::other("the event loop is being dropped"));
        }
        #[cfg(feature = "sim")]
        if core.simulation().is_some() {
            return Ok(crate::sim::disk::start_request(core, site, call));
        }
        let pending = mandatory.then(|| PendingWrite::new(core));
        start_job(core, site, mandatory, move || {
            let _pending = pending;
            finish_earlier_writes();
            call()
        })
    })
}

/// Tries a request on this thread. Its answer arrives in the poll phase, as one from the pool does.
pub(super) fn start_cached<T: Send + 'static>(
    site: Site,
    attempt: impl FnOnce() -> Option<T>,
) -> Option<JoinHandle<T>> {
    current::with(|core| {
        let core = core.filter(|core| !shim::MODEL && !core.tasks.is_closing())?;
        // An exploration or a simulation chooses when each job does its work.
        let needs_job = core.schedule_hook().is_some()
            || core.simulation().is_some()
            // An answer that is waiting holds the loop, and a chain of them would for ever.
            || core.unref.get()
            || core.remote.pending_writes.load(Acquire) > 0
            || dropped::has_unwritten_dropped_files();
        if needs_job { None } else { Some(finished_job(core, site, attempt()?)) }
    })
}

/// At the first poll, tries `attempt` or else starts `call`.
#[track_caller]
pub(super) fn cached_or_request<T: Send + 'static>(
    attempt: impl FnOnce() -> Option<io::Result<T>>,
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> {
    let site = Location::caller();
    async move { start_cached(site, attempt).map_or_else(|| start(site, false, call), Ok)?.await? }
}

/// Starts `call` at the first poll.
#[track_caller]
pub(super) fn request<T: Send + 'static>(
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> {
    let site = Location::caller();
    async move { start(site, false, call)?.await? }
}

/// Starts `call` at the first poll, on the disk of the task that polls. Keeps the caller's `paths`
/// until the end, since one may own its file, as a temporary file's guard does.
#[track_caller]
pub(super) fn on_disk<T: Send + 'static>(
    paths: impl Sized,
    call: impl FnOnce(&dyn Disk) -> io::Result<T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> {
    let site = Location::caller();
    async move {
        let (_kept, disk) = (paths, backend::current());
        start(site, false, move || call(disk))?.await?
    }
}

/// Like [`on_disk`], but tries `attempt` first.
#[track_caller]
pub(super) fn cached_or_on_disk<T: Send + 'static>(
    path: impl AsRef<Path>,
    attempt: impl FnOnce(&dyn Disk, &Path) -> Option<io::Result<T>>,
    call: impl FnOnce(&dyn Disk, &Path) -> io::Result<T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> {
    let (owned, site) = (path.as_ref().to_owned(), Location::caller());
    async move {
        let (_kept, disk) = (path, backend::current());
        let job = match start_cached(site, || attempt(disk, &owned)) {
            Some(job) => job,
            None => start(site, false, move || call(disk, &owned))?,
        };
        job.await?
    }
}

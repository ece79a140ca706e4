//! Running a file system call on the pool.

use std::io;
use std::panic::Location;

use super::backend::{self, Disk, os};
use crate::runtime::current;
use crate::runtime::observe::Site;
use crate::runtime::task::JoinHandle;
use crate::schedule::start_job;

/// A `mandatory` call is made even if the loop is dropped first.
pub(super) fn start<T: Send + 'static>(
    site: Site,
    mandatory: bool,
    call: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    let finish_earlier_writes = os::writes_of_dropped_files();
    current::with(|core| {
        let core = core.ok_or_else(|| io::Error::other(current::no_loop("a file request")))?;
        if core.tasks.is_closing() && !mandatory {
            return Err(io::Error::other("the event loop is being dropped"));
        }
        #[cfg(feature = "sim")]
        if core.simulation().is_some() {
            return Ok(crate::sim::disk::start_request(core, site, call));
        }
        start_job(core, site, mandatory, move || {
            finish_earlier_writes();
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

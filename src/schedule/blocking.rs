use std::io;
use std::panic::Location;

use crate::runtime::observe::{Cause, Site};
use crate::runtime::pool::Job;
use crate::runtime::remote::Message;
use crate::runtime::task::{JoinHandle, Promise, contain};
use crate::runtime::{Core, Wait, current};
use crate::util::shim;

/// Runs `work` on the loop's thread pool. Whoever awaits the handle resumes in the poll phase.
///
/// The job holds the loop until it ends, awaited or not, unless it is started inside
/// [`unref`](crate::unref).
///
/// ```
/// phaseloop::run(async {
///     let sum = phaseloop::spawn_blocking(|| (1..=100).sum::<u32>());
///     assert_eq!(sum.await.unwrap(), 5050);
/// });
/// ```
///
/// # Panics
/// Outside a loop, or if the pool has no thread and the system refuses to start one.
#[track_caller]
pub fn spawn_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    let site = Location::caller();
    current::expect("`spawn_blocking`", |core| submit(core, site, false, work))
        .expect("phaseloop could not start a thread for a blocking job")
}

/// Starts a job that does I/O. A `mandatory` one runs even if the loop is dropped first, or is
/// being dropped.
#[cfg(any(feature = "fs", feature = "net", all(unix, feature = "stdio")))]
pub(crate) fn start_job<T: Send + 'static>(
    core: &Core,
    site: Site,
    mandatory: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    shim::allow_real_io()?;
    submit(core, site, mandatory, work)
}

/// A job whose work has been done on the loop's thread. The handle completes as any job's does.
#[cfg(feature = "fs")]
pub(crate) fn finished_job<T: Send + 'static>(core: &Core, site: Site, output: T) -> JoinHandle<T> {
    let (run, handle) = prepare(core, site, || output);
    run();
    handle
}

fn submit<T: Send + 'static>(
    core: &Core,
    site: Site,
    mandatory: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    if core.tasks.is_closing() && !mandatory {
        return Ok(core.tasks.refuse(work, site));
    }
    let (run, handle) = prepare(core, site, work);
    let mut job = Job { site, mandatory, run: Box::new(run) };
    if let Some(simulation) = core.simulation() {
        job = simulation.wrap_job(job);
    }
    if let Some(hook) = core.schedule_hook() {
        job = hook.wrap_job(core, job);
    }
    core.pool().submit(job)?;
    Ok(handle)
}

/// Returns a call that does `work` and posts the result to the loop, and the result's handle.
fn prepare<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
    core: &Core,
    site: Site,
    work: F,
) -> (impl FnOnce() + Send + use<T, F>, JoinHandle<T>) {
    let (promise, handle) = Promise::new(site);
    let hold = Wait::guard(core, Cause::Job, site, !core.unref.get());
    let remote = core.remote.clone();
    let run = move || {
        let result = if promise.is_aborted() {
            contain(|| drop(work));
            None
        } else {
            Some(shim::catch_for_loop(work))
        };
        // The handle completes on the loop, so that it does so only in the poll phase.
        remote.post(Message::Deliver(Box::new(move || {
            drop(hold);
            if let Some(result) = result {
                promise.fulfil(result);
            }
        })));
    };
    (run, handle)
}

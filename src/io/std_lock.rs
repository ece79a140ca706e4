//! Writing under std's locks on stdout and stderr, without depending on getting them.
//!
//! The lock keeps our bytes out of the middle of a `println!`, and lets what `print!` has buffered
//! go first. But a program may hold it while it waits for our write, and std cannot try a lock. So
//! a helper thread takes the lock and writes. If the lock does not come, the caller writes without.

use std::io::{self, Write};
use std::mem;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::write_queue::Batch;
use crate::sys::PerProcess;
use crate::sys::output::{Output, patiently};
use crate::util::shim::unpoison;

/// How long a lock may take before the program is taken to be keeping it.
const PATIENCE: Duration = Duration::from_millis(250);
const IDLE_LIFETIME: Duration = Duration::from_millis(100);

/// For stdout and stderr, whether a helper that was given up on is still waiting for the lock.
static IS_KEPT: PerProcess<[AtomicBool; 2]> = PerProcess::new();
/// The helpers that have nothing to do: at most one for each of the two queues.
static IDLE_HELPERS: PerProcess<Mutex<Vec<Arc<Helper>>>> = PerProcess::new();

/// Where a caller and its helper thread meet.
#[derive(Default)]
struct Helper {
    handover: Mutex<Handover>,
    changed: Condvar,
}

#[derive(Default)]
struct Handover {
    /// Empty once the caller has taken it back.
    batch: Batch,
    /// Present until the helper is done with the batch.
    output: Option<Arc<Output>>,
    /// Which lock the helper is waiting for, and since when.
    waiting: Option<(usize, Instant)>,
    has_thread: bool,
}

/// Writes a batch whose sinks are stdout and stderr.
pub(super) fn write_batch(batch: &mut Batch, output: &Arc<Output>) {
    let helper = IDLE_HELPERS.lock().pop().unwrap_or_default();
    if helper.write(batch, output) {
        IDLE_HELPERS.lock().push(helper);
    } else {
        batch.write_rest(output);
    }
}

impl Helper {
    fn handover(&self) -> MutexGuard<'_, Handover> {
        unpoison(self.handover.lock())
    }

    /// Returns false if a lock does not come, or no thread can be started.
    fn write(self: &Arc<Self>, batch: &mut Batch, output: &Arc<Output>) -> bool {
        let mut handover = self.handover();
        if !handover.has_thread {
            let own = self.clone();
            if crate::util::spawn_thread("phaseloop-stdio", None, Box::new(move || own.serve()))
                .is_err()
            {
                return false;
            }
            handover.has_thread = true;
        }
        mem::swap(&mut handover.batch, batch);
        handover.output = Some(output.clone());
        drop(handover);
        self.changed.notify_one();

        let mut handover = self.handover();
        while handover.output.is_some() {
            if let Some((stream, since)) = handover.waiting
                && since.elapsed() > PATIENCE
            {
                IS_KEPT.get()[stream].store(true, Relaxed);
                break;
            }
            handover = unpoison(self.changed.wait_timeout(handover, PATIENCE / 2)).0;
        }
        mem::swap(&mut handover.batch, batch);
        handover.output.is_none()
    }

    /// The helper thread's whole life.
    fn serve(&self) {
        loop {
            let is_idle = |handover: &mut Handover| handover.output.is_none();
            let waited = self.changed.wait_timeout_while(self.handover(), IDLE_LIFETIME, is_idle);
            let mut handover = unpoison(waited).0;
            let Some(output) = handover.output.clone() else { return handover.has_thread = false };
            write_under_locks(&self.handover, handover, &output).output = None;
            self.changed.notify_one();
        }
    }
}

/// Holds one lock at a time, since the program may take the two in either order.
fn write_under_locks<'a>(
    shared: &'a Mutex<Handover>,
    mut handover: MutexGuard<'a, Handover>,
    output: &Output,
) -> MutexGuard<'a, Handover> {
    while let Some(sink) = handover.batch.next_sink().cloned() {
        let stream = usize::from(sink.handle().as_raw_fd() == io::stderr().as_raw_fd());
        let is_kept = &IS_KEPT.get()[stream];
        let mut lock: Option<Box<dyn Write>> = None;
        if !is_kept.load(Relaxed) {
            handover.waiting = Some((stream, Instant::now()));
            drop(handover);
            lock = Some(match stream {
                0 => Box::new(io::stdout().lock()),
                _ => Box::new(io::stderr().lock()),
            });
            handover = unpoison(shared.lock());
            handover.waiting = None;
            is_kept.store(false, Relaxed);
        }
        if let Some(lock) = lock.as_mut().filter(|_| handover.batch.next_sink().is_some()) {
            handover.batch.error = patiently(sink.handle(), || false, || lock.flush()).err();
        }
        handover.batch.write_next(output);
    }
    handover
}

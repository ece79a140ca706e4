//! Writing under std's locks on stdout and stderr, without depending on getting them.
//!
//! The lock keeps our bytes out of the middle of a `println!`, and lets what `print!` has buffered
//! go first. But a program may hold it while it waits for our write, and std cannot try a lock. So
//! a helper thread takes the lock and writes. If the lock does not come, the caller writes without.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender, TrySendError};
use std::sync::{Arc, Mutex};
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
/// The way to a helper that has nothing to do.
static IDLE_HELPER: PerProcess<Mutex<Option<SyncSender<Work>>>> = PerProcess::new();

type Work = Box<dyn FnOnce() + Send>;

struct Handover {
    /// Empty once the caller has taken it back.
    batch: Batch,
    /// Which lock the helper is waiting for, and since when.
    waiting: Option<(usize, Instant)>,
}

/// Writes a batch whose sinks are stdout and stderr.
pub(super) fn write_batch(batch: &mut Batch, output: &Arc<Output>) {
    let shared = Arc::new(Mutex::new(Handover { batch: std::mem::take(batch), waiting: None }));
    let ((alive, ended), theirs) = (mpsc::channel::<()>(), (shared.clone(), output.clone()));
    start_helper(Box::new(move || {
        write_under_locks(&theirs.0, &theirs.1);
        drop(alive);
    }));
    *batch = loop {
        let has_ended = ended.recv_timeout(PATIENCE / 2) != Err(RecvTimeoutError::Timeout);
        let mut handover = unpoison(shared.lock());
        match handover.waiting {
            Some((stream, since)) if since.elapsed() > PATIENCE => {
                IS_KEPT.get()[stream].store(true, Relaxed);
            }
            _ if has_ended => {}
            _ => continue,
        }
        break std::mem::take(&mut handover.batch);
    };
    batch.write_rest(output);
}

/// Holds one lock at a time, since the program may take the two in either order.
fn write_under_locks(shared: &Mutex<Handover>, output: &Output) {
    let mut handover = unpoison(shared.lock());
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
}

/// Drops `work` if no thread can be started.
fn start_helper(mut work: Work) {
    let idle = IDLE_HELPER.lock().take();
    if let Some(helper) = idle {
        // The channel has no buffer, so this succeeds only if the helper is there to take the work.
        let Err(refused) = helper.try_send(work) else { return };
        let (TrySendError::Full(back) | TrySendError::Disconnected(back)) = refused;
        work = back;
    }
    let _ = std::thread::Builder::new().name("phaseloop-stdio".into()).spawn(move || {
        let mut next = Ok(work);
        while let Ok(work) = next {
            work();
            let (sender, receiver) = mpsc::sync_channel(0);
            *IDLE_HELPER.lock() = Some(sender);
            next = receiver.recv_timeout(IDLE_LIFETIME);
        }
    });
}

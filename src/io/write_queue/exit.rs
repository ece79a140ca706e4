//! Finishing accepted writes when the process exits with its loops still alive.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, Weak};

use super::{WriteQueue, push_pruning};
use crate::sys::output::{PATIENCE, print_error, waits_for_this_process};
use crate::sys::{PerProcess, at_exit};
use crate::util::shim::unpoison;
use crate::util::{Defer, spawn_thread};

/// The queues that have been written to.
static IN_USE: PerProcess<Mutex<VecDeque<Weak<WriteQueue>>>> = PerProcess::new();

pub(super) fn finish_at_exit(queue: &Arc<WriteQueue>) {
    at_exit(finish_all);
    push_pruning(&mut IN_USE.lock(), Arc::downgrade(queue), |queue| queue.strong_count() > 0);
}

fn finish_all() {
    let in_use = std::mem::take(&mut *IN_USE.lock());
    for queue in in_use.iter().filter_map(Weak::upgrade) {
        finish(&queue);
        let unreported = queue.state().failure.take_if(|failure| failure.is_unreported());
        drop(unreported);
    }
}

/// Drains on another thread, so that this one can give up.
fn finish(queue: &Arc<WriteQueue>) {
    let Some(last) = queue.state().last_unfinished() else { return };
    let ended = Arc::new((Mutex::new(false), Condvar::new()));
    let (own, end) = (queue.clone(), ended.clone());
    let drain = move || {
        let _end = Defer(|| {
            *unpoison(end.0.lock()) = true;
            end.1.notify_one();
        });
        // Dropped first, as the exit must not go on while this thread may drop the queue.
        let own = own;
        own.drain_through(last);
    };
    if spawn_thread("phaseloop-exit", None, Box::new(drain)).is_err() {
        return queue.drain_through(last);
    }
    let mut progress = queue.output.progress();
    let wait = || ended.1.wait_timeout_while(unpoison(ended.0.lock()), PATIENCE, |ended| !*ended);
    while unpoison(wait()).1.timed_out() {
        let is_stalled = std::mem::replace(&mut progress, queue.output.progress()) == progress;
        let sink = queue.state().sink_in_use.as_ref().and_then(Weak::upgrade);
        if is_stalled && sink.is_some_and(|sink| waits_for_this_process(sink.handle())) {
            return print_error(&format!(
                "phaseloop: a write to {} is left unfinished: it waits for this process to \
                 read, which is exiting\n",
                queue.name
            ));
        }
    }
}

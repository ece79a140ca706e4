//! Finishing accepted writes when the process exits with its loops still alive.

use std::collections::VecDeque;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, Weak};

use super::{WriteQueue, push_pruning};
use crate::sys::output::{PATIENCE, print_error, waits_for_this_process};
use crate::sys::{PerProcess, at_exit};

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
    let ((alive, ended), own) = (mpsc::channel::<()>(), queue.clone());
    let drain = move || {
        own.drain_through(last);
        drop((own, alive));
    };
    if std::thread::Builder::new().name("phaseloop-exit".into()).spawn(drain).is_err() {
        return queue.drain_through(last);
    }
    let mut progress = queue.output.progress();
    while ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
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

//! Writes that are accepted at once, and carried out in order on the pool.
//!
//! Writes gather in a numbered [`Batch`] while the batch before it is written. Each loop that adds
//! to a batch has a mandatory job queued that will write it, so dropping that loop waits for the
//! bytes. Whoever else needs them written, such as a later request, [drains](WriteQueue::drain_through)
//! the queue on its own thread.

mod batch;
mod exit;
mod failure;
mod writer;

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak};
use std::time::Duration;
use std::{io, mem};

#[cfg(feature = "fs")]
pub(crate) use batch::PendingWrite;
pub(crate) use batch::{Batch, Sink};
pub(crate) use failure::Failure;
pub(crate) use writer::Writer;

use crate::runtime::observe::Site;
use crate::runtime::remote::{Message, Remote};
use crate::runtime::{Core, WaitKey};
use crate::schedule::start_job;
use crate::sys::output::Output;
use crate::sys::{Process, overrides};
use crate::util::shim::unpoison;

/// The most that one call accepts, unless a file is told otherwise.
pub(crate) const CALL_LIMIT: usize = 2 << 20;
/// The name of the one queue whose reader may leave early, as `head` does, without failing a program.
pub(crate) const STDOUT: &str = "stdout";
/// A batch of this size takes only the writes that have waited for it.
const FULL: usize = 64 << 10;
/// How long a job waits for the flush that it [expects](State::expects_flush). A timeout that
/// comes before the kernel's next tick costs microseconds to set and cancel.
const FLUSH_PATIENCE: Duration = Duration::from_millis(4);

/// The queue in front of one stream, or of one file and its clones.
pub(crate) struct WriteQueue {
    /// For the report of a failure that no call returned.
    name: &'static str,
    /// A forked copy must leave the queue alone: the bytes are the parent's to write.
    process: Process,
    state: Mutex<State>,
    batch_ended: Condvar,
    flush_came: Condvar,
    output: Arc<Output>,
}

#[derive(Default)]
struct State {
    gathering: Batch,
    /// The last batch that was written, for its memory.
    spare: Batch,
    /// How many batches have been taken for writing. The one that is gathering comes next.
    taken: u64,
    /// How many have been written or lost. One batch is written at a time.
    finished: u64,
    /// The first sink of the batch being written.
    sink_in_use: Option<Weak<dyn Sink>>,
    loops: Vec<LoopState>,
    /// The latest. Once there is one, there always is.
    failure: Option<Failure>,
    is_listed_for_exit: bool,
    /// Whether a shared sink has been flushed after each write of late. Such a flush takes a batch
    /// of its own if the write's has left, so the job gives the flush a moment to catch up.
    expects_flush: bool,
    is_job_awaiting_flush: bool,
}

/// What one loop expects of the queue.
struct LoopState {
    event_loop: Weak<Remote>,
    /// Whether the loop has a job that has yet to take a batch.
    has_job: bool,
    /// The writes that found the batch full, each with its length.
    blocked: VecDeque<(WaitKey, usize)>,
    /// The flushes, each with the batch that it waits for.
    flushes: VecDeque<(WaitKey, u64)>,
}

impl LoopState {
    /// Wakes as many blocked writers as one batch has room for. Returns whether some are left.
    fn admit(&mut self, event_loop: &Remote) -> bool {
        let mut admitted = 0;
        while admitted < FULL
            && let Some((key, length)) = self.blocked.pop_front()
        {
            admitted += length;
            event_loop.post(Message::Fire(key));
        }
        !self.blocked.is_empty()
    }
}

impl State {
    fn for_loop(&mut self, event_loop: &Arc<Remote>) -> &mut LoopState {
        let is_ours = |of_loop: &LoopState| of_loop.event_loop.as_ptr() == Arc::as_ptr(event_loop);
        let index = self.loops.iter().position(is_ours).unwrap_or_else(|| {
            let (event_loop, (blocked, flushes)) = (Arc::downgrade(event_loop), Default::default());
            self.loops.push(LoopState { event_loop, has_job: false, blocked, flushes });
            self.loops.len() - 1
        });
        &mut self.loops[index]
    }

    /// The newest batch that has yet to be written.
    fn last_unfinished(&self) -> Option<u64> {
        let last = self.taken + u64::from(!self.gathering.runs.is_empty());
        (last > self.finished).then_some(last)
    }

    /// Returns the flushes that are done, and forgets the loops that expect nothing more.
    fn finish_batch(&mut self) -> Vec<(Arc<Remote>, WaitKey)> {
        self.finished = self.taken;
        let mut flushed = Vec::new();
        self.loops.retain_mut(|of_loop| {
            let Some(event_loop) = of_loop.event_loop.upgrade() else { return false };
            let done = of_loop.flushes.partition_point(|(_, batch)| *batch <= self.finished);
            flushed.extend(of_loop.flushes.drain(..done).map(|(key, _)| (event_loop.clone(), key)));
            of_loop.has_job || !of_loop.blocked.is_empty() || !of_loop.flushes.is_empty()
        });
        flushed
    }
}

impl WriteQueue {
    pub(crate) fn new(name: &'static str) -> Arc<Self> {
        let (state, batch_ended, flush_came, output) = Default::default();
        Arc::new(Self { name, process: Process::current(), state, batch_ended, flush_came, output })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        unpoison(self.state.lock())
    }

    /// Whether the queue came from the parent process.
    fn is_inherited(&self) -> bool {
        !self.process.is_current()
    }

    #[cfg(feature = "fs")]
    pub(crate) fn has_yet_to_write(&self, batch: u64) -> bool {
        !self.is_inherited() && self.state().finished < batch
    }

    /// Whether every write that any handle has accepted is done.
    #[cfg(all(target_os = "linux", feature = "fs"))]
    pub(crate) fn is_drained(&self) -> bool {
        !self.is_inherited() && self.state().last_unfinished().is_none()
    }

    /// Whether only handles hold the queue, and no job or request.
    #[cfg(all(target_os = "linux", feature = "fs"))]
    pub(crate) fn is_unused(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) == self.output.handles.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Blocks until the writes accepted so far, up to this batch, have been written or have failed.
    pub(crate) fn drain_through(&self, batch: u64) {
        if self.is_inherited() {
            return;
        }
        let state = self.state();
        let batch = batch.min(state.last_unfinished().unwrap_or(0));
        let is_behind = |state: &mut State| state.finished < batch.min(state.taken);
        let state = unpoison(self.batch_ended.wait_while(state, is_behind));
        if state.finished < batch {
            self.write_batch(state);
        }
    }

    /// Makes sure that this loop has a job that will write what is gathering.
    fn schedule(self: &Arc<Self>, mut state: MutexGuard<'_, State>, core: &Core, site: Site) {
        if mem::replace(&mut state.for_loop(&core.remote).has_job, true) {
            return;
        }
        let is_listed = mem::replace(&mut state.is_listed_for_exit, true);
        drop(state);
        if !is_listed {
            exit::finish_at_exit(self);
        }
        let (queue, event_loop) = (self.clone(), core.remote.clone());
        if start_job(core, site, true, move || queue.run_job(&event_loop, site)).is_err() {
            // With no thread to be had, blocking is better than losing the bytes.
            self.run_job(&core.remote, site);
        }
    }

    /// The same for somebody who waits, so that the job must not wait in turn.
    fn hurry(self: &Arc<Self>, state: MutexGuard<'_, State>, core: &Core, site: Site) {
        let is_job_waiting = state.is_job_awaiting_flush;
        self.schedule(state, core, site);
        if is_job_waiting {
            self.flush_came.notify_all();
        }
    }

    fn run_job(self: &Arc<Self>, event_loop: &Arc<Remote>, site: Site) {
        let is_writing = |state: &mut State| state.finished < state.taken;
        let state = self.await_flush(event_loop);
        let mut state = unpoison(self.batch_ended.wait_while(state, is_writing));
        let of_loop = state.for_loop(event_loop);
        of_loop.has_job = false;
        if of_loop.admit(event_loop) {
            // Those who were woken may never write, and the rest must not depend on them.
            let queue = self.clone();
            let go_on = move |core: &Core| queue.schedule(queue.state(), core, site);
            event_loop.post(Message::Call(Box::new(go_on)));
        }
        self.write_batch(state);
    }

    fn await_flush(&self, event_loop: &Arc<Remote>) -> MutexGuard<'_, State> {
        let mut state = self.state();
        let has_room = state.gathering.next_sink().is_some() && !state.gathering.is_full();
        if state.expects_flush && has_room && state.for_loop(event_loop).flushes.is_empty() {
            // A flush that does come says so again.
            (state.expects_flush, state.is_job_awaiting_flush) = (false, true);
            let wait = || unpoison(self.flush_came.wait_timeout(state, FLUSH_PATIENCE)).0;
            state = overrides::suspended(wait);
            state.is_job_awaiting_flush = false;
        }
        state
    }

    /// Wakes nobody under the lock: a thread that is woken may take this one's core, and want it.
    fn end_batch(&self, mut state: MutexGuard<'_, State>) {
        let flushed = state.finish_batch();
        drop(state);
        self.batch_ended.notify_all();
        flushed.into_iter().for_each(|(event_loop, key)| event_loop.post(Message::Fire(key)));
    }

    /// Writes what has gathered. No other batch may be under way.
    fn write_batch(&self, mut state: MutexGuard<'_, State>) {
        let Some(sink) = state.gathering.next_sink().cloned() else { return self.end_batch(state) };
        let spare = mem::take(&mut state.spare);
        let mut batch = mem::replace(&mut state.gathering, spare);
        state.taken += 1;
        state.sink_in_use = Some(Arc::downgrade(&sink));
        drop(state);

        sink.write_batch(&mut batch, &self.output);
        drop(sink);

        let mut guard = self.state();
        let state = &mut *guard;
        if let Some(error) = batch.error.take() {
            // Writing what came after the lost bytes would leave a hole, so that is lost too.
            state.taken += 1;
            let is_excused = self.name == STDOUT && error.kind() == io::ErrorKind::BrokenPipe;
            let batches = state.taken - 1..state.taken + 1;
            let failure = self.fail(&mut state.failure, batch.runs[0].site, error);
            failure.batches = batches;
            if !is_excused {
                let lost = batch.runs.iter().chain(&state.gathering.runs);
                failure.charge(lost.map(|run| &run.event_loop));
            }
            state.gathering.clear();
        }
        batch.clear();
        state.spare = batch;
        self.end_batch(guard);
    }

    /// Records a failure, unless the program has yet to hear of an earlier one.
    fn fail<'a>(
        &self,
        latest: &'a mut Option<Failure>,
        site: Site,
        error: io::Error,
    ) -> &'a mut Failure {
        latest.take_if(|failure| !failure.is_unreported());
        latest.get_or_insert_with(|| Failure::new(self.name, site, error))
    }

    /// Notes that the system has lost bytes which it had taken, as a failed sync says only once.
    #[cfg(feature = "fs")]
    pub(crate) fn note_lost(&self, site: Site, error: &io::Error) {
        if !self.is_inherited() {
            self.fail(&mut self.state().failure, site, failure::copy_of(error));
        }
    }
}

impl Drop for WriteQueue {
    fn drop(&mut self) {
        // The parent reports its own failures.
        if self.is_inherited() {
            mem::forget(mem::take(&mut self.state));
        }
    }
}

/// Adds to a list whose entries may die at any time, at a constant cost on average.
pub(crate) fn push_pruning<T>(list: &mut VecDeque<T>, entry: T, is_live: impl FnMut(&T) -> bool) {
    if list.len() == list.capacity() {
        list.retain(is_live);
        list.reserve(list.len());
    }
    list.push_back(entry);
}

//! The loop's side of a write queue.

use std::io::{self, IoSlice};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use super::{Sink, State, WriteQueue, push_pruning};
use crate::runtime::observe::{Cause, Site};
use crate::runtime::{Core, PhaseQueue, Wait, with_loop};

/// One handle's way into a [`WriteQueue`]. It has the methods that `impl_write!` needs.
pub(crate) struct Writer<S> {
    pub(crate) sink: Arc<S>,
    pub(crate) queue: Arc<WriteQueue>,
    /// Where the handle was made.
    pub(crate) site: Site,
    /// The batch of the last write. Zero before the first, and once its failure has been returned.
    pub(crate) last_batch: AtomicU64,
    /// Whether a flush has to wait for the poll phase.
    unflushed: bool,
    flush: Wait,
    /// For the next poll phase once the budget is spent, or else for room in a batch.
    pause: Wait,
    is_waiting_for_room: bool,
}

impl<S: Sink + 'static> Writer<S> {
    pub(crate) fn new(sink: Arc<S>, queue: Arc<WriteQueue>, site: Site) -> Self {
        queue.output.handles.fetch_add(1, Relaxed);
        let (last_batch, unflushed, flush, pause, is_waiting_for_room) = Default::default();
        Self { sink, queue, site, last_batch, unflushed, flush, pause, is_waiting_for_room }
    }

    /// In a forked process, trades the parent's queue and waits for new ones.
    fn renew_if_inherited(&mut self) {
        if self.queue.is_inherited() {
            let queue = self.sink.new_queue(self.queue.name);
            mem::forget([mem::take(&mut self.flush), mem::take(&mut self.pause)]);
            *self = Self::new(self.sink.clone(), queue, self.site);
        }
    }

    #[cfg(all(unix, feature = "stdio"))]
    pub(crate) fn poll_write_from(
        &mut self,
        cx: &Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_slices(cx, &[IoSlice::new(data)])
    }

    #[cfg(all(unix, feature = "stdio"))]
    pub(crate) fn poll_write_slices(
        &mut self,
        cx: &Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_at_most(cx, data, super::CALL_LIMIT)
    }

    pub(crate) fn poll_write_at_most(
        &mut self,
        cx: &Context<'_>,
        data: &[IoSlice<'_>],
        limit: usize,
    ) -> Poll<io::Result<usize>> {
        self.renew_if_inherited();
        let length = data.iter().fold(0, |sum: usize, slice| sum.saturating_add(slice.len()));
        let length = length.min(limit);
        with_loop(|core| {
            let is_admitted = ready!(self.poll_pause(core, cx));
            let mut state = self.queue.state();
            self.check(&mut state, false)?;
            if length == 0 {
                return Poll::Ready(Ok(0));
            }
            if state.gathering.is_full() && !is_admitted {
                self.is_waiting_for_room = true;
                let _ = self.pause.poll_or_start(core, cx, (Cause::Job, self.site), |key| {
                    let blocked = &mut state.for_loop(&core.remote).blocked;
                    push_pruning(blocked, (key, length), |(key, _)| core.waits.is_live(*key));
                    self.queue.hurry(state, core, self.site);
                });
                return Poll::Pending;
            }
            state.gathering.push((&self.sink, core, self.site), data, length);
            *self.last_batch.get_mut() = state.taken + 1;
            self.queue.schedule(state, core, self.site);
            self.unflushed = true;
            // That flush may have fired for earlier bytes. Whoever awaits it has to start again.
            self.flush.interrupt();
            Poll::Ready(Ok(length))
        })
    }

    /// Gives whether the pause was for room, which is then this writer's.
    fn poll_pause(&mut self, core: &Core, cx: &Context<'_>) -> Poll<bool> {
        if !self.pause.is_of(core) {
            self.is_waiting_for_room = false;
            if core.tasks.spend_io_budget() {
                return Poll::Ready(false);
            }
        }
        let next_poll = |key| core.enqueue(PhaseQueue::Poll, key);
        let paused = self.pause.poll_or_start(core, cx, (Cause::Budget, self.site), next_poll);
        paused.map(|()| self.is_waiting_for_room)
    }

    pub(crate) fn poll_flushed(&mut self, cx: &Context<'_>) -> Poll<io::Result<()>> {
        self.renew_if_inherited();
        let is_shared = self.sink.is_shared();
        if self.unflushed || is_shared {
            ready!(with_loop(|core| {
                let flushed = self.flush.poll_or_start(core, cx, (Cause::Job, self.site), |key| {
                    let mut state = self.queue.state();
                    if is_shared {
                        state.gathering.push((&self.sink, core, self.site), &[], 0);
                        state.expects_flush = true;
                    }
                    let Some(batch) = state.last_unfinished() else {
                        return core.enqueue(PhaseQueue::Poll, key);
                    };
                    let flushes = &mut state.for_loop(&core.remote).flushes;
                    push_pruning(flushes, (key, batch), |(key, _)| core.waits.is_live(*key));
                    if batch > state.taken {
                        self.queue.hurry(state, core, self.site);
                    }
                });
                flushed.map(Ok)
            }))?;
            self.unflushed = false;
        }
        Poll::Ready(self.take_failure(true))
    }

    /// Only dropping closes the sink.
    #[cfg(all(unix, feature = "stdio"))]
    pub(crate) fn poll_closed(&mut self, cx: &Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flushed(cx)
    }

    /// Fails if bytes were lost, and either they were this handle's and it has not been told, or
    /// nobody has been told. With `even_if_told`, it fails if any bytes were ever lost.
    pub(crate) fn take_failure(&self, even_if_told: bool) -> io::Result<()> {
        if self.queue.is_inherited() {
            return Ok(());
        }
        self.check(&mut self.queue.state(), even_if_told)
    }

    fn check(&self, state: &mut State, even_if_told: bool) -> io::Result<()> {
        let Some(failure) = &mut state.failure else { return Ok(()) };
        let is_own = failure.batches.contains(&self.last_batch.load(Relaxed));
        if is_own {
            self.last_batch.store(0, Relaxed);
        }
        if is_own || even_if_told || failure.is_unreported() {
            Err(failure.report())
        } else {
            Ok(())
        }
    }

    #[cfg(feature = "fs")]
    pub(crate) fn has_unreported_failure(&self) -> bool {
        !self.queue.is_inherited()
            && self.queue.state().failure.as_ref().is_some_and(|failure| failure.is_unreported())
    }
}

impl<S> Drop for Writer<S> {
    fn drop(&mut self) {
        self.queue.output.handles.fetch_sub(1, Relaxed);
    }
}

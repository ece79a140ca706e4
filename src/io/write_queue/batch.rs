//! Accepted writes, with their bounds kept.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::WriteQueue;
use crate::runtime::Core;
use crate::runtime::observe::Site;
use crate::runtime::remote::Remote;
use crate::sys::output::{Handle, Output, handle_of};
use crate::util::append_slices;

/// Where the bytes go.
pub(crate) trait Sink: Send + Sync {
    fn handle(&self) -> Handle<'_>;

    /// Whether others write to it too, so that a flush has work even if its handle gave it none.
    fn is_shared(&self) -> bool {
        false
    }

    /// The queue that replaces an inherited one of this name.
    fn new_queue(&self, name: &'static str) -> Arc<WriteQueue> {
        WriteQueue::new(name)
    }

    /// Blocks until `batch`, which starts with this sink, has no [next](Batch::next_sink) one.
    fn write_batch(&self, batch: &mut Batch, output: &Arc<Output>) {
        batch.write_rest(output);
    }
}

impl Sink for std::fs::File {
    fn handle(&self) -> Handle<'_> {
        handle_of(self)
    }
}

/// Counts in a loop's `pending_writes` for as long as it lives.
pub(crate) struct PendingWrite(Arc<Remote>);

impl PendingWrite {
    pub(crate) fn new(core: &Core) -> Self {
        core.remote.pending_writes.fetch_add(1, Relaxed);
        Self(core.remote.clone())
    }
}

impl Drop for PendingWrite {
    fn drop(&mut self) {
        self.0.pending_writes.fetch_sub(1, Release);
    }
}

/// Consecutive writes of one loop to one sink.
pub(super) struct Run {
    /// Held only until the run is written. A flushed file is thus its owner's alone, to close.
    sink: Arc<dyn Sink>,
    pub(super) event_loop: Arc<Remote>,
    /// Where the handle of the first write was made.
    pub(super) site: Site,
    writes: usize,
    /// The standard streams have none: a program that logs all the time does not read its log.
    _pending: Option<PendingWrite>,
}

#[derive(Default)]
pub(crate) struct Batch {
    bytes: Vec<u8>,
    /// How many of the bytes have been written.
    written: usize,
    /// The length of each write that has yet to be made.
    lengths: VecDeque<usize>,
    pub(super) runs: VecDeque<Run>,
    /// Why the first of the runs failed.
    pub(crate) error: Option<io::Error>,
}

impl Batch {
    /// Whether writers should wait for the next batch.
    pub(super) fn is_full(&self) -> bool {
        self.bytes.len() >= super::FULL
    }

    /// Adds the first `length` bytes of `data` as one write. With none, the sink is only visited.
    pub(super) fn push<S: Sink + 'static>(
        &mut self,
        (sink, core, site): (&Arc<S>, &Core, Site),
        data: &[IoSlice<'_>],
        length: usize,
    ) {
        append_slices(&mut self.bytes, data, length);
        let writes = usize::from(length > 0);
        if length > 0 {
            self.lengths.push_back(length);
        }
        match self.runs.back_mut() {
            Some(run)
                if std::ptr::addr_eq(Arc::as_ptr(&run.sink), Arc::as_ptr(sink))
                    && Arc::ptr_eq(&run.event_loop, &core.remote) =>
            {
                run.writes += writes;
            }
            _ => {
                let _pending = (!sink.is_shared()).then(|| PendingWrite::new(core));
                let (sink, event_loop) = (sink.clone(), core.remote.clone());
                self.runs.push_back(Run { sink, event_loop, site, writes, _pending });
            }
        }
    }

    /// The sink of the next run, unless all are written or one has failed.
    pub(crate) fn next_sink(&self) -> Option<&Arc<dyn Sink>> {
        self.runs.front().filter(|_| self.error.is_none()).map(|run| &run.sink)
    }

    /// Writes the next run, and merges its writes as far as the sink allows.
    pub(crate) fn write_next(&mut self, output: &Output) {
        let Some(run) = self.runs.front().filter(|_| self.error.is_none()) else { return };
        let handle = run.sink.handle();
        let kind = output.kind(handle);
        let mut lengths = self.lengths.drain(..run.writes).peekable();
        while let Some(mut length) = lengths.next() {
            while let Some(more) = lengths.next_if(|more| length + more <= kind.merge_limit()) {
                length += more;
            }
            self.error =
                output.write_all(handle, kind, &self.bytes[self.written..][..length]).err();
            if self.error.is_some() {
                return;
            }
            self.written += length;
        }
        self.runs.pop_front();
    }

    pub(crate) fn write_rest(&mut self, output: &Output) {
        while self.next_sink().is_some() {
            self.write_next(output);
        }
    }

    /// Empties the batch, and keeps its memory.
    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.lengths.clear();
        self.runs.clear();
        self.written = 0;
    }
}

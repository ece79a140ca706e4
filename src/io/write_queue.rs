//! Writes that are accepted at once, and carried out in order on the pool.
//!
//! Bytes gather in a batch while the batch before it is written. Each loop that adds to a batch
//! has a mandatory job queued that will write it, so dropping that loop waits for the bytes.

use std::io::{self, IoSlice, Write};
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, Once, Weak};
use std::task::{Context, Poll, ready};

use crate::runtime::observe::{Cause, Site};
use crate::runtime::remote::LoopId;
use crate::runtime::{Core, HasPending, Mailbox, PhaseQueue, Wait, with_loop};
use crate::schedule::start_job;
use crate::util::shim::unpoison;

/// The most that one call accepts, unless a file is told otherwise.
pub(crate) const CALL_LIMIT: usize = 2 << 20;
/// A batch of this size takes no more.
const FULL: usize = 64 << 10;

/// Where the bytes go.
pub(crate) trait Sink: Send + Sync {
    /// Blocks until all of `bytes` is with the system.
    fn send(&self, bytes: &[u8]) -> io::Result<()>;

    /// Whether others write to it too, so that a flush has work even if this writer gave it none.
    fn is_shared(&self) -> bool {
        false
    }
}

impl Sink for std::fs::File {
    fn send(&self, bytes: &[u8]) -> io::Result<()> {
        #[cfg(unix)]
        return send_patiently(self, bytes);
        #[cfg(not(unix))]
        (&*self).write_all(bytes)
    }
}

/// `write_all` and `flush`, for a descriptor that anybody may have made non-blocking.
#[cfg(unix)]
pub(crate) fn send_patiently(
    mut sink: impl Write + std::os::fd::AsFd,
    mut bytes: &[u8],
) -> io::Result<()> {
    use rustix::event::{PollFd, PollFlags, poll};
    loop {
        let step = if bytes.is_empty() { sink.flush().map(|()| 0) } else { sink.write(bytes) };
        match step {
            Ok(_) if bytes.is_empty() => return Ok(()),
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => bytes = &bytes[count..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let _ = poll(&mut [PollFd::new(&sink, PollFlags::OUT)], None);
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

struct Failure {
    error: io::Error,
    /// Where the writer of the first lost byte was made.
    site: Site,
    reported: AtomicBool,
}

impl Failure {
    fn report(&self) -> io::Error {
        self.reported.store(true, Relaxed);
        match self.error.raw_os_error() {
            Some(code) => io::Error::from_raw_os_error(code),
            None => io::Error::new(self.error.kind(), self.error.to_string()),
        }
    }
}

#[derive(Default)]
struct Progress {
    /// How many unfinished batches have bytes of this author's.
    batches: usize,
    failure: Option<Arc<Failure>>,
}

impl HasPending for Progress {
    fn has_pending(&self) -> bool {
        self.batches == 0
    }
}

/// The part of a [`Writer`] that the pool sees.
struct WriterState {
    progress: Mailbox<Progress>,
    has_room: Mailbox<bool>,
    site: Site,
}

#[derive(Default)]
struct State {
    bytes: Vec<u8>,
    /// Set while there is a batch. A flushed file is thus its owner's alone, to close at once.
    sink: Option<Arc<dyn Sink>>,
    authors: Vec<Arc<WriterState>>,
    /// Those who found the batch full.
    crowd: Vec<Weak<WriterState>>,
    /// The loops with a job that has yet to take a batch.
    scheduled: Vec<LoopId>,
    failure: Option<Arc<Failure>>,
}

impl State {
    /// Leaves `bytes` to the caller.
    fn take_batch(&mut self) -> (Option<Arc<dyn Sink>>, Vec<Arc<WriterState>>) {
        for author in self.crowd.drain(..).filter_map(|author| author.upgrade()) {
            author.has_room.update(|has_room| *has_room = true);
        }
        (self.sink.take(), mem::take(&mut self.authors))
    }

    /// A failure goes to those whose bytes it lost, or to anybody once they are all gone.
    fn take_failure(&mut self, author: &WriterState) -> io::Result<()> {
        let own = author.progress.update(|progress| progress.failure.take());
        let is_unclaimed = |failure: &mut Arc<Failure>| {
            Arc::strong_count(failure) == 1 && !failure.reported.load(Relaxed)
        };
        own.or_else(|| self.failure.take_if(is_unclaimed))
            .map_or(Ok(()), |failure| Err(failure.report()))
    }
}

/// Adds to a list whose entries may die at any time, at a constant cost on average.
fn push_weak<T>(list: &mut Vec<Weak<T>>, entry: &Arc<T>) {
    if list.len() == list.capacity() {
        list.retain(|entry| entry.strong_count() > 0);
        list.reserve(list.len());
    }
    list.push(Arc::downgrade(entry));
}

/// Those that have been written to, for the end of the process.
static IN_USE: Mutex<Vec<Weak<WriteQueue>>> = Mutex::new(Vec::new());

/// The queue in front of one file or stream.
pub(crate) struct WriteQueue {
    name: &'static str,
    state: Mutex<State>,
    /// The batch being written. Its lock keeps the batches in order.
    writing: Mutex<Vec<u8>>,
    listed: Once,
}

impl WriteQueue {
    /// `name` is for the report of a failure that nobody took.
    pub(crate) fn new(name: &'static str) -> Arc<Self> {
        let (state, writing) = Default::default();
        Arc::new(Self { name, state, writing, listed: Once::new() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        unpoison(self.state.lock())
    }

    /// Blocks until everything accepted so far has been written, or has failed.
    pub(crate) fn drain(&self) {
        self.drain_for(None);
    }

    fn drain_for(&self, job_of: Option<LoopId>) {
        let mut bytes = unpoison(self.writing.lock());
        let mut state = self.state();
        state.scheduled.retain(|id| Some(*id) != job_of);
        let (Some(sink), mut authors) = state.take_batch() else { return };
        mem::swap(&mut *bytes, &mut state.bytes);
        drop(state);

        let result = sink.send(&bytes);
        drop(sink);
        bytes.clear();

        let mut state = self.state();
        let failure = result.err().map(|error| {
            // Writing what came after the lost bytes would leave a hole.
            authors.extend(state.take_batch().1);
            state.bytes.clear();
            let failure = Failure { error, site: authors[0].site, reported: false.into() };
            state.failure.insert(Arc::new(failure)).clone()
        });
        for author in authors {
            author.progress.update(|progress| {
                progress.batches -= 1;
                progress.failure = progress.failure.take().or_else(|| failure.clone());
            });
        }
        drop((failure, state));
    }

    fn report_unclaimed(&self) {
        let failure = self.state().failure.take();
        if let Some(failure) = failure.filter(|failure| !failure.reported.load(Relaxed)) {
            let (name, Failure { error, site, .. }) = (self.name, &*failure);
            let message =
                format!("phaseloop: a write to {name}, opened at {site}, failed: {error}\n");
            let _ = io::stderr().write_all(message.as_bytes());
        }
    }

    fn list_for_exit(self: &Arc<Self>) {
        static HOOKED: Once = Once::new();
        HOOKED.call_once(|| {
            crate::sys::at_exit(|| {
                let in_use = mem::take(&mut *unpoison(IN_USE.lock()));
                for outbox in in_use.iter().filter_map(Weak::upgrade) {
                    outbox.drain();
                    outbox.report_unclaimed();
                }
            });
        });
        self.listed.call_once(|| push_weak(&mut *unpoison(IN_USE.lock()), self));
    }
}

impl Drop for WriteQueue {
    fn drop(&mut self) {
        self.report_unclaimed();
    }
}

/// One handle's way into an [`WriteQueue`]. It has the methods that `impl_write!` needs.
pub(crate) struct Writer<S> {
    pub(crate) sink: Arc<S>,
    pub(crate) outbox: Arc<WriteQueue>,
    pub(crate) call_limit: usize,
    author: Arc<WriterState>,
    /// Whether a flush has to wait for the poll phase.
    unflushed: bool,
    flush: Wait,
    room: Wait,
}

impl<S: Sink + 'static> Writer<S> {
    pub(crate) fn new(sink: Arc<S>, outbox: Arc<WriteQueue>, site: Site) -> Self {
        let (progress, has_room) = Default::default();
        let author = Arc::new(WriterState { progress, has_room, site });
        let (flush, room) = (Wait::IDLE, Wait::IDLE);
        Self { sink, outbox, call_limit: CALL_LIMIT, author, unflushed: false, flush, room }
    }

    pub(crate) fn poll_write_from(
        &mut self,
        cx: &Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_slices(cx, &[IoSlice::new(data)])
    }

    pub(crate) fn poll_write_slices(
        &mut self,
        cx: &Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        with_loop(|core| {
            let (author, site) = (&self.author, self.author.site);
            if self.room.is_of(core) || !core.tasks.spend_io_budget() {
                let next_poll = |key| core.enqueue(PhaseQueue::Poll, key);
                ready!(self.room.poll_or_start(core, cx, (Cause::Budget, site), next_poll));
            }
            let mut state = self.outbox.state();
            state.take_failure(author)?;
            if state.bytes.len() >= FULL {
                author.has_room.update(|has_room| *has_room = false);
                push_weak(&mut state.crowd, author);
                drop(state);
                // A wait that has only just started is pending.
                return author
                    .has_room
                    .poll(core, &mut self.room, cx, (Cause::Job, site))
                    .map(|()| Ok(0));
            }
            let mut left = self.call_limit;
            for slice in data {
                let count = slice.len().min(left);
                state.bytes.extend_from_slice(&slice[..count]);
                left -= count;
            }
            if left < self.call_limit {
                self.join_batch(core, state);
                self.unflushed = true;
                // It may have fired for earlier bytes. Whoever awaits it has to start again.
                self.flush.interrupt();
            }
            Poll::Ready(Ok(self.call_limit - left))
        })
    }

    /// Makes sure that there is a batch, that we hear of its end, and that this loop writes it.
    fn join_batch(&self, core: &Core, mut state: MutexGuard<'_, State>) {
        state.sink.get_or_insert_with(|| self.sink.clone());
        if !state.authors.last().is_some_and(|last| Arc::ptr_eq(last, &self.author)) {
            state.authors.push(self.author.clone());
            self.author.progress.update(|progress| progress.batches += 1);
        }
        if state.scheduled.contains(&core.id) {
            return;
        }
        state.scheduled.push(core.id);
        drop(state);
        self.outbox.list_for_exit();
        let (outbox, id) = (self.outbox.clone(), Some(core.id));
        if start_job(core, self.author.site, true, move || outbox.drain_for(id)).is_err() {
            // With no thread to be had, blocking is better than losing the bytes.
            self.outbox.drain_for(id);
        }
    }

    pub(crate) fn poll_flushed(&mut self, cx: &Context<'_>) -> Poll<io::Result<()>> {
        if self.unflushed || self.sink.is_shared() {
            ready!(with_loop(|core| {
                if self.sink.is_shared() && !self.flush.is_of(core) {
                    self.join_batch(core, self.outbox.state());
                }
                let reason = (Cause::Job, self.author.site);
                self.author.progress.poll(core, &mut self.flush, cx, reason).map(Ok)
            }))?;
            self.unflushed = false;
        }
        Poll::Ready(self.outbox.state().take_failure(&self.author))
    }

    /// Only dropping closes the sink.
    pub(crate) fn poll_closed(&mut self, cx: &Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flushed(cx)
    }
}

#[cfg(feature = "fs")]
impl<S> Writer<S> {
    pub(crate) fn site(&self) -> Site {
        self.author.site
    }

    /// Whether accepted bytes have yet to be written.
    pub(crate) fn is_busy(&self) -> bool {
        self.author.progress.update(|progress| progress.batches > 0)
    }

    pub(crate) fn take_failure(&self) -> io::Result<()> {
        self.outbox.state().take_failure(&self.author)
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.author.progress.update(|progress| progress.failure.is_some())
    }
}

//! The side of a loop that other threads see: an inbox, and a way to end its sleep.

mod registry;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, mem};

pub(crate) use registry::{LoopId, find};

use crate::runtime::losses::{LossKind, Losses};
use crate::runtime::task::{Freed, TaskKey};
use crate::runtime::{Core, WaitId, WaitKey};
use crate::sys::Poller;
use crate::util::Map;
use crate::util::shim::{self, AtomicBool, Condvar, Mutex, MutexGuard, lock};

/// Something for a loop to do. From another thread, each is a callback of the poll phase.
pub(crate) enum Message {
    Wake(TaskKey),
    /// Run an aborted task, so that it is dropped.
    Promote(TaskKey),
    Free(Freed),
    Fire(WaitKey),
    Release(WaitId),
    /// Runs on the loop, or is dropped if that is gone.
    Call(Box<dyn FnOnce(&Core) + Send>),
    /// Wakes tasks as a source does. It runs even if the loop is gone.
    Deliver(Box<dyn FnOnce() + Send>),
}

impl Message {
    /// Disposes of a message whose loop is gone.
    pub(crate) fn bounce(self) {
        if let Self::Deliver(deliver) = self {
            deliver();
        }
    }
}

enum Status {
    Awake,
    Parked,
    /// The loop, or its host, is waiting for the poller.
    Polling,
}

/// Handles may outlive their loop, so its tasks' memory is kept until they have freed it.
#[derive(Default)]
struct Remains {
    /// Negative if blocks are freed before the loop has counted them.
    unfreed: isize,
    memory: Option<Box<dyn Send>>,
}

struct Inbox {
    messages: Vec<Message>,
    /// The length at which to drop repeated wakes.
    compact_at: usize,
    status: Status,
    /// Set when the loop closes, and for good.
    remains: Option<Remains>,
}

const FIRST_COMPACTION: usize = 4096;

impl Inbox {
    /// Drops repeated wakes. A thread may wake far faster than a busy loop reads, and neither
    /// memory nor the number of polls must grow with that.
    #[inline(never)]
    fn compact(&mut self) {
        let mut seen = Map::default();
        self.messages.retain(
            |message| !matches!(message, Message::Wake(task) if seen.insert(*task, ()).is_some()),
        );
        self.compact_at = FIRST_COMPACTION.max(self.messages.len() * 4);
    }
}

pub(crate) struct Remote {
    pub(crate) id: LoopId,
    /// Mirrors `!messages.is_empty()`, to save a busy loop the lock. A stale `false` only
    /// costs a turn, because going to sleep takes the lock.
    has_mail: AtomicBool,
    inbox: Mutex<Inbox>,
    unparked: Condvar,
    /// Created when first needed, which takes ten microseconds.
    poller: OnceLock<Arc<Poller>>,
    losses: OnceLock<Losses>,
}

impl Remote {
    pub(crate) fn open() -> io::Result<Arc<Self>> {
        registry::register(|id| Self {
            id,
            has_mail: AtomicBool::new(false),
            inbox: Mutex::new(Inbox {
                messages: Vec::new(),
                compact_at: FIRST_COMPACTION,
                status: Status::Awake,
                remains: None,
            }),
            unparked: Condvar::new(),
            poller: OnceLock::new(),
            losses: OnceLock::new(),
        })
    }

    /// The loop's ledger of lost work, which is allocated on first use.
    pub(crate) fn losses(&self) -> &Losses {
        self.losses.get_or_init(Losses::default)
    }

    /// The ledger's lines of one kind. They are complete once the loop has closed.
    pub(crate) fn lost(&self, kind: LossKind) -> Vec<String> {
        self.losses.get().map_or_else(Vec::new, |losses| losses.lines(kind))
    }

    /// Queues a message for the poll phase, from any thread.
    pub(crate) fn post(&self, message: Message) {
        if shim::is_model_unwinding() {
            return mem::forget(message);
        }
        let mut inbox = lock(&self.inbox);
        if inbox.remains.is_some() {
            let freed = matches!(message, Message::Free(_));
            self.count_unfreed(inbox, -isize::from(freed), None);
            return message.bounce();
        }
        if let (Message::Wake(task), Some(Message::Wake(last))) = (&message, inbox.messages.last())
            && task == last
        {
            return;
        }
        inbox.messages.push(message);
        if inbox.messages.len() >= inbox.compact_at {
            inbox.compact();
        }
        self.has_mail.store(true, Relaxed);
        let status = mem::replace(&mut inbox.status, Status::Awake);
        drop(inbox);
        match status {
            Status::Parked => self.unparked.notify_one(),
            Status::Polling => self.ring(),
            Status::Awake => {}
        }
    }

    /// Makes the poller's wait return, and its descriptor readable.
    pub(crate) fn ring(&self) {
        if let Some(poller) = self.poller.get() {
            poller.notify();
        }
    }

    #[inline]
    pub(crate) fn has_mail(&self) -> bool {
        shim::note_busy();
        self.has_mail.load(Relaxed)
    }

    /// Hands over the messages, oldest first. `take` must not run user code.
    pub(crate) fn collect(&self, take: impl FnMut(Message)) {
        self.empty(&mut lock(&self.inbox), take);
    }

    fn empty(&self, inbox: &mut Inbox, take: impl FnMut(Message)) {
        inbox.status = Status::Awake;
        if inbox.messages.len() > 1 {
            inbox.compact();
        }
        if !inbox.messages.is_empty() {
            self.has_mail.store(false, Relaxed);
            inbox.messages.drain(..).for_each(take);
            inbox.messages.shrink_to(FIRST_COMPACTION);
            inbox.compact_at = FIRST_COMPACTION;
        }
    }

    /// Sleeps without a poller, until there is a message or `timeout` has passed, and collects.
    #[inline(always)]
    pub(crate) fn park(&self, timeout: Option<Duration>, take: impl FnMut(Message)) {
        let mut inbox = lock(&self.inbox);
        inbox.status = Status::Parked;
        inbox = shim::sleep(&self.unparked, inbox, timeout, |inbox| inbox.messages.is_empty());
        self.empty(&mut inbox, take);
    }

    /// Has the next message ring the poller, until the next [`Self::collect`]. Returns false
    /// instead if a message is already waiting.
    pub(crate) fn begin_polling(&self) -> bool {
        let mut inbox = lock(&self.inbox);
        if inbox.messages.is_empty() {
            inbox.status = Status::Polling;
        }
        inbox.messages.is_empty()
    }

    /// For the loop's thread.
    #[inline(always)]
    pub(crate) fn poller(&self) -> io::Result<&Arc<Poller>> {
        self.poller.get().map_or_else(|| self.create_poller(), Ok)
    }

    #[cold]
    fn create_poller(&self) -> io::Result<&Arc<Poller>> {
        let poller = Arc::new(Poller::new()?);
        Ok(self.poller.get_or_init(|| poller))
    }

    /// Refuses further messages, and returns those not yet collected.
    pub(crate) fn close(&self) -> Vec<Message> {
        let mut inbox = lock(&self.inbox);
        inbox.remains = Some(Remains::default());
        mem::take(&mut inbox.messages)
    }

    /// After [`Self::close`]: keeps `memory` and the loop's index until `taken` blocks have been
    /// freed, counting those freed since then.
    pub(crate) fn retire(&self, taken: usize, memory: Option<Box<dyn Send>>) {
        match memory {
            Some(memory) => self.count_unfreed(lock(&self.inbox), taken as isize, Some(memory)),
            None => registry::unregister(self.id),
        }
    }

    fn count_unfreed(
        &self,
        mut inbox: MutexGuard<'_, Inbox>,
        change: isize,
        keep: Option<Box<dyn Send>>,
    ) {
        let Some(Remains { unfreed, memory }) = &mut inbox.remains else { return };
        *unfreed += change;
        *memory = memory.take().or(keep);
        if *unfreed == 0 && memory.take().is_some() {
            drop(inbox);
            registry::unregister(self.id);
        }
    }
}

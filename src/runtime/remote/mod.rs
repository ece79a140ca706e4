//! The side of a loop that other threads see: an inbox, and a way to end its sleep.

mod mail_watch;
mod registry;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;
use std::{io, mem};

pub(crate) use mail_watch::MailWatch;
pub(crate) use registry::{LoopId, find};

use crate::runtime::losses::{LossKind, Losses};
use crate::runtime::task::{Freed, Orphans, TaskKey};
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
    pub(crate) fn discard_undelivered(self) {
        if let Self::Deliver(deliver) = self {
            deliver();
        }
    }
}

enum Status {
    Awake,
    Parked,
    /// The loop, or its embedder, is waiting for the poller.
    Polling,
}

/// Handles may outlive their loop, so its tasks' memory is kept until they have freed it.
#[derive(Default)]
struct LeftoverMemory {
    /// Blocks that were freed before the loop handed over its memory.
    freed: Vec<Freed>,
    memory: Option<Orphans>,
}

struct Inbox {
    messages: Vec<Message>,
    /// The length at which to drop repeated wakes.
    compact_at: usize,
    status: Status,
    /// Set when the loop begins to close.
    refuses_calls: bool,
    /// Set when the loop has closed, and for good.
    leftover: Option<LeftoverMemory>,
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
    /// Weak, so that a handle which outlives the loop keeps no descriptor open.
    poller: OnceLock<Weak<Poller>>,
    losses: OnceLock<Losses>,
    /// How many writes to files the loop has accepted that have yet to be made.
    #[allow(dead_code, reason = "which writers exist depends on the features")]
    pub(crate) pending_writes: AtomicUsize,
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
                refuses_calls: false,
                leftover: None,
            }),
            unparked: Condvar::new(),
            poller: OnceLock::new(),
            losses: OnceLock::new(),
            pending_writes: AtomicUsize::new(0),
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
        if inbox.leftover.is_some() || inbox.refuses_calls && matches!(message, Message::Call(_)) {
            if let Message::Free(freed) = message {
                return self.free_leftover(inbox, |leftover| leftover.freed.push(freed));
            }
            drop(inbox);
            return message.discard_undelivered();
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
            Status::Polling => self.notify_poller(),
            Status::Awake => {}
        }
    }

    /// Makes the poller's wait return, and its descriptor readable.
    pub(crate) fn notify_poller(&self) {
        if let Some(poller) = self.poller.get().and_then(Weak::upgrade) {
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

    /// Has the next message notify the poller, until the next [`Self::collect`]. Returns false
    /// instead if a message is already waiting.
    pub(crate) fn begin_polling(&self) -> bool {
        let mut inbox = lock(&self.inbox);
        if inbox.messages.is_empty() {
            inbox.status = Status::Polling;
        }
        inbox.messages.is_empty()
    }

    pub(super) fn set_poller(&self, poller: &Arc<Poller>) {
        self.poller.get_or_init(|| Arc::downgrade(poller));
    }

    /// Has each further [`Message::Call`] dropped by its sender, and returns the messages so far.
    pub(crate) fn refuse_calls(&self) -> Vec<Message> {
        let mut inbox = lock(&self.inbox);
        inbox.refuses_calls = true;
        inbox.messages.drain(..).collect()
    }

    /// Refuses further messages, and returns those not yet collected.
    pub(crate) fn close(&self) -> Vec<Message> {
        let mut inbox = lock(&self.inbox);
        inbox.leftover = Some(LeftoverMemory::default());
        mem::take(&mut inbox.messages)
    }

    /// After [`Self::close`]: keeps `memory` and the loop's index until its blocks have been freed.
    pub(crate) fn retire(&self, memory: Option<Orphans>) {
        match memory {
            Some(_) => self.free_leftover(lock(&self.inbox), |leftover| leftover.memory = memory),
            None => registry::unregister(self.id),
        }
    }

    /// Lets `add` add to the leftover memory, and frees what can then be freed.
    fn free_leftover(
        &self,
        mut inbox: MutexGuard<'_, Inbox>,
        add: impl FnOnce(&mut LeftoverMemory),
    ) {
        let Some(leftover) = &mut inbox.leftover else { return };
        add(leftover);
        let Some(memory) = &mut leftover.memory else { return };
        mem::take(&mut leftover.freed).into_iter().for_each(|freed| memory.free(freed));
        if memory.is_empty() {
            leftover.memory = None;
            drop(inbox);
            registry::unregister(self.id);
        }
    }
}

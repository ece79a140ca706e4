//! The listeners of the whole process, and the one socket that wakes their loops.

use std::ffi::c_int;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use crate::io::shared_fd_wait::SharedFdWait;
use crate::runtime::observe::{Cause, Site};
use crate::runtime::{Mailbox, Peer, Registered, current};
use crate::sys::signal::{Alarm, Caught, count};
use crate::sys::{PerProcess, Process};
use crate::util::{Map, ascending};

/// A hub exists only while there are listeners.
static HUB: PerProcess<Mutex<Option<Hub>>> = PerProcess::new();
/// A listener that came through `fork` shares its number with none of the child's.
static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);

struct Hub {
    /// Lowest signal first.
    by_signal: Vec<(c_int, Subscribers)>,
    /// Declared before the reader, since writing to a closed socket would raise `SIGPIPE`.
    _alarm: Alarm,
    reader: Arc<Registered<UnixStream>>,
}

/// The listeners for one signal.
struct Subscribers {
    /// The signal's count that the listeners have been told of.
    delivered: usize,
    /// By the listener's number.
    mailboxes: Map<u64, Arc<Mailbox<bool>>>,
}

impl Subscribers {
    fn catch_up(&mut self, signal: c_int) {
        let count = count(signal);
        if std::mem::replace(&mut self.delivered, count) != count {
            for number in ascending(self.mailboxes.keys()) {
                self.mailboxes[&number].update(|arrived| *arrived = true);
            }
        }
    }
}

impl Hub {
    fn new() -> io::Result<Self> {
        let (_alarm, reader) = Alarm::new()?;
        let reader = Arc::new(Registered::new(reader, Peer::Nobody));
        Ok(Self { by_signal: Vec::new(), _alarm, reader })
    }

    fn place_of(&self, signal: c_int) -> Result<usize, usize> {
        self.by_signal.binary_search_by_key(&signal, |(signal, _)| *signal)
    }

    fn gather(&mut self) {
        let mut bytes = [0; 128];
        while self.reader.get().read(&mut bytes).is_ok_and(|count| count == bytes.len()) {}
        self.by_signal.iter_mut().for_each(|(signal, subscribers)| subscribers.catch_up(*signal));
    }

    fn add(&mut self, signal: c_int) -> io::Result<Listener> {
        let delivered = count(signal);
        let caught = Caught::new(signal)?;
        let place = self.place_of(signal).unwrap_or_else(|place| {
            let subscribers = Subscribers { delivered, mailboxes: Map::default() };
            self.by_signal.insert(place, (signal, subscribers));
            place
        });
        let subscribers = &mut self.by_signal[place].1;
        // What came earlier is not for the newcomer.
        if !subscribers.mailboxes.is_empty() {
            subscribers.catch_up(signal);
        }
        let mailbox = Arc::<Mailbox<bool>>::default();
        let number = NEXT_NUMBER.fetch_add(1, Relaxed);
        subscribers.mailboxes.insert(number, mailbox.clone());
        Ok(Listener {
            caught,
            number,
            process: Process::current(),
            mailbox,
            reader: self.reader.clone(),
        })
    }
}

pub(super) struct Listener {
    pub(super) caught: Caught,
    number: u64,
    /// Whose hub has the mailbox.
    process: Process,
    mailbox: Arc<Mailbox<bool>>,
    reader: Arc<Registered<UnixStream>>,
}

impl Listener {
    pub(super) fn new(signal: c_int) -> io::Result<Self> {
        crate::util::shim::allow_real_io()?;
        let mut slot = HUB.lock();
        let mut hub = slot.take().map_or_else(Hub::new, Ok)?;
        let listener = hub.add(signal);
        *slot = Some(hub).filter(|hub| !hub.by_signal.is_empty());
        listener
    }

    pub(super) fn poll(
        &mut self,
        wait: &mut SharedFdWait,
        cx: &Context<'_>,
        site: Site,
    ) -> Poll<io::Result<()>> {
        if !self.process.is_current() {
            // An inherited listener joins this process's hub, with what has come since the fork.
            std::mem::forget(std::mem::take(wait));
            *self = Self::new(self.caught.signal)?;
            self.mailbox.update(|arrived| *arrived |= self.caught.has_arrived_here());
        }
        let gather = || {
            HUB.lock().iter_mut().for_each(Hub::gather);
            Ok(())
        };
        ready!(current::with(|core| {
            // As in Node, a listener does not keep a finished program alive.
            let _unref = core.map(|core| core.unref_if(!core.is_in_main()));
            let sources = (&*self.mailbox, Some(&*self.reader));
            let poll = wait.poll(cx, sources, (Cause::Signal, site), gather);
            let count =
                |before: Option<u32>| before.unwrap_or(0).wrapping_add(poll.is_ready().into());
            core.inspect(|core| core.signals.set(Some(count(core.signals.get()))));
            poll
        }))?;
        self.mailbox.update(|arrived| *arrived = false);
        Poll::Ready(Ok(()))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // The hub is dropped under the lock, before another can be made.
        let mut slot = HUB.lock();
        slot.take_if(|hub| {
            if let Ok(place) = hub.place_of(self.caught.signal) {
                let mailboxes = &mut hub.by_signal[place].1.mailboxes;
                mailboxes.remove(&self.number);
                if mailboxes.is_empty() {
                    hub.by_signal.remove(place);
                }
            }
            hub.by_signal.is_empty()
        });
    }
}

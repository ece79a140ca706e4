//! Watching through inotify.
//!
//! The process has one instance while it has watches, since a user may have only 128. Each loop
//! on which watches are awaited has one [`Reader`] of that instance, which fills the mailboxes of
//! the watches that an event concerns. The others are not woken.

mod hub;
mod route;

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Wake, Waker};

use rustix::time::Timespec;

use self::hub::Hub;
use super::{ChangeKind, Changes, is_missing};
use crate::runtime::observe::Site;
use crate::runtime::{Core, Direction, Mailbox, Outcome, Registered, Repeats, Wait, current};
use crate::sys::{PerProcess, Process};
use crate::util::Map;
use crate::util::shim::unpoison;

static SHARED: PerProcess<Mutex<Option<Shared>>> = PerProcess::new();

struct Shared {
    hub: Hub,
    /// By the index of their loop.
    readers: Map<u16, Weak<Reader>>,
}

/// Lends `f` the hub, which exists only while it has subscribers.
fn with_shared<R>(f: impl FnOnce(&mut Shared) -> R) -> io::Result<R> {
    let mut slot = SHARED.lock();
    let shared = match &mut *slot {
        Some(shared) => shared,
        none => none.insert(Shared { hub: Hub::new()?, readers: Map::default() }),
    };
    let result = f(shared);
    slot.take_if(|shared| shared.hub.is_unused());
    Ok(result)
}

pub(super) struct Subscription {
    id: u64,
    path: PathBuf,
    process: Process,
    began: Timespec,
    instance: Arc<Registered<OwnedFd>>,
    pending_polls: Repeats,
}

impl Subscription {
    pub(super) fn new(path: PathBuf, changes: &Arc<Mailbox<Changes>>) -> io::Result<Self> {
        let (subscription, result) = Self::even_if_missing(path, changes)?;
        result.map(|()| subscription)
    }

    fn even_if_missing(
        path: PathBuf,
        changes: &Arc<Mailbox<Changes>>,
    ) -> io::Result<(Self, io::Result<()>)> {
        with_shared(|Shared { hub, .. }| {
            let (id, result) = hub.add(path.clone(), changes.clone());
            let (process, began, instance) =
                (Process::current(), hub.drained_at, hub.instance.clone());
            (Self { id, path, process, began, instance, pending_polls: Repeats::default() }, result)
        })
    }

    /// Has this loop read events for as long as `reader` is kept.
    pub(super) fn read_events_here(
        &mut self,
        changes: &Arc<Mailbox<Changes>>,
        reader: &mut Option<Arc<Reader>>,
        (core, site): (&Core, Site),
    ) -> io::Result<()> {
        if !self.process.is_current() {
            self.leave_parent(changes)?;
        }
        let is_new = !reader.as_ref().is_some_and(|reader| reader.is_waiting_on(core));
        // In a `select!` loop, a busy socket may end every reader before its turn comes, and a
        // busy channel may keep the poll phase from coming at all.
        if is_new && !self.instance.is_drained(core, Direction::Read)
            || core.in_place.completes(core, &mut self.pending_polls, || true)
        {
            with_shared(|shared| shared.hub.read_events(None))?;
            self.instance.note(core, Direction::Read, Outcome::Drained);
            // What was read for other watches reaches them in the next poll phase.
            core.poll_queue.note_unfinished_read();
        }
        if is_new {
            *reader = Some(Reader::of(core, site)?);
        }
        Ok(())
    }

    /// Moves a watch that came through `fork` to an instance of this process.
    #[cold]
    fn leave_parent(&mut self, changes: &Arc<Mailbox<Changes>>) -> io::Result<()> {
        let (moved, result) = Self::even_if_missing(self.path.clone(), changes)?;
        let since = std::mem::replace(self, moved).began;
        match result {
            Ok(()) => with_shared(|shared| shared.hub.catch_up(self.id, since, None)),
            Err(error) if is_missing(&error) => {
                changes.update(|changes| changes.push(None, ChangeKind::Removed));
                Ok(())
            }
            Err(error) => Err(error),
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if self.process.is_current() {
            let _ = with_shared(|shared| shared.hub.remove(self.id));
        }
    }
}

/// One loop's wait for the instance, which all the watches awaited there share. It belongs to no
/// task, and does not hold the loop.
pub(super) struct Reader {
    wait: Mutex<Wait>,
    instance: Arc<Registered<OwnedFd>>,
    site: Site,
}

impl Reader {
    fn of(core: &Core, site: Site) -> io::Result<Arc<Self>> {
        let (reader, is_new) = with_shared(|Shared { hub, readers }| {
            let slot = readers.entry(core.id.index()).or_default();
            if let Some(reader) = slot.upgrade().filter(|reader| reader.is_waiting_on(core)) {
                return (reader, false);
            }
            let reader =
                Arc::new(Self { wait: Mutex::default(), instance: hub.instance.clone(), site });
            *slot = Arc::downgrade(&reader);
            (reader, true)
        })?;
        if is_new {
            reader.start_wait(core)?;
        }
        Ok(reader)
    }

    fn is_waiting_on(&self, core: &Core) -> bool {
        unpoison(self.wait.lock()).is_of(core)
    }

    fn start_wait(self: &Arc<Self>, core: &Core) -> io::Result<()> {
        let mut wait = unpoison(self.wait.lock());
        *wait = Wait::IDLE;
        *wait = self.instance.start_wait(core, Direction::Read, self.site)?;
        wait.set_callback(core, &Waker::from(Arc::new(OnReadable(Arc::downgrade(self)))));
        Ok(())
    }
}

/// The link is weak, since the reader's own wait holds this.
struct OnReadable(Weak<Reader>);

impl Wake for OnReadable {
    fn wake(self: Arc<Self>) {
        let Some(reader) = self.0.upgrade() else { return };
        current::with(|core| {
            let Some(core) = core.filter(|core| reader.is_waiting_on(core)) else { return };
            // A reader that was leaked may have outlived its hub.
            if let Some(Shared { hub, .. }) = &mut *SHARED.lock()
                && Arc::ptr_eq(&hub.instance, &reader.instance)
            {
                hub.read_events(Some(core));
                hub.instance.note(core, Direction::Read, Outcome::Drained);
                reader.start_wait(core).unwrap_or_else(|error| hub.fail_all(&error));
            }
        });
    }
}

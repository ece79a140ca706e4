//! The process's inotify instance, and which subscribers each of its events concerns.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags};
use rustix::io::Errno;
use rustix::time::{ClockId, Timespec, clock_gettime};

use super::route::{Inode, Role, Route};
use crate::fs::watch::{ChangeKind, Changes, is_missing};
use crate::runtime::{Core, Mailbox, Peer, Registered};
use crate::util::{Map, Set, ascending};

/// The kernel's default queue. Stopping there keeps a busy writer from holding the loop for ever.
const EVENTS_AT_ONCE: usize = 16_384;

/// The inode has moved, or is gone.
const LEFT: ReadFlags =
    ReadFlags::MOVE_SELF.union(ReadFlags::DELETE_SELF).union(ReadFlags::IGNORED);

pub(super) struct Hub {
    pub(super) instance: Arc<Registered<OwnedFd>>,
    subscribers: Map<u64, Subscriber>,
    /// The steps of all routes, each with its subscribers. No entry is empty.
    users: Map<Inode, HashMap<Role, Set<u64>>>,
    next_id: u64,
    /// When the kernel's queue was last found empty.
    pub(super) drained_at: Timespec,
}

struct Subscriber {
    path: PathBuf,
    route: Route,
    changes: Arc<Mailbox<Changes>>,
}

impl Subscriber {
    fn tell(&self, name: Option<&OsStr>, kind: ChangeKind, polling: Option<&Core>) {
        self.changes.update_while_polling(polling, |changes| changes.push(name, kind));
    }

    fn fail(&self, error: io::Error, polling: Option<&Core>) {
        self.changes.update_while_polling(polling, |changes| changes.error = Some(error));
    }
}

/// Methods that take `polling` are given the loop whose poll phase found the instance readable.
impl Hub {
    pub(super) fn new() -> io::Result<Self> {
        let instance = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        Ok(Self {
            instance: Arc::new(Registered::new(instance, Peer::Nobody)),
            subscribers: Map::default(),
            users: Map::default(),
            next_id: 0,
            drained_at: clock_gettime(ClockId::Realtime),
        })
    }

    pub(super) fn is_unused(&self) -> bool {
        self.subscribers.is_empty()
    }

    /// Adds a subscriber even if its path cannot be watched now, which the result says.
    pub(super) fn add(
        &mut self,
        path: PathBuf,
        changes: Arc<Mailbox<Changes>>,
    ) -> (u64, io::Result<()>) {
        // What came earlier is not for the newcomer.
        self.read_events(None);
        let (id, (route, result)) = (self.next_id, Route::watch(self.instance.get(), &path));
        self.next_id += 1;
        self.reindex(id, &Route::default(), &route);
        self.subscribers.insert(id, Subscriber { path, route, changes });
        (id, result)
    }

    pub(super) fn remove(&mut self, id: u64) {
        if let Some(subscriber) = self.subscribers.remove(&id) {
            self.reindex(id, &subscriber.route, &Route::default());
        }
    }

    /// Notes that a subscriber uses `new` in place of `old`, and ends the watches that nobody uses.
    fn reindex(&mut self, id: u64, old: &Route, new: &Route) {
        for (inode, role) in &new.steps {
            self.users.entry(*inode).or_default().entry(role.clone()).or_default().insert(id);
        }
        for (inode, role) in old.steps.iter().filter(|step| !new.steps.contains(step)) {
            let Some(roles) = self.users.get_mut(inode) else { continue };
            if roles.get_mut(role).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
                roles.remove(role);
            }
            if roles.is_empty() {
                self.users.remove(inode);
                // The kernel has ended the watch already if the inode is gone.
                let _ = inotify::remove_watch(self.instance.get(), *inode);
            }
        }
    }

    fn users_of(&self, inode: Inode, role: Role) -> Vec<u64> {
        let ids = self.users.get(&inode).and_then(|roles| roles.get(&role));
        ids.map_or(Vec::new(), |ids| ascending(ids.iter()))
    }

    /// Resolves a subscriber's path again, and tells it if the path now leads somewhere else.
    fn reroute(&mut self, id: u64, polling: Option<&Core>) {
        let Some(mut subscriber) = self.subscribers.remove(&id) else { return };
        let (route, result) = Route::watch(self.instance.get(), &subscriber.path);
        match result {
            Err(error) if !is_missing(&error) => subscriber.fail(error, polling),
            _ if route.target == subscriber.route.target => {}
            Ok(()) => subscriber.tell(None, ChangeKind::Created, polling),
            Err(_) => subscriber.tell(None, ChangeKind::Removed, polling),
        }
        self.reindex(id, &subscriber.route, &route);
        subscriber.route = route;
        self.subscribers.insert(id, subscriber);
    }

    /// Passes on what the kernel has queued, without blocking.
    pub(super) fn read_events(&mut self, polling: Option<&Core>) {
        let (instance, mut buffer) = (self.instance.clone(), [MaybeUninit::uninit(); 4096]);
        let mut events = inotify::Reader::new(instance.get(), &mut buffer);
        let mut count = 0;
        while count < EVENTS_AT_ONCE || !events.is_buffer_empty() {
            count += 1;
            match events.next() {
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    for id in ascending(self.subscribers.keys()) {
                        self.catch_up(id, self.drained_at, polling);
                    }
                }
                Ok(event) => {
                    let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                    self.dispatch(event.wd(), name, event.events(), polling);
                }
                Err(Errno::AGAIN) => return self.drained_at = clock_gettime(ClockId::Realtime),
                Err(error) => return self.fail_all(&error.into()),
            }
        }
    }

    pub(super) fn fail_all(&self, error: &io::Error) {
        for id in ascending(self.subscribers.keys()) {
            self.subscribers[&id].fail(io::Error::new(error.kind(), error.to_string()), None);
        }
    }

    /// Makes up for events that may have been lost since then. The queue is shared, so a flood in
    /// one folder must not become an overflow of the watches whose files lie untouched.
    pub(super) fn catch_up(&mut self, id: u64, since: Timespec, polling: Option<&Core>) {
        self.reroute(id, polling);
        let subscriber = &self.subscribers[&id];
        if subscriber.route.target.is_some() && has_changed(&subscriber.path, since).unwrap_or(true)
        {
            subscriber.tell(None, ChangeKind::Overflow, polling);
        }
    }

    fn dispatch(
        &mut self,
        inode: Inode,
        name: Option<&OsStr>,
        flags: ReadFlags,
        polling: Option<&Core>,
    ) {
        let mut affected = Vec::new();
        if !flags.contains(ReadFlags::MODIFY) {
            // The target shows the loss of a name as a change of attributes.
            let role = name.map_or(Role::Target, |name| Role::Entry(name.to_owned()));
            affected.extend(self.users_of(inode, role));
        }
        if flags.intersects(LEFT) {
            affected.extend(self.users_of(inode, Role::Ancestor));
        }
        affected.into_iter().for_each(|id| self.reroute(id, polling));

        let kinds = [
            (ReadFlags::CREATE | ReadFlags::MOVED_TO, ChangeKind::Created),
            (ReadFlags::DELETE | ReadFlags::MOVED_FROM, ChangeKind::Removed),
            (ReadFlags::MODIFY | ReadFlags::ATTRIB, ChangeKind::Modified),
        ];
        if let Some((_, kind)) = kinds.into_iter().find(|(mask, _)| flags.intersects(*mask)) {
            for id in self.users_of(inode, Role::Target) {
                self.subscribers[&id].tell(name, kind, polling);
            }
        }
    }
}

/// Whether what is at `path`, or an entry of it, has changed since then. Every change that a watch
/// reports sets a status time. Those lag by up to a tick, but the queue takes longer to fill.
fn has_changed(path: &Path, since: Timespec) -> io::Result<bool> {
    let is_newer = |data: &fs::Metadata| match data.ctime_nsec() {
        // Some file systems count in steps of up to two seconds.
        0 => data.ctime() + 2 >= since.tv_sec,
        nanos => (data.ctime(), nanos as _) >= (since.tv_sec, since.tv_nsec),
    };
    let own = fs::metadata(path)?;
    if is_newer(&own) || !own.is_dir() {
        return Ok(is_newer(&own));
    }
    let is_untouched = |entry: io::Result<fs::DirEntry>| {
        entry.and_then(|entry| entry.metadata()).is_ok_and(|data| !is_newer(&data))
    };
    Ok(!fs::read_dir(path)?.all(is_untouched))
}

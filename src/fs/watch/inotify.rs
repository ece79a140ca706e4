//! Watching through inotify.
//!
//! The process has one instance while it has watches, since a user may have only 128. The kernel
//! watches inodes, so each subscriber also watches the folder in which its path would get a new one.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::{ChangeKind, Changes, is_missing};
use crate::io::shared_fd_wait::SharedFdWait;
use crate::runtime::observe::{Cause, Site};
use crate::runtime::{Mailbox, Peer, Registered};
use crate::util::shim::unpoison;

/// The kernel's default queue. Stopping there keeps a busy writer from holding the loop for ever.
const EVENTS_AT_ONCE: usize = 16_384;

const NAMES: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::DELETE_SELF)
    .union(WatchFlags::MOVE_SELF)
    // Watches of one inode are one watch, and the later mask must not replace the earlier.
    .union(WatchFlags::MASK_ADD);
const EVERYTHING: WatchFlags = NAMES.union(WatchFlags::MODIFY).union(WatchFlags::ATTRIB);

/// The kernel's number for a watched inode.
type Inode = i32;

static HUB: Mutex<Option<Hub>> = Mutex::new(None);

struct Hub {
    instance: Arc<Registered<OwnedFd>>,
    subscribers: BTreeMap<u64, Subscriber>,
    /// Who uses each of the kernel's watches.
    users: BTreeSet<(Inode, u64)>,
    next_id: u64,
}

struct Subscriber {
    path: PathBuf,
    /// Where the path last led, with links followed.
    real_path: PathBuf,
    /// What is at the path.
    target: Option<Inode>,
    /// Folders, each with the entry that leads towards the path.
    anchors: Vec<(Inode, OsString)>,
    changes: Arc<Mailbox<Changes>>,
}

impl Subscriber {
    fn inodes(&self) -> Vec<Inode> {
        self.anchors.iter().map(|anchor| anchor.0).chain(self.target).collect()
    }

    fn tell(&self, name: Option<&OsStr>, kind: ChangeKind) {
        self.changes.update(|changes| changes.push(name, kind));
    }

    /// Watches the nearest folder above `path` that exists, and any that appear below it meanwhile.
    fn anchor(instance: &OwnedFd, path: &Path, anchors: &mut Vec<(Inode, OsString)>) {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return };
        let add = || add_watch(instance, folder, NAMES | WatchFlags::ONLYDIR);
        let mut added = add();
        if added.as_ref().is_err_and(is_missing) {
            Self::anchor(instance, folder, anchors);
            added = add();
        }
        // A folder that may not be read cannot be watched, but what is in it still can.
        anchors.extend(added.map(|inode| (inode, name.to_owned())));
    }

    /// Finds what is at the path now. Anchors come first, so that no replacement goes unseen.
    fn bind(&mut self, instance: &OwnedFd) -> io::Result<()> {
        self.anchors.clear();
        Self::anchor(instance, &self.path, &mut self.anchors);
        if let Ok(real_path) = self.path.canonicalize() {
            self.real_path = real_path;
        }
        if self.real_path != self.path {
            Self::anchor(instance, &self.real_path, &mut self.anchors);
        }
        self.target = None;
        self.target = Some(add_watch(instance, &self.path, EVERYTHING)?);
        Ok(())
    }
}

fn add_watch(instance: &OwnedFd, path: &Path, flags: WatchFlags) -> io::Result<Inode> {
    inotify::add_watch(instance, path, flags).map_err(|error| match error {
        Errno::NOSPC => io::Error::new(
            io::ErrorKind::QuotaExceeded,
            "this user has too many watches: raise fs.inotify.max_user_watches, or use `watch_polling`",
        ),
        error => error.into(),
    })
}

impl Hub {
    fn new() -> io::Result<Self> {
        let instance = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let instance = Arc::new(Registered::new(instance, Peer::Nobody));
        Ok(Self { instance, subscribers: BTreeMap::new(), users: BTreeSet::new(), next_id: 0 })
    }

    fn users_of(&self, inode: Inode) -> impl Iterator<Item = u64> {
        self.users.range((inode, 0)..=(inode, u64::MAX)).map(|(_, id)| *id)
    }

    /// Notes that a subscriber uses `new` in place of `old`, and ends the watches that nobody uses.
    fn recount(&mut self, id: u64, old: &[Inode], new: &[Inode]) {
        self.users.extend(new.iter().map(|inode| (*inode, id)));
        for inode in old.iter().copied().filter(|inode| !new.contains(inode)) {
            if self.users.remove(&(inode, id)) && self.users_of(inode).next().is_none() {
                // The kernel has ended it already if the inode is gone.
                let _ = inotify::remove_watch(self.instance.get(), inode);
            }
        }
    }

    fn add(&mut self, path: PathBuf, changes: Arc<Mailbox<Changes>>) -> io::Result<u64> {
        // What came earlier is not for the newcomer.
        self.gather()?;
        let (id, real_path) = (self.next_id, path.clone());
        self.next_id += 1;
        let mut subscriber =
            Subscriber { path, real_path, target: None, anchors: Vec::new(), changes };
        let bound = subscriber.bind(self.instance.get());
        self.recount(id, &[], &subscriber.inodes());
        self.subscribers.insert(id, subscriber);
        bound.map(|()| id).inspect_err(|_| self.remove(id))
    }

    fn remove(&mut self, id: u64) {
        if let Some(subscriber) = self.subscribers.remove(&id) {
            self.recount(id, &subscriber.inodes(), &[]);
        }
    }

    /// Tells a subscriber if its path now leads somewhere else.
    fn rebind(&mut self, id: u64) {
        let Some(subscriber) = self.subscribers.get_mut(&id) else { return };
        let (old_target, old) = (subscriber.target, subscriber.inodes());
        match subscriber.bind(self.instance.get()) {
            Err(error) if !is_missing(&error) => {
                subscriber.changes.update(|changes| changes.error = Some(error));
            }
            _ if subscriber.target == old_target => {}
            Ok(()) => subscriber.tell(None, ChangeKind::Created),
            Err(_) => subscriber.tell(None, ChangeKind::Removed),
        }
        let new = subscriber.inodes();
        self.recount(id, &old, &new);
    }

    fn gather(&mut self) -> io::Result<()> {
        let (instance, mut buffer) = (self.instance.clone(), [MaybeUninit::uninit(); 4096]);
        let mut events = inotify::Reader::new(instance.get(), &mut buffer);
        let mut count = 0;
        while count < EVENTS_AT_ONCE || !events.is_buffer_empty() {
            count += 1;
            let event = match events.next() {
                Err(Errno::AGAIN) => break,
                event => event?,
            };
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                for id in Vec::from_iter(self.subscribers.keys().copied()) {
                    self.rebind(id);
                    self.subscribers[&id].tell(None, ChangeKind::Overflow);
                }
            }
            let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
            for id in Vec::from_iter(self.users_of(event.wd())) {
                self.dispatch(id, event.wd(), name, event.events());
            }
        }
        Ok(())
    }

    fn dispatch(&mut self, id: u64, inode: Inode, name: Option<&OsStr>, flags: ReadFlags) {
        let kind = [
            (ReadFlags::CREATE | ReadFlags::MOVED_TO, ChangeKind::Created),
            (ReadFlags::DELETE | ReadFlags::MOVED_FROM, ChangeKind::Removed),
            (ReadFlags::MODIFY | ReadFlags::ATTRIB, ChangeKind::Modified),
        ]
        .into_iter()
        .find_map(|(mask, kind)| flags.intersects(mask).then_some(kind));
        let may_have_moved = match name {
            // Losing a name shows as a change of attributes.
            None => !flags.contains(ReadFlags::MODIFY),
            Some(name) => {
                let mut anchors = self.subscribers[&id].anchors.iter();
                kind != Some(ChangeKind::Modified)
                    && anchors.any(|anchor| anchor.0 == inode && anchor.1 == name)
            }
        };
        if may_have_moved {
            self.rebind(id);
        }
        let subscriber = &self.subscribers[&id];
        if let Some(kind) = kind.filter(|_| subscriber.target == Some(inode)) {
            subscriber.tell(name, kind);
        }
    }
}

pub(super) struct Subscription {
    id: u64,
    instance: Arc<Registered<OwnedFd>>,
}

impl Subscription {
    pub(super) fn new(path: PathBuf, changes: &Arc<Mailbox<Changes>>) -> io::Result<Self> {
        let mut slot = unpoison(HUB.lock());
        let mut hub = slot.take().map_or_else(Hub::new, Ok)?;
        let added =
            hub.add(path, changes.clone()).map(|id| Self { id, instance: hub.instance.clone() });
        *slot = Some(hub).filter(|hub| !hub.subscribers.is_empty());
        added
    }

    pub(super) fn poll(
        &self,
        changes: &Mailbox<Changes>,
        wait: &mut SharedFdWait,
        cx: &Context<'_>,
        site: Site,
    ) -> Poll<io::Result<()>> {
        let gather = || unpoison(HUB.lock()).iter_mut().try_for_each(Hub::gather);
        wait.poll(cx, (changes, Some(&self.instance)), (Cause::FileChange, site), gather)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        unpoison(HUB.lock()).take_if(|hub| {
            hub.remove(self.id);
            hub.subscribers.is_empty()
        });
    }
}

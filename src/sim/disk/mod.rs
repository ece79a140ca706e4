//! Each host's disk.
//!
//! [`Disk`] is the file system itself, which knows nothing of loops or faults. `fs` reaches it
//! through [`access`], inside a [`request`].

mod access;
mod contents;
mod errors;
mod files;
mod lookup;
mod names;
mod node;
mod operation;
mod request;
mod unsynced;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::rc::Rc;
use std::time::SystemTime;

pub(crate) use access::{File, Volume, Written};
pub(crate) use errors::is_inflicted;
pub(crate) use files::{FileId, OpenFlags};
pub(crate) use node::{NodeKind, Stat, Times};
pub(crate) use operation::Action;
pub(super) use request::Requests;
pub(crate) use request::start_request;
pub(super) use unsynced::{Change, Survivors};

use errors::Errno;
use node::{Body, Node};

/// How many bytes a disk holds. Holes in files count for nothing.
const CAPACITY: u64 = 256 << 20;
/// How many of them each name takes.
const NAME_SIZE: u64 = 256;

pub(crate) struct Disk {
    root: Rc<Node>,
    open_files: BTreeMap<FileId, files::Description>,
    unsynced: unsynced::Unsynced,
    used: u64,
    /// Nodes, open files and changes are numbered from one count.
    last_number: u64,
    /// The host's wall clock, at the operation that is under way.
    now: SystemTime,
}

impl Disk {
    fn new(now: SystemTime) -> Self {
        let root =
            Node::new(1, Body::Folder(Default::default()), 0o755, Path::new("/").into(), now);
        root.users.set(1);
        let (open_files, unsynced) = Default::default();
        Self { root: Rc::new(root), open_files, unsynced, used: 0, last_number: 1, now }
    }

    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn have_room_for(&self, bytes: u64) -> io::Result<()> {
        Errno::DiskFull.unless(bytes <= CAPACITY.saturating_sub(self.used))
    }

    /// A node has lost a name, or been closed. With its last user goes the space that it took.
    fn release(&mut self, node: &Node) {
        node.users.set(node.users.get() - 1);
        if let (0, Body::File(file)) = (node.users.get(), &node.body) {
            self.used -= std::mem::take(&mut file.borrow_mut().current).stored;
        }
    }
}

impl Drop for Disk {
    /// After moves, the synced names and the current ones may hold folders in a circle.
    fn drop(&mut self) {
        self.unsynced.sync_all_names();
    }
}

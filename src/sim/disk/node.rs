//! Files, folders and symbolic links, apart from their names.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use super::contents::Contents;
use super::errors::Errno;
use super::unsynced::{ChangeId, Edit};

/// The owner's permissions. The simulated user owns everything, and is not root.
pub(super) const READ: u32 = 0o400;
pub(super) const WRITE: u32 = 0o200;
pub(super) const SEARCH: u32 = 0o100;

pub(super) type Name = Rc<OsStr>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NodeKind {
    File,
    Folder,
    Link,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Times {
    pub(crate) accessed: SystemTime,
    pub(crate) modified: SystemTime,
}

/// What `stat` says.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stat {
    #[cfg_attr(not(unix), allow(dead_code, reason = "only Unix shows inode numbers"))]
    pub(crate) number: u64,
    pub(crate) kind: NodeKind,
    pub(crate) len: u64,
    pub(crate) mode: u32,
    pub(crate) times: Times,
}

/// An inode. Its mode and times need no sync.
pub(super) struct Node {
    pub(super) number: u64,
    pub(super) body: Body,
    pub(super) mode: Cell<u32>,
    pub(super) times: Cell<Times>,
    /// How many names it has, and how often it is open.
    pub(super) users: Cell<usize>,
    /// The latest name that it was given, for reports.
    pub(super) path: RefCell<Rc<Path>>,
}

pub(super) enum Body {
    File(RefCell<FileBody>),
    Folder(RefCell<FolderBody>),
    Link(PathBuf),
}

#[derive(Default)]
pub(super) struct FileBody {
    /// What a read finds. Emptied when the file has no user left, though a power cut may yet
    /// bring its name back.
    pub(super) current: Contents,
    pub(super) synced: Contents,
    /// What leads from `synced` to `current`.
    pub(super) edits: Vec<Edit>,
    pub(super) failed_syncs: u32,
}

#[derive(Default)]
pub(super) struct FolderBody {
    pub(super) current: BTreeMap<Name, Rc<Node>>,
    pub(super) synced: BTreeMap<Name, Rc<Node>>,
    /// The latest change to each name that has unsynced ones.
    pub(super) unsynced: BTreeMap<Name, ChangeId>,
}

impl Node {
    pub(super) fn new(number: u64, body: Body, mode: u32, path: Rc<Path>, now: SystemTime) -> Self {
        let times = Cell::new(Times { accessed: now, modified: now });
        Self { number, body, mode: mode.into(), times, users: 0.into(), path: path.into() }
    }

    pub(super) fn file(&self) -> io::Result<&RefCell<FileBody>> {
        match &self.body {
            Body::File(file) => Ok(file),
            _ => Err(Errno::IsFolder.into()),
        }
    }

    pub(super) fn folder(&self) -> io::Result<&RefCell<FolderBody>> {
        match &self.body {
            Body::Folder(folder) => Ok(folder),
            _ => Err(Errno::NotFolder.into()),
        }
    }

    pub(super) fn is_folder(&self) -> bool {
        matches!(self.body, Body::Folder(_))
    }

    pub(super) fn allow(&self, access: u32) -> io::Result<()> {
        Errno::AccessDenied.unless(self.mode.get() & access == access)
    }

    pub(super) fn set_mode(&self, mode: u32) {
        self.mode.set(mode & 0o7777);
    }

    pub(super) fn touch(&self, now: SystemTime) {
        self.times.set(Times { modified: now, ..self.times.get() });
    }

    pub(super) fn path(&self) -> Rc<Path> {
        self.path.borrow().clone()
    }

    pub(super) fn stat(&self) -> Stat {
        let (kind, len) = match &self.body {
            Body::File(file) => (NodeKind::File, file.borrow().current.len),
            Body::Folder(_) => (NodeKind::Folder, 0),
            Body::Link(target) => (NodeKind::Link, target.as_os_str().len() as u64),
        };
        Stat { number: self.number, kind, len, mode: self.mode.get(), times: self.times.get() }
    }
}

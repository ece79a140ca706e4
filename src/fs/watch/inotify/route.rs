//! Which inodes to watch, so that a path cannot come to lead elsewhere unseen.
//!
//! The path is resolved one name at a time, as the kernel does. Each step is watched before it is
//! looked at, so a change is either seen now or reported later.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use rustix::fs::inotify::{self, WatchFlags};
use rustix::io::Errno;

/// The kernel's own limit for one path.
const MOST_LINKS: usize = 40;

const ITSELF: WatchFlags = WatchFlags::DELETE_SELF.union(WatchFlags::MOVE_SELF);
const NAMES: WatchFlags = WatchFlags::CREATE.union(WatchFlags::DELETE).union(WatchFlags::MOVE);
const CONTENTS: WatchFlags = WatchFlags::MODIFY.union(WatchFlags::ATTRIB);

/// The kernel's number for a watched inode.
pub(super) type Inode = i32;

/// What a path has to do with an inode.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Role {
    /// The path leads to the inode.
    Target,
    /// The path passes through this folder. Only a move of the folder itself is asked for, so a
    /// busy ancestor such as `/tmp` costs nothing.
    Ancestor,
    /// The path depends on what this name in the folder stands for.
    Entry(OsString),
}

#[derive(Default)]
pub(super) struct Route {
    pub(super) target: Option<Inode>,
    pub(super) steps: Vec<(Inode, Role)>,
}

impl Route {
    /// Watches as much of an absolute path as exists. An error says why there is no target.
    pub(super) fn watch(instance: &OwnedFd, path: &Path) -> (Self, io::Result<()>) {
        let mut route = Self::default();
        let result = route.walk(instance, path).and_then(|()| route.watch_target(instance, path));
        let explain = |error| match error {
            Errno::NOSPC => io::Error::new(
                io::ErrorKind::QuotaExceeded,
                "this user has too many watches: raise fs.inotify.max_user_watches, or use `watch_polling`",
            ),
            error => error.into(),
        };
        (route, result.map_err(explain))
    }

    fn walk(&mut self, instance: &OwnedFd, path: &Path) -> Result<(), Errno> {
        let (mut folder, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
        loop {
            let mut components = rest.components();
            let Some(component) = components.next() else { return Ok(()) };
            let mut after = components.as_path().to_owned();
            match component {
                Component::Normal(name) => {
                    let (entry, is_last) = (folder.join(name), after.as_os_str().is_empty());
                    if !is_last && self.watch_folder(instance, &entry, ITSELF, Role::Ancestor)? {
                        folder = entry;
                    } else {
                        self.watch_entry(instance, &entry, NAMES)?;
                        match fs::read_link(&entry) {
                            Ok(link) if links < MOST_LINKS => {
                                links += 1;
                                after = link.join(after);
                            }
                            // The end, or a folder that may be entered but not watched.
                            Err(_) if entry.is_dir() || is_last && entry.exists() => folder = entry,
                            // A dead end. The folder may get new permissions, or be empty and be
                            // removed, which it does not report itself while it is held open.
                            _ => {
                                return self.watch_entry(
                                    instance,
                                    &folder,
                                    NAMES | WatchFlags::ATTRIB,
                                );
                            }
                        }
                    }
                }
                Component::ParentDir => _ = folder.pop(),
                Component::CurDir => {}
                root => folder.push(root),
            }
            rest = after;
        }
    }

    fn watch_entry(
        &mut self,
        instance: &OwnedFd,
        entry: &Path,
        flags: WatchFlags,
    ) -> Result<(), Errno> {
        let (Some(folder), Some(name)) = (entry.parent(), entry.file_name()) else { return Ok(()) };
        self.watch_folder(instance, folder, flags, Role::Entry(name.to_owned())).map(drop)
    }

    /// Returns false if no folder that may be read is there. What lies below may still be watched.
    fn watch_folder(
        &mut self,
        instance: &OwnedFd,
        folder: &Path,
        flags: WatchFlags,
        role: Role,
    ) -> Result<bool, Errno> {
        match self.add(
            instance,
            folder,
            flags | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW,
            role,
        ) {
            Err(error @ (Errno::NOSPC | Errno::NOMEM)) => Err(error),
            added => Ok(added.is_ok()),
        }
    }

    /// The kernel resolves the whole path again, since only it can follow the links of `/proc`.
    fn watch_target(&mut self, instance: &OwnedFd, path: &Path) -> Result<(), Errno> {
        let mut add =
            |extra| self.add(instance, path, ITSELF | NAMES | CONTENTS | extra, Role::Target);
        // A file that is still written after its removal no longer concerns its folder.
        let target = match add(WatchFlags::ONLYDIR | WatchFlags::EXCL_UNLINK) {
            Err(Errno::NOTDIR) => add(WatchFlags::empty()),
            added => added,
        };
        self.target = Some(target?);
        Ok(())
    }

    fn add(
        &mut self,
        instance: &OwnedFd,
        path: &Path,
        flags: WatchFlags,
        role: Role,
    ) -> Result<Inode, Errno> {
        // Watches of one inode are one watch, and the later mask must not replace the earlier.
        let inode = inotify::add_watch(instance, path, flags | WatchFlags::MASK_ADD)?;
        self.steps.push((inode, role));
        Ok(inode)
    }
}

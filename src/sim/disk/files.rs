//! The operations on open files and folders.

use std::io::{self, SeekFrom};
use std::path::Path;
use std::rc::Rc;

use super::errors::Errno;
use super::node::{Body, Node, READ, Stat, Times, WRITE};
use super::{CAPACITY, Disk};

/// The limit of ext4: 16 TiB less a page.
const LONGEST_FILE: u64 = (1 << 44) - 4096;

/// What `open` is asked for.
#[derive(Clone, Copy, Default)]
pub(crate) struct OpenFlags {
    pub(crate) read: bool,
    pub(crate) write: bool,
    pub(crate) append: bool,
    pub(crate) truncate: bool,
    pub(crate) create: bool,
    pub(crate) exclusive: bool,
    pub(crate) no_follow: bool,
    pub(crate) only_folder: bool,
    /// Each write is synced.
    pub(crate) sync: bool,
    pub(crate) mode: u32,
}

/// Never used twice on one disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FileId(u64);

/// What a file and its clones share.
pub(super) struct Description {
    node: Rc<Node>,
    flags: OpenFlags,
    position: u64,
    /// Linux tells everybody who has a file open that a sync of it failed, once each.
    failed_syncs_told: u32,
}

impl Disk {
    pub(super) fn open(&mut self, path: &Path, flags: OpenFlags) -> io::Result<FileId> {
        let (node, is_new) = match flags.create {
            true => self.find_or_create(path, flags)?,
            false => (self.find(path, !flags.no_follow)?.existing()?.clone(), false),
        };
        Errno::NotFolder.unless(node.is_folder() || !flags.only_folder)?;
        Errno::LinkLoop.unless(!matches!(node.body, Body::Link(_)))?;
        Errno::IsFolder.unless(!node.is_folder() || !(flags.write || flags.create))?;
        if !is_new {
            node.allow(if flags.read { READ } else { 0 } | if flags.write { WRITE } else { 0 })?;
        }
        if flags.truncate && !is_new {
            self.resize(&node, 0)?;
        }
        node.users.set(node.users.get() + 1);
        let failed_syncs_told = node.file().map_or(0, |file| file.borrow().failed_syncs);
        let id = FileId(self.next_number());
        self.open_files.insert(id, Description { node, flags, position: 0, failed_syncs_told });
        Ok(id)
    }

    /// Also returns whether the file is new.
    fn find_or_create(&mut self, path: &Path, flags: OpenFlags) -> io::Result<(Rc<Node>, bool)> {
        let mut place = self.locate(path)?;
        loop {
            Errno::IsFolder.unless(!place.has_slash || place.slot().is_none())?;
            if flags.exclusive || flags.no_follow || !self.follow_once(&mut place)? {
                break;
            }
        }
        match place.node.clone().filter(|_| !flags.exclusive) {
            Some(node) => Ok((node, false)),
            None => Ok((self.create(&place, Body::File(Default::default()), flags.mode)?, true)),
        }
    }

    pub(super) fn close(&mut self, id: FileId) {
        if let Some(file) = self.open_files.remove(&id) {
            self.release(&file.node);
        }
    }

    pub(in crate::sim) fn close_all(&mut self) {
        std::mem::take(&mut self.open_files).values().for_each(|file| self.release(&file.node));
    }

    fn description(&mut self, id: FileId) -> io::Result<&mut Description> {
        let gone = || io::Error::other("the file's host has gone down in the simulation");
        self.open_files.get_mut(&id).ok_or_else(gone)
    }

    pub(super) fn path_of(&mut self, id: FileId) -> io::Result<Rc<Path>> {
        Ok(self.description(id)?.node.path())
    }

    pub(crate) fn stat_file(&mut self, id: FileId) -> io::Result<Stat> {
        Ok(self.description(id)?.node.stat())
    }

    pub(crate) fn set_file_mode(&mut self, id: FileId, mode: u32) -> io::Result<()> {
        self.description(id).map(|file| file.node.set_mode(mode))
    }

    pub(crate) fn set_times(&mut self, id: FileId, times: Times) -> io::Result<()> {
        self.description(id).map(|file| file.node.times.set(times))
    }

    pub(crate) fn read(&mut self, id: FileId, buffer: &mut [u8]) -> io::Result<usize> {
        let file = self.description(id)?;
        Errno::BadAccessMode.unless(file.flags.read)?;
        let count = file.node.file()?.borrow().current.read(file.position, buffer);
        file.position += count as u64;
        Ok(count)
    }

    /// Only a file with holes can be longer than the disk, and its zeros must not take the memory.
    pub(crate) fn read_whole(&mut self, id: FileId) -> io::Result<Vec<u8>> {
        let len = self.stat_file(id)?.len;
        if len > CAPACITY {
            let reason = format!("a simulation reads at most {CAPACITY} bytes at once, not {len}");
            return Err(io::Error::new(io::ErrorKind::OutOfMemory, reason));
        }
        let mut bytes = vec![0; len as usize];
        self.read(id, &mut bytes).map(|_| bytes)
    }

    /// The stretches between a file's holes, each with its offset.
    pub(crate) fn extents(&mut self, id: FileId) -> io::Result<Vec<(u64, Vec<u8>)>> {
        Ok(self.description(id)?.node.file()?.borrow().current.extents())
    }

    pub(crate) fn seek(&mut self, id: FileId, to: SeekFrom) -> io::Result<u64> {
        let file = self.description(id)?;
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => file.position.checked_add_signed(step),
            SeekFrom::End(step) => file.node.stat().len.checked_add_signed(step),
        };
        file.position = position.filter(|it| *it <= LONGEST_FILE).ok_or(Errno::Invalid)?;
        Ok(file.position)
    }

    pub(super) fn write(&mut self, id: FileId, data: &[u8]) -> io::Result<()> {
        let &mut Description { ref node, flags, position, .. } = self.description(id)?;
        let node = node.clone();
        Errno::BadAccessMode.unless(flags.write)?;
        if data.is_empty() {
            return Ok(());
        }
        let offset = if flags.append { node.stat().len } else { position };
        let end = offset + data.len() as u64;
        Errno::TooLarge.unless(end <= LONGEST_FILE)?;
        self.have_room_for(node.file()?.borrow().current.growth(offset, data.len()))?;
        self.edit(&node, offset, Some(data))?;
        if flags.sync {
            self.sync_node(&node);
        }
        self.description(id).map(|file| file.position = end)
    }

    pub(crate) fn set_len(&mut self, id: FileId, len: u64) -> io::Result<()> {
        let file = self.description(id)?;
        Errno::Invalid.unless(file.flags.write && i64::try_from(len).is_ok())?;
        Errno::TooLarge.unless(len <= LONGEST_FILE)?;
        let node = file.node.clone();
        self.resize(&node, len)
    }

    fn resize(&mut self, node: &Rc<Node>, len: u64) -> io::Result<()> {
        node.touch(self.now);
        if node.stat().len == len { Ok(()) } else { self.edit(node, len, None) }
    }

    pub(super) fn sync(&mut self, id: FileId) -> io::Result<()> {
        let file = self.description(id)?;
        let failed = file.node.file().map_or(0, |body| body.borrow().failed_syncs);
        Errno::DiskFailed
            .unless(std::mem::replace(&mut file.failed_syncs_told, failed) == failed)?;
        let node = file.node.clone();
        self.sync_node(&node);
        Ok(())
    }

    /// Whether a failed sync would have anything to drop.
    pub(super) fn has_unsynced_writes(&mut self, id: FileId) -> bool {
        let file = self.description(id).and_then(|file| file.node.file());
        file.is_ok_and(|file| file.borrow().edits.iter().any(|edit| edit.data.is_some()))
    }

    /// Stands in for a sync, and forgets the file's unsynced writes.
    pub(super) fn drop_writes(&mut self, id: FileId) -> io::Result<()> {
        let node = self.description(id)?.node.clone();
        let file = &mut *node.file()?.borrow_mut();
        file.failed_syncs += 1;
        file.edits.retain(|edit| edit.data.is_none());
        self.used -= file.current.stored;
        file.current = file.synced.clone();
        file.edits.iter().for_each(|edit| edit.apply(&mut file.current));
        self.used += file.current.stored;
        self.description(id).map(|open| open.failed_syncs_told = file.failed_syncs)
    }
}

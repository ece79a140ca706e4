//! The operations that take paths. Each is one system call, and checks what Linux does, in its order.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::errors::Errno;
use super::lookup::{Ending, Place, Slot, check};
use super::node::{Body, Node, READ, Stat, WRITE};
use super::operation::Action;
use super::{Disk, NAME_SIZE};

const UMASK: u32 = 0o022;

impl Disk {
    pub(crate) fn stat(&self, path: &Path, follows_last: bool) -> io::Result<Stat> {
        Ok(self.find(path, follows_last)?.existing()?.stat())
    }

    pub(crate) fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        self.find(path, true)?.existing().map(|node| node.set_mode(mode))
    }

    pub(crate) fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(self.find(path, true)?.path())
    }

    pub(crate) fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        match &self.find(path, false)?.existing()?.body {
            Body::Link(target) => Ok(target.clone()),
            _ => Err(Errno::Invalid.into()),
        }
    }

    /// In the order of the names' hashes, as on ext4, so that a program which forgets to sort fails.
    pub(crate) fn list(&self, path: &Path) -> io::Result<Vec<(OsString, Stat)>> {
        let node = self.find(path, true)?.existing()?.clone();
        let folder = node.folder()?.borrow();
        node.allow(READ)?;
        let mut entries =
            Vec::from_iter(folder.current.iter().map(|(name, it)| (name.into(), it.stat())));
        entries.sort_by_cached_key(|(name, _): &(OsString, _)| {
            let mut hasher = DefaultHasher::new();
            name.hash(&mut hasher);
            hasher.finish()
        });
        Ok(entries)
    }

    pub(crate) fn create_folder(&mut self, path: &Path, mode: u32) -> io::Result<()> {
        let mut place = self.locate(path)?;
        place.has_slash = false;
        self.create(&place, Body::Folder(Default::default()), mode).map(drop)
    }

    pub(crate) fn symlink(&mut self, target: &Path, link: &Path) -> io::Result<()> {
        check(target)?;
        let node = self.create(&self.locate(link)?, Body::Link(target.to_owned()), 0)?;
        node.set_mode(0o777);
        Ok(())
    }

    pub(crate) fn hard_link(&mut self, original: &Path, link: &Path) -> io::Result<()> {
        let node = self.find(original, false)?.existing()?.clone();
        let place = self.locate(link)?;
        let slot = self.vacancy(&place)?;
        Errno::NotPermitted.unless(!node.is_folder())?;
        self.change_names(
            Action::Create(place.path().into()),
            vec![(slot, Some(node))],
            Vec::new(),
        );
        Ok(())
    }

    pub(super) fn create(&mut self, place: &Place, body: Body, mode: u32) -> io::Result<Rc<Node>> {
        let (slot, path) = (self.vacancy(place)?, Rc::<Path>::from(place.path()));
        let mode = mode & 0o7777 & !UMASK;
        let node = Rc::new(Node::new(self.next_number(), body, mode, path.clone(), self.now));
        self.change_names(Action::Create(path), vec![(slot, Some(node.clone()))], Vec::new());
        Ok(node)
    }

    /// The slot of a place at which something may be made.
    fn vacancy(&self, place: &Place) -> io::Result<Slot> {
        let slot = place.slot().filter(|_| place.node.is_none()).ok_or(Errno::Exists)?;
        Errno::NotFound.unless(!place.has_slash)?;
        slot.folder.allow(WRITE)?;
        self.have_room_for(NAME_SIZE)?;
        Ok(slot.clone())
    }

    pub(crate) fn remove_file(&mut self, path: &Path) -> io::Result<()> {
        let place = self.locate(path)?;
        Errno::IsFolder.unless(!place.existing()?.is_folder())?;
        Errno::NotFolder.unless(!place.has_slash)?;
        self.remove(&place)
    }

    pub(crate) fn remove_folder(&mut self, path: &Path) -> io::Result<()> {
        let place = self.locate(path)?;
        Errno::Invalid.unless(place.ending != Ending::Dot)?;
        Errno::NotEmpty.unless(place.ending != Ending::DotDot)?;
        Errno::Busy.unless(place.ending != Ending::Root)?;
        Errno::NotEmpty.unless(place.existing()?.folder()?.borrow().current.is_empty())?;
        self.remove(&place)
    }

    fn remove(&mut self, place: &Place) -> io::Result<()> {
        let slot = place.slot().ok_or(Errno::Busy)?.clone();
        slot.folder.allow(WRITE)?;
        self.change_names(Action::Remove(place.path().into()), vec![(slot, None)], Vec::new());
        Ok(())
    }

    pub(crate) fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let (from, to) = (self.locate(from)?, self.locate(to)?);
        let (old, new) = from.slot().zip(to.slot()).ok_or(Errno::Busy)?;
        let node = from.existing()?;
        Errno::NotFolder.unless(node.is_folder() || !(from.has_slash || to.has_slash))?;
        Errno::Invalid.unless(!to.is_inside(node))?;
        if let Some(replaced) = &to.node {
            Errno::NotEmpty.unless(!from.is_inside(replaced))?;
            if Rc::ptr_eq(node, replaced) {
                return Ok(());
            } else if node.is_folder() {
                Errno::NotEmpty.unless(replaced.folder()?.borrow().current.is_empty())?;
            } else {
                Errno::IsFolder.unless(!replaced.is_folder())?;
            }
        }
        old.folder.allow(WRITE)?;
        new.folder.allow(WRITE)?;
        // What moves to another folder must not be lost for want of that folder's name.
        let is_move = !Rc::ptr_eq(&old.folder, &new.folder);
        let way_there = if is_move { to.trail.clone() } else { Vec::new() };
        let path = Rc::<Path>::from(to.path());
        node.path.replace(path.clone());
        let slots = vec![(new.clone(), Some(node.clone())), (old.clone(), None)];
        self.change_names(Action::Rename(from.path().into(), path), slots, way_there);
        Ok(())
    }
}

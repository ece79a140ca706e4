//! The disks of a simulation. What takes `std` several system calls takes several operations
//! here, so that a crash can come between them.

mod file;
mod flags;
mod metadata;

use std::ffi::OsString;
use std::fs::{FileType, Metadata, Permissions};
use std::io::{Error, ErrorKind, Result, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use file::handle;

use super::{Disk, Entry, FileHandle, Listing};
use crate::fs::{DirBuilder, OpenOptions};
use crate::runtime::observe::Site;
use crate::sim::disk::{self, Action, NodeKind, OpenFlags, Stat, Volume};

/// The disk of the host whose request is being carried out.
pub(super) struct SimulatedDisk;

fn volume() -> Result<Volume> {
    Volume::current().ok_or_else(|| Error::other("the request has left its simulation"))
}

fn stat(path: &Path, follows_last: bool) -> Result<Stat> {
    volume()?.perform(Action::Read(path), |disk| disk.stat(path, follows_last))
}

fn list(path: &Path) -> Result<Vec<(OsString, Stat)>> {
    volume()?.perform(Action::Read(path), |disk| disk.list(path))
}

fn open_to_read(path: &Path) -> Result<disk::File> {
    volume()?.open(path, OpenFlags { read: true, ..OpenFlags::default() })
}

fn create(path: &Path, mode: u32) -> Result<disk::File> {
    let flags = OpenFlags { write: true, create: true, truncate: true, ..OpenFlags::default() };
    volume()?.open(path, OpenFlags { mode, ..flags })
}

fn create_folder(path: &Path, mode: u32) -> Result<()> {
    volume()?.perform(Action::Create(path), |disk| disk.create_folder(path, mode))
}

fn create_folders(path: &Path, mode: u32) -> Result<()> {
    let ensure = |path: &Path| match create_folder(path, mode) {
        Err(_) if stat(path, true).is_ok_and(|it| it.kind == NodeKind::Folder) => Ok(()),
        result => result,
    };
    let mut missing = Vec::new();
    for folder in path.ancestors().filter(|it| !it.as_os_str().is_empty()) {
        match ensure(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => missing.push(folder),
            Err(error) => return Err(error),
            Ok(()) => break,
        }
    }
    missing.into_iter().rev().try_for_each(ensure)
}

fn symlink(original: &Path, link: &Path) -> Result<()> {
    volume()?.perform(Action::Create(link), |disk| disk.symlink(original, link))
}

impl SimulatedDisk {
    /// `folder` must be canonical, since the way there may go through what is removed.
    fn empty(&self, folder: &Path) -> Result<()> {
        list(folder)?.into_iter().try_for_each(|(name, stat)| {
            let path = folder.join(name);
            match stat.kind {
                NodeKind::Folder => self.empty(&path).and_then(|()| self.remove_dir(&path)),
                _ => self.remove_file(&path),
            }
        })
    }
}

impl Disk for SimulatedDisk {
    fn open(&self, path: &Path, options: &OpenOptions, site: Site) -> Result<Box<dyn FileHandle>> {
        let file = volume()?.open(path, flags::of(&options.to_std())?)?;
        Ok(handle(Some(file), site))
    }

    fn read_dir(&self, path: &Path) -> Result<Box<dyn Listing>> {
        let (volume, entries) = (volume()?, list(path)?);
        let folder = Arc::new((path.to_owned(), volume.with(|disk| disk.canonicalize(path))?));
        let entry = |(name, stat)| SimulatedEntry { volume, folder: folder.clone(), name, stat };
        Ok(Box::new(Vec::from_iter(entries.into_iter().map(entry)).into_iter()))
    }

    fn create_dir(&self, path: &Path, options: &DirBuilder) -> Result<()> {
        #[cfg(unix)]
        let mode = options.mode.unwrap_or(0o777);
        #[cfg(not(unix))]
        let mode = 0o777;
        if options.recursive { create_folders(path, mode) } else { create_folder(path, mode) }
    }

    fn write(&self, path: &Path, contents: &[u8]) -> Result<()> {
        let file = create(path, 0o666)?;
        if contents.is_empty() { Ok(()) } else { file.write(contents) }
    }

    fn set_permissions(&self, path: &Path, permissions: Permissions) -> Result<()> {
        let mode = metadata::mode_of(&permissions);
        volume()?.perform(Action::Alter(path), |disk| disk.set_mode(path, mode))
    }

    fn canonicalize(&self, path: &Path) -> Result<PathBuf> {
        volume()?.perform(Action::Read(path), |disk| disk.canonicalize(path))
    }

    fn copy(&self, from: &Path, to: &Path) -> Result<u64> {
        let source = open_to_read(from)?;
        let Stat { kind: NodeKind::File, mode, .. } = source.with(disk::Disk::stat_file)? else {
            return Err(Error::new(ErrorKind::InvalidInput, "the source path is not a file"));
        };
        let copy = create(to, mode)?;
        copy.with(|disk, id| disk.set_file_mode(id, mode))?;
        for (offset, data) in source.with(disk::Disk::extents)? {
            copy.with(|disk, id| disk.seek(id, SeekFrom::Start(offset)))?;
            copy.write(&data)?;
        }
        let len = source.with(disk::Disk::stat_file)?.len;
        copy.with(|disk, id| disk.set_len(id, len)).map(|()| len)
    }

    fn hard_link(&self, original: &Path, link: &Path) -> Result<()> {
        volume()?.perform(Action::Create(link), |disk| disk.hard_link(original, link))
    }

    fn metadata(&self, path: &Path) -> Result<Metadata> {
        metadata::of(stat(path, true)?)
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        open_to_read(path)?.with(disk::Disk::read_whole)
    }

    fn read_link(&self, path: &Path) -> Result<PathBuf> {
        volume()?.perform(Action::Read(path), |disk| disk.read_link(path))
    }

    fn read_to_string(&self, path: &Path) -> Result<String> {
        std::io::read_to_string(&*self.read(path)?)
    }

    fn remove_dir(&self, path: &Path) -> Result<()> {
        volume()?.perform(Action::Remove(path), |disk| disk.remove_folder(path))
    }

    fn remove_dir_all(&self, path: &Path) -> Result<()> {
        if stat(path, false)?.kind == NodeKind::Link {
            return self.remove_file(path);
        }
        self.empty(&self.canonicalize(path)?)?;
        match self.remove_dir(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }

    fn remove_file(&self, path: &Path) -> Result<()> {
        volume()?.perform(Action::Remove(path), |disk| disk.remove_file(path))
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        volume()?.perform(Action::Rename(from, to), |disk| disk.rename(from, to))
    }

    #[cfg(unix)]
    fn symlink(&self, original: &Path, link: &Path) -> Result<()> {
        symlink(original, link)
    }

    #[cfg(windows)]
    fn symlink_dir(&self, original: &Path, link: &Path) -> Result<()> {
        symlink(original, link)
    }

    #[cfg(windows)]
    fn symlink_file(&self, original: &Path, link: &Path) -> Result<()> {
        symlink(original, link)
    }

    fn symlink_metadata(&self, path: &Path) -> Result<Metadata> {
        metadata::of(stat(path, false)?)
    }

    fn try_exists(&self, path: &Path) -> Result<bool> {
        match stat(path, true) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            result => result.map(|_| true),
        }
    }
}

#[derive(Debug)]
struct SimulatedEntry {
    volume: Volume,
    /// The folder's path as it was given, and in its canonical form.
    folder: Arc<(PathBuf, PathBuf)>,
    name: OsString,
    /// As it was when the folder was listed.
    stat: Stat,
}

impl Listing for std::vec::IntoIter<SimulatedEntry> {
    fn next_entry(&mut self) -> Option<Result<Arc<dyn Entry>>> {
        Some(Ok(Arc::new(self.next()?)))
    }
}

impl Entry for SimulatedEntry {
    fn path(&self) -> PathBuf {
        self.folder.0.join(&self.name)
    }

    fn file_name(&self) -> OsString {
        self.name.clone()
    }

    #[cfg(unix)]
    fn ino(&self) -> u64 {
        self.stat.number
    }

    fn metadata(&self) -> Result<Metadata> {
        let path = self.folder.1.join(&self.name);
        metadata::of(self.volume.perform(Action::Read(&path), |disk| disk.stat(&path, false))?)
    }

    fn file_type(&self) -> Result<FileType> {
        metadata::file_type(self.stat)
    }
}

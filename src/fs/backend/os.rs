//! The system's own files. Writes to an open one go through a write queue.

use std::ffi::OsString;
use std::fs::{self, FileTimes, FileType, Metadata, Permissions};
use std::io::{ErrorKind, IoSlice, Read, Result, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

#[cfg(target_os = "linux")]
use super::cached::{self, Storage};
use super::{Disk, Entry, FileHandle, Listing, OpenFile, dropped};
use crate::fs::{DirBuilder, OpenOptions};
use crate::io::write_queue::{WriteQueue, Writer};
use crate::runtime::observe::Site;
use crate::sys::Process;

pub(super) struct OsDisk;

/// Methods that pass their arguments on to a function of std's.
macro_rules! forward {
    ($($(#[$cfg:meta])* $name:ident($($argument:ident: $type:ty),*) -> $output:ty = $call:path;)*) => {$(
        $(#[$cfg])*
        fn $name(&self, $($argument: $type),*) -> Result<$output> {
            $call($($argument),*)
        }
    )*};
}

impl Disk for OsDisk {
    fn open(&self, path: &Path, options: &OpenOptions, site: Site) -> Result<Box<dyn FileHandle>> {
        Ok(adopt(options.to_std().open(path)?, site))
    }

    fn read_dir(&self, path: &Path) -> Result<Box<dyn Listing>> {
        Ok(Box::new(fs::read_dir(path)?))
    }

    fn create_dir(&self, path: &Path, options: &DirBuilder) -> Result<()> {
        options.to_std().create(path)
    }

    forward! {
        write(path: &Path, contents: &[u8]) -> () = fs::write;
        set_permissions(path: &Path, permissions: Permissions) -> () = fs::set_permissions;
        canonicalize(path: &Path) -> PathBuf = fs::canonicalize;
        copy(from: &Path, to: &Path) -> u64 = fs::copy;
        hard_link(original: &Path, link: &Path) -> () = fs::hard_link;
        metadata(path: &Path) -> Metadata = fs::metadata;
        read(path: &Path) -> Vec<u8> = fs::read;
        read_link(path: &Path) -> PathBuf = fs::read_link;
        read_to_string(path: &Path) -> String = fs::read_to_string;
        remove_dir(path: &Path) -> () = fs::remove_dir;
        remove_dir_all(path: &Path) -> () = fs::remove_dir_all;
        remove_file(path: &Path) -> () = fs::remove_file;
        rename(from: &Path, to: &Path) -> () = fs::rename;
        #[cfg(unix)]
        symlink(original: &Path, link: &Path) -> () = std::os::unix::fs::symlink;
        #[cfg(windows)]
        symlink_dir(original: &Path, link: &Path) -> () = std::os::windows::fs::symlink_dir;
        #[cfg(windows)]
        symlink_file(original: &Path, link: &Path) -> () = std::os::windows::fs::symlink_file;
        symlink_metadata(path: &Path) -> Metadata = fs::symlink_metadata;
        try_exists(path: &Path) -> bool = fs::exists;
    }

    #[cfg(target_os = "linux")]
    fn cached_open(&self, path: &Path, site: Site) -> Option<Result<Box<dyn FileHandle>>> {
        Some(cached::open(path)?.map(|(file, storage)| {
            let handle = OsHandle::new(file, WriteQueue::new("a file"), site);
            handle.storage.get_or_init(|| Some(storage));
            handle as _
        }))
    }

    #[cfg(target_os = "linux")]
    fn cached_read(&self, path: &Path) -> Option<Result<Vec<u8>>> {
        cached::read_whole(path)
    }

    #[cfg(target_os = "linux")]
    fn cached_metadata(&self, path: &Path, follows_link: bool) -> Option<Result<Metadata>> {
        cached::metadata(path, follows_link)
    }
}

struct OsHandle {
    writer: Writer<fs::File>,
    /// The process that opened the file.
    opener: Process,
    /// Found out at the first read. `None` if reads have to go to the pool.
    #[cfg(target_os = "linux")]
    storage: std::sync::OnceLock<Option<Storage>>,
}

impl OsHandle {
    fn new(file: fs::File, queue: Arc<WriteQueue>, site: Site) -> Box<Self> {
        Box::new(Self {
            writer: Writer::new(Arc::new(file), queue, site),
            opener: Process::current(),
            #[cfg(target_os = "linux")]
            storage: std::sync::OnceLock::new(),
        })
    }

    /// How the file is stored, if it is local and regular, and its writes are done.
    #[cfg(target_os = "linux")]
    fn settled_storage(&self) -> Option<Storage> {
        self.writer.queue.is_drained().then_some(())?;
        *self.storage.get_or_init(|| cached::storage_of(self.as_std()))
    }

    /// The same, if the position is free too. A clone's read locks it while waiting for the disk.
    #[cfg(target_os = "linux")]
    fn idle_storage(&self) -> Option<Storage> {
        self.settled_storage().filter(|_| self.writer.queue.is_unused())
    }
}

pub(in crate::fs) fn adopt(file: fs::File, site: Site) -> Box<dyn FileHandle> {
    OsHandle::new(file, WriteQueue::new("a file"), site)
}

impl FileHandle for OsHandle {
    fn poll_write(
        &mut self,
        cx: &Context<'_>,
        data: &[IoSlice<'_>],
        limit: usize,
    ) -> Poll<Result<usize>> {
        self.writer.poll_write_at_most(cx, data, limit)
    }

    fn poll_flush(&mut self, cx: &Context<'_>) -> Poll<Result<()>> {
        self.writer.poll_flushed(cx)
    }

    fn take_failure(&self, even_if_told: bool) -> Result<()> {
        self.writer.take_failure(even_if_told)
    }

    fn step_back(&self, count: usize) -> Result<()> {
        self.as_std().seek_relative(-(count as i64))
    }

    fn lend(&self) -> Box<dyn OpenFile> {
        Box::new(OsFile {
            file: self.writer.sink.clone(),
            queue: self.writer.queue.clone(),
            last_batch: self.writer.last_batch.load(Relaxed),
            site: self.writer.site,
        })
    }

    /// The threads that were using an inherited file are not in this process.
    fn is_busy(&self) -> bool {
        Arc::strong_count(&self.writer.sink) > 1 && self.opener.is_current()
            || self.writer.queue.has_yet_to_write(self.writer.last_batch.load(Relaxed))
    }

    fn has_unreported_failure(&self) -> bool {
        self.writer.has_unreported_failure()
    }

    fn as_std(&self) -> &fs::File {
        &self.writer.sink
    }

    fn into_std(self: Box<Self>) -> fs::File {
        let file = self.writer.sink.clone();
        drop(self);
        Arc::try_unwrap(file)
            .or_else(|inherited| inherited.try_clone())
            .expect("no free descriptor")
    }

    #[cfg(target_os = "linux")]
    fn cached_read(&self, buffer: &mut [u8]) -> Option<usize> {
        cached::read(self.as_std(), self.idle_storage()?, buffer)
    }

    #[cfg(target_os = "linux")]
    fn cached_seek(&self, position: SeekFrom) -> Option<u64> {
        self.idle_storage().and_then(|_| self.as_std().seek(position).ok())
    }

    #[cfg(target_os = "linux")]
    fn cached_metadata(&self) -> Option<Metadata> {
        self.settled_storage().and_then(|_| self.as_std().metadata().ok())
    }
}

impl Drop for OsHandle {
    fn drop(&mut self) {
        let batch = *self.writer.last_batch.get_mut();
        if self.writer.queue.has_yet_to_write(batch) {
            dropped::add(&self.writer.sink, &self.writer.queue, batch);
        }
    }
}

struct OsFile {
    file: Arc<fs::File>,
    queue: Arc<WriteQueue>,
    /// Where the handle's own writes end.
    last_batch: u64,
    site: Site,
}

impl OsFile {
    /// The file, with the writes of all its clones done.
    fn written(&self) -> &fs::File {
        self.finish_writes();
        &self.file
    }

    /// Linux says only once that it could not store what it had taken.
    fn sync(&self, sync: fn(&fs::File) -> Result<()>) -> Result<()> {
        sync(self.written()).inspect_err(|error| {
            const EIO: i32 = 5;
            let is_io_error = cfg!(unix) && error.raw_os_error() == Some(EIO);
            if is_io_error
                || matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
            {
                self.queue.note_lost(self.site, error);
            }
        })
    }
}

impl OpenFile for OsFile {
    /// On a socket or a device, a clone's write may be waiting for this very read.
    fn read(&self, buffer: &mut [u8]) -> Result<usize> {
        self.queue.drain_through(self.last_batch);
        loop {
            match (&*self.file).read(buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }

    fn seek(&self, position: SeekFrom) -> Result<u64> {
        self.written().seek(position)
    }

    fn sync_all(&self) -> Result<()> {
        self.sync(fs::File::sync_all)
    }

    fn sync_data(&self) -> Result<()> {
        self.sync(fs::File::sync_data)
    }

    fn set_len(&self, size: u64) -> Result<()> {
        self.written().set_len(size)
    }

    fn metadata(&self) -> Result<Metadata> {
        self.written().metadata()
    }

    fn set_permissions(&self, permissions: Permissions) -> Result<()> {
        self.written().set_permissions(permissions)
    }

    fn set_times(&self, times: FileTimes) -> Result<()> {
        self.written().set_times(times)
    }

    fn try_clone(&self, site: Site) -> Result<Box<dyn FileHandle>> {
        Ok(OsHandle::new(self.written().try_clone()?, self.queue.clone(), site))
    }

    fn finish_writes(&self) {
        self.queue.drain_through(u64::MAX);
    }
}

impl Listing for fs::ReadDir {
    fn next_entry(&mut self) -> Option<Result<Arc<dyn Entry>>> {
        Some(self.next()?.map(|entry| Arc::new(entry) as _))
    }
}

/// Each call is to std's method of that name.
impl Entry for fs::DirEntry {
    fn path(&self) -> PathBuf {
        self.path()
    }

    fn file_name(&self) -> OsString {
        self.file_name()
    }

    #[cfg(unix)]
    fn ino(&self) -> u64 {
        std::os::unix::fs::DirEntryExt::ino(self)
    }

    fn metadata(&self) -> Result<Metadata> {
        self.metadata()
    }

    fn file_type(&self) -> Result<FileType> {
        self.file_type()
    }

    /// The path leads elsewhere if the folder has been moved since it was opened.
    #[cfg(target_os = "linux")]
    fn cached_metadata(&self) -> Option<Metadata> {
        let metadata = cached::metadata(&self.path(), false)?.ok()?;
        (std::os::unix::fs::MetadataExt::ino(&metadata) == Entry::ino(self)).then_some(metadata)
    }
}

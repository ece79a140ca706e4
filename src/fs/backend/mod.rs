//! The operations that the public types of `fs` are built on. [`os`] implements them with `std`,
//! and `simulated` on the disks of a simulation.
//!
//! A method that takes no `Context` may block, unless it says otherwise, and is called inside a
//! [request](super::request). A file or folder stays with the backend that opened it.
//!
//! A method named `cached_*` is called on the loop's thread before its request would start. It
//! never blocks, and gives `None` to leave the request to the pool.

#[cfg(target_os = "linux")]
mod cached;
pub(super) mod dropped;
#[cfg(target_os = "linux")]
mod mounts;
mod os;
#[cfg(feature = "sim")]
mod simulated;

use std::ffi::OsString;
use std::fmt::Debug;
use std::fs::{self, FileTimes, FileType, Metadata, Permissions};
use std::io::{IoSlice, Result, SeekFrom};
use std::panic::RefUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::task::{Context, Poll};

use super::{DirBuilder, OpenOptions};
use crate::runtime::observe::Site;

/// The most bytes that one request copies on the loop's thread, which takes tens of microseconds.
pub(super) const MOST_CACHED_BYTES: usize = 256 << 10;

/// The disk of the task that is running.
pub(super) fn current() -> &'static dyn Disk {
    #[cfg(feature = "sim")]
    if crate::sim::disk::Volume::current().is_some() {
        return &simulated::SimulatedDisk;
    }
    &os::OsDisk
}

/// Takes over a real file, which a simulation refuses to use.
pub(super) fn adopt(file: fs::File, site: Site) -> Box<dyn FileHandle> {
    #[cfg(feature = "sim")]
    if crate::sim::disk::Volume::current().is_some() {
        return simulated::handle(None, site);
    }
    os::adopt(file, site)
}

/// What takes paths. Each operation means what its namesake in [`std::fs`] does.
pub(super) trait Disk: Send + Sync {
    fn open(&self, path: &Path, options: &OpenOptions, site: Site) -> Result<Box<dyn FileHandle>>;
    fn read_dir(&self, path: &Path) -> Result<Box<dyn Listing>>;
    fn create_dir(&self, path: &Path, options: &DirBuilder) -> Result<()>;
    fn write(&self, path: &Path, contents: &[u8]) -> Result<()>;
    fn set_permissions(&self, path: &Path, permissions: Permissions) -> Result<()>;
    fn canonicalize(&self, path: &Path) -> Result<PathBuf>;
    fn copy(&self, from: &Path, to: &Path) -> Result<u64>;
    fn hard_link(&self, original: &Path, link: &Path) -> Result<()>;
    fn metadata(&self, path: &Path) -> Result<Metadata>;
    fn read(&self, path: &Path) -> Result<Vec<u8>>;
    fn read_link(&self, path: &Path) -> Result<PathBuf>;
    fn read_to_string(&self, path: &Path) -> Result<String>;
    fn remove_dir(&self, path: &Path) -> Result<()>;
    fn remove_dir_all(&self, path: &Path) -> Result<()>;
    fn remove_file(&self, path: &Path) -> Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> Result<()>;
    #[cfg(unix)]
    fn symlink(&self, original: &Path, link: &Path) -> Result<()>;
    #[cfg(windows)]
    fn symlink_dir(&self, original: &Path, link: &Path) -> Result<()>;
    #[cfg(windows)]
    fn symlink_file(&self, original: &Path, link: &Path) -> Result<()>;
    fn symlink_metadata(&self, path: &Path) -> Result<Metadata>;
    fn try_exists(&self, path: &Path) -> Result<bool>;

    /// Opens a file for reading only.
    fn cached_open(&self, _: &Path, _: Site) -> Option<Result<Box<dyn FileHandle>>> {
        None
    }
    fn cached_read(&self, _: &Path) -> Option<Result<Vec<u8>>> {
        None
    }
    fn cached_metadata(&self, _: &Path, _follows_link: bool) -> Option<Result<Metadata>> {
        None
    }
}

/// What a [`File`](super::File) owns. No method blocks. How accepted writes get to the disk is up
/// to the backend.
pub(super) trait FileHandle: Send + Sync {
    /// Accepts at most `limit` bytes.
    fn poll_write(
        &mut self,
        cx: &Context<'_>,
        data: &[IoSlice<'_>],
        limit: usize,
    ) -> Poll<Result<usize>>;
    /// Fails if any accepted bytes were ever lost.
    fn poll_flush(&mut self, cx: &Context<'_>) -> Poll<Result<()>>;
    /// Fails if accepted bytes were lost and the program has yet to hear, or `even_if_told`.
    fn take_failure(&self, even_if_told: bool) -> Result<()>;
    /// Moves the position back over bytes that were read.
    fn step_back(&self, count: usize) -> Result<()>;
    /// The file, for one request to use.
    fn lend(&self) -> Box<dyn OpenFile>;
    /// Whether a write or a request is using the file.
    fn is_busy(&self) -> bool;
    fn has_unreported_failure(&self) -> bool;
    /// A simulated file has no descriptor, so the two methods below panic for it.
    fn is_simulated(&self) -> bool {
        false
    }
    fn as_std(&self) -> &fs::File;
    /// The handle must not be busy.
    fn into_std(self: Box<Self>) -> fs::File;

    fn cached_read(&self, _: &mut [u8]) -> Option<usize> {
        None
    }
    fn cached_seek(&self, _: SeekFrom) -> Option<u64> {
        None
    }
    fn cached_metadata(&self) -> Option<Metadata> {
        None
    }
}

/// What requests do to an open file. Each operation comes after the writes that were accepted.
pub(super) trait OpenFile: Send {
    fn read(&self, buffer: &mut [u8]) -> Result<usize>;
    fn seek(&self, position: SeekFrom) -> Result<u64>;
    fn sync_all(&self) -> Result<()>;
    fn sync_data(&self) -> Result<()>;
    fn set_len(&self, size: u64) -> Result<()>;
    fn metadata(&self) -> Result<Metadata>;
    fn set_permissions(&self, permissions: Permissions) -> Result<()>;
    fn set_times(&self, times: FileTimes) -> Result<()>;
    fn try_clone(&self, site: Site) -> Result<Box<dyn FileHandle>>;
    /// Waits for the writes, and does nothing else.
    fn finish_writes(&self);
}

/// The entries of a folder that have yet to be read.
pub(super) trait Listing: Debug + Send {
    fn next_entry(&mut self) -> Option<Result<Arc<dyn Entry>>>;
}

/// Something in a folder. Only `metadata` and `file_type` may block.
pub(super) trait Entry: Debug + Send + Sync + RefUnwindSafe {
    fn path(&self) -> PathBuf;
    fn file_name(&self) -> OsString;
    #[cfg(unix)]
    fn ino(&self) -> u64;
    fn metadata(&self) -> Result<Metadata>;
    fn file_type(&self) -> Result<FileType>;

    fn cached_metadata(&self) -> Option<Metadata> {
        None
    }
}

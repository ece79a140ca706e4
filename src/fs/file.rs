//! An open file, and the requests that leave its position alone.

use std::fs::{self, FileTimes, Metadata, Permissions};
use std::future::poll_fn;
use std::panic::Location;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};
use std::{fmt, io};

use super::OpenOptions;
use super::backend::{FileHandle, OpenFile, adopt};
use super::file_io::FileIo;
use super::request::{cached_or_request, request};
use crate::io::traits::{impl_read, impl_seek, impl_write};
use crate::runtime::observe::Site;

/// An open file.
///
/// A write is accepted at once and carried out on the pool, in order, even if the file or the loop
/// is dropped without a flush. Flush before another process or handle has to see the bytes.
///
/// If a write fails, the next call gives the error, and so does every later flush and sync of the
/// file and its clones. An error that no call returns is printed, and fails `#[phaseloop::main]`
/// or a test.
///
/// ```
/// use phaseloop::{fs::File, prelude::*};
/// use std::io::SeekFrom;
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("note");
/// phaseloop::run(async {
///     let mut file = File::create_new(&path).await?;
///     file.write_all(b"hello").await?;
///     file.seek(SeekFrom::Start(1)).await?;
///     let mut text = String::new();
///     file.read_to_string(&mut text).await?;
///     assert_eq!(text, "ello");
///     file.sync_all().await
/// })
/// .unwrap();
/// ```
pub struct File(FileIo);

impl File {
    pub(super) fn new(handle: Box<dyn FileHandle>, site: Site) -> Self {
        Self(FileIo::new(handle, site))
    }

    /// Opens a file for reading.
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Self>> {
        Self::options().read(true).open(path)
    }

    /// Creates or empties a file, and opens it for writing.
    #[track_caller]
    pub fn create(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Self>> {
        Self::options().write(true).create(true).truncate(true).open(path)
    }

    /// Creates a file that must not exist, and opens it for reading and writing.
    #[track_caller]
    pub fn create_new<P: AsRef<Path>>(path: P) -> impl Future<Output = io::Result<Self>> {
        Self::options().read(true).write(true).create_new(true).open(path)
    }

    /// Other ways to open a file.
    #[must_use]
    pub fn options() -> OpenOptions {
        OpenOptions::new()
    }

    /// Takes over an open file. In a simulation, each use of the result fails.
    #[track_caller]
    pub fn from_std(std: fs::File) -> Self {
        Self::new(adopt(std, Location::caller()), Location::caller())
    }

    fn std(&self) -> &fs::File {
        self.0.handle.as_std()
    }

    /// Makes `call` on the pool, after the writes that have been accepted.
    #[track_caller]
    fn after_writes<T: Send + 'static>(
        &self,
        call: impl FnOnce(&dyn OpenFile) -> io::Result<T> + Send + 'static,
    ) -> impl Future<Output = io::Result<T>> {
        self.cached_or_after_writes(|_| None, call)
    }

    #[track_caller]
    fn cached_or_after_writes<T: Send + 'static>(
        &self,
        attempt: fn(&dyn FileHandle) -> Option<T>,
        call: impl FnOnce(&dyn OpenFile) -> io::Result<T> + Send + 'static,
    ) -> impl Future<Output = io::Result<T>> {
        let file = self.0.handle.lend();
        let attempt = move || attempt(&*self.0.handle).map(Ok);
        let done = cached_or_request(attempt, move || call(&*file));
        async {
            let result = done.await;
            self.0.handle.take_failure(false).and(result)
        }
    }

    /// Like [`Self::after_writes`], but fails if accepted bytes were ever lost.
    #[track_caller]
    fn sync(
        &self,
        call: fn(&dyn OpenFile) -> io::Result<()>,
    ) -> impl Future<Output = io::Result<()>> {
        let done = self.after_writes(call);
        async {
            let result = done.await;
            self.0.handle.take_failure(true).and(result)
        }
    }

    /// Waits until contents and metadata are on the disk.
    #[track_caller]
    pub fn sync_all(&self) -> impl Future<Output = io::Result<()>> {
        self.sync(|file| file.sync_all())
    }

    /// Waits until the contents are on the disk.
    #[track_caller]
    pub fn sync_data(&self) -> impl Future<Output = io::Result<()>> {
        self.sync(|file| file.sync_data())
    }

    /// Cuts the file short, or extends it with zeros. The position stays.
    #[track_caller]
    pub fn set_len(&self, size: u64) -> impl Future<Output = io::Result<()>> {
        let done = self.after_writes(move |file| file.set_len(size));
        async {
            self.0.is_stale.store(true, Relaxed);
            done.await
        }
    }

    /// Describes the file, with the accepted writes counted.
    #[track_caller]
    pub fn metadata(&self) -> impl Future<Output = io::Result<Metadata>> {
        self.cached_or_after_writes(|handle| handle.cached_metadata(), |file| file.metadata())
    }

    /// Changes the permissions.
    #[track_caller]
    pub fn set_permissions(
        &self,
        permissions: Permissions,
    ) -> impl Future<Output = io::Result<()>> {
        self.after_writes(move |file| file.set_permissions(permissions))
    }

    /// Changes the timestamps.
    #[track_caller]
    pub fn set_times(&self, times: FileTimes) -> impl Future<Output = io::Result<()>> {
        self.after_writes(move |file| file.set_times(times))
    }

    /// Changes the time of the last modification.
    #[track_caller]
    pub fn set_modified(&self, time: SystemTime) -> impl Future<Output = io::Result<()>> {
        self.set_times(FileTimes::new().set_modified(time))
    }

    /// A second handle, which shares the position. Writes through the two keep their order.
    #[track_caller]
    pub fn try_clone(&self) -> impl Future<Output = io::Result<Self>> {
        let site = Location::caller();
        let cloned = self.after_writes(move |file| file.try_clone(site));
        async move {
            let mut clone = Self::new(cloned.await?, site);
            clone.set_max_buf_size(self.max_buf_size());
            Ok(clone)
        }
    }

    /// Waits for what is under way, and gives the file back. A failed write is printed.
    ///
    /// # Panics
    /// In a simulation, whose files have no descriptor.
    pub async fn into_std(mut self) -> fs::File {
        let _ = poll_fn(|cx| self.0.poll_job(cx)).await;
        if self.0.handle.is_busy() {
            let file = self.0.handle.lend();
            let finish = move || {
                file.finish_writes();
                Ok(())
            };
            let _ = request(finish).await;
        }
        // Only a request whose future was dropped can still be using the file.
        while self.0.handle.is_busy() {
            let nap = || {
                std::thread::sleep(Duration::from_millis(1));
                Ok(())
            };
            let _ = request(nap).await;
        }
        self.unwrap()
    }

    /// Gives the file back, unless something is under way or a failed write has yet to be reported.
    /// A simulated file is never given back.
    #[allow(clippy::result_large_err, reason = "tokio's signature")]
    pub fn try_into_std(self) -> Result<fs::File, Self> {
        let handle = &self.0.handle;
        if self.0.has_job()
            || handle.is_busy()
            || handle.has_unreported_failure()
            || handle.is_simulated()
        {
            return Err(self);
        }
        Ok(self.unwrap())
    }

    fn unwrap(mut self) -> fs::File {
        self.0.unread();
        self.0.handle.into_std()
    }

    /// Sets the most bytes that one read or write handles, at first 2 MiB.
    ///
    /// # Panics
    /// If it is zero.
    #[track_caller]
    pub fn set_max_buf_size(&mut self, max_buf_size: usize) {
        assert!(max_buf_size > 0, "`max_buf_size` must be greater than 0");
        self.0.call_limit = max_buf_size;
    }

    /// The most bytes that one read or write handles.
    pub fn max_buf_size(&self) -> usize {
        self.0.call_limit
    }
}

impl_read!(File => .0);
impl_write!(File => .0);
impl_seek!(File => .0);

impl From<fs::File> for File {
    #[track_caller]
    fn from(std: fs::File) -> Self {
        Self::from_std(std)
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("phaseloop::fs::File");
        match self.0.handle.is_simulated() {
            true => fields.finish_non_exhaustive(),
            false => fields.field("std", self.std()).finish(),
        }
    }
}

macro_rules! descriptor_traits {
    ($owned:ty, $as:ident::$as_fn:ident -> $borrowed:ty, $as_raw:ident::$as_raw_fn:ident -> $raw:ty) => {
        impl From<$owned> for File {
            #[track_caller]
            fn from(owned: $owned) -> Self {
                Self::from_std(owned.into())
            }
        }

        impl os::$as for File {
            fn $as_fn(&self) -> $borrowed {
                self.std().$as_fn()
            }
        }

        impl os::$as_raw for File {
            fn $as_raw_fn(&self) -> $raw {
                self.std().$as_raw_fn()
            }
        }
    };
}

#[cfg(unix)]
use std::os::fd as os;
#[cfg(windows)]
use std::os::windows::io as os;

#[cfg(unix)]
descriptor_traits!(os::OwnedFd, AsFd::as_fd -> os::BorrowedFd<'_>, AsRawFd::as_raw_fd -> os::RawFd);
#[cfg(windows)]
descriptor_traits!(
    os::OwnedHandle,
    AsHandle::as_handle -> os::BorrowedHandle<'_>,
    AsRawHandle::as_raw_handle -> os::RawHandle
);

#[cfg(unix)]
impl os::FromRawFd for File {
    unsafe fn from_raw_fd(fd: os::RawFd) -> Self {
        // SAFETY: the caller's promise.
        Self::from_std(unsafe { fs::File::from_raw_fd(fd) })
    }
}

#[cfg(windows)]
impl os::FromRawHandle for File {
    unsafe fn from_raw_handle(handle: os::RawHandle) -> Self {
        // SAFETY: the caller's promise.
        Self::from_std(unsafe { fs::File::from_raw_handle(handle) })
    }
}

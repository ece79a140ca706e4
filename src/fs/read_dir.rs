use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{FileType, Metadata};
use std::future::poll_fn;
use std::io;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use super::backend::{Entry, Listing};
use super::request::{cached_or_request, on_disk, start};
use crate::runtime::observe::Site;
use crate::runtime::task::JoinHandle;
use crate::util::shim::unpoison;

/// How many entries one trip to the pool fetches.
const BATCH: usize = 128;

type Batch = VecDeque<io::Result<DirEntry>>;

/// Lists a folder, in no particular order and without `.` and `..`.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let folder = folder.path();
/// phaseloop::run(async {
///     phaseloop::fs::write(folder.join("note"), "hello").await?;
///     let mut entries = phaseloop::fs::read_dir(folder).await?;
///     assert_eq!(entries.next_entry().await?.unwrap().file_name(), "note");
///     assert!(entries.next_entry().await?.is_none());
///     std::io::Result::Ok(())
/// })
/// .unwrap();
/// ```
#[track_caller]
pub fn read_dir(path: impl AsRef<Path>) -> impl Future<Output = io::Result<ReadDir>> {
    let (owned, site) = (path.as_ref().to_owned(), Location::caller());
    on_disk(path, move |disk| {
        let mut folder = ReadDir { ready: Batch::new(), rest: None, job: None, site };
        let rest = Arc::new(Mutex::new(disk.read_dir(&owned)?));
        folder.ready = fetch(&rest);
        folder.rest = Some(rest).filter(|_| folder.ready.len() == BATCH);
        Ok(folder)
    })
}

fn fetch(rest: &Mutex<Box<dyn Listing>>) -> Batch {
    let describe = |entry: Arc<dyn Entry>| DirEntry { kind: entry.file_type().ok(), entry };
    let mut rest = unpoison(rest.lock());
    std::iter::from_fn(|| Some(rest.next_entry()?.map(describe))).take(BATCH).collect()
}

/// The stream of [`read_dir`], which has an example.
#[derive(Debug)]
#[must_use = "streams do nothing unless polled"]
pub struct ReadDir {
    ready: Batch,
    /// Shared with the job, so that it survives one that is dropped with its loop.
    rest: Option<Arc<Mutex<Box<dyn Listing>>>>,
    job: Option<JoinHandle<Batch>>,
    site: Site,
}

impl ReadDir {
    /// The next entry, or `None` after the last. Dropping the future loses nothing.
    pub async fn next_entry(&mut self) -> io::Result<Option<DirEntry>> {
        poll_fn(|cx| self.poll_next_entry(cx)).await
    }

    /// Polls for the next entry.
    pub fn poll_next_entry(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<DirEntry>>> {
        while let Some(rest) = self.rest.as_ref().filter(|_| self.ready.is_empty()).cloned() {
            let job = match &mut self.job {
                Some(job) => job,
                None => self.job.insert(start(self.site, false, move || fetch(&rest))?),
            };
            let fetched = ready!(Pin::new(job).poll(cx));
            self.job = None;
            // A job that was dropped with its loop has fetched nothing.
            let Ok(fetched) = fetched else { continue };
            self.ready = fetched;
            self.rest.take_if(|_| self.ready.len() < BATCH);
        }
        Poll::Ready(self.ready.pop_front().transpose())
    }
}

impl futures_core::Stream for ReadDir {
    type Item = io::Result<DirEntry>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_next_entry(cx).map(Result::transpose)
    }
}

/// Something in a folder. [`read_dir`] has an example.
#[derive(Debug)]
pub struct DirEntry {
    entry: Arc<dyn Entry>,
    kind: Option<FileType>,
}

impl DirEntry {
    /// The folder's path joined with the entry's name.
    pub fn path(&self) -> PathBuf {
        self.entry.path()
    }

    /// The name alone.
    pub fn file_name(&self) -> OsString {
        self.entry.file_name()
    }

    /// The inode number.
    #[cfg(unix)]
    pub fn ino(&self) -> u64 {
        self.entry.ino()
    }

    /// Describes the entry, without following a link.
    #[track_caller]
    pub fn metadata(&self) -> impl Future<Output = io::Result<Metadata>> {
        let entry = self.entry.clone();
        cached_or_request(|| self.entry.cached_metadata().map(Ok), move || entry.metadata())
    }

    /// Whether it is a file, a folder or a link. That is nearly always known without waiting.
    pub async fn file_type(&self) -> io::Result<FileType> {
        match self.kind {
            Some(kind) => Ok(kind),
            None => Ok(self.metadata().await?.file_type()),
        }
    }
}

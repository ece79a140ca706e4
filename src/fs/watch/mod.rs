//! Hearing of changes to a file or folder: libuv's `uv_fs_event_t` and `uv_fs_poll_t`.

#[cfg(target_os = "linux")]
mod inotify;
mod polling;

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::future::poll_fn;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io};

use crate::runtime::observe::{Cause, Site};
use crate::runtime::{HasPending, Mailbox, Wait, refuse_in_simulation, with_loop};

/// How many changes wait for a reader before they give way to [`ChangeKind::Overflow`].
const BACKLOG: usize = 4096;

/// Watches a file, or a folder and the entries directly in it, from now until the stream is dropped.
///
/// The watch follows the path and not the file. So it goes on after an editor has replaced the
/// file, after a link anywhere on the path has been pointed elsewhere, and after the file or a
/// folder above it has been removed and made again. Linux reports changes as they happen. Other
/// systems look four times a second, as [`watch_polling`] does.
///
/// ```
/// use phaseloop::fs::{self, ChangeKind};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let folder = folder.path();
/// phaseloop::run(async {
///     let mut changes = fs::watch(folder)?;
///     fs::write(folder.join("new"), "").await?;
///     let change = changes.recv().await?;
///     assert_eq!((change.kind, change.path), (ChangeKind::Created, folder.join("new")));
///     std::io::Result::Ok(())
/// })
/// .unwrap();
/// ```
///
/// # Errors
/// If nothing is at the path, or the system's limit on watches is reached, or in a simulation.
#[track_caller]
pub fn watch(path: impl AsRef<Path>) -> io::Result<Watch> {
    let path = path.as_ref();
    #[cfg(target_os = "linux")]
    return Watch::new(path, |path, changes| {
        inotify::Subscription::new(path, changes).map(Source::Inotify)
    });
    #[cfg(not(target_os = "linux"))]
    {
        refuse_in_simulation("a watch")?;
        std::fs::metadata(path).map_err(|error| cannot_watch(path, &error))?;
        watch_polling(path, Duration::from_millis(250))
    }
}

/// Like [`watch`], but compares sizes, times and permissions every `period` while it is awaited.
/// That also works on network file systems, and for a path that does not exist yet.
///
/// The first look is taken in this call, and later ones on the pool.
///
/// ```
/// use phaseloop::fs::{self, ChangeKind};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("ready");
/// phaseloop::run(async {
///     let mut changes = fs::watch_polling(&path, std::time::Duration::from_millis(5))?;
///     fs::write(&path, "").await?;
///     assert_eq!(changes.recv().await?.kind, ChangeKind::Created);
///     std::io::Result::Ok(())
/// })
/// .unwrap();
/// ```
///
/// # Errors
/// If `period` is zero, or the path may not be looked at, or in a simulation.
#[track_caller]
pub fn watch_polling(path: impl AsRef<Path>, period: Duration) -> io::Result<Watch> {
    Watch::new(path.as_ref(), |path, _| polling::Poller::new(path, period).map(Source::Polling))
}

fn cannot_watch(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot watch {path:?}: {error}"))
}

/// Whether an error says only that nothing is at a path.
fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
        || is_link_cycle(error)
}

fn is_link_cycle(error: &io::Error) -> bool {
    #[cfg(unix)]
    const CODE: i32 = rustix::io::Errno::LOOP.raw_os_error();
    // Windows calls it ERROR_CANT_RESOLVE_FILENAME.
    #[cfg(not(unix))]
    const CODE: i32 = 1921;
    error.raw_os_error() == Some(CODE)
}

/// What a [`Watch`] has seen. [`watch`] has an example.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The watched path as it was given, or that joined with the name of an entry.
    pub path: PathBuf,
    /// What happened there.
    pub kind: ChangeKind,
}

/// What happened at a path. A rename removes one name and creates another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChangeKind {
    /// Something new is there, perhaps in place of something else.
    Created,
    /// Its contents or metadata have changed.
    Modified,
    /// It is gone.
    Removed,
    /// Changes came faster than they were read, and some were dropped. Look at everything again.
    Overflow,
}

/// The changes that have yet to be read.
struct Changes {
    root: PathBuf,
    queue: VecDeque<Change>,
    error: Option<io::Error>,
}

impl Changes {
    /// Without a name, the change is to the watched path itself.
    fn push(&mut self, name: Option<&OsStr>, kind: ChangeKind) {
        let change = match name {
            _ if self.queue.len() >= BACKLOG => {
                Change { path: self.root.clone(), kind: ChangeKind::Overflow }
            }
            Some(name) => Change { path: self.root.join(name), kind },
            None => Change { path: self.root.clone(), kind },
        };
        if self.queue.len() > BACKLOG {
            self.queue.pop_back();
        }
        if self.queue.back() != Some(&change) {
            self.queue.push_back(change);
        }
    }
}

impl HasPending for Changes {
    fn has_pending(&self) -> bool {
        !self.queue.is_empty() || self.error.is_some()
    }
}

enum Source {
    #[cfg(target_os = "linux")]
    Inotify(inotify::Subscription),
    Polling(polling::Poller),
}

/// Dropping this lets go of the loop, and loses nothing.
#[derive(Default)]
struct Waiting {
    change: Wait,
    #[cfg(target_os = "linux")]
    reader: Option<Arc<inotify::Reader>>,
}

/// The endless stream of [`watch`] and [`watch_polling`], which have examples.
///
/// Repeats of a change may merge. The stream goes on after an error.
#[must_use = "dropping the stream stops the watch"]
pub struct Watch {
    wait: Waiting,
    source: Source,
    changes: Arc<Mailbox<Changes>>,
    site: Site,
}

impl Watch {
    #[track_caller]
    fn new(
        path: &Path,
        start: impl FnOnce(PathBuf, &Arc<Mailbox<Changes>>) -> io::Result<Source>,
    ) -> io::Result<Self> {
        crate::util::shim::allow_real_io()?;
        refuse_in_simulation("a watch")?;
        let changes = Changes { root: path.to_owned(), queue: VecDeque::new(), error: None };
        let changes = Arc::new(Mailbox::new(changes));
        // Absolute, so that a change of working folder does not move the watch.
        let source = std::path::absolute(path)
            .and_then(|path| start(path, &changes))
            .map_err(|error| cannot_watch(path, &error))?;
        Ok(Self { wait: Waiting::default(), source, changes, site: Location::caller() })
    }

    /// Waits for the next change. Dropping the future lets go of the loop and loses nothing.
    #[track_caller]
    pub fn recv(&mut self) -> impl Future<Output = io::Result<Change>> {
        let (mut wait, site) = (std::mem::take(&mut self.wait), Location::caller());
        poll_fn(move |cx| self.source.poll(&self.changes, &mut wait, cx, site))
    }

    /// Polls for the next change. Only the latest waker is woken.
    pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Change>> {
        let change = self.source.poll(&self.changes, &mut self.wait, cx, self.site);
        self.wait.change.mark_maybe_abandoned_here();
        change
    }
}

impl Source {
    fn poll(
        &mut self,
        changes: &Arc<Mailbox<Changes>>,
        wait: &mut Waiting,
        cx: &mut Context<'_>,
        site: Site,
    ) -> Poll<io::Result<Change>> {
        let outcome = ready!(with_loop(|core| {
            #[cfg(target_os = "linux")]
            if let Self::Inotify(subscription) = self
                && !changes.update(|changes| changes.has_pending())
            {
                subscription.read_events_here(changes, &mut wait.reader, (core, site))?;
            }
            let change = changes.poll(core, &mut wait.change, cx, (Cause::FileChange, site));
            match self {
                Self::Polling(poller) if change.is_pending() => poller.poll(changes, cx, site),
                _ => change.map(Ok),
            }
        }));
        *wait = Waiting::default();
        outcome?;
        Poll::Ready(changes.update(|changes| {
            changes.queue.pop_front().ok_or_else(|| {
                cannot_watch(&changes.root, &changes.error.take().expect("something was pending"))
            })
        }))
    }
}

impl futures_core::Stream for Watch {
    type Item = io::Result<Change>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_recv(cx).map(Some)
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watch").field(&self.changes.update(|changes| changes.root.clone())).finish()
    }
}

//! Watching by comparing snapshots.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, Metadata, Permissions};
use std::future::poll_fn;
use std::io;
use std::path::{Path, PathBuf};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::{Duration, SystemTime};

use super::{ChangeKind, Changes, is_link_cycle, is_missing};
use crate::fs::request::start;
use crate::runtime::Mailbox;
use crate::runtime::observe::Site;
use crate::runtime::task::JoinHandle;
use crate::time::{Sleep, sleep};
use crate::util::shim::unpoison;
use crate::util::sort_by_key;

struct Stamp {
    /// Device and inode, where the system has them, and the time of birth, since the number of
    /// a removed file may be given to the next.
    identity: ((u64, u64), Option<SystemTime>),
    permissions: Permissions,
    /// Size, and the times of modification and of status change. A folder has none, since they
    /// only repeat that its entries have changed.
    contents: Option<(u64, Option<SystemTime>, (i64, i64))>,
}

impl Stamp {
    fn of(data: &Metadata) -> Self {
        #[cfg(unix)]
        let (identity, changed) = {
            use std::os::unix::fs::MetadataExt;
            ((data.dev(), data.ino()), (data.ctime(), data.ctime_nsec()))
        };
        #[cfg(not(unix))]
        let (identity, changed) = Default::default();
        let contents = (!data.is_dir()).then(|| (data.len(), data.modified().ok(), changed));
        Self {
            identity: (identity, data.created().ok()),
            permissions: data.permissions(),
            contents,
        }
    }

    fn change_since(&self, old: Option<&Self>) -> Option<ChangeKind> {
        match old.filter(|old| old.identity == self.identity) {
            None => Some(ChangeKind::Created),
            Some(old) if (&old.permissions, old.contents) == (&self.permissions, self.contents) => {
                None
            }
            Some(_) => Some(ChangeKind::Modified),
        }
    }
}

/// The path itself, with no name, and its entries.
type Snapshot = HashMap<Option<OsString>, Stamp>;

/// Anything may vanish during a scan.
fn if_there<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| if is_missing(&error) { Ok(None) } else { Err(error) })
}

fn snapshot(path: &Path) -> io::Result<Snapshot> {
    let Some(own) = if_there(fs::metadata(path))? else { return Ok(Snapshot::new()) };
    let mut snapshot = Snapshot::from([(None, Stamp::of(&own))]);
    if own.is_dir() {
        for entry in if_there(fs::read_dir(path))?.into_iter().flatten() {
            let Some(entry) = if_there(entry)? else { break };
            if let Some(data) = if_there(entry.metadata())? {
                snapshot.insert(Some(entry.file_name()), Stamp::of(&data));
            }
        }
    }
    Ok(snapshot)
}

struct Subject {
    path: PathBuf,
    seen: Mutex<Snapshot>,
}

impl Subject {
    fn scan(&self, changes: &Mailbox<Changes>) {
        let mut old = unpoison(self.seen.lock());
        let new = match snapshot(&self.path) {
            Ok(new) => new,
            Err(error) => return changes.update(|changes| changes.error = Some(error)),
        };
        let removed = old.keys().filter(|name| !new.contains_key(*name));
        let others =
            new.iter().filter_map(|(name, stamp)| Some((name, stamp.change_since(old.get(name))?)));
        let mut found =
            Vec::from_iter(removed.map(|name| (name, ChangeKind::Removed)).chain(others));
        // Removals come first and backwards, so that a folder goes after its entries.
        sort_by_key(&mut found, |(name, kind)| match kind {
            ChangeKind::Removed => (None, Reverse(*name)),
            _ => (Some(*name), Reverse(*name)),
        });
        changes.update(|changes| {
            found.into_iter().for_each(|(name, kind)| changes.push(name.as_deref(), kind));
        });
        *old = new;
    }
}

enum Step {
    Sleeping(Sleep),
    Scanning(JoinHandle<()>),
}

pub(super) struct Poller {
    subject: Arc<Subject>,
    period: Duration,
    step: Step,
}

impl Poller {
    pub(super) fn new(path: PathBuf, period: Duration) -> io::Result<Self> {
        if period.is_zero() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "the period must not be zero"));
        }
        if let Some(error) = fs::metadata(&path).err().filter(is_link_cycle) {
            return Err(error);
        }
        let subject = Arc::new(Subject { seen: Mutex::new(snapshot(&path)?), path });
        Ok(Self { subject, period, step: Step::Sleeping(sleep(period)) })
    }

    /// Fills `changes`, and ends only with an error.
    pub(super) fn poll(
        &mut self,
        changes: &Arc<Mailbox<Changes>>,
        cx: &mut Context<'_>,
        site: Site,
    ) -> Poll<io::Result<()>> {
        // Only the wait for a change holds the loop, so that dropping that wait lets go.
        pin!(crate::unref(poll_fn(|cx| self.keep_scanning(changes, cx, site)))).poll(cx)
    }

    fn keep_scanning(
        &mut self,
        changes: &Arc<Mailbox<Changes>>,
        cx: &mut Context<'_>,
        site: Site,
    ) -> Poll<io::Result<()>> {
        loop {
            match &mut self.step {
                Step::Sleeping(timer) => {
                    ready!(Pin::new(timer).poll(cx));
                    let (subject, changes) = (self.subject.clone(), changes.clone());
                    self.step = Step::Scanning(start(site, false, move || subject.scan(&changes))?);
                }
                Step::Scanning(job) => {
                    let _ = ready!(Pin::new(job).poll(cx));
                    self.step = Step::Sleeping(sleep(self.period));
                }
            }
        }
    }
}

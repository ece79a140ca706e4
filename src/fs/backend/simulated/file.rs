//! An open file of a simulation.
//!
//! A write reaches the disk's cache as it is accepted. If the disk refuses it, the program hears
//! at its next call, as it would of a real file. A failure that chaos inflicts is returned at once
//! instead, so that a program which checks each result never loses bytes unawares.

use std::fs::{self, FileTimes, Metadata, Permissions};
use std::io::{Error, IoSlice, Result, SeekFrom};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, ready};

use super::metadata;
use crate::fs::backend::{FileHandle, OpenFile};
use crate::io::write_queue::Failure;
use crate::runtime::observe::{Cause, Site};
use crate::runtime::{PhaseQueue, Wait, not_simulated, with_loop};
use crate::sim::disk::{self, Action, Disk, Written};
use crate::util::append_slices;
use crate::util::shim::unpoison;

/// What a file and its clones share.
struct Shared {
    /// `None` in place of a real file.
    file: Option<disk::File>,
    /// The latest loss of bytes. Once there is one, there always is.
    failure: Mutex<Option<Failure>>,
}

#[derive(Clone)]
struct SimulatedFile {
    shared: Arc<Shared>,
    site: Site,
}

struct SimulatedHandle {
    file: SimulatedFile,
    /// Whether a flush has to wait for the poll phase.
    is_unflushed: bool,
    flush: Wait,
    /// For the next poll phase, once the budget is spent.
    pause: Wait,
}

/// Without a `file`, each use of the handle fails.
pub(in crate::fs) fn handle(file: Option<disk::File>, site: Site) -> Box<dyn FileHandle> {
    SimulatedFile { shared: Arc::new(Shared { file, failure: Mutex::new(None) }), site }.handle()
}

impl SimulatedFile {
    fn handle(self) -> Box<dyn FileHandle> {
        let (flush, pause) = Default::default();
        Box::new(SimulatedHandle { file: self, is_unflushed: false, flush, pause })
    }

    fn open(&self) -> Result<&disk::File> {
        self.shared.file.as_ref().ok_or_else(|| not_simulated("a real file"))
    }

    fn failure(&self) -> MutexGuard<'_, Option<Failure>> {
        unpoison(self.shared.failure.lock())
    }

    /// Records a loss that the caller is about to be told of, unless an earlier one is still untold.
    fn fail_now(&self, error: Error) -> Error {
        let mut latest = self.failure();
        if latest.as_ref().is_some_and(Failure::is_unreported) {
            return error;
        }
        latest.insert(Failure::new("a file", self.site, error)).report()
    }
}

impl FileHandle for SimulatedHandle {
    fn poll_write(
        &mut self,
        cx: &Context<'_>,
        data: &[IoSlice<'_>],
        limit: usize,
    ) -> Poll<Result<usize>> {
        with_loop(|core| {
            if self.pause.is_of(core) || !core.tasks.spend_io_budget() {
                ready!(self.pause.poll_next_phase(core, cx, self.file.site));
            }
            self.take_failure(false)?;
            let (file, mut bytes) = (self.file.open()?, Vec::new());
            append_slices(&mut bytes, data, limit);
            if bytes.is_empty() {
                return Poll::Ready(Ok(0));
            }
            match file.write_from_task(&bytes).map_err(|error| self.file.fail_now(error))? {
                Written::Stopped => {
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
                Written::Tried(Ok(())) => {}
                Written::Tried(Err(error)) => {
                    let mut failure = Failure::new("a file", self.file.site, error);
                    failure.charge([&core.remote].into_iter());
                    *self.file.failure() = Some(failure);
                }
            }
            self.is_unflushed = true;
            Poll::Ready(Ok(bytes.len()))
        })
    }

    fn poll_flush(&mut self, cx: &Context<'_>) -> Poll<Result<()>> {
        if self.is_unflushed {
            ready!(with_loop(|core| {
                let enqueue = |key| core.enqueue(PhaseQueue::Poll, key);
                self.flush.poll_or_start(core, cx, (Cause::Disk, self.file.site), enqueue).map(Ok)
            }))?;
            self.is_unflushed = false;
        }
        Poll::Ready(self.take_failure(true))
    }

    fn take_failure(&self, even_if_told: bool) -> Result<()> {
        match &mut *self.file.failure() {
            Some(failure) if even_if_told || failure.is_unreported() => Err(failure.report()),
            _ => Ok(()),
        }
    }

    fn step_back(&self, count: usize) -> Result<()> {
        let back = SeekFrom::Current(-(count as i64));
        self.file.open()?.with(|disk, id| disk.seek(id, back)).map(drop)
    }

    fn lend(&self) -> Box<dyn OpenFile> {
        Box::new(self.file.clone())
    }

    fn is_busy(&self) -> bool {
        false
    }

    fn has_unreported_failure(&self) -> bool {
        self.file.failure().as_ref().is_some_and(Failure::is_unreported)
    }

    fn is_simulated(&self) -> bool {
        true
    }

    fn as_std(&self) -> &fs::File {
        panic!("{}", not_simulated("the descriptor of a file"))
    }

    fn into_std(self: Box<Self>) -> fs::File {
        panic!("{}", not_simulated("`File::into_std`"))
    }
}

impl OpenFile for SimulatedFile {
    fn read(&self, buffer: &mut [u8]) -> Result<usize> {
        self.open()?.perform(|path| Action::Read(path), |disk, id| disk.read(id, buffer))
    }

    fn seek(&self, position: SeekFrom) -> Result<u64> {
        self.open()?.with(|disk, id| disk.seek(id, position))
    }

    fn sync_all(&self) -> Result<()> {
        self.open()?.sync().map_err(|error| self.fail_now(error))
    }

    fn sync_data(&self) -> Result<()> {
        self.sync_all()
    }

    fn set_len(&self, size: u64) -> Result<()> {
        self.open()?.perform(|path| Action::Resize(path, size), |disk, id| disk.set_len(id, size))
    }

    fn metadata(&self) -> Result<Metadata> {
        metadata::of(self.open()?.perform(|path| Action::Read(path), Disk::stat_file)?)
    }

    fn set_permissions(&self, permissions: Permissions) -> Result<()> {
        let mode = metadata::mode_of(&permissions);
        self.open()?.perform(|path| Action::Alter(path), |disk, id| disk.set_file_mode(id, mode))
    }

    fn set_times(&self, times: FileTimes) -> Result<()> {
        let times = metadata::changed(self.open()?.with(Disk::stat_file)?.times, times)?;
        self.open()?.perform(|path| Action::Alter(path), |disk, id| disk.set_times(id, times))
    }

    fn try_clone(&self, site: Site) -> Result<Box<dyn FileHandle>> {
        self.open()?.with(Disk::stat_file)?;
        Ok(Self { site, ..self.clone() }.handle())
    }

    fn finish_writes(&self) {}
}

//! Reading, writing and seeking: what shares a file's position.
//!
//! At most one read or seek is under way, and it lets the accepted writes go first. A read that
//! was abandoned leaves its bytes in the buffer, and a write or seek steps back over them.

use std::io::{self, IoSlice, SeekFrom};
use std::ops::Range;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use super::backend::{FileHandle, MOST_CACHED_BYTES, OpenFile};
use super::request::{start, start_cached};
use crate::io::write_queue::CALL_LIMIT;
use crate::runtime::observe::Site;
use crate::runtime::task::JoinHandle;
use crate::sys::UninitBuf;

enum Done {
    /// The buffer, and how much of it was filled.
    Read(Vec<u8>, usize),
    Seek(u64),
}

pub(super) struct FileIo {
    pub(super) handle: Box<dyn FileHandle>,
    site: Site,
    /// The most bytes that one read or write handles.
    pub(super) call_limit: usize,
    /// Set when what the last read found no longer counts.
    pub(super) is_stale: AtomicBool,
    job: Option<JoinHandle<io::Result<Done>>>,
    /// Where the job goes, if it is a seek.
    seeking: Option<SeekFrom>,
    /// Where the last seek ended.
    sought: u64,
    buffer: Vec<u8>,
    ahead: Range<usize>,
}

impl FileIo {
    pub(super) fn new(handle: Box<dyn FileHandle>, site: Site) -> Self {
        Self {
            handle,
            site,
            call_limit: CALL_LIMIT,
            is_stale: AtomicBool::new(false),
            job: None,
            seeking: None,
            sought: 0,
            buffer: Vec::new(),
            ahead: 0..0,
        }
    }

    fn start(
        &mut self,
        call: impl FnOnce(&dyn OpenFile) -> io::Result<Done> + Send + 'static,
    ) -> io::Result<()> {
        let file = self.handle.lend();
        self.job = Some(start(self.site, false, move || call(&*file))?);
        Ok(())
    }

    fn start_read(&mut self, wanted: usize) -> io::Result<()> {
        let make_room = move |buffer: &mut Vec<u8>| {
            if buffer.len() < wanted {
                *buffer = vec![0; wanted];
            }
        };
        self.ahead = 0..0;
        self.job = start_cached(self.site, || {
            (wanted <= MOST_CACHED_BYTES).then(|| make_room(&mut self.buffer))?;
            let count = self.handle.cached_read(&mut self.buffer[..wanted])?;
            Some(Ok(Done::Read(std::mem::take(&mut self.buffer), count)))
        });
        if self.has_job() {
            return Ok(());
        }
        let mut buffer = std::mem::take(&mut self.buffer);
        self.start(move |file| {
            make_room(&mut buffer);
            file.read(&mut buffer[..wanted]).map(|count| Done::Read(buffer, count))
        })
    }

    pub(super) fn has_job(&self) -> bool {
        self.job.is_some()
    }

    /// Waits for the read or seek under way, if there is one.
    pub(super) fn poll_job(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(job) = &mut self.job else { return Poll::Ready(Ok(())) };
        let result = ready!(Pin::new(job).poll(cx));
        self.job = None;
        if self.seeking.take().is_none() && result.is_err() {
            // The read was dropped with its loop, so finding nothing does not mean the end.
            self.is_stale.store(true, Relaxed);
            return Poll::Ready(Ok(()));
        }
        match result?? {
            Done::Read(buffer, count) => (self.buffer, self.ahead) = (buffer, 0..count),
            Done::Seek(position) => self.sought = position,
        }
        Poll::Ready(Ok(()))
    }

    /// Waits for a job that its caller abandoned. If that failed, it has changed nothing.
    fn poll_idle(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_job(cx).map(drop)
    }

    /// Steps back over what was read ahead, which does not touch the disk. A pipe cannot, and
    /// keeps the bytes for the next read.
    pub(super) fn unread(&mut self) {
        if !self.ahead.is_empty() && self.handle.step_back(self.ahead.len()).is_ok() {
            self.ahead = 0..0;
        }
    }

    pub(super) fn poll_read_into(
        &mut self,
        cx: &mut Context<'_>,
        space: &mut UninitBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.seeking.is_some() {
            ready!(self.poll_idle(cx));
        }
        while space.remaining() > 0 {
            let was_reading = self.has_job();
            let result = ready!(self.poll_job(cx));
            self.handle.take_failure(false).and(result)?;
            let is_stale = self.is_stale.swap(false, Relaxed);
            if is_stale {
                self.unread();
            }
            if !self.ahead.is_empty() || was_reading && !is_stale {
                self.ahead.start += space.put(&self.buffer[self.ahead.clone()]);
                break;
            }
            self.start_read(space.remaining().min(self.call_limit))?;
        }
        Poll::Ready(Ok(()))
    }

    pub(super) fn poll_write_from(
        &mut self,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_slices(cx, &[IoSlice::new(data)])
    }

    pub(super) fn poll_write_slices(
        &mut self,
        cx: &mut Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        // The position has to be where the caller believes it to be.
        ready!(self.poll_idle(cx));
        self.unread();
        self.handle.poll_write(cx, data, self.call_limit)
    }

    pub(super) fn poll_flushed(&mut self, cx: &Context<'_>) -> Poll<io::Result<()>> {
        self.handle.poll_flush(cx)
    }

    /// Only dropping closes the file.
    pub(super) fn poll_closed(&mut self, cx: &Context<'_>) -> Poll<io::Result<()>> {
        self.handle.poll_flush(cx)
    }

    pub(super) fn begin_seek(&mut self, position: SeekFrom) -> io::Result<()> {
        if self.has_job() {
            return Err(io::Error::other(
                "a read or seek is under way: call `poll_complete` first",
            ));
        }
        self.unread();
        let attempt = || self.handle.cached_seek(position).map(Done::Seek).map(Ok);
        self.job = start_cached(self.site, attempt);
        if !self.has_job() {
            self.start(move |file| file.seek(position).map(Done::Seek))?;
        }
        self.seeking = Some(position);
        Ok(())
    }

    pub(super) fn poll_sought(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let is_seeking = self.seeking.is_some();
        let result = ready!(self.poll_job(cx));
        self.handle.take_failure(false)?;
        Poll::Ready(if is_seeking { result } else { Ok(()) }.map(|()| self.sought))
    }

    pub(super) fn poll_seek_to(
        &mut self,
        cx: &mut Context<'_>,
        position: SeekFrom,
    ) -> Poll<io::Result<u64>> {
        if self.seeking != Some(position) {
            ready!(self.poll_idle(cx));
            self.begin_seek(position)?;
        }
        self.poll_sought(cx)
    }
}

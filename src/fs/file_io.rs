//! Reading, writing and seeking: what shares a file's position.
//!
//! At most one read or seek is on the pool, and it lets the accepted writes go first. A read that
//! was abandoned leaves its bytes in the buffer, and a write or seek steps back over them.

use std::fs;
use std::io::{self, IoSlice, Read, Seek, SeekFrom};
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use super::request::{note_dropped, start};
use crate::io::write_queue::{WriteQueue, Writer};
use crate::runtime::observe::Site;
use crate::runtime::task::JoinHandle;
use crate::sys::UninitBuf;

enum Done {
    /// The buffer, and how much of it was filled.
    Read(Vec<u8>, usize),
    Seek(u64),
}

pub(super) struct FileIo {
    pub(super) writer: Writer<fs::File>,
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
    pub(super) fn new(std: fs::File, site: Site) -> Self {
        Self {
            writer: Writer::new(Arc::new(std), WriteQueue::new("a file"), site),
            is_stale: AtomicBool::new(false),
            job: None,
            seeking: None,
            sought: 0,
            buffer: Vec::new(),
            ahead: 0..0,
        }
    }

    /// Work for the pool that makes `call` after the writes that have been accepted.
    pub(super) fn after_writes<T, F: FnOnce(&fs::File) -> io::Result<T>>(
        &self,
        call: F,
    ) -> impl FnOnce() -> io::Result<T> + use<T, F> {
        let (file, outbox) = (self.writer.sink.clone(), self.writer.outbox.clone());
        move || {
            outbox.drain();
            call(&file)
        }
    }

    fn start(
        &mut self,
        call: impl FnOnce(&fs::File) -> io::Result<Done> + Send + 'static,
    ) -> io::Result<()> {
        self.job = Some(start(self.writer.site(), false, self.after_writes(call))?);
        Ok(())
    }

    pub(super) fn has_job(&self) -> bool {
        self.job.is_some()
    }

    /// Waits for the read or seek on the pool, if there is one.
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
        let back = SeekFrom::Current(-(self.ahead.len() as i64));
        if !self.ahead.is_empty() && (&*self.writer.sink).seek(back).is_ok() {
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
            self.writer.take_failure().and(result)?;
            let is_stale = self.is_stale.swap(false, Relaxed);
            if is_stale {
                self.unread();
            }
            if !self.ahead.is_empty() || was_reading && !is_stale {
                self.ahead.start += space.put(&self.buffer[self.ahead.clone()]);
                break;
            }
            let wanted = space.remaining().min(self.writer.call_limit);
            let mut buffer = std::mem::take(&mut self.buffer);
            self.ahead = 0..0;
            self.start(move |mut file| {
                if buffer.len() < wanted {
                    buffer = vec![0; wanted];
                }
                loop {
                    match file.read(&mut buffer[..wanted]) {
                        Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                        result => return Ok(Done::Read(buffer, result?)),
                    }
                }
            })?;
        }
        Poll::Ready(Ok(()))
    }

    pub(super) fn poll_write_from(
        &mut self,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_writable(cx)).poll_write_from(cx, data)
    }

    pub(super) fn poll_write_slices(
        &mut self,
        cx: &mut Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_writable(cx)).poll_write_slices(cx, data)
    }

    /// Waits until the position is where the caller believes it to be.
    fn poll_writable(&mut self, cx: &mut Context<'_>) -> Poll<&mut Writer<fs::File>> {
        ready!(self.poll_idle(cx));
        self.unread();
        Poll::Ready(&mut self.writer)
    }

    pub(super) fn poll_flushed(&mut self, cx: &Context<'_>) -> Poll<io::Result<()>> {
        self.writer.poll_flushed(cx)
    }

    pub(super) fn poll_closed(&mut self, cx: &Context<'_>) -> Poll<io::Result<()>> {
        self.writer.poll_closed(cx)
    }

    pub(super) fn begin_seek(&mut self, position: SeekFrom) -> io::Result<()> {
        if self.has_job() {
            return Err(io::Error::other(
                "a read or seek is under way: call `poll_complete` first",
            ));
        }
        self.unread();
        self.start(move |mut file| file.seek(position).map(Done::Seek))?;
        self.seeking = Some(position);
        Ok(())
    }

    pub(super) fn poll_sought(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let is_seeking = self.seeking.is_some();
        let result = ready!(self.poll_job(cx));
        self.writer.take_failure()?;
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

impl Drop for FileIo {
    fn drop(&mut self) {
        if self.writer.is_busy() {
            note_dropped(&self.writer.sink, &self.writer.outbox);
        }
    }
}

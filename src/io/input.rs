//! Reading a descriptor that other processes share, and that therefore has to stay blocking.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Mutex;
use std::task::{Context, Poll, ready};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::runtime::observe::Site;
use crate::runtime::{Core, Direction, Outcome, Peer, Registered, Wait, current};
use crate::sys::{PerProcess, UninitBuf, is_unreported};

/// Reads only in the poll phase and only what was asked for, so an abandoned read takes nothing.
pub(crate) struct Input {
    source: Registered<File>,
    is_terminal: bool,
    wait: Wait,
    site: Site,
}

impl Input {
    pub(crate) fn new(shared: BorrowedFd<'_>, site: Site) -> io::Result<Self> {
        let own = reopen_terminal(shared).map_or_else(|| shared.try_clone_to_owned(), Ok)?;
        let mut source = Registered::new(File::from(own), Peer::Outside);
        source.set_unreported(is_unreported(shared));
        Ok(Self { source, is_terminal: shared.is_terminal(), wait: Wait::IDLE, site })
    }

    /// Whether the system can wait for it, which it cannot for a file or `/dev/null`.
    pub(crate) fn can_poll(&self, core: &Core) -> bool {
        if is_unreported(self.source.get()) {
            // Trying again and again needs a read that cannot block, which only a terminal has.
            return self.is_terminal;
        }
        !self.source.get().metadata().is_ok_and(|metadata| metadata.is_file())
            && self.source.watch_now(core, Direction::Read).is_ok()
    }

    pub(crate) fn poll_read_into(
        &mut self,
        cx: &Context<'_>,
        space: &mut UninitBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = space.remaining();
        while space.remaining() > 0 {
            let readable = self.source.poll_ready(&mut self.wait, cx, (Direction::Read, self.site));
            self.wait.mark_maybe_abandoned_here();
            ready!(readable)?;
            let Err(error) = read_without_blocking(self.source.get().as_fd(), space) else { break };
            match Errno::from_io_error(&error) {
                Some(Errno::AGAIN) => self.source.note_here(Direction::Read, Outcome::WouldBlock),
                Some(Errno::INTR) => {}
                // How a terminal says that its other side has closed.
                Some(Errno::IO) if self.is_terminal => break,
                _ => return Poll::Ready(Err(error)),
            }
        }
        let count = room - space.remaining();
        current::with(|core| {
            core.filter(|core| count > 0 && core.in_place.is_last_poll())
                .map(|core| self.source.note_last_poll_read(core, count))
        });
        Poll::Ready(Ok(()))
    }
}

/// A terminal that is opened again has flags of its own, and so can be non-blocking.
fn reopen_terminal(shared: BorrowedFd<'_>) -> Option<OwnedFd> {
    let name = rustix::termios::ttyname(shared, Vec::new()).ok()?;
    // The name of a pty's master side opens a new pty, and aliases may mean another terminal now.
    let bytes = name.as_bytes();
    if bytes.ends_with(b"ptmx") || bytes.starts_with(b"/dev/pty") || bytes == b"/dev/tty0" {
        return None;
    }
    let access = rustix::fs::fcntl_getfl(shared).ok()? & OFlags::ACCMODE;
    let flags = access | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let own = rustix::fs::open(name, flags, Mode::empty()).ok()?;
    (rustix::fs::fstat(&own).ok()?.st_rdev == rustix::fs::fstat(shared).ok()?.st_rdev)
        .then_some(own)
}

/// Another reader may have taken what made the descriptor ready.
fn read_without_blocking(source: BorrowedFd<'_>, space: &mut UninitBuf<'_>) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        let mut bytes = vec![0; space.remaining().min(64 << 10)];
        let (slices, here) = (&mut [io::IoSliceMut::new(&mut bytes)], u64::MAX);
        match rustix::io::preadv2(source, slices, here, rustix::io::ReadWriteFlags::NOWAIT) {
            Ok(count) => {
                space.put(&bytes[..count]);
                return Ok(());
            }
            Err(Errno::AGAIN) => return Err(Errno::AGAIN.into()),
            // Not every kernel and descriptor has it. A real error comes again below.
            Err(_) => {}
        }
    }
    static ONE_READER: PerProcess<Mutex<()>> = PerProcess::new();
    let _turn = ONE_READER.lock();
    let mut ready = [PollFd::new(&source, PollFlags::IN)];
    if rustix::event::poll(&mut ready, Some(&Timespec::default()))? == 0 {
        return Err(Errno::AGAIN.into());
    }
    space.read(source).map(drop)
}

//! Blocking writes: which of them may be merged, and how to notice that the reader has gone.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

pub(crate) use system::{Handle, handle_of, print_error, waits_for_this_process};

/// How long a write that is being left behind may stall, if it [waits for this
/// process](waits_for_this_process).
pub(crate) const PATIENCE: Duration = Duration::from_secs(3);

/// What a descriptor leads to, as far as a writer has to know.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "some kinds are Linux's"))]
pub(crate) enum Kind {
    /// A file that stores its bytes. Each write lands in one piece, also with `O_APPEND`.
    Disk,
    /// A pipe that carries bytes and not packets.
    Pipe,
    /// The master side of a pty, where a blocked write outlives the reader.
    PtyMaster,
    /// Anything to which a write may be a message: a socket, a device, a file in `/proc`.
    Other,
}

impl Kind {
    /// The most bytes that separate writes may be merged into, with nobody able to tell.
    pub(crate) fn merge_limit(self) -> usize {
        match self {
            Self::Disk => usize::MAX,
            // `PIPE_BUF`. Other processes' bytes can cut into a longer write.
            Self::Pipe if cfg!(target_os = "linux") => 4096,
            Self::Pipe => 512,
            Self::PtyMaster | Self::Other => 0,
        }
    }
}

/// What is remembered between the writes to one file or stream.
#[derive(Default)]
pub(crate) struct Output {
    was_disk: AtomicBool,
    progress: AtomicU64,
    /// How many handles the program still has.
    pub(crate) handles: AtomicUsize,
}

impl Output {
    /// Asks the system anew, since `dup2` and `fcntl` change the answer. A disk is remembered,
    /// because there the question may go to a file server.
    pub(crate) fn kind(&self, handle: Handle<'_>) -> Kind {
        if self.was_disk.load(Relaxed) && system::can_seek(handle) {
            return Kind::Disk;
        }
        let kind = system::kind(handle).unwrap_or(Kind::Other);
        self.was_disk.store(kind == Kind::Disk, Relaxed);
        kind
    }

    /// Blocks until all of `bytes` is with the system, or the reader has gone.
    pub(crate) fn write_all(&self, to: Handle<'_>, kind: Kind, mut bytes: &[u8]) -> io::Result<()> {
        let is_deadlocked = || {
            kind == Kind::PtyMaster && self.handles.load(Relaxed) == 0 && waits_for_this_process(to)
        };
        while !bytes.is_empty() {
            match patiently(to, is_deadlocked, || system::write(to, kind, bytes))? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                count => bytes = &bytes[count..],
            }
            self.progress.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    /// A number that changes whenever the system takes bytes.
    pub(crate) fn progress(&self) -> u64 {
        self.progress.load(Relaxed)
    }
}

/// Repeats `write` while it would block, since anybody may have made `to` non-blocking. Asks
/// `is_deadlocked` whenever [`PATIENCE`] has passed without room.
pub(crate) fn patiently<T>(
    to: Handle<'_>,
    is_deadlocked: impl Fn() -> bool,
    mut write: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    let mut last_wait = None;
    loop {
        match write() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                match last_wait {
                    Some(Waited::HungUp) => return Err(system::reader_gone()),
                    Some(Waited::TimedOut) if is_deadlocked() => {
                        let message = "the reader is waiting for this process, which has let go";
                        return Err(io::Error::new(io::ErrorKind::Deadlock, message));
                    }
                    // Some devices always claim to have room.
                    Some(Waited::Room) => std::thread::sleep(Duration::from_millis(1)),
                    Some(Waited::TimedOut) | None => {}
                }
                last_wait = Some(system::wait_for_room(to, PATIENCE)?);
            }
            result => return result,
        }
    }
}

#[derive(PartialEq, Eq)]
#[cfg_attr(windows, allow(dead_code, reason = "Windows' files block"))]
enum Waited {
    Room,
    HungUp,
    TimedOut,
}

#[cfg(unix)]
mod system {
    use std::io;
    use std::os::fd::AsFd;
    pub(crate) use std::os::fd::BorrowedFd as Handle;
    use std::sync::Mutex;
    use std::time::Duration;

    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::fs::{FileType, OFlags, SeekFrom, fcntl_getfl, fstat};
    use rustix::io::{Errno, retry_on_intr};

    use super::{Kind, Output, Waited};
    use crate::sys::PerProcess;
    use crate::sys::descriptor::is_stream_socket;

    pub(crate) fn handle_of(file: &std::fs::File) -> Handle<'_> {
        file.as_fd()
    }

    /// Prints on stderr without std's lock, whose holder may be waiting for this thread.
    pub(crate) fn print_error(line: &str) {
        let _ = Output::default().write_all(io::stderr().as_fd(), Kind::Other, line.as_bytes());
    }

    pub(super) fn can_seek(handle: Handle<'_>) -> bool {
        rustix::fs::seek(handle, SeekFrom::Current(0)).is_ok()
    }

    pub(super) fn kind(handle: Handle<'_>) -> io::Result<Kind> {
        Ok(match FileType::from_raw_mode(fstat(handle)?.st_mode) {
            #[cfg(target_os = "linux")]
            FileType::RegularFile if !stores_bytes(handle)? => Kind::Other,
            #[cfg(target_os = "linux")]
            FileType::Fifo if fcntl_getfl(handle)?.contains(OFlags::DIRECT) => Kind::Other,
            #[cfg(target_os = "linux")]
            FileType::CharacterDevice if slave_of(handle).is_some() => Kind::PtyMaster,
            FileType::RegularFile => Kind::Disk,
            FileType::Fifo => Kind::Pipe,
            _ => Kind::Other,
        })
    }

    /// `/proc`, `/sys` and their like call their files regular, but have no blocks.
    #[cfg(target_os = "linux")]
    fn stores_bytes(handle: Handle<'_>) -> io::Result<bool> {
        const TMPFS: u32 = 0x0102_1994;
        const FUSE: u32 = 0x6573_5546;
        const EFIVARFS: u32 = 0xde5e_81e4;
        let system = rustix::fs::fstatfs(handle)?;
        Ok(match system.f_type as u32 {
            TMPFS => true,
            FUSE | EFIVARFS => false,
            _ => system.f_blocks > 0,
        })
    }

    /// The device number of the other side, if this is the master side of a pty.
    #[cfg(target_os = "linux")]
    fn slave_of(handle: Handle<'_>) -> Option<rustix::fs::Dev> {
        use rustix::fs::makedev;
        (fstat(handle).ok()?.st_rdev == makedev(5, 2)).then_some(())?;
        let name = rustix::pty::ptsname(handle, Vec::new()).ok()?;
        Some(makedev(136, name.to_str().ok()?.rsplit('/').next()?.parse().ok()?))
    }

    pub(super) fn write(to: Handle<'_>, kind: Kind, bytes: &[u8]) -> io::Result<usize> {
        let write = |most| Ok(rustix::io::write(to, &bytes[..bytes.len().min(most)])?);
        // A stream is written in pieces as large as a pipe, so that a slow reader shows as progress.
        const PIECE: usize = 64 << 10;
        match kind {
            Kind::Pipe => write(PIECE),
            Kind::Other if bytes.len() > PIECE && is_stream_socket(to) == Some(true) => {
                write(PIECE)
            }
            // A pty with any room takes this much without blocking.
            Kind::PtyMaster => {
                static ONE_WRITER: PerProcess<Mutex<()>> = PerProcess::new();
                let _turn = ONE_WRITER.lock();
                let has_room = wait_for_room(to, Duration::ZERO)? == Waited::Room;
                if has_room { write(1024) } else { Err(Errno::AGAIN.into()) }
            }
            Kind::Disk | Kind::Other => write(usize::MAX),
        }
    }

    fn wait_for(handle: Handle<'_>, wanted: PollFlags, timeout: Duration) -> io::Result<PollFlags> {
        let timeout = Timespec::try_from(timeout).map_err(io::Error::other)?;
        let mut watched = [PollFd::new(&handle, wanted)];
        retry_on_intr(|| poll(&mut watched, Some(&timeout)))?;
        Ok(watched[0].revents())
    }

    pub(super) fn wait_for_room(to: Handle<'_>, timeout: Duration) -> io::Result<Waited> {
        Ok(match wait_for(to, PollFlags::OUT, timeout)? {
            events if events.is_empty() => Waited::TimedOut,
            // macOS cannot poll a terminal.
            events if events.intersects(PollFlags::OUT | PollFlags::NVAL) => Waited::Room,
            _ => Waited::HungUp,
        })
    }

    pub(super) fn reader_gone() -> io::Error {
        Errno::PIPE.into()
    }

    /// Whether a stalled write may be waiting for this process to read: it has the other end of the
    /// pipe, socket or pty open, or has left unread what the programs on the pty have printed.
    pub(crate) fn waits_for_this_process(written: Handle<'_>) -> bool {
        let has_unread = || {
            wait_for(written, PollFlags::IN, Duration::ZERO).is_ok_and(|events| !events.is_empty())
        };
        if kind(written).is_ok_and(|kind| kind == Kind::PtyMaster) && has_unread() {
            return true;
        }
        let Ok(ours) = fstat(written) else { return false };
        let is_other_end = |other: Handle<'_>| {
            let Ok(theirs) = fstat(other) else { return false };
            match FileType::from_raw_mode(theirs.st_mode) {
                FileType::Fifo => {
                    (theirs.st_dev, theirs.st_ino) == (ours.st_dev, ours.st_ino)
                        && fcntl_getfl(other).is_ok_and(|flags| !flags.contains(OFlags::WRONLY))
                }
                #[cfg(target_os = "linux")]
                FileType::CharacterDevice => {
                    slave_of(other) == Some(ours.st_rdev)
                        || slave_of(written) == Some(theirs.st_rdev)
                }
                #[cfg(feature = "net")]
                FileType::Socket => {
                    theirs.st_ino != ours.st_ino
                        && crate::sys::socket::may_be_unread_peer(written, other)
                }
                _ => false,
            }
        };
        let open = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
        open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).any(|number| {
            // SAFETY: the number is only asked about. If it has been closed, the questions fail.
            is_other_end(unsafe { Handle::borrow_raw(number) })
        })
    }
}

#[cfg(windows)]
mod system {
    use std::io::{self, Write};
    use std::os::windows::io::{AsRawHandle, RawHandle};

    use super::{Kind, Waited};

    pub(crate) type Handle<'a> = &'a std::fs::File;

    pub(crate) fn handle_of(file: &std::fs::File) -> Handle<'_> {
        file
    }

    pub(crate) fn print_error(line: &str) {
        let _ = io::stderr().write_all(line.as_bytes());
    }

    /// Only files are written here, and a file stays what it was.
    pub(super) fn can_seek(_: Handle<'_>) -> bool {
        true
    }

    pub(super) fn kind(handle: Handle<'_>) -> io::Result<Kind> {
        const FILE_TYPE_DISK: u32 = 1;
        // SAFETY: this is the documented signature, and the function accepts any handle.
        #[link(name = "kernel32")]
        unsafe extern "system" {
            safe fn GetFileType(handle: RawHandle) -> u32;
        }
        let is_disk = GetFileType(handle.as_raw_handle()) == FILE_TYPE_DISK;
        Ok(if is_disk { Kind::Disk } else { Kind::Other })
    }

    pub(super) fn write(mut to: Handle<'_>, _: Kind, bytes: &[u8]) -> io::Result<usize> {
        to.write(bytes)
    }

    pub(super) fn wait_for_room(_: Handle<'_>, _: super::Duration) -> io::Result<Waited> {
        Ok(Waited::Room)
    }

    pub(super) fn reader_gone() -> io::Error {
        io::ErrorKind::BrokenPipe.into()
    }

    pub(crate) fn waits_for_this_process(_: Handle<'_>) -> bool {
        false
    }
}

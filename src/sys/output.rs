//! Blocking writes: which of them may be merged, and how to notice that the reader has gone.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

pub(crate) use system::{Handle, handle_of, is_read_by_this_process, print_error};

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
        while !bytes.is_empty() {
            match patiently(to, || system::write(to, kind, bytes))? {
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

/// Repeats `write` while it would block, since anybody may have made `to` non-blocking.
pub(crate) fn patiently<T>(
    to: Handle<'_>,
    mut write: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    let mut last_wait = None;
    loop {
        match write() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                match last_wait {
                    Some(false) => return Err(system::reader_gone()),
                    // Some devices always claim to have room.
                    Some(true) => std::thread::sleep(std::time::Duration::from_millis(1)),
                    None => {}
                }
                last_wait = Some(system::wait_for_room(to)?);
            }
            result => return result,
        }
    }
}

#[cfg(unix)]
mod system {
    use std::io;
    use std::os::fd::AsFd;
    pub(crate) use std::os::fd::BorrowedFd as Handle;
    use std::sync::Mutex;

    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::fs::{FileType, OFlags, SeekFrom, fcntl_getfl, fstat};
    use rustix::io::{Errno, retry_on_intr};

    use super::{Kind, Output};
    use crate::sys::PerProcess;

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
        match kind {
            // In pieces as large as the pipe, so that a slow reader shows as progress.
            Kind::Pipe => write(64 << 10),
            // A pty with any room takes this much without blocking.
            Kind::PtyMaster => {
                static ONE_WRITER: PerProcess<Mutex<()>> = PerProcess::new();
                let _turn = ONE_WRITER.lock();
                let has_room = has_room(to, Some(&Timespec::default()))?;
                if has_room { write(1024) } else { Err(Errno::AGAIN.into()) }
            }
            Kind::Disk | Kind::Other => write(usize::MAX),
        }
    }

    fn has_room(to: Handle<'_>, timeout: Option<&Timespec>) -> io::Result<bool> {
        let mut watched = [PollFd::new(&to, PollFlags::OUT)];
        retry_on_intr(|| poll(&mut watched, timeout))?;
        // macOS cannot poll a terminal.
        Ok(watched[0].revents().intersects(PollFlags::OUT | PollFlags::NVAL))
    }

    /// Returns false if a hang-up or an error came instead.
    pub(super) fn wait_for_room(to: Handle<'_>) -> io::Result<bool> {
        has_room(to, None)
    }

    pub(super) fn reader_gone() -> io::Error {
        Errno::PIPE.into()
    }

    /// Whether this process has the reading end of this pipe, or the other side of this pty, open.
    pub(crate) fn is_read_by_this_process(written: Handle<'_>) -> bool {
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

    use super::Kind;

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

    pub(super) fn wait_for_room(_: Handle<'_>) -> io::Result<bool> {
        Ok(true)
    }

    pub(super) fn reader_gone() -> io::Error {
        io::ErrorKind::BrokenPipe.into()
    }

    pub(crate) fn is_read_by_this_process(_: Handle<'_>) -> bool {
        false
    }
}

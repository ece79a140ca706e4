//! Pipes, anonymous or named.
//!
//! ```
//! use phaseloop::prelude::*;
//!
//! phaseloop::run(async {
//!     let (mut sender, mut receiver) = phaseloop::net::unix::pipe::pipe()?;
//!     sender.write_all(b"hi").await?;
//!     sender.close().await?;
//!     assert_eq!(receiver.read_to_end(&mut Vec::new()).await?, 2);
//!     std::io::Result::Ok(())
//! })
//! .unwrap();
//! ```

use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{FileType, Mode, OFlags};

use crate::io::evented::Plain;
use crate::io::pipe::{Pipe, impl_closing_write};
use crate::net::methods::*;

/// Makes an anonymous pipe. The [module](self) has an example.
#[track_caller]
pub fn pipe() -> io::Result<(Sender, Receiver)> {
    let (reader, writer) = io::pipe()?;
    let peers = Peer::twins([Peer::PipeSender, Peer::PipeReceiver]);
    Ok((Sender(Some(adopt(writer.into(), peers[0])?)), Receiver(adopt(reader.into(), peers[1])?)))
}

#[track_caller]
fn adopt(end: OwnedFd, peer: Peer) -> io::Result<Pipe> {
    rustix::io::ioctl_fionbio(&end, true)?;
    let mut pipe = Pipe::adopt(Plain::pipe(end), peer, Location::caller())?;
    pipe.registered.set_unreported(crate::sys::is_unreported(pipe.get()));
    Ok(pipe)
}

/// Checks that `end` is a pipe, and open for `access`.
fn check(end: OwnedFd, access: OFlags) -> io::Result<OwnedFd> {
    let refuse = |why| Err(io::Error::new(io::ErrorKind::InvalidInput, why));
    if FileType::from_raw_mode(rustix::fs::fstat(&end)?.st_mode) != FileType::Fifo {
        return refuse("not a pipe");
    }
    match rustix::fs::fcntl_getfl(&end)? & OFlags::RWMODE {
        mode if mode == access || mode == OFlags::RDWR => Ok(end),
        OFlags::WRONLY => refuse("the pipe is not open for reading"),
        _ => refuse("the pipe is not open for writing"),
    }
}

/// Opens a named pipe (a FIFO), without waiting for its other end.
///
/// ```
/// let options = phaseloop::net::unix::pipe::OpenOptions::new();
/// assert_eq!(options.open_receiver("/dev/null").unwrap_err().to_string(), "not a pipe");
/// ```
#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    read_write: bool,
    unchecked: bool,
}

impl OpenOptions {
    /// Opens for one direction, and checks that the file is a pipe.
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens for both directions, so that a sender needs no receiver yet and a receiver never
    /// sees the end.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn read_write(&mut self, value: bool) -> &mut Self {
        self.read_write = value;
        self
    }

    /// Skips the check that the file is a pipe.
    pub fn unchecked(&mut self, value: bool) -> &mut Self {
        self.unchecked = value;
        self
    }

    /// Opens the reading end. Reads wait until a sender has come.
    #[track_caller]
    pub fn open_receiver<P: AsRef<Path>>(&self, path: P) -> io::Result<Receiver> {
        Receiver::from_owned_fd_unchecked(self.open(path.as_ref(), OFlags::RDONLY)?)
    }

    /// Opens the writing end. It fails with `ENXIO` if there is no receiver.
    #[track_caller]
    pub fn open_sender<P: AsRef<Path>>(&self, path: P) -> io::Result<Sender> {
        Sender::from_owned_fd_unchecked(self.open(path.as_ref(), OFlags::WRONLY)?)
    }

    fn open(&self, path: &Path, access: OFlags) -> io::Result<OwnedFd> {
        crate::runtime::refuse_in_simulation("a named pipe")?;
        let mode = if self.read_write { OFlags::RDWR } else { access };
        let flags = mode | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
        let end = rustix::fs::open(path, flags, Mode::empty())?;
        if self.unchecked { Ok(end) } else { check(end, access) }
    }
}

/// For a type that has `from_owned_fd_unchecked` and `into_pipe`.
macro_rules! conversions {
    ($access:ident) => {
        /// Takes this end of a pipe, and makes it non-blocking. Anything else is refused.
        #[track_caller]
        pub fn from_owned_fd(end: OwnedFd) -> io::Result<Self> {
            Self::from_owned_fd_unchecked(check(end, OFlags::$access)?)
        }

        /// Like [`Self::from_owned_fd`].
        #[track_caller]
        pub fn from_file(file: File) -> io::Result<Self> {
            Self::from_owned_fd(file.into())
        }

        /// Like [`Self::from_owned_fd_unchecked`].
        #[track_caller]
        pub fn from_file_unchecked(file: File) -> io::Result<Self> {
            Self::from_owned_fd_unchecked(file.into())
        }

        /// Takes this end off the loop and makes it blocking, as a child process expects.
        pub fn into_blocking_fd(self) -> io::Result<OwnedFd> {
            self.into_pipe()?.into_blocking()
        }

        /// Takes this end off the loop.
        pub fn into_nonblocking_fd(self) -> io::Result<OwnedFd> {
            Ok(self.into_pipe()?.registered.into_inner().object)
        }
    };
}

/// The writing end of a pipe. The [module](self) has an example.
///
/// Closing it as an `AsyncWrite` closes the descriptor, so asking for that afterwards panics.
#[derive(Debug)]
pub struct Sender(Option<Pipe>);

const SHUT_DOWN: &str = "this pipe sender has been shut down";

fn shut_down() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, SHUT_DOWN)
}

impl Sender {
    /// Like [`Self::from_owned_fd`], without the checks.
    #[track_caller]
    pub fn from_owned_fd_unchecked(end: OwnedFd) -> io::Result<Self> {
        Ok(Self(Some(adopt(end, Peer::PipeSender)?)))
    }

    /// Calls `f`, a system call of your own on this pipe, if it seems writable.
    pub fn try_io<R>(&self, f: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
        self.pipe()?.try_io(Interest::WRITABLE, f)
    }

    conversions!(WRONLY);
    ready_method!(.pipe()?);
    write_methods!(.pipe()?);

    fn pipe(&self) -> io::Result<&Pipe> {
        self.0.as_ref().ok_or_else(shut_down)
    }

    fn into_pipe(self) -> io::Result<Pipe> {
        self.0.ok_or_else(shut_down)
    }
}

impl_closing_write!(Sender);
impl_as_raw!(Sender => .0.as_ref().expect(SHUT_DOWN));

/// The reading end of a pipe. The [module](self) has an example.
#[derive(Debug)]
pub struct Receiver(Pipe);

impl Receiver {
    /// Like [`Self::from_owned_fd`], without the checks.
    #[track_caller]
    pub fn from_owned_fd_unchecked(end: OwnedFd) -> io::Result<Self> {
        Ok(Self(adopt(end, Peer::PipeReceiver)?))
    }

    /// Calls `f`, a system call of your own on this pipe, if it seems readable.
    pub fn try_io<R>(&self, f: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
        self.0.try_io(Interest::READABLE, f)
    }

    conversions!(RDONLY);
    ready_method!(.0);
    read_methods!(.0);

    fn into_pipe(self) -> io::Result<Pipe> {
        Ok(self.0)
    }
}

impl_read!(Receiver => .0, vectored);
impl_as_raw!(Receiver => .0.get());

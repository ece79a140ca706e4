//! Our ends of the pipes to a child.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::process::{self, Stdio};

use crate::io::pipe::{Pipe, impl_closing_write};
use crate::io::traits::impl_read;

/// Writes to a child's standard input. Closing it or dropping it ends that input.
/// [`Child`](super::Child) has an example.
#[derive(Debug)]
pub struct ChildStdin(Option<Pipe>);

/// Reads a child's standard output. [`Child`](super::Child) has an example.
#[derive(Debug)]
pub struct ChildStdout(pub(super) Pipe);

/// Reads a child's standard error, as [`ChildStdout`] reads its output.
#[derive(Debug)]
pub struct ChildStderr(pub(super) Pipe);

fn closed() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, "child stdin has been shut down")
}

impl ChildStdin {
    fn pipe(&self) -> io::Result<&Pipe> {
        self.0.as_ref().ok_or_else(closed)
    }
}

impl_closing_write!(ChildStdin);
impl_read!(ChildStdout => .0, vectored);
impl_read!(ChildStderr => .0, vectored);

macro_rules! conversions {
    ($($type:ident),*) => {$(
        impl $type {
            /// Takes over a pipe of a child that `std` started.
            #[track_caller]
            pub fn from_std(pipe: process::$type) -> io::Result<Self> {
                Ok(Self(Pipe::new(pipe)?.into()))
            }

            /// The descriptor, blocking again.
            pub fn into_owned_fd(self) -> io::Result<OwnedFd> {
                Option::<Pipe>::from(self.0).ok_or_else(closed)?.into_blocking()
            }
        }

        /// For joining one child to another.
        impl TryFrom<$type> for Stdio {
            type Error = io::Error;

            fn try_from(pipe: $type) -> io::Result<Self> {
                pipe.into_owned_fd().map(Self::from)
            }
        }

        impl AsFd for $type {
            #[track_caller]
            fn as_fd(&self) -> BorrowedFd<'_> {
                match Option::<&Pipe>::from(&self.0) {
                    Some(pipe) => pipe.as_fd(),
                    None => panic!("{}, so it has no descriptor", closed()),
                }
            }
        }

        impl AsRawFd for $type {
            #[track_caller]
            fn as_raw_fd(&self) -> RawFd {
                self.as_fd().as_raw_fd()
            }
        }
    )*};
}

conversions!(ChildStdin, ChildStdout, ChildStderr);

//! Standard output and standard error. All handles to one of them share a queue, and so do the two
//! when they lead to the same place.

use std::io::IsTerminal;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::panic::Location;
use std::sync::Arc;
use std::{fmt, io};

use super::std_lock;
use super::write_queue::{Batch, Sink, WriteQueue, Writer};
use crate::sys::PerProcess;
use crate::sys::output::Output;

static STREAMS: PerProcess<Streams> = PerProcess::new();

struct Streams {
    stdout: Arc<io::Stdout>,
    stderr: Arc<io::Stderr>,
    stdout_queue: Arc<WriteQueue>,
    stderr_queue: Arc<WriteQueue>,
}

impl Default for Streams {
    fn default() -> Self {
        Self {
            stdout: Arc::new(io::stdout()),
            stderr: Arc::new(io::stderr()),
            stdout_queue: WriteQueue::new(super::write_queue::STDOUT),
            stderr_queue: WriteQueue::new("stderr"),
        }
    }
}

fn stdout_queue() -> Arc<WriteQueue> {
    STREAMS.get().stdout_queue.clone()
}

/// One queue keeps the two streams in order. Two keep a stalled stdout from holding up stderr.
fn stderr_queue() -> Arc<WriteQueue> {
    let Streams { stdout, stderr, stdout_queue, stderr_queue } = STREAMS.get();
    let identity = |fd| rustix::fs::fstat(fd).ok().map(|stat| (stat.st_dev, stat.st_ino));
    // A terminal has several names, such as `/dev/tty`.
    let is_one_place = identity(stdout.as_fd()) == identity(stderr.as_fd())
        || stderr.is_terminal() && stdout.is_terminal();
    if is_one_place { stdout_queue } else { stderr_queue }.clone()
}

macro_rules! output {
    ($(#[$doc:meta])* $function:ident, $type:ident, $queue:ident) => {
        $(#[$doc])*
        #[track_caller]
        pub fn $function() -> $type {
            $type(Writer::new(STREAMS.get().$function.clone(), $queue(), Location::caller()))
        }

        #[doc = concat!("The handle of [`", stringify!($function), "`], which has an example.")]
        pub struct $type(Writer<io::$type>);

        impl Sink for io::$type {
            fn handle(&self) -> BorrowedFd<'_> {
                self.as_fd()
            }

            fn is_shared(&self) -> bool {
                true
            }

            fn new_queue(&self, _: &'static str) -> Arc<WriteQueue> {
                $queue()
            }

            fn write_batch(&self, batch: &mut Batch, output: &Arc<Output>) {
                std_lock::write_batch(batch, output);
            }
        }

        super::traits::impl_write!($type => .0);

        impl AsFd for $type {
            fn as_fd(&self) -> BorrowedFd<'_> {
                self.0.sink.as_fd()
            }
        }

        impl AsRawFd for $type {
            fn as_raw_fd(&self) -> RawFd {
                self.0.sink.as_raw_fd()
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($type)).finish_non_exhaustive()
            }
        }
    };
}

output! {
    /// A handle to standard output, be it a terminal, a pipe, a socket or a file.
    ///
    /// Bytes are written on the pool, in the order in which any handle accepted them, and before
    /// the program ends even without a flush. A write of up to 2 MiB is never split. Flush before
    /// a `println!` that has to come after them.
    ///
    /// ```
    /// use phaseloop::prelude::*;
    ///
    /// phaseloop::run(async { phaseloop::io::stdout().write_all(b"hello\n").await }).unwrap();
    /// ```
    stdout, Stdout, stdout_queue
}

output! {
    /// A handle to standard error. It behaves as [`stdout`] does. If the two are one pipe, file or
    /// terminal when the handle is made, their writes keep their order.
    ///
    /// ```
    /// use phaseloop::prelude::*;
    ///
    /// phaseloop::run(async { phaseloop::io::stderr().write_all(b"warning\n").await }).unwrap();
    /// ```
    stderr, Stderr, stderr_queue
}

//! Standard output and standard error. All handles to one of them share a queue.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::panic::Location;
use std::sync::{Arc, LazyLock};
use std::{fmt, io};

use super::write_queue::{Sink, WriteQueue, Writer, send_patiently};

macro_rules! output {
    ($(#[$doc:meta])* $function:ident, $type:ident) => {
        $(#[$doc])*
        #[track_caller]
        pub fn $function() -> $type {
            static OUTBOX: LazyLock<Arc<WriteQueue>> = LazyLock::new(|| WriteQueue::new(stringify!($function)));
            $type(Writer::new(Arc::new(io::$function()), OUTBOX.clone(), Location::caller()))
        }

        #[doc = concat!("The handle of [`", stringify!($function), "`], which has an example.")]
        pub struct $type(Writer<io::$type>);

        impl Sink for io::$type {
            fn send(&self, bytes: &[u8]) -> io::Result<()> {
                // Through std, so that what `print!` has buffered goes first.
                send_patiently(self.lock(), bytes)
            }

            fn is_shared(&self) -> bool {
                true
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
    stdout, Stdout
}

output! {
    /// A handle to standard error. It behaves as [`stdout`] does.
    ///
    /// ```
    /// use phaseloop::prelude::*;
    ///
    /// phaseloop::run(async { phaseloop::io::stderr().write_all(b"warning\n").await }).unwrap();
    /// ```
    stderr, Stderr
}

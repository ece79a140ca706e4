//! Standard input and output, buffering, and waiting for any descriptor.
//!
//! The [`prelude`](crate::prelude) has the methods that read and write. [`BufReader`],
//! [`BufWriter`] and [`copy`] are those of `futures-lite`, and go with them. Flush a
//! `BufWriter` before dropping it, or what it holds is lost.
//!
//! ```
//! use phaseloop::{io::BufReader, prelude::*};
//!
//! phaseloop::run(async {
//!     let mut lines = BufReader::new(&b"one\ntwo\n"[..]).lines();
//!     assert_eq!(lines.next().await.unwrap().unwrap(), "one");
//! });
//! ```

mod async_fd;
pub(crate) mod evented;
#[cfg(all(unix, feature = "stdio"))]
pub(crate) mod input;
mod interest;
#[cfg(unix)]
pub(crate) mod pipe;
pub(crate) mod read_ext;
#[cfg(all(unix, any(feature = "process", feature = "signal")))]
pub(crate) mod shared_fd_wait;
#[cfg(all(unix, feature = "stdio"))]
mod std_lock;
#[cfg(all(unix, feature = "stdio"))]
mod stdin;
#[cfg(all(unix, feature = "stdio"))]
mod stdout;
pub(crate) mod traits;
#[cfg(any(feature = "fs", all(unix, feature = "stdio")))]
pub(crate) mod write_queue;

pub use async_fd::Async;
#[doc(no_inline)]
pub use futures_lite::io::{BufReader, BufWriter, copy};
pub use interest::{Interest, Ready};
#[cfg(all(unix, feature = "stdio"))]
pub use stdin::{Stdin, stdin};
#[cfg(all(unix, feature = "stdio"))]
pub use stdout::{Stderr, Stdout, stderr, stdout};

/// A loop's context, under which a wait for a child or a signal outlives a future that was polled
/// just once. So it is on tokio, and some `Stream`s make such a future anew at each poll.
pub(crate) struct WakesAfterOnePoll;

//! Waiting for any descriptor.

mod async_fd;
pub(crate) mod evented;
#[cfg(any(feature = "fs", all(unix, any(feature = "process", feature = "signal"))))]
pub(crate) mod feed;
#[cfg(all(unix, feature = "stdio"))]
pub(crate) mod input;
mod interest;
#[cfg(any(feature = "fs", all(unix, feature = "stdio")))]
pub(crate) mod outbox;
#[cfg(unix)]
pub(crate) mod pipe;
#[cfg(all(unix, feature = "stdio"))]
mod stdin;
#[cfg(all(unix, feature = "stdio"))]
mod stdout;
pub(crate) mod traits;

pub use async_fd::Async;
pub use interest::{Interest, Ready};
#[cfg(all(unix, feature = "stdio"))]
pub use stdin::{Stdin, stdin};
#[cfg(all(unix, feature = "stdio"))]
pub use stdout::{Stderr, Stdout, stderr, stdout};

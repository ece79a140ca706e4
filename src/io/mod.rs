//! Waiting for any descriptor.

mod async_fd;
#[cfg(unix)]
pub(crate) mod pipe;
pub(crate) mod traits;

pub use async_fd::Async;

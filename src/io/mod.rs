//! Waiting for any descriptor.

mod async_fd;

pub use async_fd::Async;

//! Tasks: their memory, wakers, run queues and handles. Nothing here knows of timers or I/O.
//!
//! This module's interface is safe. Each file with `unsafe` opens with its ownership rules.

mod arena;
mod cell;
mod error;
mod join;
mod key;
#[cfg(doctest)]
mod must_not_compile;
mod poison;
mod promise;
mod report;
mod scheduler;
mod spawn;
#[cfg(test)]
mod tests;
mod waker;

pub(crate) use arena::{Freed, Orphans};
pub(crate) use cell::Role;
pub use error::JoinError;
pub(crate) use error::{contain, message_of};
pub use join::{AbortHandle, JoinHandle};
pub(crate) use key::TaskKey;
pub(crate) use promise::Promise;
pub(crate) use scheduler::{Next, Queue, Queued, Scheduler};
pub(crate) use spawn::{Start, spawn_quickly};
pub(crate) use waker::{task_key_of, wake};

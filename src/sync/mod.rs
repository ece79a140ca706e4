//! Channels and locks for the tasks of one loop, under tokio's names.
//!
//! | To | Use |
//! | --- | --- |
//! | Send values to one task | [`mpsc`], or [`oneshot`] for a single value |
//! | Send each value to many tasks | [`broadcast`], or [`watch`] if only the latest matters |
//! | Keep data to oneself across an `.await` | [`Mutex`], [`RwLock`] |
//! | Limit how many tasks do something at once | [`Semaphore`] |
//! | Wake a task, or wait for several | [`Notify`], [`Barrier`] |
//! | Compute a value once | [`OnceCell`] |
//!
//! Nothing here is `Send` or uses an atomic, and what takes an `Arc` in tokio takes an
//! [`Rc`](std::rc::Rc). Between threads, use tokio's.
//!
//! Waiters are served in the order of their first poll, and resume as microtasks. An operation that
//! need not wait does not yield, until one poll of a task has completed 128 of them.
//!
//! ```
//! use phaseloop::sync::{mpsc, oneshot};
//!
//! phaseloop::run(async {
//!     let (requests, mut inbox) = mpsc::channel::<(u32, oneshot::Sender<u32>)>(8);
//!     phaseloop::spawn(async move {
//!         while let Some((number, reply)) = inbox.recv().await {
//!             let _ = reply.send(number * 2);
//!         }
//!     });
//!     let (reply, answer) = oneshot::channel();
//!     requests.send((21, reply)).await.unwrap();
//!     assert_eq!(answer.await, Ok(42));
//! });
//! ```

#[macro_use]
mod macros;

mod barrier;
pub mod broadcast;
#[macro_use]
mod guard;
pub mod mpsc;
mod mutex;
mod notify;
mod once_cell;
pub mod oneshot;
mod permits;
mod rwlock;
mod semaphore;
mod twin;
mod waiting;
pub mod watch;

pub use barrier::{Barrier, BarrierWaitResult};
pub use mutex::{
    MappedMutexGuard, Mutex, MutexGuard, OwnedMappedMutexGuard, OwnedMutexGuard, TryLockError,
};
pub use notify::Notify;
pub use once_cell::{OnceCell, SetError};
pub use permits::{AcquireError, TryAcquireError};
pub use rwlock::{
    OwnedRwLockMappedWriteGuard, OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock,
    RwLockMappedWriteGuard, RwLockReadGuard, RwLockWriteGuard,
};
pub use semaphore::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

/// The futures that have names.
pub mod futures {
    pub use super::notify::{Notified, OwnedNotified};
}

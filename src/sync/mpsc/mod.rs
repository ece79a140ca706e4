//! A queue of values from many senders to one receiver.
//!
//! A [`channel`] has a capacity, for which senders wait in the order of their arrival. An
//! [`unbounded_channel`] never makes them wait. Once every sender has gone the receiver gets what is
//! left and then `None`. Once the receiver has gone, sending fails.
//!
//! ```
//! use phaseloop::sync::mpsc;
//!
//! phaseloop::run(async {
//!     let (sender, mut receiver) = mpsc::channel(2);
//!     phaseloop::spawn(async move {
//!         for number in 1..=4 {
//!             sender.send(number).await.unwrap();
//!         }
//!     });
//!     let mut sum = 0;
//!     while let Some(number) = receiver.recv().await {
//!         sum += number;
//!     }
//!     assert_eq!(sum, 10);
//! });
//! ```

mod channel;
pub mod error;
mod permit;
mod receiver;
mod sender;

pub use permit::{OwnedPermit, Permit, PermitIterator};
pub use receiver::{Receiver, UnboundedReceiver};
pub use sender::{Sender, UnboundedSender, WeakSender, WeakUnboundedSender};

use self::channel::Channel;
use super::permits::MAX_PERMITS;

/// A channel with room for `buffer` values. Memory is taken only as it fills.
///
/// # Panics
/// If `buffer` is zero, or over [`Semaphore::MAX_PERMITS`](super::Semaphore::MAX_PERMITS).
#[track_caller]
pub fn channel<T>(buffer: usize) -> (Sender<T>, Receiver<T>) {
    assert!(buffer > 0, "mpsc bounded channel requires buffer > 0");
    assert!(buffer <= MAX_PERMITS, "mpsc bounded channel requires buffer <= MAX_PERMITS");
    let channel = Channel::new(buffer);
    (Sender::of(&channel), Receiver(channel))
}

/// A channel that only memory limits.
///
/// ```
/// let (sender, mut receiver) = phaseloop::sync::mpsc::unbounded_channel();
/// sender.send("no await needed").unwrap();
/// assert_eq!(receiver.try_recv(), Ok("no await needed"));
/// ```
pub fn unbounded_channel<T>() -> (UnboundedSender<T>, UnboundedReceiver<T>) {
    let channel = Channel::new(usize::MAX);
    (UnboundedSender::of(&channel), UnboundedReceiver(channel))
}
